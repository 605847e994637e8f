"""Step Functions: interprets the module's own definition, within the service's limits."""

import itertools
import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from alarmloop.durations import DAY
from alarmloop.records import Json
from dev.sim.cloud import AwsError, Cloud
from dev.sim.reminder.config import QUEUE_URL
from dev.sim.reminder.sqs import FakeQueue
from dev.tools import ROOT

MAX_EVENTS = 25_000
MAX_AGE = 365 * DAY
_EVENTS = {"Wait": 2, "Choice": 2, "Task": 6, "Succeed": 3, "Fail": 2}


def definition() -> Json:
    text = (ROOT / "modules/reminder/state_machine.json.tftpl").read_text()
    document: Json = json.loads(
        text.replace("${partition}", "aws").replace("${queue_url}", QUEUE_URL)
    )
    return document


@dataclass
class Execution:
    name: str
    started_at: float
    data: Json
    status: str = "RUNNING"
    events: int = 1
    path: list[str] = field(default_factory=list)


class FakeStepFunctions:
    def __init__(self, cloud: Cloud, queue: FakeQueue) -> None:
        self.executions: dict[str, Execution] = {}
        self._cloud, self._queue = cloud, queue
        self._definition = definition()
        self._tasks: dict[str, tuple[Execution, Json]] = {}
        self._tokens = itertools.count()

    @property
    def running(self) -> list[Execution]:
        return [
            execution for execution in self.executions.values() if execution.status == "RUNNING"
        ]

    @property
    def transitions(self) -> int:
        """As billed: every state entered, and the start and end of each execution."""
        return sum(len(execution.path) + 2 for execution in self.executions.values())

    def start_execution(self, stateMachineArn: str, name: str, input: str) -> Json:
        if not re.fullmatch("[A-Za-z0-9_-]{1,80}", name):
            raise AwsError("InvalidName", name)
        if known := self.executions.get(name):
            if known.status == "RUNNING" and known.data == json.loads(input):
                return {}
            raise AwsError("ExecutionAlreadyExists", name)
        self.executions[name] = Execution(name, self._cloud.now, json.loads(input))
        self._enter(self.executions[name], self._definition["StartAt"])
        return {}

    def send_task_success(self, taskToken: str, output: str) -> Json:
        execution, state = self._tasks.pop(taskToken, (None, {}))
        if not execution or execution.status != "RUNNING":
            raise AwsError("TaskTimedOut")
        execution.data = json.loads(output)
        self._enter(execution, state["Next"])
        return {}

    def list_executions(self, maxResults: int, nextToken: str = "", **_: Any) -> Json:
        names = sorted(execution.name for execution in self.running if execution.name > nextToken)
        more = {"nextToken": names[maxResults - 1]} if len(names) > maxResults else {}
        return {"executions": [{"executionArn": name} for name in names[:maxResults]], **more}

    def stop_execution(self, executionArn: str) -> Json:
        self.executions[executionArn].status = "ABORTED"
        return {}

    def _enter(self, execution: Execution, name: str) -> None:
        if execution.status != "RUNNING":
            return
        state = self._definition["States"][name]
        execution.path.append(name)
        execution.events += _EVENTS[state["Type"]]
        assert execution.events <= MAX_EVENTS, "the execution's history is full"
        assert self._cloud.now - execution.started_at <= MAX_AGE, "the execution is over a year old"
        if state["Type"] == "Wait":
            text = _select(state["TimestampPath"], execution.data)
            until = datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp()
            self._cloud.at(until, partial(self._enter, execution, state["Next"]))
        elif state["Type"] == "Choice":
            matches = (
                choice["Next"]
                for choice in state["Choices"]
                if _select(choice["Variable"], execution.data) == choice["StringEquals"]
            )
            self._enter(execution, next(matches, state["Default"]))
        elif state["Type"] == "Task":
            self._post(execution, state)
        else:
            execution.status = {"Succeed": "SUCCEEDED", "Fail": "FAILED"}[state["Type"]]

    def _post(self, execution: Execution, state: Json) -> None:
        assert state["Resource"] == "arn:aws:states:::sqs:sendMessage.waitForTaskToken"
        token = f"token-{next(self._tokens)}"
        body = {
            key.removesuffix(".$"): token
            if path == "$$.Task.Token"
            else _select(path, execution.data)
            for key, path in state["Parameters"]["MessageBody"].items()
        }
        self._tasks[token] = (execution, state)
        self._queue.put(json.dumps(body))
        self._cloud.at(self._cloud.now + state["TimeoutSeconds"], partial(self._time_out, token))

    def _time_out(self, token: str) -> None:
        if token in self._tasks:
            execution, state = self._tasks.pop(token)
            self._enter(execution, state["Catch"][0]["Next"])


def _select(path: str, data: Json) -> Any:
    return data[path.removeprefix("$.")]
