"""Fetches what happened in a period, for `history` and `report`."""

import json
from dataclasses import dataclass
from typing import Annotated

import typer

from alarmloop import clock
from alarmloop.durations import MINUTE, format_duration
from alarmloop.records import Json
from alarmloop_cli import times
from alarmloop_cli.deployment import Deployment
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import utc, warn

SinceOption = Annotated[
    str, typer.Option(metavar="TIME", help="A duration such as 30d, or a date such as 2027-01-04.")
]
UntilOption = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Like --since; now, unless given. A date means 00:00 UTC."),
]
_NO_ALARM = dict.fromkeys(["alarm", "arn", "account", "region"])


@dataclass(frozen=True)
class Period:
    since: float
    until: float
    until_now: bool
    has_members: bool
    episodes: list[Json]
    entries: list[Json]  # Oldest first.


def bounds(since: str, until: str | None) -> tuple[float, float | None]:
    now = clock.now()
    start = times.moment(since, "--since", now)
    end = None if until is None else times.moment(until, "--until", now)
    if start > now:
        raise UserError(f"--since {since} is in the future")
    if end is not None and end <= start:
        raise UserError(f"--until, {utc(end)}, must be later than --since, {utc(start)}")
    return start, end


def fetch(
    reminder: Deployment, since: float, until: float | None, alarm: str | None = None
) -> Period:
    pages = list(reminder.pages("history", since=since, until=until, alarm=alarm))
    now, retention = pages[-1]["now"], pages[-1]["retention"]
    if since < now - retention - MINUTE:
        warn([f"history_retention keeps only the last {format_duration(retention)}"])
    end = min(until or now, now)
    start = min(max(since, now - retention), end)

    # What moved to the history table between two pages is listed twice.
    entries: dict[str, Json] = {}
    for log in (log for page in pages for log in page["logs"]):
        for entry in log.pop("entries"):
            row = _NO_ALARM | log | entry
            entries[json.dumps(row)] = row
    return Period(
        start,
        end,
        end == now,
        pages[-1]["has_members"],
        [episode for page in pages for episode in page["episodes"]],
        sorted(entries.values(), key=lambda entry: (entry["at"], entry["arn"] or "")),
    )
