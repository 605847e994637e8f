"""When each topic is due its next message, and what the ledger records about an attempt."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from alarmloop.durations import HOUR, MINUTE
from alarmloop.reminder.core.episode import Delivery, Episode, Notice, Send
from alarmloop.reminder.core.history import HistoryEntry, Kind
from alarmloop.reminder.core.routes import Destination, Policy

RETRY = 15
_LEASE = 60
# A failed publish is tried less often as the trouble lasts.
_RETRY_WAITS = ((10 * MINUTE, RETRY), (HOUR, MINUTE), (math.inf, 5 * MINUTE))
_ON_TIME = 60
_LAST_STEP = 1000  # By this one, every back-off has reached its longest gap.


class NextSend(NamedTuple):
    """One destination's place in the schedule."""

    destination: Destination
    delivery: Delivery
    limit: int | None
    due_at: float | None  # None once the limit is reached.
    gap_after: float

    def send(self, now: float) -> Send:
        assert self.due_at is not None
        number = self.delivery.sent + 1
        reason = "it entered ALARM" if self.delivery.first_send_pending else "it is still in ALARM"
        next_at = None if number == self.limit else self.due_at + self.gap_after
        send = Send(
            self.destination, reason, number, self.limit, self.due_at, next_at, gap=self.gap_after
        )
        return sent_at(send, now, after_crash=self.delivery.in_flight)


def sent_at(send: Send, now: float, *, after_crash: bool = False) -> Send:
    """A late send restarts the interval, so that an outage is followed by no burst."""
    grace = min(_ON_TIME, send.gap / 2)
    # A retry after a crash may be a duplicate, so it keeps the rhythm for as long as there is room.
    allowed = send.gap - grace if after_crash else grace
    if send.anchor is None or now - send.anchor <= allowed:
        return send
    return send._replace(anchor=now, next_at=send.next_at and now + send.gap)


def first_unpaused_at(episode: Episode, now: float) -> float:
    if episode.first_unpaused_at is not None:
        return episode.first_unpaused_at
    return episode.started_at if now - episode.started_at <= _ON_TIME else now


def schedule(episode: Episode, policy: Policy, now: float) -> list[NextSend]:
    next_sends = []
    for index, destination in enumerate(policy.destinations):
        delivery = delivery_to(episode, destination)
        # An escalation joins the main topic's count part of the way through, and ends with it.
        missed = _sends_before(destination.after, policy)
        limit = policy.limit and max(1, policy.limit - missed)
        due_at: float | None
        if limit and delivery.sent >= limit:
            due_at = None
        elif delivery.anchor is not None:
            due_at = delivery.anchor + policy.gap(missed + delivery.sent - 1)
            due_at = min(due_at, _end_of_silence(episode, delivery.last_sent_at or 0))
        elif index == 0:
            due_at = episode.started_at + (policy.interval if policy.skip_first else 0)
        else:
            due_at = first_unpaused_at(episode, now) + destination.after
        next_sends.append(
            NextSend(destination, delivery, limit, due_at, policy.gap(missed + delivery.sent))
        )
    return next_sends


def _end_of_silence(episode: Episode, after: float) -> float:
    ends = (episode.silence_ended_at, episode.next_silence[1] if episode.next_silence else 0)
    return min((end for end in ends if end > after), default=math.inf)


def _sends_before(moment: float, policy: Policy) -> int:
    count, elapsed = 0, float(policy.interval if policy.skip_first else 0)
    while elapsed < moment and policy.gap(count) < policy.gap(_LAST_STEP):
        elapsed += policy.gap(count)
        count += 1
    return count + max(0, math.ceil((moment - elapsed) / policy.gap(count)))


def claim(episode: Episode, sends: Sequence[Send], now: float) -> Episode:
    """Written before publishing: if the worker dies after it, the topic still gets its OK."""
    for send in sends:
        delivery = owed_an_ok(delivery_to(episode, send.destination), send)
        episode = episode.with_delivery(delivery._replace(in_flight=True))
    return episode._replace(lease_until=now + _LEASE)


def owed_an_ok(delivery: Delivery, send: Send) -> Delivery:
    """For a send that may reach its topic without being recorded."""
    if send.number and send.destination.notify_on_clear:
        return delivery._replace(format=send.destination.format, awaits_ok=True)
    return delivery


def delivered(episode: Episode, send: Send, now: float) -> Episode:
    delivery = _settled(episode, send, now)._replace(failing_since=None, error=None, not_before=0)
    if send.number:
        delivery = delivery._replace(
            format=send.destination.format,
            sent=send.number,
            last_sent_at=now,
            anchor=send.anchor,
            awaits_ok=send.destination.notify_on_clear,
        )
    kind = Kind.NOTICE if send.notice else Kind.NOTIFICATION
    entry = HistoryEntry(now, kind, episode.id, delivery.topic, send.number, note=send.notice)
    return episode.with_delivery(delivery).logged(entry)


def given_up(episode: Episode, send: Send, now: float) -> Episode:
    delivery = _settled(episode, send, now)
    entry = HistoryEntry(
        now, Kind.GIVEN_UP, episode.id, delivery.topic, send.number, note=delivery.error
    )
    return episode.with_delivery(delivery).logged(entry)


def left_out(episode: Episode, send: Send, now: float) -> Episode:
    """For a notice that its group had no need of."""
    return episode.with_delivery(_settled(episode, send, now))


def failed(episode: Episode, send: Send, error: str, now: float) -> Episode:
    delivery = delivery_to(episode, send.destination)
    since = delivery.failing_since or now
    return episode.with_delivery(
        delivery._replace(not_before=retry_at(since, now), failing_since=since, error=error)
    )


def retry_at(failing_since: float, now: float) -> float:
    return now + next(wait for within, wait in _RETRY_WAITS if now - failing_since < within)


def dequeued(delivery: Delivery) -> Delivery:
    return delivery._replace(queued=None, queued_at=None, held_by_rate_limit=False)


def delivery_to(episode: Episode, destination: Destination) -> Delivery:
    return episode.delivery(destination.topic) or Delivery(destination.topic, destination.format)


def _settled(episode: Episode, send: Send, now: float) -> Delivery:
    """The topic's delivery, with this send no longer to be made."""
    delivery = delivery_to(episode, send.destination)._replace(in_flight=False)
    if delivery.queued and delivery.queued.repeats(send):
        delivery = dequeued(delivery)
    if send.notice is Notice.CLEARED:
        return delivery._replace(awaits_ok=False)
    if send.notice is Notice.ACKNOWLEDGED:
        return delivery._replace(told_of_ack_at=now)
    if send.notice is Notice.DATA_LOST:
        return delivery._replace(told_of_lost_data_at=now)
    return delivery._replace(first_send_pending=False)
