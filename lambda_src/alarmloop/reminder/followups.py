"""Carries out an episode's followups. A failure is recorded and tried again, never raised."""

import logging
from typing import NamedTuple

from alarmloop import aws, clock
from alarmloop.durations import DAY
from alarmloop.reminder.core.episode import Episode, Task
from alarmloop.reminder.core.followups import Followup, after_failure
from alarmloop.reminder.core.routes import Policy
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services import ssm
from alarmloop.reminder.services.dynamodb import history
from alarmloop.reminder.services.dynamodb.ledger import Ledger
from alarmloop.reminder.services.dynamodb.table import ConflictError

# Keeps a storm from using up the account's quota of 10,000 a month.
OPS_ITEMS_A_DAY = 300

log = logging.getLogger(__name__)


class OpsItemCount(NamedTuple):
    day: int = 0
    opened: int = 0


def perform(followup: Followup, episode: Episode, policy: Policy, settings: Settings) -> Episode:
    now = clock.now()
    try:
        if followup is Followup.OPEN_OPS_ITEM:
            return episode._replace(ops_item=_open_ops_item(episode, policy, settings))
        if followup is Followup.START_RUNBOOK and policy.runbook:
            return episode._replace(runbook=ssm.start_runbook(episode, policy.runbook, now))
        if followup is Followup.FOLLOW_RUNBOOK and episode.runbook:
            return episode._replace(runbook=ssm.follow_runbook(episode.runbook, now))
        return _clean_up(episode, settings)
    except (*aws.AWS_ERRORS, ConflictError) as error:
        cause = aws.describe_error(error)
        log.warning("Could not %s: %s", followup, cause, extra={"alarm": episode.arn})
        return _after_failure(followup, episode, cause, now)


def _open_ops_item(episode: Episode, policy: Policy, settings: Settings) -> Task:
    assert policy.ops_item
    ledger, today = Ledger(settings), int(clock.now() // DAY)
    counted, revision = ledger.read_state("ops-items", OpsItemCount)
    count = counted.opened if counted.day == today else 0
    if count >= OPS_ITEMS_A_DAY:
        error = f"{OPS_ITEMS_A_DAY} were opened today, which is the limit"
        return Task(error=error, not_before=(today + 1) * DAY)
    ledger.save_state("ops-items", OpsItemCount(today, count + 1), revision)
    # After a crash here the retry finds the item. If the alarm clears before that, it stays open.
    return ssm.open_ops_item(settings, episode, policy.ops_item)


def _clean_up(episode: Episode, settings: Settings) -> Episode:
    episode = history.save_pending(settings, episode)
    for item_id in episode.ops_items_to_resolve:
        ssm.resolve_ops_item(item_id)
    return episode._replace(ops_items_to_resolve=(), cleanup=None)


def _after_failure(followup: Followup, episode: Episode, cause: str, now: float) -> Episode:
    if followup is Followup.OPEN_OPS_ITEM:
        return episode._replace(ops_item=after_failure(episode.ops_item, cause, now))
    if followup is not Followup.CLEAN_UP:
        return episode._replace(runbook=after_failure(episode.runbook, cause, now))
    cleanup = after_failure(episode.cleanup, cause, now)
    if cleanup.finished:
        log.error("Giving up on this history: %s %s", episode.history_pending, episode.log)
        return episode._replace(history_pending=(), log=(), ops_items_to_resolve=(), cleanup=None)
    return episode._replace(cleanup=cleanup)
