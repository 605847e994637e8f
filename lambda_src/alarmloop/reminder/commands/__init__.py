"""Serves `alarmloop reminder ...`. Only answers, silences and test messages change anything."""

from collections.abc import Callable
from functools import partial

from alarmloop.records import Json
from alarmloop.reminder.commands import answer, history, routes, silence, status, test, why
from alarmloop.reminder.core.settings import Settings

_COMMANDS = {
    "ack": answer.ack,
    "ack_message": answer.ack_message,
    "ack_matching": answer.ack_matching,
    "history": history.history,
    "resume": answer.resume,
    "resume_matching": answer.resume_matching,
    "routes": routes.routes,
    "silence": silence.silence,
    "silences": silence.silences,
    "snooze": answer.snooze,
    "status": status.status,
    "test": test.send_test,
    "unsilence": silence.unsilence,
    "why": why.why,
}


def table(settings: Settings) -> dict[str, Callable[[Json], Json]]:
    return {name: partial(command, settings) for name, command in _COMMANDS.items()}
