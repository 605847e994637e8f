"""Loud: when a promise cannot be kept for 15 minutes, whatever the excuse, a health alarm fires."""

from collections.abc import Iterator
from itertools import chain

from alarmloop.durations import MINUTE
from dev.soak.reminder.excuses import IN_TIME
from dev.soak.reminder.judges import closed, told, true, woken
from dev.soak.reminder.judges.case import Breach, Case
from dev.soak.reminder.plan import END
from dev.soak.reminder.spans import Spans

_PATIENCE = 15 * MINUTE


def judge(case: Case) -> Iterator[Breach]:
    firing = Spans(span for spans in case.night.health.values() for span in spans)
    for debt in chain(told.debts(case), woken.debts(case), closed.debts(case), true.debts(case)):
        # Waiting for the user's own pace keeps the promise.
        at = case.excuses.pace_forbids(debt.inbox.topic).after_gap(debt.since, IN_TIME) + _PATIENCE
        if at < min(debt.paid_at, debt.lapses_at, END) and not firing.touches(debt.since, at):
            what = f"no health alarm fired, though {debt.what}"
            yield Breach(what, debt.since, at, debt.alarms, debt.inbox)
    yield from _false_alarms(case)


def _false_alarms(case: Case) -> Iterator[Breach]:
    """Yields a breach for each that fired while all was well, since people learn to ignore it."""
    plan = case.night.plan
    garbled = any(change.garbled for alarm in plan.alarms for change in alarm.changes)
    if not (plan.faults.outages or case.night.failed_calls or garbled):
        for name, spans in case.night.health.items():
            for start, _ in spans:
                yield Breach(f"the health alarm {name} fired, though nothing failed", start, start)
