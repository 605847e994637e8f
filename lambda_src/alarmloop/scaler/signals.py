"""Reads each slot's alarms and metrics into the signal that is scored."""

from collections.abc import Collection, Iterable

from alarmloop import aws
from alarmloop.durations import MINUTE
from alarmloop.runtime import Json
from alarmloop.scaler.core import polling
from alarmloop.scaler.core.polling import SlotCache
from alarmloop.scaler.core.score import Rule, Signal, span
from alarmloop.scaler.core.slots import Slot
from alarmloop.scaler.core.state import State
from alarmloop.scaler.observe import Observation
from alarmloop.scaler.services import alarms, metrics
from alarmloop.scaler.services.definitions import Metric, Template, digest, metric_of, rule_of
from alarmloop.scaler.services.deployment import Deployment

_LIST_ALL_EVERY = 15 * MINUTE


class Signals:
    """Brings the state's caches, and its list of managed alarms, up to date as it reads."""

    def __init__(self, deployment: Deployment, state: State, seen: Observation) -> None:
        self._deployment, self._state, self._seen = deployment, state, seen
        slots = deployment.settings.slots
        self._templates = {s.id: Template.of(deployment, s.id) for s in slots if not s.external}
        # Caches that no slot asks for below are dropped.
        self._earlier, state.caches = state.caches, {}
        self._coarse: set[str] = set()
        states, managed_fault = self._read_managed()
        external, external_fault = _read_external({s.target for s in slots if s.external})
        self.all = [
            self._external(slot, external.get(slot.target), external_fault)
            if slot.external
            else self._per_instance(slot, states, managed_fault)
            for slot in slots
        ]

    def wanted_alarms(
        self, instance_ids: Iterable[str], slot_ids: Collection[str] = ()
    ) -> list[alarms.Managed]:
        hosts = self._seen.hosts
        return [
            alarms.Managed(
                key, slot, template, slot in self._coarse and not hosts[key].detailed_monitoring
            )
            for key in instance_ids
            for slot, template in self._templates.items()
            if slot in slot_ids or not slot_ids
        ]

    def _read_managed(self) -> tuple[dict[str, str], str]:
        """Past one page of alarms, most ticks list only those in ALARM."""
        state, now = self._state, self._seen.now
        list_all = (
            0 < len(state.alarms) < alarms.PAGE
            or now - state.alarms_listed_at >= _LIST_ALL_EVERY
            or any(metric_of(template.alarm) is None for template in self._templates.values())
        )
        if not (list_all or self._templates):
            return {}, ""
        try:
            states = alarms.read_managed(self._deployment.alarm_prefix, only_triggered=not list_all)
        except aws.AWS_ERRORS as error:
            return {}, f"its alarms could not be read: {aws.describe_error(error)}"
        if list_all:
            state.alarms, state.alarms_listed_at = set(), now
        state.alarms.update(states)
        return states, ""

    def _per_instance(self, slot: Slot, states: dict[str, str], fault: str) -> Signal:
        settings, fleet, now = self._deployment.settings, self._seen.fleet, self._seen.now
        template = self._templates[slot.id]
        rule, metric = rule_of(template.alarm), metric_of(template.alarm)
        triggered = alarms.in_state(states, "ALARM", slot.id, template)
        cache = self._cache(slot, metric)
        if metric:
            keys = polling.due(settings, cache, fleet, triggered, now)
            fault = self._poll(cache, metric, rule, keys) or fault
        if template.needs_detailed_monitoring and cache.coarse:
            self._coarse.add(slot.id)
        signal = polling.instance_signal(settings, slot, rule, cache, fleet, triggered, now, fault)
        if span(slot, rule) is not None:
            return signal
        # Such a slot speaks only through its alarms, so their silence must be real.
        wanted = self.wanted_alarms((one.id for one in fleet.serving), [slot.id])
        if any(one.key not in self._state.alarms for one in wanted):
            signal = signal._replace(behind="its alarms are not all in place yet")
        return signal._replace(evaluated=bool(alarms.in_state(states, "OK", slot.id, template)))

    def _external(self, slot: Slot, alarm: Json | None, fault: str) -> Signal:
        if alarm is None:
            return Signal(slot, None, 0, {}, fault=fault)
        rule, metric = rule_of(alarm), metric_of(alarm)
        cache = self._cache(slot, metric)
        if metric:
            fault = self._poll(cache, metric, rule, [slot.target])
        sizes, now = self._seen.fleet.sizes, self._seen.now
        return polling.external_signal(slot, rule, alarm["StateValue"], cache, sizes, now, fault)

    def _cache(self, slot: Slot, metric: Metric | None) -> SlotCache:
        """A slot that comes to watch another metric starts afresh."""
        key = f"{slot.id}-{digest(metric.queries if metric else '')}"
        self._state.caches[key] = self._earlier.get(key) or SlotCache()
        return self._state.caches[key]

    def _poll(self, cache: SlotCache, metric: Metric, rule: Rule, keys: list[str]) -> str:
        now = self._seen.now
        polled = metrics.fetch(metric, keys, rule.rises, now)
        polling.store(cache, polled.datapoints, metric.period, self._seen.fleet.sizes, now)
        return polled.fault


def _read_external(names: Collection[str]) -> tuple[dict[str, Json], str]:
    try:
        return (alarms.read_external(names) if names else {}), ""
    except aws.AWS_ERRORS as error:
        return {}, f"its alarm could not be read: {aws.describe_error(error)}"
