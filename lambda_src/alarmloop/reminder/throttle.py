"""Applies the cap on messages, and tells each topic what is waiting behind it."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from alarmloop import clock
from alarmloop.durations import MINUTE
from alarmloop.reminder.core import sends
from alarmloop.reminder.core.cap import Budget, ration
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.plan import Decision
from alarmloop.reminder.core.sends import RETRY, Send
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages import bulletins
from alarmloop.reminder.services import queue
from alarmloop.reminder.services.ledger import ConflictError, Ledger
from alarmloop.reminder.services.topics import Publisher

_LEAST_BETWEEN_DIGESTS = 4 * MINUTE
_ATTEMPTS = 8  # Every worker writes the same budget, so some lose the race.
_DIGEST_DELAY = 30  # Lets the rest of a burst join the line first.

log = logging.getLogger(__name__)


class LastDigest(NamedTuple):
    at: float = 0


def within_cap(settings: Settings, cap: int, decisions: list[Decision]) -> list[Decision]:
    """The same decisions, with the sends that do not fit put off. One write serves them all."""
    has_waited = [_has_waited(one.episode, send) for one in decisions for send in one.sends]
    if not has_waited:
        return decisions
    permits = iter(_permits(settings, cap, has_waited))
    capped = []
    for decision in decisions:
        episode, allowed = decision.episode, []
        for send in decision.sends:
            if (until := next(permits)) and episode:
                episode = sends.deferred(episode, send, until, cap)
            else:
                allowed.append(send)
        capped.append(decision._replace(episode=episode, sends=tuple(allowed)))
    return capped


def _has_waited(episode: Episode | None, send: Send) -> bool:
    stream = episode and episode.stream(send.destination.topic)
    return bool(stream and stream.held_by_cap)


def _permits(settings: Settings, cap: int, has_waited: Sequence[bool]) -> list[float | None]:
    """For each message None to go now, or when to come back."""
    ledger = Ledger(settings.ledger_table)
    for _ in range(_ATTEMPTS):
        before, revision = ledger.read_note("budget", Budget)
        now = clock.now()
        budget, times = ration(before, cap, has_waited, now)
        try:
            ledger.save_note("budget", budget, revision)
        except ConflictError:
            clock.sleep(random.uniform(0, 0.1))
            continue
        if before.line_at <= now < budget.line_at:  # A line has formed. Later, the sweep asks.
            queue.post(settings, [(queue.Request(digest=True), _DIGEST_DELAY)])
        return [None if time <= now else time for time in times]
    return [clock.now() + RETRY] * len(has_waited)


def send_digests(settings: Settings) -> None:
    ledger = Ledger(settings.ledger_table)
    last, revision = ledger.read_note("digest", LastDigest)
    if clock.now() < last.at + _LEAST_BETWEEN_DIGESTS:
        return
    try:
        ledger.save_note("digest", LastDigest(clock.now()), revision)
    except ConflictError:
        return

    waiting = defaultdict(list)
    for episode in (entry.episode for entry in ledger.scan() if entry.episode):
        for stream in episode.streams:
            if stream.held_by_cap:
                waiting[stream.topic, stream.format].append((stream.not_before, episode.arn))
    publisher = Publisher()
    for (topic, message_format), line in waiting.items():
        arns = [arn for _, arn in sorted(line)]
        message = bulletins.digest(message_format, arns, settings.rulebook.messages_per_minute)
        if error := publisher.publish(topic, message):
            log.warning("Could not send a digest to %s: %s", topic, error)
