"""The two engines. Each is only a way to be woken at a given time."""

import logging
import math
import re
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from alarmloop import aws, clock, records
from alarmloop.durations import DAY, MINUTE
from alarmloop.reminder.core.alarm import name_of
from alarmloop.reminder.core.decide import Decision
from alarmloop.reminder.core.episode import Episode, Timer
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages.message import utc_time
from alarmloop.reminder.services import sqs, stepfunctions
from alarmloop.reminder.services.retries import CircuitBreaker
from alarmloop.reminder.services.sqs import Request, Wakeup

log = logging.getLogger(__name__)


class Engine(Protocol):
    def needs_a_call(self, wakeups: Sequence[Wakeup]) -> bool:
        """Returns whether setting a timer takes a call to AWS."""

    def start(self, decision: Decision, at: float, wakeups: Sequence[Wakeup]) -> str:
        """Returns the new timer's id."""

    def extend(self, timer: Timer, wakeup: Wakeup, decision: Decision, at: float) -> bool:
        """Sets the timer that has just rung again. Returns False if it is worn out or gone."""

    def release(self, wakeup: Wakeup, decision: Decision) -> float | None:
        """Deals with a wake-up once the ledger is written. Returns when it must come back."""


class Queue:
    """A message stays on the queue, hidden until it is needed again."""

    # Every receive counts towards the dead-letter queue's 100, and retention ends at 14 days.
    MAX_RECEIVE_COUNT = 50
    MAX_AGE = 7 * DAY

    def __init__(self, settings: Settings, breaker: CircuitBreaker) -> None:
        self._breaker = breaker
        self._settings = settings

    def needs_a_call(self, wakeups: Sequence[Wakeup]) -> bool:
        return not any(map(self._usable, wakeups))

    def start(self, decision: Decision, at: float, wakeups: Sequence[Wakeup]) -> str:
        if usable := [wakeup for wakeup in wakeups if self._usable(wakeup)]:
            return usable[0].message_id
        request = Request(_episode(decision).arn)
        post = partial(sqs.post, self._settings, [(request, at - clock.now())])
        return self._breaker.call(post)[0]

    def extend(self, timer: Timer, wakeup: Wakeup, decision: Decision, at: float) -> bool:
        return self._usable(wakeup)

    def release(self, wakeup: Wakeup, decision: Decision) -> float | None:
        timer = decision.episode and decision.episode.timer
        return timer.at if timer and timer.id == wakeup.message_id else None

    def _usable(self, wakeup: Wakeup) -> bool:
        young = clock.now() - wakeup.sent_at < self.MAX_AGE
        # Not an event: one that comes back while the ledger is down is announced.
        plain = not (wakeup.event or wakeup.request.token)
        return plain and young and wakeup.receive_count < self.MAX_RECEIVE_COUNT


class StateMachine:
    """An execution waits, posts its task token to the queue, and is told what came of it."""

    # A lap adds 12 events to a history that holds 25,000, and an execution lasts a year at most.
    MAX_LAPS = 1000
    MAX_AGE = 300 * DAY
    MAX_WAIT = 30 * DAY

    def __init__(self, settings: Settings, breaker: CircuitBreaker) -> None:
        self._breaker = breaker
        self._arn = settings.state_machine_arn

    def needs_a_call(self, wakeups: Sequence[Wakeup]) -> bool:
        return True

    def start(self, decision: Decision, at: float, wakeups: Sequence[Wakeup]) -> str:
        episode = _episode(decision)
        label = re.sub("[^A-Za-z0-9_]+", "-", name_of(episode.arn))[:56]
        name = f"{label}-{episode.id}-{secrets.token_hex(4)}"
        state = self._waiting(decision, name, 0, at)
        self._breaker.call(lambda: stepfunctions.start_execution(self._arn, name, state))
        return name

    def extend(self, timer: Timer, wakeup: Wakeup, decision: Decision, at: float) -> bool:
        lap = wakeup.request.lap + 1
        usable = lap < self.MAX_LAPS and clock.now() - timer.started_at < self.MAX_AGE
        return bool(usable and wakeup.request.token) and self._reply(
            wakeup, self._waiting(decision, timer.id, lap, at)
        )

    def release(self, wakeup: Wakeup, decision: Decision) -> float | None:
        episode = decision.episode
        timer = episode and episode.timer
        if wakeup.request.token and not (timer and timer.id == wakeup.timer_id):
            outcome = "cleared"
            if timer:
                outcome = "replaced"
            elif episode and episode.firing:
                outcome = "finished"
            self._reply(wakeup, {"outcome": outcome, "status": decision.reason})
        return None

    def _waiting(self, decision: Decision, name: str, lap: int, at: float) -> dict[str, object]:
        return {
            "format": records.FORMAT,
            "alarm": _episode(decision).arn,
            "timer": name,
            "lap": lap,
            "sent": _episode(decision).sent,
            "outcome": "waiting",
            "status": decision.reason,
            "wait_until": utc_time(math.ceil(min(at, clock.now() + self.MAX_WAIT))),
        }

    def _reply(self, wakeup: Wakeup, state: dict[str, object]) -> bool:
        return self._breaker.call(
            lambda: stepfunctions.send_task_success(wakeup.request.token, state)
        )


class Timers:
    """One batch's timers. If the engine cannot be asked now, a wake-up stands in for a while."""

    STAND_IN_FOR = 5 * MINUTE
    # Within the half hour for which an execution waits for its reply.
    OLDEST_STAND_IN = 20 * MINUTE

    def __init__(self, settings: Settings) -> None:
        self._name = settings.engine
        kind = Queue if settings.engine == "sqs" else StateMachine
        self._engine: Engine = kind(settings, CircuitBreaker())

    def set(self, decision: Decision, wakeups: Sequence[Wakeup], *, postpone: bool) -> Timer | None:
        """Returns the timer to record. It is set first, as an unrecorded one does no harm."""
        timer, at, now = _episode(decision).timer, decision.wake_at, clock.now()
        if at is None:
            return None
        timer = timer if timer and timer.engine == self._name else None
        rung = next((wakeup for wakeup in wakeups if timer and wakeup.timer_id == timer.id), None)
        if timer and not rung and timer.covers(self._name, at, now):
            return timer

        stand_in = self._stand_in(
            rung or wakeups[0], at, timer.started_at if timer and rung else now
        )
        if stand_in and postpone and self._engine.needs_a_call(wakeups):
            return stand_in
        try:
            if timer and rung and self._engine.extend(timer, rung, decision, at):
                return timer._replace(at=at, stands_in=False)
            return Timer(self._name, self._engine.start(decision, at, wakeups), at, now)
        except aws.AWS_ERRORS as error:  # With no stand-in either, the sweep brings a new wake-up.
            log.error(
                "Could not set a timer: %s",
                aws.describe_error(error),
                extra={"alarm": _episode(decision).arn},
            )
            return stand_in

    def release(self, wakeup: Wakeup, decision: Decision) -> float | None:
        timer = decision.episode and decision.episode.timer
        if timer and timer.stands_in and timer.id == wakeup.timer_id:
            return timer.at
        try:
            return self._engine.release(wakeup, decision)
        except aws.AWS_ERRORS as error:  # An execution that gets no reply ends by itself.
            log.warning("Could not end a timer: %s", aws.describe_error(error))
            return None

    def _stand_in(self, wakeup: Wakeup, at: float, started_at: float) -> Timer | None:
        now = clock.now()
        if (
            now - wakeup.sent_at > self.OLDEST_STAND_IN
            or wakeup.receive_count >= Queue.MAX_RECEIVE_COUNT
        ):
            return None
        return Timer(
            self._name,
            wakeup.timer_id,
            min(at, now + self.STAND_IN_FOR),
            started_at,
            stands_in=True,
        )


def _episode(decision: Decision) -> Episode:
    assert decision.episode, "only an episode has a timer"
    return decision.episode
