"""Metrics, for many instances in few calls, and alarms: the user's and the per-instance ones.

The user's alarms are only read. A managed alarm is named PREFIX/INSTANCE/SLOT-DIGEST.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from alarmloop import aws, clock
from alarmloop.alarm_types import describe_all_types
from alarmloop.durations import MINUTE
from alarmloop.records import Json
from alarmloop.scaler.core.conditions import Condition, Finding
from alarmloop.scaler.core.signals.datapoints import FILLS_FOR, LONGEST_LAG, Series
from alarmloop.scaler.core.signals.definitions import (
    ManagedAlarm,
    Metric,
    ec2_metric,
    request_count,
)
from alarmloop.scaler.core.sizing.requests import RequestCounts
from alarmloop.scaler.services.calls import failed_call, failure_of

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient

_QUERIES_A_CALL = 500
_REQUESTS_LOOK_BACK = 30 * MINUTE
# These see every query of their call, or are allowed once in it.
_SOLITARY = re.compile(r"\b(?:METRICS|SEARCH|LAMBDA) *\(|\bSELECT\b", re.IGNORECASE)
_STRING_OR_WORD = re.compile(r"\"[^\"]*\"|'[^']*'|\w+")

ALARMS_A_PAGE = 100

# The account's quotas are 9 listings and 3 writes a second, shared with every other caller.
_BETWEEN_PAGES = 0.2
_BETWEEN_WRITES = 0.35
_FEWEST_PUTS, _MOST_PUTS = 5, 30


class Polled(NamedTuple):
    series: dict[str, Series]  # For every key, and empty where there was no data.
    fault: str


def fetch(metrics: Mapping[str, Metric], now: float, look_back: float = LONGEST_LAG) -> Polled:
    """Returns a series for each key, which is an instance or any name. All have one period."""
    found, fault = dict.fromkeys(metrics, Series()), ""
    size = min(map(_batch_size, set(metrics.values())), default=1)
    for batch in aws.batches(list(metrics), size):
        prefixes = {key: f"k{at}_" if len(batch) > 1 else "" for at, key in enumerate(batch)}
        queries = [query for key in batch for query in _named(metrics[key], key, prefixes[key])]
        try:
            points, statuses = _get(metrics[batch[0]], queries, now - look_back, now)
        except aws.AWS_ERRORS as error:
            return Polled(found, f"its metric could not be read: {aws.describe_error(error)}")
        for key, prefix in prefixes.items():
            metric = metrics[key]
            watched, *inputs = ids = [prefix + name for name in (metric.watched, *metric.inputs)]
            if failed := {statuses.get(name, "Complete") for name in ids} - {"Complete"}:
                fault = f"CloudWatch answered {min(failed)} for its metric"
            else:
                newest = [max(points[name], default=0.0) for name in inputs]
                datapoints = sorted(points[watched].items(), reverse=True)
                found[key] = Series(datapoints, metric.period, newest)
    return Polled(found, fault)


def newest_cpu(
    instance_ids: Sequence[str], now: float
) -> tuple[dict[str, tuple[float, float]], str]:
    """Returns the newest (period start, percent) of each instance that has one, and any fault."""
    polled = fetch(dict.fromkeys(instance_ids, ec2_metric("CPUUtilization")), now)
    newest = {
        key: series.datapoints[0] for key, series in polled.series.items() if series.datapoints
    }
    return newest, polled.fault


def request_counts(sources: Sequence[tuple[str, str]], now: float) -> RequestCounts:
    """Returns the sum over (load balancer, target group) ARNs, or no counts if a read fails."""
    metrics = {group: request_count(balancer, group) for balancer, group in sources}
    polled = fetch(metrics, now, _REQUESTS_LOOK_BACK)
    counts: dict[float, float] = defaultdict(float)
    for at, count in (point for series in polled.series.values() for point in series.datapoints):
        counts[at] += count
    if polled.fault or not counts:
        return RequestCounts()
    minutes = tuple(sorted(counts.items()))
    return RequestCounts(minutes, Series(minutes[-1:]).complete(FILLS_FOR, now) + MINUTE)


def external_alarms(names: Collection[str]) -> dict[str, Json]:
    cloudwatch, request = aws.client("cloudwatch"), {"AlarmNames": sorted(names)}
    found, token = describe_all_types(cloudwatch, request)
    while token:
        more, token = describe_all_types(cloudwatch, {**request, "NextToken": token})
        found += more
    return {alarm["AlarmName"]: alarm for alarm in found}


def managed_alarms(prefix: str, *, only_triggered: bool = False) -> dict[str, str]:
    """Returns their states, by key."""
    selection = {"StateValue": "ALARM"} if only_triggered else {}
    # The module's own health alarms share the prefix, but not an instance id's beginning.
    found = _describe(AlarmNamePrefix=f"{prefix}i-", **selection)
    return {alarm["AlarmName"].removeprefix(prefix): alarm["StateValue"] for alarm in found}


def reconcile_alarms(
    prefix: str, wanted: Sequence[ManagedAlarm], known: set[str], until: float
) -> list[Finding]:
    """Moves `known` towards `wanted` as far as one tick may. Returns the calls that failed."""
    failed_calls = []
    try:
        delete_alarms(prefix, known - {alarm.key for alarm in wanted}, known, until)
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


def delete_alarms(prefix: str, keys: Collection[str], known: set[str], until: float) -> None:
    cloudwatch: CloudWatchClient = aws.client("cloudwatch")
    for number, batch in enumerate(aws.batches(sorted(keys), ALARMS_A_PAGE)):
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
    for page in paginator.paginate(**selection, PaginationConfig={"PageSize": ALARMS_A_PAGE}):
        yield from page.get("MetricAlarms", [])
        if page.get("NextToken"):
            clock.sleep(_BETWEEN_PAGES)


def _batch_size(metric: Metric) -> int:
    return 1 if _SOLITARY.search(metric.queries) else _QUERIES_A_CALL // len(metric.queries_for(""))


def _named(metric: Metric, key: str, prefix: str) -> list[Json]:
    """Returns one instance's queries, with ids that no other in the call has."""
    queries = metric.queries_for(key)
    renamed = {query["Id"]: prefix + query["Id"] for query in queries}
    for query in queries:
        # An input is billed whether it is returned or not.
        query["ReturnData"] = query["Id"] in (metric.watched, *metric.inputs)
        query["Id"] = renamed[query["Id"]]
        if "Expression" in query:
            query["Expression"] = _STRING_OR_WORD.sub(
                lambda word: renamed.get(word[0], word[0]), query["Expression"]
            )
    return queries


def _get(
    metric: Metric, queries: Sequence[Any], since: float, now: float
) -> tuple[dict[str, dict[float, float]], dict[str, str]]:
    cloudwatch: CloudWatchClient = aws.client("cloudwatch")
    # Periods are counted from StartTime, so an aligned one gives the same periods each time.
    start = (since // metric.period - 2) * metric.period
    pages = cloudwatch.get_paginator("get_metric_data").paginate(
        MetricDataQueries=queries,
        StartTime=datetime.fromtimestamp(start, UTC),
        EndTime=datetime.fromtimestamp(now + 1, UTC),
    )
    series: dict[str, dict[float, float]] = defaultdict(dict)
    statuses: dict[str, str] = {}
    worse = max if metric.rises else min  # A query with GROUP BY has several series under one id.
    for result in (result for page in pages for result in page["MetricDataResults"]):
        statuses[result["Id"]] = result["StatusCode"]  # PartialData until its last page.
        points = series[result["Id"]]
        for moment, value in zip(result["Timestamps"], result["Values"], strict=True):
            if (at := moment.timestamp()) <= now and math.isfinite(value):
                points[at] = worse(value, points.get(at, value))
    return series, statuses
