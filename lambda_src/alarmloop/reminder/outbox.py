"""Publishes what is due in a topic's outbox. One worker at a time holds it, so limits are exact."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress

from alarmloop import aws, clock
from alarmloop.durations import MINUTE
from alarmloop.reminder import health, messages
from alarmloop.reminder.core import groups, outbox, sends
from alarmloop.reminder.core.groups import GroupMessage, Member
from alarmloop.reminder.core.outbox import OutboxState, Row
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages.group import MOST_NAMED
from alarmloop.reminder.messages.message import Message
from alarmloop.reminder.services import sns, sqs
from alarmloop.reminder.services.dynamodb import group_messages
from alarmloop.reminder.services.dynamodb import outbox as table
from alarmloop.reminder.services.dynamodb.ledger import Ledger, LedgerItem
from alarmloop.reminder.services.dynamodb.table import ConflictError

_SPACING = 0.11  # Between two messages. Amazon Q takes ten a second.
_READ_BY_AMAZON_Q = ("auto", "chatbot", "cloudwatch")
_USUAL_HOLD = 2  # Seconds. It is worth waiting this long for another worker to finish.
_READ_AHEAD = 100

log = logging.getLogger(__name__)


class Outbox:
    def __init__(self, settings: Settings, topic: str, publisher: sns.Publisher) -> None:
        self._settings = settings
        self._topic = topic
        self._publisher = publisher
        self._ledger = Ledger(settings)
        self._state = OutboxState()
        self._items: dict[str, LedgerItem] = {}
        self._error: str | None = None
        self.sent = 0

    def flush(self, *, woken: bool, stop_at: float, lease_until: float) -> None:
        """`woken` is true for the outbox's own wake-up, and false for a worker that added to it."""
        if not (revision := self._take(woken, lease_until)):
            return
        try:
            self._wake_at(self._publish_due(stop_at))
        except aws.AWS_ERRORS:
            self._release(revision)
            raise
        self._release(revision)
        if health.has_lasted(self._state.failing_since, clock.now()):
            health.emit(self._settings, "Failures", 1)

    def _take(self, woken: bool, lease_until: float) -> str | None:
        while True:
            state, revision = self._ledger.read_outbox_state(self._topic)
            now = clock.now()
            if not woken and state.wakes_soon(now):
                return None
            if now >= state.lease_until:
                self._state = state._replace(taken_at=now, lease_until=lease_until)
                try:
                    return self._ledger.save_outbox_state(self._topic, self._state, revision)
                except ConflictError:
                    continue
            if state.storm or now > state.taken_at + _USUAL_HOLD:
                sqs.post(self._settings, [(sqs.Request(outbox=self._topic), 0)])
                return None
            clock.sleep(_SPACING)

    def _release(self, revision: str) -> None:
        # If the answer to this write is lost, another worker may hold the outbox by its retry.
        with suppress(ConflictError):
            self._ledger.save_outbox_state(
                self._topic, self._state._replace(lease_until=0), revision
            )

    def _publish_due(self, stop_at: float) -> float:
        """Returns when to come back."""
        rows, now = table.read_rows(self._settings.outbox_table, self._topic), clock.now()
        schedule = outbox.schedule(rows, now)
        times = [at for at, _ in schedule if at > now]
        due = [group for at, group in schedule if at <= now]
        done = 0
        while done < len(due) and self._next_permit() <= clock.now() < stop_at:
            self._read_ahead(due[done : done + _READ_AHEAD])
            if not self._publish_group(due[done]):
                times.append(now + MINUTE)
            done += 1

        now, left = clock.now(), due[done:]
        limited = bool(left) and self._next_permit() > now
        self._state = self._state._replace(
            storm=outbox.is_storm(rows),
            limited_since=(self._state.limited_since or now) if limited else None,
            published_at=tuple(at for at in self._state.published_at if at > now - MINUTE),
        )
        if outbox.next_digest(self._state) <= now:
            self._publish_digest([row for group in left for row in group if row.waiting])
        if left:
            times += [self._next_permit(), outbox.next_digest(self._state)]

        failing_since = (self._state.failing_since or now) if self._error else None
        if done or not schedule:
            self._state = self._state._replace(failing_since=failing_since, error=self._error)
        return sends.retry_at(failing_since, now) if failing_since else min(times, default=math.inf)

    def _publish_group(self, rows: list[Row]) -> bool:
        """False if a send is left waiting."""
        members, labels = self._members(rows), rows[0].group
        group = groups.message(list(members.values()), self._topic, labels or (), rows)
        if group and groups.is_needed(group):
            alone = labels is None or (group.destination.for_people and len(group.members) == 1)
            if not self._publish(self._render(group, alone=alone), group):
                return False
            if self._settings.rulebook.messages_per_minute:
                published_at = (*self._state.published_at, clock.now())
                self._state = self._state._replace(published_at=published_at)
        receipts = groups.receipts(rows, members, self._topic, group, clock.now())
        table.write_receipts(self._settings.outbox_table, self._topic, receipts)
        return all(row.key in receipts for row in rows if row.waiting)

    def _publish_digest(self, rows: list[Row]) -> None:
        self._read_ahead([rows[:MOST_NAMED]])
        members = list(self._members(rows[:MOST_NAMED]).values())
        if group := groups.message(members, self._topic, ()):
            digest = group._replace(id=f"digest {clock.now()}", waiting=len(rows))
            self._publish(messages.for_group(digest, None, self._settings, clock.now()), digest)
        self._state = self._state._replace(digest_at=clock.now())

    def _render(self, group: GroupMessage, *, alone: bool) -> Message:
        settings, now = self._settings, clock.now()
        episode, send, _ = group.members[0]
        if alone and send:
            policy = settings.rulebook.policy(episode.arn, episode.tags)
            return messages.for_alarm(episode, send, policy, settings, now)
        firing = {one.episode.arn: one.episode.id for one in group.members if one.episode.open}
        ack = group_messages.save(settings, firing, now) if group.wants_an_answer else None
        return messages.for_group(group, ack, settings, now)

    def _publish(self, message: Message, group: GroupMessage) -> bool:
        error = self._publisher.publish(self._topic, message)
        if group.destination.format in _READ_BY_AMAZON_Q or group.labels:
            clock.sleep(_SPACING)
        context = {
            "topic": self._topic,
            "episodes": [one.episode.id for one in group.members[:MOST_NAMED]],
        }
        if error:
            log.error("Could not send (%s): %s", message.subject, error, extra=context)
            self._error = error
        else:
            log.info("Sent: %s", message.subject, extra=context)
            self.sent += 1
        return error is None

    def _read_ahead(self, due: Sequence[Sequence[Row]]) -> None:
        """Reads the first group's episodes, and fills the call with those that follow."""
        if any(row.arn not in self._items for row in due[0]):
            arns = [row.arn for group in due for row in group]
            self._items = self._ledger.read_stored(arns[: max(len(due[0]), _READ_AHEAD)])

    def _members(self, rows: list[Row]) -> dict[str, Member]:
        """By the key of each row that its episode still points to."""
        members, book, now = {}, self._settings.rulebook, clock.now()
        for row in rows:
            item = self._items[row.arn]
            member = item.episode and groups.member(
                row, item.episode, item.answers, self._topic, book, now
            )
            if member:
                members[row.key] = member
        return members

    def _next_permit(self) -> float:
        limit = self._settings.rulebook.messages_per_minute
        return outbox.next_permit(self._state.published_at, limit)

    def _wake_at(self, moment: float) -> None:
        now = clock.now()
        if moment < math.inf and not now < self._state.wake_at <= moment:
            delay = min(moment - now, sqs.MAX_DELAY)
            sqs.post(self._settings, [(sqs.Request(outbox=self._topic), delay)])
            self._state = self._state._replace(wake_at=now + delay)
