"""One tick: lease, observe, decide, act, report."""

import logging
from functools import partial
from typing import NamedTuple

from alarmloop import clock
from alarmloop.records import Json
from alarmloop.runtime import Context, emit_metrics
from alarmloop.scaler import history
from alarmloop.scaler.act import Actor
from alarmloop.scaler.core import slot_status, status
from alarmloop.scaler.core.decide import Decision, decide
from alarmloop.scaler.core.definitions import slots_digest
from alarmloop.scaler.core.fleet import ActionKind, Phase
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.core.sizing_memory import SizingMemory
from alarmloop.scaler.core.state import State
from alarmloop.scaler.observe.fleet import Observation, read_fleet, with_stop_checks
from alarmloop.scaler.observe.slots import SlotReads, keep_alarms, read_slots
from alarmloop.scaler.services.dynamodb import LeaseError, Store, Stored

log = logging.getLogger(__name__)

MAX_FLEET = 2000  # With every slot in use, the state must still fit one DynamoDB item.

_LEASE_WAIT = 15
_KEEP_ALARMS_UNTIL = 20  # Seconds into a tick, after which alarms are left for the next.
_TOWARDS_A_STOP = (ActionKind.DRAIN, ActionKind.BEFORE_STOP, ActionKind.STOP)


class FleetTooLargeError(Exception):
    pass


class Assessment(NamedTuple):
    seen: Observation
    slots: SlotReads
    decision: Decision
    problems: list[str]


def tick(deployment: Deployment, context: Context, alarmed_at: float | None = None) -> Json:
    """For an alarm it never waits, and does nothing if a tick has begun since: storms are cheap."""
    store, owner = Store(deployment.table), context.aws_request_id
    # The lease outlasts the function's timeout, so two ticks cannot both be alive with one.
    until = clock.now() + context.get_remaining_time_in_millis() / 1000 + 1
    try:
        if alarmed_at is None:
            wait_for_lease(store, owner, until, _LEASE_WAIT)
        else:
            store.lease(owner, until, unless_ticked_since=alarmed_at)
        answer = _run(deployment, store, owner, store.read())
    except LeaseError:
        return {"ran": False, "reason": "another run holds the lock"}
    except Exception:
        store.release(owner)
        raise
    store.release(owner)
    return answer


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
    """Observes and decides. Nothing is changed but the state in memory."""
    state, override = stored
    seen = read_fleet(deployment, state)
    if len(seen.hosts) > MAX_FLEET:
        raise FleetTooLargeError(
            f"{len(seen.hosts)} instances carry the fleet's tags, and the limit is {MAX_FLEET}"
        )
    state.ecs_nodes = seen.ecs_nodes
    if seen.groups:
        state.registrations = seen.groups.registrations
    slots = read_slots(deployment, state.signals, seen)
    if state.slots_digest != (current := slots_digest(deployment)):
        # Other slots measure load on another scale, so the past would mislead the forecast.
        state.slots_digest, state.sizing = current, SizingMemory()

    def decision() -> Decision:
        return decide(
            deployment.settings,
            seen.fleet,
            slots.signals,
            state.sizing,
            clock.now(),
            override,
            slots.requests,
        )

    made = decision()
    leaving = any(action.kind in _TOWARDS_A_STOP for action in made.actions)
    if thorough or leaving:
        seen = with_stop_checks(deployment.settings, seen, with_cpu=leaving)
        made = decision()
    missing_groups = seen.groups.not_found if seen.groups else ()
    problems = status.problems(deployment.settings, seen.fleet, made, missing_groups, clock.now())
    problems += slot_status.problems(made.score) + slots.problems
    return Assessment(seen, slots, made, problems)


def _run(deployment: Deployment, store: Store, owner: str, stored: Stored) -> Json:
    state = stored.state
    seen, slots, decision, found = assess(deployment, stored)
    state.fleet, state.sizing = decision.memory, decision.advice.memory
    state.signals = slots.memory
    reported = [*seen.fleet.events, *history.without_repeats(state, decision.actions)]
    history.add(deployment, state, reported, clock.now())

    state.problems = []
    if decision.actions and not deployment.settings.observe_only:
        actor = Actor(deployment, state, seen, save=partial(store.save, owner, state))
        actor.carry_out(decision.actions)
        state.problems += actor.problems

    serving = [key for key, one in state.fleet.records.items() if one.phase is Phase.SERVING]
    state.problems += history.flush(deployment, state, store)
    until = seen.now + _KEEP_ALARMS_UNTIL
    state.signals, alarm_problems = keep_alarms(deployment, slots, seen, serving, until)
    state.problems += alarm_problems
    state.ticked_at = seen.now
    store.save(owner, state)

    problems = found + state.problems
    for problem in problems:
        log.warning("%s", problem)
    log.info("%d serving, %d wanted: %s", len(seen.fleet.serving), decision.size, decision.reason)
    _emit(deployment.name, state, decision, len(serving), len(problems))
    return {"ran": True, **status.summary(seen.fleet, decision), "problems": problems}


def _emit(name: str, state: State, decision: Decision, serving: int, problems: int) -> None:
    now, records = clock.now(), state.fleet.records.values()
    values = {
        "Score": decision.advice.score,
        "Serving": serving,
        "Wanted": decision.size,
        "FailedStarts": sum(bool(one.failures) and one.backoff_until > now for one in records),
        "Problems": problems,
    }
    emit_metrics({"Scaler": name}, values)
    for part in decision.score.slots:
        emit_metrics({"Scaler": name, "Slot": part.signal.slot.id}, {"Share": part.share})
