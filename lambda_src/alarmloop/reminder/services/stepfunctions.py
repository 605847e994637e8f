"""The executions that keep the time on the Step Functions engine."""

import json
from collections.abc import Iterator, Mapping
from functools import partial

from botocore.exceptions import ClientError

from alarmloop import aws
from alarmloop.reminder.services.retries import with_retries


def start_execution(state_machine_arn: str | None, name: str, state: Mapping[str, object]) -> None:
    aws.client("stepfunctions").start_execution(
        stateMachineArn=state_machine_arn, name=name, input=json.dumps(state)
    )


def send_task_success(token: str | None, state: Mapping[str, object]) -> bool:
    """Returns False if the execution no longer waits for it."""
    try:
        aws.client("stepfunctions").send_task_success(taskToken=token, output=json.dumps(state))
    except ClientError as error:
        if aws.error_code(error) in ("TaskTimedOut", "TaskDoesNotExist", "InvalidToken"):
            return False
        raise
    return True


def stop_executions(state_machine_arn: str) -> Iterator[str]:
    """Yields each once it is stopped. A state machine cannot be deleted while any waits."""
    states = aws.client("stepfunctions")
    stopped: set[str] = set()
    # Listed afresh until nothing new turns up, since a worker may still be starting some.
    while running := _running(state_machine_arn) - stopped:
        for arn in running:
            with_retries(partial(states.stop_execution, executionArn=arn))
            yield arn
        stopped |= running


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
