"""One alarm's share of a batch: carries out its decisions, and keeps its ledger item."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from alarmloop import clock
from alarmloop.reminder import followups, messages
from alarmloop.reminder.core import outbox, sends
from alarmloop.reminder.core.alarm import Observation
from alarmloop.reminder.core.decide import decide
from alarmloop.reminder.core.episode import Episode, Send
from alarmloop.reminder.core.plan import Decision
from alarmloop.reminder.core.routes import Policy
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services import sns, sqs
from alarmloop.reminder.services.dynamodb.ledger import Ledger, LedgerItem
from alarmloop.reminder.services.dynamodb.table import ConflictError
from alarmloop.reminder.services.retries import CircuitBreaker
from alarmloop.reminder.services.sqs import Wakeup
from alarmloop.reminder.timers import Timers

log = logging.getLogger(__name__)


@dataclass
class Services:
    """What the alarms of one batch share, so that each learns from the others' failures."""

    settings: Settings
    timers: Timers
    busy: bool  # The batch is full, so more messages are waiting on the queue.
    publisher: sns.Publisher = field(default_factory=sns.Publisher)
    ledger: CircuitBreaker = field(default_factory=CircuitBreaker)


class AlarmWork:
    def __init__(
        self, services: Services, wakeups: Sequence[Wakeup], item: LedgerItem, seen: Observation
    ) -> None:
        self._services = services
        self._settings = services.settings
        self._ledger = Ledger(services.settings)
        self._seen = seen
        self.arn = seen.arn
        self.wakeups = wakeups
        self.item = item
        self.outcome: Decision | None = None  # Once nothing more is due in this batch.
        self.failed = False
        self.sent = 0
        # For an entry at a given time: when each topic had its first notification from this batch.
        self.announced: dict[float, dict[str, float]] = {}

    @property
    def open(self) -> bool:
        return self.outcome is None and not self.failed

    def decide(self) -> Decision:
        return self._decide(self.item.episode)

    def act(self, decision: Decision) -> None:
        try:
            if decision.undecided or decision.episode is None:
                self.outcome = decision
            else:
                self._settle(self._carry_out(decision.episode, decision), decision)
        except ConflictError:  # The next round decides again, on what the other writer left.
            self.item = self._ledger.read([self.arn])[self.arn]

    def release(self) -> dict[str, float | None]:
        """For each wake-up that has been dealt with: when it must come back, or None for never."""
        outcome = self.outcome
        if self.failed and self._is_pickup():
            # The next sweep brings it again. Kept, it could overtake an event that was announced.
            return {wakeup.message_id: None for wakeup in self.wakeups}
        if self.failed or (outcome and outcome.undecided):
            return {}
        if outcome is None:  # Time ran out, so another invocation takes over at once.
            return {wakeup.message_id: clock.now() for wakeup in self.wakeups}
        log.info(outcome.reason, extra={"alarm": self.arn})
        timers = self._services.timers
        return {wakeup.message_id: timers.release(wakeup, outcome) for wakeup in self.wakeups}

    def _is_pickup(self) -> bool:
        episode = self.item.episode
        return not self._seen.events and (episode is None or episode.done_at is not None)

    def _decide(self, episode: Episode | None) -> Decision:
        return decide(episode, self.item.answers, self._seen, self._settings.rulebook, clock.now())

    def _carry_out(self, episode: Episode, decision: Decision) -> Episode:
        direct = []
        for send in decision.sends:
            if outbox.takes(episode, send, self._settings.rulebook):
                episode = outbox.queue(episode, send, clock.now())
            else:
                episode = outbox.ungrouped(episode, send)
                direct.append(send)
        if direct:
            self._save(sends.claim(episode, direct, clock.now()))
        for send in direct:
            episode = self._send(episode, send, decision.policy)
        for send in decision.given_up:
            episode = self._give_up(episode, send, decision.policy)
        for followup in decision.followups:
            episode = followups.perform(followup, episode, decision.policy, self._settings)
        return episode

    def _settle(self, episode: Episode, done: Decision) -> None:
        """Usually nothing more is due, and one write records the send with the next timer."""
        after = self._decide(episode)
        if after.episode and not after.acts and not after.undecided:
            # In a storm, other alarms' messages matter more than this one's timer.
            in_a_hurry = self._services.busy and bool(done.sends)
            timer = self._services.timers.set(after, self.wakeups, in_a_hurry=in_a_hurry)
            episode = after.episode._replace(timer=timer)
        self._save(episode, records_send=self._is_claimed())
        if not after.acts:
            self.outcome = after._replace(episode=episode)

    def _is_claimed(self) -> bool:
        return bool(self.item.episode and self.item.episode.lease_until)

    def _send(self, episode: Episode, send: Send, policy: Policy) -> Episode:
        topic = send.destination.topic
        message = messages.for_alarm(episode, send, policy, self._settings, clock.now())
        error = self._services.publisher.publish(topic, message)
        context = {"alarm": episode.arn, "episode": episode.id, "topic": topic}
        if error:
            log.error("Could not send (%s): %s", message.subject, error, extra=context)
            return sends.failed(episode, send, error, clock.now())
        log.info("Sent (%s): %s", message.subject, send.reason, extra=context)
        self.sent += 1
        if send.number == 1:
            self.announced.setdefault(episode.entry.at, {})[topic] = clock.now()
        return sends.delivered(episode, send, clock.now())

    def _give_up(self, episode: Episode, send: Send, policy: Policy) -> Episode:
        message = messages.for_alarm(episode, send, policy, self._settings, clock.now())
        delivery = sends.delivery_to(episode, send.destination)
        undelivered = {
            "alarm": episode.arn,
            "topic": delivery.topic,
            "error": delivery.error,
            "subject": message.subject,
            "message": message.body,
        }
        sqs.send_to_dlq(
            self._settings, json.dumps({"undelivered": undelivered}, ensure_ascii=False)
        )
        log.error("Gave up on (%s): %s", message.subject, delivery.error, extra={"alarm": self.arn})
        return sends.given_up(episode, send, clock.now())

    def _save(self, episode: Episode, *, records_send: bool = False) -> None:
        before = self.item.episode
        if episode != before:
            save = partial(self._ledger.save, self.item, episode, despite_answers=records_send)
            self.item = save() if records_send else self._services.ledger.call(save)
        for problem in set(episode.tag_problems) - set(before.tag_problems if before else ()):
            log.warning(problem, extra={"alarm": episode.arn})
