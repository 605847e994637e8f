"""From datapoints to a slot's signal: whom to poll, which datapoint to keep, and which ones count.

CloudWatch bills each metric fetched, so a large fleet is polled a share at a time.
"""

import math
from collections.abc import Collection, Mapping
from itertools import groupby
from types import MappingProxyType
from typing import NamedTuple

from alarmloop.records import Json
from alarmloop.scaler.core.conditions import Condition, Finding
from alarmloop.scaler.core.fleet.model import Fleet
from alarmloop.scaler.core.recent import Recent
from alarmloop.scaler.core.settings import TICK, Settings
from alarmloop.scaler.core.signals.credits import Credits
from alarmloop.scaler.core.signals.datapoints import (
    FILLS_FOR_AT_FIRST,
    LONGEST_BOOT,
    LONGEST_LAG,
    Filling,
    Series,
)
from alarmloop.scaler.core.signals.definitions import Metric, digest, rule_of
from alarmloop.scaler.core.signals.score import Reading, Rule, Signal, span
from alarmloop.scaler.core.signals.slots import Slot

POLLED_EVERY_TICK = 20
LATE_AFTER = 45  # How long past its period a datapoint may go without a successor.
_BOOT_MARGIN = 0.25  # Of the threshold: how much busier than every older instance a boot looks.
_NEARLY = 0.9  # Ticks are not exactly a period apart.


class SlotCache(NamedTuple):
    """One slot's readings, by instance or, for an external alarm, by its name."""

    readings: Mapping[str, Reading] = MappingProxyType({})
    polled_at: Mapping[str, float] = MappingProxyType({})
    newest: float = 0.0  # The start of the newest period of all.
    advanced_at: float = 0.0  # When the newest period last moved on, or changed its value.
    filling: Filling = Filling()
    watched_since: float = 0.0  # When a poll first returned a datapoint.
    none_complete: bool = False  # At the last poll, an alarm's datapoints might all still change.
    invented: bool = False  # At the last poll, metric math had nothing to go by.


class SignalMemory(NamedTuple):
    """What one tick hands the next about the slots."""

    caches: Mapping[str, SlotCache] = MappingProxyType({})
    alarms: frozenset[str] = frozenset()  # The managed alarms that are thought to exist.
    alarms_listed_at: float = 0.0
    credits: Mapping[str, Credits] = MappingProxyType({})


class AlarmStates(NamedTuple):
    """What CloudWatch says of the alarms of a per-instance slot."""

    triggered: Collection[str] = ()  # By instance.
    any_ok: bool = False
    all_exist: bool = True
    fault: str = ""  # Why they, or their metric, could not be read.


def cache_key(slot: Slot, metric: Metric | None) -> str:
    """Returns a key that changes with the metric, so that a slot with a new one starts afresh."""
    return f"{slot.id}-{digest(metric.queries if metric else '')}"


def only_serving(cache: SlotCache, fleet: Fleet) -> SlotCache:
    """Returns the cache without the instances that have left."""
    serving = {instance.id for instance in fleet.serving}
    if cache.polled_at.keys() <= serving:
        return cache
    return cache._replace(
        readings={key: reading for key, reading in cache.readings.items() if key in serving},
        polled_at={key: at for key, at in cache.polled_at.items() if key in serving},
    )


def to_poll(
    settings: Settings, cache: SlotCache, fleet: Fleet, triggered: Collection[str], now: float
) -> list[str]:
    """Returns the serving instances to poll now, longest unpolled first."""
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


def after_poll(
    cache: SlotCache, polled: Mapping[str, Series], metric: Metric, recent: Recent, now: float
) -> SlotCache:
    """Returns the cache with what was polled, of which the newest datapoints may be incomplete.

    `polled` has every key that was asked for, even one whose series was empty or failed.
    """
    with_data = {key: series for key, series in polled.items() if series.datapoints}
    filling = _learn_filling(cache, with_data, metric, now)
    watched_since = cache.watched_since or (now if with_data else 0.0)
    learning = metric.fills_for > 0 and now - watched_since < LONGEST_LAG
    readings, newest, advanced_at = dict(cache.readings), cache.newest, cache.advanced_at
    none_complete = False
    # Equal series are read once. That keeps a replay quick, where all instances have the same.
    for series, keys in groupby(with_data, key=with_data.__getitem__):
        complete = series.complete(filling.seconds, now)
        none_complete |= series.datapoints[-1][0] > complete or not all(series.inputs)
        none_complete |= learning and not series.has_a_past(now)
        if (reading := _reading(series, complete, metric, recent, now)) is None:
            continue
        for key in keys:
            old = readings.get(key)
            if old and old.at == reading.at and old.value == reading.value:
                continue
            readings[key] = reading
            if reading.at > newest or (old and old.at == newest):
                newest, advanced_at = reading.at, now
    polled_at = {**cache.polled_at, **dict.fromkeys(polled, now)}
    invented = all(series.invented(now) for series in with_data.values()) and bool(with_data)
    return SlotCache(
        readings, polled_at, newest, advanced_at, filling, watched_since, none_complete, invented
    )


def instance_signal(
    settings: Settings,
    slot: Slot,
    rule: Rule,
    cache: SlotCache,
    alarms: AlarmStates,
    fleet: Fleet,
    now: float,
) -> Signal:
    """Returns a per-instance slot's signal. Nothing counts from before an instance served."""
    records = fleet.records
    current = _current(cache, now - settings.time_for_full_metric_refresh)
    readings = {
        key: reading for key, reading in current.items() if reading.at >= records[key].since
    }
    booting = _still_booting(readings, rule, fleet)
    for key in booting:
        del readings[key]
    believed = alarms.triggered and _believed(alarms, cache, readings, fleet, now) - booting
    signal = Signal(slot, rule, len(fleet.serving), readings, believed, fault=alarms.fault)
    signal = _with_doubts(signal, rule, cache, fleet.counts, now)
    if booting:
        return signal._replace(doubt=Condition.STARTING.found())
    if span(slot, rule) is not None:
        return signal
    # Such a slot speaks only through its alarms, so their silence must be real.
    doubt = signal.doubt if alarms.all_exist else Condition.ALARMS_PENDING.found(slot.id)
    return signal._replace(evaluated=alarms.any_ok, doubt=doubt)


def external_signal(
    slot: Slot, alarm: Json, cache: SlotCache, fault: str, recent: Recent, now: float
) -> Signal:
    rule, state = rule_of(alarm), alarm["StateValue"]
    triggered = (slot.target,) if state == "ALARM" else ()
    signal = Signal(slot, rule, 1, _current(cache, now), triggered, state == "OK", fault)
    return _with_doubts(signal, rule, cache, recent, now)


def missing_signal(slot: Slot, fault: str, *, seen_before: bool) -> Signal:
    """Returns a signal that is ignored if its alarm never existed, and blind if it has gone."""
    if seen_before and not fault:
        fault = f"the alarm {slot.target!r} is gone: restore it, or change the slot"
    return Signal(slot, None, 0, {}, fault=fault)


def _learn_filling(
    cache: SlotCache, with_data: Mapping[str, Series], metric: Metric, now: float
) -> Filling:
    """Returns how long the slot's datapoints fill, learnt from one alarm while it has a reading."""
    filling = cache.filling
    if metric.fills_for and not filling.key:
        filling = Filling(FILLS_FOR_AT_FIRST)
    watched = filling.key if filling.key in cache.readings else next(iter(with_data), "")
    if watched in with_data:
        filling = filling.after(watched, with_data[watched], now)
    return filling._replace(seconds=max(filling.seconds, metric.fills_for))


def _reading(
    series: Series, complete: float, metric: Metric, recent: Recent, now: float
) -> Reading | None:
    """Returns the datapoint of the period that began at `complete`, or a higher one after it."""
    if metric.subtracts or not metric.rises:  # What is still missing would look like load.
        series = series._replace(
            datapoints=[(start, value) for start, value in series.datapoints if start <= complete]
        )
    if not series.datapoints:
        return None
    at, spacing = min(series.datapoints[0][0], complete), series.spacing
    value, start = max([(value, start) for start, value in series.datapoints if start >= at])
    return Reading(value, at, spacing, recent.mean_size(start, start + spacing), now)


def _current(cache: SlotCache, now: float) -> dict[str, Reading]:
    """Returns the readings whose successors may only be late, even if silence means zero."""
    expired = now - LONGEST_LAG - cache.filling.seconds - TICK
    return {
        key: reading
        for key, reading in cache.readings.items()
        if reading.at + 2 * reading.period >= expired
    }


def _with_doubts(
    signal: Signal, rule: Rule, cache: SlotCache, recent: Recent, now: float
) -> Signal:
    """Returns the signal, with why its readings are no reason to shrink, if they are not."""
    slot, readings = signal.slot, signal.readings
    if not readings:
        return signal._replace(silent=rule.missing_is_zero and not signal.triggered)
    # Steadily late data counts as on time, or a fleet with basic monitoring could never shrink.
    on_time = [
        reading.at
        for key, reading in readings.items()
        if cache.polled_at[key] - reading.seen_at <= reading.period + LATE_AFTER
    ]
    period, waited = max([reading.period for reading in readings.values()]), now - cache.advanced_at
    late = not on_time or waited > period + LATE_AFTER
    if late and not (rule.missing_is_zero or rule.calculated):
        signal = signal._replace(fault=signal.fault or "no data has come lately")
    doubt: Finding | None = None
    if late or waited >= period * _NEARLY:
        doubt = Condition.DATA_DUE.found(slot.id)
    elif 2 * len(on_time) < signal.alarms and not rule.missing_is_zero:
        doubt = Condition.DATA_SPARSE.found(slot.id, len(on_time), signal.alarms)
    elif min(on_time) < recent.changed_at:
        doubt = Condition.DATA_OUTDATED.found(slot.id)
    elif cache.none_complete and now - max(cache.watched_since, recent.grew_at) < LONGEST_LAG:
        # The first data of a new metric, or of a new instance, may still be on its way.
        doubt = Condition.DATA_DUE.found(slot.id)
    elif span(slot, rule) is None and _past_threshold(signal, rule):
        # It scores only through its alarms, which late data can clear.
        doubt = Condition.PAST_THRESHOLD.found(slot.id)
    return signal._replace(doubt=doubt, silent=cache.invented)


def _past_threshold(signal: Signal, rule: Rule) -> bool:
    if (threshold := rule.threshold) is None or signal.slot.per_instance:
        return False
    quiet = (
        reading.value for key, reading in signal.readings.items() if key not in signal.triggered
    )
    return any(value > threshold if rule.rises else value < threshold for value in quiet)


def _still_booting(readings: Mapping[str, Reading], rule: Rule, fleet: Fleet) -> set[str]:
    """Returns new instances that are far busier than the rest, where no health check can tell."""
    if fleet.balanced or not (rule.measures_work and rule.threshold):
        return set()
    new = {
        instance.id
        for instance in fleet.serving
        if instance.id in readings
        and readings[instance.id].at < instance.launched_at + LONGEST_BOOT
    }
    busiest = max((readings[key].value for key in readings.keys() - new), default=math.inf)
    return {key for key in new if readings[key].value > busiest + _BOOT_MARGIN * rule.threshold}


def _believed(
    alarms: AlarmStates, cache: SlotCache, counted: Collection[str], fleet: Fleet, now: float
) -> set[str]:
    """Returns the serving instances whose alarm is triggered, and counts.

    A new instance's alarm may be judging its boot, or its lack of data so far. So it waits for a
    reading that counts, unless the metric is not to be had at all.
    """
    alarmed = {instance.id for instance in fleet.serving if instance.id in alarms.triggered}
    new = {key for key in alarmed if now - fleet.records[key].since < LONGEST_LAG}
    doubted = new.difference(counted)
    if alarms.fault or not cache.readings:
        doubted &= cache.readings.keys()
    return alarmed - doubted
