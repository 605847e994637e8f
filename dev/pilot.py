"""Plays the world around an applied stack, for the demo and the end-to-end tests."""

import json
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import boto3

from alarmloop.records import Json


class Notification(NamedTuple):
    subject: str
    body: str
    attributes: dict[str, str]


class Inbox:
    """A subscriber to a topic."""

    def __init__(self, topic_arn: str) -> None:
        self.received: list[Notification] = []
        self._sqs, self._sns = boto3.client("sqs"), boto3.client("sns")
        self._url = self._sqs.create_queue(QueueName=f"inbox-{uuid.uuid4()}")["QueueUrl"]
        described = self._sqs.get_queue_attributes(QueueUrl=self._url, AttributeNames=["QueueArn"])
        arn = described["Attributes"]["QueueArn"]
        statement = {
            "Effect": "Allow",
            "Principal": {"Service": "sns.amazonaws.com"},
            "Action": "sqs:SendMessage",
            "Resource": arn,
            "Condition": {"ArnEquals": {"aws:SourceArn": topic_arn}},
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        self._sqs.set_queue_attributes(QueueUrl=self._url, Attributes={"Policy": policy})
        subscription = self._sns.subscribe(TopicArn=topic_arn, Protocol="sqs", Endpoint=arn)
        self._subscription = subscription["SubscriptionArn"]

    def collect(self) -> list[Notification]:
        """What has arrived since the last call."""
        fresh = []
        response = self._sqs.receive_message(QueueUrl=self._url, MaxNumberOfMessages=10)
        for message in response.get("Messages", []):
            self._sqs.delete_message(QueueUrl=self._url, ReceiptHandle=message["ReceiptHandle"])
            envelope = json.loads(message["Body"])
            attributes = envelope.get("MessageAttributes", {})
            values = {name: attribute["Value"] for name, attribute in attributes.items()}
            fresh.append(Notification(envelope.get("Subject") or "", envelope["Message"], values))
        self.received += fresh
        return fresh

    def close(self) -> None:
        self._sns.unsubscribe(SubscriptionArn=self._subscription)
        self._sqs.delete_queue(QueueUrl=self._url)


class Fleet:
    """Instances that share a load, and the scaler that looks after them."""

    def __init__(self, instance_ids: Sequence[str], function_name: str, namespace: str) -> None:
        self.instance_ids = list(instance_ids)
        self._function_name, self._namespace = function_name, namespace
        self._ec2, self._lambda = boto3.client("ec2"), boto3.client("lambda")
        self._cloudwatch = boto3.client("cloudwatch")

    def running(self) -> list[str]:
        reservations = self._ec2.describe_instances(InstanceIds=self.instance_ids)["Reservations"]
        return sorted(
            instance["InstanceId"]
            for reservation in reservations
            for instance in reservation["Instances"]
            if instance["State"]["Name"] == "running"
        )

    def leave_running(self, count: int) -> None:
        self._ec2.stop_instances(InstanceIds=self.instance_ids[count:])

    def carry(self, load: float, minutes: int = 1) -> float:
        """Returns each running instance's CPU, once it is published for the last `minutes`.

        They share `load`, which is in percent of one instance.
        """
        running = self.running()
        cpu = min(100.0, load / len(running))
        self._cloudwatch.put_metric_data(
            Namespace=self._namespace,
            MetricData=[
                {
                    "MetricName": "CPUUtilization",
                    "Dimensions": [{"Name": "InstanceId", "Value": instance_id}],
                    "Value": cpu,
                    "Unit": "Percent",
                    "StorageResolution": 1,
                    "Timestamp": datetime.now(UTC) - timedelta(minutes=ago),
                }
                for instance_id in running
                for ago in range(minutes)
            ],
        )
        return cpu

    def tick(self) -> Json:
        response = self._lambda.invoke(FunctionName=self._function_name, Payload=b"{}")
        answer: Json = json.load(response["Payload"])
        if "FunctionError" in response:
            raise RuntimeError(f"the tick failed: {answer}")
        return answer


def alarmloop(
    *arguments: str, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Returns the finished process of the installed command."""
    command = Path(sys.executable).with_name("alarmloop")
    return subprocess.run(
        [command, *arguments], capture_output=True, text=True, env=env, check=False
    )
