"""The period that `history` or `report` is asked for, and the pages of records that bear on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

from alarmloop import clock
from alarmloop.durations import MINUTE
from alarmloop.records import Json
from alarmloop_cli import times
from alarmloop_cli.deployment import Deployment
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import utc

SinceOption = Annotated[str, typer.Option(metavar="TIME", help=f"The start: {times.PAST_FORMS}")]
UntilOption = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="The end, in the same forms. A date means 00:00 UTC, so that day is left out.",
        show_default="now",
    ),
]


@dataclass(frozen=True)
class Period:
    since: float  # As it was asked for.
    until: float  # The first moment that is left out.
    kept_since: float
    until_now: bool
    has_members: bool

    @property
    def is_gone(self) -> bool:
        return self.until <= self.kept_since

    @property
    def start(self) -> float:
        """That of the part which is still kept, if any is."""
        return self.since if self.is_gone else max(self.since, self.kept_since)

    @property
    def loss(self) -> str | None:
        if self.keeps(self.since):
            return None
        part = "of this period" if self.is_gone else "of this period's first part"
        return (
            f"The history {part} is gone: "
            f"history_retention keeps nothing from before {utc(self.kept_since)}."
        )

    def keeps(self, moment: float) -> bool:
        return moment >= self.kept_since - MINUTE  # So that --since 90d is within 90 days.


def bounds(since: str, until: str | None) -> tuple[float, float | None]:
    now = clock.now()
    start = times.moment(since, "--since", now)
    end = None if until is None else times.moment(until, "--until", now)
    if start > now:
        raise UserError(f"--since {since} is in the future")
    if end is not None and end <= start:
        raise UserError(f"--until, {utc(end)}, must be later than --since, {utc(start)}")
    return start, end


def settle(
    reminder: Deployment, since: float, until: float | None, alarms: Sequence[str]
) -> Period:
    """Returns the period by the deployment's clock, and how much of it is worth reading."""
    reply = reminder.ask("history", since=since, until=since, alarm=next(iter(alarms), None))
    now = reply["now"] + 0.001  # What has only just happened is inside the period.
    end = min(until or now, now)
    return Period(min(since, end), end, now - reply["retention"], end == now, reply["has_members"])


def pages(
    reminder: Deployment, since: float, until: float, alarms: Sequence[str]
) -> Iterator[Json]:
    """Yields those of the named alarms, or else of all. A record can be on two pages."""
    asked: Sequence[str | None] = alarms or (None,)
    for alarm in asked:
        yield from reminder.pages("history", since=since, until=until, alarm=alarm)
