"""The decision, the problems and each instance, as a tick and `scaler status` report them."""

from collections.abc import Sequence

from alarmloop.durations import format_duration
from alarmloop.records import Json
from alarmloop.scaler.core import hooks
from alarmloop.scaler.core.actions import emptied_groups
from alarmloop.scaler.core.decide import Decision
from alarmloop.scaler.core.fleet import Fleet, Instance, InstanceRecord, Phase
from alarmloop.scaler.core.guards import Guard
from alarmloop.scaler.core.scale_in import instance_block
from alarmloop.scaler.core.settings import Settings
from alarmloop.scaler.core.transitions import group_name

# What an instance of that phase waits to be, in each target group.
_AWAITED = {Phase.WARMING: "ready", Phase.DRAINING: "absent", Phase.RETIRING: "absent"}


def summary(fleet: Fleet, decision: Decision) -> Json:
    return {
        "score": decision.advice.score,
        "formula_score": decision.score.total,
        "direction": decision.advice.direction,
        "serving": len(fleet.serving),
        "arriving": fleet.arriving,
        "wanted": decision.size,
        "reason": decision.reason,
        "scale_in_blocked_by": [
            {"code": block.guard.name.lower(), "reason": block.text} for block in decision.blocks
        ],
        "actions": [
            {"action": one.kind.value, "instances": list(one.instances), "reason": one.reason}
            for one in decision.actions
        ],
    }


def problems(
    settings: Settings, fleet: Fleet, decision: Decision, missing_groups: Sequence[str], now: float
) -> list[str]:
    found = [fault.text for fault in (*fleet.faults, *fleet.checks.faults)]
    found += [f"no target group of instances has the ARN {arn}" for arn in missing_groups]
    found += [
        f"most of the running instances are not in {group_name(group)}"
        for group in emptied_groups(fleet, now)
    ]
    if not fleet.records:
        found.append("no instance carries the fleet's tags, or all that do are excluded")
    if fleet.memory.all_unhealthy:
        found.append("all instances look unhealthy at once, so none is stopped")
    if any(block.guard is Guard.NO_ALARM for block in decision.blocks):
        found.append(Guard.NO_ALARM.words)
    # One line for each kind of failure, however many instances have it.
    failed_hooks = {
        hooks.describe(record.hook): key
        for key, record in fleet.records.items()
        if record.hook and record.hook.keeps_running
    }
    found += [f"{key} keeps running, as {text}" for text, key in failed_hooks.items()]
    stranded = {
        block.guard: f"{one.id} cannot serve, and is not stopped, as {block.text}"
        for phase in (Phase.UNHEALTHY, Phase.RETIRING, Phase.FINISHING)
        for one in fleet.phases[phase]
        if (block := instance_block(settings, fleet, one, now))
        and block.guard not in (Guard.OUTSIDE_START, Guard.HOOK_REFUSED)
    }
    found += stranded.values()
    return list(dict.fromkeys([*found, *decision.problems]))


def instances(settings: Settings, fleet: Fleet, now: float) -> list[Json]:
    return [
        {
            "id": one.id,
            "zone": one.zone,
            "phase": phase.value,
            "since": _since(one, fleet.records[one.id], now),
            "note": _note(settings, fleet, one, now),
        }
        for phase, members in fleet.phases.items()
        for one in members
    ]


def excluded(instance: Instance, why: str) -> Json:
    return {
        "id": instance.id,
        "zone": instance.zone,
        "phase": "excluded",
        "since": None,
        "note": why,
    }


def _since(instance: Instance, record: InstanceRecord, now: float) -> float | None:
    if record.phase is Phase.WARMING and record.since > now:
        return instance.launched_at
    return record.since or None


def _note(settings: Settings, fleet: Fleet, instance: Instance, now: float) -> str:
    record = fleet.records[instance.id]
    notes = []
    if record.phase is Phase.STOPPED:
        left = record.backoff_until - now
        notes.append(
            (f"not tried again for {format_duration(left)}: " if left > 0 else "") + record.problem
        )
        if instance.unrouted:
            notes.append(f"a load balancer sends no traffic to {instance.zone}")
        elif instance.zone in fleet.memory.zones_failed_at:
            notes.append(f"instances have lately failed in {instance.zone}")
        return "; ".join(filter(None, notes))
    if record.phase is Phase.WARMING and record.since > now:
        return f"warm in {format_duration(record.since - now)}"
    if record.phase in (Phase.UNHEALTHY, Phase.RETIRING):
        notes.append(record.problem)
    elif record.hook and record.hook.state != "refused":
        notes.append(hooks.describe(record.hook))
    notes += [
        f"{membership} in {group_name(group) or 'its target groups'}"
        for group, membership in instance.groups.items()
        if membership != _AWAITED.get(record.phase, membership)
    ]
    if block := instance_block(settings, fleet, instance, now):
        notes.append(f"it is not stopped: {block.text}")
    return "; ".join(notes)
