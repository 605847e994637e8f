import json
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace import read
from alarmloop_cli.replay.trace.numbers import Decimal

FIXTURES = Path(__file__).parents[2] / "fixtures" / "replay"
LOADS = [1200.5, 980, 1432.25, 1710, 640.75, 2100, 1875.5, 1320, 905, 1111.5, 1500, 1250]
START = datetime(2026, 3, 2, 23, 30, tzinfo=UTC)
TIMES = [START + timedelta(minutes=5 * n) for n in range(len(LOADS))]
BY_MINUTE = [load for load in LOADS[:-1] for _ in range(5)] + LOADS[-1:]


def rows(form="{t:%Y-%m-%d %H:%M},{v}", time=lambda t: t, value=lambda v: v):
    pairs = enumerate(zip(TIMES, LOADS, strict=True))
    return [form.format(n=n, t=time(t), v=value(v)) for n, (t, v) in pairs]


def with_row_three(text):
    return ["time,load", rows()[0], text, *rows()[2:]]


def comma(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def summer_time(moment):
    return moment.astimezone(timezone(timedelta(hours=1 if moment.day == 2 else 2)))


@pytest.fixture
def trace(tmp_path):
    def of(lines, encoding="utf-8", **options):
        path = tmp_path / "trace.csv"
        path.write_text("\r\n".join(lines), encoding=encoding)
        return read.read_trace(path, **options)

    return of


@pytest.mark.parametrize("name", ["clean.csv", "console-export.csv", "get-metric-data.json"])
def test_each_kind_of_file_gives_the_same_trace(name):
    trace = read.read_trace(FIXTURES / name)
    assert (trace.start, list(trace.values), trace.notes) == (START.timestamp(), BY_MINUTE, [])


STATISTICS = [{"Timestamp": str(t), "Sum": v} for t, v in zip(TIMES, LOADS, strict=True)]


def grafana(value):
    return f"{value / 1000} K req/s" if value >= 1000 else f"{value} req/s"


def prometheus(*jobs):
    """The last job has the load, and the others have 1."""
    results = [
        {
            "metric": {"__name__": "requests", "job": job},
            "values": [
                [t.timestamp(), str(v if job == jobs[-1] else 1)]
                for t, v in zip(TIMES, LOADS, strict=True)
            ],
        }
        for job in jobs
    ]
    return [json.dumps({"status": "success", "data": {"resultType": "matrix", "result": results}})]


SPELLINGS = {
    "no header": rows(),
    "title and footer": ["Export of 2026-03-04, by Kim", "", "time,load", *rows(), ",", "Total,9"],
    "semicolons": ["sep=;", "Zeit;Last", *rows("{t:%d.%m.%Y %H:%M};{v}", value=comma)],
    "tabs": rows("{t}\t{v}"),
    "spaces": rows("{t:%Y-%m-%dT%H:%MZ}   {v}"),
    "quoted thousands": rows('"{t}", "{v:,}"'),
    "spaced thousands": rows("{t};{v}", value=lambda v: comma(v).replace(".", "\xa0")),
    "units": rows("{t},{v} req/s"),
    "value first": ["load,time", *rows("{v},{t}")],
    "data frame": [",time,load", *rows("{n},{t},{v}")],
    "text column": ["host,time,load", *rows("web,{t},{v}")],
    "date and time apart": ["date,time,load", *rows("{t:%Y-%m-%d,%H:%M:%S},{v}")],
    "month first": rows("{t:%m/%d/%Y %I:%M %p},{v}"),
    "day first": rows("{t:%d/%m/%y %H:%M},{v}"),
    "month names": ["time,load", *rows('"{t:%b %d, %Y %H:%M}",{v}')],
    "mail": rows('"{t:%a, %d %b %Y %H:%M:%S} GMT",{v}'),
    "access log": rows("{t:%d/%b/%Y:%H:%M:%S %z},{v}"),
    "kibana": rows('"{t:%b %d, %Y @ %H:%M:%S}.000",{v}'),
    "javascript": rows("{t:%a %b %d %Y %H:%M:%S} GMT+0000 (Coordinated Universal Time),{v}"),
    "compact": rows("{t:%Y%m%dT%H%M%SZ},{v}"),
    "clocks change": rows("{t},{v}", time=summer_time),
    "zone name": rows("{t:%Y-%m-%d %H:%M} EST,{v}", time=lambda t: t - timedelta(hours=5)),
    "epoch seconds": ["t,v", *rows("{t:.0f},{v}", time=datetime.timestamp)],
    "epoch milliseconds": rows("{v},{t:.0f}000", time=datetime.timestamp),
    "spreadsheet days": rows("{t:.6f},{v}", time=lambda t: t.timestamp() / 86400 + 25569),
    "unsorted and repeated": ["time,load", *rows()[::-1], "time,load", *rows()[3:6]],
    "a remark in each row": ["day,time,load", *rows("{t:%A},{t},{v}")],
    "remarks that take turns": rows(
        "{t},{v}", value=lambda v: f"{v},{'high' if v > 1300 else 'ok'}"
    ),
    "one named series": ["Series;Time;Value", *rows("web;{t};{v}")],
    "thousands as K": rows("{t},{v}", value=grafana),
    "prometheus": prometheus("web"),
    "get-metric-statistics": [json.dumps({"Datapoints": STATISTICS})],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_another_spelling_gives_the_same_trace(trace, name):
    found = trace(SPELLINGS[name])
    assert (found.start, found.step) == (START.timestamp(), 300)
    assert list(found.values) == pytest.approx(BY_MINUTE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(trace, encoding):
    found = trace(["heure,requêtes,erreurs", *rows("{t},{v},0")], encoding, column="Requêtes")
    assert list(found.values) == BY_MINUTE


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("2026-03-03 05+05:30", 0), ("2026-03-02 20-03:30", 0), ("02.03.2026-23:30:15", 15)],
)
def test_an_offset_and_a_time_of_day_are_told_apart(trace, time, seconds):
    assert trace([f"{time},1", "2026-03-03 00:00,2"]).start == START.timestamp() + seconds


def test_seconds_from_zero_are_times(trace):
    assert list(trace(["t,v", "0,5", "120,7", "180,9"]).values) == [5, 5, 7, 9]


def test_rows_within_a_minute_are_averaged(trace):
    assert list(trace(["0,1", "20,2", "40,6", "60,7", "80,9"]).values) == [3, 8]


def test_rows_a_second_early_keep_their_minute(trace):
    assert list(trace(["0,1", "59,2", "121,3", "179,4"]).values) == [1, 2, 3, 4]


def test_gaps_hold_the_last_value_and_are_reported(trace):
    found = trace(["t,v", "0,1", "60,2", "120,3", "180,n/a", "720,4"])
    assert list(found.values) == [1, 2, *[3] * 10, 4]
    assert "10m between rows 4 and 6" in found.notes[0]
    assert "row 5" in found.notes[1]


@pytest.mark.parametrize("column", ["m2", "requests", "3"])
def test_one_of_several_series_is_chosen_by_any_of_its_names(trace, column):
    lines = ["Id,m1,m2", "Label,Errors,Requests", *rows("{t},0,{v}")]
    assert list(trace(lines, column=column).values) == BY_MINUTE


def other_series(form, seconds):
    return rows(form, time=lambda t: t + timedelta(seconds=seconds))


def search_result(label, values):
    return {"Id": "e1", "Label": label, "Timestamps": list(map(str, TIMES)), "Values": values}


SEVERAL_SERIES = {
    "same times": ["Series;Time;Value", *rows("api;{t};7"), *rows("web;{t};{v}")],
    "seconds apart": ["Series;Time;Value", *other_series("api;{t};7", 20), *rows("web;{t};{v}")],
    "on other days": ["Series;Time;Value", *other_series("api;{t};7", 9000), *rows("web;{t};{v}")],
    "in other units": ["Series;Time;Value", *rows("api;{t};7 ms"), *rows("web;{t};{v} req/s")],
    "no header": sorted([*other_series("{t},api,7", 120), *rows("{t},web,{v}")]),
    "a rare one": ["time,host,load", *other_series("{t},api,7", 20)[:1], *rows("{t},web,{v}")],
    "one Id": [
        json.dumps(
            {"MetricDataResults": [search_result("api", [7] * 12), search_result("web", LOADS)]}
        )
    ],
    "prometheus": prometheus("api", "web"),
}


@pytest.mark.parametrize("name", SEVERAL_SERIES)
def test_several_series_are_never_mixed(trace, name):
    lines = SEVERAL_SERIES[name]
    assert list(trace(lines, column=" Web").values) == BY_MINUTE
    with pytest.raises(UserError, match=r"several series: .*--column, from .*'web'"):
        trace(lines)
    with pytest.raises(UserError, match=r"no series is named 'shop': .*'api'"):
        trace(lines, column="shop")


def test_a_series_may_be_named_by_a_number(trace):
    lines = ["Series;Time;Value", *other_series("17;{t};7", 20), *rows("18;{t};{v}")]
    assert list(trace(lines, column="18").values) == BY_MINUTE
    with pytest.raises(UserError, match="several series"):
        trace(lines, column="Value")


def test_a_column_and_a_series_are_chosen_together(trace):
    lines = ["host,time,min,max", *rows("api,{t},1,7"), *rows("web,{t},1,{v}")]
    assert list(trace(lines, column="max,web").values) == BY_MINUTE


def test_an_ambiguous_mark_is_settled_by_an_option(trace):
    lines = ["0;1.234", "60;987"]
    assert list(trace(lines, decimal=Decimal.COMMA).values) == [1234, 987]
    assert list(trace(lines, decimal=Decimal.POINT).values) == [1.234, 987]


def metric_data(*changes):
    result = {"Id": "m1", "Timestamps": [0, 60], "Values": [1, 2]}
    return [json.dumps({"MetricDataResults": [result | change for change in changes]})]


REFUSALS = {
    "row 3: the load 'lots' is not a number": with_row_three("2026-03-02 23:35,lots"),
    "row 2: the load '#REF!' is not": ["time,load", "2026-03-02 23:25,#REF!", *rows()],
    "row 3: the load '-4' is negative": with_row_three("2026-03-02 23:35,-4"),
    "row 3: '2k' is in another unit": with_row_three("2026-03-02 23:35,2k"),
    "row 3: .* more cells": with_row_three("2026-03-02 23:35,980,5"),
    "row 2: .* more cells": ["time,load", *rows("{t},{v},5", value=int)],
    "row 3: '2026-02-30 23:35' is not a date": with_row_three("2026-02-30 23:35,980"),
    "row 3: '2026-03-02 25:35' is not a date": with_row_three("2026-03-02 25:35,980"),
    "row 2: '2026-03-0x 23:25' is not a date": ["time,load", "2026-03-0x 23:25,5", *rows()],
    "row 3: 'noon' is not a date": with_row_three("noon,980"),
    "row 3: '' is not a date": with_row_three(",980"),
    "row 2: '01/14/2026 10:00' is not a date": ["13/01/2026 10:00,1", "01/14/2026 10:00,1"],
    "rows 2 and 3 give .* two loads": with_row_three("2026-03-02 23:30,980"),
    "500 days at most; .* between rows 13 and 3": with_row_three("2062-03-02 23:35,980"),
    "row 1: '1.234' may have decimals or thousands": ["0;1.234", "60;987"],
    "row 2: '2,5' uses its points or commas": ["0;1.5", "60;2,5"],
    "row 2: .* day or the month first": ["01/02/2026 10:00,1", "02/01/2026 10:00,2"],
    "count rows, not time": rows("{n},{v}"),
    "several series: .* --column, from 'a' or '2', 'b'": ["t,a,b", *rows("{t},{v},1")],
    "at least two": rows()[:1],
    "no rows with both": ["time,load"],
    "the file is empty": [""],
    "line 1: not valid JSON": ['{"a":'],
    "lacks 'MetricDataResults'": ["{}"],
    "not the output of": ['{"a":' * 100_000],
    "several series: .* 'm1' .* 'm2'": metric_data({}, {"Id": "m2"}),
    "query_range: it lacks 'values'": ['{"data": {"result": [{"metric": {}, "value": [0, "1"]}]}}'],
    "row 3: '2 MB/s' is in another unit": ["t,v", "0,900 kB/s", "60,2 MB/s"],
    "2 Timestamps but 1 Values": metric_data({"Values": [1]}),
    "answered Forbidden": metric_data({"StatusCode": "Forbidden"}),
    "no datapoints": metric_data({"Timestamps": [], "Values": []}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_the_file_the_row_and_the_cause(trace, message):
    with pytest.raises(UserError, match=f"trace.csv: .*{message}"):
        trace(REFUSALS[message])


@pytest.mark.parametrize("column", [None, "%user"])
@pytest.mark.parametrize("clock", ["%H:%M:%S", "%I:%M:%S %p"])
def test_the_rows_of_sar_are_refused_for_having_no_dates(tmp_path, clock, column):
    title = "Linux 6.1.0 (web-1) \t03/02/2026 \t_x86_64_\t(2 CPU)"
    lines = [f"{time:{clock}}     all     12.50      0.00     85.10" for time in TIMES]
    path = tmp_path / "sar.txt"
    path.write_text(
        "\n".join([title, "", f"{START:{clock}}   CPU   %user   %nice   %idle", *lines])
    )

    with pytest.raises(UserError, match="no dates"):
        read.read_trace(path, column)


@pytest.mark.parametrize("query", ["Datapoints", "pairs", "MetricDataResults"])
def test_a_bare_list_is_read_as_query_prints_it(tmp_path, query):
    times = [time.isoformat() for time in TIMES]
    pairs = list(zip(times, LOADS, strict=True))
    printed = {
        "Datapoints": [{"Timestamp": time, "Sum": load, "Unit": "Count"} for time, load in pairs],
        "pairs": pairs,
        "MetricDataResults": [{"Id": "m", "Timestamps": times, "Values": LOADS}],
    }
    path = tmp_path / "load.txt"
    path.write_text(json.dumps(printed[query], indent=4))

    assert list(read.read_trace(path).values) == BY_MINUTE


def test_a_file_past_the_limit_is_refused(tmp_path):
    path = tmp_path / "huge.csv"
    with path.open("wb") as file:
        file.truncate(read.MAX_BYTES + 1)
    with pytest.raises(UserError, match="limit of 50 MB"):
        read.read_trace(path)


def test_a_workbook_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(UserError, match="save its sheet as CSV"):
        read.read_trace(tmp_path / "load.XLSX")
