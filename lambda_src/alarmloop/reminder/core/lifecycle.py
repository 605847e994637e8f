"""Turns events and reads, which may be late, doubled or out of order, into episodes."""

import hashlib
import math
from enum import Enum, auto

from alarmloop.durations import HOUR, MINUTE
from alarmloop.reminder.core import incidents
from alarmloop.reminder.core.alarm import Incident, Observation, Snapshot, State, Transition
from alarmloop.reminder.core.answers import acknowledgement
from alarmloop.reminder.core.episode import Delivery, Episode, Phase, is_live
from alarmloop.reminder.core.routes import Policy

# An event and a read may date one transition this far apart, and a read may be this stale.
# Two events are always compared exactly.
TOLERANCE = 30
_LONGEST_GAP_IN_DATA = 15 * MINUTE  # An alarm that is back within this keeps its episode.
_LONGEST_DIP_TO_OK = 15 * MINUTE  # The next episode keeps the escalation clock after such a dip.
SPARSE_WITHIN = HOUR  # An alarm that lacked data this shortly before it fired has a sparse metric.
_FIRST_EVALUATION = 2 * MINUTE
_FLAPS_WITHIN = HOUR  # Firings this close together are counted together.


class News(Enum):
    NONE = auto()
    ENTRY = auto()
    EXIT = auto()
    ORIGINAL = auto()  # The event of an entry that a read had found first.


class Cause(Enum):
    """Why a phase may change."""

    NEW_STATE = auto()
    TOO_LATE_TO_RETURN = auto()
    NOTHING_LEFT = auto()
    OK_IS_OWED = auto()  # For an incident that it has only now heard of.


def next_phase(episode: Episode, cause: Cause, policy: Policy) -> Episode:
    """Returns the episode in the phase that follows. One that has ended never opens again."""
    if cause is Cause.NOTHING_LEFT or (
        episode.phase is Phase.DONE and cause is not Cause.OK_IS_OWED
    ):
        phase = Phase.DONE
    elif episode.ended or cause is Cause.TOO_LATE_TO_RETURN or _cannot_return(episode, policy):
        went_quiet = episode.state is State.NO_DATA and not episode.expects_data
        is_well = went_quiet or episode.state in (State.OK, State.DELETED)
        phase = Phase.CLEARED if is_well else Phase.AWAITING_OK
    elif episode.state is State.ALARM:
        phase = Phase.FIRING
    elif episode.lacks_data:
        phase = Phase.FIRING if policy.when_data_is_lost == "continue" else Phase.DATA_LOST
    else:
        phase = Phase.MAY_RETURN
    return episode._replace(phase=phase)


def _cannot_return(episode: Episode, policy: Policy) -> bool:
    return episode.state is not State.ALARM and _return_window(episode.state, policy) == 0


def _return_window(state: State, policy: Policy) -> float:
    return max(policy.flap_window, _LONGEST_GAP_IN_DATA if state is State.NO_DATA else 0)


def ends_at(episode: Episode, policy: Policy) -> float:
    """Returns when it is too late for the alarm to return."""
    if episode.phase is Phase.MAY_RETURN and episode.left_at:
        return episode.left_at + _return_window(episode.state, policy)
    return math.inf


def classify(episode: Episode | None, change: Transition, read_at: float) -> News:
    if change.state is not State.ALARM:
        return News.EXIT if episode and _is_exit(episode, change, read_at) else News.NONE
    if episode and _is_original(episode, change):
        # The read that took it for a return to ALARM did not know that an OK had come between.
        was_well = change.previous is State.OK and episode.entry.previous is not State.OK
        return News.ENTRY if was_well and episode.entry.at > episode.started_at else News.ORIGINAL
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
        return newer and not _is_settled(episode) and change.state not in known
    if change.event is None:
        after_entry = change.state is not State.DELETED and change.at > entry.at
        return after_entry or read_at > entry.at + TOLERANCE
    if entry.event:
        return change.at > entry.at
    # The event that ended the last episode must not end this one too. If a read contradicts it,
    # the two would take turns to close and open episodes without end.
    return change.at > max(entry.at + TOLERANCE, episode.previous_left_at)


def _is_settled(episode: Episode) -> bool:
    return episode.phase in (Phase.CLEARED, Phase.DONE)


def follow(
    episode: Episode | None, news: News, snapshot: Snapshot, seen: Observation, policy: Policy
) -> Episode | None:
    change = snapshot.transition
    if news is News.ENTRY:
        if episode and not episode.ended:
            return _rejoin(episode, change, policy)
        return _begin(episode, snapshot, seen, policy)
    if episode and news is News.ORIGINAL:
        return episode._replace(entry=change)
    if episode and news is News.EXIT:
        return leave(episode, _ok_before(change) or change, policy)
    return episode


def _ok_before(change: Transition) -> Transition | None:
    """Returns the OK that an event says came before it, in case that one's own event was lost."""
    if change.state is not State.NO_DATA or change.previous is not State.OK:
        return None
    reason = "The alarm went back to OK, and its data has stopped since."
    return Transition(State.OK, change.previous_at or change.at, reason)


def rejoins(episode: Episode, entry: Transition, policy: Policy) -> bool:
    """Returns whether an entry into ALARM belongs to this episode, rather than to a new one."""
    if episode.ended:
        return False
    state = entry.previous or episode.state
    if state is State.NO_DATA and episode.expects_data and policy.when_data_is_lost == "continue":
        return True
    sent_at = (delivery.last_sent_at or 0 for delivery in episode.deliveries)
    left_at = episode.left_at or entry.previous_at or max([episode.entry.at, *sent_at])
    window = _return_window(state, policy)
    return window > 0 and entry.at - left_at <= window


def _rejoin(episode: Episode, entry: Transition, policy: Policy) -> Episode:
    episode = episode._replace(
        entry=entry,
        first_unpaused_at=_escalation_clock(episode, entry),
        previous_left_at=episode.left_at or episode.entry.at,
        left_at=None,
        exit=None,
        expects_data=episode.expects_data or entry.previous is State.OK,
    )
    return next_phase(episode, Cause.NEW_STATE, policy)


def _escalation_clock(episode: Episode, entry: Transition) -> float | None:
    """Returns its start, moved on by the time for which the alarm was well."""
    if episode.first_unpaused_at is None or episode.left_at is None or episode.lacks_data:
        return episode.first_unpaused_at
    return episode.first_unpaused_at + max(
        0, entry.at - max(episode.left_at, episode.first_unpaused_at)
    )


def may_be_sparse(episode: Episode, seen: Observation) -> bool:
    """Returns whether its data has just stopped, and only its history can say what that means."""
    latest = seen.current and seen.current.transition
    stopped = latest and latest.state is State.NO_DATA and seen.read_at < latest.at + SPARSE_WITHIN
    entry = episode.entry
    briefly_ok = (
        entry.previous is not State.NO_DATA
        and entry.at - (entry.previous_at or entry.at) < SPARSE_WITHIN
    )
    return bool(stopped) and episode.open and episode.expects_data and briefly_ok


def _is_sparse(episode: Episode, seen: Observation) -> bool:
    # Every new alarm begins in INSUFFICIENT_DATA, which says nothing about its metric.
    made_at = episode.definition.updated_at or 0
    gaps = (change for change in seen.changes_before if change.previous is State.NO_DATA)
    return any(not made_at <= gap.at <= made_at + _FIRST_EVALUATION for gap in gaps)


def leave(episode: Episode, change: Transition, policy: Policy) -> Episode:
    left_at = max(change.at, episode.entry.at) if episode.open else episode.left_at
    expects_data = episode.expects_data and change.state is not State.OK
    episode = episode._replace(exit=change, expects_data=expects_data)
    episode = next_phase(episode, Cause.NEW_STATE, policy)
    return episode._replace(left_at=None if episode.firing else left_at)


def end_before(episode: Episode, entry: Transition, policy: Policy) -> Episode:
    """Returns it ended. A new entry proves that it did end, whether or not that was heard."""
    previous = entry.previous or (State.OK if episode.firing else episode.state)
    if not _is_settled(episode) and previous not in (State.ALARM, episode.state):
        reason = "The alarm left ALARM, and has entered it again since."
        change = Transition(previous, entry.previous_at or entry.at, reason)
        episode = leave(episode, change, policy)
    episode = episode._replace(left_at=episode.left_at or entry.at)
    return next_phase(episode, Cause.TOO_LATE_TO_RETURN, policy)


def refreshed(
    episode: Episode, seen: Observation, tags: dict[str, str] | None, policy: Policy
) -> Episode:
    """Returns it with the alarm's definition and tags as they are now."""
    if episode.phase is Phase.DONE:
        return episode
    if seen.current:
        definition = (seen.current.definition or episode.definition)._replace(
            # Only an event has these.
            propagated_tags=episode.definition.propagated_tags,
            propagated_tags_status=episode.definition.propagated_tags_status,
        )
        episode = episode._replace(definition=definition, unconfirmed=None)
    if episode.lacks_data and episode.exit and _is_sparse(episode, seen):
        episode = leave(episode._replace(expects_data=False), episode.exit, policy)
    added_at = seen.read_at if episode.routed_at else 0
    routed_at = {to.topic: episode.routed_at.get(to.topic, added_at) for to in policy.destinations}
    return episode._replace(tags=tags, ack_timeout=policy.ack_timeout, routed_at=routed_at)


def with_muting(episode: Episode, seen: Observation) -> Episode:
    muting = seen.muting
    unannounced = any(delivery.first_send_pending for delivery in episode.deliveries)
    if unannounced and not seen.confirms_alarm:
        # The entry is announced on its event's word, so the event says if it was suppressed.
        event = next((event for event in seen.events if event.transition == episode.entry), None)
        muting = muting._replace(suppressed_by=event.suppressed_by if event else None)
    return episode._replace(muting=muting)


def episode_id(entry: Transition, seen: Observation) -> str:
    """Returns one id for one event, so that a message sent without the ledger has the right one."""
    return _digest(f"id {entry.event or seen.nonce} {seen.arn} {entry.at}")[:12]


def _begin(previous: Episode | None, entry: Snapshot, seen: Observation, policy: Policy) -> Episode:
    assert entry.definition, "an alarm that is in ALARM exists"
    change = entry.transition
    episode = Episode(
        id=episode_id(change, seen),
        arn=seen.arn,
        secret=_digest(f"secret {seen.nonce} {seen.arn} {change.at}"),
        started_at=change.at,
        entry=change,
        definition=entry.definition,
        expects_data=change.previous is not State.NO_DATA,
    )
    episode = _inherit(episode, previous) if previous else episode
    episode = _with_own_action(episode, seen.current, policy)
    skipped = 1 if policy.skip_first and episode.own_action else 0
    for destination in policy.destinations[skipped:]:
        if destination.after == 0:
            delivery = episode.delivery_to(destination)
            episode = episode.with_delivery(delivery._replace(first_send_pending=True))
    return episode


def _with_own_action(episode: Episode, read: Snapshot | None, policy: Policy) -> Episode:
    """Returns it with what CloudWatch's own message did. Under `skip_first`, we close its page."""
    main = policy.destinations[0]
    delivery, alarm = episode.delivery_to(main), read and read.actions_enabled and read.definition
    notifies = alarm and any(":sns:" in action for action in alarm.alarm_actions)
    if not (alarm and notifies and incidents.still_stands(delivery, episode.started_at)):
        return episode._replace(own_action=False)
    left_open = main.topic in alarm.alarm_actions and main.topic not in alarm.ok_actions
    if policy.skip_first and main.notify_on_clear and left_open and not delivery.awaits_ok:
        opened = delivery.with_incident(Incident(main.format))
        return episode.with_delivery(opened._replace(awaits_ok=True))
    return episode


def _inherit(episode: Episode, previous: Episode) -> Episode:
    previous, left_at = close_ops_item(summarise(previous)), previous.left_at or 0
    gap = episode.started_at - left_at
    data_returned = previous.lacks_data and gap < SPARSE_WITHIN
    # An escalation is for an alarm that nobody has taken, so an acknowledgement resets its clock.
    taken = acknowledgement(previous.answers, previous.ack_timeout, episode.started_at)
    keeps_clock = (data_returned or gap <= _LONGEST_DIP_TO_OK) and not taken
    deliveries = previous.deliveries
    if not (data_returned or previous.state is State.UNWATCHED):
        deliveries = tuple(map(incidents.superseded, deliveries))
    if gap <= _FLAPS_WITHIN:
        first_fired_at = previous.first_fired_at or previous.started_at
        episode = episode._replace(firings=previous.firings + 1, first_fired_at=first_fired_at)
    return episode._replace(
        deliveries=tuple(_carried_over(old, has_row=is_live(previous)) for old in deliveries),
        first_unpaused_at=_escalation_clock(previous, episode.entry) if keeps_clock else None,
        expects_data=episode.expects_data or data_returned,
        secret=previous.secret,
        previous_left_at=left_at,
        ops_items_to_resolve=previous.ops_items_to_resolve,
        history_pending=previous.history_pending,
        log=previous.log,
        answers_logged_at=previous.answers_logged_at,
        cleanup=previous.cleanup,
    )


def _carried_over(old: Delivery, *, has_row: bool) -> Delivery:
    """Returns what the next episode keeps: the OKs that are owed, and a place in the outbox."""
    still_failing = old.failure if old.awaits_ok or old.overdue or old.first_send_pending else None
    return Delivery(
        old.topic,
        old.format,
        awaits_ok=old.awaits_ok,
        told_of_ok_at=old.told_of_ok_at,
        failure=still_failing and still_failing._replace(retry_at=0),
        overdue=old.overdue,
        duplicates=old.duplicates,
        announced=old.announced,
        outbox_key=old.outbox_key if has_row else None,
        queued_at=old.queued_at,
        receipt_at=old.receipt_at,
    ).with_incident(old.incident)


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
