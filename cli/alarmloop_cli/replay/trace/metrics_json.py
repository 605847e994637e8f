"""JSON from CloudWatch's get-metric-data and get-metric-statistics, or a Prometheus range query."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace.rows import Row, Scan, choose_series, quoted

_Points = Iterable[tuple[object, object]]


def json_rows(text: str, column: str | None) -> Scan:
    """Returns the datapoints of the chosen series, as rows that are numbered from 1."""
    series: dict[tuple[str, ...], list[_Points]] = defaultdict(list)
    try:
        for names, part in _parts(json.loads(text)):
            series[names].append(part)
        parts = list(series.values())[choose_series(list(series), column)] if series else []
        points = [(time, value) for part in parts for time, value in part]
    except json.JSONDecodeError as error:
        raise UserError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError) as error:
        lacking = f": it lacks {error}" if isinstance(error, KeyError) else ""
        sources = "aws cloudwatch get-metric-data or Prometheus's query_range"
        raise UserError(f"this JSON is not the output of {sources}{lacking}") from None
    return lambda: (Row(at, str(time), str(value)) for at, (time, value) in enumerate(points, 1))


def _parts(document: dict[str, Any] | list[Any]) -> Iterator[tuple[tuple[str, ...], _Points]]:
    """Yields each part of a series, with the names of that series."""
    response = _whole_response(document) if isinstance(document, list) else document
    if "Datapoints" in response:
        for point in response["Datapoints"]:
            for name, value in (point | point.get("ExtendedStatistics", {})).items():
                if name not in ("Timestamp", "Unit", "ExtendedStatistics"):
                    yield (name,), [(point["Timestamp"], value)]
    elif "data" in response:
        for result in response["data"]["result"]:
            labels = {f"{key}={value}": str(value) for key, value in result["metric"].items()}
            yield (",".join(labels), *reversed(labels.values()), *labels), result["values"]
    else:
        # A long response comes in pages. The series of a SEARCH or GROUP BY share their Id.
        for page in response["MetricDataResults"]:
            key = str(page.get("Id", ""))
            yield (key, str(page.get("Label", key))), _metric_data(key, page)


def _whole_response(items: list[Any]) -> dict[str, Any]:
    """Returns the response from which `--query` has printed only a list."""
    if items and isinstance(items[0], list):  # As from Datapoints[].[Timestamp, Average].
        return {"data": {"result": [{"metric": {}, "values": items}]}}
    return {"MetricDataResults" if items and "Timestamps" in items[0] else "Datapoints": items}


def _metric_data(key: str, page: dict[str, Any]) -> _Points:
    times, values = page["Timestamps"], page["Values"]
    if page.get("StatusCode") in ("Forbidden", "InternalError"):
        raise UserError(f"CloudWatch answered {page['StatusCode']} for {quoted(key)}")
    if len(times) != len(values):
        raise UserError(f"{quoted(key)} has {len(times)} Timestamps but {len(values)} Values")
    yield from zip(times, values, strict=True)
