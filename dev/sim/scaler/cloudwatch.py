"""Metrics that arrive late, and alarms that are evaluated on them."""

import ast
import operator
import re
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

from dev.sim.cloud import AwsError, Cloud, page

Json = dict[str, Any]
Series = dict[float, float]

_STATISTICS: Mapping[str, Callable[[list[float]], float]] = {"Average": fmean, "Sum": sum}
_COMPARISONS = {
    "GreaterThanOrEqualToThreshold": operator.ge,
    "GreaterThanThreshold": operator.gt,
    "LessThanOrEqualToThreshold": operator.le,
    "LessThanThreshold": operator.lt,
}
_ARITHMETIC: Mapping[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class FakeCloudWatch:
    def __init__(self, cloud: Cloud) -> None:
        self.alarms: dict[str, Json] = {}
        self.held: dict[str, str] = {}  # Alarms whose names hold a key stay in that state.
        self.status = "Complete"
        self.metrics_fetched = 0
        self.alarms_listed = 0
        self._cloud = cloud
        self._points: defaultdict[object, deque[tuple[float, float, float]]] = defaultdict(
            lambda: deque(maxlen=40)
        )

    def publish(
        self,
        namespace: str,
        name: str,
        dimensions: Mapping[str, str],
        at: float,
        value: float,
        visible_at: float = 0.0,
    ) -> None:
        self._points[namespace, name, frozenset(dimensions.items())].append((at, value, visible_at))

    def evaluate(self) -> None:
        for name, alarm in self.alarms.items():
            held = [state for part, state in self.held.items() if part in name]
            if held or "MetricName" in alarm:
                alarm["StateValue"] = held[0] if held else self._judge(alarm)

    def put_metric_alarm(self, **alarm: Any) -> None:
        state = self.alarms.get(alarm["AlarmName"], {}).get("StateValue", "INSUFFICIENT_DATA")
        self.alarms[alarm["AlarmName"]] = {**alarm, "StateValue": state}

    def delete_alarms(self, AlarmNames: Sequence[str]) -> None:
        if len(AlarmNames) > 100:
            raise AwsError("ValidationError", "At most 100 alarms may be deleted")
        for name in AlarmNames:
            self.alarms.pop(name, None)

    def describe_alarms(self, **request: Any) -> Json:
        types = request.get("AlarmTypes", ["MetricAlarm"])
        found = [
            alarm
            for name, alarm in self.alarms.items()
            if name.startswith(request.get("AlarmNamePrefix", ""))
            and name in request.get("AlarmNames", [name])
            and request.get("StateValue") in (None, alarm["StateValue"])
            and _type(alarm) in types
        ]
        shown, more = page(found, request.get("NextToken"), request.get("MaxRecords", 50))
        self.alarms_listed += len(shown)
        return {f"{kind}s": [one for one in shown if _type(one) == kind] for kind in types} | more

    def get_metric_data(
        self, MetricDataQueries: Sequence[Json], StartTime: datetime, EndTime: datetime
    ) -> Json:
        ids = {query["Id"] for query in MetricDataQueries}
        valid = all(re.fullmatch(r"[a-z]\w*", one) for one in ids)
        if not valid or not len(MetricDataQueries) == len(ids) <= 500:
            raise AwsError("ValidationError", "At most 500 queries, with distinct and valid ids")
        series = {
            query["Id"]: self._series(stat, StartTime.timestamp(), EndTime.timestamp())
            for query in MetricDataQueries
            if (stat := query.get("MetricStat"))
        }
        self.metrics_fetched += len(series)
        for query in MetricDataQueries:
            if "Expression" in query:
                series[query["Id"]] = _calculate(query["Expression"], series)
        results = [
            {
                "Id": query["Id"],
                "StatusCode": self.status,
                "Timestamps": [datetime.fromtimestamp(at, UTC) for at in series[query["Id"]]],
                "Values": list(series[query["Id"]].values()),
            }
            for query in MetricDataQueries
            if query.get("ReturnData", True)
        ]
        return {"MetricDataResults": results}

    def _series(self, stat: Json, start: float, end: float) -> Series:
        """Newest first. As in CloudWatch, periods are counted from `start`."""
        metric, period = stat["Metric"], stat["Period"]
        dimensions = frozenset((one["Name"], one["Value"]) for one in metric.get("Dimensions", []))
        periods = defaultdict(list)
        for at, value, visible_at in self._points[
            metric["Namespace"], metric["MetricName"], dimensions
        ]:
            if start <= at < end and visible_at <= self._cloud.now:
                periods[at - (at - start) % period].append(value)
        statistic = _STATISTICS.get(stat["Stat"], max)
        return {at: statistic(periods[at]) for at in sorted(periods, reverse=True)}

    def _judge(self, alarm: Json) -> str:
        period, needed, now = alarm["Period"], alarm["EvaluationPeriods"], self._cloud.now
        stat = {"Metric": alarm, "Period": period, "Stat": alarm.get("Statistic")}
        # CloudWatch looks a little further back than it must, to allow for late data.
        values = list(self._series(stat, (now // period - needed - 2) * period, now).values())
        if not values:
            quiet = alarm.get("TreatMissingData") == "notBreaching"
            return "OK" if quiet else "INSUFFICIENT_DATA"
        breaches = _COMPARISONS[alarm["ComparisonOperator"]]
        breached = all(breaches(value, alarm["Threshold"]) for value in values[:needed])
        return "ALARM" if breached and len(values) >= needed else "OK"


def _type(alarm: Json) -> str:
    return "CompositeAlarm" if "AlarmRule" in alarm else "MetricAlarm"


def _calculate(expression: str, series: Mapping[str, Series]) -> Series:
    """Arithmetic only."""

    def value(node: ast.expr, at: float) -> float:
        if isinstance(node, ast.BinOp):
            return _ARITHMETIC[type(node.op)](value(node.left, at), value(node.right, at))
        return series[node.id][at] if isinstance(node, ast.Name) else float(ast.literal_eval(node))

    tree = ast.parse(expression, mode="eval").body
    first, *others = (series[node.id] for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {at: value(tree, at) for at in first if all(at in other for other in others)}
