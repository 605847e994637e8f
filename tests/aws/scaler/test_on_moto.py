"""The same handler against another reading of the APIs, with real requests on the wire."""

import json
from datetime import UTC, datetime
from unittest.mock import patch

import boto3
import pytest

from alarmloop import aws, clock
from alarmloop.scaler.handler import handler
from dev.sim.cloud import FUNCTION_ARN, LambdaContext
from dev.sim.on_moto import moto_on_loopback
from dev.sim.scaler.world import FLEET_TAGS, module_config

TAGS = [{"Key": key, "Value": value} for key, value in FLEET_TAGS.items()]


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Each invocation is a minute after the last."""
    moments = [clock.now()]
    monkeypatch.setenv("LAMBDA_TASK_ROOT", str(tmp_path))
    monkeypatch.setattr(clock, "now", lambda: moments[-1])
    monkeypatch.setattr(clock, "sleep", lambda _: None)
    (tmp_path / "config.json").write_text(
        json.dumps(module_config(warmup=0, min_instances=1, outside_start_grace=0))
    )

    def invoke(**event):
        moments.append(moments[-1] + 60)
        return handler(event, LambdaContext(clock.now() + 180, FUNCTION_ARN))

    with moto_on_loopback(), patch.dict(aws._clients, clear=True):
        boto3.client("dynamodb").create_table(
            TableName="web-scaler",
            KeySchema=[
                {"AttributeName": "kind", "KeyType": "HASH"},
                {"AttributeName": "id", "KeyType": "RANGE"},
            ],
            AttributeDefinitions=[
                {"AttributeName": n, "AttributeType": "S"} for n in ("kind", "id")
            ],
            BillingMode="PAY_PER_REQUEST",
        )
        yield invoke


def test_a_fleet_grows_shrinks_and_is_cleaned_up(invoke):
    ec2, elb, cloudwatch = map(boto3.client, ["ec2", "elbv2", "cloudwatch"])
    launched = ec2.run_instances(
        ImageId="ami-12c6146b",
        InstanceType="m5.large",
        MinCount=2,
        MaxCount=2,
        TagSpecifications=[{"ResourceType": "instance", "Tags": TAGS}],
    )["Instances"]
    first, second = (instance["InstanceId"] for instance in launched)
    ec2.stop_instances(InstanceIds=[second])
    group = elb.create_target_group(
        Name="web", Protocol="HTTP", Port=80, VpcId=launched[0]["VpcId"], Tags=TAGS
    )["TargetGroups"][0]["TargetGroupArn"]

    def actions(**event):
        answer = invoke(**event)
        return [(action["action"], *action["instances"]) for action in answer["actions"]]

    assert actions() == [("register", first)]
    assert actions() == []
    datapoint = {
        "MetricName": "CPUUtilization",
        "Dimensions": [{"Name": "InstanceId", "Value": first}],
        "Timestamp": datetime.fromtimestamp(clock.now() + 60, UTC),
        "Value": 90,
        "Unit": "Percent",
    }
    cloudwatch.put_metric_data(Namespace="AWS/EC2", MetricData=[datapoint])
    assert actions() == [("start", second)]
    assert actions() == [("register", second)]

    invoke(command="pin", size=1)
    assert actions() == [("drain", first)]
    assert len(cloudwatch.describe_alarms()["MetricAlarms"]) == 1
    assert invoke(command="history", limit=2)["entries"][0]["action"] == "drain"

    invoke(tf={"action": "delete"})
    assert cloudwatch.describe_alarms()["MetricAlarms"] == []
    assert len(elb.describe_target_health(TargetGroupArn=group)["TargetHealthDescriptions"]) == 2
