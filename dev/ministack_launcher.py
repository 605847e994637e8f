"""Starts MiniStack, mended where it differs from AWS in ways that alarmloop relies on.

This runs in MiniStack's own environment. It patches private names, hence the exact pin.
"""

import json
import re
import time
import uuid
from datetime import UTC, datetime
from typing import Any
from unittest.mock import patch

import cbor2
from ministack import app
from ministack.core import iam_actions
from ministack.services import alb, cloudwatch, ec2, eventbridge, tagging

Alarm = dict[str, Any]
Headers = dict[str, str]

_notify_topics = cloudwatch._dispatch_alarm_actions
_evaluate = cloudwatch._evaluate_alarm
_describe = cloudwatch._cbor_alarm
_serve_cloudwatch = cloudwatch.handle_request
_iam_action = iam_actions.extract_iam_action
_resource_arn = iam_actions.extract_resource_arn
_resource_tags = tagging.resource_tags
_start = ec2._ACTION_MAP["StartInstances"]


def announce_transition(alarm: Alarm, old: str, new: str, reason: str) -> None:
    """MiniStack sends no state-change event, and records no time of transition."""
    now = time.time()
    alarm["StateTransitionedTimestamp"] = now
    stamp = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "+0000"
    detail = {
        "alarmName": alarm["AlarmName"],
        "state": {"value": new, "reason": reason, "timestamp": stamp},
        "previousState": {"value": old},
        "configuration": _configuration(alarm),
    }
    eventbridge._dispatch_event(
        {
            "EventId": str(uuid.uuid4()),
            "Source": "aws.cloudwatch",
            "DetailType": "CloudWatch Alarm State Change",
            "Detail": json.dumps(detail),
            "EventBusName": "default",
            "Time": int(now),
            "Resources": [alarm["AlarmArn"]],
            "Account": cloudwatch.get_account_id(),
            "Region": cloudwatch.get_region(),
        }
    )
    _notify_topics(alarm, old, new, reason)


def _configuration(alarm: Alarm) -> dict[str, Any]:
    if "AlarmRule" in alarm:
        return {"alarmRule": alarm["AlarmRule"]}
    metric = {
        "namespace": alarm.get("Namespace"),
        "name": alarm.get("MetricName"),
        "dimensions": _dimensions(alarm),
    }
    stat = {"metric": metric, "period": alarm.get("Period"), "stat": alarm.get("Statistic")}
    return {"metrics": [{"id": "m1", "metricStat": stat, "returnData": True}]}


def _dimensions(alarm: Alarm) -> dict[str, str]:
    return {one["Name"]: one["Value"] for one in alarm.get("Dimensions") or []}


def evaluate_own_metric(alarm: Alarm) -> None:
    """MiniStack ignores an alarm's dimensions, so one busy instance would trip them all."""
    key = (
        alarm.get("Namespace"),
        alarm.get("MetricName"),
        cloudwatch._dims_key(_dimensions(alarm)),
    )
    with patch.object(cloudwatch, "_metrics", {key: cloudwatch._metrics.get(key, [])}):
        _evaluate(alarm)


def describe_with_transition(alarm: Alarm) -> Alarm:
    described: Alarm = _describe(
        {"StateTransitionedTimestamp": alarm.get("StateUpdatedTimestamp"), **alarm}
    )
    return described


async def serve_cloudwatch(method: str, path: str, headers: Headers, *rest: Any) -> Any:
    """MiniStack has no mute rules, so none is active."""
    if _cloudwatch_operation(path, headers) == "ListAlarmMuteRules":
        respond = cloudwatch._cbor_ok if _is_cbor(headers) else cloudwatch._json_ok
        return respond({"AlarmMuteRuleSummaries": []})
    return await _serve_cloudwatch(method, path, headers, *rest)


def iam_action(service: str, method: str, path: str, headers: Headers, *rest: Any) -> Any:
    """MiniStack lets CloudWatch's CBOR calls by unchecked, and invents rights for SQS batches."""
    if service == "monitoring" and _is_cbor(headers):
        return f"cloudwatch:{_cloudwatch_operation(path, headers)}"
    action = _iam_action(service, method, path, headers, *rest)
    return action.removesuffix("Batch") if service == "sqs" and action else action


def resource_arn(
    service: str, method: str, path: str, headers: Headers, body: bytes, *rest: Any
) -> Any:
    """MiniStack checks alarm writes against "*", which would refuse a role limited by name."""
    if service == "monitoring" and (_is_cbor(headers) or "x-amz-target" in headers):
        request = cbor2.loads(body) if _is_cbor(headers) else json.loads(body)
        name = request.get("AlarmName") or (request.get("AlarmNames") or [None])[0]
        body = json.dumps({"AlarmName": name}).encode()
    return _resource_arn(service, method, path, headers, body, *rest)


def _cloudwatch_operation(path: str, headers: Headers) -> str:
    return re.split("[./]", headers.get("x-amz-target") or path)[-1]


def _is_cbor(headers: Headers) -> bool:
    return "cbor" in headers.get("smithy-protocol", "")


def resource_tags(arn: str) -> Any:
    """MiniStack has no aws:ResourceTag for instances and target groups."""
    tags = ec2._tags.get(arn.rpartition("/")[2]) or alb._tags.get(arn)
    return {tag["Key"]: tag["Value"] for tag in tags} if tags else _resource_tags(arn)


def start_instances(request: Any) -> Any:
    """On AWS, a start moves LaunchTime."""
    for instance_id in ec2._parse_member_list(request, "InstanceId"):
        instance = ec2._instances.get(instance_id)
        if instance and instance["State"]["Name"] == "stopped":
            instance["LaunchTime"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
    return _start(request)


if __name__ == "__main__":
    cloudwatch._dispatch_alarm_actions = announce_transition
    cloudwatch._evaluate_alarm = evaluate_own_metric
    cloudwatch._cbor_alarm = describe_with_transition
    cloudwatch.handle_request = serve_cloudwatch
    iam_actions.extract_iam_action = iam_action
    iam_actions.extract_resource_arn = resource_arn
    tagging.resource_tags = resource_tags
    ec2._ACTION_MAP["StartInstances"] = start_instances
    app.main()
