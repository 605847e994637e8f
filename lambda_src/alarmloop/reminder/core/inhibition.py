"""Which alarms hold back which others. A source is the cause, and its targets are the symptoms."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from alarmloop.durations import DAY, MINUTE
from alarmloop.reminder.core import holds
from alarmloop.reminder.core.alarm import Observation, Source, TagPairs, Ties
from alarmloop.reminder.core.answers import Answers
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.holds import Code, Subject
from alarmloop.reminder.core.routes import Policy
from alarmloop.reminder.core.selectors import Inhibition, Tags

_TIME_TO_FOLLOW = 5 * MINUTE  # For targets to clear, once their source has.
_LONGEST_HOLD = DAY  # A source that stays red must not hide its targets for good.
_MOST_SOURCES = 5  # That are read for one target. One is enough to hold it.
# Under these, a source is quiet though no person knows of it.
_UNHEARD = (
    Code.QUIET_HOURS,
    Code.ACTIONS_DISABLED,
    Code.SUPPRESSED,
    Code.MUTE_RULE,
    Code.TOO_BRIEF,
)


class Listed(NamedTuple):
    """An alarm in the list of sources, or in that of targets. Its episode has the last word."""

    arn: str
    tags: TagPairs  # Not its ties, which an apply could put out of date.
    until: float


class _Tied(NamedTuple):
    arn: str
    ties: Ties
    until: float


def ties_of(rules: Sequence[Inhibition], arn: str, tags: Tags | None) -> Ties:
    """Returns none that depend on a tag which is missing, or cannot be read."""
    source_of, target_of = set(), set()
    for index, rule in enumerate(rules):
        is_source, is_target = rule.source.matches(arn, tags), rule.target.matches(arn, tags)
        if (is_source or is_target) and all(map((tags or {}).get, rule.equal)):
            equal = (f" {name}={(tags or {})[name]!r}" for name in rule.equal)
            key = f"inhibitions[{index}]{''.join(equal)}"
            source_of |= {key} if is_source else set()
            target_of |= {key} if is_target else set()
    return Ties(frozenset(source_of), frozenset(target_of))


def as_source(episode: Episode, words: str = "") -> Source:
    left_at = episode.left_at or (episode.exit and episode.exit.at)
    # Counted over its recent firings, or one that flaps could hold for ever.
    until = (episode.first_fired_at or episode.started_at) + _LONGEST_HOLD
    until = min(until, left_at + _TIME_TO_FOLLOW) if left_at else until
    return Source(episode.arn, until, left_at, words)


def handling(episode: Episode, answers: Answers, policy: Policy, now: float) -> str | None:
    """Returns who has a source, in words. None if nobody does, and then it holds nothing."""
    if pause := holds.first(holds.pauses(Subject.of(episode, answers, policy, now), now)):
        # The command records a caller's ARN, which ends with the person's name.
        return None if pause.code in _UNHEARD else re.sub(r"arn:\S*/", "", pause.words)
    if not episode.sent and now < episode.notify_at(policy.notify_after):
        return None
    return f"routed to {policy.destinations[0].topic.rpartition(':')[2]}, and not acknowledged"


def listed_as_source(episode: Episode) -> Listed:
    return Listed(episode.arn, _tags(episode), as_source(episode).until)


def listed_as_target(episode: Episode) -> Listed:
    return Listed(episode.arn, _tags(episode), math.inf if episode.open else episode.left_at or 0)


def _tags(episode: Episode) -> TagPairs:
    return tuple(sorted((episode.tags or {}).items()))


class Index:
    """Alarms that are listed now, by the keys that tie them."""

    def __init__(self, listed: Iterable[Listed], rules: Sequence[Inhibition], now: float) -> None:
        self._sources: dict[str, list[_Tied]] = defaultdict(list)
        self._targets: dict[str, list[_Tied]] = defaultdict(list)
        self._leads_to: dict[str, set[str]] = defaultdict(set)
        for arn, tags, until in listed:
            alarm = _Tied(arn, ties_of(rules, arn, dict(tags)) if until > now else Ties(), until)
            for key in alarm.ties.source_of:
                self._sources[key].append(alarm)
            for key in alarm.ties.target_of:
                self._targets[key].append(alarm)
                self._leads_to[key] |= alarm.ties.source_of

    def holds(self, source: Ties, target: Ties) -> bool:
        """Returns False for alarms in a circle, even of one or two, since nobody would be told."""
        if source.source_of.isdisjoint(target.target_of):
            return False
        reached, ahead = set[str](), set(target.source_of)
        while ahead:
            reached |= ahead
            ahead = {key for last in ahead for key in self._leads_to.get(last, ())} - reached
        return reached.isdisjoint(source.target_of)

    def sources_of(self, target: Ties) -> list[str]:
        """Returns their ARNs, the one that can hold for longest first."""
        tied = {alarm for key in target.target_of for alarm in self._sources[key]}
        ranked = sorted(tied, key=lambda alarm: (-alarm.until, alarm.arn))
        return [alarm.arn for alarm in ranked if self.holds(alarm.ties, target)][:_MOST_SOURCES]

    def targets_of(self, source: Ties) -> list[str]:
        tied = {alarm for key in source.source_of for alarm in self._targets[key]}
        return sorted(alarm.arn for alarm in tied if self.holds(source, alarm.ties))


def with_holder(
    episode: Episode, seen: Observation, rules: Sequence[Inhibition], now: float
) -> Episode:
    ties = ties_of(rules, episode.arn, episode.tags)
    held_by = episode.held_by if seen.sources is None else _holder(episode, seen.sources, now)
    return episode._replace(ties=ties, held_by=held_by if ties.target_of else None)


def _holder(episode: Episode, sources: Sequence[Source], now: float) -> Source | None:
    """Returns the oldest source that is firing, which is likeliest the cause, or else the last."""
    # Just after a retag, it may still be listed as its own source.
    holding = [source for source in sources if now < source.until and source.arn != episode.arn]
    if firing := [source for source in holding if not source.left_at]:
        return min(firing, key=lambda source: source.until)
    # An alarm that fires after its source has cleared is no symptom of it.
    cleared = (source for source in holding if episode.entry.at < (source.left_at or 0))
    return max(cleared, key=lambda source: source.until, default=None)
