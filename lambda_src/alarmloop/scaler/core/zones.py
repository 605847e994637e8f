"""Availability zones in which a start is accepted, but brings no capacity."""

from collections import Counter
from collections.abc import Mapping

from alarmloop.durations import HOUR
from alarmloop.scaler.core.fleet import Instance, InstanceRecord, Phase

ZONE_FAILURE_LASTS = HOUR


def failures(
    earlier: Mapping[str, float],
    phases: Mapping[Phase, list[Instance]],
    records: Mapping[str, InstanceRecord],
    now: float,
) -> dict[str, float]:
    """Returns when most of a zone's instances last failed, until one begins to serve there."""
    failing = phases[Phase.UNHEALTHY] + [
        one for one in phases[Phase.RETIRING] if one.state == "pending"
    ]
    failing += [
        one
        for one in phases[Phase.WARMING]
        if records[one.id].since <= now and (one.impaired or "unhealthy" in one.groups.values())
    ]
    if not (failing or earlier):
        return {}
    mostly_failing = Counter(one.zone for one in failing)
    mostly_failing -= Counter(one.zone for one in phases[Phase.SERVING])
    failed_at = dict(earlier)
    for one in failing:
        if one.zone in mostly_failing:
            failed_at[one.zone] = max(failed_at.get(one.zone, 0.0), records[one.id].since)
    for one in phases[Phase.SERVING]:
        if records[one.id].since > failed_at.get(one.zone, now):
            del failed_at[one.zone]
    return {zone: at for zone, at in failed_at.items() if now - at < ZONE_FAILURE_LASTS}
