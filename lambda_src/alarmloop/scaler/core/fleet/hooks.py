"""How a hook's run goes on, from what Systems Manager says of its command.

due -> requested -> sent -> running -> succeeded, timed_out or failed

SendCommand cannot be repeated safely. So a run is stored as requested before the call, and is
sent again only if no command turns up.
"""

from alarmloop.durations import DAY, HOUR, MINUTE, format_duration
from alarmloop.scaler.core.fleet.model import Command, CommandState, Event, EventKind, HookRun
from alarmloop.scaler.core.settings import Settings

LISTED_WITHIN = 90  # A command that was sent is listed by then.
DELIVERED_WITHIN = 5 * MINUTE
RETRY_AFTER = HOUR  # For a before_stop that failed, or could not be sent.
PROOF_LASTS = 3 * MINUTE  # After that, a reboot or a person may have started the worker again.
# Where hooks.timeout is unset, as in modules/scaler/hooks.tf. Systems Manager allows two days.
LONGEST_RUN = {"before_serving": HOUR, "before_stop": 2 * DAY}

AWAITED = ("requested", "sent", "running")
ENDED = ("succeeded", "timed_out", "failed")
ALLOWS_STOP = ("succeeded", "timed_out")


def readable(settings: Settings, run: HookRun) -> bool:
    """Returns whether to ask after the run. The role may list commands only if it may send them."""
    return run.state in AWAITED and not (settings.observe_only or removed(settings, run))


def removed(settings: Settings, run: HookRun) -> bool:
    """Returns whether an apply has taken this hook out of the settings."""
    return not getattr(settings.hooks, run.name)


def requested(settings: Settings, run: HookRun, now: float) -> HookRun:
    timeout = settings.hooks.timeout or LONGEST_RUN[run.name]
    return run._replace(state="requested", since=now, requested_at=int(now), timeout=timeout)


def follow(settings: Settings, run: HookRun, command: Command | None, now: float) -> HookRun:
    """Returns the run, brought up to date with its command."""
    if removed(settings, run):
        command = Command("running")  # It can no longer be read, so it gets its full time.
    if run.state not in AWAITED or command is None:
        return run
    waited = now - run.since
    match command.state:
        case "unlisted" if run.state == "requested":
            return run._replace(state="due") if waited >= LISTED_WITHIN else run
        case "unlisted" | "waiting" if (run.state, command.state) != ("running", "unlisted"):
            if waited < DELIVERED_WITHIN:
                return run._replace(state="sent")
            return _ended(run, "failed", "its Systems Manager agent does not answer", now)
        case "running" if run.state != "running":
            return run._replace(state="running", since=now)
        case "succeeded":
            return _ended(run, "succeeded", "", now)
        case "failed":
            return _ended(run, "failed", command.detail, now)
        case "timed_out" if now - run.requested_at < run.timeout:  # The agent's word for a kill.
            return _ended(run, "failed", f"command {command.id} was killed", now)
    if command.state != "timed_out" and waited < run.timeout:
        return run
    if settings.hooks.timeout:  # A clock proves nothing, but this is the user's leave to stop.
        return _ended(run, "timed_out", "", now)
    return _ended(run, "failed", f"it did not end within {format_duration(run.timeout)}", now)


def given_up(before: HookRun, after: HookRun | None, command: Command | None) -> bool:
    """Returns whether a run is no longer awaited, although its command may yet be delivered."""
    awaited = after is not None and after.state in AWAITED
    return before.state in AWAITED and not awaited and not (command and command.ended)


def due_again(settings: Settings, run: HookRun, now: float) -> bool:
    """Returns whether a before_stop that is over must be sent once more."""
    if run.state in ("failed", "refused"):
        return _may_retry(settings, run, now)
    return run.state in ALLOWS_STOP and now - run.since > PROOF_LASTS


def stop_hook_refused(run: HookRun | None) -> bool:
    return run is not None and (run.name, run.state) == ("before_stop", "refused")


def stop_hook_failing(run: HookRun | None) -> bool:
    """Returns whether a before_stop failed or was refused, and has not ended well since."""
    return run is not None and run.name == "before_stop" and bool(run.detail)


def refusal_expired(settings: Settings, run: HookRun | None, now: float) -> bool:
    return run is not None and stop_hook_refused(run) and _may_retry(settings, run, now)


def ending(instance_id: str, run: HookRun) -> Event:
    kind = EventKind.HOOK_SUCCEEDED if run.state == "succeeded" else EventKind.HOOK_FAILED
    return Event(kind, (instance_id,), describe(run))


def describe(run: HookRun) -> str:
    match run.state:
        case "succeeded":
            return f"{run.name} succeeded"
        case "refused":
            return f"{run.name} could not be sent: {run.detail}"
        case "timed_out":
            return f"{run.name} did not end within {format_duration(run.timeout)}"
        case "failed":
            return f"{run.name} failed: {run.detail}"
    what = "is due" if run.state == "due" else "is running"
    return f"{run.name} {what}" + (f" again; it had failed: {run.detail}" if run.detail else "")


def _may_retry(settings: Settings, run: HookRun, now: float) -> bool:
    return now - run.since >= RETRY_AFTER or removed(settings, run)


def _ended(run: HookRun, state: CommandState, detail: str, now: float) -> HookRun:
    return run._replace(state=state, since=now, detail=detail)
