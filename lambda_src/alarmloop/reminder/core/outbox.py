"""A topic's outbox: sends that wait to share a message, or for the rate limit to let them go.

An episode queues a send and writes a row that points to it. Whoever holds the outbox publishes
what is due and writes a receipt, which the episode takes in the next time that it is read.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from alarmloop.durations import MINUTE
from alarmloop.reminder.core import sends
from alarmloop.reminder.core.episode import Delivery, Episode, Notice, Send
from alarmloop.reminder.core.routes import Rulebook, TagPairs

# How long a group collects news before its next message.
GROUP_WAIT = 45
# With more alarms than this on one topic, reading them takes time of its own, so less is waited.
STORM = 500
_STORM_WAIT = 15
_DIGEST_DELAY = 30  # Lets the rest of a burst arrive first.
_DIGEST_INTERVAL = 5 * MINUTE
_WAKE_UP_TIME = 15  # From when an alarm's repeat is due until it is in the outbox.


class Receipt(NamedTuple):
    send_id: str = ""  # The row's, once its send is published or found withdrawn.
    episode: str = ""
    send: Send | None = None
    at: float = 0
    incident: str | None = None
    published: bool = True  # False for a notice that the group had no need of.


class Row(NamedTuple):
    """One alarm's place in an outbox. It only says when to look: the ledger says what to send."""

    key: str
    arn: str
    group: TagPairs | None
    send_id: str
    queued_at: float
    number: int | None
    receipt: Receipt = Receipt()  # Stored apart, so that each of the two has one writer.

    @property
    def waiting(self) -> bool:
        return self.send_id != self.receipt.send_id

    @property
    def closed(self) -> bool:
        last = self.receipt.send
        return not self.waiting and last is not None and last.notice is Notice.CLEARED


class OutboxState(NamedTuple):
    taken_at: float = 0
    lease_until: float = 0
    wake_at: float = 0
    published_at: tuple[float, ...] = ()  # Those of the last minute, under a rate limit.
    limited_since: float | None = None
    digest_at: float = 0
    storm: bool = False
    failing_since: float | None = None
    error: str | None = None

    def wakes_soon(self, now: float) -> bool:
        """With a backlog, a worker that adds to it leaves the looking to this wake-up."""
        soon = MINUTE if self.limited_since else _STORM_WAIT if self.storm else 0
        return now < self.wake_at <= now + soon


def takes(episode: Episode, send: Send, book: Rulebook) -> bool:
    """Amazon Q drops what passes ten messages a second, so even lone messages to it are paced."""
    grouped = group_of(episode, send) is not None
    return grouped or send.destination.format == "chatbot" or book.messages_per_minute is not None


def group_of(episode: Episode, send: Send) -> TagPairs | None:
    delivery = sends.delivery_to(episode, send.destination)
    # A pager's incident must be closed under the name that it was opened with.
    if send.notice or (delivery.awaits_ok and not send.destination.for_people):
        return delivery.group
    return send.destination.group(episode.tags)


def queue(episode: Episode, send: Send, now: float) -> Episode:
    delivery, group = sends.delivery_to(episode, send.destination), group_of(episode, send)
    if not send.destination.for_people:
        # A crash can lose the receipt, and an incident left open would swallow later pages.
        delivery = sends.owed_an_ok(delivery, send)
    return episode.with_delivery(
        delivery._replace(
            outbox_key=delivery.outbox_key or episode.id,
            group=group,
            queued=send,
            queued_at=delivery.queued_at or now,
        )
    )


def ungrouped(episode: Episode, send: Send) -> Episode:
    """For a send that goes by itself, though earlier settings may have put it in a group."""
    return episode.with_delivery(sends.delivery_to(episode, send.destination)._replace(group=None))


def queued_row(episode: Episode, topic: str) -> Row | None:
    delivery = episode.delivery(topic)
    if not (delivery and delivery.queued and delivery.outbox_key and delivery.queued_at):
        return None
    number, queued_at = delivery.queued.number, delivery.queued_at
    send_id = f"{episode.id} {number or delivery.queued.notice} {queued_at}"
    return Row(delivery.outbox_key, episode.arn, delivery.group, send_id, queued_at, number)


def rows_of(episode: Episode) -> Iterator[tuple[str, str, Row | None]]:
    """The topic and key of each row to write, and of each to delete, which is None."""
    for one in episode.deliveries:
        if one.outbox_key and (one.queued or episode.done_at):
            yield one.topic, one.outbox_key, queued_row(episode, one.topic)
        elif one.outbox_key and one.sent and not one.receipt_at:
            # It was announced without the outbox, whose group must still know that it is firing.
            idle = Row(one.outbox_key, episode.arn, one.group, send_id="", queued_at=0, number=None)
            yield one.topic, one.outbox_key, idle


def with_receipt(episode: Episode, delivery: Delivery, receipt: Receipt) -> Episode:
    if not receipt.send or receipt.episode != episode.id or receipt.at <= delivery.receipt_at:
        return episode
    episode = episode.with_delivery(delivery._replace(receipt_at=receipt.at))
    record = sends.delivered if receipt.published else sends.left_out
    return record(episode, receipt.send, receipt.at)


def with_state(delivery: Delivery, state: OutboxState) -> Delivery:
    """What keeps the outbox from publishing is what keeps this send."""
    return delivery._replace(
        failing_since=state.failing_since,
        error=state.error,
        not_before=state.wake_at if state.error else 0,
        held_by_rate_limit=state.limited_since is not None,
    )


def schedule(rows: Sequence[Row], now: float) -> list[tuple[float, list[Row]]]:
    """Each group that has something waiting, with the time of its message. Longest wait first."""
    groups: dict[TagPairs | str, list[Row]] = defaultdict(list)
    for one in rows:
        groups[one.arn if one.group is None else one.group].append(one)
    storm = is_storm(rows)
    due = [group for group in groups.values() if any(one.waiting for one in group)]
    due.sort(key=lambda group: min(one.queued_at for one in group if one.waiting))
    return [(_due_at(group, storm, now), group) for group in due]


def is_storm(rows: Sequence[Row]) -> bool:
    return sum(not one.closed for one in rows) > STORM


def _due_at(group: list[Row], storm: bool, now: float) -> float:
    """The earliest time by which one of its waiting sends must go."""
    waiting = [one for one in group if one.waiting]
    others = [one for one in group if not one.waiting and not one.closed]
    if len(waiting) == 1 and not others:
        return now
    last_message_at = max(one.receipt.at for one in group)
    wait = _STORM_WAIT if storm else GROUP_WAIT
    others_due = [send.next_at for one in others if (send := one.receipt.send) and send.next_at]

    def latest(one: Row) -> float:
        previous = one.receipt.send
        if one.number is None or (storm and one.number > 1):
            return one.queued_at + wait if others else now
        # A first notification is news, and so is a repeat that a pause or an outage has moved.
        if one.number == 1 or not previous or abs(one.queued_at - (previous.next_at or 0)) > MINUTE:
            return last_message_at + wait
        # Any other repeat waits for those that will soon follow it. But it waits no more than half
        # its interval, and the group is never silent for longer than that interval.
        limit = min(one.queued_at + previous.gap / 2, last_message_at + previous.gap)
        return max((at + _WAKE_UP_TIME for at in others_due if at <= limit), default=now)

    return min(map(latest, waiting))


def next_permit(published_at: Sequence[float], limit: int | None) -> float:
    """When the rate limit lets another message go."""
    return published_at[-limit] + MINUTE if limit and len(published_at) >= limit else 0


def next_digest(state: OutboxState) -> float:
    if state.limited_since is None:
        return math.inf
    return max(state.limited_since + _DIGEST_DELAY, state.digest_at + _DIGEST_INTERVAL)
