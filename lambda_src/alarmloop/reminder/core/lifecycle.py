"""Turns events and reads, which may be late, doubled or out of order, into episodes."""

import hashlib
import math
from enum import Enum, auto

from alarmloop.durations import MINUTE
from alarmloop.reminder.core import sends
from alarmloop.reminder.core.alarm import Observation, Snapshot, State, Transition
from alarmloop.reminder.core.answers import acknowledgement
from alarmloop.reminder.core.episode import Delivery, Episode
from alarmloop.reminder.core.routes import Policy

# An event and a read may date one transition this far apart, and a read may be this stale.
# Two events are always compared exactly.
TOLERANCE = 30
# A gap in the data this short does not end an episode, and a dip to OK keeps the escalation clock.
LONGEST_GAP = 15 * MINUTE


class News(Enum):
    NONE = auto()
    ENTRY = auto()
    EXIT = auto()
    ORIGINAL = auto()  # The event of an entry that a read had found first.


def classify(episode: Episode | None, change: Transition, read_at: float) -> News:
    if change.state is not State.ALARM:
        return News.EXIT if episode and _is_exit(episode, change, read_at) else News.NONE
    if episode and _is_original(episode, change):
        return News.ORIGINAL
    return News.ENTRY if not episode or _is_entry(episode, change, read_at) else News.NONE


def _is_original(episode: Episode, change: Transition) -> bool:
    if change.event is None or episode.entry.event is not None:
        return False
    near = abs(change.at - episode.entry.at) <= TOLERANCE
    return near and episode.previous_left_at < change.at <= (episode.left_at or change.at)


def _is_entry(episode: Episode, change: Transition, read_at: float) -> bool:
    entry, left_at = episode.entry, episode.left_at
    if change.event is None:
        still_on = left_at is not None and read_at > left_at + TOLERANCE
        return still_on or change.at > entry.at + TOLERANCE
    if change.previous is State.ALARM:  # Something changed, but not the state.
        return left_at is not None and change.at > left_at
    return change.at > (entry.at if entry.event else max(entry.at, episode.previous_left_at))


def _is_exit(episode: Episode, change: Transition, read_at: float) -> bool:
    entry, latest = episode.entry, episode.exit
    if latest:
        newer = change.event is None or change.at >= latest.at
        # Data that stops after an OK takes nothing away from that OK.
        known = (latest.state, State.NO_DATA) if latest.state is State.OK else (latest.state,)
        return newer and not episode.cleared and change.state not in known
    if change.event is None:
        after_entry = change.state is not State.DELETED and change.at > entry.at
        return after_entry or read_at > entry.at + TOLERANCE
    if entry.event:
        return change.at > entry.at
    # The event that ended the last episode must not end this one too. If a read contradicts it,
    # the two would take turns to close and open episodes without end.
    return change.at > max(entry.at + TOLERANCE, episode.previous_left_at)


def follow(
    episode: Episode | None, news: News, snapshot: Snapshot, seen: Observation, policy: Policy
) -> Episode | None:
    change = snapshot.transition
    if news is News.ENTRY:
        if episode and not episode.ended:
            return _rejoin(episode, change)
        return _begin(episode, snapshot, seen, policy)
    if episode and news is News.ORIGINAL:
        return episode._replace(entry=change)
    if episode and news is News.EXIT:
        return leave(episode, _ok_before(change) or change, policy)
    return episode


def _ok_before(change: Transition) -> Transition | None:
    """The OK that an event says came before it, in case that one's own event was lost."""
    if change.state is not State.NO_DATA or change.previous is not State.OK:
        return None
    reason = "The alarm went back to OK, and its data has stopped since."
    return Transition(State.OK, change.previous_at or change.at, reason)


def rejoins(episode: Episode, entry: Transition, policy: Policy) -> bool:
    last_heard = max([episode.entry.at, *(one.last_sent_at or 0 for one in episode.deliveries)])
    left_at = episode.left_at or entry.previous_at or last_heard
    state = entry.previous or episode.state
    if _counts_as_firing(episode, state, policy):
        return True
    window = _return_window(state, policy)
    return not episode.ended and window > 0 and entry.at - left_at <= window


def _return_window(state: State, policy: Policy) -> float:
    return max(policy.flap_window, LONGEST_GAP if state is State.NO_DATA else 0)


def _counts_as_firing(episode: Episode, state: State, policy: Policy) -> bool:
    lost = state is State.NO_DATA and episode.expects_data and not episode.ended
    return lost and policy.when_data_is_lost == "continue"


def _rejoin(episode: Episode, entry: Transition) -> Episode:
    return episode._replace(
        entry=entry,
        previous_left_at=episode.left_at or episode.entry.at,
        left_at=None,
        exit=None,
        expects_data=episode.expects_data or entry.previous is State.OK,
    )


def leave(episode: Episode, change: Transition, policy: Policy) -> Episode:
    if _counts_as_firing(episode, change.state, policy):
        return episode._replace(exit=change)
    left_at = max(change.at, episode.entry.at) if episode.open else episode.left_at
    return episode._replace(
        exit=change,
        left_at=left_at,
        expects_data=episode.expects_data and change.state is not State.OK,
        ended=episode.ended or _return_window(change.state, policy) == 0,
    )


def ends_at(episode: Episode, policy: Policy) -> float:
    """When it is too late for the alarm to return. One that has lost its data stays open."""
    if episode.left_at is None or episode.data_lost or episode.ended:
        return math.inf
    return episode.left_at + _return_window(episode.state, policy)


def aged(episode: Episode, policy: Policy, now: float) -> Episode:
    return episode._replace(ended=True) if now >= ends_at(episode, policy) else episode


def end_before(episode: Episode, entry: Transition, policy: Policy) -> Episode:
    """A new entry proves that the last one ended, whether or not that was heard."""
    previous = entry.previous or (State.OK if episode.firing else episode.state)
    if not episode.cleared and previous not in (State.ALARM, episode.state):
        reason = "The alarm left ALARM, and has entered it again since."
        episode = leave(
            episode, Transition(previous, entry.previous_at or entry.at, reason), policy
        )
    return episode._replace(ended=True, left_at=episode.left_at or entry.at)


def _begin(previous: Episode | None, entry: Snapshot, seen: Observation, policy: Policy) -> Episode:
    assert entry.definition, "an alarm that is in ALARM exists"
    change = entry.transition
    episode = Episode(
        # One event always gives one id, so a message sent without the ledger has the right one.
        id=_digest(f"id {change.event or seen.nonce} {seen.arn} {change.at}")[:12],
        arn=seen.arn,
        secret=_digest(f"secret {seen.nonce} {seen.arn} {change.at}"),
        started_at=change.at,
        entry=change,
        definition=entry.definition,
        expects_data=change.previous is not State.NO_DATA,
    )
    if previous:
        episode = _inherit(episode, previous)
    for index, destination in enumerate(policy.destinations):
        if destination.after == 0 and not (index == 0 and policy.skip_first):
            delivery = sends.delivery_to(episode, destination)
            episode = episode.with_delivery(delivery._replace(first_send_pending=True))
    return episode


def _inherit(episode: Episode, previous: Episode) -> Episode:
    previous, left_at = close_ops_item(summarise(previous)), previous.left_at or 0
    never_recovered = previous.state is State.NO_DATA and previous.expects_data
    same_trouble = never_recovered or episode.started_at - left_at <= LONGEST_GAP
    # An escalation is for an alarm that nobody has taken, so an acknowledgement resets its clock.
    taken = acknowledgement(previous.answers, previous.ack_timeout, episode.started_at)
    return episode._replace(
        deliveries=() if previous.done_at else tuple(map(_carried_over, previous.deliveries)),
        first_unpaused_at=previous.first_unpaused_at if same_trouble and not taken else None,
        expects_data=episode.expects_data or never_recovered,
        previous_left_at=left_at,
        tag_problems=previous.tag_problems,
        ops_items_to_resolve=previous.ops_items_to_resolve,
        history_pending=previous.history_pending,
        log=previous.log,
        answers_logged_at=previous.answers_logged_at,
        cleanup=previous.cleanup,
    )


def _carried_over(old: Delivery) -> Delivery:
    """A pager still waits for its OK, and a flapping alarm keeps its place in the outbox."""
    return Delivery(
        old.topic,
        old.format,
        awaits_ok=old.awaits_ok,
        failing_since=old.failing_since if old.awaits_ok or old.first_send_pending else None,
        outbox_key=old.outbox_key,
        group=old.group,
        queued_at=old.queued_at,
        receipt_at=old.receipt_at,
    )


def summarise(episode: Episode) -> Episode:
    if episode.summarised:
        return episode
    return episode._replace(
        summarised=True, history_pending=(*episode.history_pending, episode.summary())
    )


def close_ops_item(episode: Episode) -> Episode:
    item = episode.ops_item
    if not item or not item.id or item.status == "Resolved":
        return episode
    item_ids = (*episode.ops_items_to_resolve, item.id)
    return episode._replace(
        ops_item=item._replace(status="Resolved"), ops_items_to_resolve=item_ids
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
