"""Publishes to SNS topics, standard or FIFO, in whichever region they are."""

import secrets
from collections import defaultdict
from typing import Any, NamedTuple

from botocore.exceptions import ConnectionClosedError

from alarmloop import aws, clock
from alarmloop.reminder.core.alarm import place_of
from alarmloop.reminder.messages.message import Message

# A failing topic may waste this many seconds of a batch before its other messages are put off.
_SECONDS_FOR_FAILING_TOPIC = 4


class TopicAttributes(NamedTuple):
    confirmed: int  # Subscribers.
    pending: int
    key: str | None


def attributes(topic: str) -> TopicAttributes:
    found = aws.client("sns", place_of(topic).region).get_topic_attributes(TopicArn=topic)[
        "Attributes"
    ]
    confirmed, pending = int(found["SubscriptionsConfirmed"]), int(found["SubscriptionsPending"])
    return TopicAttributes(confirmed, pending, found.get("KmsMasterKeyId"))


class Publisher:
    """Make one for each batch. Unlike a CircuitBreaker, it never gives up on a slow topic."""

    def __init__(self) -> None:
        self._wasted: dict[str, float] = defaultdict(float)
        self._errors: dict[str, str] = {}

    def publish(self, topic: str, message: Message) -> str | None:
        """Returns the error, if it failed."""
        if self._wasted[topic] >= _SECONDS_FOR_FAILING_TOPIC:
            return self._errors[topic]
        # One attempt, since the rest of the batch is waiting. The timer tries again.
        sns = aws.client("sns", place_of(topic).region, attempts=1)
        request, started = _request(topic, message), clock.now()
        try:
            try:
                sns.publish(**request)
            except ConnectionClosedError:  # Lambda drops idle connections. The next one is new.
                sns.publish(**request)
        except aws.AWS_ERRORS as error:
            self._wasted[topic] += clock.now() - started
            self._errors[topic] = aws.describe_error(error)
            return self._errors[topic]
        return None


def _request(topic: str, message: Message) -> dict[str, Any]:
    request: dict[str, Any] = {
        "TopicArn": topic,
        "Subject": message.subject,
        "Message": message.payload,
    }
    if message.by_protocol:
        request["MessageStructure"] = "json"
    else:
        request["MessageAttributes"] = {
            name: {
                "DataType": "Number" if isinstance(value, int) else "String",
                "StringValue": str(value),
            }
            for name, value in message.attributes.items()
        }
    if topic.endswith(".fifo"):
        request["MessageGroupId"] = message.fifo_group
        request["MessageDeduplicationId"] = message.fifo_id or secrets.token_hex(16)
    return request
