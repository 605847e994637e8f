"""`alarmloop reminder ack`, `snooze` and `resume`"""

from collections.abc import Sequence
from typing import Annotated

import typer

from alarmloop.records import Json
from alarmloop_cli import times
from alarmloop_cli.deployment import (
    Deployment,
    NameOption,
    NoteOption,
    ProfileOption,
    RegionOption,
    find,
)
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption, print_json, relative, say, utc
from alarmloop_cli.reminder import shared
from alarmloop_cli.reminder.selectors import (
    AccountOption,
    AllOption,
    PrefixOption,
    TagOption,
    selector,
)
from alarmloop_cli.reminder.shared import (
    AlarmArgument,
    AlarmsArgument,
    ForOption,
    answer_line,
    label,
)

EpisodeOption = Annotated[
    str | None,
    typer.Option(
        metavar="ID",
        help="Refuse if this episode is over. `status --json` gives the id.",
    ),
]
_OUTCOMES = ("changed", "unchanged", "ended")


def ack(
    alarms: AlarmsArgument = None,
    prefix: PrefixOption = None,
    tag: TagOption = None,
    account: AccountOption = None,
    everything: AllOption = False,
    message: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="The alarms of one group message. The message gives the id.",
            rich_help_panel="Which alarms",
        ),
    ] = None,
    duration: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="DURATION",
            help="Let it lapse after this long, such as 2h, up to 365d.",
            show_default="the module's ack_timeout, if that is set",
        ),
    ] = None,
    note: NoteOption = None,
    episode: EpisodeOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Acknowledge alarms that are firing, so that their reminders stop.

    Reminders and escalations stop until the alarm clears and fires again, or a new contributor
    joins it. Your AWS identity and your note go into the history.

    Name the alarms or select them. A selection that matches every alarm also needs --all. The exit
    code is 1 if nothing that you select is firing, or if a named alarm is not. The other named
    alarms are still acknowledged.

    Examples:
      alarmloop reminder ack db-cpu --note "failing over"
      alarmloop reminder ack db-cpu db-disk --for 2h
      alarmloop reminder ack --prefix db- --tag team=data
      alarmloop reminder ack --message 3f9a1c0b7e52
    """
    by_selector = bool(prefix or tag or account or everything)
    if (message is None) == (not alarms and not by_selector):
        raise UserError("give alarms' names, or --prefix, --tag, --account or --all; or --message")
    if episode and (by_selector or len(alarms or ()) != 1):
        raise UserError("--episode goes with one alarm's name")
    chosen = selector(prefix, tag, account, alarms)
    answer = {
        "note": note,
        "duration": None if duration is None else times.duration(duration, "--for"),
    }
    reminder = find("reminder", name, profile, region)
    if message is not None:
        result = reminder.ask_all(
            "ack_message", *_OUTCOMES, by=reminder.caller(), message=message, **answer
        )
        _show_all(result, "ack", as_json)
    elif by_selector:
        _answer_matching(reminder, "ack", answer | {"selector": chosen, "all": everything}, as_json)
    else:
        _answer_each(reminder, "ack", alarms or (), answer | {"episode": episode}, as_json)


def snooze(
    alarm: AlarmArgument,
    duration: ForOption = "1h",
    note: NoteOption = None,
    episode: EpisodeOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Quiet one alarm for a time, even if it clears and fires again.

    It takes the place of an acknowledgement, so reminders return when it ends. `resume` ends it
    early.

    Examples:
      alarmloop reminder snooze db-cpu
      alarmloop reminder snooze db-cpu --for 8h --note "flapping, fix tomorrow"
    """
    answer = {"note": note, "duration": times.duration(duration, "--for"), "episode": episode}
    _answer_each(find("reminder", name, profile, region), "snooze", [alarm], answer, as_json)


def resume(
    alarms: AlarmsArgument = None,
    prefix: PrefixOption = None,
    tag: TagOption = None,
    account: AccountOption = None,
    everything: AllOption = False,
    note: NoteOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Undo acknowledgements and snoozes.

    Name the alarms or select them. A selection that matches every alarm also needs --all. To end a
    silence, use `unsilence`.

    Examples:
      alarmloop reminder resume db-cpu
      alarmloop reminder resume --tag team=data --note "end of shift"
    """
    chosen = selector(prefix, tag, account, alarms)
    if not chosen and not everything:
        raise UserError("give alarms' names, or --prefix, --tag, --account or --all")
    reminder = find("reminder", name, profile, region)
    if prefix or tag or account or everything:
        request = {"note": note, "selector": chosen, "all": everything}
        _answer_matching(reminder, "resume", request, as_json)
    else:
        _answer_each(reminder, "resume", alarms or (), {"note": note}, as_json)


def _answer_each(
    reminder: Deployment, verb: str, alarms: Sequence[str], request: Json, as_json: bool
) -> None:
    """One name that fails, as when that alarm has just cleared, does not stop the others."""
    by, results, errors = reminder.caller(), [], []
    for alarm in dict.fromkeys(alarms):
        try:
            results.append(reminder.ask(verb, alarm=alarm, by=by, **request))
        except UserError as error:
            errors.append(str(error))
    if not as_json:
        for result in results:
            _print_result(result)
    elif len(alarms) > 1:
        print_json({"changed": results, "unchanged": [], "errors": errors})
    elif results:
        print_json(results[0])
    if errors:
        raise UserError(". ".join(dict.fromkeys(errors)))


def _print_result(result: Json) -> None:
    now, answer = result["now"], result["answer"]
    say(f"{label(result, result['has_members'])}: {answer_line(answer)}")
    for earlier in result["earlier"]:
        say(f"Earlier, it was {answer_line(earlier)}")
    if result["next_at"] is not None:
        held = (
            f" It is {result['paused']}." if result["paused"] and answer["verb"] == "resume" else ""
        )
        say(f"The next reminder is due {relative(result['next_at'], now)}.{held}")
    elif answer["verb"] == "ack" and result["episode"]:
        news = ", or a new contributor joins" if result["contributor_count"] else ""
        say(f"No more reminders until it clears and fires again{news}.")
    else:
        say(f"No reminder is due: {result['status'].removeprefix('paused: ')}.")
    if answer["verb"] == "ack" and (
        lapses_at := (result.get("acknowledgement") or {}).get("until")
    ):
        say(f"The acknowledgement lapses at {utc(lapses_at)}.")


def _answer_matching(reminder: Deployment, verb: str, request: Json, as_json: bool) -> None:
    result = reminder.ask_all(f"{verb}_matching", *_OUTCOMES, by=reminder.caller(), **request)
    if not result["changed"] and not result["unchanged"]:
        what = "has an open episode" if verb == "ack" else "is acknowledged or snoozed"
        raise UserError(f"no alarm that matches {what}; `status` lists what is firing")
    _show_all(result, verb, as_json)


def _show_all(result: Json, verb: str, as_json: bool) -> None:
    if as_json:
        return print_json(result)
    changed, has_members = result["changed"], result["has_members"]
    say(f"{shared.PAST_TENSE[verb].capitalize()} {shared.alarms(len(changed))}.")
    for row in sorted(changed, key=lambda row: row["arn"]):
        until = row["answer"]["until"]
        say(f"  {label(row, has_members)}" + (f", until {utc(until)}" if until else ""))
    for row in sorted(result["unchanged"], key=lambda row: row["arn"]):
        say(f"Left as it is: {label(row, has_members)}, {answer_line(row['answer'])}")
    if result["ended"]:
        say(f"{shared.alarms(result['ended'])} had ended meanwhile.")
    return None
