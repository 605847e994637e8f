"""One tick: lease, observe, decide, act, tidy up."""

import logging
from functools import partial
from typing import NamedTuple

from alarmloop import clock
from alarmloop.runtime import Context, Json, emit_metrics
from alarmloop.scaler.core import report
from alarmloop.scaler.core.decide import Decision, decide
from alarmloop.scaler.core.fleet import Kind, Phase
from alarmloop.scaler.core.sizing import SizingMemory
from alarmloop.scaler.core.state import State
from alarmloop.scaler.observe import Observation
from alarmloop.scaler.services import alarms, history
from alarmloop.scaler.services.definitions import slots_digest
from alarmloop.scaler.services.deployment import Deployment
from alarmloop.scaler.services.store import LeaseError, Store, Stored
from alarmloop.scaler.signals import Signals

log = logging.getLogger(__name__)

MAX_FLEET = 2000  # With every slot in use, the state must still fit one DynamoDB item.

_PATIENCE = 15
_TIDY_UNTIL = 20  # Seconds into a tick, after which alarms are left for the next.


class FleetTooLargeError(Exception):
    pass


class Assessment(NamedTuple):
    seen: Observation
    signals: Signals
    decision: Decision
    problems: list[str]


def tick(deployment: Deployment, context: Context, alarmed_at: float | None = None) -> Json:
    """For an alarm it never waits, and does nothing if a tick has begun since: storms are cheap."""
    store, owner = Store(deployment.table), context.aws_request_id
    # The lease outlasts the function's timeout, so two ticks cannot both be alive with one.
    until = clock.now() + context.get_remaining_time_in_millis() / 1000 + 1
    try:
        if alarmed_at is None:
            stored = wait_for_lease(store, owner, until, _PATIENCE)
        else:
            stored = store.lease(owner, until, unless_ticked_since=alarmed_at)
        return _run(deployment, store, owner, stored)
    except LeaseError:
        return {"ran": False, "reason": "another tick has it in hand"}
    except Exception:
        store.release(owner)
        raise


def wait_for_lease(store: Store, owner: str, until: float, patience: float) -> Stored:
    give_up_at = clock.now() + patience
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
    seen = Observation(deployment, state)
    if len(seen.hosts) > MAX_FLEET:
        raise FleetTooLargeError(
            f"{len(seen.hosts)} instances carry the fleet's tags, and the limit is {MAX_FLEET}"
        )
    signals = Signals(deployment, state, seen)
    if state.slots_digest != (current := slots_digest(deployment)):
        # Other slots measure load on another scale, so the past would mislead the forecast.
        state.slots_digest, state.sizing = current, SizingMemory()

    def decision() -> Decision:
        return decide(
            deployment.settings, seen.fleet, signals.all, state.sizing, clock.now(), override
        )

    made = decision()
    if thorough or any(action.kind in (Kind.DRAIN, Kind.STOP) for action in made.actions):
        seen.look_in_other_groups()
        made = decision()
    problems = report.problems(seen.fleet, made.score, seen.groups.not_found if seen.groups else ())
    return Assessment(seen, signals, made, problems)


def _run(deployment: Deployment, store: Store, owner: str, stored: Stored) -> Json:
    state = stored.state
    seen, signals, decision, unseen = assess(deployment, stored)
    state.roster, state.sizing = decision.roster, decision.advice.memory
    told = seen.fleet.news + history.without_repeats(state, decision.actions)
    history.note(deployment, state, told, clock.now())

    state.problems = []
    if decision.actions and not deployment.settings.observe_only:
        from alarmloop.scaler.act import Actor  # Most ticks have nothing to do, and start sooner.

        actor = Actor(deployment, state, seen, save=partial(store.save, owner, state))
        actor.carry_out(decision.actions)
        state.problems += actor.problems

    serving = [key for key, one in state.roster.records.items() if one.phase is Phase.SERVING]
    wanted = signals.wanted_alarms(serving)
    state.problems += [
        *history.tell(deployment, state, store),
        *alarms.reconcile(deployment.alarm_prefix, wanted, state.alarms, seen.now + _TIDY_UNTIL),
    ]
    state.ticked_at = seen.now
    store.save(owner, state, release=True)

    problems = unseen + state.problems
    for problem in problems:
        log.warning("%s", problem)
    log.info("%d serving, %d wanted: %s", len(seen.fleet.serving), decision.size, decision.reason)
    _emit(deployment.name, state, decision, len(serving), len(problems))
    return {"ran": True, **report.verdict(seen.fleet, decision), "problems": problems}


def _emit(name: str, state: State, decision: Decision, serving: int, problems: int) -> None:
    now, records = clock.now(), state.roster.records.values()
    values = {
        "Score": decision.advice.score,
        "Serving": serving,
        "FailedStarts": sum(bool(one.failures) and one.backoff_until > now for one in records),
        "Problems": problems,
    }
    emit_metrics({"Scaler": name}, values)
    for part in decision.score.slots:
        emit_metrics({"Scaler": name, "Slot": part.signal.slot.id}, {"Share": part.share})
