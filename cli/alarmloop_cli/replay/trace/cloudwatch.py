"""The JSON that `aws cloudwatch get-metric-data` and `get-metric-statistics` print."""

import json
from typing import Any

from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace.rows import Row, choose_series, quoted

_STATISTICS = ("Average", "Sum", "Maximum", "Minimum", "SampleCount")


def cloudwatch_rows(text: str, column: str | None) -> list[Row]:
    """Row numbers count the datapoints of the chosen series."""
    try:
        answer = json.loads(text)
        if "Datapoints" in answer:
            points = _statistics(answer["Datapoints"], column)
        else:
            points = _metric_data(answer["MetricDataResults"], column)
    except json.JSONDecodeError as error:
        raise UserError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError) as error:
        lacking = f": it lacks {error}" if isinstance(error, KeyError) else ""
        raise UserError(
            f"this JSON is not the output of aws cloudwatch get-metric-data{lacking}"
        ) from None
    return [Row(at, str(time), str(value)) for at, (time, value) in enumerate(points, 1)]


def _metric_data(results: list[Any], column: str | None) -> list[tuple[object, object]]:
    # A long answer comes in pages, each with its own entry for the same Id.
    pages: dict[str, list[Any]] = {}
    for result in results:
        pages.setdefault(str(result.get("Id", "")), []).append(result)
    if not pages:
        return []
    names = [[key, str(parts[0].get("Label", key))] for key, parts in pages.items()]
    key = names[choose_series(names, column)][0]
    points: list[tuple[object, object]] = []
    for page in pages[key]:
        times, values = page["Timestamps"], page["Values"]
        if page.get("StatusCode") in ("Forbidden", "InternalError"):
            raise UserError(f"CloudWatch answered {page['StatusCode']} for {quoted(key)}")
        if len(times) != len(values):
            raise UserError(f"{quoted(key)} has {len(times)} Timestamps but {len(values)} Values")
        points += zip(times, values, strict=True)
    return points


def _statistics(datapoints: list[Any], column: str | None) -> list[tuple[object, object]]:
    flat = [point | point.get("ExtendedStatistics", {}) for point in datapoints]
    if not flat:
        return []
    names = [name for name in _STATISTICS if name in flat[0]]
    names += flat[0].get("ExtendedStatistics", {})
    name = names[choose_series([[name] for name in names], column)]
    return [(point["Timestamp"], point[name]) for point in flat]
