"""Hooks, as Systems Manager commands. The documents take no parameters, so no text reaches them."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from alarmloop import aws
from alarmloop.durations import MINUTE
from alarmloop.scaler.core.fleet.hooks import DELIVERED_WITHIN
from alarmloop.scaler.core.fleet.model import Command, CommandState, HookRun
from alarmloop.scaler.services.calls import reconnecting

if TYPE_CHECKING:
    from mypy_boto3_ssm import SSMClient

BATCH = 50

# By StatusDetails, which is written both with and without spaces. The others are failures.
_STATES: Mapping[str, CommandState] = {
    "Pending": "waiting",
    "Delayed": "waiting",
    "InProgress": "running",
    "Cancelling": "running",
    "Success": "succeeded",
    "ExecutionTimedOut": "timed_out",
}


def connect(document: str) -> None:
    """Replaces a dropped connection with a harmless call, because a send is never repeated."""
    ssm: SSMClient = aws.client("ssm", attempts=1)
    reconnecting(
        lambda: ssm.list_command_invocations(
            Filters=[{"key": "DocumentName", "value": document}], MaxResults=1
        )
    )


def send(run: HookRun, instance_ids: Sequence[str]) -> None:
    ssm: SSMClient = aws.client("ssm", attempts=1)
    ssm.send_command(
        InstanceIds=list(instance_ids),
        DocumentName=run.document,
        Comment=_comment(run),
        TimeoutSeconds=DELIVERED_WITHIN - 2 * MINUTE,
        MaxErrors="100%",  # Or one instance's failure would cancel the command for the others.
    )


def read(runs: Mapping[str, HookRun]) -> dict[str, Command]:
    """Returns each run's command, by instance."""
    found = dict.fromkeys(runs, Command("unlisted"))
    for document in sorted({run.document for run in runs.values()}):
        ssm: SSMClient = aws.client("ssm")
        earliest = min(run.requested_at for run in runs.values() if run.document == document)
        after = f"{datetime.fromtimestamp(earliest - MINUTE, UTC):%Y-%m-%dT%H:%M:%SZ}"
        pages = ssm.get_paginator("list_command_invocations").paginate(
            Filters=[
                {"key": "DocumentName", "value": document},
                {"key": "InvokedAfter", "value": after},
            ]
        )
        for listed in (item for page in pages for item in page["CommandInvocations"]):
            if (run := runs.get(listed["InstanceId"])) and listed.get("Comment") == _comment(run):
                status = (listed.get("StatusDetails") or listed["Status"]).replace(" ", "")
                detail = f"command {listed['CommandId']} ended as {status}"
                state = _STATES.get(status, "failed")
                found[listed["InstanceId"]] = Command(state, listed["CommandId"], detail)
    # A command also shows as in progress while its agent is dead.
    for key in _offline([key for key, command in found.items() if command.state == "running"]):
        found[key] = found[key]._replace(state="waiting")
    return found


def cancel(command: Command, instance_id: str) -> None:
    ssm: SSMClient = aws.client("ssm")
    with contextlib.suppress(ssm.exceptions.InvalidCommandId, ssm.exceptions.InvalidInstanceId):
        ssm.cancel_command(CommandId=command.id, InstanceIds=[instance_id])


def _offline(instance_ids: Sequence[str]) -> Iterator[str]:
    for batch in aws.batches(instance_ids, BATCH):
        ssm: SSMClient = aws.client("ssm")
        nodes = ssm.describe_instance_information(
            Filters=[{"Key": "InstanceIds", "Values": batch}], MaxResults=BATCH
        )["InstanceInformationList"]
        yield from (node["InstanceId"] for node in nodes if node["PingStatus"] != "Online")


def _comment(run: HookRun) -> str:
    return f"alarmloop {run.name} {run.requested_at}"
