"""The user's topics: one gets each action, and one gets the health alarms."""

import json
from typing import TYPE_CHECKING, Any

from alarmloop import aws
from alarmloop.scaler.core.conditions import Condition, Finding
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.core.state import HistoryEntry

if TYPE_CHECKING:
    from mypy_boto3_sns import SNSClient

_MESSAGE_FORMAT = 1  # Subscribers rely on it, so it does not follow the format of stored records.


def publish(topic: str, name: str, headline: str, entry: HistoryEntry) -> None:
    sns: SNSClient = aws.client("sns", topic.split(":")[3])
    fifo: dict[str, Any] = {"MessageGroupId": name, "MessageDeduplicationId": entry.id}
    sns.publish(
        TopicArn=topic,
        Subject=f"Scaler {name[:50]}: {headline}",
        Message=json.dumps(
            {"format": _MESSAGE_FORMAT, "scaler": name, **entry._asdict()}, indent=2
        ),
        MessageAttributes={"action": {"DataType": "String", "StringValue": entry.action}},
        **(fifo if topic.endswith(".fifo") else {}),
    )


def check_health_topic(deployment: Deployment) -> list[Finding]:
    topic = deployment.health_topic_arn
    return [Condition.HEALTH_TOPIC.found()] if topic and aws.closed_to_cloudwatch(topic) else []
