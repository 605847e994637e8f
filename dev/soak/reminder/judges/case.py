"""What the judges share: the evidence, and the forms of their findings."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from dev.soak.reminder.excuses import Excuses
from dev.soak.reminder.inbox import Inbox
from dev.soak.reminder.night import Night
from dev.soak.reminder.plan import END, Alarm
from dev.soak.reminder.truth import Truth


class Case:
    def __init__(self, night: Night) -> None:
        self.night = night
        self.excuses = Excuses(night)
        self.truths = {alarm: Truth(night, self.excuses, alarm) for alarm in night.plan.alarms}

    @property
    def pagers(self) -> list[Inbox]:
        return [inbox for inbox in self.night.inboxes if inbox.kind == "pager"]

    def pairs(self) -> Iterable[tuple[Truth, Inbox]]:
        return product(self.truths.values(), self.night.inboxes)


class Breach(NamedTuple):
    what: str
    since: float
    at: float
    alarms: Sequence[Alarm] = ()
    inbox: Inbox | None = None


class Debt(NamedTuple):
    """Something that an inbox must get."""

    what: str  # The breach, if it does not.
    alarms: tuple[Alarm, ...]
    inbox: Inbox
    since: float  # When it would be sent if nothing were down.
    due_at: float  # With every excuse allowed for.
    lapses_at: float  # When something, such as an answer, makes it needless.
    paid_at: float


def overdue(debts: Iterable[Debt]) -> Iterator[Breach]:
    for debt in debts:
        if debt.due_at < min(debt.paid_at, debt.lapses_at, END):
            yield Breach(debt.what, debt.since, debt.due_at, debt.alarms, debt.inbox)
