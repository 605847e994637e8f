"""Everything that an episode has yet to tell its topics, and when."""

from collections.abc import Iterator
from typing import NamedTuple

from alarmloop.durations import MINUTE
from alarmloop.reminder.core import sends
from alarmloop.reminder.core.episode import Delivery, Episode, Notice, Send
from alarmloop.reminder.core.lifecycle import LONGEST_GAP
from alarmloop.reminder.core.pauses import Pause
from alarmloop.reminder.core.routes import Destination, Policy

# Data that is missing for less than this is not worth a message.
_DATA_LOST_AFTER = 2 * MINUTE


class Pending(NamedTuple):
    send: Send
    due_at: float  # Infinite while only a person can lift the pause.

    @property
    def topic(self) -> str:
        return self.send.destination.topic


def pending(episode: Episode, policy: Policy, pause: Pause | None, now: float) -> list[Pending]:
    """For each topic, in the order in which it must hear them."""
    pausable = [*_notifications(episode, policy, now), *_data_lost(episode, policy)]
    if pause:
        pausable = [one._replace(due_at=max(one.due_at, pause.until)) for one in pausable]
    return [*pausable, *_acknowledged(episode, policy, pause), *_cleared(episode)]


def _notifications(episode: Episode, policy: Policy, now: float) -> Iterator[Pending]:
    for one in sends.schedule(episode, policy, now):
        first = one.delivery.first_send_pending
        # Nobody knows that an alarm without data is well, so its escalations still go out, once.
        wanted = episode.firing or first or (episode.data_lost and not one.delivery.sent)
        if wanted and one.due_at is not None:
            send = one.send(now) if episode.firing else one.send(now)._replace(next_at=None)
            yield Pending(send, 0 if first else one.due_at)


def _data_lost(episode: Episode, policy: Policy) -> Iterator[Pending]:
    if not (episode.data_lost and episode.left_at):
        return
    for destination, delivery in _already_told(episode, policy):
        knew_at = max(delivery.last_sent_at or 0, delivery.told_of_lost_data_at)
        if destination.format != "event" and knew_at < episode.left_at + _DATA_LOST_AFTER:
            # A metric that keeps dropping out is reported once, and then only if it stays out.
            wait = LONGEST_GAP if delivery.told_of_lost_data_at else _DATA_LOST_AFTER
            send = Send(destination, "its data has stopped", notice=Notice.DATA_LOST)
            yield Pending(send, episode.left_at + wait)


def _acknowledged(episode: Episode, policy: Policy, pause: Pause | None) -> Iterator[Pending]:
    if not (episode.open and pause and (ack := pause.acknowledgement)):
        return
    for destination, delivery in _already_told(episode, policy):
        if destination.for_people and delivery.told_of_ack_at < ack.at:
            yield Pending(Send(destination, pause.reason, notice=Notice.ACKNOWLEDGED), ack.at)


def _cleared(episode: Episode) -> Iterator[Pending]:
    """No pause holds these: a pager that never hears OK folds the next incident into the old."""
    for delivery in episode.deliveries:
        destination = Destination(delivery.topic, delivery.format, notify_on_clear=True)
        # Other alarms would be folded into a group's incident, so it does not wait for a real OK.
        shares_incident = delivery.group is not None and not destination.for_people
        if delivery.awaits_ok and (episode.cleared or (episode.went_quiet and shares_incident)):
            yield Pending(Send(destination, "it has cleared", notice=Notice.CLEARED), 0)


def _already_told(episode: Episode, policy: Policy) -> list[tuple[Destination, Delivery]]:
    pairs = ((one, sends.delivery_to(episode, one)) for one in policy.destinations)
    return [(destination, delivery) for destination, delivery in pairs if delivery.sent]
