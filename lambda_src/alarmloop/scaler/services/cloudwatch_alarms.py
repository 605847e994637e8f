"""CloudWatch alarms: the user's, which are only read, and the per-instance ones, which are kept.

A managed alarm is named PREFIX/INSTANCE/SLOT-DIGEST, so names alone say what must change.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from alarmloop import aws, clock
from alarmloop.alarm_types import describe_all_types
from alarmloop.records import Json
from alarmloop.scaler.core.conditions import Condition, Finding
from alarmloop.scaler.core.signals.definitions import ManagedAlarm
from alarmloop.scaler.services.calls import failed_call, failure_of

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient

PAGE = 100

# The account's quotas are 9 listings and 3 writes a second, shared with every other caller.
_BETWEEN_PAGES = 0.2
_BETWEEN_WRITES = 0.35
_FEWEST_PUTS, _MOST_PUTS = 5, 30


def read_external(names: Collection[str]) -> dict[str, Json]:
    cloudwatch, request = aws.client("cloudwatch"), {"AlarmNames": sorted(names)}
    found, token = describe_all_types(cloudwatch, request)
    while token:
        more, token = describe_all_types(cloudwatch, {**request, "NextToken": token})
        found += more
    return {alarm["AlarmName"]: alarm for alarm in found}


def read_managed(prefix: str, *, only_triggered: bool = False) -> dict[str, str]:
    """Returns their states, by key."""
    selection = {"StateValue": "ALARM"} if only_triggered else {}
    # The module's own health alarms share the prefix, but not an instance id's beginning.
    found = _describe(AlarmNamePrefix=f"{prefix}i-", **selection)
    return {alarm["AlarmName"].removeprefix(prefix): alarm["StateValue"] for alarm in found}


def reconcile(
    prefix: str, wanted: Sequence[ManagedAlarm], known: set[str], until: float
) -> list[Finding]:
    """Moves `known` towards `wanted` as far as one tick may. Returns the calls that failed."""
    failed_calls = []
    try:
        delete(prefix, known - {alarm.key for alarm in wanted}, known, until)
    except aws.AWS_ERRORS as error:
        failed_calls.append(failed_call("old alarms", "deleted", failure_of(error)))
    cloudwatch: CloudWatchClient = aws.client("cloudwatch")
    refused: set[str] = set()
    puts = 0
    for alarm in wanted:
        if alarm.key in known or alarm.slot_id in refused:
            continue
        if puts >= _MOST_PUTS or (puts >= _FEWEST_PUTS and clock.now() >= until):
            break
        clock.sleep(_BETWEEN_WRITES if puts else 0)
        puts += 1
        try:
            cloudwatch.put_metric_alarm(**alarm.definition(prefix))
        except aws.AWS_ERRORS as error:
            why = aws.describe_error(error)
            failed_calls.append(Condition.ALARM_REFUSED.found(alarm.slot_id, why))
            refused.add(alarm.slot_id)
            if aws.overloaded(error):
                break
        else:
            known.add(alarm.key)
    return failed_calls


def delete(prefix: str, keys: Collection[str], known: set[str], until: float) -> None:
    cloudwatch: CloudWatchClient = aws.client("cloudwatch")
    for number, batch in enumerate(aws.batches(sorted(keys), PAGE)):
        if number and clock.now() >= until:
            return
        clock.sleep(_BETWEEN_WRITES if number else 0)
        try:
            cloudwatch.delete_alarms(AlarmNames=[prefix + key for key in batch])
        except aws.AWS_ERRORS as error:
            # One was already gone. Any that are left turn up in the next full listing.
            if aws.error_code(error) != "ResourceNotFound":
                raise
        known.difference_update(batch)


def _describe(**selection: Any) -> Iterator[Json]:  # noqa: ANN401
    paginator = aws.client("cloudwatch").get_paginator("describe_alarms")
    for page in paginator.paginate(**selection, PaginationConfig={"PageSize": PAGE}):
        yield from page.get("MetricAlarms", [])
        if page.get("NextToken"):
            clock.sleep(_BETWEEN_PAGES)
