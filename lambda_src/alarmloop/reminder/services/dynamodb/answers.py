"""The part of a ledger item that people's answers touch, and all that the acknowledge page needs.

Answers live in an attribute of their own, which the worker reads but never writes. So a role
that is limited to these attributes cannot change a count, and cannot lose a race with a send.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from boto3.dynamodb.conditions import Attr

from alarmloop import records
from alarmloop.reminder.core import holds, migrations
from alarmloop.reminder.core.alarm import Definition, State
from alarmloop.reminder.core.answers import Answer, Answers, Verb
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.holds import Subject
from alarmloop.reminder.core.links import ledger_key
from alarmloop.reminder.services.dynamodb.table import KEY, ConflictError, Item, Table, unchanged

SHOWN, SECRET, ANSWER = "shown", "link_secret", "answer"
_READABLE = (KEY, SHOWN, SECRET, ANSWER)


class AckPageData(NamedTuple):
    """What the worker publishes about an episode that can be answered."""

    episode: str
    arn: str
    started_at: float
    reason: str
    state: State = State.ALARM
    left_at: float | None = None
    metric: str | None = None
    ack_timeout: int | None = None
    answers_logged_at: float = 0


class AnswerItem(NamedTuple):
    key: str
    secret: str | None = None  # This and `shown` are None unless an episode is open.
    shown: AckPageData | None = None
    answers: Answers = Answers()
    text: str | None = None  # The answers as they are stored.

    @property
    def episode(self) -> str:
        return self.shown.episode if self.shown else ""

    @property
    def ack_timeout(self) -> int | None:
        return self.shown.ack_timeout if self.shown else None

    def in_force(self, now: float) -> list[Answer]:
        subject = Subject(self.answers.arn, self.answers, self.episode, self.ack_timeout)
        return holds.answers_in_force(subject, now)

    def acknowledgement(self, now: float) -> Answer | None:
        return next((answer for answer in self.in_force(now) if answer.verb is Verb.ACK), None)

    def answered_after(self, moment: float) -> bool:
        return any(answer.at > moment for answer in self.answers.to(self.episode))


def page_attributes(episode: Episode) -> dict[str, str | None]:
    """Returns what the worker saves beside an episode. None removes an attribute."""
    if episode.ended:
        return {SHOWN: None, SECRET: None}
    shown = AckPageData(
        episode.id,
        episode.arn,
        episode.started_at,
        (episode.exit or episode.entry).reason,
        episode.state,
        episode.left_at,
        _metric(episode.definition),
        episode.ack_timeout,
        episode.answers_logged_at,
    )
    return {SHOWN: records.dumps(shown), SECRET: episode.secret}


def _metric(definition: Definition) -> str | None:
    metrics = (query.metric for query in definition.queries if query.metric)
    names = dict.fromkeys(
        " ".join([metric.namespace, metric.name, *map("=".join, metric.dimensions.items())])
        for metric in metrics
    )
    return (", ".join(names) or definition.expression or "")[:200] or None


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
    """Returns the item with the answer, or None if another answer or episode came first."""
    # Only the command answers where no episode is open, and it writes the history itself.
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
