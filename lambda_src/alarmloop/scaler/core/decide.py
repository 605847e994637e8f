"""One tick's decision: from the fleet and its signals to actions, each with its reason.

score -> demand -> recommendation -> limits -> actions -> problems
"""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from alarmloop.scaler.core import diagnosis
from alarmloop.scaler.core.conditions import Condition, Finding
from alarmloop.scaler.core.fleet import outcomes
from alarmloop.scaler.core.fleet.actions import Goal, Guards, Plan, plan
from alarmloop.scaler.core.fleet.model import ActionKind, Fleet, FleetMemory
from alarmloop.scaler.core.settings import Mode, Settings
from alarmloop.scaler.core.signals.score import Signal, score
from alarmloop.scaler.core.sizing import limits
from alarmloop.scaler.core.sizing.demand import Capacity, Demand, SizingMemory, assess_demand
from alarmloop.scaler.core.sizing.limits import Applied, Size
from alarmloop.scaler.core.sizing.recommend import recommend
from alarmloop.scaler.core.sizing.requests import RequestCounts


class Decision(NamedTuple):
    demand: Demand
    wanted: int  # How many instances should serve or be on their way.
    limits: Sequence[Applied]  # Those that had a say, in order of precedence.
    guards: Guards
    plan: Plan
    problems: Sequence[str]
    fleet_memory: FleetMemory  # To be stored before any action is carried out.
    sizing_memory: SizingMemory

    @property
    def needs_stop_checks(self) -> bool:
        """It takes an instance towards a stop, so it holds only if made with Fleet.checks read."""
        return self.plan.includes(ActionKind.DRAIN, ActionKind.BEFORE_STOP, ActionKind.STOP)


def decide(
    settings: Settings,
    mode: Mode,
    fleet: Fleet,
    signals: Sequence[Signal],
    requests: RequestCounts,
    memory: SizingMemory,
    now: float,
) -> Decision:
    # Each instance is one unit of capacity, both here and where the two lists of limits meet.
    capacity = Capacity(len(fleet.serving), fleet.arriving, median(fleet.memory.boot_times or [0]))
    formula = score(signals, len(fleet.serving))
    demand, recent, memory = assess_demand(
        settings, formula, requests, capacity, fleet.recent, memory, now
    )
    fleet = fleet._replace(memory=fleet.memory._replace(recent=recent))
    guards = diagnosis.find_guards(settings, mode, fleet, formula, now)

    advice = recommend(settings, demand, capacity, recent, memory)
    wanted = (
        Size(advice.capacity)
        .within(limits.on_capacity(settings, demand, advice.basis, capacity, recent, memory, now))
        .within(limits.on_instances(settings, mode, demand, fleet, guards, now))
    )
    step = Size(wanted.value).within(limits.on_step(settings, fleet, guards))
    decisive = [limit.words for limit in (*wanted.applied[-1:], *step.applied[-1:])]
    reason = "; ".join(dict.fromkeys(filter(None, [demand.reason, advice.reason, *decisive])))
    planned = plan(settings, mode, fleet, Goal(wanted.value, step.value, reason), guards, now)

    guards = _with_rate_limit(guards, wanted)
    stall = None
    if diagnosis.would_shrink(settings, mode, fleet, demand, wanted):
        stall = diagnosis.follow_stall(settings, fleet, guards, planned, now)
    findings = [
        *guards.of_fleet,
        *diagnosis.of_fleet(fleet, guards, formula, now),
        *diagnosis.of_departures(settings, mode, fleet, guards),
        *diagnosis.of_demand(mode, demand, memory, now),
        *diagnosis.of_growth(mode, fleet, wanted, planned),
    ]

    if mode.pause or settings.observe_only:
        fleet_memory = outcomes.withheld(settings, fleet, now)
    else:
        fleet_memory = outcomes.intended(settings, fleet.memory, planned.actions, now)
    return Decision(
        demand=demand,
        wanted=wanted.value,
        limits=(*wanted.applied, *step.applied),
        guards=guards,
        plan=planned,
        problems=diagnosis.lasting(findings, stall, now),
        fleet_memory=fleet_memory._replace(stall=stall),
        sizing_memory=memory,
    )


def _with_rate_limit(guards: Guards, wanted: Size) -> Guards:
    """Returns the guards with the rate limit among them if it applied, as `status` lists it."""
    if limit := wanted.limited_by("rate_limit"):
        finding = Finding(Condition.RATE_LIMIT, limit.words)
        return guards._replace(of_fleet=[*guards.of_fleet, finding])
    return guards
