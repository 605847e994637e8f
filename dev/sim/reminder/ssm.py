"""OpsCenter and Automation, with their rules on duplicates."""

import re
import uuid
from datetime import UTC, datetime
from typing import Any

from alarmloop.records import Json
from dev.sim.cloud import AwsError, Cloud


class FakeSSM:
    def __init__(self, cloud: Cloud) -> None:
        self.ops_items: dict[str, Json] = {}
        self.runs: dict[str, Json] = {}
        self._cloud = cloud

    def create_ops_item(self, **item: Any) -> Json:
        too_long = len(item["Title"]) > 1024 or len(item["Description"]) > 2048
        if too_long or re.search("aws|amazon|amzn", item["Source"]):
            raise AwsError("OpsItemInvalidParameterException")
        for item_id, other in self.ops_items.items():
            same = other["OperationalData"] == item["OperationalData"]
            if same and other["Status"] == "Open":
                raise AwsError("OpsItemAlreadyExistsException", OpsItemId=item_id)
        item_id = f"oi-{len(self.ops_items):012x}"
        self.ops_items[item_id] = item | {"Status": "Open", "CreatedAt": self._cloud.now}
        return {"OpsItemId": item_id}

    def update_ops_item(self, OpsItemId: str, Status: str) -> Json:
        self.ops_items[OpsItemId]["Status"] = Status
        return {}

    def start_automation_execution(self, ClientToken: str, **request: Any) -> Json:
        started = {
            "AutomationExecutionStatus": "InProgress",
            "ExecutionStartTime": datetime.fromtimestamp(self._cloud.now, UTC),
        }
        run_id = str(uuid.UUID(ClientToken))
        self.runs.setdefault(run_id, request | started)
        return {"AutomationExecutionId": run_id}

    def get_automation_execution(self, AutomationExecutionId: str) -> Json:
        return {"AutomationExecution": self.runs[AutomationExecutionId]}
