"""The function's entry: a tick, an alarm's wake-up, an operator's command, or Terraform."""

import json
from datetime import datetime

from alarmloop.logs import log_as_json
from alarmloop.records import Json
from alarmloop.runtime import Context, is_viewer, load_config, serve_command, serve_viewer
from alarmloop.scaler import install
from alarmloop.scaler.commands import commands
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.tick import tick

log_as_json()


def handler(event: Json, context: Context) -> Json:
    deployed = Deployment.from_config(load_config())
    if is_viewer(context):
        return serve_viewer(commands(deployed), event)
    match event:
        case {"command": _}:
            return serve_command(commands(deployed), event)
        case {"tf": lifecycle}:
            if lifecycle["action"] == "delete":
                return {"left": install.destroying(deployed, context)}
            install.created(deployed)
            return {}
        case {"Records": [{"Sns": {"Message": message, "Timestamp": sent}}, *_]}:
            if _is_all_clear(message):
                return {"ran": False, "reason": "the message is not of an alarm in ALARM"}
            return tick(deployed, context, _surely_past(sent))
        case {"detail-type": "CloudWatch Alarm State Change", "time": sent}:
            return tick(deployed, context, _surely_past(sent))
    return tick(deployed, context)


def _is_all_clear(message: str) -> bool:
    try:
        return json.loads(message)["NewStateValue"] in ("OK", "INSUFFICIENT_DATA")
    except (ValueError, LookupError, TypeError):
        return False


def _surely_past(timestamp: str) -> float:
    """Returns a moment just after the timestamp, which may have only whole seconds."""
    return datetime.fromisoformat(timestamp).timestamp() + 1
