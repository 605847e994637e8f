"""What an episode owes each topic, and when, and what it records about each attempt."""

import math
from collections.abc import Iterator, Sequence

from alarmloop.durations import DAY, HOUR, MINUTE
from alarmloop.reminder.core.alarm import State
from alarmloop.reminder.core.answers import Silence
from alarmloop.reminder.core.episode import Delivery, Episode, Failure, Notice, Phase, Receipt, Send
from alarmloop.reminder.core.history import EntryKind, HistoryEntry
from alarmloop.reminder.core.holds import RETRY, Code, Hold, first_waits, needs_confirmation
from alarmloop.reminder.core.routes import Destination, Policy, Rulebook

_LEASE = 60
_ON_TIME = 60
_BETWEEN_NEWS = MINUTE  # Contributors that join in this time share a message.
_LAST_STEP = 1000  # By this one, every back-off has reached its longest gap.
# Data that is missing for less than this is not worth a message.
_DATA_LOST_AFTER = 2 * MINUTE
# A metric that keeps dropping out is reported once, and then only if it stays out for this long.
_DATA_LOST_AGAIN_AFTER = 15 * MINUTE
# A failed publish is tried less often as the trouble lasts.
_RETRY_WAITS = ((10 * MINUTE, RETRY), (HOUR, MINUTE), (math.inf, 5 * MINUTE))
_RETRY_AFTER_END = DAY  # How long after an episode's end a failing topic is still tried.


def owed(episode: Episode, policy: Policy, paused_by: Sequence[Hold], now: float) -> list[Send]:
    """Returns all that it has yet to tell, in the order in which each topic must hear it."""
    sends = [
        *notifications(episode, policy, now),
        *_data_lost(episode, policy),
        *_acknowledged(episode, policy, paused_by),
        *_held(episode, policy, paused_by),
        *_cleared(episode),
    ]
    # A pager must hear an overdue OK first, or it folds the new incident into the old.
    closing = {send.topic for send in sends if send.overdue}
    return [send for send in sends if send.overdue or send.topic not in closing]


def notifications(episode: Episode, policy: Policy, now: float) -> Iterator[Send]:
    """Yields each topic's next one, as it would be if it went out now."""
    policy = policy_for(episode, policy)
    for destination in policy.destinations:
        delivery, limit = episode.delivery_to(destination), limit_for(destination, policy)
        # Nobody knows that an alarm without data is well, so its escalations still go out, once.
        escalates = episode.phase is Phase.DATA_LOST and not delivery.sent
        wanted = episode.firing or escalates or delivery.first_send_pending
        if limit and _news_due_at(episode, delivery) < math.inf:
            limit = max(limit, delivery.sent + 1)  # The limit is on saying the same thing again.
        if wanted and delivery.sent < (limit or math.inf):
            yield _notification(episode, destination, limit, policy, now)


def policy_for(episode: Episode, policy: Policy) -> Policy:
    """Returns it without `skip_first`, unless CloudWatch did send the first notification."""
    return policy if episode.own_action else policy._replace(skip_first=False)


def limit_for(destination: Destination, policy: Policy) -> int | None:
    return policy.limit and max(1, policy.limit - _missed_by(destination, policy))


def _missed_by(destination: Destination, policy: Policy) -> int:
    """Returns how many the main topic has had when an escalation joins its count."""
    count, elapsed = 0, float(policy.interval if policy.skip_first else 0)
    while elapsed < destination.after and policy.gap(count) < policy.gap(_LAST_STEP):
        elapsed += policy.gap(count)
        count += 1
    return count + max(0, math.ceil((destination.after - elapsed) / policy.gap(count)))


def _notification(
    episode: Episode, destination: Destination, limit: int | None, policy: Policy, now: float
) -> Send:
    delivery = episode.delivery_to(destination)
    step, number = _missed_by(destination, policy) + delivery.sent, delivery.sent + 1
    news_due_at = _news_due_at(episode, delivery)
    if delivery.anchor is not None:
        end_of_silence = _end_of_silence(episode, delivery.last_sent_at or 0)
        due_at = min(delivery.anchor + policy.gap(step - 1), end_of_silence, news_due_at)
    elif destination == policy.destinations[0]:
        due_at = episode.started_at + (policy.interval if policy.skip_first else 0)
    else:
        due_at = _escalates_from(episode, destination, policy, now) + destination.after
    not_before = 0 if delivery.sent else earliest(episode, policy)
    due_at = max(due_at, not_before)
    anchor = due_at if _is_on_time(delivery, now - due_at, policy.gap(step)) else now
    send = Send(
        destination,
        "it entered ALARM" if delivery.first_send_pending else "it is still in ALARM",
        number,
        limit,
        due_at=not_before if delivery.first_send_pending else due_at,
        anchor=anchor,
        next_at=anchor + policy.gap(step) if episode.firing and number != limit else None,
        routed_at=episode.routed_at(destination.topic),
        is_news=news_due_at < math.inf,
    )
    if episode.unconfirmed and needs_confirmation(episode, send):
        return send._replace(unconfirmed=True, reason="it was in ALARM when it could last be read")
    return send


def _news_due_at(episode: Episode, delivery: Delivery) -> float:
    """Returns when the topic must hear of a new contributor. Infinite if there is none."""
    news_at, told_at = episode.contributors.news_at, delivery.last_sent_at
    return max(news_at, told_at + _BETWEEN_NEWS) if told_at and told_at < news_at else math.inf


def earliest(episode: Episode, policy: Policy) -> float:
    """Returns the time before which nobody is told, or 0 if the first notification goes at once."""
    return max((wait.until for wait in first_waits(episode, policy)), default=0)


def _escalates_from(
    episode: Episode, destination: Destination, policy: Policy, now: float
) -> float:
    """An alarm that somebody had taken starts afresh on a new route."""
    routed_at = episode.routed_at(destination.topic)
    was_taken = episode.first_ack and episode.first_ack.at < routed_at
    return routed_at if was_taken else first_unpaused_at(episode, policy, now)


def _is_on_time(delivery: Delivery, late_by: float, gap: float) -> bool:
    """Returns whether it keeps the rhythm. A late one restarts it, so that no burst follows."""
    grace = min(_ON_TIME, gap / 2)
    # A retry after a crash may be a duplicate, so it keeps the rhythm for as long as there is room.
    return late_by <= (gap - grace if delivery.in_flight else grace)


def first_unpaused_at(episode: Episode, policy: Policy, now: float) -> float:
    """Returns the time that escalations count from, if the alarm is not paused now."""
    if episode.first_unpaused_at is not None:
        return episode.first_unpaused_at
    began = max(episode.started_at, earliest(episode, policy))
    # An alarm that was held overnight, or was firing before the install, must not page at once.
    return began if now - began <= _ON_TIME else now


def with_silences(episode: Episode, silences: Sequence[Silence], now: float) -> Episode:
    """Returns it with the times at which silences end, since what still fires is announced then."""
    spans = [
        (silence.starts_at, silence.until)
        for silence in silences
        if episode.open and silence.until > now
        if silence.selector.matches(episode.arn, episode.tags)
    ]
    if episode.next_silence and episode.next_silence not in spans:
        starts_at, until = episode.next_silence
        if starts_at <= now:
            episode = episode._replace(silence_ended_at=min(until, now))
    return episode._replace(next_silence=min(spans, key=lambda span: span[1], default=None))


def _end_of_silence(episode: Episode, after: float) -> float:
    ends = (episode.silence_ended_at, episode.next_silence[1] if episode.next_silence else 0)
    return min((end for end in ends if end > after), default=math.inf)


def _data_lost(episode: Episode, policy: Policy) -> Iterator[Send]:
    if not (episode.phase is Phase.DATA_LOST and episode.left_at):
        return
    for destination, delivery in _already_told(episode, policy):
        knew_at = max(delivery.last_sent_at or 0, delivery.told_of_lost_data_at)
        if destination.format != "event" and knew_at < episode.left_at + _DATA_LOST_AFTER:
            wait = _DATA_LOST_AGAIN_AFTER if delivery.told_of_lost_data_at else _DATA_LOST_AFTER
            due_at = episode.left_at + wait
            yield Send(destination, "its data has stopped", due_at=due_at, notice=Notice.DATA_LOST)


def _acknowledged(episode: Episode, policy: Policy, paused_by: Sequence[Hold]) -> Iterator[Send]:
    hold = next((hold for hold in paused_by if hold.code is Code.ACKNOWLEDGED), None)
    if not (episode.open and hold and hold.answer):
        return
    for destination, delivery in _already_told(episode, policy):
        knows_until = max(delivery.told_of_ack_at, episode.routed_at(destination.topic))
        if destination.for_people and knows_until < hold.answer.at:
            yield Send(destination, hold.words, due_at=hold.answer.at, notice=Notice.ACKNOWLEDGED)


def _held(episode: Episode, policy: Policy, paused_by: Sequence[Hold]) -> Iterator[Send]:
    hold = next((hold for hold in paused_by if hold.code is Code.INHIBITED), None)
    if not (episode.open and hold):
        return
    for destination in policy.destinations:
        delivery = episode.delivery_to(destination)
        would_hear = delivery.sent or not destination.after
        if destination.for_people and would_hear and not delivery.told_of_source:
            yield Send(
                destination, hold.words, due_at=earliest(episode, policy), notice=Notice.HELD
            )


def _cleared(episode: Episode) -> Iterator[Send]:
    for delivery in episode.deliveries:
        destination = Destination(delivery.topic, delivery.addressed.format, notify_on_clear=True)
        if delivery.overdue:
            yield Send(
                destination, "an earlier incident is over", notice=Notice.CLEARED, overdue=True
            )
        elif delivery.awaits_ok and episode.phase is Phase.CLEARED:
            yield Send(destination, "it has cleared", notice=Notice.CLEARED)


def _already_told(episode: Episode, policy: Policy) -> list[tuple[Destination, Delivery]]:
    pairs = ((destination, episode.delivery_to(destination)) for destination in policy.destinations)
    return [(destination, delivery) for destination, delivery in pairs if delivery.sent]


def with_held_logged(episode: Episode, paused_by: Sequence[Hold], now: float) -> Episode:
    """Returns it with a line in the history, if a pause takes the place of its announcement."""
    is_pending = any(delivery.first_send_pending for delivery in episode.deliveries)
    if not (paused_by and is_pending) or episode.sent:
        return episode
    return episode.logged(HistoryEntry(now, EntryKind.HELD, episode.id, note=paused_by[0].words))


def without_obsolete(episode: Episode, policy: Policy, book: Rulebook, *, quiet: bool) -> Episode:
    """Returns it without the debts that a pause or a change of settings has made pointless."""
    routed = set() if quiet else {destination.topic for destination in policy.destinations}
    reachable = {destination.topic for destination in book.topics}
    # Where the alarm's own action opened the incident, its own OK action may have closed it.
    closed = set(episode.definition.ok_actions if episode.state is State.OK else ())
    closed -= {delivery.topic for delivery in episode.deliveries if not _is_unpaged(delivery)}
    deliveries = tuple(
        delivery._replace(
            first_send_pending=delivery.first_send_pending and delivery.topic in routed,
            awaits_ok=delivery.awaits_ok and delivery.topic in reachable - closed,
            overdue=delivery.overdue if delivery.topic in reachable else (),
        )
        for delivery in episode.deliveries
    )
    return episode._replace(deliveries=deliveries)


def _is_unpaged(delivery: Delivery) -> bool:
    """Returns whether no page of ours can have opened its incident."""
    ours = delivery.sent or delivery.in_flight or delivery.queued or delivery.first_send_pending
    return not (ours or delivery.suffix or delivery.group is not None)


def claimed(episode: Episode, sends: Sequence[Send], now: float) -> Episode:
    """Returns what to save before publishing, so that a topic gets its OK even after a crash."""
    for send in sends:
        delivery = owed_an_ok(episode.delivery_to(send.destination), send)
        episode = episode.with_delivery(delivery._replace(in_flight=True))
    return episode._replace(lease_until=now + _LEASE)


def owed_an_ok(delivery: Delivery, send: Send) -> Delivery:
    """Returns the delivery as it must be if the send may reach its topic and go unrecorded."""
    if send.number and send.destination.notify_on_clear:
        return delivery._replace(awaits_ok=True)
    return delivery


def recorded(episode: Episode, receipt: Receipt) -> Episode:
    """Returns it with the send counted and logged. Every send that is made comes through here."""
    send, at = receipt.send, receipt.at
    delivery = _settled(episode, send, at)
    if not receipt.published:
        return episode.with_delivery(delivery)
    if send.number:
        episode = episode._replace(clock=episode.clock or (int(at),))
        delivery = owed_an_ok(delivery, send)
        delivery = delivery._replace(sent=send.number, last_sent_at=at, anchor=send.anchor)
        if delivery.told_of_ok_at <= at:
            delivery = delivery._replace(reopened_after=delivery.told_of_ok_at)
    kind = EntryKind.NOTICE if send.notice else EntryKind.NOTIFICATION
    note = "new contributor" if send.is_news else send.notice
    entry = HistoryEntry(at, kind, episode.id, send.topic, send.number, note=note)
    return episode.with_delivery(delivery._replace(failure=None)).logged(entry)


def failed(episode: Episode, send: Send, error: str, now: float) -> Episode:
    delivery = episode.delivery_to(send.destination)
    failure = failed_again(delivery.failure, error, now)
    return episode.with_delivery(delivery._replace(failure=failure))


def failed_again(earlier: Failure | None, error: str, now: float) -> Failure:
    since = earlier.since if earlier else now
    wait = next(wait for within, wait in _RETRY_WAITS if now - since < within)
    return Failure(since, error, now + wait)


def is_hopeless(episode: Episode, send: Send) -> bool:
    """Returns whether to give it up. Time after the latest attempt does not count."""
    failure = episode.delivery_to(send.destination).failure
    if not (episode.ended and episode.exit and failure):
        return False
    return failure.retry_at - max(failure.since, episode.exit.at) > _RETRY_AFTER_END


def given_up(episode: Episode, send: Send, now: float) -> Episode:
    delivery = _settled(episode, send, now)
    error = delivery.failure and delivery.failure.error
    entry = HistoryEntry(now, EntryKind.GIVEN_UP, episode.id, send.topic, send.number, note=error)
    return episode.with_delivery(delivery).logged(entry)


def dequeued(delivery: Delivery) -> Delivery:
    return delivery._replace(queued=None, queued_at=None, held_by_rate_limit=False)


def _settled(episode: Episode, send: Send, now: float) -> Delivery:
    """Returns the topic's delivery, with this send no longer owed."""
    delivery = episode.delivery_to(send.destination)._replace(in_flight=False)
    if delivery.queued == send.label:
        delivery = dequeued(delivery)
    if send.overdue:
        if delivery.awaits_ok and delivery.addressed.has_name_of(delivery.incident):
            # That OK has closed this episode's page too, so the page is owed again.
            unsent = delivery._replace(sent=0, last_sent_at=None, anchor=None, awaits_ok=False)
            delivery = unsent._replace(first_send_pending=True)
        return delivery._replace(overdue=delivery.overdue[1:], told_of_ok_at=now)
    if send.notice is Notice.CLEARED:
        overdue = (*delivery.overdue, *delivery.duplicates)
        return delivery._replace(awaits_ok=False, overdue=overdue, duplicates=(), told_of_ok_at=now)
    if send.notice is Notice.ACKNOWLEDGED:
        return delivery._replace(told_of_ack_at=now)
    if send.notice is Notice.HELD:
        return delivery._replace(told_of_source=True)
    if send.notice is Notice.DATA_LOST:
        return delivery._replace(told_of_lost_data_at=now)
    return delivery._replace(first_send_pending=False)
