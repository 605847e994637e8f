"""Compares CloudWatch with the ledger, and wakes the worker wherever they disagree.

It sends no notification and changes no episode, so a sweep that is partial or doubled is harmless.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from alarmloop import aws, clock
from alarmloop.durations import MINUTE
from alarmloop.reminder import health
from alarmloop.reminder.core import lifecycle
from alarmloop.reminder.core.alarm import Observation, Place, name_of, place_of
from alarmloop.reminder.core.decide import decide
from alarmloop.reminder.core.episode import TIMER_SLACK, Episode
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services import alarms, queue
from alarmloop.reminder.services.ledger import ConflictError, Entry, Ledger
from alarmloop.reminder.services.queue import Request
from alarmloop.runtime import Context

PERIOD = 5 * MINUTE
_EVENT_HEAD_START = MINUTE  # A fresh entry's own event says more than a read can.
_STUCK_AFTER = 15 * MINUTE
_LISTING_SHARE = 0.6  # Of the function's time. The rest is for the ledger and the queue.

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LastSweep:
    at: float | None = None
    backlog: int = 0
    errors: tuple[str, ...] = ()
    resume_at: int = 0  # The place to begin with, if time ran out before all were listed.


@dataclass
class Survey:
    firing: dict[str, Observation] = field(default_factory=dict)
    unlisted: set[Place] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)
    resume_at: int = 0


def last_sweep(settings: Settings) -> LastSweep:
    return Ledger(settings.ledger_table).read_note("sweep", LastSweep)[0]


def run(settings: Settings, context: Context) -> None:
    ledger, started_at = Ledger(settings.ledger_table), clock.now()
    last, revision = ledger.read_note("sweep", LastSweep)
    deadline = started_at + context.get_remaining_time_in_millis() / 1000 * _LISTING_SHARE
    survey = _survey(settings, last.resume_at, deadline)

    wanted, firing, failing, deferred = [], 0, 0, False
    for entry in ledger.scan():
        episode, now = entry.episode, clock.now()
        if episode is None or episode.done_at:
            continue
        if _needs_worker(settings, entry, episode, survey, now):
            wanted.append((Request(episode.arn), 0.0))
        survey.firing.pop(episode.arn, None)
        firing += episode.firing
        failing += health.is_failing(episode, now) or _overdue(episode, now) > _STUCK_AFTER
        deferred |= any(stream.held_by_cap for stream in episode.streams)

    missed, backlog = _unknown_to_ledger(settings, survey, last)
    wanted += [*missed, *_paced(backlog, settings.pickups_per_minute)]
    wanted += [(Request(digest=True), 0.0)] if deferred else []
    queue.post(settings, wanted)

    with suppress(ConflictError):
        note = LastSweep(started_at, len(backlog), tuple(survey.errors[:20]), survey.resume_at)
        ledger.save_note("sweep", note, revision)
    log.info("Swept: %d firing, %d woken, %d to pick up", firing, len(wanted), len(backlog))
    # Firing doubles as the heartbeat, so a sweep that could not see at home must not publish it.
    counts = {} if settings.home in survey.unlisted else {"Firing": firing}
    failing += len(survey.errors)
    if counts := counts | ({"Failures": failing} if failing else {}):
        health.emit(settings, counts)


def _survey(settings: Settings, resume_at: int, deadline: float) -> Survey:
    home, *abroad = settings.places
    survey = Survey(unlisted=set(settings.places))
    for place in [home, *abroad[resume_at:], *abroad[:resume_at]]:
        if place != home and clock.now() > deadline:
            survey.resume_at = abroad.index(place)
            break
        try:
            survey.firing |= _firing(settings, place)
            survey.unlisted.remove(place)
        except alarms.READ_ERRORS as error:
            where, cause = f"{place.account} {place.region}", aws.describe_error(error)
            survey.errors.append(f"The alarms of {where} could not be listed: {cause}")
            log.error(survey.errors[-1])
    return survey


def _firing(settings: Settings, place: Place) -> dict[str, Observation]:
    reader, selection = alarms.Reader(settings, place), settings.rulebook.selection
    listed_at = clock.now()
    found = {
        arn: snapshot
        for arn, snapshot in reader.firing()
        if selection.verdict(name_of(arn), None).watched is not False
    }
    observations = reader.observe(list(found), found) if found else {}
    return {arn: replace(seen, read_at=listed_at) for arn, seen in observations.items()}


def _needs_worker(
    settings: Settings, entry: Entry, episode: Episode, survey: Survey, now: float
) -> bool:
    if place_of(episode.arn) in survey.unlisted:
        switched = episode.timer is not None and episode.timer.engine != settings.engine
        return switched or _overdue(episode, now) > TIMER_SLACK
    if (seen := survey.firing.get(episode.arn)) is None:
        # Why it is not firing takes a read by name, unless it only began after the listing.
        return now - episode.entry.at > _EVENT_HEAD_START + lifecycle.TOLERANCE
    decision = decide(episode, entry.answer, seen, settings.rulebook, now)
    wake_at = now if decision.sends or decision.chores or decision.undecided else decision.wake_at
    if wake_at and not (episode.timer and episode.timer.covers(settings.engine, wake_at, now)):
        return True
    return wake_at != now and decision.episode != episode


def _overdue(episode: Episode, now: float) -> float:
    return now - episode.timer.at if episode.timer else 0


def _unknown_to_ledger(
    settings: Settings, survey: Survey, last: LastSweep
) -> tuple[list[tuple[Request, float]], list[str]]:
    """Entries whose event went missing, and the backlog: those that are older, newest first."""
    missed, backlog = [], []
    for arn, seen in survey.firing.items():
        tags = None if "tags" in seen.errors else seen.tags or {}
        if seen.current and settings.rulebook.selection.verdict(name_of(arn), tags).watched:
            entered_at = seen.current.transition.at
            if last.at is not None and entered_at > last.at:
                missed.append((Request(arn), entered_at + _EVENT_HEAD_START - clock.now()))
            else:
                backlog.append((-entered_at, arn))
    return missed, [arn for _, arn in sorted(backlog)]


def _paced(backlog: list[str], per_minute: int) -> Iterator[tuple[Request, float]]:
    for position, arn in enumerate(backlog[: per_minute * PERIOD // MINUTE]):
        yield Request(arn), position * MINUTE / per_minute
