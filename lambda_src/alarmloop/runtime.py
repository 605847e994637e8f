"""What both functions need from Lambda: their settings, metrics, and operators' commands."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from alarmloop import clock
from alarmloop.aws import AWS_ERRORS, describe_error
from alarmloop.records import Json

METRIC_NAMESPACE = "alarmloop"

# viewer_policy_json may invoke the function only through this alias, which serves only these.
VIEWER_ALIAS = "viewer"
READING_COMMANDS = ("history", "routes", "settings", "silences", "status", "why")


class Context(Protocol):
    aws_request_id: str
    invoked_function_arn: str

    def get_remaining_time_in_millis(self) -> int: ...


class CommandError(Exception):
    """An operator's mistake, in one line that the `alarmloop` command prints as it is."""


def deadline(context: Context) -> float:
    """Returns the time at which Lambda will kill this invocation."""
    return clock.now() + context.get_remaining_time_in_millis() / 1000


def load_config() -> Json:
    """Returns the settings that Terraform put in the zip, since the environment holds only 4 KB."""
    config: Json = json.loads(Path(os.environ["LAMBDA_TASK_ROOT"], "config.json").read_bytes())
    return config


def emit_metrics(dimensions: Mapping[str, str], values: Mapping[str, float]) -> None:
    """Publishes through the log, in embedded metric format, which takes no call or permission."""
    directive = {
        "Namespace": METRIC_NAMESPACE,
        "Dimensions": [list(dimensions)],
        "Metrics": [{"Name": name} for name in values],
    }
    header = {"Timestamp": int(clock.now() * 1000), "CloudWatchMetrics": [directive]}
    # A logger would wrap the line, and CloudWatch would no longer recognise it.
    sys.stdout.write(json.dumps({"_aws": header, **dimensions, **values}) + "\n")


def serve_command(commands: Mapping[str, Callable[[Json], Json]], request: Json) -> Json:
    """Returns the command's result, or {"error": line}: a mistyped name is no Lambda error."""
    if request["command"] == "settings":  # For doctor and replay, which run on the caller's side.
        return load_config()
    command = commands.get(request["command"])
    if command is None:
        return {"error": f"this deployment has no command {request['command']!r}"}
    try:
        return command(request)
    except CommandError as error:
        return {"error": str(error)}
    except AWS_ERRORS as error:
        return {"error": f"the function could not finish: {describe_error(error)}"}


def is_viewer(context: Context) -> bool:
    """Returns whether the call came through the viewer alias, which a caller cannot forge."""
    return context.invoked_function_arn.split(":")[7:] == [VIEWER_ALIAS]


def serve_viewer(commands: Mapping[str, Callable[[Json], Json]], request: object) -> Json:
    if isinstance(request, dict) and request.get("command") in READING_COMMANDS:
        return serve_command(commands, request)
    return {"error": "viewer_policy_json allows only the commands that read"}
