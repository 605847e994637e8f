"""Handles one batch from the queue: observe, decide, act."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from alarmloop import aws, clock
from alarmloop.reminder import errands, health, messages, throttle
from alarmloop.reminder.core import sends
from alarmloop.reminder.core.alarm import Observation, Snapshot, State, name_of, place_of
from alarmloop.reminder.core.decide import Decision, decide
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.sends import RETRY, Send
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages.letter import Letter
from alarmloop.reminder.services import alarms, queue, timers, topics
from alarmloop.reminder.services.ledger import ConflictError, Entry, Ledger
from alarmloop.reminder.services.queue import Wakeup
from alarmloop.runtime import Context

# No alarm is begun with less than this left, so that a timeout never falls between send and record.
_RESERVE_MS = 25_000
_MAX_ROUNDS = 20

log = logging.getLogger(__name__)


@dataclass
class Visit:
    """One alarm's share of the batch."""

    wakeups: list[Wakeup]
    entry: Entry
    seen: Observation
    open: bool = True


class Worker:
    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings = settings
        self._context = context
        self._ledger = Ledger(settings.ledger_table)
        self._publisher = topics.Publisher()
        # When each message must come back. Until it has been dealt with, that is soon.
        self._returns: dict[str, float | None] = {}
        self._sent = 0

    def run(self, records: Sequence[Mapping[str, Any]]) -> list[str]:
        """Returns the ids of the messages that must stay on the queue."""
        wakeups, unreadable = self._parse(records)
        # The queue's own timeout is six times the function's: too long to wait after a crash.
        lifetime = self._context.get_remaining_time_in_millis() / 1000 + 5
        queue.hide(self._settings, [(wakeup, lifetime) for wakeup in wakeups])
        try:
            visits = self._observe(wakeups)
            self._work(visits)
            self._report(visits)
            self._digest([wakeup for wakeup in wakeups if wakeup.request.digest])
        except aws.AWS_ERRORS as error:
            log.error("The batch will be tried again: %s", aws.describe_error(error))

        now = clock.now()
        times = [(one, self._returns.get(one.message_id, now + _retry(one))) for one in wakeups]
        kept = [(wakeup, at - now) for wakeup, at in times if at is not None]
        queue.hide(self._settings, kept)
        return [wakeup.message_id for wakeup, _ in kept] + unreadable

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

    def _observe(self, wakeups: Sequence[Wakeup]) -> list[Visit]:
        by_alarm = defaultdict(list)
        for wakeup in wakeups:
            if wakeup.request.alarm:
                by_alarm[wakeup.request.alarm].append(wakeup)
        entries = self._ledger.read(list(by_alarm))
        for arn in [arn for arn in by_alarm if self._is_idle(arn, entries[arn], by_alarm[arn])]:
            self._returns |= {wakeup.message_id: None for wakeup in by_alarm.pop(arn)}
        events = {arn: _events(its_wakeups) for arn, its_wakeups in by_alarm.items()}
        episodes = {arn: entries[arn].episode for arn in by_alarm}
        seen = alarms.observe(self._settings, episodes, events)
        for what, error in {item for one in seen.values() for item in one.errors.items()}:
            log.warning("Could not read alarms' %s: %s", what, error)
        return [Visit(by_alarm[arn], entries[arn], seen[arn]) for arn in by_alarm]

    def _is_idle(self, arn: str, entry: Entry, wakeups: Sequence[Wakeup]) -> bool:
        """Events that can open nothing are not worth a call to CloudWatch."""
        if (entry.episode and not entry.episode.done_at) or not all(one.event for one in wakeups):
            return False
        entered = any(event.transition.state is State.ALARM for event in _events(wakeups))
        verdict = self._settings.rulebook.selection.verdict(name_of(arn), None)
        return not entered or verdict.watched is False

    def _work(self, visits: list[Visit]) -> None:
        """In rounds, so that all the batch's messages go out before any of its chores."""
        for _ in range(_MAX_ROUNDS):
            steps = []
            for visit in (visit for visit in visits if visit.open):
                with _isolated(visit):
                    steps.append((visit, self._decide(visit)))
            if any(decision.sends for _, decision in steps):
                steps = [(visit, decision) for visit, decision in steps if not decision.chores]
            for visit, decision in self._within_cap(steps):
                if self._context.get_remaining_time_in_millis() < _RESERVE_MS:
                    self._put_back([visit for visit in visits if visit.open])
                    break
                self._try_step(visit, decision)

    def _report(self, visits: Sequence[Visit]) -> None:
        now = clock.now()
        episodes = [visit.entry.episode for visit in visits if visit.entry.episode]
        counts = {
            "Failures": sum(health.is_failing(episode, now) for episode in episodes),
            "Sent": self._sent * self._settings.count_sends,
        }
        if counts := {name: count for name, count in counts.items() if count}:
            health.emit(self._settings, counts)

    def _put_back(self, visits: Sequence[Visit]) -> None:
        for visit in visits:
            visit.open = False
            self._returns |= {wakeup.message_id: clock.now() for wakeup in visit.wakeups}

    def _decide(self, visit: Visit, episode: Episode | None = None) -> Decision:
        episode = episode or visit.entry.episode
        return decide(episode, visit.entry.answer, visit.seen, self._settings.rulebook, clock.now())

    def _within_cap(self, steps: list[tuple[Visit, Decision]]) -> list[tuple[Visit, Decision]]:
        has_waited = [
            bool((stream := decision.episode.stream(send.destination.topic)) and stream.held_by_cap)
            for _, decision in steps
            if decision.episode
            for send in decision.sends
        ]
        permits = iter(throttle.permit(self._settings, has_waited))
        cap, capped = self._settings.rulebook.messages_per_minute, []
        for visit, decision in steps:
            episode, allowed = decision.episode, []
            for send in decision.sends:
                if (until := next(permits)) and episode and cap:
                    episode = sends.deferred(episode, send, until, cap)
                else:
                    allowed.append(send)
            capped.append((visit, replace(decision, episode=episode, sends=tuple(allowed))))
        return capped

    def _try_step(self, visit: Visit, decision: Decision) -> None:
        with _isolated(visit):
            try:
                self._step(visit, decision)
            except ConflictError:
                visit.entry = self._ledger.read([visit.seen.arn])[visit.seen.arn]

    def _step(self, visit: Visit, decision: Decision) -> None:
        episode = decision.episode
        if decision.undecided or episode is None:
            self._close(visit, decision)
            return
        if decision.sends:
            self._save(visit, sends.claim(episode, decision.sends, clock.now()))
            for send in decision.sends:
                episode = self._send(episode, send)
        for chore in decision.chores:
            episode = errands.perform(chore, episode, decision.policy, self._settings)

        # Usually nothing more is due, and one write records the send together with the next timer.
        after = self._decide(visit, episode)
        settled = after.episode and not after.sends and not after.chores
        try:
            if after.episode and settled:
                timer = timers.arm(self._settings, after, visit.wakeups)
                episode = replace(after.episode, timer=timer)
        finally:
            self._save(visit, episode, despite_answers=bool(decision.sends))
        if settled:
            self._close(visit, replace(after, episode=episode))

    def _send(self, episode: Episode, send: Send) -> Episode:
        region, topic = place_of(episode.arn).region, send.destination.topic
        region_name = (topics.region_names() | self._settings.region_names).get(region, region)
        letter = Letter(episode, send, self._settings, region_name, clock.now())
        message = messages.render(letter)
        error = self._publisher.publish(topic, message, letter.fifo_group, letter.fifo_id)
        context = {"alarm": episode.arn, "episode": episode.id, "topic": topic}
        if error:
            log.error("Could not send (%s): %s", letter.progress, error, extra=context)
            return sends.failed(episode, send, error, clock.now())
        log.info("Sent (%s): %s", letter.progress, send.reason, extra=context)
        self._sent += 1
        return sends.delivered(episode, send, clock.now())

    def _save(self, visit: Visit, episode: Episode, *, despite_answers: bool = False) -> None:
        before = visit.entry.episode
        if episode != before:
            visit.entry = self._ledger.save(visit.entry, episode, despite_answers=despite_answers)
        for problem in set(episode.reported) - set(before.reported if before else ()):
            log.warning(problem, extra={"alarm": episode.arn})

    def _close(self, visit: Visit, decision: Decision) -> None:
        visit.open = False
        log.info(decision.reason, extra={"alarm": visit.seen.arn})
        timerless = decision.wake_at and decision.episode and not decision.episode.timer
        if not decision.undecided and not timerless:
            engine = timers.engine(self._settings)
            for wakeup in visit.wakeups:
                self._returns[wakeup.message_id] = engine.release(wakeup, decision)

    def _digest(self, wakeups: Sequence[Wakeup]) -> None:
        if wakeups and self._context.get_remaining_time_in_millis() > _RESERVE_MS:
            throttle.send_digests(self._settings)
            self._returns |= {wakeup.message_id: None for wakeup in wakeups}


@contextmanager
def _isolated(visit: Visit) -> Iterator[None]:
    """Whatever is wrong with one alarm, the others must go on."""
    try:
        yield
    except Exception:
        log.exception("The alarm will be tried again", extra={"alarm": visit.seen.arn})
        visit.open = False


def _events(wakeups: Sequence[Wakeup]) -> tuple[Snapshot, ...]:
    events = (wakeup.event for wakeup in wakeups if wakeup.event)
    return tuple(sorted(events, key=lambda event: event.transition.at))


def _retry(wakeup: Wakeup) -> float:
    """Slows down near the dead-letter queue's 100 receipts, to outlast an outage of hours."""
    return RETRY if wakeup.receipts < 70 else 40 * RETRY
