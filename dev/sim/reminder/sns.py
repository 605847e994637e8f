"""SNS, which refuses what the real one would and keeps what it delivers."""

import json
import re
from dataclasses import dataclass
from typing import Any

from dev.sim.cloud import AwsError, Cloud

Json = dict[str, Any]

_FIFO_ID = re.compile(r"[!-~]{1,128}")
_DEDUPLICATION = 300


@dataclass(frozen=True, slots=True)
class Delivery:
    at: float
    topic: str
    subject: str
    bodies: dict[str, str]  # By protocol.
    attributes: dict[str, str]
    group: str | None

    @property
    def body(self) -> str:
        return self.bodies["default"]

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class FakeSNS:
    def __init__(self, cloud: Cloud) -> None:
        self.deliveries: list[Delivery] = []
        self.keys: dict[str, str] = {}
        self._cloud = cloud
        self._seen: dict[tuple[str, str], float] = {}

    def publish(self, TopicArn: str, Subject: str, Message: str, **options: Any) -> Json:
        attributes = options.get("MessageAttributes", {})
        values = {name: value["StringValue"] for name, value in attributes.items()}
        group, unique = options.get("MessageGroupId"), options.get("MessageDeduplicationId")
        fifo = TopicArn.endswith(".fifo")
        rules = {
            "region": TopicArn.split(":")[3] == self._cloud.call.region,
            "Subject": 0 < len(Subject.encode()) < 100 and Subject.isprintable(),
            "Message": len(Message.encode()) <= 256 * 1024,
            "MessageAttributes": all(values.values()) and len(values) <= 10,
            "FIFO ids": all(fifo == bool(_FIFO_ID.fullmatch(one or "")) for one in (group, unique)),
        }
        if broken := [name for name, kept in rules.items() if not kept]:
            raise AwsError("InvalidParameter", f"Invalid parameter: {broken}")

        now = self._cloud.now
        if unique and now - self._seen.get((TopicArn, unique), 0) < _DEDUPLICATION:
            return {}
        if unique:
            self._seen[TopicArn, unique] = now
        structured = options.get("MessageStructure") == "json"
        bodies = json.loads(Message) if structured else {"default": Message}
        self.deliveries.append(
            Delivery(now, TopicArn, Subject, bodies, {} if structured else values, group)
        )
        return {}

    def get_topic_attributes(self, TopicArn: str) -> Json:
        return {"Attributes": {"KmsMasterKeyId": key} if (key := self.keys.get(TopicArn)) else {}}
