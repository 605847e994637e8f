"""The outbox table: a partition for each topic, with a row and a receipt for each alarm."""

from collections.abc import Mapping, Sequence

from alarmloop import clock, records
from alarmloop.durations import DAY
from alarmloop.reminder.core.outbox import Receipt, Row
from alarmloop.reminder.services.dynamodb.table import KEY, Item, Table

Address = tuple[str, str]  # A topic, and a row's key.

_RECEIPT = ":receipt"
# An episode deletes its rows when it is done. This is for those that a crash has left behind.
_KEPT_FOR = 400 * DAY


def write_rows(table: str, rows: Mapping[Address, Row | None]) -> None:
    """None deletes the row, with its receipt."""
    puts = [_item(topic, key, row) for (topic, key), row in rows.items() if row]
    gone = [address for address, row in rows.items() if row is None]
    Table(table).write_all(
        puts, [_key(topic, key + end) for topic, key in gone for end in ("", _RECEIPT)]
    )


def write_receipts(table: str, topic: str, receipts: Mapping[str, Receipt]) -> None:
    Table(table).write_all([_item(topic, key + _RECEIPT, one) for key, one in receipts.items()])


def read_receipts(table: str, addresses: Sequence[Address]) -> dict[Address, Receipt]:
    items = Table(table).get_all([_key(topic, key + _RECEIPT) for topic, key in addresses])
    return {
        (item["id"], item["member"].removesuffix(_RECEIPT)): records.loads(Receipt, item["record"])
        for item in items
    }


def read_rows(table: str, topic: str) -> list[Row]:
    texts = {item["member"]: item["record"] for item in Table(table).query(topic)}
    rows = [records.loads(Row, text) for key, text in texts.items() if not key.endswith(_RECEIPT)]
    return [
        row._replace(receipt=records.loads(Receipt, text))
        if (text := texts.get(row.key + _RECEIPT))
        else row
        for row in rows
    ]


def _key(topic: str, member: str) -> Item:
    return {KEY: topic, "member": member}


def _item(topic: str, member: str, record: Row | Receipt) -> Item:
    expires_at = int(clock.now() + _KEPT_FOR)
    return {**_key(topic, member), "record": records.dumps(record), "expires_at": expires_at}
