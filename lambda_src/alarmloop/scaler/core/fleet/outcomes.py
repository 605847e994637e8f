"""What a tick's actions do to the records: the intent before each call, and the result after it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from alarmloop.scaler.core.fleet import hooks, phases, selection
from alarmloop.scaler.core.fleet.actions import needs_registering
from alarmloop.scaler.core.fleet.model import (
    Action,
    ActionKind,
    Event,
    EventKind,
    Failure,
    Fleet,
    FleetMemory,
    InstanceRecord,
    Phase,
    Records,
)
from alarmloop.scaler.core.settings import Settings

# After these, it is not known what became of the request. The next tick will see.
_UNCLEAR = {"IncorrectInstanceState", "InternalError", "InternalFailure", "Server.InternalError"}
# These are about the role or the account, so another instance would fare no better.
_ACCOUNT_WIDE = {
    "AccessDenied",
    "AuthFailure",
    "Blocked",
    "ExpiredToken",
    "InstanceLimitExceeded",
    "MaxSpotInstanceCountExceeded",
    "PendingVerification",
    "RequestExpired",
    "UnauthorizedOperation",
    "VcpuLimitExceeded",
}
# These say that the instance itself cannot be stopped: protected, one-time Spot, instance store.
_UNSTOPPABLE = {"IncorrectSpotRequestState", "OperationNotPermitted", "UnsupportedOperation"}

Failures = Mapping[str, Failure]  # By instance id.


class Outcome(NamedTuple):
    """What follows from AWS's answers to one kind of call."""

    records: Records  # Only those that change.
    events: Sequence[Event]
    unresolved: Failures  # Those that nothing makes up for, so that they are a problem.


def intended(
    settings: Settings, memory: FleetMemory, actions: Sequence[Action], now: float
) -> FleetMemory:
    """Returns the memory to store before the actions are carried out."""
    if not actions:
        return memory
    records = dict(memory.records)
    for action in actions:
        for key in action.instances:
            records[key] = phases.after_action(settings, records[key], action.kind, now)
    serving = sum(record.phase is Phase.SERVING for record in records.values())
    return memory._replace(records=records, recent=memory.recent.with_size(serving, now))


def withheld(settings: Settings, fleet: Fleet, now: float) -> FleetMemory:
    """Returns the memory to store when nothing may be done.

    Waiting for the scaler is no instance's fault, so a warm one's time to join begins again.
    """
    records = dict(fleet.records)
    for instance in fleet.phases[Phase.WARMING]:
        record = records[instance.id]
        needs_hook = record.awaits_before_serving and record.warm_at <= now
        if needs_hook or needs_registering(instance, record, now):
            # An observer's before_serving would be due for ever, and the instance never count.
            never_sent = settings.observe_only and record.hook and record.hook.state == "due"
            hook = None if never_sent else record.hook
            records[instance.id] = record._replace(warm_at=now, started_at=0.0, hook=hook)
    return fleet.memory._replace(records=records)


def of_starts(before: Records, records: Records, failures: Failures, now: float) -> Outcome:
    """Backs off each instance that is itself to blame. The others stay booting, to be tried again.

    `before` is from before this tick's intents were stored.
    """
    blameless = _UNCLEAR | _ACCOUNT_WIDE
    refused = {key: failure for key, failure in failures.items() if failure.code not in blameless}
    backed_off = {
        key: phases.after_failed_start(records[key], failure, now)
        for key, failure in refused.items()
    }
    # No read can lag behind a call that was denied, so a repeated one prolongs no wait.
    unchanged = {
        key: before[key] for key in denials(failures) if before[key].phase is Phase.BOOTING
    }
    events = _events(EventKind.START_FAILED, refused)
    return Outcome(backed_off | unchanged, events, _without(failures, refused))


def denials(failures: Failures) -> dict[str, Failure]:
    """Returns the failures that are the role's or the account's."""
    return {key: failure for key, failure in failures.items() if failure.code in _ACCOUNT_WIDE}


def substitutes(fleet: Fleet, records: Records, starts: Outcome, now: float) -> Action | None:
    """Returns a start of other instances, in place of those that EC2 has just refused."""
    refused = len(starts.events)
    chosen = selection.to_start(fleet, records, refused, now) if refused else ()
    reason = f"in place of {refused} that could not be started"
    return Action(ActionKind.START, chosen, reason) if chosen else None


def of_stops(records: Records, failures: Failures, now: float) -> Outcome:
    """Backs off each instance that cannot be stopped. The others stay stopping."""
    refused = {key: failure for key, failure in failures.items() if failure.code in _UNSTOPPABLE}
    kept_on = {
        key: phases.after_failed_stop(records[key], failure, now)
        for key, failure in refused.items()
    }
    return Outcome(kept_on, _events(EventKind.STOP_FAILED, refused), _without(failures, refused))


def of_hooks(
    before: Records, records: Records, sent: Collection[str], failures: Failures, now: float
) -> Outcome:
    """Marks each run as sent or refused. One that is neither stays requested, to be looked for."""
    changed: dict[str, InstanceRecord] = {}
    events = []
    for key, record in records.items():
        if record.hook and key in sent:
            changed[key] = record._replace(hook=record.hook._replace(state="sent"))
        elif record.hook and key in failures:
            run = record.hook._replace(state="refused", since=now, detail=failures[key].words)
            # Nothing ran, so an instance that could take traffic before still can.
            unharmed = before[key] if before[key].may_take_traffic else record
            changed[key] = unharmed._replace(hook=run)
            if run.name == "before_stop":  # A before_serving is tried again by the next tick.
                events.append(hooks.ending(key, run))
    return Outcome(changed, events, failures)


def _events(kind: EventKind, failures: Failures) -> list[Event]:
    return [Event(kind, (key,), failure.words) for key, failure in failures.items()]


def _without(failures: Failures, keys: Collection[str]) -> dict[str, Failure]:
    return {key: failure for key, failure in failures.items() if key not in keys}
