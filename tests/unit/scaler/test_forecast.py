import random

import pytest

from alarmloop.scaler.core.forecast import History, learn
from alarmloop.scaler.core.load import Load

MIDNIGHT = 1_800_000_000 // 86400 * 86400
AHEAD = 5  # Minutes: two until a datapoint is seen, and three to boot.


def seen(history, minute, instances):
    at = MIDNIGHT + 60 * minute
    return learn(history, Load(instances, instances, at=at, period=60), 180, at + 120)


def histories(loads):
    history = History()
    return [history := seen(history, minute, load) for minute, load in enumerate(loads)]


def noisy(level, spread, minutes):
    chance = random.Random(1)
    return [chance.gauss(level, spread) for _ in range(minutes)]


def test_load_that_never_changed_needs_no_forecast():
    assert all(history.outlook is None for history in histories([7.0] * 30))


def test_a_datapoint_seen_again_or_out_of_order_changes_nothing():
    history = histories(noisy(10, 1, 20))[-1]
    assert seen(history, 19, 50) == seen(history, 3, 50) == history


def test_a_ramp_is_extended_by_the_horizon():
    loads = [20 + minute / 4 for minute in range(100 + AHEAD)]
    assert histories(loads[:100])[-1].outlook.expected == pytest.approx(loads[-1], abs=0.1)


def test_noise_is_averaged_rather_than_followed():
    assert histories([*noisy(20, 3, 600), 27])[-1].outlook.expected == pytest.approx(20, abs=0.8)


@pytest.mark.parametrize("spread", [1, 4])
def test_headroom_covers_noise_nine_times_in_ten(spread):
    loads = noisy(30, spread, 1400)
    pairs = list(zip(histories(loads), loads[AHEAD:], strict=False))[200:]
    covered = [sum(history.outlook) >= load for history, load in pairs if history.outlook]
    assert 0.87 < sum(covered) / len(covered) < 0.95


def test_one_jump_buys_no_lasting_headroom():
    assert histories(noisy(10, 0.3, 60) + noisy(30, 0.9, 30))[-1].outlook.headroom < 2


def test_headroom_is_given_up_once_the_bursts_are_over():
    outlook = histories([abs(x) for x in noisy(10, 8, 600)] + noisy(2, 0.2, 240))[-1].outlook
    assert sum(outlook) < 3


def test_a_rise_that_comes_every_day_is_expected_before_it_shows():
    day = [5] * 540 + [25] * 60 + [5] * 840
    loads = [load * factor for load, factor in zip(day * 4, noisy(1, 0.05, 5760), strict=True)]
    ahead = histories(loads)[3 * 1440 + 540 - AHEAD]
    assert ahead.outlook.expected > 20


def test_a_long_silence_forgets_the_level_and_blames_no_guess():
    before = histories(noisy(30, 1, 100))[-1]
    after = seen(before, 1000, 4)
    assert after.expected == pytest.approx(4)
    assert after.accuracy.misses == before.accuracy.misses
