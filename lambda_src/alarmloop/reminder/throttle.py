"""Applies the cap on messages, and tells each topic what is waiting behind it."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from alarmloop import clock
from alarmloop.durations import MINUTE
from alarmloop.reminder.core.cap import Budget, ration
from alarmloop.reminder.core.sends import RETRY
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages import bulletins
from alarmloop.reminder.services import queue
from alarmloop.reminder.services.ledger import ConflictError, Ledger
from alarmloop.reminder.services.topics import Publisher

_LEAST_BETWEEN_DIGESTS = 4 * MINUTE
_DIGEST_DELAY = 30  # Lets the rest of a burst join the line first.

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LastDigest:
    at: float = 0


def permit(settings: Settings, has_waited: Sequence[bool]) -> list[float | None]:
    """For each message None to go now, or when to come back. One write serves a whole batch."""
    cap, ledger = settings.rulebook.messages_per_minute, Ledger(settings.ledger_table)
    if cap is None or not has_waited:
        return [None] * len(has_waited)
    for _ in range(8):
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
    for entry in ledger.scan():
        for stream in entry.episode.streams if entry.episode else ():
            if entry.episode and stream.held_by_cap:
                waiting[stream.topic, stream.format].append((stream.not_before, entry.episode.arn))
    publisher = Publisher()
    for (topic, message_format), line in waiting.items():
        arns = [arn for _, arn in sorted(line)]
        message = bulletins.digest(message_format, arns, settings.rulebook.messages_per_minute)
        if error := publisher.publish(topic, message):
            log.warning("Could not send a digest to %s: %s", topic, error)
