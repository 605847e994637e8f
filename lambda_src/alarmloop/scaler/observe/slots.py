"""Reads each slot's alarms and metrics into the signal that is scored."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from alarmloop import aws
from alarmloop.durations import MINUTE
from alarmloop.records import Json
from alarmloop.scaler.core import polling
from alarmloop.scaler.core.credits import Credits
from alarmloop.scaler.core.datapoints import LONGEST_LAG
from alarmloop.scaler.core.definitions import Metric, Template, digest, metric_of, rule_of
from alarmloop.scaler.core.guards import Guard
from alarmloop.scaler.core.polling import SignalMemory, SlotCache
from alarmloop.scaler.core.requests import RequestCounts
from alarmloop.scaler.core.score import Reading, Rule, Signal, span
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.core.slots import Slot
from alarmloop.scaler.observe.credits import with_credits
from alarmloop.scaler.observe.fleet import Observation
from alarmloop.scaler.services import cloudwatch_alarms as alarms
from alarmloop.scaler.services import cloudwatch_metrics as metrics
from alarmloop.scaler.services import sqs

_LIST_ALL_EVERY = 15 * MINUTE


class SlotReads(NamedTuple):
    signals: list[Signal]
    memory: SignalMemory  # For the next tick.
    problems: list[str]  # Besides the slots that the score finds blind.
    requests: RequestCounts


def read_slots(deployment: Deployment, memory: SignalMemory, seen: Observation) -> SlotReads:
    return _Reader(deployment, memory, seen).read()


def keep_alarms(
    deployment: Deployment,
    reads: SlotReads,
    seen: Observation,
    serving: Iterable[str],
    until: float,
) -> tuple[SignalMemory, list[str]]:
    """Gives each serving instance its alarms, and deletes the rest. Returns what went wrong."""
    wanted = _wanted_alarms(_templates(deployment), seen, serving)
    known = set(reads.memory.alarms)
    problems = alarms.reconcile(deployment.alarm_prefix, wanted, known, until)
    return reads.memory._replace(alarms=frozenset(known)), problems


def _templates(deployment: Deployment) -> dict[str, Template]:
    slots = deployment.settings.slots
    return {slot.id: Template.of(deployment, slot.id) for slot in slots if not slot.external}


def _wanted_alarms(
    templates: Mapping[str, Template], seen: Observation, instance_ids: Iterable[str]
) -> list[alarms.Managed]:
    basic = {slot: template.under_basic_monitoring() for slot, template in templates.items()}
    return [
        alarms.Managed(key, slot, template)
        for key in instance_ids
        for slot, template in (templates if seen.hosts[key].detailed_monitoring else basic).items()
    ]


class _Reader:
    def __init__(self, deployment: Deployment, memory: SignalMemory, seen: Observation) -> None:
        self._deployment, self._earlier, self._seen = deployment, memory.caches, seen
        self._templates = _templates(deployment)
        self._alarms, self._listed_at = memory.alarms, memory.alarms_listed_at
        self._caches: dict[str, SlotCache] = {}  # Those that no slot asks for are dropped.
        self._credits: Mapping[str, Credits] = memory.credits
        self._problems: list[str] = []

    def read(self) -> SlotReads:
        slots = self._deployment.settings.slots
        states, managed_fault = self._read_managed()
        external, external_fault = _read_external(
            {s.target for s in slots if s.head == "alarmname"}
        )
        signals = []
        for slot in slots:
            if slot.head == "sqs":
                signals.append(_read_queue(slot, self._seen.now))
            elif slot.external:
                signals.append(self._external(slot, external.get(slot.target), external_fault))
            else:
                signals.append(self._per_instance(slot, states, managed_fault))
        memory = SignalMemory(self._caches, self._alarms, self._listed_at, self._credits)
        sources = self._seen.request_sources if self._deployment.settings.forecast else []
        requests = metrics.request_counts(sources, self._seen.now)
        return SlotReads(signals, memory, self._problems, requests)

    def _read_managed(self) -> tuple[dict[str, str], str]:
        """Past one page of alarms, most ticks list only those in ALARM."""
        now = self._seen.now
        list_all = (
            0 < len(self._alarms) < alarms.PAGE
            or now - self._listed_at >= _LIST_ALL_EVERY
            or any(metric_of(template.alarm) is None for template in self._templates.values())
        )
        if not (list_all or self._templates):
            return {}, ""
        try:
            states = alarms.read_managed(self._deployment.alarm_prefix, only_triggered=not list_all)
        except aws.AWS_ERRORS as error:
            return {}, f"its alarms could not be read: {aws.describe_error(error)}"
        if list_all:
            self._alarms, self._listed_at = frozenset(), now
        self._alarms |= frozenset(states)
        return states, ""

    def _per_instance(self, slot: Slot, states: dict[str, str], fault: str) -> Signal:
        settings, fleet, now = self._deployment.settings, self._seen.fleet, self._seen.now
        template = self._templates[slot.id]
        rule, metric = rule_of(template.alarm), metric_of(template.alarm)
        triggered = alarms.in_state(states, "ALARM", slot.id, template)
        key = _cache_key(slot, metric)
        cache = polling.only_serving(self._earlier.get(key, SlotCache()), fleet)
        if metric:
            basic = metric_of(template.alarm, basic_monitoring=True) or metric
            due = {
                key: metric if self._seen.hosts[key].detailed_monitoring else basic
                for key in polling.due(settings, cache, fleet, triggered, now)
            }
            cache, poll_fault = self._poll(cache, metric, due)
            fault = poll_fault or fault
        self._caches[key] = cache
        signal = polling.instance_signal(settings, slot, rule, cache, fleet, triggered, now, fault)
        if template.measures_cpu:
            signal, self._credits, problems = with_credits(signal, self._credits, fleet, now)
            self._problems += problems
        if span(slot, rule) is not None:
            return signal
        # Such a slot speaks only through its alarms, so their silence must be real.
        serving = (one.id for one in fleet.serving)
        wanted = _wanted_alarms({slot.id: template}, self._seen, serving)
        if any(one.key not in self._alarms for one in wanted):
            signal = signal._replace(behind=Guard.ALARMS_PENDING.because(slot.id))
        return signal._replace(evaluated=bool(alarms.in_state(states, "OK", slot.id, template)))

    def _external(self, slot: Slot, alarm: Json | None, fault: str) -> Signal:
        if alarm is None:
            return self._missing(slot, fault)
        sizes, now = self._seen.fleet.sizes, self._seen.now
        rule, metric = rule_of(alarm), metric_of(alarm)
        key = _cache_key(slot, metric)
        cache = self._earlier.get(key, SlotCache())
        if cache.polled_at.keys() != {slot.target}:
            cache = SlotCache(polled_at={slot.target: now})
        if metric:
            cache, fault = self._poll(cache, metric, {slot.target: metric})
        self._caches[key] = cache
        return polling.external_signal(slot, rule, alarm["StateValue"], cache, sizes, now, fault)

    def _missing(self, slot: Slot, fault: str) -> Signal:
        """An alarm that never existed is ignored. One that has been read leaves the slot blind."""
        if known := {
            key: one for key, one in self._earlier.items() if slot.target in one.polled_at
        }:
            self._caches |= known
            fault = fault or f"the alarm {slot.target!r} is gone: restore it, or change the slot"
        return Signal(slot, None, 0, {}, fault=fault)

    def _poll(
        self, cache: SlotCache, metric: Metric, due: Mapping[str, Metric]
    ) -> tuple[SlotCache, str]:
        sizes, now = self._seen.fleet.sizes, self._seen.now
        polled = metrics.fetch(due, now, LONGEST_LAG + cache.filling.seconds)
        return polling.with_series(cache, polled.series, metric, sizes, now), polled.fault


def _cache_key(slot: Slot, metric: Metric | None) -> str:
    """A slot that comes to watch another metric starts afresh."""
    return f"{slot.id}-{digest(metric.queries if metric else '')}"


def _read_queue(slot: Slot, now: float) -> Signal:
    rule = Rule(slot.per_instance)
    try:
        return Signal(slot, rule, 1, {slot.target: Reading(sqs.messages(slot.target), now)})
    except aws.AWS_ERRORS as error:
        fault = f"the queue {slot.target} could not be read: {aws.describe_error(error)}"
        return Signal(slot, rule, 1, {}, fault=fault)


def _read_external(names: Collection[str]) -> tuple[dict[str, Json], str]:
    try:
        return (alarms.read_external(names) if names else {}), ""
    except aws.AWS_ERRORS as error:
        return {}, f"its alarm could not be read: {aws.describe_error(error)}"
