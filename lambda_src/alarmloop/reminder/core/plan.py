"""What is due for an episode that is up to date: messages, or else chores, and when to wake."""

import math
from typing import NamedTuple

from alarmloop.durations import DAY, MINUTE
from alarmloop.reminder.core import chores, lifecycle, sends
from alarmloop.reminder.core.alarm import Observation, State
from alarmloop.reminder.core.chores import Chore
from alarmloop.reminder.core.episode import Episode, Stream
from alarmloop.reminder.core.pauses import Pause, find_pause
from alarmloop.reminder.core.policy import Destination, Policy, Rulebook
from alarmloop.reminder.core.sends import RETRY, Send, Turn

# How long a repeat waits for CloudWatch before it goes out unconfirmed.
PATIENCE = 5 * MINUTE
# How long after an episode's end a failing topic is still tried.
_PERSISTENCE = DAY


class Decision(NamedTuple):
    episode: Episode | None
    policy: Policy
    reason: str
    sends: tuple[Send, ...] = ()
    chores: tuple[Chore, ...] = ()  # Never together with sends, which they must not hold up.
    wake_at: float | None = None
    pause: Pause | None = None
    undecided: bool = False  # Record nothing, and bring the same wake-up again shortly.


def plan(
    episode: Episode, seen: Observation, policy: Policy, book: Rulebook, now: float
) -> Decision:
    if episode.done_at:
        return Decision(episode, policy, f"its last episode ended with {episode.state}")
    pause = find_pause(episode, seen, policy, now)
    streams = tuple(_without_moot(one, episode, pause, policy, book) for one in episode.streams)
    episode = episode._replace(streams=streams)
    if episode.firing:
        decision = _remind(episode, seen, policy, pause, now)
    else:
        decision = _wind_down(episode, policy, now)
    return decision if decision.sends else _with_chores(decision, seen, now)


def _without_moot(
    stream: Stream, episode: Episode, pause: Pause | None, policy: Policy, book: Rulebook
) -> Stream:
    """Forgets debts to a topic that a pause, a change of settings or time has made pointless."""
    wanted = any(one.topic == stream.topic for one in policy.destinations)
    reachable = any(one.topic == stream.topic for one in book.topics)
    audible = wanted and not pause and episode.state is not State.UNWATCHED
    hopeless = _is_hopeless(stream, episode)
    stream = stream._replace(
        owed=stream.owed and audible and not hopeless,
        awaits_ok=stream.awaits_ok and reachable and not hopeless,
    )

    has_news = stream.owed or (episode.firing and audible) or (episode.cleared and stream.awaits_ok)
    same_cap = stream.held_by_cap == book.messages_per_minute
    if stream.held_by_cap and not (has_news and same_cap):
        return stream._replace(held_by_cap=0, not_before=0)
    return stream


def _is_hopeless(stream: Stream, episode: Episode) -> bool:
    """Measured to the latest attempt, so that time in which nothing was tried does not count."""
    if not (episode.ended and episode.exit and stream.failing_since):
        return False
    return stream.not_before - max(stream.failing_since, episode.exit.at) > _PERSISTENCE


def _remind(
    episode: Episode, seen: Observation, policy: Policy, pause: Pause | None, now: float
) -> Decision:
    if not pause:
        episode = episode._replace(audible_at=sends.audible_from(episode, now))
    turns = [turn for turn in sends.schedule(episode, policy, now) if turn.due_at is not None]
    if not turns:
        return Decision(episode, policy, "the limit of notifications is reached", pause=pause)
    next_at = min(turn.ready_at for turn in turns)
    if pause:
        wake_at = _finite(max(next_at, pause.until))
        return Decision(episode, policy, f"paused: {pause.reason}", wake_at=wake_at, pause=pause)
    if next_at > now:
        reason = _why_delayed([turn.stream for turn in turns]) or "waiting for the next reminder"
        return Decision(episode, policy, reason, wake_at=next_at)

    ready = [turn for turn in turns if turn.ready_at <= now]
    if seen.confirms_alarm or all(turn.stream.owed for turn in ready):
        return _sending(episode, policy, [turn.send(now) for turn in ready])
    return _remind_blind(episode, seen, policy, ready, now)


def _remind_blind(
    episode: Episode, seen: Observation, policy: Policy, ready: list[Turn], now: float
) -> Decision:
    """CloudWatch has not confirmed the alarm. First notifications go; repeats wait a while."""
    blind_since = episode.blind_since or now
    episode, give_up_at = episode._replace(blind_since=blind_since), blind_since + PATIENCE
    if now < give_up_at:
        ready = [turn for turn in ready if turn.stream.owed]
    if ready:
        due = [turn.send(now, unconfirmed=not turn.stream.owed) for turn in ready]
        return _sending(episode, policy, due)
    cause = seen.errors.get("state", "it has not caught up with the event")
    wake_at = min(now + RETRY, give_up_at)
    return Decision(episode, policy, f"waiting for CloudWatch: {cause}", wake_at=wake_at)


def _wind_down(episode: Episode, policy: Policy, now: float) -> Decision:
    """The alarm has left ALARM. A topic may still be owed the entry, and after that the OK."""
    assert episode.left_at is not None
    ends_at = episode.left_at + policy.flap_window
    if policy.flap_window == 0 or now >= ends_at:
        episode = episode._replace(ended=True)

    turns = [turn for turn in sends.schedule(episode, policy, now) if turn.stream.owed]
    debts = [(turn.stream, turn.send(now)._replace(next_at=None)) for turn in turns]
    if episode.ended and not debts:
        episode = lifecycle.summarise(episode)
    if episode.cleared:
        episode = lifecycle.close_ops_item(episode)
        debts += [(one, _notice(one)) for one in episode.streams if one.awaits_ok and not one.owed]
    if due := [send for stream, send in debts if stream.not_before <= now]:
        return _sending(episode, policy, due)

    waiting = [stream for stream, _ in debts]
    times, reason = [one.not_before for one in waiting], f"it left ALARM for {episode.state}"
    if not episode.ended:
        times.append(ends_at)
        reason += ", within the flap window"
    wake_at = min(times, default=None)
    return Decision(episode, policy, _why_delayed(waiting) or reason, wake_at=wake_at)


def _notice(stream: Stream) -> Send:
    return Send(Destination(stream.topic, stream.format, notify_on_clear=True), "it has cleared")


def _sending(episode: Episode, policy: Policy, due: list[Send]) -> Decision:
    topics = {send.destination.topic for send in due}
    delay = _why_delayed([stream for stream in episode.streams if stream.topic in topics])
    return Decision(episode, policy, delay or f"a notification is due: {due[0].reason}", tuple(due))


def _with_chores(decision: Decision, seen: Observation, now: float) -> Decision:
    episode = decision.episode
    assert episode
    agenda = chores.agenda(episode, decision.policy, decision.pause)
    if not seen.confirms_alarm:
        # A message may go out unconfirmed, but nothing is opened or run on a guess.
        for chore in agenda.keys() & {Chore.OPEN_OPS_ITEM, Chore.START_RUNBOOK}:
            agenda[chore] = max(agenda[chore], now + MINUTE)
    wake_at = _finite(min([decision.wake_at or math.inf, *agenda.values()]))
    if episode.ended and wake_at is None and not _awaits_ok(episode):
        episode = episode._replace(done_at=now)
    due = tuple(chore for chore, at in agenda.items() if at <= now)
    return decision._replace(episode=episode, chores=due, wake_at=wake_at)


def _awaits_ok(episode: Episode) -> bool:
    item_is_open = episode.ops_item and episode.ops_item.id and not episode.cleared
    return bool(item_is_open) or any(stream.awaits_ok for stream in episode.streams)


def _why_delayed(streams: list[Stream]) -> str | None:
    for stream in streams:
        if stream.error:
            return f"sending to {stream.topic} failed and will be tried again: {stream.error}"
    return "held back by the cap on messages" if any(one.held_by_cap for one in streams) else None


def _finite(moment: float) -> float | None:
    return None if math.isinf(moment) else moment
