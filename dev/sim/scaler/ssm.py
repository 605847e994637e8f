"""Run Command: commands that are listed late, take time, and may fail or never be delivered."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from alarmloop.records import Json
from dev.sim.cloud import AwsError, Cloud, page
from dev.sim.scaler.ec2 import FakeEC2, Machine

# Called as a command is sent. Gives how many seconds it will run, and whether it will succeed.
Script = Callable[[Machine], tuple[float, bool]]

DELIVERY_SECONDS = 2
LISTED_AFTER = 20


@dataclass
class Invocation:
    command_id: str
    document: str
    comment: str
    machine: Machine
    sent_at: float
    begins_at: float  # Infinite if it is never delivered.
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
        self.timeout = math.inf  # The documents' own.
        self.unmanaged: set[str] = set()  # Instances that Systems Manager does not know.
        self.silent: set[str] = set()  # Instances whose agent has stopped answering.
        self.invocations: list[Invocation] = []
        self._cloud, self._ec2 = cloud, ec2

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
        command_id = f"command-{len(self.invocations)}"
        for machine in machines:
            # An undelivered command stays pending for both timeouts together.
            run = math.inf, now + TimeoutSeconds + self.timeout, "DeliveryTimedOut"
            if machine.id not in self.silent:
                seconds, succeeds = self.scripts.get(DocumentName, lambda _: (10, True))(machine)
                outcome = "Success" if succeeds else "Failed"
                begins = now + DELIVERY_SECONDS
                run = (
                    begins,
                    begins + min(seconds, self.timeout),
                    "ExecutionTimedOut" if seconds > self.timeout else outcome,
                )
            self.invocations.append(
                Invocation(command_id, DocumentName, Comment, machine, now, *run)
            )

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
                "StatusDetails": sent.status(now),
            }
            for sent in reversed(self.invocations)
            if sent.document == filters["DocumentName"]
            and after.timestamp() <= sent.sent_at <= now - LISTED_AFTER
        ]
        shown, more = page(found, NextToken, MaxResults)
        return {"CommandInvocations": shown, **more}
