"""Everything that can be wrong with a fleet, in one table.

A condition that blocks a scale-in is a guard. A condition that has lasted is a problem.
diagnosis.py finds the conditions that hold, and docs/limits.md is tested against the guards.
"""

import math
from collections.abc import Iterable, Mapping
from enum import Enum, IntEnum
from typing import NamedTuple

from alarmloop.durations import HOUR, MINUTE


class Blocks(IntEnum):
    """What a condition prevents. Each level includes those below it."""

    NOTHING = 0
    SCORE = 1  # A scale-in that the score asks for.
    PIN = 2  # A scale-in that a pin or max_instances asks for.
    DRAIN = 3  # The stop of an instance that is already draining, or is unhealthy.


class Patience(NamedTuple):
    """How long a condition may last before it is a problem."""

    seconds: float
    stalled: bool = False  # Only the time in which it holds up a scale-in counts.


NOTHING, SCORE, PIN, DRAIN = Blocks
AT_ONCE, NEVER = Patience(0), Patience(math.inf)
AFTER_15M, AFTER_2H = Patience(15 * MINUTE), Patience(2 * HOUR)
STALLED, STALLED_2H = Patience(0, stalled=True), Patience(2 * HOUR, stalled=True)


class Condition(Enum):
    """Each row has what it blocks, when it is a problem, and its words."""

    # fmt: off
    # Guards of the whole fleet.
    MAINTENANCE = DRAIN, NEVER, "a maintenance window is open"
    ALL_UNHEALTHY = DRAIN, AT_ONCE, "all instances look unhealthy at once, so none is stopped"
    READ_FAILED = DRAIN, AT_ONCE, "{} could not be read: {}"
    HOOKS_FAILING = PIN, AT_ONCE, "before_stop has failed on {} instances"
    OUT_OF_ROTATION = PIN, STALLED, "{} is not taking traffic from every target group{}"
    STARTING = SCORE, STALLED_2H, "instances are still on their way"
    NO_ALARM = SCORE, AT_ONCE, "no slot has an alarm"
    CPU_UNREAD = SCORE, AT_ONCE, "it is not known which instances are busy: {}"
    RATE_LIMIT = SCORE, NEVER, "at most {} are taken in ten minutes"
    BLIND = SCORE, AT_ONCE, "slot {}: {}"
    ALARMS_PENDING = SCORE, STALLED_2H, "slot {}: its alarms are not all in place yet"
    DATA_DUE = SCORE, STALLED_2H, "slot {}: its next datapoint is due"
    DATA_OUTDATED = SCORE, STALLED_2H, "slot {}: its data is older than the last change of size"
    DATA_SPARSE = SCORE, STALLED_2H, "slot {}: fresh data has come from only {} of {} instances"
    PAST_THRESHOLD = SCORE, STALLED_2H, (
        "slot {}: its metric is past the threshold, but not in ALARM"
    )
    CPU_CREDITS = SCORE, STALLED_2H, "slot {}: {} may be out of CPU credits"

    # Guards of one instance. Another may be stopped in its place.
    PROTECTED = DRAIN, NEVER, "it is tagged alarmloop:protected"
    OUTSIDE_START = DRAIN, NEVER, (
        "something else started, registered or deregistered it, so it is left on for {} more"
    )
    OTHER_GROUP = DRAIN, STALLED, (
        "it is in {}, which is not in target_group_arns and lacks the fleet's tags"
    )
    CLASSIC_BALANCER = DRAIN, STALLED, "it is behind {}, a Classic Load Balancer"
    ECS_NODE = DRAIN, STALLED, "it is a container instance of the ECS cluster {}"
    INSTANCE_STORE = DRAIN, STALLED, (
        "a stop would erase its instance-store disks, and allow_instance_store_loss is not set"
    )
    STOP_REFUSED = DRAIN, STALLED, "EC2 refused to stop it: {}"
    HOOK_REFUSED = DRAIN, AT_ONCE, "before_stop could not be sent to it: {}"
    UNDRAINED = DRAIN, STALLED, (
        "nothing shows that its work is done: set hooks.before_stop, "
        "or set allow_undrained_stops{}"
    )
    BUSY = SCORE, STALLED_2H, (
        "it is at {:.0f}% CPU, and no load balancer or hook lets its work finish"
    )
    CPU_PENDING = SCORE, STALLED_2H, "it has no CPU datapoint yet to show that it is idle"

    # Conditions that block nothing.
    NO_INSTANCES = NOTHING, AT_ONCE, (
        "no instance carries the fleet's tags, or all that do are excluded"
    )
    BAD_TAG = NOTHING, AT_ONCE, "{}: {}"
    GROUP_MISSING = NOTHING, AT_ONCE, "no target group of instances has the ARN {}"
    GROUP_EMPTIED = NOTHING, AT_ONCE, "most of the running instances are not in {}"
    NO_SPARES = NOTHING, AT_ONCE, "the fleet cannot grow: it needs {} more than can be started"
    SMALLEST_FILL = NOTHING, AT_ONCE, (
        "the fleet cannot grow: load is spread evenly, so its smallest instances fill first, "
        "and no larger one can be started: least outstanding requests would carry more"
    )
    AT_MAXIMUM = NOTHING, AT_ONCE, "the fleet cannot grow: max_instances is {}"
    STARTS_FAILING = NOTHING, AT_ONCE, "the fleet cannot grow: the last {} starts have failed"
    ZONE_FAILING = NOTHING, AT_ONCE, (
        "the fleet cannot grow: it can start instances only in {}, where they have lately failed"
    )
    HOOK_FAILED = NOTHING, AT_ONCE, "{} keeps running, as {}"
    STRANDED = NOTHING, AT_ONCE, "{} cannot serve, and is not stopped, as {}"
    SLOW_TO_LEAVE = NOTHING, AFTER_2H, "{} has been {} for over 2h"
    OUT_OF_CREDITS = NOTHING, AT_ONCE, (
        "slot {}: CPU credits have run out on {}, which counts as full: "
        "use unlimited mode, or a type that is not burstable"
    )
    ALARM_STUCK = NOTHING, AFTER_15M, "slot {} is stuck in ALARM on {}, which holds the fleet up"
    TOTAL_STUCK = NOTHING, AFTER_15M, (
        "slot {} stays in ALARM, though the fleet is large enough for its value: "
        "set PerInstance if it is a total, or Divider=1 if it is an average"
    )
    GROWTH_IN_VAIN = NOTHING, AFTER_15M, (
        "slot {} stays high although the fleet has grown from {} to {}: "
        "more instances do not seem to help"
    )
    RUNAWAY = NOTHING, AFTER_15M, (
        "slot {} stays high although the fleet has grown from {} to {}: "
        "either the load outruns it, or more instances do not help, as with a runaway process"
    )
    OVERLOADED = NOTHING, AFTER_15M, "slot {} has been past its threshold for over 15m"
    QUEUE_UNTAKEN = NOTHING, AFTER_15M, (
        "the workers are not taking the messages: {} waiting, {} in flight, {} serving"
    )
    OVERSIZED = NOTHING, AFTER_15M, "the fleet is over three times the {} that it needs ({}): {}"
    ALARM_REFUSED = NOTHING, AT_ONCE, "slot {}: no alarm was made: {}"
    CALL_FAILED = NOTHING, AT_ONCE, "{} could not be {}: {}"
    HEALTH_TOPIC = NOTHING, AT_ONCE, (
        "health alarms cannot reach a topic under alias/aws/sns: set health_topic_arn"
    )
    # fmt: on

    def __init__(self, blocks: Blocks, patience: Patience, words: str) -> None:
        self.blocks, self.patience, self.words = blocks, patience, words

    @property
    def code(self) -> str:
        return self.name.lower()

    def found(
        self, *details: object, instance: str = "", since: float = 0.0, error_code: str = ""
    ) -> "Finding":
        """Returns a finding of this condition, with `details` filled into its words."""
        return Finding(self, self.words.format(*details), instance, since, error_code)


class Finding(NamedTuple):
    """A condition that holds now."""

    condition: Condition
    words: str
    instance: str = ""  # Empty unless it is a condition of one instance.
    since: float = 0.0  # Where it is 0, `dated` fills in when the condition was first found.
    error_code: str = ""  # AWS's, where a call has failed.


def dated(
    findings: Iterable[Finding], found_at: Mapping[str, float], now: float
) -> tuple[list[Finding], dict[str, float]]:
    """Returns the findings, each with its age, and those ages by code for the next tick."""
    aged = [
        finding._replace(since=finding.since or found_at.get(finding.condition.code, now))
        for finding in findings
    ]
    return aged, {finding.condition.code: finding.since for finding in aged}


def and_more(instance_ids: Iterable[str]) -> str:
    first, *others = sorted(instance_ids)
    return f"{first} and {len(others)} more" if others else first


def problems(
    findings: Iterable[Finding], now: float, stalled_since: float | None = None
) -> list[str]:
    """Returns a line for each finding that has lasted.

    `stalled_since` is when the guards among them began to hold up a scale-in, if they do.
    A condition that many instances have gets one line, which names the first.
    """
    lines: dict[Condition | str, str] = {}
    for finding in findings:
        patience = finding.condition.patience
        since = stalled_since if patience.stalled else finding.since
        if since is not None and now - since >= patience.seconds:
            key = finding.condition if finding.instance else finding.words
            lines.setdefault(key, _line(finding))
    return list(lines.values())


def _line(finding: Finding) -> str:
    words = finding.words
    if finding.instance and finding.condition.blocks:
        words = f"{finding.instance} is kept, as {words}"
    return f"the fleet cannot scale in: {words}" if finding.condition.patience.stalled else words
