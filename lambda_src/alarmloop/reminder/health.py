"""What the module's own alarms watch, and what `status` warns of."""

from alarmloop import aws, runtime
from alarmloop.durations import MINUTE
from alarmloop.reminder.core.episode import Episode, Failure
from alarmloop.reminder.core.holds import UNCONFIRMED_AFTER
from alarmloop.reminder.core.routes import Rulebook
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services import cloudwatch

_LASTING = 2 * MINUTE


def is_failing(episode: Episode, book: Rulebook, now: float) -> bool:
    """Returns whether a send keeps failing, the alarm is long unreadable, or its route a guess."""
    unreadable = episode.unconfirmed and now >= episode.unconfirmed.since + UNCONFIRMED_AFTER
    guessed = episode.tags is None and book.policy(episode.arn, None).tags_unknown
    failures = (delivery.failure for delivery in episode.deliveries if delivery.failure)
    return bool(episode.firing and (unreadable or guessed)) or any(
        has_lasted(failure, now) and now <= failure.retry_at + MINUTE for failure in failures
    )


def has_lasted(failure: Failure | None, now: float) -> bool:
    return failure is not None and now >= failure.since + _LASTING


def emit(settings: Settings, metric: str, value: int) -> None:
    runtime.emit_metrics({"Reminder": settings.name}, {metric: value})


def warnings(settings: Settings) -> list[str]:
    found = [
        f"The function's boto3 cannot read {feature}. Add a newer one with function.layers."
        for feature in cloudwatch.missing_features()
    ]
    return found + health_topic_warnings(settings)


def health_topic_warnings(settings: Settings) -> list[str]:
    if not (settings.health_topic and aws.closed_to_cloudwatch(settings.health_topic)):
        return []
    return [
        f"The health alarms cannot reach {settings.health_topic}, because CloudWatch may "
        "not use the key alias/aws/sns. Set health_topic_arn to a topic that is "
        "unencrypted or whose own key allows cloudwatch.amazonaws.com, or set "
        "health_alarms = false."
    ]
