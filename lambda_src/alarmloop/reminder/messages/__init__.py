"""Turns a send into the message for its topic's format. Pure, like the decisions."""

import hashlib
from collections.abc import Iterable, Sequence

from alarmloop.reminder.core.alarm import name_of
from alarmloop.reminder.core.episode import Episode, Send
from alarmloop.reminder.core.groups import GroupMessage
from alarmloop.reminder.core.links import GroupAck
from alarmloop.reminder.core.routes import Destination, Policy
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.messages import chatbot, cloudwatch, event, text
from alarmloop.reminder.messages.group import MOST_NAMED, Group, unlisted
from alarmloop.reminder.messages.message import Message
from alarmloop.reminder.messages.notification import Notification, place
from alarmloop.reminder.messages.prose import Headline, Item, Prose

_STATES_FOR_PAGERS = ("ALARM", "OK")
_MOST_STANDING = 200


def for_alarm(
    episode: Episode, send: Send, policy: Policy, settings: Settings, now: float
) -> Message:
    def render(version: Notification) -> Message:
        prose = version.prose
        native = (
            cloudwatch.for_alarm(version, prose) if version.state in _STATES_FOR_PAGERS else None
        )
        return _in_format(
            send.destination, prose, event.for_alarm(version, prose), native, settings
        )

    whole = Notification(episode, send, policy, settings, now)
    smaller = whole.without_metrics()
    message = _first_that_fits(map(render, [whole, smaller, smaller.without_events()]))
    # The group that CloudWatch itself uses, so that its messages and ours stay in order.
    return message._replace(fifo_group=_digest(episode.arn), fifo_id=whole.fifo_id)


def for_group(group: GroupMessage, ack: GroupAck | None, settings: Settings, now: float) -> Message:
    def render(version: Group) -> Message:
        prose = version.prose
        native = (
            cloudwatch.for_group(version, prose) if version.state in _STATES_FOR_PAGERS else None
        )
        return _in_format(
            group.destination, prose, event.for_group(version, prose), native, settings
        )

    sizes = [(MOST_NAMED, True), (MOST_NAMED, False), (10, False)]
    versions = [Group(group, ack, settings, now, *size) for size in sizes]
    message = _first_that_fits(map(render, versions))
    return message._replace(fifo_group=_digest(versions[0].name), fifo_id=_digest(group.id))


def for_standing(destination: Destination, arns: Sequence[str], settings: Settings) -> Message:
    def render(most_named: int) -> Message:
        items = [Item(name_of(arn), place(arn, settings)) for arn in sorted(arns)[:most_named]]
        title = f"{len(arns)} in ALARM for over a week, now acknowledged"
        prose = Prose(
            kind="Standing Alarms",
            headline=Headline("alarmloop", title, quote=""),
            outlook="They were firing long before they were watched, so they get no reminders. "
            "To be reminded of one, use alarmloop reminder resume.",
            lists={"Acknowledged": items},
            unlisted=unlisted(len(arns) - len(items)),
        )
        as_event = event.from_prose(prose, {"state": "STANDING"})
        return _in_format(destination, prose, as_event, None, settings)

    return _first_that_fits(map(render, [_MOST_STANDING, MOST_NAMED]))


def for_test(destination: Destination, by: str, settings: Settings) -> Message:
    prose = Prose(
        kind="Test",
        headline=Headline(f"TEST from alarmloop ({settings.name})", "no alarm is firing", quote=""),
        outlook="This message shows that reminders can reach this topic.",
        lists={"Requested by": [Item(by)]},
    )
    return _in_format(
        destination, prose, event.from_prose(prose, {"state": "TEST"}), None, settings
    )


def _in_format(
    to: Destination, prose: Prose, as_event: Message, native: Message | None, settings: Settings
) -> Message:
    """Returns the topic's message. `native` is None if it must not open or close an incident."""
    # Only queues can subscribe to a FIFO topic.
    if to.format == "event" or (to.format == "auto" and to.topic.endswith(".fifo")):
        return as_event
    if to.format == "chatbot":
        return Message(prose.headline.subject, chatbot.body(prose))
    if to.format == "text":
        return Message(
            prose.headline.subject, text.email(prose), by_protocol={"sms": text.sms(prose)}
        )

    for_people = {"email": text.email(prose), "sms": text.sms(prose)}
    # Pagers and Amazon Q both subscribe over HTTPS. Only Amazon Q takes a custom notification.
    audience = settings.rulebook.setup.audience(to.topic)
    if to.format == "cloudwatch":
        for_chat = {"https": chatbot.body(prose)} if audience.has_amazon_q and not native else {}
        message = native or event.from_prose(prose, {})
        return message._replace(by_protocol=for_people | for_chat)
    native = None if audience.only_amazon_q else native
    web = native or Message(prose.headline.subject, chatbot.body(prose))
    return Message(
        web.subject, as_event.body, by_protocol={"http": web.body, "https": web.body, **for_people}
    )


def _first_that_fits(versions: Iterable[Message]) -> Message:
    for message in versions:
        if message.fits:
            break
    return message


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
