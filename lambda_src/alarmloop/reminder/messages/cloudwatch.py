"""The `cloudwatch` format: the JSON that an alarm's own SNS action sends, which pagers parse."""

import json

from alarmloop.reminder.core.alarm import Definition, Kind, Metric, Query, State, place_of
from alarmloop.reminder.messages import text
from alarmloop.reminder.messages.group import Group
from alarmloop.reminder.messages.message import Message, cloudwatch_time, present, to_json
from alarmloop.reminder.messages.notification import Notification
from alarmloop.reminder.messages.prose import Headline, Prose

_STATISTICS = {
    "Average": "AVERAGE",
    "Maximum": "MAXIMUM",
    "Minimum": "MINIMUM",
    "SampleCount": "SAMPLE_COUNT",
    "Sum": "SUM",
}


def for_alarm(notification: Notification, prose: Prose) -> Message:
    # A pager takes its title from the first subject, which is therefore CloudWatch's own.
    is_repeat = (notification.send.number or 0) > 1
    headline = prose.headline._replace(
        place=notification.place or notification.region_name,
        progress=prose.headline.progress if is_repeat else "",
    )
    ours = {
        "episode": notification.episode.id,
        "number": notification.send.number,
        "limit": notification.send.limit,
        "last": notification.last,
        "age_seconds": notification.age,
        "unconfirmed": notification.send.unconfirmed,
        "unrecorded": notification.send.unrecorded or None,
        "routed_by": dict(notification.policy.routed_by) or None,
    }
    body = _alarm(notification, prose) | {"alarmloop": present(ours | _actions(prose))}
    return Message(headline.subject, to_json(body))


def for_group(group: Group, prose: Prose) -> Message:
    """Returns what a composite of the group's alarms would send, which makes one incident."""
    home = group.settings.home
    region, is_alarm = group.settings.region_name(home.region), group.state == "ALARM"
    episodes = [alarm.episode for _, alarm in group.named]
    names = [
        f"{heading}: {', '.join(item.name for item in items)}."
        for heading, items in prose.lists.items()
    ]
    ours = {
        "episode": group.message.incident,
        "group": dict(group.message.labels),
        "counts": group.counts,
    }
    body = {
        "AlarmName": group.name,
        "AlarmDescription": text.listing(prose),
        "AWSAccountId": home.account,
        "NewStateValue": group.state,
        "NewStateReason": _reason(" ".join([*names, prose.unlisted]), prose),
        "StateChangeTime": cloudwatch_time(group.started_at if is_alarm else group.now),
        "Region": region,
        "AlarmArn": home.arn(group.name),
        "OldStateValue": State.OK if is_alarm else State.ALARM,
        **_alarm_actions(Definition(Kind.COMPOSITE)),
        # A composite has none, but PagerDuty has been seen to drop a message without it.
        "Trigger": _trigger(stand_in("Alarms", {"Group": group.name})),
        "AlarmRule": " OR ".join(f'ALARM("{episode.arn}")' for episode in episodes),
        "TriggeringChildren": [
            {
                "Arn": episode.arn,
                "State": {
                    "Value": episode.state,
                    "Timestamp": cloudwatch_time((episode.exit or episode.entry).at),
                },
            }
            for episode in episodes
        ],
        "alarmloop": present(ours | _actions(prose)),
    }
    return Message(Headline(group.state, group.name, region, group.progress).subject, to_json(body))


def stand_in(metric_name: str, dimensions: dict[str, str]) -> Definition:
    """Returns a definition for an alarm that CloudWatch does not have: a group, or a test."""
    return Definition(
        Kind.METRIC,
        queries=(Query("m1", Metric("alarmloop", metric_name, dimensions, "Sum", 60)),),
        comparison="GreaterThanThreshold",
        threshold=0.0,
        evaluation_periods=1,
    )


def _alarm(notification: Notification, prose: Prose) -> dict[str, object]:
    episode, change = notification.episode, notification.transition
    definition = episode.definition
    composite = definition.kind is Kind.COMPOSITE
    body: dict[str, object] = {
        "AlarmName": notification.incident_name,
        "AlarmDescription": definition.description,
        "AWSAccountId": place_of(episode.arn).account,
    }
    if not composite:
        updated_at = definition.updated_at or episode.started_at
        body["AlarmConfigurationUpdatedTimestamp"] = cloudwatch_time(updated_at)
    body |= {
        "NewStateValue": notification.state,
        "NewStateReason": _reason(f"{change.reason} ({prose.headline.progress})", prose),
        "StateChangeTime": cloudwatch_time(change.at),
        "Region": notification.region_name,
        "AlarmArn": episode.arn,
        "OldStateValue": change.previous or (State.ALARM if notification.about_exit else State.OK),
        **_alarm_actions(definition),
    }
    if composite:
        body["AlarmRule"] = definition.expression
        body["TriggeringChildren"] = _children(change.reason_data)
    else:
        body["Trigger"] = _trigger(definition)
    if logs := definition.log_query:
        body["LogGroups"] = logs.groups
        body["QueryString"] = logs.query
        body["AggregationExpression"] = logs.aggregation
    if (tags := definition.propagated_tags) is not None:
        body["AlarmTags"] = [{"Key": key, "Value": value} for key, value in tags.items()]
    return body | present({"AlarmTagsStatus": definition.propagated_tags_status})


def _reason(reason: str, prose: Prose) -> str:
    """Returns it with our notes, since chat relays show neither the subject nor unknown keys."""
    routed = [f"Routed by {tags}"] if (tags := prose.facts.get("Routed by")) else []
    return " | ".join([reason.strip(), *prose.notes, *routed])


def _alarm_actions(definition: Definition) -> dict[str, object]:
    return {
        "ActionExecutedAfterMuteWindow": False,
        "OKActions": definition.ok_actions,
        "AlarmActions": definition.alarm_actions,
        "InsufficientDataActions": definition.no_data_actions,
    }


def _actions(prose: Prose) -> dict[str, str | None]:
    return {
        "console_url": prose.console_link,
        "ack_command": prose.ack_command,
        "ack_url": prose.ack_link,
    }


def _children(reason_data: str | None) -> list[dict[str, object]]:
    try:
        return [
            {
                "Arn": child["arn"],
                "State": {
                    "Value": child["state"]["value"],
                    "Timestamp": child["state"]["timestamp"],
                },
            }
            for child in json.loads(reason_data or "")["triggeringAlarms"]
        ]
    except (ValueError, LookupError, TypeError):  # SetAlarmState accepts any reason data.
        return []


def _trigger(definition: Definition) -> dict[str, object]:
    metrics = [query.metric for query in definition.queries if query.metric]
    periods = [metric.period for metric in metrics] + [query.period for query in definition.queries]
    single = definition.kind is Kind.METRIC
    condition = {
        "Period": next(filter(None, periods), None),
        "EvaluationPeriods": definition.evaluation_periods,
        "DatapointsToAlarm": definition.datapoints_to_alarm,
        "ComparisonOperator": definition.comparison,
        "Threshold": definition.threshold,
        "ThresholdMetricId": definition.threshold_query,
        "TreatMissingData": definition.missing_data,
        "EvaluateLowSampleCountPercentile": definition.low_samples,
        "Metrics": None if single else [_query(query) for query in definition.queries] or None,
        "QueryString": definition.expression,  # Our own design, for a log or PromQL alarm.
    }
    return (_single_metric(metrics[0]) if single else {}) | present(condition)


def _single_metric(metric: Metric) -> dict[str, object]:
    kind = "Statistic" if metric.stat in _STATISTICS else "ExtendedStatistic"
    return {
        "MetricName": metric.name,
        "Namespace": metric.namespace,
        "StatisticType": kind,
        kind: _STATISTICS.get(metric.stat, metric.stat),
        "Unit": metric.unit,
        "Dimensions": _dimensions(metric),
    }


def _query(query: Query) -> dict[str, object]:
    stat = None
    if metric := query.metric:
        named = {
            "Dimensions": _dimensions(metric),
            "MetricName": metric.name,
            "Namespace": metric.namespace,
        }
        stat = present(
            {"Metric": named, "Period": metric.period, "Stat": metric.stat, "Unit": metric.unit}
        )
    return present(
        {
            "AccountId": query.account,
            "Expression": query.expression,
            "Id": query.id,
            "Label": query.label,
            "MetricStat": stat,
            "Period": query.period,
            "ReturnData": query.returned,
        }
    )


def _dimensions(metric: Metric) -> list[dict[str, str]]:
    return [{"value": value, "name": name} for name, value in sorted(metric.dimensions.items())]
