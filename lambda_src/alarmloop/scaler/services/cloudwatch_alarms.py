"""CloudWatch alarms: the user's, which are only read, and the per-instance ones, which are kept.

A managed alarm is named PREFIX/INSTANCE/SLOT-DIGEST, so names alone say what must change.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from alarmloop import aws, clock
from alarmloop.alarm_types import describe_all_types
from alarmloop.records import Json
from alarmloop.scaler.core.definitions import Template

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient

PAGE = 100

# The account's quotas are 9 listings and 3 writes a second, shared with every other caller.
_BETWEEN_PAGES = 0.2
_BETWEEN_WRITES = 0.35
_FEWEST_PUTS, _MOST_PUTS = 5, 30


class Managed(NamedTuple):
    """An alarm that should exist."""

    instance_id: str
    slot_id: str
    template: Template

    @property
    def key(self) -> str:
        """Its name, less the deployment's prefix."""
        return f"{self.instance_id}/{self.slot_id}-{self.template.digest}"

    def definition(self, prefix: str) -> Json:
        return {**self.template.for_instance(self.instance_id), "AlarmName": prefix + self.key}


def read_external(names: Collection[str]) -> dict[str, Json]:
    cloudwatch, request = aws.client("cloudwatch"), {"AlarmNames": sorted(names)}
    found, token = describe_all_types(cloudwatch, request)
    while token:
        more, token = describe_all_types(cloudwatch, {**request, "NextToken": token})
        found += more
    return {one["AlarmName"]: one for one in found}


def read_managed(prefix: str, *, only_triggered: bool = False) -> dict[str, str]:
    """States, by key."""
    selection = {"StateValue": "ALARM"} if only_triggered else {}
    # The module's own health alarms share the prefix, but not an instance id's beginning.
    found = _describe(AlarmNamePrefix=f"{prefix}i-", **selection)
    return {one["AlarmName"].removeprefix(prefix): one["StateValue"] for one in found}


def in_state(states: Mapping[str, str], state: str, slot_id: str, template: Template) -> set[str]:
    """The instances whose alarm of this slot, as it is defined today, is in that state."""
    ending = f"/{slot_id}-{template.digest}"
    return {key.split("/")[0] for key, found in states.items() if found == state and ending in key}


def reconcile(prefix: str, wanted: Sequence[Managed], known: set[str], until: float) -> list[str]:
    """Moves `known` towards `wanted` as far as one tick may. Returns what went wrong."""
    problems = []
    try:
        delete(prefix, known - {one.key for one in wanted}, known, until)
    except aws.AWS_ERRORS as error:
        problems.append(f"old alarms could not be deleted: {aws.describe_error(error)}")
    cloudwatch: CloudWatchClient = aws.client("cloudwatch")
    refused: set[str] = set()
    puts = 0
    for one in wanted:
        if one.key in known or one.slot_id in refused:
            continue
        if puts >= _MOST_PUTS or (puts >= _FEWEST_PUTS and clock.now() >= until):
            break
        clock.sleep(_BETWEEN_WRITES if puts else 0)
        puts += 1
        try:
            cloudwatch.put_metric_alarm(**one.definition(prefix))
        except aws.AWS_ERRORS as error:
            problems.append(f"slot {one.slot_id}: no alarm was made: {aws.describe_error(error)}")
            refused.add(one.slot_id)
            if aws.overloaded(error):
                break
        else:
            known.add(one.key)
    return problems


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
