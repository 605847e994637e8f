"""The part of a ledger item that people's answers touch, and all that the acknowledge page needs.

Answers live in an attribute of their own, which the worker reads but never writes. So a role
that is limited to these attributes cannot change a count, and cannot lose a race with a send.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from botocore.exceptions import ClientError

from alarmloop import aws, records
from alarmloop.reminder.core.alarm import Definition, State
from alarmloop.reminder.core.answers import Answer, Answers, acknowledgement
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.links import ledger_key
from alarmloop.reminder.services.dynamodb import batches
from alarmloop.reminder.services.retries import with_retries

KEY, SHOWN, SECRET, ANSWER = "id", "shown", "link_secret", "answer"

_READ = {
    "ConsistentRead": True,
    "ProjectionExpression": "#key, #shown, #secret, #answer",
    "ExpressionAttributeNames": {
        "#key": KEY,
        "#shown": SHOWN,
        "#secret": SECRET,
        "#answer": ANSWER,
    },
}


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

    def acknowledgement(self, now: float) -> Answer | None:
        return acknowledgement(self.answers.to(self.episode), self.ack_timeout, now)

    def in_force(self, now: float) -> list[Answer]:
        return self.answers.in_force(self.episode, self.ack_timeout, now)

    def answered_after(self, moment: float) -> bool:
        return any(answer.at > moment for answer in self.answers.to(self.episode))


def page_attributes(episode: Episode) -> dict[str, dict[str, str] | None]:
    """What the worker saves beside an episode. None removes an attribute."""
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
    return {SHOWN: {"S": records.dumps(shown)}, SECRET: {"S": episode.secret}}


def _metric(definition: Definition) -> str | None:
    metrics = (query.metric for query in definition.queries if query.metric)
    names = dict.fromkeys(
        " ".join([one.namespace, one.name, *map("=".join, one.dimensions.items())])
        for one in metrics
    )
    return (", ".join(names) or definition.expression or "")[:200] or None


def expiry(answers: Answers, done_at: float, kept_for: float) -> dict[str, str]:
    """A snooze may outlast the time for which a finished episode is kept."""
    snooze = answers.snooze(done_at)
    return {"N": str(int(max(done_at + kept_for, snooze.until + 1 if snooze else 0)))}


def parse(text: str | None, arn: str = "") -> Answers:
    """Answers that cannot be read silence nothing."""
    if text:
        with suppress(ValueError, LookupError, TypeError):
            # Format 1 kept only the latest answer.
            return records.loads(Answers, text, {1: lambda only: {"arn": arn, "given": [only]}})
    return Answers(arn)


def read(table: str, key: str) -> AnswerItem:
    get = partial(aws.client("dynamodb").get_item, TableName=table, Key={KEY: {"S": key}}, **_READ)
    return _item(key, with_retries(get).get("Item", {}))


def read_all(table: str, keys: Sequence[str]) -> list[AnswerItem]:
    items = batches.get(table, [{KEY: {"S": key}} for key in keys], **_READ)
    found = {item[KEY]["S"]: item for item in items}
    return [_item(key, found.get(key, {})) for key in keys]


def _item(key: str, attributes: batches.Item) -> AnswerItem:
    text = {name: value["S"] for name, value in attributes.items()}
    shown = records.loads(AckPageData, text[SHOWN]) if SHOWN in text else None
    answers = parse(text.get(ANSWER), shown.arn if shown else "")
    return AnswerItem(key, text.get(SECRET), shown, answers, text.get(ANSWER))


def add(table: str, item: AnswerItem, answer: Answer) -> AnswerItem | None:
    """None, with nothing written, if someone has answered or the episode has changed since."""
    # Only the command answers where no episode is open, and it writes the history itself.
    answers = item.answers.plus(answer, item.shown.answers_logged_at if item.shown else answer.at)
    text = records.dumps(answers)
    expected = {"secret": item.secret, "answer": item.text}
    unchanged = " AND ".join(
        f"#{name} = :{name}" if old else f"attribute_not_exists(#{name})"
        for name, old in expected.items()
    )
    values = {f":{name}": {"S": old} for name, old in expected.items() if old}
    written = _update(
        TableName=table,
        Key={KEY: {"S": item.key}},
        UpdateExpression="SET #answer = :new",
        # The second half lets the retry of a write that did land pass its own condition.
        ConditionExpression=f"({unchanged}) OR #answer = :new",
        ExpressionAttributeNames={"#answer": ANSWER, "#secret": SECRET},
        ExpressionAttributeValues=values | {":new": {"S": text}},
    )
    return item._replace(answers=answers, text=text) if written else None


def keep_until(table: str, arn: str, moment: float) -> None:
    """Keeps an item from expiring sooner. One whose episode is still going has no expiry."""
    _update(
        TableName=table,
        Key={KEY: {"S": ledger_key(arn)}},
        UpdateExpression="SET expires_at = :moment",
        ConditionExpression="attribute_not_exists(episode) OR expires_at < :moment",
        ExpressionAttributeValues={":moment": {"N": str(int(moment) + 1)}},
    )


def _update(**request: Any) -> bool:  # noqa: ANN401
    try:
        with_retries(partial(aws.client("dynamodb").update_item, **request))
    except ClientError as error:
        if aws.error_code(error) == "ConditionalCheckFailedException":
            return False
        raise
    return True
