"""Sends first notifications while the ledger is down.

The queue then keeps the record: an event is replaced by a copy that says which topics have had it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from alarmloop import clock
from alarmloop.durations import MINUTE
from alarmloop.reminder import health
from alarmloop.reminder.alarm_work import AlarmWork, Batch
from alarmloop.reminder.core import deliveries, groups, lifecycle
from alarmloop.reminder.core.alarm import Observation, Snapshot
from alarmloop.reminder.core.decide import decide
from alarmloop.reminder.core.groups import Member
from alarmloop.reminder.core.holds import RETRY
from alarmloop.reminder.core.routes import Rulebook
from alarmloop.reminder.services import cloudwatch, sqs
from alarmloop.reminder.services.dynamodb.ledger import LedgerItem
from alarmloop.reminder.services.sqs import Request, Wakeup

# Without the ledger, answers and silences are unknown, so a short outage is waited out.
_WAIT_FOR_LEDGER = MINUTE
_RENEW_AT_RECEIVE_COUNT = 50  # Well before the dead-letter queue's 100.


class Entry(NamedTuple):
    """One alarm's entry into ALARM. Copies of its event share what is known of it."""

    arn: str
    at: float


def announce(batch: Batch, failed: Sequence[Wakeup], work: Mapping[str, AlarmWork]) -> list[Wakeup]:
    """Returns the wake-ups that it has replaced with a copy."""
    entries = [
        (wakeup, wakeup.event, Entry(wakeup.request.alarm, wakeup.event.transition.at))
        for wakeup in failed
        if wakeup.request.alarm and wakeup.event and wakeup.event.in_alarm
    ]
    announced: dict[Entry, dict[str, float]] = defaultdict(dict)
    for _, event, entry in entries:
        announced[entry] |= event.announced
        if entry.arn in work:  # The write that failed may have been the one after a publish.
            announced[entry] |= work[entry.arn].announced.get(entry.at, {})

    overdue = {
        entry: event._replace(announced=announced[entry])
        for wakeup, event, entry in entries
        if event.announced or _has_waited(wakeup)
    }
    if overdue:
        health.emit(batch.settings, "Failures", len(overdue))
        for entry, topic in _deliver(batch, [*_first_notifications(batch, overdue, work)]):
            announced[entry][topic] = clock.now()

    copies = [
        (wakeup, Request(entry.arn, event=event.transition.event, announced=announced[entry]))
        for wakeup, event, entry in entries
        if announced[entry] != event.announced
        or (announced[entry] and wakeup.receive_count >= _RENEW_AT_RECEIVE_COUNT)
    ]
    sqs.post(batch.settings, [(copy, RETRY) for _, copy in copies])
    return [wakeup for wakeup, _ in copies]


def _has_waited(wakeup: Wakeup) -> bool:
    return wakeup.receive_count > 1 and clock.now() >= wakeup.sent_at + _WAIT_FOR_LEDGER


def _first_notifications(
    batch: Batch, events: Mapping[Entry, Snapshot], work: Mapping[str, AlarmWork]
) -> Iterator[Member]:
    by_alarm = {entry.arn: (event,) for entry, event in events.items()}
    seen = cloudwatch.observe(batch.settings, dict.fromkeys(by_alarm), by_alarm)
    for (arn, _), event in events.items():
        item = work[arn].item if arn in work else LedgerItem()
        yield from _owed_for(seen[arn]._replace(events=(event,)), item, batch.settings.rulebook)


def _owed_for(seen: Observation, item: LedgerItem, book: Rulebook) -> Iterator[Member]:
    """Yields the first notifications of the observation's one event that are still to be made."""
    entry, now = seen.events[0].transition, clock.now()
    # The ledger may be readable, and know this entry already.
    known = item.episode and item.episode.entry.at >= entry.at - lifecycle.TOLERANCE
    decision = decide(item.episode if known else None, item.answers, seen, book, now)
    episode = decision.episode
    if episode and episode.entry == entry and not decision.undecided:
        for send in deliveries.notifications(episode, decision.policy, now):
            if episode.delivery_to(send.destination).first_send_pending:
                yield Member(episode, send._replace(unrecorded=True))


def _deliver(batch: Batch, members: Sequence[Member]) -> Iterator[tuple[Entry, str]]:
    """Yields each entry with each topic that has now been told of it."""
    for group in groups.without_outbox(members, clock.now()):
        if not batch.courier.deliver(group).error:
            for member in group.members:
                yield Entry(member.episode.arn, member.episode.entry.at), group.destination.topic
