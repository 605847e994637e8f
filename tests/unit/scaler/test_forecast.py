import random
from itertools import count

import pytest

from alarmloop.scaler.core.sizing.forecast import Forecast, learn
from alarmloop.scaler.core.sizing.load import Work
from alarmloop.scaler.core.sizing.requests import (
    RequestCounts,
    RequestLoad,
    learn_requests,
    load_by_requests,
)

MIDNIGHT = 1_800_000_000 // 86400 * 86400
AHEAD = 5  # Minutes: two until a datapoint is seen, and three to boot.


def work(minute, instances, period=1, **more):
    return Work(instances, instances, MIDNIGHT + 60 * minute, 60 * period, **more)


def forecasts(loads, ahead=AHEAD):
    known = Forecast()
    return [known := learn(known, work(*datapoint), 60 * ahead) for datapoint in enumerate(loads)]


def noisy(level, spread, minutes):
    chance = random.Random(1)
    return [chance.gauss(level, spread) for _ in range(minutes)]


def with_noise(loads):
    return [load * by for load, by in zip(loads, noisy(1, 0.05, len(loads)), strict=True)]


def test_steady_load_is_expected_to_stay_exactly_as_it_is():
    never_changed, settled = forecasts([7.0] * 30), forecasts([*noisy(20, 5, 30), *[7.0] * 16])
    steady = [*never_changed, settled[-1]]
    assert {(known.expected, known.headroom) for known in steady} == {(7.0, 0)}


def test_a_datapoint_seen_again_or_out_of_order_changes_nothing():
    known = forecasts(noisy(10, 1, 20))[-1]
    assert learn(known, work(19, 50), 300) == learn(known, work(3, 50), 300) == known


@pytest.mark.parametrize("ahead", [5, 15])
def test_a_ramp_is_extended_by_the_horizon(ahead):
    loads = [20 + minute / 4 for minute in range(200 + ahead)]
    assert forecasts(loads[:200], ahead)[-1].expected == pytest.approx(loads[-1], rel=0.01)


def test_noise_is_averaged_rather_than_followed():
    *_, before, after = forecasts([*noisy(20, 3, 1400), 26])
    assert after.expected - before.expected < 1.5


@pytest.mark.parametrize("spread", [1, 4])
def test_it_covers_noise_five_times_in_six(spread):
    loads = noisy(30, spread, 2000)
    pairs = list(zip(forecasts(loads), loads[AHEAD:], strict=False))[200:]
    covered = [known.expected >= load for known, load in pairs]
    assert sum(covered) / len(covered) == pytest.approx(5 / 6, abs=0.04)


def test_one_jump_buys_little_headroom():
    known = forecasts(noisy(10, 0.3, 200) + noisy(30, 0.9, 30))[-1]
    assert known.expected + known.headroom < 34


def test_headroom_is_given_up_once_the_bursts_are_over():
    known = forecasts([abs(x) for x in noisy(10, 8, 600)] + noisy(2, 0.2, 600))[-1]
    assert known.expected + known.headroom < 3


def test_a_rise_that_comes_every_day_is_expected_before_it_shows():
    day = [5] * 540 + [25] * 60 + [5] * 840
    assert forecasts(with_noise(day * 3))[2 * 1440 + 540 - AHEAD].expected > 15


def test_an_hourly_job_is_expected_before_it_shows():
    hour = [10] * 30 + [30] * 10 + [10] * 20
    known = forecasts(with_noise(hour * 24))
    assert known[-50].expected < 15 < 27 < known[-30 - AHEAD].expected


def test_a_long_silence_forgets_the_level_and_moves_no_weight():
    before = forecasts(noisy(30, 1, 100))[-1]
    after = learn(before, work(1000, 4), 300)
    assert after.expected < 6
    assert after.weights == before.weights


class Counted:
    """Requests by the minute, and the load that they make, seen as five-minute means."""

    def __init__(self):
        self.known, self.minutes, self.loads, self.clock = RequestLoad(), [], [], count()

    def run(self, requests, each=0.01, full_at=100):
        """The load expected ten minutes after the last of these minutes."""
        for number in requests:
            minute = next(self.clock)
            self.minutes.append((MIDNIGHT + 60 * minute, number))
            self.loads.append(min(number * each, full_at))
            if (first := (minute - 2) // 5 * 5 - 5) < 0:
                continue
            load = sum(self.loads[first : first + 5]) / 5
            seen = work(first, load, period=5, saturated=load >= full_at)
            counts = RequestCounts(tuple(self.minutes[-30:]), MIDNIGHT + 60 * (minute - 1))
            self.known = learn_requests(self.known, seen, counts)
        return load_by_requests(self.known, seen, counts, MIDNIGHT + 60 * (minute + 10))


def test_requests_count_only_once_they_have_predicted_the_load_for_a_while():
    fleet = Counted()
    assert fleet.run([1000] * 15) == 0
    assert fleet.run([1000] * 15) == pytest.approx(10)


def test_a_trend_in_requests_is_extended_and_their_noise_is_not():
    fleet = Counted()
    fleet.run([1000] * 40)
    assert max(fleet.run([number]) for number in noisy(1000, 50, 60)) < 12
    assert fleet.run(range(1000, 1400, 20)) == pytest.approx(15.8, abs=0.2)


def test_requests_show_the_load_behind_saturated_cpu():
    fleet = Counted()
    fleet.run([1000] * 40)
    assert fleet.run([5000] * 15, full_at=13) == pytest.approx(50, rel=0.35)


def test_a_flood_of_cheap_requests_counts_for_little_and_then_for_nothing():
    fleet = Counted()
    fleet.run([1000] * 40)
    flood = [fleet.run([20_000], each=0.0005) for _ in range(240)]
    assert max(flood) <= 15
    assert set(flood[10:30]) == {0}
    assert flood[-1] == pytest.approx(10, rel=0.01)  # The new weight of a request is learnt.
