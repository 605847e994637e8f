"""Applies the cap on messages, and tells each topic what is waiting behind it."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from alarmloop import clock
from alarmloop.durations import MINUTE
from alarmloop.reminder.core.cap import Budget, ration
from alarmloop.reminder.core.sends import RETRY
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages import bulletins
from alarmloop.reminder.services import queue
from alarmloop.reminder.services.ledger import ConflictError, Ledger
from alarmloop.reminder.services.topics import Publisher

_DIGEST_EVERY = 5 * MINUTE
_DIGEST_DELAY = 30  # Lets the rest of a burst join the line first.

log = logging.getLogger(__name__)


def permit(settings: Settings, has_waited: Sequence[bool]) -> list[float | None]:
    """For each message None to go now, or when to come back. One write serves a whole batch."""
    cap, ledger = settings.messages_per_minute, Ledger(settings.ledger_table)
    if cap is None or not has_waited:
        return [None] * len(has_waited)
    for _ in range(8):
        budget, revision = ledger.read_note("budget", Budget)
        now = clock.now()
        budget, times = ration(budget, cap, has_waited, now)
        digest_due = budget.line_at > now >= budget.digest_at + _DIGEST_EVERY
        try:
            ledger.save_note(
                "budget", replace(budget, digest_at=now) if digest_due else budget, revision
            )
        except ConflictError:
            clock.sleep(random.uniform(0, 0.1))
            continue
        if digest_due:
            queue.post(settings, [(queue.Request(digest=True), _DIGEST_DELAY)])
        return [None if time <= now else time for time in times]
    return [clock.now() + RETRY] * len(has_waited)


def send_digests(settings: Settings) -> None:
    waiting = defaultdict(list)
    for entry in Ledger(settings.ledger_table).scan():
        for stream in entry.episode.streams if entry.episode else ():
            if entry.episode and stream.deferred:
                waiting[stream.topic, stream.format].append((stream.not_before, entry.episode.arn))
    publisher = Publisher()
    for (topic, message_format), line in waiting.items():
        arns = [arn for _, arn in sorted(line)]
        message = bulletins.digest(message_format, arns, settings.messages_per_minute)
        if error := publisher.publish(topic, message):
            log.warning("Could not send a digest to %s: %s", topic, error)
