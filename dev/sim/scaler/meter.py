"""How long a tick would take in Lambda: its waits, and its CPU at Lambda's share of a core."""

import gc
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from unittest.mock import patch

import boto3
from botocore.parsers import create_parser

from dev.sim.cloud import Call
from dev.sim.scaler.world import World

MEMORY_MB = 256
CALL_SECONDS = 0.1
_SLOWDOWN = 1769 / MEMORY_MB  # Lambda gives a whole core at 1,769 MB.
_SAMPLE = 40


class Usage(NamedTuple):
    cpu: float  # The handler's own, without the fakes'.
    waiting: float
    items: Mapping[str, int]  # Received, by operation.

    @property
    def lambda_seconds(self) -> float:
        parsing = sum(count * _parse_seconds()[name] for name, count in self.items.items())
        return self.waiting + (self.cpu + parsing) * _SLOWDOWN


def metered_tick(world: World) -> Usage:
    cloud, cloudwatch = world.cloud, world.cloudwatch
    in_fakes = [0.0]

    def enter(_: Call) -> None:
        in_fakes[0] -= time.process_time()

    def leave(_: Call) -> None:
        in_fakes[0] += time.process_time()

    world.pass_minute()
    gc.freeze()  # Or the handler would pay for sweeping the fakes' data.
    began, fetched, listed = cloud.now, cloudwatch.metrics_fetched, cloudwatch.alarms_listed
    with patch.object(cloud, "before", [enter]), patch.object(cloud, "after", [leave]):
        started = time.process_time()
        answer = world.invoke()
        cpu = time.process_time() - started - in_fakes[0]
    gc.unfreeze()
    # A late datapoint is part of the simulation. Any other problem would make the tick look cheap.
    if any("lately" not in problem for problem in answer["problems"]):
        raise RuntimeError(answer["problems"])
    items = {
        "DescribeAlarms": cloudwatch.alarms_listed - listed,
        "DescribeInstanceStatus": len(world.running),
        "DescribeInstances": len(world.fleet),
        "DescribeTargetHealth": sum(len(group.targets) for group in world.elb.groups.values()),
        "GetMetricData": cloudwatch.metrics_fetched - fetched,
    }
    return Usage(cpu, cloud.now - began, items)


@cache
def _parse_seconds() -> dict[str, float]:
    """Returns botocore's CPU for each item of an answer, which moto writes as the fakes cannot."""
    # Imported late, to keep moto out of any measure of memory.
    from dev.sim.on_moto import moto_on_loopback

    with moto_on_loopback():
        ec2, elb, cloudwatch = (
            boto3.client("ec2"),
            boto3.client("elbv2"),
            boto3.client("cloudwatch"),
        )
        instances = ec2.run_instances(ImageId="ami-12c6146b", MinCount=_SAMPLE, MaxCount=_SAMPLE)
        ids = [instance["InstanceId"] for instance in instances["Instances"]]
        vpc = instances["Instances"][0]["VpcId"]
        group = elb.create_target_group(Name="web", Protocol="HTTP", Port=80, VpcId=vpc)
        arn = group["TargetGroups"][0]["TargetGroupArn"]
        elb.register_targets(TargetGroupArn=arn, Targets=[{"Id": key} for key in ids])
        request = _fill_cloudwatch(cloudwatch, ids)
        return dict(
            [
                _time_parsing(ec2, ec2.describe_instances),
                _time_parsing(ec2, ec2.describe_instance_status),
                _time_parsing(elb, lambda: elb.describe_target_health(TargetGroupArn=arn)),
                _time_parsing(cloudwatch, cloudwatch.describe_alarms),
                _time_parsing(cloudwatch, lambda: cloudwatch.get_metric_data(**request)),
            ]
        )


def _fill_cloudwatch(cloudwatch: Any, ids: list[str]) -> dict[str, Any]:
    """Puts an alarm for each instance, and returns a request for as many 17-point metrics."""
    now, metric = datetime.now(UTC), {"Namespace": "App", "MetricName": "cpu"}
    points = [{"Timestamp": now - timedelta(minutes=n + 1), "Value": 50} for n in range(17)]
    cloudwatch.put_metric_data(
        Namespace="App", MetricData=[{"MetricName": "cpu", **p} for p in points]
    )
    for key in ids:
        cloudwatch.put_metric_alarm(
            **metric,
            AlarmName=key,
            Dimensions=[{"Name": "InstanceId", "Value": key}],
            Statistic="Average",
            Period=60,
            EvaluationPeriods=2,
            Threshold=75,
            ComparisonOperator="GreaterThanThreshold",
        )
    stat = {"Metric": {**metric, "Dimensions": []}, "Period": 60, "Stat": "Average"}
    queries = [{"Id": f"m{number}", "MetricStat": stat} for number in range(len(ids))]
    return {"MetricDataQueries": queries, "StartTime": now - timedelta(minutes=20), "EndTime": now}


def _time_parsing(client: Any, call: Callable[[], object]) -> tuple[str, float]:
    seen: dict[str, Any] = {}
    client.meta.events.register("before-parse", lambda **event: seen.update(event))
    call()
    model, runs = seen["operation_model"], []
    parser = create_parser(client.meta.service_model.resolved_protocol)
    for _ in range(5):
        started = time.process_time()
        parser.parse(dict(seen["response_dict"]), model.output_shape)
        runs.append(time.process_time() - started)
    return model.name, min(runs) / _SAMPLE
