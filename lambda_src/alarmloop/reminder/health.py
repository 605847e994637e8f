"""What the module's own alarms watch, and what `status` warns of."""

import math
from collections.abc import Mapping, Sequence

from alarmloop import aws, runtime
from alarmloop.durations import MINUTE
from alarmloop.reminder.core.episode import Episode, Failure
from alarmloop.reminder.core.holds import UNCONFIRMED_AFTER
from alarmloop.reminder.core.routes import Rulebook
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.core.setup import Subscription
from alarmloop.reminder.services import cloudwatch, sns

_LASTING = 2 * MINUTE
STUCK_AFTER = 8 * MINUTE  # With the wait for a sweep to see it, it is reported within 15.


def is_failing(episode: Episode, book: Rulebook, now: float) -> bool:
    """Returns whether a send keeps failing, the alarm is long unreadable, or its route a guess."""
    unreadable = episode.unconfirmed and now >= episode.unconfirmed.since + UNCONFIRMED_AFTER
    guessed = episode.tags is None and book.policy(episode.arn, None).tags_unknown
    failures = (delivery.failure for delivery in episode.deliveries if delivery.failure)
    return bool(episode.firing and (unreadable or guessed)) or any(
        has_lasted(failure, now) and now <= failure.retry_at + MINUTE for failure in failures
    )


def is_stuck(episode: Episode, now: float) -> bool:
    """Returns whether its timer or its outbox is long overdue, whatever the cause."""
    is_limited = any(delivery.held_by_rate_limit for delivery in episode.deliveries)
    rings_at = episode.timer.at if episode.timer else math.inf
    return now > min(rings_at, math.inf if is_limited else episode.queued_at) + STUCK_AFTER


def has_lasted(failure: Failure | None, now: float) -> bool:
    return failure is not None and now >= failure.since + _LASTING


def emit(settings: Settings, metric: str, value: int) -> None:
    runtime.emit_metrics({"Reminder": settings.name}, {metric: value})


def warnings(settings: Settings) -> list[str]:
    found = [
        f"The function's boto3 cannot read {feature}. Add a newer one with function.layers."
        for feature in cloudwatch.missing_features()
    ]
    listed, errors = sns.subscriptions(settings.topics)
    for topic, subscriptions in listed.items():
        found += _subscriber_warnings(topic, subscriptions)
    return found + mistakes(settings, errors)


def _subscriber_warnings(topic: str, subscriptions: Sequence[Subscription]) -> list[str]:
    if not any(subscription.confirmed for subscription in subscriptions):
        return [f"Nobody hears {topic}: it has no confirmed subscriber."]
    pending = sum(not subscription.confirmed for subscription in subscriptions)
    if not pending:
        return []
    return [
        f"{pending} of the {len(subscriptions)} subscribers of {topic} get nothing: "
        "they have not confirmed, or SNS has suspended them."
    ]


def mistakes(settings: Settings, errors: Mapping[str, str]) -> list[str]:
    """Returns what is wrong with the topics that Terraform cannot see. It fails an apply."""
    missing = [
        f"The topic {topic} does not exist. Check its name, region and account."
        for topic, code in errors.items()
        if code == "NotFound"
    ]
    return missing + _health_topic_mistakes(settings)


def _health_topic_mistakes(settings: Settings) -> list[str]:
    if not (settings.health_topic and aws.closed_to_cloudwatch(settings.health_topic)):
        return []
    return [
        f"The health alarms cannot reach {settings.health_topic}, because CloudWatch may "
        "not use the key alias/aws/sns. Set health_topic_arn to a topic that is "
        "unencrypted or whose own key allows cloudwatch.amazonaws.com, or set "
        "health_alarms = false."
    ]
