"""Arguments and wording that several of the reminder's commands share."""

from typing import Annotated

import typer

from alarmloop.records import Json
from alarmloop_cli.output import person, plural, utc

AlarmArgument = Annotated[
    str, typer.Argument(metavar="ALARM", help="The alarm's exact name, or its ARN.")
]
AlarmsArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="ALARM", help="An alarm's exact name, or its ARN."),
]
ForOption = Annotated[
    str, typer.Option("--for", metavar="DURATION", help="How long, such as 30m or 2h, up to 365d.")
]
PAST_TENSE = {
    "ack": "acknowledged",
    "snooze": "snoozed",
    "resume": "resumed",
    "silence": "silenced",
    "unsilence": "unsilenced",
}


def count(sends: Json) -> str:
    sent, limit = sends["sent"], sends["limit"]  # A new contributor can take it past the limit.
    return f"{sent} of {limit}" if limit and sent <= limit else str(sent)


def alarms(number: int) -> str:
    return plural(number, "alarm")


def label(row: Json, has_members: bool) -> str:
    """Returns the alarm's name, and its place if members could have an alarm of that name too."""
    return f"{row['alarm']} ({row['account']}, {row['region']})" if has_members else row["alarm"]


def answer_line(answer: Json) -> str:
    until = f" until {utc(answer['until'])}" if answer["until"] else ""
    note = f" ({answer['note']})" if answer["note"] else ""
    by = person(answer["by"])
    return f"{PAST_TENSE[answer['verb']]}{until} by {by} at {utc(answer['at'])}{note}"
