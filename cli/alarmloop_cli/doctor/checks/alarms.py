"""The alarms that the reminder watches, or that it would watch with `all_alarms`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from alarmloop.durations import DAY, format_duration
from alarmloop.reminder.core.alarm import Definition, Kind, Metric, State, name_of, place_of
from alarmloop.reminder.core.routes import Destination, Policy, Rule, Rulebook
from alarmloop.reminder.core.selectors import Selection, Selector, Tags
from alarmloop.reminder.core.setup import Setup, inputs_of
from alarmloop_cli.doctor.findings import Finding, Problem, aws_command

BEFORE_INSTALL = Rulebook(Selection(Selector(), Selector(), everything=True), Rule())

_LONG_IN_ALARM, _LONG_WITHOUT_DATA = 7 * DAY, 14 * DAY
_MISHAPS = re.compile(r"error|fail|fault|throttl|reject|exception|timeout|[45]xx", re.IGNORECASE)


class Alarm(NamedTuple):
    arn: str
    state: State
    since: float
    actions_enabled: bool
    definition: Definition
    tags: Tags | None = None  # None if they were not read.

    @property
    def name(self) -> str:
        return name_of(self.arn)

    @property
    def live_actions(self) -> tuple[str, ...]:
        return self.definition.alarm_actions if self.actions_enabled else ()


class ActionRun(NamedTuple):
    """One entry of CloudWatch's history of actions."""

    alarm: str
    target: str
    at: float
    error: str | None


def with_inputs(book: Rulebook, alarms: Sequence[Alarm]) -> Rulebook:
    """Returns the rulebook with what the sweep would learn of composites' inputs."""
    composites = [
        alarm
        for alarm in alarms
        if alarm.definition.kind is Kind.COMPOSITE and book.verdict(alarm.arn, alarm.tags).watched
    ]
    inputs = {
        place.label: inputs_of([a.definition for a in composites if place_of(a.arn) == place])
        for place in {place_of(alarm.arn) for alarm in composites}
    }
    return replace(book, setup=Setup(inputs=inputs))


def watched(book: Rulebook, alarms: Sequence[Alarm]) -> list[Alarm]:
    return [
        alarm for alarm in alarms if book.verdict(alarm.arn, alarm.tags, alarm.definition).watched
    ]


def of_unwatched(reminder: str, alarms: Sequence[Alarm]) -> Iterator[Finding]:
    """Yields a finding for a reminder that watches none of these, unless it could not."""
    if any(alarm.tags is not None and not alarm.name.startswith("alarmloop/") for alarm in alarms):
        yield Problem.NOTHING_WATCHED.found(reminder)


def of_states(book: Rulebook, alarms: Sequence[Alarm], now: float) -> Iterator[Finding]:
    """Yields what is wrong with these watched alarms, the longest standing first."""
    for alarm in sorted(alarms, key=lambda alarm: (alarm.since, alarm.arn)):
        age, is_input = now - alarm.since, book.setup.is_input(alarm.arn)
        would_notify = alarm.definition.alarm_actions or book.default.sns_topic_arn
        if not alarm.actions_enabled:
            # A composite's inputs are often disabled, so that only the composite notifies.
            if would_notify and not is_input:
                region, names = place_of(alarm.arn).region, [alarm.name]
                enable = aws_command("cloudwatch enable-alarm-actions", region, AlarmNames=names)
                yield Problem.ACTIONS_DISABLED.found(alarm.name, command=enable)
        elif alarm.state is State.ALARM and age > _LONG_IN_ALARM:
            yield Problem.LONG_IN_ALARM.found(alarm.name, f"for {format_duration(age)}")
        elif (
            alarm.state is State.NO_DATA
            and age > _LONG_WITHOUT_DATA
            and not _may_rest_without_data(alarm.definition)
        ):
            yield Problem.LONG_WITHOUT_DATA.found(alarm.name, f"for {format_duration(age)}")


def of_actions(alarms: Sequence[Alarm], runs: Iterable[ActionRun], now: float) -> Iterator[Finding]:
    """Yields each target whose last run failed. A later success shows that it has been mended."""
    in_use = {(alarm.name, target) for alarm in alarms for target in alarm.live_actions}
    oldest_first = sorted(runs, key=lambda run: run.at)
    last = {run.target: run for run in oldest_first if (run.alarm, run.target) in in_use}
    for target, run in sorted(last.items()):
        # A scaling policy fails as a matter of course, as when its group is at its limit.
        if run.error and ":scalingPolicy:" not in target:
            ago = format_duration(now - run.at)
            yield Problem.ACTION_FAILED.found(target, f"for {run.alarm}, {ago} ago: {run.error}")


def policies(book: Rulebook, alarms: Sequence[Alarm]) -> dict[str, Policy]:
    """Returns each watched alarm's policy by its ARN, unless its tags are unknown."""
    return {a.arn: book.policy(a.arn, a.tags) for a in alarms if a.tags is not None}


def of_routes(alarms: Sequence[Alarm], routes: Mapping[str, Policy]) -> Iterator[Finding]:
    for alarm in alarms:
        if policy := routes.get(alarm.arn):
            main = policy.destinations[0].topic
            if main in alarm.live_actions and not policy.skip_first:
                yield Problem.DOUBLED_ACTION.found(alarm.name, main)
            for words in policy.problems:
                yield Problem.BAD_TAG.found(alarm.name, words)


def of_spelling(book: Rulebook, alarms: Sequence[Alarm]) -> Iterator[Finding]:
    """Yields each alarm that would reach more people, were its tags spelt as in the settings."""
    selectors = [book.selection.include, *(rule.selector for rule in book.rules)]
    known = {pair for selector in selectors for pair in selector.tags.items()}
    spellings = {_folded(pair): pair for pair in sorted(known)}
    for alarm in alarms:
        tags = dict(alarm.tags or {})
        near = {
            pair: spellings[_folded(pair)]
            for pair in tags.items()
            if pair not in known and _folded(pair) in spellings
        }
        meant = dict(near.values())
        if near and _reaches_more(book, alarm, tags | meant, tags):
            words = (f'"{"=".join(pair)}" is not "{"=".join(near[pair])}"' for pair in near)
            retag = aws_command(
                "cloudwatch tag-resource",
                place_of(alarm.arn).region,
                ResourceARN=alarm.arn,
                Tags=[{"Key": key, "Value": value} for key, value in meant.items()],
            )
            yield Problem.TAG_NEARLY_MATCHES.found(alarm.name, ", ".join(words), retag)


def destinations(book: Rulebook, routes: Mapping[str, Policy]) -> set[Destination]:
    return {*book.topics, *(to for policy in routes.values() for to in policy.destinations)}


def _reaches_more(book: Rulebook, alarm: Alarm, meant: Tags, actual: Tags) -> bool:
    """Returns whether the tags that were meant would add a topic, or lift its quiet hours."""
    if not book.verdict(alarm.arn, meant, alarm.definition).watched:
        return False
    if not book.verdict(alarm.arn, actual, alarm.definition).watched:
        return True
    would, does = book.policy(alarm.arn, meant), book.policy(alarm.arn, actual)
    added = {to.topic for to in would.destinations} - {to.topic for to in does.destinations}
    return bool(added or (does.quiet_hours and not would.quiet_hours))


def _folded(pair: tuple[str, str]) -> tuple[str, ...]:
    return tuple(re.sub(r"[\s_-]", "", text.casefold()) for text in pair)


def _may_rest_without_data(definition: Definition) -> bool:
    """Returns whether it waits for something that is reported only when it happens."""
    metrics = [query.metric for query in definition.queries if query.metric]
    waits_for_more = not (definition.comparison or "").startswith("LessThan")
    return waits_for_more and (not metrics or any(map(_is_sparse, metrics)))


def _is_sparse(metric: Metric) -> bool:
    if metric.namespace == "AWS/EC2":  # A running instance always reports, even StatusCheckFailed.
        return False
    counts = metric.stat in ("Sum", "SampleCount") or bool(_MISHAPS.search(metric.name))
    return counts or metric.namespace == "AWS/SQS"  # A queue that is still reports nothing.
