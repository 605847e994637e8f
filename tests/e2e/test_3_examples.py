"""The scaler's two whole examples. The plan that follows sees the instances that these stop."""

import boto3
import pytest

from dev.pilot import Fleet
from tests.support.e2e import SANDBOX, ask, eventually

pytestmark = pytest.mark.skipif(bool(SANDBOX), reason="they need an image of your own")


def fleet_of(example):
    return Fleet(example["instance_ids"], example["scaler_function_name"], "AWS/EC2")


def test_a_web_fleet_is_registered_and_shrinks_when_idle(stack):
    fleet = fleet_of(stack["web_fleet"])

    def shrunk():
        fleet.carry(3, minutes=20)
        return fleet.tick().get("serving") == len(fleet.running()) == 1

    eventually(shrunk, pause=3)
    group = stack["web_fleet"]["target_group_arn"]
    targets = boto3.client("elbv2").describe_target_health(TargetGroupArn=group)
    registered = [target["Target"]["Id"] for target in targets["TargetHealthDescriptions"]]
    assert registered == fleet.running()


def test_workers_start_for_jobs_and_stop_after_their_hook(stack, name):
    fleet, queue = fleet_of(stack["workers"]), {"QueueUrl": stack["workers"]["queue_url"]}
    sqs, ssm = boto3.client("sqs"), boto3.client("ssm")

    def settle(size):
        eventually(lambda: fleet.tick().get("serving") == len(fleet.running()) == size, pause=3)

    def hooks_run():
        invocations = ssm.list_command_invocations()["CommandInvocations"]
        return sorted(invocation["InstanceId"] for invocation in invocations)

    settle(0)
    assert hooks_run() == sorted(fleet.instance_ids)
    for _ in range(2):
        sqs.send_message(**queue, MessageBody="a job")
    settle(2)
    taken = sqs.receive_message(**queue, MaxNumberOfMessages=2)["Messages"]
    assert ask("scaler", "status", "--name", f"{name}-jobs")["wanted"] == 2
    for message in taken:
        sqs.delete_message(**queue, ReceiptHandle=message["ReceiptHandle"])
    settle(0)
    assert hooks_run() == sorted(2 * fleet.instance_ids)
