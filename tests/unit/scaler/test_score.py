import pytest
from hypothesis import given
from hypothesis import strategies as st

from alarmloop.scaler.core.recent import Recent
from alarmloop.scaler.core.signals.score import Reading, Rule, Signal, score
from alarmloop.scaler.core.signals.slots import parse_slot

CPU = parse_slot("00", "file:cpu.yaml,BaselineThreshold=0")


def per_instance(values, triggered=(), slot=CPU, rule=None):
    readings = {str(n): Reading(value, 0) for n, value in enumerate(values) if value is not None}
    return Signal(slot, rule or Rule(80), len(values), readings, {str(n) for n in triggered})


def external(settings, value, rule, number="01"):
    readings = {} if value is None else {"q": Reading(value, 0)}
    return Signal(parse_slot(number, f"alarmname:q,{settings}"), rule, 1, readings)


@given(st.floats(0, 100), st.integers(1, 1500))
def test_even_load_scores_the_same_on_any_fleet(cpu, size):
    assert score([per_instance([cpu] * size)], size).total == pytest.approx(cpu / 80, abs=1e-8)


@pytest.mark.parametrize(
    ("cpu", "direction"), [(80, "out"), (79.9, "hold"), (52.8, "hold"), (52.7, "in")]
)
def test_the_band_includes_its_lower_edge_and_not_its_upper(cpu, direction):
    assert score([per_instance([cpu] * 7)], 7).direction(0.66) == direction


def test_triggered_points_are_flat_and_not_divided():
    assert score([per_instance([400, 40, 40, 40], triggered=[0])], 4).total == 1 + 3 * 0.5 / 4


def test_an_instance_without_data_carries_the_mean_of_all_that_have():
    assert score([per_instance([80, 40, None], triggered=[0])], 3).total == pytest.approx(
        1 + (0.5 + 0.75) / 3
    )


def test_newer_data_weighs_more():
    readings = {"new": Reading(80, 120), "old": Reading(20, 0)}

    assert score([Signal(CPU, Rule(80), 2, readings)], 2).slots[0].value == 60


def test_a_value_below_the_baseline_takes_nothing_from_the_others():
    slot = parse_slot("00", "file:cpu.yaml,BaselineThreshold=40")

    assert score([per_instance([0, 80], slot=slot)], 2).total == 0.5


def test_slots_add_up_each_with_its_own_points_and_divider():
    memory = parse_slot("01", "file:memory.yaml,BaselineThreshold=0,Points=500,Divider=4")

    assert score([per_instance([40, 40]), per_instance([40, 40], slot=memory)], 2).total == 0.625


@pytest.mark.parametrize(("free", "expected"), [(120, 0), (60, 0.5), (20, 1), (0, 1.25)])
def test_a_less_than_alarm_scores_as_its_metric_falls(free, expected):
    signal = external("BaselineThreshold=100,Divider=1", free, Rule(20, rises=False))

    assert score([signal], 3).total == expected


@pytest.mark.parametrize(("baseline", "rises"), [(50, True), (60, True), (40, False)])
def test_a_baseline_on_the_wrong_side_is_reported_and_counts_only_when_triggered(baseline, rises):
    signal = external(f"BaselineThreshold={baseline}", 55, Rule(50, rises))

    assert score([signal], 1).total == 0
    assert f"BaselineThreshold {baseline} is not" in score([signal], 1).slots[0].note
    assert score([signal._replace(triggered={"q"})], 1).total == 1


def test_only_the_highest_of_a_group_counts():
    grouped = "BaselineThreshold=0,AlarmGroup=lb"
    signals = [external(grouped, value, Rule(100), str(value)) for value in (30, 50)]
    scored = score([*signals, external("BaselineThreshold=0", 10, Rule(100))], 1)

    assert scored.total == 0.6
    assert [scored.counts(part) for part in scored.slots] == [False, True, True]


@pytest.mark.parametrize(("missing_is_zero", "direction"), [(False, "hold"), (True, "in")])
def test_a_slot_without_data_holds_the_fleet_unless_silence_means_zero(missing_is_zero, direction):
    silent = external("BaselineThreshold=0", None, Rule(1, missing_is_zero=missing_is_zero))

    assert score([per_instance([8, 8]), silent], 2).direction(0.66) == direction
    assert score([per_instance([90, 90]), silent], 2).direction(0.66) == "out"


@pytest.mark.parametrize(
    ("start", "mean"), [(-600, 4), (0, 4), (30, 40 / 7), (90, 10 / 3), (600, 2)]
)
def test_the_harmonic_mean_size_over_a_period(start, mean):
    recent = Recent().with_size(4, 0).with_size(4, 30).with_size(10, 60).with_size(2, 120)

    assert recent.mean_size(start, start + 60) == pytest.approx(mean)
