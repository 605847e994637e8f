"""OpsCenter and Automation. Each call is idempotent, so none needs a lease."""

import json
import uuid

from botocore.exceptions import ClientError

from alarmloop import aws
from alarmloop.durations import MINUTE
from alarmloop.reminder.core import followups, links
from alarmloop.reminder.core.alarm import name_of, place_of
from alarmloop.reminder.core.episode import Episode, Task
from alarmloop.reminder.core.routes import OpsItem, Runbook
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages.message import shorten

_FINISHED = (
    "Cancelled",
    "CompletedWithFailure",
    "CompletedWithSuccess",
    "Exited",
    "Failed",
    "Rejected",
    "Success",
    "TimedOut",
)


def open_ops_item(settings: Settings, episode: Episode, wanted: OpsItem) -> Task:
    data = {"/aws/dedup": json.dumps({"dedupString": f"alarmloop-{episode.id}"})}
    if place_of(episode.arn) == settings.home:
        data["/aws/resources"] = json.dumps([{"arn": episode.arn}])
    description = f"{episode.arn}\n\n{episode.entry.reason}\n\n{links.console_link(episode.arn)}"
    try:
        response = aws.client("ssm").create_ops_item(
            Title=f"Alarm firing: {name_of(episode.arn)}",
            Description=shorten(description, 2048),
            Source="alarmloop",
            Severity=str(wanted.severity),
            OperationalData={
                key: {"Type": "SearchableString", "Value": value} for key, value in data.items()
            },
        )
    except ClientError as error:
        if "OpsItemId" not in error.response:  # OpsItemAlreadyExistsException names the item.
            raise
        response = error.response
    return Task(response["OpsItemId"], "Open", finished=True)


def resolve_ops_item(item_id: str) -> None:
    aws.client("ssm").update_ops_item(OpsItemId=item_id, Status="Resolved")


def start_runbook(episode: Episode, runbook: Runbook, now: float) -> Task:
    try:
        parameters = followups.runbook_parameters(runbook, episode)
    except LookupError as error:
        return Task(error=str(error), finished=True)
    response = aws.client("ssm").start_automation_execution(
        DocumentName=runbook.document,
        ClientToken=str(uuid.uuid5(uuid.NAMESPACE_URL, f"alarmloop:{episode.id}")),
        Parameters=parameters,
    )
    return Task(response["AutomationExecutionId"], "InProgress", not_before=now + MINUTE)


def follow_runbook(task: Task, now: float) -> Task:
    response = aws.client("ssm").get_automation_execution(AutomationExecutionId=task.id)
    execution = response["AutomationExecution"]
    status, failure = execution["AutomationExecutionStatus"], execution.get("FailureMessage")
    running_for = now - execution["ExecutionStartTime"].timestamp()
    return Task(
        task.id,
        status,
        error=failure and shorten(failure, 400),
        not_before=now + max(MINUTE, running_for / 5),
        finished=status in _FINISHED,
    )
