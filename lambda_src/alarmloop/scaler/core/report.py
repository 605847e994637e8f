"""What a tick answers: its decision as plain JSON, and what a person should look into."""

from collections.abc import Sequence
from typing import Any

from alarmloop.scaler.core.decide import Decision
from alarmloop.scaler.core.fleet import Fleet
from alarmloop.scaler.core.score import Score

Json = dict[str, Any]


def verdict(fleet: Fleet, decision: Decision) -> Json:
    return {
        "score": decision.advice.score,
        "formula_score": decision.score.total,
        "direction": decision.advice.direction,
        "serving": len(fleet.serving),
        "arriving": fleet.arriving,
        "wanted": decision.size,
        "reason": decision.reason,
        "actions": [
            {"action": one.kind.value, "instances": list(one.instances), "reason": one.reason}
            for one in decision.actions
        ],
    }


def problems(fleet: Fleet, score: Score, missing_groups: Sequence[str]) -> list[str]:
    found = [*fleet.faults]
    found += [f"no target group of instances has the ARN {arn}" for arn in missing_groups]
    if not fleet.records:
        found.append("no instance carries the fleet's tags")
    if fleet.all_unhealthy:
        found.append("all instances look unhealthy at once, so none is stopped")
    for part in score.slots:
        # With no instance serving, a per-instance slot has nothing to report on.
        if part.blind and (part.signal.alarms or part.signal.fault):
            found.append(f"slot {part.signal.slot.id}: {part.note}")
    if not any(part.signal.rule or part.blind for part in score.slots):
        found.append("no slot has an alarm")
    return found
