"""Alarms that share a message: which are in it, and what it says of each."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from alarmloop.reminder.core import outbox, sends
from alarmloop.reminder.core.alarm import Observation
from alarmloop.reminder.core.answers import Answers
from alarmloop.reminder.core.episode import Episode, Notice, Send
from alarmloop.reminder.core.lifecycle import LONGEST_GAP
from alarmloop.reminder.core.outbox import Receipt, Row
from alarmloop.reminder.core.pauses import find_pause, with_answers
from alarmloop.reminder.core.routes import FORMATS_FOR_PEOPLE, Destination, Rulebook, TagPairs


class Member(NamedTuple):
    episode: Episode
    send: Send | None = None  # None if it is still firing, with nothing due in this message.
    paused: str | None = None  # Why it has no reminders for now.


class GroupMessage(NamedTuple):
    id: str  # The same if the same message is tried again.
    incident: str  # Shared by the messages about one piece of trouble.
    destination: Destination
    labels: TagPairs  # The keys of group_by, each with the group's value.
    members: tuple[Member, ...]  # Oldest first.
    # A digest is a message about alarms whose own messages wait behind the rate limit.
    waiting: int = 0

    @property
    def cleared(self) -> bool:
        """The incident is over."""
        return all(one.send and one.send.notice is Notice.CLEARED for one in self.members)

    @property
    def wants_an_answer(self) -> bool:
        """Not if all that it says of its open alarms is that they were acknowledged."""
        news = (one.send and one.send.notice for one in self.members if one.episode.open)
        return any(notice is not Notice.ACKNOWLEDGED for notice in news)


def member(
    row: Row, episode: Episode, answers: Answers, topic: str, book: Rulebook, now: float
) -> Member | None:
    """None if the episode has left this row. An answer since it queued a send holds that back."""
    delivery = episode.delivery(topic)
    if not delivery or (delivery.outbox_key, delivery.group) != (row.key, row.group):
        return None
    episode = with_answers(outbox.with_receipt(episode, delivery, row.receipt), answers)
    policy = book.policy(episode.arn, episode.tags)
    pause = find_pause(episode, answers, Observation(episode.arn, now, ""), policy, now)
    send = (episode.delivery(topic) or delivery).queued
    if send and pause and send.notice not in (Notice.CLEARED, Notice.ACKNOWLEDGED):
        send = None
    elif send:
        send = sends.sent_at(send._replace(next_at=send.next_at if episode.firing else None), now)
    return Member(episode, send, pause.reason if pause and episode.open else None)


def message(
    members: Sequence[Member], topic: str, labels: TagPairs, rows: Sequence[Row] = ()
) -> GroupMessage | None:
    """None if nothing is due. It also lists the others that the topic takes to be firing."""
    due = [one.send for one in members if one.send]
    if not due:
        return None
    listed = [one for one in members if one.send or _is_outstanding(one.episode, topic)]
    listed.sort(key=lambda one: (one.episode.started_at, one.episode.arn))
    contents = [(one.episode.id, one.send.number, one.send.notice) for one in listed if one.send]
    return GroupMessage(
        hashlib.sha256(repr(contents).encode()).hexdigest()[:32],
        _incident(listed, rows, due[0].destination),
        due[0].destination,
        labels,
        tuple(listed),
    )


def _incident(listed: Sequence[Member], rows: Sequence[Row], to: Destination) -> str:
    """That of the last message about these alarms. In chat, new trouble starts a new thread."""
    new = [one.episode for one in listed if one.send and one.send.number == 1]
    old = [one.episode for one in listed if not (one.send and one.send.number == 1)]
    if new and (
        not old or (to.for_people and new[0].started_at > old[-1].started_at + LONGEST_GAP)
    ):
        return new[0].id
    arns = {episode.arn for episode in old}
    last = max(
        (row.receipt for row in rows if row.arn in arns), key=lambda one: one.at, default=Receipt()
    )
    return last.incident or old[0].id


def is_needed(message: GroupMessage) -> bool:
    """To a pager a group is one incident, so it hears of no clearing until the last."""
    only_clears = all(one.send.notice is Notice.CLEARED for one in message.members if one.send)
    return message.destination.for_people or message.cleared or not only_clears


def receipts(
    rows: Sequence[Row],
    members: Mapping[str, Member],
    topic: str,
    sent: GroupMessage | None,
    now: float,
) -> dict[str, Receipt]:
    """By row. One that has been paused since it was queued gets none: its episode withdraws it."""
    found, published = {}, sent is not None and is_needed(sent)
    for row in rows:
        one = members.get(row.key)
        queued = one and outbox.queued_row(one.episode, topic)
        if sent and one and one.send and queued:
            found[row.key] = Receipt(
                queued.send_id, one.episode.id, one.send, now, sent.incident, published
            )
        elif row.waiting and not queued:
            found[row.key] = row.receipt._replace(send_id=row.send_id)
    return found


def _is_outstanding(episode: Episode, topic: str) -> bool:
    """A pager's incident also stays open for an alarm that may yet return."""
    delivery = episode.delivery(topic)
    if delivery is None or not (delivery.sent or delivery.awaits_ok):
        return False
    return episode.open if delivery.format in FORMATS_FOR_PEOPLE else not episode.ended
