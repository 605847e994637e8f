"""Sends first notifications while the ledger is down, and keeps track of them on the queue."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from alarmloop import clock
from alarmloop.durations import MINUTE
from alarmloop.reminder import health, messages
from alarmloop.reminder.alarm_work import AlarmWork, Services
from alarmloop.reminder.core import groups, lifecycle, sends
from alarmloop.reminder.core.alarm import Observation, Snapshot
from alarmloop.reminder.core.decide import decide
from alarmloop.reminder.core.episode import Episode, Send
from alarmloop.reminder.core.groups import Member
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages.message import Message
from alarmloop.reminder.services import cloudwatch, sqs
from alarmloop.reminder.services.dynamodb.ledger import LedgerItem
from alarmloop.reminder.services.sqs import Request, Wakeup

# Without the ledger, answers and silences are unknown, so a short outage is waited out.
_WAIT_FOR_LEDGER = MINUTE
_RENEW_AFTER_RECEIPTS = 50

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """One alarm's entry into ALARM. Copies of its event share what is known of it."""

    arn: str
    at: float


def announce(
    services: Services, wakeups: Sequence[Wakeup], work: Mapping[str, AlarmWork]
) -> list[Wakeup]:
    """Returns the wake-ups that it has replaced with a copy which says who has been told."""
    entries = [
        (wakeup, wakeup.event, Entry(wakeup.request.alarm, wakeup.event.transition.at))
        for wakeup in wakeups
        if wakeup.request.alarm and wakeup.event and wakeup.event.in_alarm
    ]
    told: dict[Entry, dict[str, float]] = defaultdict(dict)
    for _, event, entry in entries:
        told[entry] |= event.announced
        told[entry] |= work[entry.arn].announced.get(entry.at, {}) if entry.arn in work else {}

    overdue = {
        entry: event._replace(announced=told[entry])
        for wakeup, event, entry in entries
        if event.announced or _has_waited(wakeup)
    }
    for entry, topic in _send(services, overdue, work):
        told[entry][topic] = clock.now()

    copies = [
        (wakeup, Request(entry.arn, event=event.transition.event, announced=told[entry]))
        for wakeup, event, entry in entries
        if told[entry] != event.announced
        or (told[entry] and wakeup.receive_count >= _RENEW_AFTER_RECEIPTS)
    ]
    sqs.post(services.settings, [(copy, sends.RETRY) for _, copy in copies])
    return [wakeup for wakeup, _ in copies]


def _has_waited(wakeup: Wakeup) -> bool:
    return wakeup.receive_count > 1 and clock.now() >= wakeup.sent_at + _WAIT_FOR_LEDGER


def _send(
    services: Services, events: Mapping[Entry, Snapshot], work: Mapping[str, AlarmWork]
) -> Iterator[tuple[Entry, str]]:
    """Yields each entry with each topic that has now been told of it."""
    if not events:
        return
    settings, due = services.settings, []
    health.emit(settings, "Failures", len(events))
    by_alarm = {entry.arn: (event,) for entry, event in events.items()}
    seen = cloudwatch.observe(settings, dict.fromkeys(by_alarm), by_alarm)
    for (arn, _), event in events.items():
        item = work[arn].item if arn in work else LedgerItem()
        due += _first_sends(settings, item, seen[arn]._replace(events=(event,)))
    for topic, message, episodes in _messages(settings, due):
        if error := services.publisher.publish(topic, message):
            log.error("Could not send (%s): %s", message.subject, error, extra={"topic": topic})
        else:
            log.warning("Sent without the ledger: %s", message.subject, extra={"topic": topic})
            yield from ((Entry(one.arn, one.entry.at), topic) for one in episodes)


def _first_sends(
    settings: Settings, item: LedgerItem, seen: Observation
) -> list[tuple[Episode, Send]]:
    entry, now = seen.events[0].transition, clock.now()
    # The ledger may be readable, and know this entry already.
    known = item.episode and item.episode.entry.at >= entry.at - lifecycle.TOLERANCE
    decision = decide(item.episode if known else None, item.answers, seen, settings.rulebook, now)
    episode = decision.episode
    if episode is None or episode.entry != entry or decision.undecided:
        return []
    return [
        (episode, one.send(now)._replace(unrecorded=True))
        for one in sends.schedule(episode, decision.policy, now)
        if one.delivery.first_send_pending
    ]


def _messages(
    settings: Settings, due: list[tuple[Episode, Send]]
) -> Iterator[tuple[str, Message, list[Episode]]]:
    """With no outbox to pace them, all of a batch's alarms share one message to people."""
    now, shared = clock.now(), defaultdict(list)
    for episode, send in due:
        to = send.destination
        labels = () if to.for_people else to.group(episode.tags)
        shared[to.topic, labels, episode.id if labels is None else ""].append((episode, send))
    for (topic, labels, _), members in shared.items():
        episode, send = members[0]
        if labels is None or (send.destination.for_people and len(members) == 1):
            policy = settings.rulebook.policy(episode.arn, episode.tags)
            message = messages.for_alarm(episode, send, policy, settings, now)
        else:
            group = groups.message([Member(*one) for one in members], topic, labels)
            assert group
            message = messages.for_group(group, None, settings, now)
        yield topic, message, [episode for episode, _ in members]
