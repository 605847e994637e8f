"""Publishes what is due in a topic's outbox. One worker at a time holds it, so limits are exact."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from alarmloop import aws, clock
from alarmloop.durations import MINUTE
from alarmloop.reminder import health, inhibitions
from alarmloop.reminder.alarm_work import Batch
from alarmloop.reminder.core import deliveries, groups, outbox
from alarmloop.reminder.core.alarm import Observation
from alarmloop.reminder.core.episode import Receipt
from alarmloop.reminder.core.groups import GroupMessage, Member
from alarmloop.reminder.core.outbox import OutboxState, Row
from alarmloop.reminder.deliver import Attempt
from alarmloop.reminder.messages.group import MOST_NAMED
from alarmloop.reminder.services import cloudwatch, sqs
from alarmloop.reminder.services.dynamodb import outbox as table
from alarmloop.reminder.services.dynamodb.ledger import Ledger, LedgerItem
from alarmloop.reminder.services.dynamodb.table import ConflictError

_SPACING = 0.11  # Between two messages to a paced topic, which takes fewer than ten a second.
_READ_AHEAD = 100
_SECONDS_A_TURN = 15  # Other topics are waiting too, so each outbox gets a share of the time.
_SECONDS_TO_CONFIRM = 5
_FRESH_FOR = 30  # A send that was queued within this has just been confirmed by its own worker.
_MOST_READ = 10_000  # Of one group, for one message. The rest are counted, and have the next.

log = logging.getLogger(__name__)


class Outbox:
    def __init__(self, batch: Batch, topic: str) -> None:
        self._batch = batch
        self._settings = batch.settings
        self._topic = topic
        self._ledger = Ledger(batch.settings)
        self._state = OutboxState()
        self._items: dict[str, LedgerItem] = {}
        self._seen: dict[str, Observation] = {}
        self._unnamed: set[str] = set()  # The keys of rows whose incident is not stored yet.
        self._error: str | None = None
        self._is_woken_again = True

    def flush(self, *, woken: bool) -> bool:
        """Publishes for one turn. Returns False if it could not set the wake-up that it needs.

        `woken` is false for a worker that has only added rows.
        """
        if not (revision := self._take(woken)):
            return self._is_woken_again
        try:
            self._wake_at(self._publish_due())
        except Exception:
            self._release(revision)
            raise
        self._release(revision)
        if health.has_lasted(self._state.failure, clock.now()):
            health.emit(self._settings, "Failures", 1)
        return self._is_woken_again

    def _take(self, woken: bool) -> str | None:
        """Returns the revision of its lease, or None if a wake-up will do the work instead."""
        state, revision = self._ledger.read_outbox_state(self._topic)
        if not woken and state.has_backlog(clock.now()):
            return None
        if clock.now() >= state.lease_until:
            self._state = state.taken(self._batch.deadline, clock.now())
            with suppress(ConflictError):
                return self._ledger.save_outbox_state(self._topic, self._state, revision)
        # Whoever holds it may have read the rows already.
        self._post_wakeup(0)
        return None

    def _release(self, revision: str) -> None:
        # If the response to this write is lost, another worker may hold the outbox by its retry.
        with suppress(ConflictError):
            self._ledger.save_outbox_state(
                self._topic, self._state._replace(lease_until=0), revision
            )

    def _publish_due(self) -> float:
        """Returns when to come back."""
        if clock.now() < self._state.resumes_at:
            return self._state.resumes_at
        rows, now = table.read_rows(self._settings.outbox_table, self._topic), clock.now()
        self._unnamed = {row.key for row in rows if row.incident is None}
        elsewhere = Counter((other.group, other.suffix) for row in rows for other in row.also_in)
        schedule = outbox.schedule(outbox.with_incidents(rows), now)
        times = [at for at, _ in schedule if at > now]
        due = [group for at, group in schedule if at <= now]
        done, stop_at = 0, math.inf
        while (
            done < len(due)
            and self._next_permit() <= clock.now() < stop_at
            and self._batch.has_time
        ):
            rows, unread = outbox.split(due[done], _MOST_READ)
            self._read_ahead([rows, *due[done + 1 : done + _READ_AHEAD]])
            stop_at = min(stop_at, clock.now() + _SECONDS_A_TURN)
            counted = len(unread) + elsewhere[rows[0].group, rows[0].incident]
            if not self._publish_group(rows, counted):
                times.append(now + MINUTE)
            elif any(row.waiting for row in unread):
                times.append(now)
            done += 1
        times.append(self._put_off(due[done:]))

        if self._error:
            failure = deliveries.failed_again(self._state.failure, self._error, clock.now())
            self._state = self._state._replace(failure=failure)
            return failure.retry_at
        if done or not schedule:
            self._state = self._state._replace(failure=None)
        return min(times)

    def _publish_group(self, rows: Sequence[Row], unread: int) -> bool:
        """Returns False if a send is left waiting."""
        # An incident's name is stored before it is used, so that it is closed even after a crash.
        named = {row.key: row.log for row in rows if row.key in self._unnamed}
        table.write_logs(self._settings.outbox_table, self._topic, named)
        group = groups.message(self._members(rows), rows[0].group, clock.now(), rows)
        receipts: dict[str, Receipt] = {}
        if group := group and group._replace(unread=unread):
            attempt = self._deliver(group)
            if attempt.error:
                return False
            receipts = {receipt.episode: receipt for receipt in attempt.receipts}
            if group.needed and self._settings.rulebook.messages_per_minute:
                published_at = (*self._state.published_at, clock.now())
                self._state = self._state._replace(published_at=published_at)
        logs = {}
        for row in rows:
            row_log = outbox.next_log(row, self._topic, self._items[row.arn].episode, receipts)
            if row_log != row.log:
                logs[row.key] = row_log
        table.write_logs(self._settings.outbox_table, self._topic, logs)
        return all(row.key in logs for row in rows if row.waiting)

    def _put_off(self, left: Sequence[Sequence[Row]]) -> float:
        """Returns when the groups that are left can go on. A digest may name them meanwhile."""
        now = clock.now()
        limited = bool(left) and self._next_permit() > now
        self._state = self._state._replace(
            limited_since=(self._state.limited_since or now) if limited else None,
            published_at=tuple(at for at in self._state.published_at if at > now - MINUTE),
        )
        if outbox.next_digest(self._state) <= now:
            self._publish_digest([row for group in left for row in group if row.waiting])
        return min(self._next_permit(), outbox.next_digest(self._state)) if left else math.inf

    def _publish_digest(self, rows: Sequence[Row]) -> None:
        self._read_ahead([rows[:MOST_NAMED]])
        if group := groups.message(self._members(rows[:MOST_NAMED]), (), clock.now()):
            self._deliver(
                group._replace(id=f"digest {clock.now()}", alone=False, waiting=len(rows))
            )
        self._state = self._state._replace(digest_at=clock.now())

    def _deliver(self, group: GroupMessage) -> Attempt:
        attempt = self._batch.courier.deliver(group)
        if group.needed and self._settings.rulebook.is_paced(group.destination):
            clock.sleep(_SPACING)
        self._error = attempt.error or self._error
        return attempt

    def _read_ahead(self, due: Sequence[Sequence[Row]]) -> None:
        """Reads the first group's episodes, and fills the call with those that follow."""
        if all(row.arn in self._items for row in due[0]):
            return
        rows = [row for group in due for row in group][: max(len(due[0]), _READ_AHEAD)]
        self._items = self._ledger.read_stored([row.arn for row in rows])
        # An alarm may have been paused, or have cleared unheard, since its worker last read it.
        stale = {
            row.arn: episode
            for row in rows
            if (episode := self._items[row.arn].episode) and episode.firing
            if not (row.waiting and row.queued_at > clock.now() - _FRESH_FOR)
        }
        # More would take several calls for each message, so they are left to the next sweep.
        affordable = stale if len(stale) <= cloudwatch.PAGE else {}
        deadline = clock.now() + _SECONDS_TO_CONFIRM
        seen = cloudwatch.observe(self._settings, affordable, {}, deadline)
        self._seen = inhibitions.with_sources(self._settings, seen, affordable)

    def _members(self, rows: Sequence[Row]) -> list[Member]:
        book, now, members = self._settings.rulebook, clock.now(), []
        for row in rows:
            item = self._items[row.arn]
            episode = item.episode and outbox.with_receipts(item.episode, row.log)
            if episode and outbox.points_to(episode, self._topic, row):
                episode = groups.as_seen(episode, self._seen.get(row.arn), book)
                members.append(groups.member(self._topic, episode, item.answers, book, now))
        return members

    def _next_permit(self) -> float:
        limit = self._settings.rulebook.messages_per_minute
        return outbox.next_permit(self._state.published_at, limit)

    def _wake_at(self, moment: float) -> None:
        now = clock.now()
        if math.isinf(moment):
            self._state = self._state._replace(wake_at=0)
        elif not now < self._state.wake_at <= moment:
            delay = min(moment - now, sqs.MAX_DELAY)
            self._post_wakeup(delay)
            if self._is_woken_again:
                self._state = self._state._replace(wake_at=now + delay)

    def _post_wakeup(self, delay: float) -> None:
        """Never raises, since that would pass for an outage of the ledger."""
        try:
            sqs.post(self._settings, [(sqs.Request(outbox=self._topic), delay)])
        except aws.AWS_ERRORS as error:
            log.error("Could not set an outbox's wake-up: %s", aws.describe_error(error))
            self._is_woken_again = False
