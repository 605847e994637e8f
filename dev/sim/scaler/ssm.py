"""Run Command: commands that are listed late, take time, may fail, and may be delivered late."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from alarmloop.durations import DAY, MINUTE
from alarmloop.records import Json
from dev.sim.cloud import AwsError, Cloud, page
from dev.sim.scaler.ec2 import FakeEC2, Machine

# Called as a command is delivered. Gives how many seconds it will run, and either whether it will
# succeed or the exit code that the agent will see.
Script = Callable[[Machine], tuple[float, bool | int]]

DELIVERY_SECONDS = 2
LISTED_AFTER = 20
LONGEST_TIMEOUT = 2 * DAY
ONLINE_FOR = 8 * MINUTE  # PingStatus is this late in showing that an agent has gone.


def agents_verdict(exit_code: int) -> str:
    """Returns what the agent makes of a script's exit code. After a reboot it runs it again."""
    special = {
        0: "Success",
        137: "ExecutionTimedOut",
        168: "Success",
        194: "Reboot",
        3010: "Reboot",
    }
    return special.get(exit_code, "Failed")


@dataclass
class Invocation:
    command_id: str
    document: str
    comment: str
    machine: Machine
    sent_at: float
    begins_at: float  # Infinite until it is delivered.
    ends_at: float
    outcome: str

    def running(self, now: float) -> bool:
        return self.begins_at <= now < self.ends_at

    def status(self, now: float) -> str:
        if now >= self.ends_at:
            return self.outcome
        return "InProgress" if self.running(now) else "Pending"


class FakeSSM:
    def __init__(self, cloud: Cloud, ec2: FakeEC2) -> None:
        self.scripts: dict[str, Script] = {}  # By document. Any other ends well in ten seconds.
        self.timeout: float = LONGEST_TIMEOUT  # The documents' own.
        self.unmanaged: set[str] = set()  # Instances that Systems Manager does not know.
        self.silent: set[str] = set()  # Their agent does not answer, and commands show as Pending.
        self.dead: set[str] = set()  # The same, but commands show as InProgress.
        self.invocations: list[Invocation] = []
        self._down_since: dict[str, float] = {}
        self._cloud, self._ec2 = cloud, ec2

    def catch_up(self) -> None:
        """Delivers each command that has waited for its agent, however stale it is by now."""
        now = self._cloud.now
        self._down_since = {key: self._down_since.get(key, now) for key in self.silent | self.dead}
        for sent in self.invocations:
            if now >= sent.ends_at:
                continue
            seen = sent.machine.at(now)
            up = seen.state == "running"
            if sent.running(now) and (not up or seen.launched_at > sent.begins_at):
                sent.ends_at, sent.outcome = now, "Failed"
            elif sent.begins_at == math.inf and up and sent.machine.id not in self._down_since:
                self._deliver(sent, now + DELIVERY_SECONDS)

    def send_command(
        self,
        InstanceIds: Sequence[str],
        DocumentName: str,
        Comment: str,
        TimeoutSeconds: int,
        **_: Any,
    ) -> None:
        machines, now = [self._ec2.machines[key] for key in InstanceIds], self._cloud.now
        if any(
            machine.id in self.unmanaged or machine.at(now).state != "running"
            for machine in machines
        ):
            raise AwsError("InvalidInstanceId", "Instances not in a valid state for account")
        command_id = str(UUID(int=len(self.invocations)))
        # It can be delivered until both timeouts together have passed.
        undelivered = math.inf, now + TimeoutSeconds + self.timeout, "DeliveryTimedOut"
        self.invocations += [
            Invocation(command_id, DocumentName, Comment, machine, now, *undelivered)
            for machine in machines
        ]
        self.catch_up()

    def cancel_command(self, CommandId: str, InstanceIds: Sequence[str]) -> None:
        now = self._cloud.now
        for sent in self.invocations:
            named = sent.command_id == CommandId and sent.machine.id in InstanceIds
            if named and now < sent.ends_at:
                sent.ends_at, sent.outcome = now, "Cancelled"

    def describe_instance_information(self, Filters: Sequence[Json], MaxResults: int) -> Json:
        ((key, instance_ids),) = [(entry["Key"], entry["Values"]) for entry in Filters]
        if key != "InstanceIds" or len(instance_ids) > MaxResults:
            raise AwsError("InvalidFilterKey", "The simulation knows only one page of InstanceIds")
        now = self._cloud.now
        lost = {key for key, since in self._down_since.items() if now - since >= ONLINE_FOR}
        return {
            "InstanceInformationList": [
                {"InstanceId": key, "PingStatus": "ConnectionLost" if key in lost else "Online"}
                for key in instance_ids
                if key not in self.unmanaged
            ]
        }

    def list_command_invocations(
        self, Filters: Sequence[Json], MaxResults: int = 50, NextToken: str | None = None
    ) -> Json:
        filters, now = {entry["key"]: entry["value"] for entry in Filters}, self._cloud.now
        after = datetime.fromisoformat(filters.get("InvokedAfter", "1970-01-01T00:00:00Z"))
        found = [
            {
                "CommandId": sent.command_id,
                "InstanceId": sent.machine.id,
                "Comment": sent.comment,
                "StatusDetails": self._shown(sent, now),
            }
            for sent in reversed(self.invocations)
            if sent.document == filters["DocumentName"]
            and after.timestamp() <= sent.sent_at <= now - LISTED_AFTER
        ]
        shown, more = page(found, NextToken, MaxResults)
        return {"CommandInvocations": shown, **more}

    def _deliver(self, sent: Invocation, now: float) -> None:
        seconds, result = self.scripts.get(sent.document, lambda _: (10, True))(sent.machine)
        outcome = agents_verdict(int(not result) if isinstance(result, bool) else result)
        if outcome == "Reboot":
            seconds = math.inf  # Each run asks for another.
        sent.begins_at, sent.ends_at = now, now + min(seconds, self.timeout)
        sent.outcome = "ExecutionTimedOut" if seconds > self.timeout else outcome

    def _shown(self, sent: Invocation, now: float) -> str:
        """Returns the status as of the last word from the agent."""
        if sent.outcome == "Cancelled" or (sent.begins_at == math.inf and now >= sent.ends_at):
            return sent.outcome
        status = sent.status(min(now, self._down_since.get(sent.machine.id, now)))
        return "InProgress" if status == "Pending" and sent.machine.id in self.dead else status
