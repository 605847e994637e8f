"""The report as tables for a terminal, and as CSV."""

import csv
import io

from alarmloop.durations import format_duration
from alarmloop_cli.output import print_facts, print_table, printable, say, utc
from alarmloop_cli.report.figures import Alarm, Report, Spread

_FORMULA_STARTS = ("=", "+", "-", "@")


def print_report(report: Report) -> None:
    total = report.total
    print_facts(
        {
            "Period": f"{utc(report.since)} to {utc(report.until)}",
            "Episodes": f"{total.episodes}, of which {total.open} still open",
            "Notifications": str(total.notifications),
            "Time to acknowledge": _spread(total.to_acknowledge),
            "Time to clear": _spread(total.to_clear),
        }
    )
    numbers = ["Notifications", "Episodes", "Acknowledged", "Median to clear", "Longest unanswered"]
    for title, alarms in (
        ("Noisiest", report.noisiest),
        ("Longest ignored", report.longest_ignored),
    ):
        if alarms:
            say()
            print_table([title, *numbers], map(_table_row, alarms), right=numbers)


def as_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    spreads = [
        f"{what}_{part}_s" for what in ("acknowledge", "clear") for part in ("median", "p90")
    ]
    counts = ["episodes", "open", "notifications", "acknowledged"]
    writer.writerow(["alarm", "arn", *counts, *spreads, "longest_unanswered_s"])
    writer.writerows(map(_csv_row, report.alarms))
    return text.getvalue()


def _spread(spread: Spread) -> str:
    if spread.median is None or spread.p90 is None:
        return "none yet"
    median, p90 = format_duration(spread.median), format_duration(spread.p90)
    return f"median {median}, p90 {p90} (from {spread.count})"


def _table_row(alarm: Alarm) -> list[object]:
    tally = alarm.tally
    return [
        alarm.label,
        tally.notifications,
        tally.episodes,
        tally.to_acknowledge.count,
        None if tally.to_clear.median is None else format_duration(tally.to_clear.median),
        format_duration(tally.longest_unanswered),
    ]


def _csv_row(alarm: Alarm) -> list[object]:
    tally, name = alarm.tally, printable(alarm.name)
    acknowledge, clear = tally.to_acknowledge, tally.to_clear
    times = (acknowledge.median, acknowledge.p90, clear.median, clear.p90, tally.longest_unanswered)
    return [
        # The apostrophe keeps a spreadsheet from running the name as a formula.
        f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name,
        printable(alarm.arn),
        tally.episodes,
        tally.open,
        tally.notifications,
        acknowledge.count,
        *(None if seconds is None else round(seconds) for seconds in times),
    ]
