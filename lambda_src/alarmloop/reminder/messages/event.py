"""The `event` format: EventBridge's own event, with the count and age around it."""

import hashlib
import json
import uuid

from alarmloop.reminder.core.alarm import Definition, Kind, Query, State, place_of
from alarmloop.reminder.messages.letter import Letter, Message, cloudwatch_time, present, utc_time


def render(letter: Letter) -> Message:
    attributes: dict[str, str | int] = {
        "alarm_name": letter.name,
        "state": letter.state,
        "episode": letter.episode.id,
        "age_seconds": letter.age,
        "progress": letter.progress,
        "last": str(letter.last).lower(),
    }
    if letter.send.number:
        attributes["number"] = letter.send.number
    if letter.send.limit:
        attributes["limit"] = letter.send.limit
    if letter.send.unconfirmed:
        attributes["unconfirmed"] = "true"
    if letter.notes:
        attributes["notes"] = " | ".join(letter.notes)  # The tenth: SQS takes no more.
    return Message(letter.subject(), letter.transition.event or _rebuilt(letter), attributes)


def _rebuilt(letter: Letter) -> str:
    """An event of the same shape, for a transition that was found by reading the alarm."""
    episode, change = letter.episode, letter.transition
    deleted = change.state is State.DELETED
    state = {
        "value": State.ALARM if deleted else change.state,
        "reason": change.reason,
        "reasonData": change.reason_data,
        "timestamp": cloudwatch_time(change.at),
    }
    previous_at = episode.entry.at if letter.closing else change.previous_at or change.at
    previous = {
        "value": State.ALARM if letter.closing else change.previous or State.OK,
        "reason": episode.entry.reason if letter.closing else "",
        "timestamp": cloudwatch_time(previous_at),
    }
    detail = {
        "alarmName": letter.name,
        "state": present(state),
        **({"operation": "delete"} if deleted else {"previousState": previous}),
        "configuration": _configuration(episode.definition),
    }
    seed = hashlib.sha256(f"{episode.id} {change.at}".encode()).digest()
    event = {
        "version": "0",
        "id": str(uuid.UUID(bytes=seed[:16])),
        "detail-type": f"CloudWatch Alarm {'Configuration' if deleted else 'State'} Change",
        "source": "aws.cloudwatch",
        "account": place_of(episode.arn).account,
        "time": utc_time(change.at),
        "region": place_of(episode.arn).region,
        "resources": [episode.arn],
        "detail": detail,
    }
    return json.dumps(event, ensure_ascii=False)


def _configuration(definition: Definition) -> dict[str, object]:
    return present(
        {
            "description": definition.description,
            "alarmRule": definition.expression if definition.kind is Kind.COMPOSITE else None,
            "metrics": [_query(query) for query in definition.queries] or None,
        }
    )


def _query(query: Query) -> dict[str, object]:
    stat = None
    if metric := query.metric:
        named = {
            "namespace": metric.namespace,
            "name": metric.name,
            "dimensions": metric.dimensions,
        }
        stat = present(
            {"metric": named, "period": metric.period, "stat": metric.stat, "unit": metric.unit}
        )
    return present(
        {
            "id": query.id,
            "metricStat": stat,
            "expression": query.expression,
            "label": query.label,
            "period": query.period,
            "accountId": query.account,
            "returnData": query.returned,
        }
    )
