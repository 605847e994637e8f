"""What Terraform asks of the function during an apply and a destroy."""

import logging
from functools import partial

from botocore.exceptions import ClientError

from alarmloop import aws
from alarmloop.reminder import health, sweep
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services.batches import insist
from alarmloop.runtime import Context, Json

log = logging.getLogger(__name__)


def after_apply(settings: Settings, context: Context) -> Json:
    """Sweeps at once, so that new settings or another engine take effect without a gap."""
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
    states, stopped = aws.client("stepfunctions"), 0
    request = {"stateMachineArn": state_machine_arn, "statusFilter": "RUNNING", "maxResults": 1000}
    try:
        while True:
            page = insist(partial(states.list_executions, **request))
            for execution in page["executions"]:
                insist(partial(states.stop_execution, executionArn=execution["executionArn"]))
                stopped += 1
            if not page.get("nextToken"):
                break
            request["nextToken"] = page["nextToken"]
    except ClientError as error:
        if aws.error_code(error) != "StateMachineDoesNotExist":
            raise
    return {"stopped": stopped}
