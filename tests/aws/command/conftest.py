"""The command's real entry point, talking to the deployed handlers on the simulated cloud."""

import io
import json
import sys
from typing import NamedTuple

import pytest

from alarmloop_cli.main import main
from dev.sim.cloud import ACCOUNT, REGION, Cloud
from dev.sim.reminder.stack import simulated
from dev.sim.scaler.world import MONDAY, World


class Account:
    """Lambda, STS and the tagging API, as far as the command uses them."""

    def __init__(self, cloud, module, invoke):
        self.names, self.crash = ["web"], None
        self._module, self._invoke = module, invoke
        for service in ("lambda", "sts", "resourcegroupstaggingapi"):
            cloud.add(service, self)

    def get_caller_identity(self):
        return {"Arn": f"arn:aws:iam::{ACCOUNT}:user/on-call"}

    def get_resources(self, TagFilters, ResourceTypeFilters):
        functions = [
            {
                "ResourceARN": f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:{name}-{self._module}",
                "Tags": [{"Key": "alarmloop:name", "Value": name}],
            }
            for name in self.names
            if TagFilters == [{"Key": "alarmloop:module", "Values": [self._module]}]
        ]
        return {"ResourceTagMappingList": functions}

    def invoke(self, FunctionName, Payload):
        self.invoked = FunctionName
        answer = {"errorMessage": self.crash} if self.crash else self._invoke(json.loads(Payload))
        failure = {"FunctionError": "Unhandled"} if self.crash else {}
        return {"Payload": io.BytesIO(json.dumps(answer).encode()), **failure}


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["alarmloop", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Result(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def reminder():
    with simulated(MONDAY) as stack:
        stack.account = Account(stack.cloud, "reminder", stack.invoke)
        stack.apply(interval="10m")
        stack.wait = lambda minutes: stack.cloud.run_until(stack.cloud.now + 60 * minutes)
        yield stack


@pytest.fixture
def scaler():
    with Cloud(MONDAY) as cloud:
        world = World(cloud)
        world.account = Account(cloud, "scaler", world.invoke)
        world.add_fleet(running=2, stopped=3, detailed_monitoring=True)
        yield world
