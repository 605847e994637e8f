"""Handles one batch from the queue: observe, decide, act."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from alarmloop import aws, clock
from alarmloop.reminder import health
from alarmloop.reminder.core.alarm import Snapshot, name_of
from alarmloop.reminder.core.plan import Decision
from alarmloop.reminder.core.sends import RETRY
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services import alarms, queue, topics
from alarmloop.reminder.services.ledger import Entry, Ledger
from alarmloop.reminder.services.queue import Wakeup
from alarmloop.reminder.visit import Visit
from alarmloop.runtime import Context

# No alarm is begun with less than this left, so that a timeout never falls between send and record.
_RESERVE_MS = 25_000
_MAX_ROUNDS = 20

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings = settings
        self._context = context
        # As in Visit. A message that is in neither was not dealt with, and comes back soon.
        self._returns: dict[str, float | None] = {}
        self._visits: list[Visit] = []

    def run(self, records: Sequence[Mapping[str, Any]]) -> list[str]:
        """Returns the ids of the messages that must stay on the queue."""
        wakeups, unburied = self._parse(records)
        # The queue's own timeout is six times the function's: too long to wait after a crash.
        lifetime = self._context.get_remaining_time_in_millis() / 1000 + 5
        queue.hide(self._settings, [(wakeup, lifetime) for wakeup in wakeups])
        try:
            self._observe(wakeups)
            self._work()
            self._report()
            self._digest([wakeup for wakeup in wakeups if wakeup.request.digest])
        except aws.AWS_ERRORS as error:
            log.error("The batch will be tried again: %s", aws.describe_error(error))
        return self._keep(wakeups) + unburied

    def _parse(self, records: Sequence[Mapping[str, Any]]) -> tuple[list[Wakeup], list[str]]:
        wakeups, unburied = [], []
        for record in records:
            try:
                wakeups.append(queue.parse(record))
            except ValueError as error:
                log.error("Moving an unreadable message to the dead-letter queue: %s", error)
                try:
                    queue.bury(self._settings, record["body"])
                except aws.AWS_ERRORS:
                    unburied.append(record["messageId"])
        return [one for one in wakeups if one.request.alarm or one.request.digest], unburied

    def _observe(self, wakeups: Sequence[Wakeup]) -> None:
        by_alarm = defaultdict(list)
        for wakeup in wakeups:
            if wakeup.request.alarm:
                by_alarm[wakeup.request.alarm].append(wakeup)
        entries = Ledger(self._settings.ledger_table).read(list(by_alarm))
        for arn, entry in entries.items():
            if self._is_idle(arn, entry, by_alarm[arn]):
                self._discard(by_alarm.pop(arn))
        episodes = {arn: entries[arn].episode for arn in by_alarm}
        events = {arn: _events(by_alarm[arn]) for arn in by_alarm}
        seen = alarms.observe(self._settings, episodes, events)
        for problem in {problem for one in seen.values() for problem in one.problems}:
            log.warning(problem)
        self._visits = [
            Visit(self._settings, by_alarm[arn], entries[arn], seen[arn]) for arn in by_alarm
        ]

    def _is_idle(self, arn: str, entry: Entry, wakeups: Sequence[Wakeup]) -> bool:
        """Events that can open nothing are not worth a call to CloudWatch."""
        if (entry.episode and not entry.episode.done_at) or not all(one.event for one in wakeups):
            return False
        verdict = self._settings.rulebook.selection.verdict(name_of(arn), None)
        return verdict.watched is False or not any(event.in_alarm for event in _events(wakeups))

    def _work(self) -> None:
        """In rounds, so that all the batch's messages go out before any of its chores."""
        publisher = topics.Publisher()
        for _ in range(_MAX_ROUNDS):
            for visit, decision in self._next_round():
                if not self._has_time():
                    for unfinished in self._open_visits():
                        unfinished.put_back()
                    return
                with _isolated(visit):
                    visit.act(decision, publisher)

    def _next_round(self) -> Iterator[tuple[Visit, Decision]]:
        decisions = {}
        for visit in self._open_visits():
            with _isolated(visit):
                decisions[visit] = visit.decide()
        if any(decision.sends for decision in decisions.values()):
            decisions = {visit: one for visit, one in decisions.items() if not one.chores}
        return zip(decisions, self._within_cap(list(decisions.values())), strict=True)

    def _within_cap(self, decisions: list[Decision]) -> list[Decision]:
        if (cap := self._settings.rulebook.messages_per_minute) is None:
            return decisions
        from alarmloop.reminder import throttle  # Most deployments never load it.

        return throttle.within_cap(self._settings, cap, decisions)

    def _report(self) -> None:
        episodes = [visit.entry.episode for visit in self._visits if visit.entry.episode]
        if failures := sum(health.is_failing(episode, clock.now()) for episode in episodes):
            health.emit(self._settings, "Failures", failures)
        if self._settings.count_sends and (sent := sum(visit.sent for visit in self._visits)):
            health.emit(self._settings, "Sent", sent)

    def _digest(self, wakeups: Sequence[Wakeup]) -> None:
        if wakeups and self._has_time():
            from alarmloop.reminder import throttle

            throttle.send_digests(self._settings)
            self._discard(wakeups)

    def _keep(self, wakeups: Sequence[Wakeup]) -> list[str]:
        """Hides each message that is still needed until its time, and returns their ids."""
        for visit in self._visits:
            self._returns |= visit.returns
        now = clock.now()
        times = [(one, self._returns.get(one.message_id, now + _retry(one))) for one in wakeups]
        waits = [(wakeup, at - now) for wakeup, at in times if at is not None]
        queue.hide(self._settings, waits)
        return [wakeup.message_id for wakeup, _ in waits]

    def _discard(self, wakeups: Sequence[Wakeup]) -> None:
        self._returns |= {wakeup.message_id: None for wakeup in wakeups}

    def _open_visits(self) -> list[Visit]:
        return [visit for visit in self._visits if visit.open]

    def _has_time(self) -> bool:
        return self._context.get_remaining_time_in_millis() >= _RESERVE_MS


@contextmanager
def _isolated(visit: Visit) -> Iterator[None]:
    """Whatever is wrong with one alarm, the others must go on."""
    try:
        yield
    except Exception:
        log.exception("The alarm will be tried again", extra={"alarm": visit.arn})
        visit.open = False


def _events(wakeups: Sequence[Wakeup]) -> tuple[Snapshot, ...]:
    events = (wakeup.event for wakeup in wakeups if wakeup.event)
    return tuple(sorted(events, key=lambda event: event.transition.at))


def _retry(wakeup: Wakeup) -> float:
    """Slows down near the dead-letter queue's 100 receipts, to outlast an outage of hours."""
    return RETRY if wakeup.receipts < 70 else 40 * RETRY
