"""A topic's outbox, where sends wait to share a message, or for the rate limit to let them go.

An episode writes a row that says "look at this alarm". Whoever holds the outbox asks the episode
what is due, publishes it, and leaves a receipt, which the episode records when it is next read.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from alarmloop.durations import MINUTE
from alarmloop.reminder.core import deliveries
from alarmloop.reminder.core.episode import Delivery, Episode, Failure, Notice, Phase, Receipt, Send
from alarmloop.reminder.core.routes import Rulebook, TagPairs

GROUP_WAIT = 45  # How long a group collects news for its next message.
# Reading a large group takes time of its own, so it waits less.
_LARGE_GROUP, _LARGE_GROUP_WAIT = 500, 15
_DIGEST_DELAY = 30  # Lets the rest of a burst arrive first.
_DIGEST_INTERVAL = 5 * MINUTE


class RowLog(NamedTuple):
    """What the outbox has done about a row. It is stored apart, so that each has one writer."""

    send_id: str = ""  # The row's, once its send is published or found withdrawn.
    receipts: tuple[Receipt, ...] = ()  # The latest, after any that the episode has yet to save.


class Row(NamedTuple):
    """One alarm's place in an outbox."""

    key: str
    arn: str
    group: TagPairs | None
    send_id: str = ""  # Changes each time that the episode queues a send.
    queued_at: float = 0
    number: int | None = None  # None for a notice.
    log: RowLog = RowLog()

    @property
    def waiting(self) -> bool:
        return self.send_id != self.log.send_id

    @property
    def last_receipt(self) -> Receipt | None:
        return self.log.receipts[-1] if self.log.receipts else None

    @property
    def closed(self) -> bool:
        last = self.last_receipt
        return not self.waiting and last is not None and last.send.notice is Notice.CLEARED

    @property
    def interval(self) -> float:
        """The wait for a repeat that its last message promised."""
        last = self.last_receipt
        return last.send.next_at - last.at if last and last.send.next_at else math.inf


class OutboxState(NamedTuple):
    lease_until: float = 0
    wake_at: float = 0
    published_at: tuple[float, ...] = ()  # Those of the last minute, under a rate limit.
    limited_since: float | None = None
    digest_at: float = 0
    failure: Failure | None = None

    def has_backlog(self, now: float) -> bool:
        """Returns whether sends wait for the rate limit, with a wake-up that will soon go on."""
        return self.limited_since is not None and now < self.wake_at <= now + MINUTE


def must_queue(episode: Episode, send: Send, book: Rulebook) -> bool:
    """Returns whether the send must go through its topic's outbox."""
    paced = book.is_paced(send.destination) or book.messages_per_minute is not None
    return paced or group_of(episode, send) is not None


def group_of(episode: Episode, send: Send) -> TagPairs | None:
    delivery = episode.delivery_to(send.destination)
    # A pager's incident must be closed under the name that it was opened with.
    if send.notice or (delivery.awaits_ok and not send.destination.for_people):
        return delivery.group
    return send.destination.group(episode.tags)


def placed(episode: Episode, send: Send) -> Episode:
    """Returns the episode in the send's group, or in none, whatever earlier settings made it."""
    delivery, group = episode.delivery_to(send.destination), group_of(episode, send)
    key = delivery.outbox_key or (None if group is None else episode.id)
    return episode.with_delivery(delivery._replace(group=group, outbox_key=key))


def queued(episode: Episode, send: Send, now: float) -> Episode:
    delivery = episode.delivery_to(send.destination)
    if not send.destination.for_people:
        # A crash can lose the receipt, and an incident left open would swallow later pages.
        delivery = deliveries.owed_an_ok(delivery, send)
    return episode.with_delivery(
        delivery._replace(
            outbox_key=delivery.outbox_key or episode.id,
            queued=send.label,
            queued_at=delivery.queued_at or now,
        )
    )


def without_withdrawn(episode: Episode, due: Sequence[Send]) -> Episode:
    """Returns it with nothing queued that is no longer due, such as a cleared alarm's repeat."""
    still_due = {(send.topic, send.label) for send in due}
    for delivery in episode.deliveries:
        if delivery.queued and (delivery.topic, delivery.queued) not in still_due:
            episode = episode.with_delivery(deliveries.dequeued(delivery))
    return episode


def rows_of(episode: Episode) -> Iterator[tuple[str, str, Row | None]]:
    """Yields the topic and key of each row to write, and of each to delete, which is None."""
    for delivery in episode.deliveries:
        if not (key := delivery.outbox_key):
            continue
        # One that was announced without the outbox must still be known to its group.
        unknown_to_group = delivery.sent and not delivery.receipt_at
        if episode.phase is Phase.DONE:
            yield delivery.topic, key, None
        elif delivery.queued or unknown_to_group:
            number = delivery.queued if isinstance(delivery.queued, int) else None
            queued = (_send_id(episode, delivery), delivery.queued_at or 0, number)
            yield delivery.topic, key, Row(key, episode.arn, delivery.group, *queued)


def _send_id(episode: Episode, delivery: Delivery) -> str:
    return f"{episode.id} {delivery.queued} {delivery.queued_at}" if delivery.queued else ""


def points_to(episode: Episode, topic: str, row: Row) -> bool:
    delivery = episode.delivery(topic)
    return delivery is not None and (delivery.outbox_key, delivery.group) == (row.key, row.group)


def with_receipts(episode: Episode, log: RowLog) -> Episode:
    for receipt in _unsaved(episode, log):
        episode = deliveries.recorded(episode, receipt)
        delivery = episode.delivery_to(receipt.send.destination)
        episode = episode.with_delivery(delivery._replace(receipt_at=receipt.at))
    return episode


def _unsaved(episode: Episode, log: RowLog) -> list[Receipt]:
    return [
        receipt
        for receipt in log.receipts
        if receipt.episode == episode.id
        if receipt.at > episode.delivery_to(receipt.send.destination).receipt_at
    ]


def with_state(delivery: Delivery, state: OutboxState) -> Delivery:
    """Returns a queued send's delivery, held by whatever holds its outbox."""
    return delivery._replace(
        failure=state.failure, held_by_rate_limit=state.limited_since is not None
    )


def next_log(
    row: Row, topic: str, stored: Episode | None, receipts: Mapping[str, Receipt]
) -> RowLog:
    """Returns the row's log after its group's turn. `receipts` are by their episodes' ids."""
    receipt = stored and receipts.get(stored.id)
    if stored and (receipt or row.waiting) and points_to(stored, topic, row):
        delivery = with_receipts(stored, row.log).delivery(topic)
        send_id = delivery and _send_id(stored, delivery)
        if receipt:
            return RowLog(send_id or row.send_id, (*_unsaved(stored, row.log), receipt))
        if send_id:  # It has been paused since it was queued, and its episode will withdraw it.
            return row.log
    return row.log._replace(send_id=row.send_id)


def schedule(rows: Sequence[Row], now: float) -> list[tuple[float, list[Row]]]:
    """Returns each group that has something waiting, with its time. The longest wait is first."""
    groups: dict[TagPairs | str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.arn if row.group is None else row.group].append(row)
    waiting = [group for group in groups.values() if any(row.waiting for row in group)]
    waiting.sort(key=lambda group: min(row.queued_at for row in group if row.waiting))
    return [(due_at(group, now), group) for group in waiting]


def due_at(group: Sequence[Row], now: float) -> float:
    """Returns when the group's next message goes: at once, if no other alarm could add to it."""
    if all(row.waiting or row.closed for row in group):
        return now
    receipts = (receipt for row in group for receipt in row.log.receipts if receipt.published)
    last_message_at = max((receipt.at for receipt in receipts), default=0)
    wait = GROUP_WAIT if len(group) <= _LARGE_GROUP else _LARGE_GROUP_WAIT
    return min(
        # A notice is never urgent, so it also waits for others of its kind.
        (last_message_at if row.number else row.queued_at) + min(wait, row.interval)
        for row in group
        if row.waiting
    )


def next_permit(published_at: Sequence[float], limit: int | None) -> float:
    """Returns when the rate limit lets another message go."""
    return published_at[-limit] + MINUTE if limit and len(published_at) >= limit else 0


def next_digest(state: OutboxState) -> float:
    if state.limited_since is None:
        return math.inf
    return max(state.limited_since + _DIGEST_DELAY, state.digest_at + _DIGEST_INTERVAL)
