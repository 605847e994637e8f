"""`test`: proves that messages reach each topic, and that somebody is subscribed to it."""

import secrets

from alarmloop import aws, clock
from alarmloop.records import Json
from alarmloop.reminder import health, messages
from alarmloop.reminder.core import groups
from alarmloop.reminder.core.alarm import State, Transition
from alarmloop.reminder.core.episode import Episode, Notice, Phase, Send
from alarmloop.reminder.core.routes import Destination, inherit
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages.cloudwatch import stand_in
from alarmloop.reminder.services import sns
from alarmloop.runtime import CommandError

# SNS keeps no order, and a pager needs a moment to page before the incident is resolved.
_SECONDS_BEFORE_OK = 20


def send_test(settings: Settings, request: Json) -> Json:
    destinations, by = _destinations(settings, request.get("topic")), request.get("by") or "unknown"
    if request.get("as_alarm"):
        errors = _send_alarm_and_ok(settings, destinations, by)
    else:
        publisher = sns.Publisher()
        errors = [
            publisher.publish(to.topic, messages.for_test(to, by, settings)) for to in destinations
        ]

    results, warnings = [], health.warnings(settings)
    for destination, error in zip(destinations, errors, strict=True):
        topic, attributes = destination.topic, None
        is_health_topic = topic == settings.health_topic
        try:
            attributes = sns.attributes(topic)
        except aws.AWS_ERRORS as refusal:
            warnings.append(
                f"The subscribers of {topic} could not be counted: {aws.describe_error(refusal)}"
            )
        if is_health_topic and attributes:
            warnings += _key_warnings(topic, attributes.key)
        results.append(
            {
                "topic": topic,
                "format": destination.format,
                "health_topic": is_health_topic,
                "subscribers": attributes and attributes.confirmed,
                "error": error or (attributes and _nobody_hears(attributes)),
            }
        )
    return {"destinations": results, "warnings": warnings}


def _destinations(settings: Settings, wanted: str | None) -> list[Destination]:
    every = list(settings.rulebook.topics)
    if settings.health_topic and all(to.topic != settings.health_topic for to in every):
        every.append(Destination(settings.health_topic, "cloudwatch", notify_on_clear=True))
    chosen = [to for to in every if wanted is None or to.is_named(wanted.strip())]
    if wanted is not None and len(chosen) != 1:
        choices = ", ".join(to.topic for to in chosen or every)
        raise CommandError(f"--topic takes the name or ARN of one of these: {choices}")
    return chosen


def _send_alarm_and_ok(
    settings: Settings, destinations: list[Destination], by: str
) -> list[str | None]:
    """Returns each topic's error."""
    policy, publisher = inherit([settings.rulebook.default]), sns.Publisher()

    def publish(episode: Episode, send: Send) -> str | None:
        # A group of its own, since its OK would close the incident of a real one.
        labels = None if send.destination.group_by is None else (("TEST", episode.id),)
        group = groups.message([groups.Member(episode, send)], labels, clock.now())
        if group and not group.alone:
            message = messages.for_group(group, None, settings, clock.now())
        else:
            message = messages.for_alarm(episode, send, policy, settings, clock.now())
        return publisher.publish(send.topic, message)

    fired = _test_episode(settings, by)
    errors = [publish(fired, Send(to, "a test", number=1, limit=1)) for to in destinations]
    clock.sleep(_SECONDS_BEFORE_OK)
    ok = Transition(State.OK, clock.now(), "The test is over.", previous=State.ALARM)
    cleared = fired._replace(exit=ok, left_at=ok.at, phase=Phase.CLEARED)
    later = [publish(cleared, Send(to, "a test", notice=Notice.CLEARED)) for to in destinations]
    return [first or second for first, second in zip(errors, later, strict=True)]


def _test_episode(settings: Settings, by: str) -> Episode:
    now = clock.now()
    definition = stand_in("Test", {"Reminder": settings.name})._replace(
        description="This is a test of alarmloop. There is no such alarm, and its OK follows in a "
        "moment."
    )
    return Episode(
        id=secrets.token_hex(6),
        arn=settings.home.arn(f"TEST from alarmloop ({settings.name})"),
        secret="",  # It is not in the ledger, so its message offers no way to acknowledge it.
        started_at=now,
        entry=Transition(State.ALARM, now, f"A test, requested by {by}.", previous=State.OK),
        definition=definition,
    )


def _nobody_hears(attributes: sns.TopicAttributes) -> str | None:
    if attributes.confirmed:
        return None
    pending = f"; {attributes.pending} still to confirm" if attributes.pending else ""
    return f"SNS took it, but the topic has no confirmed subscriber{pending}"


def _key_warnings(topic: str, key: str | None) -> list[str]:
    """Returns a warning of any key but SNS's own, which `health.warnings` covers."""
    if not key or key.endswith("alias/aws/sns"):
        return []
    return [
        f"The health topic {topic} is encrypted with {key}. CloudWatch can publish the health "
        "alarms only if that key's policy allows cloudwatch.amazonaws.com, which SNS's own key "
        "does not. This test cannot check that."
    ]
