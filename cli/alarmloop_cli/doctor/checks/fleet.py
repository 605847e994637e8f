"""Instances that a stop would harm, that could not be stopped, or that could not start again."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from alarmloop.records import Json
from alarmloop.scaler.core.conditions import Condition, and_more
from alarmloop.scaler.core.diagnosis import find_guards
from alarmloop.scaler.core.fleet.model import Fleet, Instance, Phase, group_name
from alarmloop.scaler.core.fleet.tags import KEYS
from alarmloop.scaler.core.settings import Deployment, Mode, Settings
from alarmloop.scaler.core.signals.score import score
from alarmloop_cli.doctor.checks.function import SETTLES_IN
from alarmloop_cli.doctor.checks.keys import Key, unusable
from alarmloop_cli.doctor.checks.policies import allows
from alarmloop_cli.doctor.findings import Finding, Problem

_TAGS = (*KEYS, "alarmloop:fleet")  # The last is the module's default for fleet_tags.
_FOUND_BY_NO_CHECK = (
    Condition.ALL_UNHEALTHY,
    Condition.AT_MAXIMUM,
    Condition.NO_SPARES,
    Condition.SMALLEST_FILL,
    Condition.STARTS_FAILING,
    Condition.ZONE_FAILING,
)


class Balancing(NamedTuple):
    """How one of the fleet's target groups gets its traffic. None is unknown."""

    zones: Collection[str] | None = None
    by_load: bool | None = None  # An instance that answers sooner gets more.


class Survey(NamedTuple):
    """The fleet as a tick sees it, and what a tick learns only by failing. Most are by instance."""

    fleet: Fleet
    left_alone: Mapping[str, str]  # Why.
    tag_keys: Mapping[str, Collection[str]]
    public_addresses: Mapping[str, str]  # Those that are not Elastic IPs.
    unstoppable: Mapping[str, str]  # Why.
    stop_protected: Collection[str]
    standard_credits: Collection[str]
    without_agent: Collection[str]
    groups: Mapping[str, Balancing]
    keys: Sequence[tuple[Key, Sequence[str]]]  # Each with the instances whose volumes it encrypts.


def lacks_drain(settings: Settings, fleet: Fleet, now: float) -> bool:
    """Returns whether the scaler would never have proof that a stop is safe."""
    if settings.has_queue:  # It has its proof whenever the queue is empty.
        return False
    # Any of them may be started. In this phase, no passing guard can hide the lasting one.
    running = [instance._replace(state="running") for instance in fleet.instances]
    phases = {phase: running if phase is Phase.STOPPED else [] for phase in Phase}
    guards = find_guards(settings, Mode(0, None), fleet._replace(phases=phases), score([], 0), now)
    return any(guard.condition is Condition.UNDRAINED for guard in guards.by_instance.values())


def of_fleet(deployment: Deployment, survey: Survey, now: float) -> Iterator[Finding]:
    settings, fleet = deployment.settings, survey.fleet
    tags = ", ".join(map("=".join, deployment.fleet_tags.items()))
    if not fleet.instances:
        yield Problem.NO_INSTANCES.found(tags)
    if lacks_drain(settings, fleet, now):
        yield Problem.NO_DRAIN.found(tags)
    for arn in fleet.missing_groups:
        yield Problem.GROUP_MISSING.found(arn)
    for arn, group in survey.groups.items():
        if fleet.weights.mixed and group.by_load is False:
            types = ", ".join(sorted({instance.type for instance in fleet.instances}))
            yield Problem.EVEN_SPREAD.found(group_name(arn), types)
    for slot in settings.slots:
        if slot.head == "sqs" and slot.target.endswith(".fifo") and not settings.max_instances:
            yield Problem.FIFO_QUEUE.found(slot.target)
    for key, why in survey.left_alone.items():
        yield Problem.LEFT_ALONE.found(key, why)
    for instance in sorted(fleet.instances, key=lambda instance: instance.id):
        yield from _of_service(survey, instance, now)
        if not instance.protected:
            yield from _of_stop(survey, instance)


def of_memberships(fleet: Fleet) -> Iterator[Finding]:
    """Yields the running instances that an install would register in a further target group."""
    for instance in sorted(fleet.instances, key=lambda instance: instance.id):
        absent = [group_name(arn) for arn, state in instance.groups.items() if state == "absent"]
        if absent and instance.state == "running":
            yield Problem.JOINS_GROUP.found(instance.id, ", ".join(absent))


def of_keys(survey: Survey, refused: Collection[str], role: str | None) -> Iterator[Finding]:
    """`refused` are the keys that the role's own policy does not, or would not, allow."""
    for key, instance_ids in survey.keys:
        users = f"volumes of {and_more(instance_ids)}"
        yield from unusable(key, users)
        by_key = role and allows(key.policy or {}, frozenset({role}), "kms:CreateGrant")
        if key.id in refused and not by_key:
            yield Problem.VOLUME_KEY.found(key.id, f"it encrypts {users}")


def of_slots(status: Json) -> Iterator[Finding]:
    """Yields the slots in which the function itself sees nothing, by its reply to `status`."""
    guards = [guard for guard in status["scale_in_blocked_by"] if guard["code"] == "blind"]
    blind = {guard["reason"] for guard in guards}
    for slot in status["slots"]:
        is_ignored = slot["source"].startswith("alarmname:") and not slot["alarms"]
        if is_ignored or Condition.BLIND.found(slot["slot"], slot["note"]).words in blind:
            yield Problem.BLIND_SLOT.found(slot["source"], slot["note"])


def of_status(status: Json) -> Iterator[Finding]:
    """Yields the function's own problems that no other check covers, and a pause or a pin."""
    beginnings = tuple(condition.words.partition("{")[0] for condition in _FOUND_BY_NO_CHECK)
    for problem in status["problems"]:
        if problem.startswith(beginnings):
            yield Problem.SCALER_PROBLEM.found(status["name"], problem)
    for limit in status["limited_by"]:
        if limit["code"] in ("pause", "pin"):
            yield Problem.SCALER_PROBLEM.found(status["name"], limit["reason"])


def is_new(fleet: Fleet, now: float) -> bool:
    """Returns whether all that runs has only just been started, and may not have reported yet."""
    on = [instance for instance in fleet.instances if instance.state in ("pending", "running")]
    return bool(on) and all(now - instance.launched_at < SETTLES_IN for instance in on)


def _of_service(survey: Survey, instance: Instance, now: float) -> Iterator[Finding]:
    """Yields what keeps it from serving well."""
    key = instance.id
    for arn, group in survey.groups.items():
        if group.zones and instance.zone not in group.zones:
            yield Problem.ZONE_NOT_ENABLED.found(key, f"{instance.zone}, for {group_name(arn)}")
    if key in survey.without_agent and now - instance.launched_at > SETTLES_IN:
        yield Problem.NO_AGENT.found(key)
    if key in survey.standard_credits:
        yield Problem.CPU_CREDITS.found(key, instance.type)
    for words in instance.bad_tags:
        yield Problem.BAD_TAG.found(key, words)
    for tag in survey.tag_keys.get(key, ()):
        for meant in get_close_matches(tag.strip().lower(), _TAGS, n=1, cutoff=0.85):
            if meant != tag.strip().lower():
                yield Problem.BAD_TAG.found(key, f'"{tag}" is not "{meant}"')


def _of_stop(survey: Survey, instance: Instance) -> Iterator[Finding]:
    key, checks = instance.id, survey.fleet.checks
    if key in survey.unstoppable:
        yield Problem.UNSTOPPABLE.found(key, survey.unstoppable[key])
        return
    if key in survey.public_addresses:
        yield Problem.PUBLIC_ADDRESS.found(key, survey.public_addresses[key])
    if key in survey.stop_protected:
        yield Problem.STOP_PROTECTION.found(key)
    if instance.type in checks.types_with_disks:
        yield Problem.INSTANCE_STORE.found(key, instance.type)
    for balancers in (checks.other_groups, checks.classic_balancers):
        if key in balancers:
            yield Problem.OTHER_BALANCER.found(key, f"it is behind {balancers[key]}")
