"""The outbox table: a partition for each topic, with a row and its log for each alarm."""

from collections.abc import Mapping, Sequence

from alarmloop import clock, records
from alarmloop.durations import DAY
from alarmloop.reminder.core import migrations
from alarmloop.reminder.core.outbox import Row, RowLog
from alarmloop.reminder.services.dynamodb.table import KEY, Item, Table

Address = tuple[str, str]  # A topic, and a row's key.

_LOG = ":receipt"  # Added to a row's key, it is the key of the row's log.
# An episode deletes its rows when it is done. This is for those that a crash has left behind.
_KEPT_FOR = 400 * DAY


def write_rows(table: str, rows: Mapping[Address, Row | None]) -> None:
    """Writes each row. None deletes it, with its log."""
    puts = [_item(topic, key, row) for (topic, key), row in rows.items() if row]
    gone = [address for address, row in rows.items() if row is None]
    deletes = [_key(topic, key + end) for topic, key in gone for end in ("", _LOG)]
    Table(table).write_all(puts, deletes)


def write_logs(table: str, topic: str, logs: Mapping[str, RowLog]) -> None:
    Table(table).write_all([_item(topic, key + _LOG, log) for key, log in logs.items()])


def read_logs(table: str, addresses: Sequence[Address]) -> dict[Address, RowLog]:
    return _logs(Table(table).get_all([_key(topic, key + _LOG) for topic, key in addresses]))


def read_rows(table: str, topic: str) -> list[Row]:
    items = Table(table).query(topic)
    logs = _logs(items)
    rows = (records.loads(Row, item["record"]) for item in items if not _is_log(item))
    return [row._replace(log=logs.get((topic, row.key), RowLog())) for row in rows]


def _logs(items: Sequence[Item]) -> dict[Address, RowLog]:
    return {
        (item[KEY], item["member"].removesuffix(_LOG)): records.loads(
            RowLog, item["record"], migrations.ROW_LOG
        )
        for item in filter(_is_log, items)
    }


def _is_log(item: Item) -> bool:
    return bool(item["member"].endswith(_LOG))


def _key(topic: str, member: str) -> Item:
    return {KEY: topic, "member": member}


def _item(topic: str, member: str, record: Row | RowLog) -> Item:
    expires_at = int(clock.now() + _KEPT_FOR)
    return {**_key(topic, member), "record": records.dumps(record), "expires_at": expires_at}
