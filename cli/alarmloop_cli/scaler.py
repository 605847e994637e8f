"""`alarmloop scaler ...`"""

from typing import Annotated

import typer

from alarmloop.records import Json
from alarmloop_cli import times
from alarmloop_cli.deployment import (
    NameOption,
    NoteOption,
    ProfileOption,
    RegionOption,
    find,
)
from alarmloop_cli.doctor.command import scaler_doctor
from alarmloop_cli.help import add_commands, group
from alarmloop_cli.output import (
    JsonOption,
    print_json,
    print_table,
    say,
    utc,
)
from alarmloop_cli.replay.command import replay
from alarmloop_cli.savings.command import report
from alarmloop_cli.scaler_status import override_line, status
from alarmloop_cli.score import score

ForOption = Annotated[
    str, typer.Option("--for", metavar="DURATION", help="How long, such as 30m or 2h, up to 90d.")
]


def history(
    since: Annotated[
        str, typer.Option(metavar="DURATION", help="How far back, such as 2h or 7d. 90d are kept.")
    ] = "24h",
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """List what the scaler did and why, oldest first.

    Examples:
      alarmloop scaler history
      alarmloop scaler history --since 7d --json
    """
    seconds = times.duration(since, "--since")
    reply = find("scaler", name, profile, region).ask_all("history", "entries", since=str(seconds))
    entries = reply["entries"][::-1]
    if as_json:
        print_json({"entries": entries})
    elif not entries:
        say(f"Nothing was done in the last {since}.")
    else:
        rows = (
            (utc(entry["at"]), _done(entry), " ".join(entry["instances"]) or None, entry["reason"])
            for entry in entries
        )
        print_table(["When", "Action", "Instances", "Why"], rows)


def pin(
    size: Annotated[
        int,
        typer.Argument(
            metavar="SIZE",
            help="How many instances should serve, from min_instances to max_instances.",
        ),
    ],
    duration: ForOption = "1h",
    note: NoteOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Hold the fleet at one size for a time.

    From the next tick, the size ignores the score and the schedule. Unhealthy instances are still
    replaced. Your AWS identity and your note go into the history. `resume` ends it early.

    Examples:
      alarmloop scaler pin 12 --for 2h --note "launch"
    """
    seconds = times.duration(duration, "--for")
    scaler = find("scaler", name, profile, region)
    _print_override(scaler.change("pin", size=size, duration=seconds, note=note), as_json)


def pause(
    duration: ForOption = "1h",
    note: NoteOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Leave every instance as it is for a time.

    From the next tick, nothing is started, registered, drained or stopped. An instance that is
    draining or warming stays out of its target groups. `resume` ends it early.

    Examples:
      alarmloop scaler pause --for 30m --note "rolling deployment"
    """
    seconds = times.duration(duration, "--for")
    scaler = find("scaler", name, profile, region)
    _print_override(scaler.change("pause", duration=seconds, note=note), as_json)


def resume(
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """End a pin or a pause.

    The score sets the fleet's size again from the next tick.

    Examples:
      alarmloop scaler resume
    """
    reply = find("scaler", name, profile, region).change("resume")
    if as_json:
        print_json(reply)
    elif reply["ended"]:
        say(f"The {reply['ended']['kind']} has ended; the score rules again from the next tick.")
    else:
        say("The scaler was neither pinned nor paused.")


def _done(entry: Json) -> str:
    return f"{entry['action'].replace('_', ' ')}{' (observed only)' * entry['observed_only']}"


def _print_override(reply: Json, as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        say(override_line(reply["override"]))
        say("It takes effect at the next tick, within a minute. `resume` ends it early.")


app = group(
    """Watch, hold and tune the starts and stops of EC2 instances.

    The scaler starts and stops instances that you already have, as their load rises and falls. It
    decides once a minute, which is called a tick.

    Examples:
      alarmloop scaler status
      alarmloop scaler pin 12 --for 2h --note "launch"
      alarmloop scaler replay --tag role=web
    """
)
add_commands(app, "See what is happening", status=status, history=history, report=report)
add_commands(app, "Take control", pin=pin, pause=pause, resume=resume)
add_commands(app, "Check your set-up", doctor=scaler_doctor, replay=replay, score=score)
