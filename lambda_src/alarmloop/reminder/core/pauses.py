"""The reasons to stay quiet about an alarm that is firing."""

import math
from typing import NamedTuple

from alarmloop.reminder.core.alarm import Observation
from alarmloop.reminder.core.answers import RECENT, Answer, Answers, Verb, acknowledgement
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.history import HistoryEntry
from alarmloop.reminder.core.routes import Policy
from alarmloop.reminder.core.silences import Silence
from alarmloop.windows import all_closed_at

_SHORTEST_RECHECK = 30
_LONGEST_CHAIN = 250  # Of pauses, end to end. Quiet hours that cover the whole week never end.


class Pause(NamedTuple):
    reason: str
    until: float  # When to look again; infinite for an acknowledgement that does not lapse.
    in_cloudwatch: bool = False  # Then only CloudWatch knows when it will lift.
    acknowledgement: Answer | None = None


def with_answers(episode: Episode, answers: Answers) -> Episode:
    """Logs every answer that is new, and keeps those that are to this episode."""
    new = {one for one in (*episode.answers, *answers.given) if one.at > episode.answers_logged_at}
    for answer in sorted(new, key=lambda one: one.at):
        episode = episode.logged(HistoryEntry.of(answer))._replace(answers_logged_at=answer.at)
        if answer.episode == episode.id and answer not in episode.answers:
            first_ack = episode.first_ack or (answer if answer.verb is Verb.ACK else None)
            recent = (*episode.answers, answer)[-RECENT:]
            episode = episode._replace(answers=recent, first_ack=first_ack)
    return episode


def with_silences(episode: Episode, answers: Answers, now: float) -> Episode:
    """Notes when a silence ends, early or on time, since what still fires is announced then."""
    spans = [
        (one.starts_at, one.until)
        for one in answers.silences
        if episode.open and one.until > now and one.selector.matches(episode.arn, episode.tags)
    ]
    if episode.next_silence and episode.next_silence not in spans:
        starts_at, until = episode.next_silence
        if starts_at <= now:
            episode = episode._replace(silence_ended_at=min(until, now))
    return episode._replace(next_silence=min(spans, key=lambda span: span[1], default=None))


def find_pause(
    episode: Episode, answers: Answers, seen: Observation, policy: Policy, now: float
) -> Pause | None:
    if pause := _planned_pause(episode, answers, policy, now):
        return pause
    if reason := paused_in_cloudwatch(episode, seen):
        # Often at first, when a composite's wait period is about to end. Later the sweep notices.
        recheck = min(policy.interval, max(_SHORTEST_RECHECK, episode.age(now) / 10))
        return Pause(reason, now + recheck, in_cloudwatch=True)
    return None


def next_unpaused(episode: Episode, answers: Answers, policy: Policy, moment: float) -> float:
    """The first time from `moment` on that no answer, silence or quiet hours hold. Or infinite."""
    for _ in range(_LONGEST_CHAIN):
        if math.isinf(moment) or not (pause := _planned_pause(episode, answers, policy, moment)):
            return moment
        moment = pause.until
    return math.inf


def silence_on(episode: Episode, answers: Answers, now: float) -> Silence | None:
    """Of the silences that hold it, a snooze included, the one that ends last."""
    silences = (*answers.silences, answers.snooze(now))
    holding = [one for one in silences if one and one.holds(episode.arn, episode.tags, now)]
    return max(holding, key=lambda one: one.until, default=None)


def _planned_pause(episode: Episode, answers: Answers, policy: Policy, now: float) -> Pause | None:
    if ack := acknowledgement(episode.answers, policy.ack_timeout, now):
        return Pause(f"acknowledged by {ack.by}", ack.until or math.inf, acknowledgement=ack)
    if silence := silence_on(episode, answers, now):
        return Pause(
            f"{'snoozed' if silence.snooze else 'silenced'} by {silence.by}", silence.until
        )
    if (quiet_until := all_closed_at(policy.quiet_hours, now)) > now:
        return Pause("in quiet hours", quiet_until)
    return None


def paused_in_cloudwatch(episode: Episode, seen: Observation) -> str | None:
    snapshot = seen.current
    if snapshot and not snapshot.actions_enabled:
        return "its actions are disabled"
    if not seen.confirms_alarm and any(
        delivery.first_send_pending for delivery in episode.deliveries
    ):
        # The entry is announced on its event's word, so the event says if it was suppressed.
        snapshot = next((one for one in seen.events if one.transition == episode.entry), None)
    if snapshot and snapshot.suppressed_by:
        return f"its actions are suppressed ({snapshot.suppressed_by})"
    return f'muted by the rule "{seen.muted_by}"' if seen.muted_by else None
