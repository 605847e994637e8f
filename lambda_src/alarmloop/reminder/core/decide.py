"""What to do about one alarm now. Any wake-up may ask at any time, and gets the same answer."""

import math
from dataclasses import dataclass, replace

from alarmloop.durations import DAY, MINUTE
from alarmloop.reminder.core import chores, lifecycle, sends
from alarmloop.reminder.core.alarm import Observation, Snapshot, State, Transition, name_of
from alarmloop.reminder.core.chores import Chore
from alarmloop.reminder.core.episode import Answer, Episode, Stream
from alarmloop.reminder.core.lifecycle import News
from alarmloop.reminder.core.pauses import Pause, find_pause
from alarmloop.reminder.core.policy import Destination, Policy, Rulebook, Verdict
from alarmloop.reminder.core.sends import RETRY, Send

# How long a repeat waits for CloudWatch before it goes out unconfirmed.
PATIENCE = 5 * MINUTE
# How long after an episode's end a failing topic is still tried.
PERSISTENCE = DAY


@dataclass(frozen=True, slots=True)
class Decision:
    episode: Episode | None
    policy: Policy
    reason: str
    sends: tuple[Send, ...] = ()
    chores: tuple[Chore, ...] = ()  # Never together with sends, which they must not hold up.
    wake_at: float | None = None
    pause: Pause | None = None
    undecided: bool = False  # Record nothing, and bring the same wake-up again shortly.


def known_tags(episode: Episode | None, seen: Observation) -> dict[str, str] | None:
    if seen.tags is not None:
        return seen.tags
    stored = episode.tags if episode else None
    return stored if "tags" in seen.errors else stored or {}


def decide(
    episode: Episode | None, answer: Answer | None, seen: Observation, book: Rulebook, now: float
) -> Decision:
    """After acting on a decision, ask again: one observation can hold several episodes."""
    name, tags = name_of(seen.arn), known_tags(episode, seen)
    policy, verdict = book.policy(name, tags), book.selection.verdict(name, tags)
    if episode and episode.lease_until > now:
        return Decision(episode, policy, "a notification is being sent", undecided=True)
    if _waits_for_tags(verdict, episode, seen, now):
        return Decision(episode, policy, verdict.reason, undecided=True)

    episode = episode and lifecycle.hear(replace(episode, lease_until=0), answer)
    for snapshot in _changes(seen, verdict):
        change = snapshot.transition
        news = lifecycle.classify(episode, change, seen.read_at)
        if episode and news is News.ENTRY and not lifecycle.rejoins(episode, change, policy):
            episode = lifecycle.end_before(episode, change)
            # A pager must hear the OK first, or it folds the new incident into the old.
            if (parting := _plan(episode, seen, policy, book, now)).sends:
                return parting
        episode = _apply(episode, news, snapshot, seen, policy)

    if episode and episode.firing and verdict.watched is False:
        episode = lifecycle.leave(episode, Transition(State.UNWATCHED, now, verdict.reason))
    if episode is None:
        return Decision(None, policy, _why_idle(seen, verdict))
    return _plan(_refresh(episode, seen, tags, policy), seen, policy, book, now)


def _why_idle(seen: Observation, verdict: Verdict) -> str:
    if not verdict.watched:
        return f"not watched: {verdict.reason}"
    return "it is not in ALARM" if seen.current else "it has no episode, and could not be read"


def _waits_for_tags(
    verdict: Verdict, episode: Episode | None, seen: Observation, now: float
) -> bool:
    if verdict.watched is not None or (episode and episode.firing):
        return False
    entries = [one.transition for one in seen.events if one.transition.state is State.ALARM]
    return bool(entries) and now < entries[0].at + PATIENCE


def _changes(seen: Observation, verdict: Verdict) -> list[Snapshot]:
    """An event opens an episode unless the alarm is surely not ours; a read, only if it is."""
    changes = [(event, verdict.watched is not False) for event in seen.events]
    changes += [(seen.current, verdict.watched is True)] if seen.current else []
    return [one for one, ours in changes if ours or one.transition.state is not State.ALARM]


def _apply(
    episode: Episode | None, news: News, snapshot: Snapshot, seen: Observation, policy: Policy
) -> Episode | None:
    if news is News.ENTRY:
        if episode and not episode.ended:
            return lifecycle.rejoin(episode, snapshot.transition)
        return lifecycle.begin(episode, snapshot, seen, policy)
    if episode and news is News.ORIGINAL:
        return replace(episode, entry=snapshot.transition)
    if episode and news is News.EXIT:
        return lifecycle.leave(episode, snapshot.transition)
    return episode


def _refresh(
    episode: Episode, seen: Observation, tags: dict[str, str] | None, policy: Policy
) -> Episode:
    if episode.done_at:
        return episode
    if seen.current:
        definition = seen.current.definition or episode.definition
        definition = replace(
            definition,
            propagated_tags=episode.definition.propagated_tags,
            propagated_tags_status=episode.definition.propagated_tags_status,
        )
        episode = replace(episode, definition=definition, blind_since=None)
    return replace(episode, tags=tags, reported=policy.problems)


def _plan(
    episode: Episode, seen: Observation, policy: Policy, book: Rulebook, now: float
) -> Decision:
    if episode.done_at:
        return Decision(episode, policy, f"its last episode ended with {episode.state}")
    pause = find_pause(episode, seen, policy, now)
    episode = _drop_moot(episode, pause, policy, book, now)
    if episode.firing:
        decision = _remind(episode, seen, policy, pause, now)
    else:
        decision = _wind_down(episode, policy, now)
    return decision if decision.sends else _add_chores(decision, seen, now)


def _drop_moot(
    episode: Episode, pause: Pause | None, policy: Policy, book: Rulebook, now: float
) -> Episode:
    """Forgets debts to topics that a pause, a change of settings or time has made pointless."""
    wanted = {destination.topic for destination in policy.destinations}
    reachable = {destination.topic for destination in book.topics}
    for stream in episode.streams:
        hopeless = _is_hopeless(episode, stream)
        unwanted = stream.topic not in wanted or episode.state is State.UNWATCHED
        owed = stream.owed and not (pause or hopeless or unwanted)
        awaits_ok = stream.awaits_ok and stream.topic in reachable and not hopeless
        reminding = episode.firing and not pause and not unwanted
        kept = replace(stream, owed=owed, awaits_ok=awaits_ok)
        in_line = owed or reminding or (awaits_ok and episode.cleared)
        if stream.held_by_cap and not (in_line and stream.held_by_cap == book.messages_per_minute):
            kept = replace(kept, held_by_cap=0, not_before=0)
        episode = episode.with_stream(kept)
    return episode


def _is_hopeless(episode: Episode, stream: Stream) -> bool:
    """Measured to the latest attempt, so that time in which nothing was tried does not count."""
    if not (episode.ended and episode.exit and stream.failing_since):
        return False
    return stream.not_before - max(stream.failing_since, episode.exit.at) > PERSISTENCE


def _remind(
    episode: Episode, seen: Observation, policy: Policy, pause: Pause | None, now: float
) -> Decision:
    if not pause:
        episode = replace(episode, audible_at=sends.audible_from(episode, now))
    turns = [turn for turn in sends.schedule(episode, policy, now) if turn.due_at is not None]
    if not turns:
        return Decision(episode, policy, "the limit of notifications is reached", pause=pause)
    next_at = min(turn.ready_at for turn in turns)
    if pause:
        wake_at = max(next_at, pause.until)
        reason = f"paused: {pause.reason}"
        return Decision(episode, policy, reason, wake_at=_finite(wake_at), pause=pause)
    if next_at > now:
        reason = _why_waiting([turn.stream for turn in turns]) or "waiting for the next reminder"
        return Decision(episode, policy, reason, wake_at=next_at)

    ready = [turn for turn in turns if turn.ready_at <= now]
    unconfirmed = not _confirmed(seen)
    if unconfirmed and not all(turn.stream.owed for turn in ready):
        blind_since = episode.blind_since or now
        episode = replace(episode, blind_since=blind_since)
        if now < blind_since + PATIENCE:
            ready = [turn for turn in ready if turn.stream.owed]
        if not ready:
            cause = seen.errors.get("state", "it has not caught up with the event")
            wake_at = min(now + RETRY, blind_since + PATIENCE)
            return Decision(episode, policy, f"waiting for CloudWatch: {cause}", wake_at=wake_at)
    due = tuple(turn.send(now, unconfirmed=unconfirmed and not turn.stream.owed) for turn in ready)
    return _sending(episode, policy, due)


def _wind_down(episode: Episode, policy: Policy, now: float) -> Decision:
    assert episode.left_at is not None
    ends_at = episode.left_at + policy.flap_window
    if policy.flap_window == 0 or now >= ends_at:
        episode = replace(episode, ended=True)

    turns = [turn for turn in sends.schedule(episode, policy, now) if turn.stream.owed]
    debts = [(turn.stream, replace(turn.send(now), next_at=None)) for turn in turns]
    if episode.ended and not debts:
        episode = lifecycle.summarise(episode)
    if episode.cleared:
        episode = lifecycle.close_ops_item(episode)
        debts += [(one, _notice(one)) for one in episode.streams if one.awaits_ok and not one.owed]

    if due := tuple(send for stream, send in debts if stream.not_before <= now):
        return _sending(episode, policy, due)
    times = [stream.not_before for stream, _ in debts] + ([] if episode.ended else [ends_at])
    reason = _why_waiting([stream for stream, _ in debts]) or (
        f"it left ALARM for {episode.state}" + ("" if episode.ended else ", within the flap window")
    )
    return Decision(episode, policy, reason, wake_at=min(times, default=None))


def _sending(episode: Episode, policy: Policy, due: tuple[Send, ...]) -> Decision:
    topics = {send.destination.topic for send in due}
    delayed = _why_waiting([stream for stream in episode.streams if stream.topic in topics])
    return Decision(episode, policy, delayed or f"a notification is due: {due[0].reason}", due)


def _notice(stream: Stream) -> Send:
    return Send(Destination(stream.topic, stream.format, notify_on_clear=True), "it has cleared")


def _add_chores(decision: Decision, seen: Observation, now: float) -> Decision:
    episode = decision.episode
    assert episode
    agenda = chores.agenda(episode, decision.policy, decision.pause)
    if not _confirmed(seen):
        # A message may go out unconfirmed, but nothing is opened or run on a guess.
        for chore in agenda.keys() & {Chore.OPEN_OPS_ITEM, Chore.START_RUNBOOK}:
            agenda[chore] = max(agenda[chore], now + MINUTE)
    wake_at = _finite(min([decision.wake_at or math.inf, *agenda.values()]))

    item = episode.ops_item
    open_item = item is not None and item.id is not None and not episode.cleared
    awaited = open_item or any(stream.awaits_ok for stream in episode.streams)
    if episode.ended and wake_at is None and not awaited:
        episode = replace(episode, done_at=now)
    due = tuple(chore for chore, at in agenda.items() if at <= now)
    return replace(decision, episode=episode, chores=due, wake_at=wake_at)


def _confirmed(seen: Observation) -> bool:
    return seen.current is not None and seen.current.transition.state is State.ALARM


def _why_waiting(streams: list[Stream]) -> str | None:
    for stream in streams:
        if stream.error:
            return f"sending to {stream.topic} failed and will be tried again: {stream.error}"
    return "held back by the cap on messages" if any(one.held_by_cap for one in streams) else None


def _finite(moment: float) -> float | None:
    return None if math.isinf(moment) else moment
