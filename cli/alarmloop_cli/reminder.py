"""`alarmloop reminder ...`"""

from typing import Annotated

import typer

from alarmloop_cli import reminder_views as views
from alarmloop_cli.deployment import (
    ForOption,
    Json,
    NameOption,
    NoteOption,
    ProfileOption,
    RegionOption,
    find,
)
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption, print_json
from alarmloop_cli.report.command import report

app = typer.Typer(no_args_is_help=True, help="See, silence and explain alarm reminders.")

AlarmArgument = Annotated[str, typer.Argument(help="The alarm's exact name, or its ARN.")]
EpisodeOption = Annotated[
    str | None, typer.Option(help="Refuse if this episode has ended and another has begun.")
]


@app.command()
def status(
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """List what is firing, and what was and will be sent."""
    answer = find("reminder", name, profile, region).ask_all("status", "episodes")
    answer["episodes"].sort(key=lambda episode: episode["started_at"])
    (print_json if as_json else views.print_status)(answer)


@app.command()
def why(
    alarm: AlarmArgument,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Explain why an alarm is or is not being repeated."""
    answer = find("reminder", name, profile, region).ask("why", alarm=alarm)
    (print_json if as_json else views.print_why)(answer)


@app.command()
def ack(
    alarm: AlarmArgument,
    note: NoteOption = None,
    episode: EpisodeOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Stop an alarm's reminders until it clears and fires again."""
    reminder = find("reminder", name, profile, region)
    _print_answer(reminder.change("ack", alarm=alarm, note=note, episode=episode), as_json)


@app.command()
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
    """Stop an alarm's reminders for a time."""
    reminder = find("reminder", name, profile, region)
    answer = reminder.change("snooze", alarm=alarm, duration=duration, note=note, episode=episode)
    _print_answer(answer, as_json)


@app.command()
def resume(
    alarm: AlarmArgument,
    note: NoteOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Undo an acknowledgement or a snooze."""
    reminder = find("reminder", name, profile, region)
    _print_answer(reminder.change("resume", alarm=alarm, note=note), as_json)


@app.command("test")
def send_test(
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Send a marked test message to every topic, through the deployed function."""
    answer = find("reminder", name, profile, region).change("test")
    (print_json if as_json else views.print_test)(answer)
    if failed := sum(bool(one["error"]) for one in answer["destinations"]):
        raise UserError(f"{failed} of {len(answer['destinations'])} test messages were refused")


app.command()(report)


def _print_answer(answer: Json, as_json: bool) -> None:
    (print_json if as_json else views.print_answer)(answer)
