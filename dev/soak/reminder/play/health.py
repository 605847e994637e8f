"""The three health alarms, evaluated as modules/reminder/health.tf defines them."""

import math

from alarmloop.durations import MINUTE
from dev.sim.reminder.stack import Stack
from dev.soak.reminder.plan import END, INSTALL
from dev.soak.reminder.spans import Spans

_HEARTBEAT_PERIODS = 12 * MINUTE
_FAILURES_PERIOD = 10 * MINUTE


class HealthAlarms:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._dead_letter_at = math.inf

    def schedule(self) -> None:
        for at in range(int(INSTALL), int(END), MINUTE):
            self._stack.cloud.at(at, self._look_at_dead_letters)

    def firing(self) -> dict[str, Spans]:
        """Returns when each was in ALARM."""
        beats = [INSTALL, *self._datapoints("Firing", at_least=0)]
        failures = self._datapoints("Failures", at_least=1)
        alive = Spans((at, at + _HEARTBEAT_PERIODS) for at in beats)
        return {
            "sweep-stopped": Spans([(INSTALL, END)]) - alive,
            "failing": Spans((at, at + _FAILURES_PERIOD) for at in failures),
            "dead-letters": Spans([(self._dead_letter_at, END)]),
        }

    def _datapoints(self, metric: str, at_least: float) -> list[float]:
        """Returns when CloudWatch saw each one: it evaluates its alarms once a minute."""
        return [
            math.ceil(at / MINUTE) * MINUTE
            for at, name, value in self._stack.metrics
            if name == metric and value >= at_least
        ]

    def _look_at_dead_letters(self) -> None:
        if self._stack.queue.dead_letters:
            self._dead_letter_at = min(self._dead_letter_at, self._stack.cloud.now)
