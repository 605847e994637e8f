"""The cache of readings: whom to poll this tick, which datapoint to keep, and which ones count.

CloudWatch bills each metric fetched, so a large fleet is polled a share at a time.
"""

import math
from collections.abc import Collection, Mapping
from itertools import pairwise
from types import MappingProxyType
from typing import NamedTuple

from alarmloop.scaler.core.credits import Credits
from alarmloop.scaler.core.datapoints import (
    FILLS_FOR_AT_FIRST,
    LONGEST_LAG,
    Datapoints,
    Filling,
    Series,
)
from alarmloop.scaler.core.definitions import Metric
from alarmloop.scaler.core.fleet import Fleet, Sizes
from alarmloop.scaler.core.guards import Guard
from alarmloop.scaler.core.score import Reading, Rule, Signal, span
from alarmloop.scaler.core.settings import TICK, Settings
from alarmloop.scaler.core.slots import Slot

POLLED_EVERY_TICK = 20
LATE_AFTER = 45  # How long past its period a datapoint may go without a successor.
_NEARLY = 0.9  # Ticks are not exactly a period apart.

_LATE = "no data has come lately"


class SlotCache(NamedTuple):
    """One slot's readings, by instance or, for an external alarm, by its name."""

    readings: Mapping[str, Reading] = MappingProxyType({})
    polled_at: Mapping[str, float] = MappingProxyType({})
    newest: float = 0.0  # The start of the newest period of all,
    advanced_at: float = 0.0  # and when that last moved or changed its value.
    filling: Filling = Filling()
    watched_since: float = 0.0  # When a poll first returned a datapoint.
    none_complete: bool = False  # At the last poll, an alarm's datapoints might all still change.


class SignalMemory(NamedTuple):
    """What one tick hands the next about the slots."""

    caches: Mapping[str, SlotCache] = MappingProxyType({})
    alarms: frozenset[str] = frozenset()  # The managed alarms thought to exist,
    alarms_listed_at: float = 0.0  # and when that was last checked.
    credits: Mapping[str, Credits] = MappingProxyType({})


def only_serving(cache: SlotCache, fleet: Fleet) -> SlotCache:
    """Forgets the instances that have left."""
    serving = {instance.id for instance in fleet.serving}
    if cache.polled_at.keys() <= serving:
        return cache
    return cache._replace(
        readings={key: one for key, one in cache.readings.items() if key in serving},
        polled_at={key: at for key, at in cache.polled_at.items() if key in serving},
    )


def due(
    settings: Settings, cache: SlotCache, fleet: Fleet, triggered: Collection[str], now: float
) -> list[str]:
    """The serving instances to poll now, longest unpolled first."""
    serving, polled_at = [instance.id for instance in fleet.serving], cache.polled_at
    if len(serving) <= POLLED_EVERY_TICK:
        return serving
    elapsed = now - max(polled_at.values(), default=now - TICK)
    lap = max(1, settings.time_for_full_metric_refresh // TICK) * TICK
    count = max(POLLED_EVERY_TICK, math.ceil(len(serving) * elapsed / lap))
    queue = [key for key in serving if key not in polled_at]
    queue += sorted(polled_at, key=polled_at.__getitem__)
    # A new instance's alarm may be judging its boot: only its own datapoints can tell.
    doubtful = [key for key in queue[count:] if key in triggered and key not in cache.readings]
    return queue[:count] + doubtful


def with_series(
    cache: SlotCache, polled: Mapping[str, Series], metric: Metric, sizes: Sizes, now: float
) -> SlotCache:
    """Like `updated`, for datapoints of which the newest may not be complete."""
    answered = {key: series for key, series in polled.items() if series.datapoints}
    filling = cache.filling
    if metric.fills_for and not filling.key:
        filling = Filling(FILLS_FOR_AT_FIRST)
    # It learns from one alarm for as long as that has a reading.
    watched = filling.key if filling.key in cache.readings else next(iter(answered), "")
    if watched in answered:
        filling = filling.after(watched, answered[watched], now)
    filling = filling._replace(seconds=max(filling.seconds, metric.fills_for))
    complete = {key: series.complete(filling.seconds, now) for key, series in answered.items()}
    datapoints = {key: series.datapoints for key, series in polled.items()}
    if metric.subtracts or not metric.rises:  # What is still missing would look like load.
        for key, newest in complete.items():
            datapoints[key] = [one for one in datapoints[key] if one[0] <= newest]
    watched_since = cache.watched_since or (now if answered else 0.0)
    learning = metric.fills_for and now - watched_since < LONGEST_LAG
    cache = cache._replace(
        filling=filling,
        watched_since=watched_since,
        none_complete=any(
            one.datapoints[-1][0] > complete[key]
            or not all(one.inputs)
            or (learning and not one.has_a_past(now))
            for key, one in answered.items()
        ),
    )
    return updated(cache, datapoints, metric.period, sizes, now, complete)


def updated(
    cache: SlotCache,
    polled: Mapping[str, Datapoints],
    period: float,
    sizes: Sizes,
    now: float,
    complete: Mapping[str, float] = MappingProxyType({}),
) -> SlotCache:
    """`polled` has every key that was asked for, even one whose answer was empty or failed.

    `complete` has the start of each one's newest complete period, if that is not its newest.
    """
    readings, newest, advanced_at = dict(cache.readings), cache.newest, cache.advanced_at
    serving_during: dict[tuple[float, float], float] = {}
    for key, datapoints in polled.items():
        if not datapoints:
            continue
        at = min(datapoints[0][0], complete.get(key, math.inf))
        value, value_at = max([(value, start) for start, value in datapoints if start >= at])
        old = readings.get(key)
        if old and old.at == at and old.value == value:
            continue
        spacing = Series(datapoints, period).spacing
        serving = serving_during.get((value_at, spacing))
        if serving is None:
            serving = serving_during[value_at, spacing] = sizes.mean(value_at, value_at + spacing)
        readings[key] = Reading(value, at, spacing, serving, now)
        if at > newest or (old and old.at == newest):
            newest, advanced_at = at, now
    polled_at = {**cache.polled_at, **dict.fromkeys(polled, now)}
    return cache._replace(
        readings=readings, polled_at=polled_at, newest=newest, advanced_at=advanced_at
    )


def instance_signal(
    settings: Settings,
    slot: Slot,
    rule: Rule,
    cache: SlotCache,
    fleet: Fleet,
    triggered: Collection[str],
    now: float,
    fault: str = "",
) -> Signal:
    """What counts of a per-instance slot: nothing from before an instance began to serve."""
    current = _current(cache, now - settings.time_for_full_metric_refresh)
    readings = {key: one for key, one in current.items() if one.at >= fleet.records[key].since}
    believed = triggered and _believed(triggered, cache, readings, fleet, fault, now)
    signal = Signal(slot, rule, len(fleet.serving), readings, believed, fault=fault)
    return _with_doubts(signal, rule, cache, fleet.sizes, now)


def external_signal(
    slot: Slot, rule: Rule, state: str, cache: SlotCache, sizes: Sizes, now: float, fault: str = ""
) -> Signal:
    triggered = (slot.target,) if state == "ALARM" else ()
    signal = Signal(slot, rule, 1, _current(cache, now), triggered, state == "OK", fault)
    return _with_doubts(signal, rule, cache, sizes, now)


def _current(cache: SlotCache, now: float) -> dict[str, Reading]:
    """A reading holds while its successor may only be late, even if silence means zero."""
    expired = now - LONGEST_LAG - cache.filling.seconds - TICK
    return {key: one for key, one in cache.readings.items() if one.at + 2 * one.period >= expired}


def _with_doubts(signal: Signal, rule: Rule, cache: SlotCache, sizes: Sizes, now: float) -> Signal:
    """Adds why its readings are no reason to shrink, if they are not."""
    slot, readings = signal.slot, signal.readings
    if not readings:
        return signal
    on_time = [
        one.at
        for key, one in readings.items()
        if cache.polled_at[key] - one.seen_at <= one.period + LATE_AFTER
    ]
    period, waited = max([one.period for one in readings.values()]), now - cache.advanced_at
    late = not on_time or waited > period + LATE_AFTER
    if late and not (rule.missing_is_zero or rule.calculated):
        signal = signal._replace(fault=signal.fault or _LATE)
    if late or waited >= period * _NEARLY:
        behind = Guard.DATA_DUE.because(slot.id)
    elif 2 * len(on_time) < signal.alarms and not rule.missing_is_zero:
        behind = Guard.DATA_SPARSE.because(slot.id, len(on_time), signal.alarms)
    elif min(on_time) < sizes.changed_at:
        behind = Guard.DATA_OUTDATED.because(slot.id)
    elif cache.none_complete and now - max(cache.watched_since, _grew_at(sizes)) < LONGEST_LAG:
        # The first data of a new metric, or of a new instance, may still be on its way.
        behind = Guard.DATA_DUE.because(slot.id)
    elif span(slot, rule) is None and _past_threshold(signal, rule):
        # It scores only through its alarms, which late data can clear.
        behind = Guard.PAST_THRESHOLD.because(slot.id)
    else:
        return signal
    return signal._replace(behind=behind)


def _grew_at(sizes: Sizes) -> float:
    steps = pairwise([(0.0, 0), *sizes.changes])
    return max((at for (_, before), (at, after) in steps if after > before), default=0.0)


def _past_threshold(signal: Signal, rule: Rule) -> bool:
    if rule.threshold is None or signal.slot.per_instance:
        return False
    values = [one.value for key, one in signal.readings.items() if key not in signal.triggered]
    return any(one > rule.threshold if rule.rises else one < rule.threshold for one in values)


def _believed(
    triggered: Collection[str],
    cache: SlotCache,
    counted: Collection[str],
    fleet: Fleet,
    fault: str,
    now: float,
) -> set[str]:
    """A new instance's alarm may be judging its boot, or its lack of data so far.

    So it waits for a reading that counts, unless the metric is not to be had at all.
    """
    alarmed = {one.id for one in fleet.serving if one.id in triggered}
    new = {key for key in alarmed if now - fleet.records[key].since < LONGEST_LAG}
    doubted = new.difference(counted)
    if fault or not cache.readings:
        doubted &= cache.readings.keys()
    return alarmed - doubted
