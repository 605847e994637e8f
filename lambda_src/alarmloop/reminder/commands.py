"""Serves `alarmloop reminder ...`. Only answers and test messages change anything."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from alarmloop import aws, clock
from alarmloop.durations import DAY, MINUTE, format_duration, parse_duration
from alarmloop.reminder import health, sweep, views
from alarmloop.reminder.core import lifecycle, links
from alarmloop.reminder.core.alarm import Observation, State, name_of
from alarmloop.reminder.core.decide import decide, known_tags
from alarmloop.reminder.core.episode import LONGEST_NOTE, Answer, Episode, Verb
from alarmloop.reminder.core.plan import Decision
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages import bulletins
from alarmloop.reminder.services import acks, alarms, history, queue, topics
from alarmloop.reminder.services.ledger import Entry, Ledger
from alarmloop.runtime import CommandError, Json

_LONGEST_SNOOZE = 365 * DAY
_ALARM_ARN = re.compile(r"arn:[a-z-]+:cloudwatch:[a-z0-9-]+:[0-9]{12}:alarm:.{1,255}")


def table(settings: Settings) -> dict[str, Callable[[Json], Json]]:
    return {
        "status": partial(status, settings),
        "why": partial(why, settings),
        "test": partial(trial, settings),
        "history": partial(past_episodes, settings),
        **{verb.value: partial(answer, settings, verb) for verb in Verb},
    }


def status(settings: Settings, request: Json) -> Json:
    entries, cursor = Ledger(settings.ledger_table).page(request.get("cursor"))
    live = {one.episode.arn: one for one in entries if one.episode and not one.episode.done_at}
    seen = alarms.observe(settings, {arn: entry.episode for arn, entry in live.items()}, {})
    rows = [_explain(settings, entry, seen[arn]) for arn, entry in live.items()]
    last, now = sweep.last_sweep(settings), clock.now()

    warnings = [*health.warnings(settings), *last.errors]
    warnings += sorted({line for one in seen.values() for line in one.problems})
    if last.at and now - last.at > 2 * sweep.PERIOD + MINUTE:
        warnings.append(f"The last sweep was {format_duration(now - last.at)} ago.")
    return {
        "name": settings.name,
        "engine": settings.engine,
        "now": now,
        "last_sweep_at": last.at,
        "backlog": last.backlog,
        "warnings": warnings,
        "episodes": [
            views.episode_status(row.episode, row, now)
            for row in rows
            if row.episode and not row.episode.done_at
        ],
        "cursor": cursor,
    }


def why(settings: Settings, request: Json) -> Json:
    arn, entry = _find(settings, request)
    seen, now = alarms.observe(settings, {arn: entry.episode}, {})[arn], clock.now()
    state = seen.current.transition.state if seen.current else None
    if state is State.DELETED and entry.episode is None:
        raise CommandError(
            f'there is no alarm named "{name_of(arn)}" in {views.alarm(arn)["region"]}; '
            "names match exactly, and one in another account or region takes its ARN"
        )
    verdict = settings.rulebook.selection.verdict(name_of(arn), known_tags(entry.episode, seen))
    decision = _explain(settings, entry, seen)
    reason = decision.reason if verdict.watched is not False else f"not watched: {verdict.reason}"
    return views.alarm(arn) | {
        "now": now,
        "state": state,
        "watched": verdict.watched,
        "watched_because": verdict.reason,
        "status": reason,
        "policy": views.policy(decision.policy),
        "episode": decision.episode and views.episode_status(decision.episode, decision, now),
        "warnings": seen.problems,
    }


def answer(settings: Settings, verb: Verb, request: Json) -> Json:
    arn, entry = _find(settings, request)
    episode, now = entry.episode, clock.now()
    if episode is None or episode.ended:
        raise CommandError(f'"{name_of(arn)}" has no open episode; `why` says what it is doing')
    note = request.get("note") or None
    if len(note or "") > LONGEST_NOTE:
        raise CommandError(f"a note can have up to {LONGEST_NOTE} characters")
    until = now + _snooze_length(request.get("duration")) if verb is Verb.SNOOZE else None
    given = Answer(episode.id, verb, now, request.get("by") or "unknown", until, note)

    meant, key = request.get("episode") or episode.id, links.ledger_key(arn)
    table_name = settings.ledger_table
    if meant != episode.id or not acks.record_answer(table_name, key, episode.secret, given):
        raise CommandError(f'episode {meant} of "{name_of(arn)}" is over')
    with suppress(*aws.AWS_ERRORS):  # The answer stands, and the sweep would notice it too.
        queue.post(settings, [(queue.Request(arn), 0)])

    seen = alarms.observe(settings, {arn: episode}, {})[arn]
    decision = _explain(settings, Entry(lifecycle.hear(episode, given)), seen)
    return {"now": now, **views.episode_status(decision.episode or episode, decision, now)}


def trial(settings: Settings, request: Json) -> Json:
    publisher, results = topics.Publisher(), []
    for destination in settings.rulebook.topics:
        message = bulletins.trial(destination.format, settings.name, request.get("by") or "unknown")
        error = publisher.publish(destination.topic, message)
        results.append({"topic": destination.topic, "format": destination.format, "error": error})
    return {"destinations": results, "warnings": health.warnings(settings)}


def past_episodes(settings: Settings, request: Json) -> Json:
    """Those that were open at any time after `since`: first the ledger's, then the history's."""
    source, _, position = (request.get("cursor") or "ledger:").partition(":")
    now = clock.now()
    if source == "ledger":
        entries, following = Ledger(settings.ledger_table).page(position or None)
        episodes = [lifecycle.hear(one.episode, one.answer) for one in entries if one.episode]
        summaries = [episode.summary() for episode in episodes if not episode.summarised]
        cursor: str | None = f"ledger:{following}" if following else "history:"
    else:
        summaries, following = history.page(settings, position or None, now)
        cursor = following and f"history:{following}"
    since = request.get("since") or 0
    return {
        "now": now,
        "retention": settings.history_retention,
        "episodes": [views.past(one) for one in summaries if (one.ended_at or now) >= since],
        "cursor": cursor,
    }


def _explain(settings: Settings, entry: Entry, seen: Observation) -> Decision:
    """What the worker would decide, without passing off an episode it has yet to open as real."""
    stored: Episode | None = entry.episode and entry.episode._replace(lease_until=0)
    decision = decide(stored, entry.answer, seen, settings.rulebook, clock.now())
    if decision.episode and (stored is None or decision.episode.id != stored.id):
        reason = "it is in ALARM and waits to be picked up, by its event or by the sweep"
        return Decision(None, decision.policy, reason)
    return decision


def _find(settings: Settings, request: Json) -> tuple[str, Entry]:
    alarm = str(request.get("alarm") or "")
    is_arn = _ALARM_ARN.fullmatch(alarm.strip())
    if not is_arn and not 0 < len(alarm) <= 255:
        raise CommandError("give an alarm's name, of up to 255 characters, or its ARN")
    # A pasted name often has a stray space, but a real one may have it too.
    names = dict.fromkeys([alarm.lstrip() if is_arn else alarm, alarm.strip() or alarm])
    arns = [*names] if is_arn else [one.arn(name) for name in names for one in settings.places]
    entries = Ledger(settings.ledger_table).read(arns)
    known = [arn for arn in arns if entries[arn].episode]
    open_now = [arn for arn in known if (episode := entries[arn].episode) and not episode.ended]
    if len(open_now) > 1:
        raise CommandError(
            f"that name is firing in several places; give one of: {', '.join(open_now)}"
        )
    arn = (open_now or known or arns)[0]
    return arn, entries[arn]


def _snooze_length(duration: str | int | None) -> int:
    try:
        seconds = parse_duration(duration if duration is not None else "")
    except ValueError as error:
        raise CommandError(str(error)) from None
    if not 0 < seconds <= _LONGEST_SNOOZE:
        raise CommandError("a snooze lasts from 1s to 365d")
    return seconds
