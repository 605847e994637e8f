"""What Terraform asks of the function during an apply and a destroy."""

import logging

from botocore.exceptions import BotoCoreError

from alarmloop import aws, clock
from alarmloop.records import Json
from alarmloop.reminder import health, sweep
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services import sns, stepfunctions
from alarmloop.runtime import Context, deadline

_RESERVE = 10  # Seconds.

log = logging.getLogger(__name__)


def after_apply(settings: Settings, context: Context) -> Json:
    """Sweeps at once, so that new settings or another engine take effect without a gap."""
    # The heartbeat alarm is created next, and would fire at once if this sweep failed.
    health.emit(settings, "Firing", 0)
    try:
        sweep.Sweep(settings, context).run()
    except aws.AWS_ERRORS as error:
        # New permissions take some seconds to arrive. That is no reason to fail an apply.
        log.warning("Leaving it to the next sweep: %s", aws.describe_error(error))
    _, errors = sns.subscriptions(settings.topics)
    if mistakes := health.mistakes(settings, errors):
        raise ValueError(" ".join(mistakes))  # Terraform fails the apply with this message.
    return {}


def before_destroy(state_machine_arn: str, context: Context) -> Json:
    """Raises only for what a second destroy can get past, since an error blocks every destroy."""
    stopped = 0
    try:
        for _ in stepfunctions.stop_executions(state_machine_arn):
            stopped += 1
            if clock.now() > deadline(context) - _RESERVE:
                raise TimeoutError("Many executions are still running. Run the command again.")
    except aws.AWS_ERRORS as error:
        # An existing role's policy, or the way out of a VPC, may have been destroyed first.
        denied = aws.error_code(error).startswith("AccessDenied")
        unreachable = isinstance(error, BotoCoreError) and not stopped
        if not (denied or unreachable):
            raise
        cause = aws.describe_error(error)
        log.error("Stop the running executions of %s by hand: %s", state_machine_arn, cause)
        return {"error": cause}
    return {"stopped": stopped}
