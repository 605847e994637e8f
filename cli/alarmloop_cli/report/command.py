"""Fetches the episodes and picks the report's form."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from alarmloop_cli import export
from alarmloop_cli.deployment import Deployment, NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.errors import UserError
from alarmloop_cli.export import Format
from alarmloop_cli.output import JsonOption, plural, warn
from alarmloop_cli.reminder.selectors import (
    AccountOption,
    Choice,
    PrefixOption,
    TagOption,
    selector,
)
from alarmloop_cli.reminder.shared import AlarmsArgument
from alarmloop_cli.report.episodes import Episode, episodes_of
from alarmloop_cli.report.figures import Report, build_report
from alarmloop_cli.report.period import Period, SinceOption, UntilOption, bounds, pages, settle
from alarmloop_cli.report.text import as_csv, print_report
from alarmloop_cli.report.words import notices

_NO_MATCH = "No episode matches. Names and tags must be exact, and letter case counts."


def report(
    alarms: AlarmsArgument = None,
    prefix: PrefixOption = None,
    tag: TagOption = None,
    account: AccountOption = None,
    since: SinceOption = "30d",
    until: UntilOption = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="TAG", help="Add a review for each value of this tag, such as team."),
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            case_sensitive=False,
            help="One of table, csv, html and json.",
            show_default="table, or the ending of --output",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write to a .csv, .html or .json file."
        ),
    ] = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Sum up how fast people answer, and which alarms are noisy.

    It shows each week, and compares the period with the one before. The HTML page has charts, and
    the CSV has a row for each alarm. Tags are those that an alarm had when its episode ended.

    Examples:
      alarmloop reminder report
      alarmloop reminder report --since 7d --by team --output week.html

    Figures:
      An episode's clock starts when people are first told. It stops during quiet
      hours, silences, snoozes and other holds, and while the alarm has no data.

      Notifications        For each episode, those to the topic that had most.
      Never announced      Episodes that ended before anybody was told.
      Time to acknowledge  The clock at the first ack. A snooze is not an ack.
      Time to clear        From entering ALARM to leaving it. An alarm that lost
                           its data or was deleted has not cleared.
      p90                  The time that nine in ten did not exceed.
      Unanswered           The longest that an alarm's clock ran without an ack.
      Noisiest             The ten alarms with the most notifications.
      Longest ignored      The ten alarms that were unanswered for longest.
    """
    files = (Format.CSV, Format.HTML, Format.JSON)
    form = export.choose_format(Format.JSON if as_json else form, output, files)
    start, end = bounds(since, until)
    choice = Choice(selector(prefix, tag, account, alarms), alarms)
    if by is not None and not (by := by.strip()):
        raise UserError("--by takes a tag's key, such as team")
    reminder = find("reminder", name, profile, region)
    figures = _report(reminder, settle(reminder, start, end, choice.only), choice, by)
    warn(notices(figures))
    if form is Format.TABLE:
        print_report(figures)
    else:
        export.write(_render(figures, form), form, output)


def _report(reminder: Deployment, period: Period, choice: Choice, by: str | None) -> Report:
    before = period.since - (period.until - period.since)
    previous_since = before if period.keeps(before) else None
    since = previous_since or period.start
    found = () if period.is_gone else pages(reminder, since, period.until, choice.only)
    whole = episodes_of(found, since, math.inf if period.until_now else period.until)
    episodes = [episode for episode in whole if choice.picks(episode.arn, episode.tags)]
    figures = build_report(
        reminder.name, episodes, period.start, period.until, previous_since=previous_since, by=by
    )
    no_match = not (episodes or choice.selector.everything or period.is_gone)
    warnings = [
        period.loss,
        choice.warning,
        _NO_MATCH if no_match else None,
        _lack_of(by, episodes) if by else None,
    ]
    return replace(
        figures,
        selector=None if choice.selector.everything else choice.selector.describe(),
        history_gone=period.is_gone,
        warnings=list(filter(None, warnings)),
    )


def _lack_of(tag: str, episodes: Sequence[Episode]) -> str | None:
    """Returns a warning if it is not the alarms' own doing that they are in no team."""
    if unknown := {episode.arn for episode in episodes if episode.tags is None}:
        return f'The tags of {plural(len(unknown), "alarm")} are not on record: see "No {tag} tag".'
    keys = {key for episode in episodes for key in episode.tags or ()}
    if tag in keys or not episodes:
        return None
    return (
        f'No alarm here has the tag "{tag}". Their tags are: {", ".join(sorted(keys)) or "none"}.'
    )


def _render(figures: Report, form: Format) -> str:
    if form is Format.CSV:
        return as_csv(figures)
    if form is Format.JSON:
        return export.as_json(figures)
    # Matplotlib takes a second to import, which no other command should wait for.
    from alarmloop_cli.report.page import as_html

    return as_html(figures)
