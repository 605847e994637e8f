"""GetMetricData, for many instances in few calls."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from alarmloop import aws
from alarmloop.durations import MINUTE
from alarmloop.records import Json
from alarmloop.scaler.core.signals.datapoints import FILLS_FOR, LONGEST_LAG, Series
from alarmloop.scaler.core.signals.definitions import Metric, ec2_metric, request_count
from alarmloop.scaler.core.sizing.requests import RequestCounts

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient

_QUERIES_A_CALL = 500
_REQUESTS_LOOK_BACK = 30 * MINUTE
# These see every query of their call, or are allowed once in it.
_SOLITARY = re.compile(r"\b(?:METRICS|SEARCH|LAMBDA) *\(|\bSELECT\b", re.IGNORECASE)
_STRING_OR_WORD = re.compile(r"\"[^\"]*\"|'[^']*'|\w+")


class Polled(NamedTuple):
    series: dict[str, Series]  # For every key, and empty where there was no answer.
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
            answer, *inputs = ids = [prefix + name for name in (metric.answer, *metric.inputs)]
            if failed := {statuses.get(name, "Complete") for name in ids} - {"Complete"}:
                fault = f"CloudWatch answered {min(failed)} for its metric"
            else:
                newest = [max(points[name], default=0.0) for name in inputs]
                datapoints = sorted(points[answer].items(), reverse=True)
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


def _batch_size(metric: Metric) -> int:
    return 1 if _SOLITARY.search(metric.queries) else _QUERIES_A_CALL // len(metric.queries_for(""))


def _named(metric: Metric, key: str, prefix: str) -> list[Json]:
    """Returns one instance's queries, with ids that no other in the call has."""
    queries = metric.queries_for(key)
    renamed = {query["Id"]: prefix + query["Id"] for query in queries}
    for query in queries:
        # An input is billed whether it is returned or not.
        query["ReturnData"] = query["Id"] in (metric.answer, *metric.inputs)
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
