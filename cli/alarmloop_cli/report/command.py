"""Fetches the episodes and picks the report's form."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from alarmloop_cli import export
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.export import Format
from alarmloop_cli.output import JsonOption
from alarmloop_cli.report import period
from alarmloop_cli.report.figures import Report, build_report, episodes_of
from alarmloop_cli.report.text import as_csv, print_report


def report(
    since: period.SinceOption = "30d",
    until: period.UntilOption = None,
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
    files = (Format.CSV, Format.HTML, Format.JSON)
    form = export.choose_format(Format.JSON if as_json else form, output, files)
    start, end = period.bounds(since, until)
    reminder = find("reminder", name, profile, region)
    found = period.fetch(reminder, start, end)
    figures = build_report(reminder.name, episodes_of(found), found.since, found.until)
    if form is Format.TABLE:
        print_report(figures)
    else:
        export.write(_render(figures, form), form, output)


def _render(figures: Report, form: Format) -> str:
    if form is Format.CSV:
        return as_csv(figures)
    if form is Format.JSON:
        return json.dumps(asdict(figures), indent=2) + "\n"
    # Matplotlib takes a second to import, which no other command should wait for.
    from alarmloop_cli.report.page import as_html

    return as_html(figures)
