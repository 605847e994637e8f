"""Terraform invokes the function once it has created it, and before it destroys it."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from alarmloop import aws, clock
from alarmloop.durations import HOUR
from alarmloop.runtime import Context, deadline, emit_metrics
from alarmloop.scaler import act
from alarmloop.scaler.core.conditions import Finding
from alarmloop.scaler.core.fleet.model import ARRIVING, LEAVING, Phase
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.core.state import State
from alarmloop.scaler.observe import read_fleet
from alarmloop.scaler.services import cloudwatch, sns
from alarmloop.scaler.services.calls import failed_call, failure_of
from alarmloop.scaler.services.dynamodb import LeaseError, Store
from alarmloop.scaler.tick import wait_for_lease

log = logging.getLogger(__name__)

_OWNER = "destroy"
_LEASE_WAIT = 40  # A tick that holds the lease for longer than this has died.
_RESERVE = 60  # Seconds: enough for the calls of one more round to time out.
_RETRY_AFTER = 5
_GOING_TOO = ("InvalidTarget", "TargetGroupNotFound")  # The same destroy is removing it.
_MAY_PASS = ("Throttl", "RequestLimitExceeded", "Unavailable", "Internal")  # Parts of error codes.


class CleanUpError(Exception):
    """Fails the destroy while the function still exists, so that it can be run again."""


class _Restored(NamedTuple):
    """How far one round got with putting instances back in service."""

    failed_calls: Sequence[Finding] = ()
    held_by_hooks: Sequence[str] = ()
    booting: bool = False  # An instance is too early in its boot to be registered.

    @property
    def worth_repeating(self) -> bool:
        codes = (finding.error_code for finding in self.failed_calls)
        return self.booting or any(part in code for code in codes for part in _MAY_PASS)


def created(deployment: Deployment) -> None:
    Store(deployment.table).release(_OWNER)  # In case an earlier destroy was given up halfway.
    # Or the alarm for stopped ticks would fire before the first one.
    emit_metrics({"Scaler": deployment.name}, {"Problems": 0})
    # Terraform cannot see a topic's key. Raising fails the apply with this message.
    if findings := sns.check_health_topic(deployment):
        raise ValueError(findings[0].words)


def destroying(deployment: Deployment, context: Context) -> list[str]:
    """Returns what it had to leave.

    An error would block this destroy and every later one, and the role's policy or the network may
    already be gone. So it raises only while it is making progress and merely needs more time.
    """
    stop_at = deadline(context) - _RESERVE
    store, state, left = Store(deployment.table), State(), []
    try:
        _take_lease(store)
        state = store.read().state
    except (*aws.AWS_ERRORS, ValueError) as error:
        left.append(f"draining instances were not looked for: {aws.describe_error(error)}")
    while (restored := _put_back_in_service(deployment, state)).worth_repeating:
        if clock.now() >= stop_at:
            break
        clock.sleep(_RETRY_AFTER)
    left += [finding.words for finding in restored.failed_calls]
    left += [
        f"{key} is running, but a hook has left it out of service" for key in restored.held_by_hooks
    ]
    try:
        _delete_alarms(deployment.alarm_prefix, max(stop_at, clock.now() + _RETRY_AFTER))
    except aws.AWS_ERRORS as error:
        left.append(f"the alarms {deployment.alarm_prefix}i-* remain: {aws.describe_error(error)}")
    except CleanUpError:
        store.release(_OWNER)  # The user may keep the deployment after all.
        raise
    for problem in left:
        log.error("%s", problem)
    return left


def _take_lease(store: Store) -> None:
    """Takes the lease and keeps it, so that no later tick undoes the work."""
    until = clock.now() + HOUR
    try:
        wait_for_lease(store, _OWNER, until, _LEASE_WAIT)
    except LeaseError:
        store.seize(_OWNER, until)


def _delete_alarms(prefix: str, stop_at: float) -> None:
    before = None
    while (left := set(cloudwatch.managed_alarms(prefix))) and left != before:
        if before and clock.now() >= stop_at:
            raise CleanUpError(f"{len(left)} alarms are still to be deleted: destroy again")
        cloudwatch.delete_alarms(prefix, left, set(), stop_at)
        before = left
        clock.sleep(1)


def _put_back_in_service(deployment: Deployment, state: State) -> _Restored:
    """Registers the instances that are on their way in or out, and returns how that went."""
    if not state.fleet.records:
        return _Restored()
    try:
        seen = read_fleet(deployment, state, override=None)
    except aws.AWS_ERRORS as error:
        return _Restored([failed_call("the instances", "read", failure_of(error))])
    if seen.groups is None:
        return _Restored(seen.fleet.failed_reads[:1])
    records = seen.fleet.records
    joining = () if deployment.settings.observe_only else (*ARRIVING, Phase.OVERDUE)
    moving = seen.fleet.having(*LEAVING, *joining)
    running = [instance.id for instance in moving if instance.state == "running"]
    ready = [key for key in running if records[key].may_take_traffic]
    failed_calls = act.register(seen.groups, ready)
    return _Restored(
        [finding for finding in failed_calls if finding.error_code not in _GOING_TOO],
        held_by_hooks=[key for key in running if key not in ready],
        booting=any(
            instance.groups and records[instance.id].phase is Phase.BOOTING for instance in moving
        ),
    )
