"""Reports each action and event: in the log, in the table and on the user's topic.

Entries wait in the state until they are written and published, so a tick that dies loses none.
"""

import logging
import uuid
from collections.abc import Collection, Sequence

from alarmloop import aws
from alarmloop.scaler.core.conditions import Finding
from alarmloop.scaler.core.fleet.model import Action, ActionKind, Event, EventKind
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.core.signals.definitions import digest
from alarmloop.scaler.core.state import HistoryEntry, State
from alarmloop.scaler.services import sns
from alarmloop.scaler.services.calls import failed_call, failure_of
from alarmloop.scaler.services.dynamodb import Store

log = logging.getLogger(__name__)

# A long outage must not outgrow the state's item, so the oldest go. They are in the log.
_MOST_WAITING = 100
_MOST_INSTANCES_WAITING = 3000


def sort_key(moment: float) -> str:
    return f"{max(moment, 0):014.3f}"


def add(deployment: Deployment, state: State, news: Sequence[Action | Event], now: float) -> None:
    """Logs the news and queues it for `flush`, as one entry for each kind and reason."""
    merged: dict[tuple[ActionKind | EventKind, str], list[str]] = {}
    for kind, instance_ids, reason in news:
        merged.setdefault((kind, reason), []).extend(instance_ids)
    for (kind, reason), instances in merged.items():
        observed_only = deployment.settings.observe_only and isinstance(kind, ActionKind)
        key = f"{sort_key(now)}-{len(state.history_pending):03}-{uuid.uuid4().hex[:8]}"
        entry = HistoryEntry(key, now, kind.value, instances, reason, observed_only)
        log.info("%s: %s", _headline(entry), reason, extra={"instances": instances})
        _queue(state.history_pending, entry)
        if deployment.sns_topic_arn:
            _queue(state.publish_pending, entry)


def without_repeats(
    deployment: Deployment, state: State, actions: Sequence[Action]
) -> list[Action]:
    """Returns the actions that the last tick did not report in the same way, and remembers all."""
    before, verb = state.last_actions, "would " if deployment.settings.observe_only else ""
    state.last_actions = [
        digest(verb + repr((action.kind, sorted(action.instances)))) for action in actions
    ]
    return [
        action for action, key in zip(actions, state.last_actions, strict=True) if key not in before
    ]


def retract(state: State, kind: ActionKind, instance_ids: Collection[str], since: float) -> None:
    """Takes back an action of this tick that failed, to be reported by the tick that takes it."""

    def without(entries: list[HistoryEntry]) -> list[HistoryEntry]:
        kept = []
        for entry in entries:
            if entry.action != kind or entry.at < since:
                kept.append(entry)
            elif rest := [key for key in entry.instances if key not in instance_ids]:
                kept.append(entry._replace(instances=rest))
        return kept

    state.history_pending = without(state.history_pending)
    state.publish_pending = without(state.publish_pending)
    state.last_actions = []


def flush(deployment: Deployment, state: State, store: Store) -> list[Finding]:
    """Returns the calls that failed. What is not reported now is tried again by the next tick."""
    failed_calls = []
    try:
        while state.history_pending:
            store.record(state.history_pending[0])
            del state.history_pending[0]
    except aws.AWS_ERRORS as error:
        failed_calls.append(failed_call("the history", "written", failure_of(error)))
    try:
        while state.publish_pending:
            if deployment.sns_topic_arn:
                entry = state.publish_pending[0]
                sns.publish(deployment.sns_topic_arn, deployment.name, _headline(entry), entry)
            del state.publish_pending[0]
    except aws.AWS_ERRORS as error:
        failed_calls.append(failed_call("sns_topic_arn", "published to", failure_of(error)))
    return failed_calls


def _queue(waiting: list[HistoryEntry], entry: HistoryEntry) -> None:
    waiting.append(entry)
    del waiting[:-_MOST_WAITING]
    while sum(len(queued.instances) for queued in waiting) > _MOST_INSTANCES_WAITING:
        del waiting[0]


def _headline(entry: HistoryEntry) -> str:
    verb = ("would " if entry.observed_only else "") + entry.action.replace("_", " ")
    count = len(entry.instances)
    return f"{verb} ({count} instance{'s' if count > 1 else ''})" if count else verb
