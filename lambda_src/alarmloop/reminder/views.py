"""A decision as the JSON that `alarmloop reminder status` and `why` print."""

import math

from alarmloop.reminder.core import chores, links, sends
from alarmloop.reminder.core.alarm import name_of, place_of
from alarmloop.reminder.core.episode import Episode, Summary
from alarmloop.reminder.core.plan import Decision
from alarmloop.reminder.core.policy import Policy
from alarmloop.runtime import Json


def alarm(arn: str) -> Json:
    place = place_of(arn)
    return {"alarm": name_of(arn), "arn": arn, "account": place.account, "region": place.region}


def episode_status(episode: Episode, decision: Decision, now: float) -> Json:
    turns = sends.schedule(episode, decision.policy, now)
    destinations = [_destination(turn, episode, decision, now) for turn in turns]
    times = [one["next_at"] for one in destinations if one["next_at"] is not None]
    answers = [answer._asdict() for answer in episode.answers]
    return alarm(episode.arn) | {
        "episode": episode.id,
        "state": episode.state,
        "started_at": episode.started_at,
        "ended_at": episode.left_at if episode.ended else None,
        "sent": episode.sent,
        "limit": decision.policy.limit,
        "next_at": min(times, default=None),
        "status": decision.reason,
        "paused": decision.pause.reason if decision.pause else None,
        "answer": answers[-1] if answers else None,
        "answers": answers,
        "destinations": destinations,
        "notes": [*chores.outcomes(episode), *decision.policy.problems],
        "console_url": links.console_link(episode.arn),
    }


def _destination(turn: sends.Turn, episode: Episode, decision: Decision, now: float) -> Json:
    next_at = max(turn.ready_at, now) if episode.firing or turn.stream.owed else math.inf
    if pause := decision.pause:
        next_at = max(next_at, math.inf if pause.in_cloudwatch else pause.until)
    return {
        "topic": turn.destination.topic,
        "format": turn.destination.format,
        "sent": turn.stream.sent,
        "limit": turn.limit,
        "last_sent_at": turn.stream.last_sent_at,
        "next_at": None if math.isinf(next_at) else next_at,
        "deferred": bool(turn.stream.held_by_cap),
        "error": turn.stream.error,
        "failing_since": turn.stream.failing_since,
    }


def policy(applied: Policy) -> Json:
    return {
        "sources": list(applied.sources),
        "interval": applied.interval,
        "limit": applied.limit,
        "backoff_factor": applied.backoff_factor,
        "max_interval": applied.max_interval,
        "flap_window": applied.flap_window,
        "skip_first": applied.skip_first,
        "destinations": [destination._asdict() for destination in applied.destinations],
        "problems": list(applied.problems),
    }


def past(summary: Summary) -> Json:
    fields = summary._asdict()
    return alarm(summary.arn) | {"episode": fields.pop("id")} | fields
