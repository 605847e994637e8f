"""The table: an item for the state and the override, one for the lease, one for each action."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from botocore.exceptions import ClientError

from alarmloop import aws, clock, records
from alarmloop.durations import DAY
from alarmloop.scaler.core.settings import Override
from alarmloop.scaler.core.state import HistoryEntry, State

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

HISTORY_KEPT = 90 * DAY

_STATE = {"kind": {"S": "state"}, "id": {"S": "state"}}
# A refused write is charged by the item's size, and a storm of alarms causes many.
_LEASE = {"kind": {"S": "state"}, "id": {"S": "lease"}}
_NO_OVERRIDE = "null"


class LeaseError(Exception):
    """Another tick has the fleet."""


class Stored(NamedTuple):
    state: State
    override: Override | None


class Store:
    def __init__(self, table: str) -> None:
        self._table = table
        self._dynamodb: DynamoDBClient = aws.client("dynamodb")
        self._last_saver = ""

    def read(self) -> Stored:
        found = self._dynamodb.get_item(TableName=self._table, Key=_STATE, ConsistentRead=True)
        item = found.get("Item", {})
        self._last_saver = item.get("lease_owner", {}).get("S", "")
        state = State.unpack(item["packed"]["B"]) if "packed" in item else State()
        text = item.get("operator_override", {}).get("S", _NO_OVERRIDE)
        override = None if text == _NO_OVERRIDE else records.loads(Override, text)
        return Stored(state, override if override and override.until > clock.now() else None)

    def lease(self, owner: str, until: float, unless_ticked_since: float | None = None) -> None:
        values: dict[str, str | float] = {"owner": owner, "now": clock.now(), "until": until}
        free = "(attribute_not_exists(lease_until) OR lease_until <= :now)"
        if unless_ticked_since is not None:
            free = f"({free} AND (attribute_not_exists(leased_at) OR leased_at < :since))"
            values["since"] = unless_ticked_since
        change = "SET lease_owner = :owner, lease_until = :until, leased_at = :now"
        # The owner gets past the condition, since the SDK may repeat a write that landed.
        self._update(_LEASE, change, values, f"lease_owner = :owner OR {free}")

    def seize(self, owner: str, until: float) -> None:
        change = "SET lease_owner = :owner, lease_until = :until"
        self._update(_LEASE, change, {"owner": owner, "until": until})

    def release(self, owner: str) -> None:
        """Frees the lease. If that fails, the lease runs out by itself."""
        with contextlib.suppress(LeaseError, *aws.AWS_ERRORS):
            self._update(_LEASE, "REMOVE lease_until", {"owner": owner}, "lease_owner = :owner")

    def save(self, owner: str, state: State) -> None:
        """Raises LeaseError if another tick has saved since `read`, once the lease ran out."""
        self._update(
            _STATE,
            "SET packed = :packed, lease_owner = :owner",
            {"owner": owner, "last": self._last_saver, "packed": state.pack()},
            "attribute_not_exists(lease_owner) OR lease_owner = :last OR lease_owner = :owner",
        )

    def set_override(self, override: Override | None) -> None:
        text = records.dumps(override) if override else _NO_OVERRIDE
        self._update(_STATE, "SET operator_override = :override", {"override": text})

    def record(self, entry: HistoryEntry) -> None:
        self._dynamodb.put_item(
            TableName=self._table,
            Item={
                "kind": {"S": "history"},
                "id": {"S": entry.id},
                "entry": {"S": records.dumps(entry)},
                "expires_at": {"N": str(int(entry.at + HISTORY_KEPT))},
            },
        )

    def history(
        self, since: str, limit: int, cursor: str | None
    ) -> tuple[list[HistoryEntry], str | None]:
        """Returns entries back to the id `since`, newest first, and a cursor if more may follow."""
        resume: dict[str, Any] = {}
        if cursor:
            resume["ExclusiveStartKey"] = {"kind": {"S": "history"}, "id": {"S": cursor}}
        page = self._dynamodb.query(
            TableName=self._table,
            KeyConditionExpression="kind = :kind AND id >= :since",
            ExpressionAttributeValues={":kind": {"S": "history"}, ":since": {"S": since}},
            ScanIndexForward=False,
            ConsistentRead=True,
            Limit=limit,
            **resume,
        )
        entries = [records.loads(HistoryEntry, item["entry"]["S"]) for item in page["Items"]]
        return entries, entries[-1].id if entries and page.get("LastEvaluatedKey") else None

    def _update(
        self,
        key: Mapping[str, Any],
        change: str,
        values: Mapping[str, str | float | bytes],
        condition: str = "",
    ) -> None:
        options: dict[str, Any] = {"ConditionExpression": condition} if condition else {}
        try:
            self._dynamodb.update_item(
                TableName=self._table,
                Key=key,
                UpdateExpression=change,
                ExpressionAttributeValues={
                    f":{name}": _attribute(value) for name, value in values.items()
                },
                **options,
            )
        except ClientError as error:
            if aws.error_code(error) == "ConditionalCheckFailedException":
                raise LeaseError from None
            raise


def _attribute(value: str | float | bytes) -> dict[str, Any]:
    if isinstance(value, bytes):
        return {"B": value}
    return {"S": value} if isinstance(value, str) else {"N": repr(value)}
