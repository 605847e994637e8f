"""Random draws, in the words that the generator needs."""

import random
from typing import TypeVar

from alarmloop.durations import MINUTE
from dev.soak.reminder.plan import ALARM, CALM, INSTALL, Alarm
from dev.soak.reminder.spans import Span

Option = TypeVar("Option")


class Dice(random.Random):
    def chance(self, share: float) -> bool:
        return self.random() < share

    def weighted(self, weights: dict[Option, float]) -> Option:
        return self.choices(list(weights), list(weights.values()))[0]

    def about(self, *minutes: float) -> float:
        """Returns seconds near one of these lengths, so that no two worlds share a timing."""
        return self.choice(minutes) * MINUTE * self.uniform(0.75, 1.25)

    def moment(self) -> float:
        return self.uniform(INSTALL + MINUTE, CALM - 10 * MINUTE)

    def moment_near(self, alarm: Alarm) -> float:
        """Returns one close to a change of the alarm's state, which is where the races are."""
        changes = [change.at for change in alarm.changes if INSTALL < change.at < CALM]
        if not changes or self.chance(0.15):
            return self.moment()
        moment = self.choice(changes) + self.choice([-1, 1]) * self.about(0.05, 0.3, 1, 4, 10)
        return min(max(moment, INSTALL + 1), CALM - MINUTE)

    def moment_within(self, alarm: Alarm) -> float:
        """Returns one at which the alarm is firing, or has just stopped."""
        stays = [stay for stay in alarm.during(ALARM) if stay[0] < CALM and stay[1] > INSTALL]
        if not stays:
            return self.moment()
        start, end = self.choice(stays)
        moment = min(max(start, INSTALL) + self.about(0.2, 2, 6, 12, 30), end + self.about(0.1))
        return min(moment, CALM - MINUTE)

    def span_near(self, alarm: Alarm) -> Span:
        """Returns one that often begins just as the alarm's first notification is on its way."""
        entries = [start for start, _ in alarm.during(ALARM) if INSTALL < start < CALM - MINUTE]
        start = self.moment_near(alarm)
        if entries and self.chance(0.3):
            start = self.choice(entries) + self.uniform(5, 40)
        return start, min(start + self.about(2, 8, 20, 35), CALM)
