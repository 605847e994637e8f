"""What happened when a plan was played. It is all that the judges get."""

from dataclasses import dataclass, field
from typing import NamedTuple

from alarmloop.records import Json
from dev.soak.reminder.inbox import Inbox
from dev.soak.reminder.plan import Alarm, Plan
from dev.soak.reminder.spans import Span, Spans


class Command(NamedTuple):
    at: float
    done_at: float
    name: str
    request: Json
    alarm: Alarm | None
    reply: Json | None  # None if the function died or never ran.

    @property
    def result(self) -> Json:
        """The reply of a command that worked, and otherwise nothing."""
        return self.reply if self.reply and "error" not in self.reply else {}

    @property
    def in_doubt(self) -> bool:
        """It failed part of the way, so the person cannot know whether it took effect."""
        return self.reply is None or "could not finish" in self.reply.get("error", "")


class FailedCall(NamedTuple):
    at: float
    service: str
    operation: str
    how: str  # "error", "hang" or "kill".


@dataclass
class Night:
    plan: Plan
    inboxes: list[Inbox] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    history: list[Json] = field(default_factory=list)  # As the command gives it, at the end.
    health: dict[str, Spans] = field(default_factory=dict)  # When each health alarm was firing.
    # AWS's side of the story:
    arrivals: dict[tuple[Alarm, float], list[float]] = field(default_factory=dict)  # By change.
    failed_calls: list[FailedCall] = field(default_factory=list)
    sweeps: list[Span] = field(default_factory=list)  # Each time that the schedule or an apply ran.
