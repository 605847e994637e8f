"""Summaries and logs, in a table of their own so that the sweep never reads them."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from alarmloop import clock, records
from alarmloop.durations import DAY, HOUR
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.history import Log, Summary
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services.dynamodb.table import KEY, Item, Table

_FOR_EVER = 10**10
_SILENCES = "silences"  # They belong to no one alarm.
# Records are indexed by when they were saved, and by how long before that they began. So a
# period's records were saved no later than their span after its end.
_SPANS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "longer": _FOR_EVER}


class Page(NamedTuple):
    summaries: list[Summary]
    logs: list[Log]
    cursor: str | None


def save_pending(settings: Settings, episode: Episode) -> Episode:
    """Returns the episode without what has been saved. A second try writes the same items."""
    for summary in episode.history_pending:
        times = summary.started_at, summary.ended_at or summary.started_at
        _put(settings, summary.id, "summary", summary._replace(tags=episode.tags), *times)
    if episode.log:
        save_log(settings, Log(episode.arn, episode.log))
    return episode._replace(history_pending=(), log=())


def save_log(settings: Settings, log: Log) -> None:
    """Keys it by its content, so that a slow worker's older copy cannot replace a newer one."""
    content = hashlib.sha256(records.dumps(log).encode())
    first_at = min(entry.at for entry in log.entries)
    last_at = max(entry.until or entry.at for entry in log.entries)
    _put(settings, f"log:{content.hexdigest()[:32]}", "log", log, first_at, last_at)


def _put(
    settings: Settings, key: str, attribute: str, record: Summary | Log, start: float, end: float
) -> None:
    saved_at = math.ceil(clock.now())
    item = {
        KEY: key,
        attribute: records.dumps(record),
        "expires_at": int(end + settings.history_retention),
        "saved_at": saved_at,
        "alarm": record.arn or _SILENCES,
        "span": next(name for name, span in _SPANS.items() if saved_at - start <= span),
    }
    Table(settings.history_table).put(item)


def page(
    settings: Settings, arns: Sequence[str], period: tuple[float, float], cursor: str, now: float
) -> Page:
    """Returns a page of records, among which are all that bear on the period and any `arns`."""
    table, since, until = Table(settings.history_table), int(period[0]), int(min(period[1], now))
    is_query = cursor.startswith("[")  # A scan's cursor is an item's key.
    if is_query or (not cursor and _is_indexed(table, since)):
        by_alarm = [("alarm", key, (since, _FOR_EVER)) for key in (*arns, _SILENCES)]
        by_span = [
            ("span", name, (since, max(since, until) + span + 1)) for name, span in _SPANS.items()
        ]
        items, following = _query(table, by_alarm if arns else by_span, cursor)
    else:
        items, following = table.scan_page(cursor)
    # DynamoDB takes days to delete what has expired.
    kept = [item for item in items if item["expires_at"] > now]
    return Page(
        [records.loads(Summary, item["summary"]) for item in kept if "summary" in item],
        [records.loads(Log, item["log"]) for item in kept if "log" in item],
        following,
    )


def _is_indexed(table: Table, since: int) -> bool:
    """Returns whether the indexes reach back so far. They lack what earlier releases saved."""
    return since > 0 and any(
        table.index_page("span", name, (0, since), Limit=1)[0] for name in _SPANS
    )


def _query(
    table: Table, ranges: Sequence[tuple[str, str, tuple[int, int]]], cursor: str
) -> tuple[list[Item], str | None]:
    """Returns the next page that has items, and a cursor: a range's number, and a key in it."""
    number, key = json.loads(cursor or "[0, null]")
    items: list[Item] = []
    while number < len(ranges) and not items:
        items, key = table.index_page(*ranges[number], **{"ExclusiveStartKey": key} if key else {})
        number += key is None
    return items, json.dumps([number, key]) if number < len(ranges) else None
