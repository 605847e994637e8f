"""The part of a ledger item that people's answers touch, and all that the acknowledge page needs.

Answers live in an attribute of their own, which the worker reads but never writes. So a role
that is limited to these attributes cannot change a count, and cannot lose a race with a send.
"""

from collections.abc import Sequence
from contextlib import suppress

from boto3.dynamodb.conditions import Attr

from alarmloop import records
from alarmloop.reminder.core import migrations
from alarmloop.reminder.core.ack_page import AckPageData, AnswerItem
from alarmloop.reminder.core.answers import Answer, Answers
from alarmloop.reminder.core.links import ledger_key
from alarmloop.reminder.services.dynamodb.table import KEY, ConflictError, Item, Table, unchanged

SHOWN, SECRET, ANSWER = "shown", "link_secret", "answer"
_READABLE = (KEY, SHOWN, SECRET, ANSWER)


def parse(text: str | None, arn: str = "") -> Answers:
    """Returns no answers if they cannot be read, so that they silence nothing."""
    if text:
        with suppress(ValueError, LookupError, TypeError):
            return records.loads(Answers, text, migrations.answers(arn))
    return Answers(arn)


def read(table: str, key: str) -> AnswerItem:
    return _item(key, Table(table).get(key, _READABLE))


def read_all(table: str, keys: Sequence[str]) -> list[AnswerItem]:
    found = {
        item[KEY]: item for item in Table(table).get_all([{KEY: key} for key in keys], _READABLE)
    }
    return [_item(key, found.get(key, {})) for key in keys]


def _item(key: str, stored: Item) -> AnswerItem:
    shown = records.loads(AckPageData, stored[SHOWN]) if SHOWN in stored else None
    answers = parse(stored.get(ANSWER), shown.arn if shown else "")
    return AnswerItem(key, stored.get(SECRET), shown, answers, stored.get(ANSWER))


def add(table: str, item: AnswerItem, answer: Answer) -> AnswerItem | None:
    """Returns the item with the answer, or None if the item has changed since it was read."""
    # Only the command answers where there is nothing to show, and it writes the history itself.
    answers = item.answers.plus(answer, item.shown.answers_logged_at if item.shown else answer.at)
    text = records.dumps(answers)
    condition = unchanged({SECRET: item.secret, ANSWER: item.text}, or_written=(ANSWER, text))
    try:
        Table(table).update(item.key, {ANSWER: text}, condition)
    except ConflictError:
        return None
    return item._replace(answers=answers, text=text)


def keep_until(table: str, arn: str, moment: float) -> None:
    """Keeps an item from expiring sooner. One whose episode is still going has no expiry."""
    expires_at = int(moment) + 1
    expires_sooner = Attr("episode").not_exists() | Attr("expires_at").lt(expires_at)
    with suppress(ConflictError):
        Table(table).update(ledger_key(arn), {"expires_at": expires_at}, expires_sooner)
