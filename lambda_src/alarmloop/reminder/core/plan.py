"""What is due for an up-to-date episode: messages, or else follow-ups, and when to wake."""

import math
from typing import NamedTuple

from alarmloop.durations import DAY, MINUTE
from alarmloop.reminder.core import followups, lifecycle, sends
from alarmloop.reminder.core.alarm import Observation, State
from alarmloop.reminder.core.answers import Answers
from alarmloop.reminder.core.episode import Delivery, Episode, Send
from alarmloop.reminder.core.followups import Followup
from alarmloop.reminder.core.pauses import Pause, find_pause, with_silences
from alarmloop.reminder.core.pending import Pending, pending
from alarmloop.reminder.core.routes import Policy, Rulebook
from alarmloop.reminder.core.sends import RETRY

# How long a repeat waits for CloudWatch before it goes out unconfirmed.
UNCONFIRMED_AFTER = 5 * MINUTE
# How long after an episode's end a failing topic is still tried.
_RETRY_AFTER_END = DAY
_LONGEST_OUTBOX_RECHECK = 5 * MINUTE


class Decision(NamedTuple):
    episode: Episode | None
    policy: Policy
    reason: str
    sends: tuple[Send, ...] = ()
    followups: tuple[Followup, ...] = ()  # Never together with sends, which they must not hold up.
    wake_at: float | None = None
    pause: Pause | None = None
    undecided: bool = False  # Bring the same wake-up again shortly.
    given_up: tuple[Send, ...] = ()  # For the dead-letter queue.

    @property
    def acts(self) -> bool:
        return bool(self.sends or self.followups or self.given_up)


def plan(
    episode: Episode,
    answers: Answers,
    seen: Observation,
    policy: Policy,
    book: Rulebook,
    now: float,
) -> Decision:
    if episode.done_at:
        return Decision(episode, policy, f"its last episode ended with {episode.state}")
    episode = with_silences(episode, answers, now)
    pause = find_pause(episode, answers, seen, policy, now)
    episode = _without_obsolete(lifecycle.aged(episode, policy, now), pause, policy, book)
    if episode.open and not pause:
        episode = episode._replace(first_unpaused_at=sends.first_unpaused_at(episode, now))
    to_send = pending(episode, policy, pause, now)
    episode = _without_withdrawn(episode, to_send, now)
    decision = _messages(episode, to_send, seen, Decision(episode, policy, "", pause=pause), now)
    return decision if decision.acts else _with_followups(decision, seen, now)


def _without_obsolete(
    episode: Episode, pause: Pause | None, policy: Policy, book: Rulebook
) -> Episode:
    """Forgets what a pause or a change of settings has made pointless."""
    quiet = pause or episode.state is State.UNWATCHED
    wanted = set() if quiet else {one.topic for one in policy.destinations}
    reachable = {one.topic for one in book.topics}
    deliveries = tuple(
        one._replace(
            first_send_pending=one.first_send_pending and one.topic in wanted,
            awaits_ok=one.awaits_ok and one.topic in reachable,
        )
        for one in episode.deliveries
    )
    return episode._replace(deliveries=deliveries)


def _without_withdrawn(episode: Episode, to_send: list[Pending], now: float) -> Episode:
    """Takes out of the outbox what is no longer due, such as a repeat of a cleared alarm."""
    for delivery in episode.deliveries:
        due = (one.send for one in to_send if one.topic == delivery.topic and one.due_at <= now)
        if delivery.queued and not any(map(delivery.queued.repeats, due)):
            episode = episode.with_delivery(sends.dequeued(delivery))
    return episode


def _messages(
    episode: Episode, to_send: list[Pending], seen: Observation, idle: Decision, now: float
) -> Decision:
    ready: dict[str, Send] = {}
    times = [lifecycle.ends_at(episode, idle.policy)]
    for send, due_at in to_send:
        delivery = sends.delivery_to(episode, send.destination)
        if _is_hopeless(delivery, episode):
            return idle._replace(reason=f"giving up on {delivery.topic}", given_up=(send,))
        if delivery.queued:
            times.append(_outbox_recheck(delivery, episode, now))
        elif (at := max(due_at, delivery.not_before)) > now:
            times.append(at)
        else:
            ready.setdefault(delivery.topic, send)

    due, reason = list(ready.values()), _why_waiting(episode, to_send, idle.pause)
    if unsure := [send for send in due if _lacks_confirmation(send, episode, seen)]:
        since = episode.unconfirmed_since or now
        episode = episode._replace(unconfirmed_since=since)
        due = [send for send in due if send not in unsure]
        if now >= since + UNCONFIRMED_AFTER:
            why = "it was in ALARM when it could last be read"
            due += [send._replace(unconfirmed=True, reason=why) for send in unsure]
        cause = seen.errors.get("state", "it has not caught up with the event")
        reason = f"waiting for CloudWatch: {cause}"
        times.append(min(now + RETRY, since + UNCONFIRMED_AFTER))
    if due:
        reason = _why_delayed(episode, to_send) or f"a notification is due: {due[0].reason}"
        return idle._replace(episode=episode, reason=reason, sends=tuple(due))
    return idle._replace(episode=episode, reason=reason, wake_at=_finite(min(times)))


def _lacks_confirmation(send: Send, episode: Episode, seen: Observation) -> bool:
    """A first notification goes on its event's word. Any other waits for a read that agrees."""
    if send.notice or sends.delivery_to(episode, send.destination).first_send_pending:
        return False
    return episode.firing and not (seen.current and seen.current.transition.state is episode.state)


def _is_hopeless(delivery: Delivery, episode: Episode) -> bool:
    """Measured to the latest attempt, so that time in which nothing was tried does not count."""
    if not (episode.ended and episode.exit and delivery.failing_since):
        return False
    return delivery.not_before - max(delivery.failing_since, episode.exit.at) > _RETRY_AFTER_END


def _outbox_recheck(delivery: Delivery, episode: Episode, now: float) -> float:
    """The outbox wakes nobody, so an episode looks for its receipt when more could be due."""
    assert delivery.queued
    next_at = delivery.queued.next_at
    if delivery.queued.notice or (episode.firing and next_at is None):
        return math.inf  # Nothing follows it, and the sweep will record it.
    if episode.firing and next_at and next_at > now:
        return next_at
    return now + min(_LONGEST_OUTBOX_RECHECK, max(RETRY, (now - (delivery.queued_at or now)) / 4))


def _with_followups(decision: Decision, seen: Observation, now: float) -> Decision:
    episode = decision.episode
    assert episode
    if episode.ended and not any(one.first_send_pending for one in episode.deliveries):
        episode = lifecycle.summarise(episode)
    if episode.cleared:
        episode = lifecycle.close_ops_item(episode)
    due_times = followups.due_times(episode, seen, decision.policy, decision.pause)
    if not seen.confirms_alarm:
        # A message may go out unconfirmed, but nothing is opened or run on a guess.
        for followup in due_times.keys() & {Followup.OPEN_OPS_ITEM, Followup.START_RUNBOOK}:
            due_times[followup] = max(due_times[followup], now + MINUTE)
    wake_at = _finite(min([decision.wake_at or math.inf, *due_times.values()]))
    if episode.ended and wake_at is None and not _awaits_ok(episode):
        episode = episode._replace(done_at=now)
    due = tuple(followup for followup, at in due_times.items() if at <= now)
    return decision._replace(episode=episode, followups=due, wake_at=wake_at)


def _awaits_ok(episode: Episode) -> bool:
    item_is_open = episode.ops_item and episode.ops_item.id and not episode.cleared
    return bool(item_is_open) or any(delivery.awaits_ok for delivery in episode.deliveries)


def _why_waiting(episode: Episode, to_send: list[Pending], pause: Pause | None) -> str:
    if episode.open and pause and to_send:
        return f"paused: {pause.reason}"
    if delay := _why_delayed(episode, to_send):
        return delay
    if episode.firing:
        return (
            "waiting for the next reminder" if to_send else "the limit of notifications is reached"
        )
    if episode.data_lost:
        return "its data stopped while it was in ALARM, and it has not been OK since"
    return f"it left ALARM for {episode.state}" + ("" if episode.ended else ", and may return")


def _why_delayed(episode: Episode, to_send: list[Pending]) -> str | None:
    deliveries = [sends.delivery_to(episode, one.send.destination) for one in to_send]
    for delivery in deliveries:
        if delivery.error:
            return f"sending to {delivery.topic} failed and will be tried again: {delivery.error}"
    if any(one.held_by_rate_limit for one in deliveries):
        return "held back by the rate limit"
    return "waiting for its group's next message" if any(one.queued for one in deliveries) else None


def _finite(moment: float) -> float | None:
    return None if math.isinf(moment) else moment
