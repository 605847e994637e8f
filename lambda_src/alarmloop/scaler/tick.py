"""One tick: lease, observe, decide, act, report."""

import logging
from functools import partial
from typing import NamedTuple

from alarmloop import clock
from alarmloop.records import Json
from alarmloop.runtime import Context, deadline, emit_metrics
from alarmloop.scaler import act, history
from alarmloop.scaler.core import conditions, status
from alarmloop.scaler.core.decide import Decision, decide
from alarmloop.scaler.core.fleet.model import Phase
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.core.signals.definitions import slots_digest
from alarmloop.scaler.core.state import State
from alarmloop.scaler.observe import (
    Observation,
    SlotReads,
    read_fleet,
    read_slots,
    with_fresh_queues,
    with_stop_checks,
)
from alarmloop.scaler.services.dynamodb import LeaseError, Store, Stored

log = logging.getLogger(__name__)

MAX_FLEET = 2000  # With every slot in use, the state must still fit one DynamoDB item.

_LEASE_WAIT = 15
_KEEP_ALARMS_UNTIL = 20  # Seconds into a tick, after which alarms are left for the next.


class FleetTooLargeError(Exception):
    pass


class Assessment(NamedTuple):
    seen: Observation
    slots: SlotReads
    decision: Decision


def tick(deployment: Deployment, context: Context, alarmed_at: float | None = None) -> Json:
    """Returns a summary of what it did, or why it did not run.

    For an alarm it never waits, and does nothing if a tick has begun since, so storms are cheap.
    """
    store, owner = Store(deployment.table), context.aws_request_id
    # The lease outlasts the function's timeout, so two ticks cannot both be alive with one.
    until = deadline(context) + 1
    try:
        if alarmed_at is None:
            wait_for_lease(store, owner, until, _LEASE_WAIT)
        else:
            store.lease(owner, until, unless_ticked_since=alarmed_at)
        summary = _run(deployment, store, owner, store.read())
    except LeaseError:
        return {"ran": False, "reason": "another run holds the lock"}
    except Exception:
        store.release(owner)
        raise
    store.release(owner)
    return summary


def wait_for_lease(store: Store, owner: str, until: float, seconds: float) -> None:
    give_up_at = clock.now() + seconds
    while True:
        try:
            return store.lease(owner, until)
        except LeaseError:
            if clock.now() >= give_up_at:
                raise
            clock.sleep(1.5)


def assess(deployment: Deployment, stored: Stored, *, thorough: bool = False) -> Assessment:
    """Returns what is seen and decided now. Nothing is changed but the state in memory.

    `thorough` reads the checks before a stop even if no instance is to go.
    """
    settings, (state, override) = deployment.settings, stored
    state.use_slots(slots_digest(deployment))
    seen = read_fleet(deployment, state, override)
    if len(seen.hosts) > MAX_FLEET:
        raise FleetTooLargeError(
            f"{len(seen.hosts)} instances carry the fleet's tags, and the limit is {MAX_FLEET}"
        )
    state.ecs_nodes = seen.ecs_nodes
    state.zones = {}
    for instance, *_ in (*seen.hosts.values(), *seen.excluded):
        state.zones.setdefault(instance.zone, []).append(instance.id)
    if seen.groups:
        state.registrations = seen.groups.registrations
    slots = read_slots(deployment, state.signals, seen)

    def decide_on(seen: Observation, slots: SlotReads) -> Decision:
        signals, requests, _ = slots
        return decide(settings, seen.mode, seen.fleet, signals, requests, state.sizing, clock.now())

    decision = decide_on(seen, slots)
    if thorough or decision.needs_stop_checks:
        seen = with_stop_checks(settings, seen, with_cpu=decision.needs_stop_checks)
        slots = with_fresh_queues(slots)
        decision = decide_on(seen, slots)
    return Assessment(seen, slots, decision)


def _run(deployment: Deployment, store: Store, owner: str, stored: Stored) -> Json:
    state = stored.state
    seen, slots, decision = assess(deployment, stored)
    state.fleet, state.sizing = decision.fleet_memory, decision.sizing_memory
    state.signals, state.problems = slots.memory, []
    actions = decision.plan.actions
    history.add(deployment, state, seen.fleet.events, clock.now())
    history.add(deployment, state, history.without_repeats(deployment, state, actions), clock.now())

    failed_calls = act.cancel_hooks(deployment, state)
    if actions and not deployment.settings.observe_only:
        actor = act.Actor(deployment, state, seen, save=partial(store.save, owner, state))
        failed_calls += actor.carry_out(actions)
    failed_calls += history.flush(deployment, state, store)
    records = state.fleet.records
    serving = [
        instance for instance in seen.fleet.serving if records[instance.id].phase is Phase.SERVING
    ]
    failed_calls += act.keep_alarms(deployment, state, serving, seen.now + _KEEP_ALARMS_UNTIL)
    state.problems, state.ticked_at = conditions.problems(failed_calls, seen.now), seen.now
    store.save(owner, state)

    problems = [*decision.problems, *state.problems]
    for problem in problems:
        log.warning("%s", problem)
    summary = status.summary(decision)
    log.info("%(serving)d serving, %(wanted)d wanted: %(reason)s", summary)
    _emit(deployment.name, state, decision, len(serving), len(problems) - len(decision.mending))
    return {"ran": True, **summary, "problems": problems}


def _emit(name: str, state: State, decision: Decision, serving: int, problems: int) -> None:
    now, records = clock.now(), state.fleet.records.values()
    backed_off = [record for record in records if record.backoff_until > now]
    values = {
        "Score": decision.demand.score,
        "Serving": serving,
        "Wanted": decision.wanted,
        "FailedStarts": sum(record.failed_starts > 0 for record in backed_off),
        "Problems": problems,
    }
    emit_metrics({"Scaler": name}, values)
    for part in decision.demand.formula.slots:
        emit_metrics({"Scaler": name, "Slot": part.signal.slot.id}, {"Share": part.share})
