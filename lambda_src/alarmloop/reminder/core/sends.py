"""When each topic is due its next message, and what the ledger records about an attempt."""

import math
from typing import NamedTuple

from alarmloop.durations import HOUR, MINUTE
from alarmloop.reminder.core.episode import Episode, Stream
from alarmloop.reminder.core.policy import Destination, Policy

RETRY = 15
_LEASE = 60
# A failed publish is tried less often as the trouble lasts.
_RETRY_WAITS = ((10 * MINUTE, RETRY), (HOUR, MINUTE), (math.inf, 5 * MINUTE))
_ON_TIME = 60


class Send(NamedTuple):
    destination: Destination
    reason: str
    number: int | None = None  # None for the notice that the alarm has cleared.
    limit: int | None = None
    anchor: float | None = None
    next_at: float | None = None
    unconfirmed: bool = False


class Turn(NamedTuple):
    """One destination's place in the schedule."""

    destination: Destination
    stream: Stream
    limit: int | None
    due_at: float | None  # None once the limit is reached.
    gap_after: float

    @property
    def ready_at(self) -> float:
        if self.due_at is None:
            return math.inf
        return max(0 if self.stream.owed else self.due_at, self.stream.not_before)

    def send(self, now: float, *, unconfirmed: bool = False) -> Send:
        assert self.due_at is not None
        number = self.stream.sent + 1
        # A late send restarts the interval, so that an outage is followed by no burst. A retry
        # after a crash may be a duplicate, so it keeps the rhythm for as long as there is room.
        grace = min(_ON_TIME, self.gap_after / 2)
        allowed = self.gap_after - grace if self.stream.in_flight else grace
        anchor = self.due_at if now - self.due_at <= allowed else now
        next_at = None if number == self.limit else anchor + self.gap_after
        reason = "it entered ALARM" if self.stream.owed else "it is still in ALARM"
        if unconfirmed:
            reason = "it was in ALARM when it could last be read"
        return Send(self.destination, reason, number, self.limit, anchor, next_at, unconfirmed)


def audible_from(episode: Episode, now: float) -> float:
    if episode.audible_at is not None:
        return episode.audible_at
    return episode.started_at if now - episode.started_at <= _ON_TIME else now


def schedule(episode: Episode, policy: Policy, now: float) -> list[Turn]:
    turns = []
    for index, destination in enumerate(policy.destinations):
        stream = episode.stream(destination.topic) or Stream(destination.topic, destination.format)
        # An escalation joins the main topic's count part of the way through, and ends with it.
        missed = _sends_before(destination.after, policy)
        limit = policy.limit and max(1, policy.limit - missed)
        due_at: float | None
        if limit and stream.sent >= limit:
            due_at = None
        elif stream.anchor is not None:
            due_at = stream.anchor + policy.gap(missed + stream.sent - 1)
        elif index == 0:
            due_at = episode.started_at + (policy.interval if policy.skip_first else 0)
        else:
            due_at = audible_from(episode, now) + destination.after
        turns.append(Turn(destination, stream, limit, due_at, policy.gap(missed + stream.sent)))
    return turns


def _sends_before(moment: float, policy: Policy) -> int:
    count, elapsed = 0, float(policy.interval if policy.skip_first else 0)
    while elapsed < moment and policy.gap(count) < policy.gap(count + 1):
        elapsed += policy.gap(count)
        count += 1
    return count + max(0, math.ceil((moment - elapsed) / policy.gap(count)))


def claim(episode: Episode, sends: tuple[Send, ...], now: float) -> Episode:
    """Written before publishing: if the worker dies after it, the topic still gets its OK."""
    for send in sends:
        stream = _stream(episode, send)
        awaits_ok = stream.awaits_ok or send.destination.notify_on_clear
        episode = episode.with_stream(stream._replace(in_flight=True, awaits_ok=awaits_ok))
    return episode._replace(lease_until=now + _LEASE)


def delivered(episode: Episode, send: Send, now: float) -> Episode:
    stream = _stream(episode, send)
    if send.number is None:
        record = Stream(stream.topic, stream.format, stream.sent, stream.last_sent_at)
    else:
        awaits_ok = send.destination.notify_on_clear
        record = Stream(
            stream.topic, stream.format, send.number, now, send.anchor, awaits_ok=awaits_ok
        )
    return episode.with_stream(record)


def failed(episode: Episode, send: Send, error: str, now: float) -> Episode:
    stream = _stream(episode, send)
    since = stream.failing_since or now
    wait = next(wait for within, wait in _RETRY_WAITS if now - since < within)
    return episode.with_stream(
        stream._replace(not_before=now + wait, held_by_cap=0, failing_since=since, error=error)
    )


def deferred(episode: Episode, send: Send, until: float, cap: int) -> Episode:
    return episode.with_stream(_stream(episode, send)._replace(not_before=until, held_by_cap=cap))


def _stream(episode: Episode, send: Send) -> Stream:
    topic, message_format = send.destination.topic, send.destination.format
    return episode.stream(topic) or Stream(topic, message_format)._replace(format=message_format)
