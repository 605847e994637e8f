"""What to do about one alarm now. Any wake-up may ask at any time, and gets the same answer.

First the episode is brought up to date with what was seen; then `plan` says what is due.
"""

from collections.abc import Mapping

from alarmloop.durations import MINUTE
from alarmloop.reminder.core import lifecycle, outbox, sends
from alarmloop.reminder.core.alarm import Observation, Snapshot, State, Transition, name_of
from alarmloop.reminder.core.answers import Answers
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.lifecycle import News
from alarmloop.reminder.core.pauses import with_answers
from alarmloop.reminder.core.plan import Decision, plan
from alarmloop.reminder.core.routes import Policy, Rulebook
from alarmloop.reminder.core.selectors import Verdict

# How long an entry waits for tags that say whether it is watched, and for those that only route it.
_WAIT_FOR_SELECTING_TAGS = 4 * MINUTE
_WAIT_FOR_ROUTING_TAGS = MINUTE
_WAIT_FOR_OUTBOX = 10  # For it to publish an episode's last message before the next one begins.


def decide(
    episode: Episode | None, answers: Answers, seen: Observation, book: Rulebook, now: float
) -> Decision:
    """After acting on a decision, ask again: one observation can hold several episodes."""
    tags = known_tags(episode, seen)
    policy, verdict = book.policy(seen.arn, tags), is_watched(episode, seen, book)
    if episode and episode.lease_until > now:
        return Decision(episode, policy, "a notification is being sent", undecided=True)
    changes = _changes(seen, verdict)
    if _waits_for_tags(verdict, policy, episode, changes, now):
        return Decision(episode, policy, "its tags could not be read", undecided=True)

    if episode:
        episode = with_answers(episode._replace(lease_until=0), answers)
    for snapshot in changes:
        change = snapshot.transition
        news = lifecycle.classify(episode, change, seen.read_at)
        if episode and news is News.ENTRY and not lifecycle.rejoins(episode, change, policy):
            episode = lifecycle.end_before(episode, change, policy)
            # A pager must hear the OK first, or it folds the new incident into the old.
            if (parting := plan(episode, answers, seen, policy, book, now)).sends:
                return parting
            if _just_queued(episode, now):
                return Decision(episode, policy, "a notification is being sent", undecided=True)
        episode = lifecycle.follow(episode, news, snapshot, seen, policy)
        if episode and snapshot.announced and change == episode.entry:
            episode = _with_announced(episode._replace(tags=tags), snapshot.announced, policy)

    if episode is None:
        return Decision(None, policy, _why_idle(seen, verdict))
    if episode.open and verdict.watched is False:
        episode = lifecycle.leave(episode, Transition(State.UNWATCHED, now, verdict.reason), policy)
    return plan(_refresh(episode, seen, tags, policy), answers, seen, policy, book, now)


def is_watched(episode: Episode | None, seen: Observation, book: Rulebook) -> Verdict:
    definition = (seen.current and seen.current.definition) or (episode and episode.definition)
    actions = definition.alarm_actions if definition else ()
    return book.selection.verdict(name_of(seen.arn), known_tags(episode, seen), actions)


def known_tags(episode: Episode | None, seen: Observation) -> dict[str, str] | None:
    """None if they cannot be read now, and never were."""
    if seen.tags is not None:
        return seen.tags
    stored = episode.tags if episode else None
    return stored if "tags" in seen.errors else stored or {}


def _waits_for_tags(
    verdict: Verdict, policy: Policy, episode: Episode | None, changes: list[Snapshot], now: float
) -> bool:
    entry = next((change for change in changes if change.in_alarm), None)
    if entry is None or (episode and episode.firing):
        return False
    if verdict.watched is None:
        return now < entry.transition.at + _WAIT_FOR_SELECTING_TAGS
    return policy.tags_unknown and now < entry.transition.at + _WAIT_FOR_ROUTING_TAGS


def _just_queued(episode: Episode, now: float) -> bool:
    times = (one.queued_at or 0 for one in episode.deliveries if one.queued)
    return now < max(times, default=0) + _WAIT_FOR_OUTBOX


def _with_announced(episode: Episode, announced: Mapping[str, float], policy: Policy) -> Episode:
    """Records the first notifications that went out while the ledger could not be reached."""
    told_at = sends.first_unpaused_at(episode, min(announced.values()))
    episode = episode._replace(first_unpaused_at=told_at)
    for one in sends.schedule(episode, policy, told_at):
        if not one.delivery.sent and (at := announced.get(one.destination.topic)):
            if one.destination.group_by is not None:  # It takes its place in the group.
                episode = outbox.queue(episode, one.send(at), at)
            episode = sends.delivered(episode, one.send(at), at)
    return episode


def _changes(seen: Observation, verdict: Verdict) -> list[Snapshot]:
    """In doubt, notify: an entry counts unless the alarm is surely not watched."""
    changes = filter(None, [*seen.events, seen.current])
    return [one for one in changes if verdict.watched is not False or not one.in_alarm]


def _refresh(
    episode: Episode, seen: Observation, tags: dict[str, str] | None, policy: Policy
) -> Episode:
    if episode.done_at:
        return episode
    if seen.current:
        definition = (seen.current.definition or episode.definition)._replace(
            # Only an event has these.
            propagated_tags=episode.definition.propagated_tags,
            propagated_tags_status=episode.definition.propagated_tags_status,
        )
        episode = episode._replace(definition=definition, unconfirmed_since=None)
    return episode._replace(
        tags=tags,
        route_unknown=policy.tags_unknown,
        tag_problems=policy.problems,
        ack_timeout=policy.ack_timeout,
    )


def _why_idle(seen: Observation, verdict: Verdict) -> str:
    if not verdict.watched:
        return f"not watched: {verdict.reason}"
    return "it is not in ALARM" if seen.current else "it has no episode, and could not be read"
