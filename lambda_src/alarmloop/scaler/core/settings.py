"""What the user set in Terraform, and what an operator has set since. Durations are seconds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from alarmloop.durations import format_duration
from alarmloop.scaler.core.slots import DEFAULT_SLOT, Slot, parse_slots

if TYPE_CHECKING:
    from alarmloop.windows import WeeklyWindow

TICK = 60


class Schedule(NamedTuple):
    window: "WeeklyWindow"
    min_instances: int

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        from alarmloop.windows import WeeklyWindow  # A fleet without a schedule starts sooner.

        return cls(WeeklyWindow.from_config(config["window"]), config["min_instances"])


class Settings(NamedTuple):
    """The defaults are those of modules/scaler/variables.tf, under the same names."""

    slots: tuple[Slot, ...] = parse_slots({"00": DEFAULT_SLOT})
    schedules: tuple[Schedule, ...] = ()
    min_instances: int = 2
    max_instances: int | None = None
    max_step_out: int | None = None
    max_step_in: int | None = None
    scale_in_threshold: float = 0.66
    scale_in_delay: float = 120
    scale_out_delay: float = 0
    warmup: float = 180
    unhealthy_grace: float = 600
    time_for_full_metric_refresh: float = 300
    forecast: bool = True
    observe_only: bool = False

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Reads `local.settings` of modules/scaler."""
        schedules = tuple(map(Schedule.from_config, config["schedules"]))
        return cls(**{**config, "slots": parse_slots(config["slots"]), "schedules": schedules})

    def minimum_at(self, now: float) -> int:
        minimum = self.min_instances
        for schedule in self.schedules:
            if schedule.min_instances > minimum and schedule.window.contains(now):
                minimum = schedule.min_instances
        return minimum


class Override(NamedTuple):
    """An operator's pin or pause."""

    size: int | None  # None is a pause.
    until: float
    by: str
    note: str = ""

    def describe(self, now: float) -> str:
        what = "paused" if self.size is None else f"pinned at {self.size}"
        note = f" ({self.note})" if self.note else ""
        return f"{what} by {self.by} for {format_duration(self.until - now)} more{note}"
