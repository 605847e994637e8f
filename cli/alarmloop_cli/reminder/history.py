"""`alarmloop reminder history`"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from alarmloop import records
from alarmloop.records import Json
from alarmloop.reminder.core.selectors import Selector, Tags
from alarmloop.reminder.messages.message import utc_time
from alarmloop_cli import export
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.export import Format
from alarmloop_cli.output import JsonOption, person, print_lines, say, utc, warn
from alarmloop_cli.reminder.selectors import (
    AccountOption,
    Choice,
    PrefixOption,
    TagOption,
    selector,
)
from alarmloop_cli.reminder.shared import PAST_TENSE, AlarmsArgument, label
from alarmloop_cli.report.period import SinceOption, UntilOption, bounds, pages, settle

_CSV_FIELDS = ["kind", "alarm", "account", "region", "episode", "topic", "number", "by", "note"]
_NO_ALARM = dict.fromkeys(["alarm", "arn", "account", "region"])
_IDENTITY = ("arn", "at", "kind", "episode", "topic", "number", "note")


class HistoryFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def history(
    alarms: AlarmsArgument = None,
    prefix: PrefixOption = None,
    tag: TagOption = None,
    account: AccountOption = None,
    since: SinceOption = "7d",
    until: UntilOption = None,
    asked: Annotated[
        HistoryFormat | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            case_sensitive=False,
            help="One of table, csv and json.",
            show_default="table, or the ending of --output",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write to a .csv or .json file."),
    ] = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """List each notification, answer and silence, oldest first.

    Entries are kept for the module's history_retention, which is 90 days unless you set it.

    Examples:
      alarmloop reminder history db-cpu
      alarmloop reminder history --since 2026-12-14 --until 2026-12-15 -o day.csv

    Columns of the CSV:
      time, kind, alarm, account, region, episode, topic, number, by, note, from,
      until, silence (its id) and selector. Times are ISO 8601, in UTC.

    Kinds of entry, in CSV and JSON:
      notification         SNS accepted notification `number` for `topic`.
      notice               A topic was told that the alarm cleared, lost its data,
                           was acknowledged or is held. `note` says which.
      held                 The alarm fired and was not announced. `note` says why.
      given_up             A send kept failing, and went to the dead-letter queue.
      ack, snooze, resume  Someone's answer, with `by`, `note` and any `until`.
      silence, unsilence   A silence was made, or was ended early.
    """
    files = (Format.CSV, Format.JSON)
    form = export.choose_format(Format.JSON if as_json else asked, output, files)
    start, end = bounds(since, until)
    choice = Choice(selector(prefix, tag, account, alarms), alarms)
    reminder = find("reminder", name, profile, region)
    period = settle(reminder, start, end, choice.only)
    found = () if period.is_gone else pages(reminder, period.start, period.until, choice.only)
    entries = _entries(found, choice)
    warn(filter(None, [period.loss, choice.warning]))
    if form is Format.JSON:
        listing = {"since": period.start, "until": period.until, "entries": entries}
        export.write(export.as_json(listing), form, output)
    elif form is Format.CSV:
        headers = ["time", *_CSV_FIELDS, "from", "until", "silence", "selector"]
        export.write(export.as_csv(headers, map(_csv_row, entries)), form, output)
    elif entries:
        rows = [_table_row(entry, period.has_members) for entry in entries]
        print_lines(["Time (UTC)", "Alarm", "What"], rows)
    else:
        about = "" if choice.selector.everything else f" for {choice.selector.describe()}"
        exact = " A name must be exact." if alarms else ""
        say(f"Nothing is on record{about} from {utc(period.start)} to {utc(period.until)}.{exact}")


def _entries(found: Iterable[Json], choice: Choice) -> list[Json]:
    """Returns the chosen alarms' entries, and the silences that bear on them, oldest first."""
    listed: dict[object, Json] = {}
    tags: dict[str, Tags] = {}  # By episode, and by ARN for an entry whose episode has none.
    for page in found:
        for row in page["episodes"]:
            if row["tags"] is not None:
                tags |= dict.fromkeys([row["episode"], row["arn"]], row["tags"])
        for log in page["logs"]:
            for entry in log.pop("entries"):
                row = _NO_ALARM | log | entry
                listed[*(row[name] for name in _IDENTITY), repr(row["silence"])] = row

    def tags_of(entry: Json) -> Tags | None:
        return tags.get(entry["episode"], tags.get(entry["arn"]))

    entries = [
        row for row in listed.values() if row["arn"] and choice.picks(row["arn"], tags_of(row))
    ]
    alarms = {entry["arn"]: tags_of(entry) for entry in entries}
    entries += [row for row in listed.values() if not row["arn"] and _bears_on(row, choice, alarms)]
    return sorted(entries, key=lambda entry: (entry["at"], entry["arn"] or ""))


def _bears_on(entry: Json, choice: Choice, alarms: Mapping[str, Tags | None]) -> bool:
    if choice.selector.everything or choice.only:  # The function picks a named alarm's silences.
        return True
    silenced = records.build(Selector, entry["silence"]["selector"])
    holds_one = any(silenced.matches(*alarm) is not False for alarm in alarms.items())
    return holds_one or silenced.everything or silenced == choice.selector


def _table_row(entry: Json, has_members: bool) -> list[str]:
    about = label(entry, has_members) if entry["alarm"] else entry["silence"]["description"]
    return [utc(entry["at"]).removesuffix(" UTC"), about, _what(entry)]


def _what(entry: Json) -> str:
    kind, silence = entry["kind"], entry["silence"]
    note = f": {entry['note']}" if entry["note"] else ""
    if entry["topic"]:
        message = f"notification {entry['number']}" if entry["number"] else "notice"
        outcome = "given up for" if kind == "given_up" else "to"
        return f"{message} {outcome} {entry['topic'].rpartition(':')[2]}{note}"
    if kind == "held":
        return f"fired, and was not announced{note}"
    words = [PAST_TENSE[kind]]
    if kind == "silence" and silence["starts_at"] > silence["at"]:
        words.append(f"from {utc(silence['starts_at'])}")
    if entry["until"]:
        words.append(f"{'from' if kind == 'unsilence' else 'until'} {utc(entry['until'])}")
    if silence:
        words.append(f"({silence['id']})")
    return f"{' '.join(words)} by {person(entry['by'])}{note}"


def _csv_row(entry: Json) -> list[object]:
    silence = entry["silence"] or {}
    return [
        utc_time(entry["at"]),
        *(entry[field] for field in _CSV_FIELDS),
        *(moment and utc_time(moment) for moment in (silence.get("starts_at"), entry["until"])),
        silence.get("id"),
        silence.get("description"),
    ]
