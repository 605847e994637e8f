"""What Terraform asks of the function during an apply and a destroy."""

import logging
from functools import partial

from botocore.exceptions import ClientError

from alarmloop import aws
from alarmloop.reminder import health, sweep
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services.retries import insist
from alarmloop.runtime import Context, Json

log = logging.getLogger(__name__)


def after_apply(settings: Settings, context: Context) -> Json:
    """Sweeps at once, so that new settings or another engine take effect without a gap."""
    # The heartbeat alarm is created next, and would fire at once if this sweep failed.
    health.emit(settings, "Firing", 0)
    try:
        sweep.run(settings, context)
    except aws.AWS_ERRORS as error:
        # New rights take some seconds to arrive. That is no reason to fail an apply.
        log.warning("Leaving it to the next sweep: %s", aws.describe_error(error))
    # Terraform cannot see a topic's key. Raising fails the apply with this message.
    if problems := health.health_topic_warnings(settings):
        raise ValueError(problems[0])
    return {}


def stop_executions(state_machine_arn: str) -> Json:
    """A state machine does not finish deleting while any execution waits."""
    states = aws.client("stepfunctions")
    stopped: set[str] = set()
    # Listed afresh until nothing new turns up, since a worker may still be starting some.
    while running := _running(state_machine_arn) - stopped:
        for arn in running:
            insist(partial(states.stop_execution, executionArn=arn))
        stopped |= running
    return {"stopped": len(stopped)}


def _running(state_machine_arn: str) -> set[str]:
    paginator = aws.client("stepfunctions").get_paginator("list_executions")
    pages = paginator.paginate(
        stateMachineArn=state_machine_arn, statusFilter="RUNNING", maxResults=1000
    )
    try:
        return {execution["executionArn"] for page in pages for execution in page["executions"]}
    except ClientError as error:
        if aws.error_code(error) == "StateMachineDoesNotExist":
            return set()
        raise
