"""Publishes to SNS topics, standard or FIFO, in whichever region they are."""

import math
import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from botocore.exceptions import ConnectionClosedError

from alarmloop import aws
from alarmloop.reminder.core.alarm import place_of
from alarmloop.reminder.core.setup import Subscription
from alarmloop.reminder.messages.message import Message
from alarmloop.reminder.services.retries import CircuitBreaker

# SNS refuses what takes two surrogates, such as an emoji, and SQS refuses control characters.
_NOT_IN_ATTRIBUTES = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd]")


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


def subscriptions(
    topics: Sequence[str],
) -> tuple[dict[str, list[Subscription]], dict[str, str]]:
    """Returns those of each topic that can be listed, and the error code of each that cannot."""
    listed, errors, breaker = {}, {}, CircuitBreaker()
    for topic in topics:
        try:
            listed[topic] = breaker.call(partial(_subscriptions, topic))
        except aws.AWS_ERRORS as error:
            errors[topic] = aws.error_code(error)
    return listed, errors


def _subscriptions(topic: str) -> list[Subscription]:
    paginator = aws.client("sns", place_of(topic).region).get_paginator(
        "list_subscriptions_by_topic"
    )
    return [
        # In place of an ARN, it can say "PendingConfirmation" or "Deleted".
        Subscription(to["Protocol"], to["Endpoint"], to["SubscriptionArn"].startswith("arn:"))
        for page in paginator.paginate(TopicArn=topic)
        for to in page["Subscriptions"]
    ]


class Publisher:
    """Make one for each batch. A topic that keeps failing is put off, but a slow one is not."""

    def __init__(self) -> None:
        self._breakers: dict[str, CircuitBreaker] = defaultdict(lambda: CircuitBreaker(math.inf))

    def publish(self, topic: str, message: Message) -> str | None:
        """Returns the error, if it failed."""
        try:
            self._breakers[topic].call(partial(_publish, topic, message))
        except aws.AWS_ERRORS as error:
            return aws.describe_error(error)
        return None


def _publish(topic: str, message: Message) -> None:
    # One attempt, since the rest of the batch is waiting. The timer tries again.
    sns, request = aws.client("sns", place_of(topic).region, attempts=1), _request(topic, message)
    try:
        sns.publish(**request)
    except ConnectionClosedError:  # Lambda drops idle connections. The next one is new.
        sns.publish(**request)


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
                "StringValue": _NOT_IN_ATTRIBUTES.sub("\ufffd", str(value)),
            }
            for name, value in message.attributes.items()
        }
    if topic.endswith(".fifo"):
        request["MessageGroupId"] = message.fifo_group
        request["MessageDeduplicationId"] = message.fifo_id or secrets.token_hex(16)
    return request
