"""What the commands that answer or silence share: who, why and how long, and storing that."""

from collections.abc import Iterable
from contextlib import suppress

from alarmloop import aws
from alarmloop.durations import DAY, parse_duration
from alarmloop.records import Json
from alarmloop.reminder.core import links
from alarmloop.reminder.core.ack_page import AnswerItem
from alarmloop.reminder.core.answers import LONGEST_NOTE, Answer, TooManyAnswersError, Verb
from alarmloop.reminder.core.history import HistoryEntry, Log
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services import sqs
from alarmloop.reminder.services.dynamodb import answers, history
from alarmloop.runtime import CommandError

LONGEST_DURATION = 365 * DAY


def by(request: Json) -> str:
    return str(request.get("by") or "unknown")[:LONGEST_NOTE]


def note(request: Json) -> str | None:
    text = str(request.get("note") or "").strip()
    if len(text) > LONGEST_NOTE:
        raise CommandError(f"a note can have up to {LONGEST_NOTE} characters")
    return text or None


def duration(request: Json) -> int:
    try:
        seconds = parse_duration(request.get("duration", ""))
    except ValueError as error:
        raise CommandError(str(error)) from None
    if not 0 < seconds <= LONGEST_DURATION:
        raise CommandError("the time must be from 1s to 365d")
    return seconds


def new_answer(verb: Verb, request: Json, now: float) -> Answer:
    timed = verb is Verb.SNOOZE or (verb is not Verb.RESUME and request.get("duration") is not None)
    until = now + duration(request) if timed else None
    return Answer("", verb, now, by(request), until, note(request))


def add_answer(
    settings: Settings, arn: str, answer: Answer, episode: str | None = None
) -> AnswerItem | None:
    """Returns the answered item, or None if `episode` is given and is not the open one."""
    table, added = settings.ledger_table, None
    while added is None:
        item = answers.read(table, links.ledger_key(arn))
        if episode and episode != item.episode:
            return None
        item = item._replace(answers=item.answers._replace(arn=arn))
        try:
            added = answers.add(table, item, answer._replace(episode=item.episode))
        except TooManyAnswersError as error:
            raise CommandError(str(error)) from None
    if not added.episode:  # No worker may be looking after this item.
        answers.keep_until(table, arn, answer.until or answer.at)
        history.save_log(settings, Log(arn, (HistoryEntry.of(added.answers.given[-1]),)))
    return added


def wake(settings: Settings, arns: Iterable[str]) -> None:
    with suppress(*aws.AWS_ERRORS):  # What was stored stands, and the sweep would notice it too.
        sqs.post(settings, [(sqs.Request(arn), 0) for arn in arns])
