"""Whether an alarm is watched and where it goes, which changes with every apply and retag."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dev.soak.reminder.excuses import Excuses
from dev.soak.reminder.plan import INSTALL, Alarm, Plan
from dev.soak.reminder.settings import Choice, Route, Settings, Tags
from dev.soak.reminder.spans import Spans


class Era(NamedTuple):
    start: float
    end: float
    settings: Settings
    tags: Tags
    choice: Choice
    is_quiet_input: bool  # Then all_alarms leaves it to its composite.
    route: Route

    @property
    def watched(self) -> bool:
        return bool(self.choice) and not self.is_quiet_input


class Eras:
    def __init__(self, plan: Plan, excuses: Excuses, alarm: Alarm) -> None:
        self._plan, self._excuses, self._alarm = plan, excuses, alarm
        self._composites = [
            other for other in plan.alarms if alarm in (*other.inputs, other.suppressor)
        ]
        changes = {*plan.applies, *alarm.tags, alarm.deleted_at}
        for composite in self._composites:
            changes |= {*composite.tags, composite.deleted_at}
        starts = sorted(at for at in changes if INSTALL <= at < math.inf)
        self._eras = list(map(self._era, starts, [*starts[1:], math.inf]))

    def __iter__(self) -> Iterator[Era]:
        return iter(self._eras)

    def at(self, moment: float) -> Era:
        return next(era for era in self if moment < era.end)

    def during(self, condition: Callable[[Era], object]) -> Spans:
        return Spans((era.start, era.end) for era in self if condition(era))

    def around(self, since: float, until: float) -> list[Era]:
        """Returns those that were in force, or that the reminder may still have gone by."""
        noticed = self._excuses.noticed
        return [
            era for era in self if era.start <= max(until, INSTALL) and since < noticed(era.end)
        ]

    def settled_until(self, moment: float) -> float:
        """Returns the end of the era, unless it is so new that the reminder may not know of it."""
        return self.at(moment).end if len(self.around(moment, moment)) == 1 else moment

    def surely_routed(self, topic: str, after: int | None = None) -> Spans:
        """Returns when it goes to the topic: after that many seconds, if they are given."""
        routed = self.during(
            lambda era: (
                era.watched and topic in era.route.after and after in (None, era.route.after[topic])
            )
        )
        # Only a sweep learns that its composite no longer speaks for it.
        return routed - self.during(lambda era: era.is_quiet_input).ending(self._excuses.next_sweep)

    def maybe_routed(self, topic: str) -> Spans:
        excuses = self._excuses
        chosen = self.during(lambda era: era.choice and topic in era.route.after)
        inputs_known = self.during(lambda era: era.is_quiet_input).starting(excuses.noticed)
        left_out = inputs_known - excuses.ledger_unreadable
        guessed = self.during(lambda era: era.settings.could_choose(self._alarm.name))
        return (chosen.ending(excuses.noticed) - left_out) | (
            guessed & excuses.cloudwatch_unreadable
        )

    def _era(self, start: float, end: float) -> Era:
        alarm, settings = self._alarm, self._plan.settings_at(start)
        tags = alarm.tags_at(start) if start < alarm.deleted_at else {}  # They go with the alarm.
        choice = settings.chooses(alarm.name, tags)
        spoken_for = any(
            start < composite.deleted_at
            and settings.chooses(composite.name, composite.tags_at(start))
            for composite in self._composites
        )
        is_quiet_input = choice == "all_alarms" and spoken_for and not alarm.action
        route = settings.route(alarm.name, alarm.where[0], tags)
        return Era(start, end, settings, tags, choice, is_quiet_input, route)
