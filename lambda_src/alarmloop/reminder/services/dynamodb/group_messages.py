"""Which episodes each group message stands for, so that one answer can reach exactly those."""

import logging
import secrets
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from alarmloop import aws, records
from alarmloop.durations import DAY
from alarmloop.reminder.core import links
from alarmloop.reminder.core.ack_page import AnswerItem
from alarmloop.reminder.core.answers import Answer
from alarmloop.reminder.core.links import GroupAck
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services.dynamodb import answers
from alarmloop.reminder.services.dynamodb.table import KEY, Table

KEPT_FOR = 7 * DAY  # Or for as long as its link is valid, if that is longer.
_MEMBERS_AN_ITEM = 1000
_MEMBERS_A_PAGE = 250  # So many can be acknowledged in one request.

log = logging.getLogger(__name__)


class Members(NamedTuple):
    secret: str  # Signs the message's link.
    total: int
    episodes: dict[str, str]  # Some of the total: each one's id, by its alarm's ledger key.


class Outcome(StrEnum):
    ACKNOWLEDGED = "acknowledged"
    ALREADY_ANSWERED = "already_answered"
    ENDED = "ended"


def save(settings: Settings, episodes: Mapping[str, str], now: float) -> GroupAck | None:
    """Returns how to acknowledge the episodes, given by their alarms' ARNs. None if that fails."""
    message_id, secret = secrets.token_hex(links.MESSAGE_ID_DIGITS // 2), secrets.token_hex(32)
    members = [(links.ledger_key(arn), episode) for arn, episode in episodes.items()]
    page = settings.ack_link
    expires_at = int(now + max(KEPT_FOR, page.valid_for if page else 0))
    try:
        for number, batch in enumerate(aws.batches(members, _MEMBERS_AN_ITEM)):
            stored = records.dumps(Members(secret, len(members), dict(batch)))
            Table(settings.history_table).put(
                {KEY: f"message:{message_id}:{number}", "members": stored, "expires_at": expires_at}
            )
    except aws.AWS_ERRORS as error:
        log.warning("Could not store a group message's alarms: %s", aws.describe_error(error))
        return None
    link = page and links.group_ack_link(page.base_url, message_id, secret, now + page.valid_for)
    return GroupAck(message_id, link)


def read(table: str, message_id: str, start: int = 0) -> Members | None:
    """Returns one page of its members, from position `start`."""
    number, offset = divmod(start, _MEMBERS_AN_ITEM)
    if not (item := Table(table).get(f"message:{message_id}:{number}")):
        return None
    members = records.loads(Members, item["members"])
    page = list(members.episodes.items())[offset : offset + _MEMBERS_A_PAGE]
    return members._replace(episodes=dict(page))


def acknowledge(
    table: str, episodes: Mapping[str, str], ack: Answer
) -> list[tuple[Outcome, AnswerItem]]:
    """Returns each outcome. What is acknowledged already is left as it is."""

    def acknowledge_item(item: AnswerItem) -> tuple[Outcome, AnswerItem]:
        while item.episode == episodes[item.key]:
            if item.acknowledgement(ack.at):
                return Outcome.ALREADY_ANSWERED, item
            if answered := answers.add(table, item, ack._replace(episode=item.episode)):
                return Outcome.ACKNOWLEDGED, answered
            item = answers.read(table, item.key)
        return Outcome.ENDED, item

    return [acknowledge_item(item) for item in answers.read_all(table, list(episodes))]
