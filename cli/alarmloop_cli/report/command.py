"""Fetches the episodes and picks the report's form."""

import json
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from alarmloop import clock
from alarmloop.durations import MINUTE, format_duration, parse_duration
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption, say, warn
from alarmloop_cli.report.figures import Episode, Report, build_report
from alarmloop_cli.report.text import as_csv, print_report


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    HTML = "html"
    JSON = "json"


def report(
    since: Annotated[
        str, typer.Option(help="A duration such as 30d, or a date such as 2027-01-04.")
    ] = "30d",
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="A table, unless --output implies another."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to a .csv, .html or .json file.")
    ] = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Sum up past episodes: time to acknowledge and clear, the noisiest, the longest ignored."""
    form = _chosen(Format.JSON if as_json else form, output)
    start = _start(since, clock.now())
    reminder = find("reminder", name, profile, region)
    answer = reminder.ask_all("history", "episodes", since=start)
    kept_from = answer["now"] - answer["retention"]
    if start < kept_from - MINUTE:
        warn([f"history_retention keeps only the last {format_duration(answer['retention'])}"])
    episodes = map(Episode.from_json, answer["episodes"])
    made = build_report(reminder.name, episodes, max(start, kept_from), answer["now"])

    if form is Format.TABLE:
        print_report(made)
    elif output:
        # Without its mark, Excel takes a CSV file for the local code page.
        output.write_text(_render(made, form), "utf-8-sig" if form is Format.CSV else "utf-8")
        say(f"Wrote {output}", stderr=True)
    else:
        typer.echo(_render(made, form), nl=False)


def _chosen(form: Format | None, output: Path | None) -> Format:
    if output is None:
        return form or Format.TABLE
    by_ending = {
        ".csv": Format.CSV,
        ".htm": Format.HTML,
        ".html": Format.HTML,
        ".json": Format.JSON,
    }
    form = form or by_ending.get(output.suffix.lower())
    if form is None or form is Format.TABLE:
        raise UserError("--output takes a .csv, .html or .json file, or needs --format")
    return form


def _start(since: str, now: float) -> float:
    with suppress(ValueError):
        moment = datetime.fromisoformat(since.strip().replace("/", "-"))
        start = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if start > now:
            raise UserError(f"--since {since} is in the future")
        return start
    with suppress(ValueError):
        return now - parse_duration(since)
    raise UserError(
        f"--since takes a duration such as 30d or a date such as 2027-01-04, not {since!r}"
    )


def _render(made: Report, form: Format) -> str:
    if form is Format.CSV:
        return as_csv(made)
    if form is Format.JSON:
        return json.dumps(asdict(made), indent=2) + "\n"
    # Matplotlib takes a second to import, which no other command should wait for.
    from alarmloop_cli.report.page import as_html

    return as_html(made)
