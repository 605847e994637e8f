"""Episodes, silences and the history as the JSON that `alarmloop reminder` prints."""

import math

from alarmloop import records
from alarmloop.records import Json
from alarmloop.reminder.core import followups, links, pauses, sends
from alarmloop.reminder.core.alarm import name_of, place_of
from alarmloop.reminder.core.answers import Answers, acknowledgement
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.history import HistoryEntry, Summary
from alarmloop.reminder.core.pending import pending
from alarmloop.reminder.core.plan import Decision
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.core.silences import Silence


def header(settings: Settings, now: float) -> Json:
    return {"now": now, "has_members": bool(settings.members)}


def alarm(arn: str) -> Json:
    place = place_of(arn)
    return {"alarm": name_of(arn), "arn": arn, "account": place.account, "region": place.region}


def episode_status(episode: Episode, decision: Decision, now: float, answers: Answers) -> Json:
    times = _next_times(episode, answers, decision, now)
    destinations = [
        _destination(send, times.get(send.destination.topic))
        for send in sends.schedule(episode, decision.policy, now)
    ]
    given = [answer._asdict() for answer in episode.answers]
    ack = acknowledgement(episode.answers, decision.policy.ack_timeout, now)
    holding = pauses.silence_on(episode, answers, now)
    return alarm(episode.arn) | {
        "episode": episode.id,
        "state": episode.state,
        "data_lost": episode.data_lost,
        "started_at": episode.started_at,
        "ended_at": episode.left_at if episode.ended else None,
        "sent": episode.sent,
        "limit": decision.policy.limit,
        "next_at": min(times.values(), default=None),
        "status": decision.reason,
        "paused": decision.pause.reason if decision.pause else None,
        "answer": given[-1] if given else None,
        "answers": given,
        "acknowledgement": ack and ack._asdict(),
        "silence": holding and silence(holding),
        "destinations": destinations,
        "notes": [*followups.outcomes(episode), *decision.policy.problems],
        "console_url": links.console_link(episode.arn),
    }


def _next_times(
    episode: Episode, answers: Answers, decision: Decision, now: float
) -> dict[str, float]:
    """When each topic gets its next notification, for those where that is known."""
    if decision.pause and decision.pause.in_cloudwatch:
        return {}
    times = {}
    for send, due_at in pending(episode, decision.policy, None, now):
        if send.number:
            earliest = max(now, due_at, sends.delivery_to(episode, send.destination).not_before)
            times[send.destination.topic] = pauses.next_unpaused(
                episode, answers, decision.policy, earliest
            )
    return {topic: at for topic, at in times.items() if at < math.inf}


def _destination(send: sends.NextSend, next_at: float | None) -> Json:
    return {
        "topic": send.destination.topic,
        "format": send.destination.format,
        "sent": send.delivery.sent,
        "limit": send.limit,
        "last_sent_at": send.delivery.last_sent_at,
        "next_at": next_at,
        "deferred": bool(send.delivery.held_by_rate_limit),
        "error": send.delivery.error,
        "failing_since": send.delivery.failing_since,
    }


def past(summary: Summary) -> Json:
    fields = summary._asdict()
    return alarm(summary.arn) | {"episode": fields.pop("id")} | fields


def silence(made: Silence) -> Json:
    return {
        "id": made.id,
        "kind": "snooze" if made.snooze else "silence",
        "selector": records.plain(made.selector),
        "description": made.selector.describe(),
        "at": made.at,
        "by": made.by,
        "starts_at": made.starts_at or made.at,
        "until": made.until,
        "note": made.note,
    }


def history_entry(entry: HistoryEntry) -> Json:
    return entry._asdict() | {"silence": entry.silence and silence(entry.silence)}
