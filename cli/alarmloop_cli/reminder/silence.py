"""`alarmloop reminder silence`, `silences` and `unsilence`"""

from typing import Annotated

import typer
from botocore.exceptions import BotoCoreError, ClientError

from alarmloop import clock
from alarmloop.records import Json
from alarmloop_cli import times
from alarmloop_cli.deployment import (
    NOTE,
    Deployment,
    NameOption,
    NoteOption,
    ProfileOption,
    RegionOption,
    find,
)
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption, person, print_json, relative, say, utc, warn
from alarmloop_cli.reminder.selectors import (
    AccountOption,
    AllOption,
    PrefixOption,
    TagOption,
    selector,
)
from alarmloop_cli.reminder.shared import ForOption, alarms, label

_MOST_NAMED = 20


def silence(
    duration: ForOption,
    note: Annotated[str, NOTE],
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="ALARM", help="An alarm's exact name, not its ARN."),
    ] = None,
    prefix: PrefixOption = None,
    tag: TagOption = None,
    account: AccountOption = None,
    everything: AllOption = False,
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="TIME",
            help="When it starts, up to 365d ahead: a duration from now, such as 3h, or a time "
            'such as "2027-01-04 22:00" (UTC) or 22:00+01:00.',
            show_default="now",
        ),
    ] = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Quiet every matching alarm for a time, firing or not.

    Use it for a deployment or for maintenance. It also holds matching alarms that are created
    later. When it ends, each alarm that is still firing is announced. One that fired and cleared
    meanwhile is only in the history.

    Name the alarms or select them. A selection that matches every alarm also needs --all. There can
    be 100 silences at a time. With --json, `id` is what `unsilence` takes.

    Examples:
      alarmloop reminder silence --prefix checkout- --for 30m --note "release 4.2"
      alarmloop reminder silence db-cpu --from 22:00 --for 3h --note "upgrade"
    """
    chosen = selector(prefix, tag, account, names)
    if not chosen and not everything:
        raise UserError("give names, --prefix, --tag or --account, or --all to silence every alarm")
    if any(name.startswith("arn:") for name in chosen.get("names", ())):
        raise UserError("a silence takes an alarm's name, not its ARN; add --account to narrow it")
    request = {
        "selector": chosen,
        "all": everything,
        "note": note,
        "duration": times.duration(duration, "--for"),
        "starts_at": None
        if start is None
        else times.moment(start, "--from", clock.now(), ahead=True),
    }
    reminder = find("reminder", name, profile, region)
    created = reminder.change("silence", **request)
    created |= {"matches": _matches(reminder, chosen, created["warnings"])}
    if as_json:
        print_json(created)
    else:
        say(silence_line(created, created["now"]))
        _print_matches(created["matches"] or [], created["has_members"])
        say(f"To end it early: alarmloop reminder unsilence {created['id']}")
    warn(created["warnings"])


def silences(
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """List silences, snoozes and maintenance windows.

    It lists those that are in force or still to come, each with its id.

    Examples:
      alarmloop reminder silences
    """
    reply = find("reminder", name, profile, region).ask_all("silences", "silences")
    reply["silences"].sort(key=lambda row: row["starts_at"])
    if as_json:
        return print_json(reply)
    for row in reply["silences"]:
        say(silence_line(row, reply["now"]))
    return None if reply["silences"] else say("Nothing is silenced or snoozed.")


def unsilence(
    silence_id: Annotated[
        str, typer.Argument(metavar="ID", help="The id that `silence` and `silences` print.")
    ],
    after: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="End it after this long, such as 10m, so that alarms can settle. It never makes a "
            "silence longer.",
            show_default="at once",
        ),
    ] = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """End a silence or a snooze early.

    Alarms that it held back and that are still firing notify again.

    Examples:
      alarmloop reminder unsilence 5d41c07a9e
      alarmloop reminder unsilence 5d41c07a9e --after 10m --note "deployed"
    """
    duration = None if after is None else times.duration(after, "--after") or None
    reminder = find("reminder", name, profile, region)
    ended = reminder.change("unsilence", id=silence_id, note=note, duration=duration)
    if as_json:
        print_json(ended)
    elif ends_at := ended["ends_at"]:
        when = f"{utc(ends_at)} ({relative(ends_at, ended['now'])})"
        say(f"The {ended['kind']} of {ended['description']} ends at {when}.")
    else:
        say(f"Ended the {ended['kind']} {ended['id']} of {ended['description']}.")
    warn(ended["warnings"])


def silence_line(row: Json, now: float) -> str:
    start = row["starts_at"]
    ahead = f" from {utc(start)} ({relative(start, now)})" if start - now >= 1 else ""
    note = f": {row['note']}" if row["note"] else ""
    return (
        f"{row['kind'].capitalize()} {row['id']} of {row['description']},{ahead} until "
        f"{utc(row['until'])} ({relative(row['until'], now)}), by {person(row['by'])}{note}"
    )


def _matches(reminder: Deployment, chosen: Json, warnings: list[str]) -> list[Json] | None:
    """Returns the alarms that it matches. The silence stands, so a failure only adds a warning."""
    try:
        reply = reminder.ask_all("routes", "alarms", "warnings", selector=chosen)
    except (UserError, BotoCoreError, ClientError) as error:
        warnings.append(f"The alarms that it matches could not be listed: {error}")
        return None
    fields = ("alarm", "arn", "account", "region", "state")
    rows = (row for row in reply["alarms"] if row["watched"] is not False)
    matches = [{field: row[field] for field in fields} for row in rows]
    warnings += reply["warnings"]
    if not matches:
        warnings.append("It matches no watched alarm now. Prefixes and tags must match exactly.")
    return sorted(matches, key=lambda row: (row["state"] != "ALARM", row["arn"]))


def _print_matches(matches: list[Json], has_members: bool) -> None:
    if matches:
        firing = sum(row["state"] == "ALARM" for row in matches)
        say(f"It matches {alarms(len(matches))} now, with {firing} in ALARM:")
    for row in matches[:_MOST_NAMED]:
        say(f"  {label(row, has_members)}: {row['state']}")
    if len(matches) > _MOST_NAMED:
        say(f"  and {len(matches) - _MOST_NAMED} more; --json lists them all")
