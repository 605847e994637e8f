"""The function's entry point: a queue batch, the sweep, an operator's command, or Terraform."""

from functools import cache

from alarmloop import records, runtime
from alarmloop.logs import log_as_json
from alarmloop.records import Json
from alarmloop.reminder import commands, install, setup, sweep
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services.regions import region_names
from alarmloop.reminder.worker import Worker
from alarmloop.runtime import Context

log_as_json()


@cache
def load_settings() -> Settings:
    settings = records.build(Settings, runtime.load_config())
    return settings._replace(region_names=region_names() | settings.region_names)


def handler(event: Json, context: Context) -> Json:
    settings = load_settings()
    if runtime.is_viewer(context):
        return runtime.serve_viewer(commands.table(setup.recall(settings)), event)
    if "Records" in event:
        # A waiting reminder is reported as a failed item, which keeps it without raising an error.
        kept = Worker(setup.recall(settings), context, event["Records"]).run()
        return {"batchItemFailures": [{"itemIdentifier": message_id} for message_id in kept]}

    if "command" in event:
        return runtime.serve_command(commands.table(setup.recall(settings)), event)
    if "stop_executions_of" in event:
        destroying = event["tf"]["action"] == "delete"
        return install.before_destroy(event["stop_executions_of"], context) if destroying else {}
    if "applied" in event:
        return install.after_apply(settings, context)
    sweep.Sweep(settings, context).run()
    return {}
