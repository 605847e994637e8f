"""Tells of each action: in the log, in the table and on the user's topic.

Entries wait in the state until they are told, so a tick that dies loses none.
"""

import json
import logging
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from alarmloop import aws
from alarmloop.scaler.core.fleet import Action, Kind
from alarmloop.scaler.core.state import FORMAT, Entry, State
from alarmloop.scaler.services.definitions import digest
from alarmloop.scaler.services.deployment import Deployment
from alarmloop.scaler.services.store import Store

if TYPE_CHECKING:
    from mypy_boto3_sns import SNSClient

log = logging.getLogger(__name__)

# A long outage must not outgrow the state's item, so the oldest go. They are in the log.
_MOST_WAITING = 100
_MOST_INSTANCES_WAITING = 3000
_CHANGES = (Kind.START, Kind.REGISTER, Kind.RECALL, Kind.DRAIN, Kind.STOP)


def sort_key(moment: float) -> str:
    return f"{max(moment, 0):014.3f}"


def note(deployment: Deployment, state: State, actions: Sequence[Action], now: float) -> None:
    merged: dict[tuple[Kind, str], list[str]] = {}
    for action in actions:
        merged.setdefault((action.kind, action.reason), []).extend(action.instances)
    for (kind, reason), instances in merged.items():
        observed_only = deployment.settings.observe_only and kind in _CHANGES
        key = f"{sort_key(now)}-{len(state.unrecorded):03}-{uuid.uuid4().hex[:8]}"
        entry = Entry(key, now, kind.value, instances, reason, observed_only)
        log.info("%s: %s", _headline(entry), reason, extra={"instances": instances})
        _queue(state.unrecorded, entry)
        if deployment.sns_topic_arn:
            _queue(state.unsent, entry)


def without_repeats(state: State, actions: Sequence[Action]) -> list[Action]:
    """An action that the last tick took too, or only observed, is told once."""
    before = state.last_actions
    state.last_actions = [digest(repr((one.kind, sorted(one.instances)))) for one in actions]
    return [one for one, key in zip(actions, state.last_actions, strict=True) if key not in before]


def tell(deployment: Deployment, state: State, store: Store) -> list[str]:
    """Returns what went wrong. What is not told now is tried again by the next tick."""
    problems = []
    try:
        while state.unrecorded:
            store.record(state.unrecorded[0])
            del state.unrecorded[0]
    except aws.AWS_ERRORS as error:
        problems.append(f"the history could not be written: {aws.describe_error(error)}")
    try:
        while state.unsent:
            if deployment.sns_topic_arn:
                _publish(deployment.sns_topic_arn, deployment.name, state.unsent[0])
            del state.unsent[0]
    except aws.AWS_ERRORS as error:
        problems.append(f"sns_topic_arn could not be published to: {aws.describe_error(error)}")
    return problems


def health_topic_problems(deployment: Deployment) -> list[str]:
    if not (deployment.health_topic_arn and aws.closed_to_cloudwatch(deployment.health_topic_arn)):
        return []
    return ["health alarms cannot reach a topic under alias/aws/sns: set health_topic_arn"]


def _queue(waiting: list[Entry], entry: Entry) -> None:
    waiting.append(entry)
    del waiting[:-_MOST_WAITING]
    while sum(len(one.instances) for one in waiting) > _MOST_INSTANCES_WAITING:
        del waiting[0]


def _headline(entry: Entry) -> str:
    verb = ("would " if entry.observed_only else "") + entry.action.replace("_", " ")
    count = len(entry.instances)
    return f"{verb} ({count} instance{'s' if count > 1 else ''})" if count else verb


def _publish(topic: str, name: str, entry: Entry) -> None:
    sns: SNSClient = aws.client("sns", topic.split(":")[3])
    fifo: dict[str, Any] = {"MessageGroupId": name, "MessageDeduplicationId": entry.id}
    sns.publish(
        TopicArn=topic,
        Subject=f"Scaler {name[:50]}: {_headline(entry)}",
        Message=json.dumps({"format": FORMAT, "scaler": name, **entry._asdict()}, indent=2),
        MessageAttributes={"action": {"DataType": "String", "StringValue": entry.action}},
        **(fifo if topic.endswith(".fifo") else {}),
    )
