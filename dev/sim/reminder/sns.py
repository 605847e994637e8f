"""SNS, which refuses what the real one would, and its subscribers, which drop what theirs do."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from alarmloop.records import Json
from dev.sim.cloud import ACCOUNT, REGION, AwsError, Cloud, page

_FIFO_ID = re.compile(r"[!-~]{1,128}")
_ATTRIBUTE = re.compile("[^\ud800-\udfff\U00010000-\U0010ffff]+")  # An emoji is two surrogates.
_DEDUPLICATION = 300
_EMAIL = ("email", "email-json")
_ENDPOINTS = {
    "email": "on-call@example.com",
    "email-json": "on-call@example.com",
    "sms": "+15555550100",
    "http": "http://hooks.example.com/alarms",
    "https": "https://hooks.example.com/alarms",
}


@dataclass(frozen=True, slots=True)
class Delivery:
    at: float
    topic: str
    subject: str
    bodies: dict[str, str]  # By protocol.
    attributes: dict[str, str]
    group: str | None
    sender: str = "alarmloop"

    @property
    def body(self) -> str:
        return self.bodies["default"]

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Subscriber:
    """Keeps each body that it gets for its protocol, if it accepts it."""

    protocol: str
    confirmed: bool = True
    received: list[Delivery] = field(default_factory=list)
    dropped: list[Delivery] = field(default_factory=list)
    suspended: bool = False

    @property
    def endpoint(self) -> str:
        queue = f"arn:aws:{self.protocol}:{REGION}:{ACCOUNT}:subscriber"
        return _ENDPOINTS.get(self.protocol, queue)

    def offer(self, delivery: Delivery) -> None:
        if self.protocol in _EMAIL and self.confirmed and self.had_ten_in_a_second(delivery.at):
            # SNS tells nobody: the subscription just goes back to pending.
            self.confirmed, self.suspended = False, True
        own = replace(
            delivery, bodies={"default": delivery.bodies.get(self.protocol, delivery.body)}
        )
        (self.received if self.confirmed and self.accepts(own) else self.dropped).append(own)

    def accepts(self, delivery: Delivery) -> bool:
        return True

    def had_ten_in_a_second(self, now: float) -> bool:
        return len(self.received) >= 10 and self.received[-10].at > now - 1


@dataclass
class PagerDuty(Subscriber):
    """Merges by the alarm's name, so that a repeat pages nobody."""

    protocol: str = "https"
    pages: list[str] = field(default_factory=list)
    open_incidents: set[str] = field(default_factory=set)

    def accepts(self, delivery: Delivery) -> bool:
        body = _json_object(delivery.body)
        state = body.get("NewStateValue")
        if not delivery.subject.startswith(f"{state}: "):
            return False
        if state == "OK":
            self.open_incidents.discard(body["AlarmName"])
        elif body["AlarmName"] not in self.open_incidents:
            self.open_incidents.add(body["AlarmName"])
            self.pages.append(body["AlarmName"])
        return True


@dataclass
class AmazonQ(Subscriber):
    """Shows an alarm's own message or a custom notification, and at most ten a second."""

    protocol: str = "https"

    @property
    def endpoint(self) -> str:
        return "https://global.sns-api.chatbot.amazonaws.com"

    def accepts(self, delivery: Delivery) -> bool:
        body = _json_object(delivery.body)
        content = body.get("content", {})
        is_custom = (
            (body.get("version"), body.get("source")) == ("1.0", "custom")
            and 0 < len(content.get("description", "")) <= 8000
            and len(content.get("title", "")) <= 250
        )
        is_alarm = {"AlarmName", "AlarmArn", "NewStateValue"} <= body.keys()
        return (is_custom or is_alarm) and not self.had_ten_in_a_second(delivery.at)


def _json_object(body: str) -> Json:
    return json.loads(body) if body.startswith("{") else {}


class FakeSNS:
    def __init__(self, cloud: Cloud) -> None:
        self.deliveries: list[Delivery] = []
        self.keys: dict[str, str] = {}
        # A topic that is not listed counts as having one subscriber, which takes everything.
        self.subscribers: dict[str, list[Subscriber]] = {}
        self.missing: set[str] = set()  # Topics that do not exist.
        self._cloud = cloud
        self._seen: dict[tuple[str, str], float] = {}

    def publish(self, TopicArn: str, Subject: str, Message: str, **options: Any) -> Json:
        self._check_exists(TopicArn)
        attributes = options.get("MessageAttributes", {})
        values = {name: value["StringValue"] for name, value in attributes.items()}
        group, unique = options.get("MessageGroupId"), options.get("MessageDeduplicationId")
        fifo = TopicArn.endswith(".fifo")
        rules = {
            "region": TopicArn.split(":")[3] == self._cloud.call.region,
            "Subject": 0 < len(Subject.encode()) < 100 and Subject.isprintable(),
            "Message": len("".join([Message, *values, *values.values()]).encode()) <= 256 * 1024,
            "MessageAttributes": all(map(_ATTRIBUTE.fullmatch, values.values()))
            and len(values) <= 10,
            "FIFO ids": all(
                fifo == bool(_FIFO_ID.fullmatch(given or "")) for given in (group, unique)
            ),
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
        self.deliver(Delivery(now, TopicArn, Subject, bodies, {} if structured else values, group))
        return {}

    def deliver(self, delivery: Delivery) -> None:
        self.deliveries.append(delivery)
        for subscriber in self.subscribers.get(delivery.topic, ()):
            subscriber.offer(delivery)

    def get_topic_attributes(self, TopicArn: str) -> Json:
        confirmed = [subscriber.confirmed for subscriber in self._subscribers_of(TopicArn)]
        attributes = {
            "SubscriptionsConfirmed": str(confirmed.count(True)),
            "SubscriptionsPending": str(confirmed.count(False)),
        }
        key = self.keys.get(TopicArn)
        return {"Attributes": attributes | ({"KmsMasterKeyId": key} if key else {})}

    def list_subscriptions_by_topic(self, TopicArn: str, NextToken: str | None = None) -> Json:
        subscriptions = [
            {
                "SubscriptionArn": (
                    f"{TopicArn}:{number}" if subscriber.confirmed else "PendingConfirmation"
                ),
                "Owner": ACCOUNT,
                "Protocol": subscriber.protocol,
                "Endpoint": subscriber.endpoint,
                "TopicArn": TopicArn,
            }
            for number, subscriber in enumerate(self._subscribers_of(TopicArn))
        ]
        found, more = page(subscriptions, NextToken, 100)
        return {"Subscriptions": found, **more}

    def _subscribers_of(self, topic: str) -> list[Subscriber]:
        self._check_exists(topic)
        return self.subscribers.get(topic, [Subscriber("sqs")])

    def _check_exists(self, topic: str) -> None:
        if topic in self.missing:
            raise AwsError("NotFound", "Topic does not exist")
