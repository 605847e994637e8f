"""Fleets of unequal instances. A load of 1 takes all the CPU of one SMALL."""

import pytest

from dev.sim.scaler.traffic import carry
from dev.sim.scaler.workers import BEFORE_STOP, Workers, burst_of_jobs
from tests.aws.scaler.support import acted, always_a_problem, fail, ids, row

LARGE, SMALL = "m5.2xlarge", "m5.large"
QUICK = {"max_scale_in_percent": 100, "min_instances": 1}


def mixed(world, large, small, *, round_robin):
    """Each of `large` and `small` is (running, stopped)."""
    world.round_robin = round_robin
    fleet = world.add_fleet(*large, type=LARGE), world.add_fleet(*small, type=SMALL)
    world.add_group(delay=30)
    return fleet


def types(machines):
    return sorted(machine.type for machine in machines)


def test_under_round_robin_a_constant_load_settles(world):
    mixed(world, (4, 2), (5, 1), round_robin=True)
    carry(world, [8] * 20)
    settled = carry(world, [8] * 70)

    assert (settled.starts, settled.overloaded_minutes, len(set(settled.running))) == (0, 0, 1)


def test_under_round_robin_the_small_ones_leave_first_and_do_not_return(world):
    mixed(world, (4, 2), (4, 2), round_robin=True)
    carried = carry(world, [3] * 25 + [3 + minute / 3 for minute in range(36)])

    assert set(types(world.serving)) == {LARGE}
    assert carried.overloaded_minutes == 0


def test_under_round_robin_a_smaller_size_joins_in_numbers_that_make_up_for_it(world):
    mixed(world, (2, 0), (0, 12), round_robin=True)
    carried = carry(world, [6.4] * 15)

    assert carried.running[0] == 9
    assert carried.overloaded_minutes == 0


@pytest.mark.parametrize(("stopped", "maximum"), [(3, None), (12, 6)])
def test_under_round_robin_too_few_small_ones_stay_off_and_that_is_a_problem(
    world, stopped, maximum
):
    world.deploy(max_instances=maximum)
    mixed(world, (2, 0), (0, stopped), round_robin=True)
    carried = carry(world, [7] * 10)

    assert (carried.starts, carried.overloaded_minutes) == (0, 0)
    assert always_a_problem(carried.answers, "its smallest instances fill first")


def test_under_round_robin_an_excluded_small_one_that_takes_traffic_is_not_overloaded(world):
    world.deploy(**QUICK)
    _, small = mixed(world, (3, 0), (4, 0), round_robin=True)
    small[0].tags["alarmloop:excluded"] = "true"
    carried = carry(world, [3] * 15)

    assert acted(carried.answers, "drain")
    assert carried.overloaded_minutes == 0


@pytest.mark.parametrize("settings", [{}, {"max_instances": 6}])
def test_under_round_robin_small_ones_that_hold_the_large_ones_back_leave(world, settings):
    world.deploy(**settings)
    mixed(world, (3, 0), (3, 0), round_robin=True)
    carry(world, [7] * 3)
    carried = carry(world, [7] * 30)

    assert types(world.running) == [LARGE] * 3
    assert (carried.starts, carried.overloaded_minutes) == (0, 0)
    assert not acted(carried.answers, "recall")


def test_under_round_robin_a_small_one_with_priority_serves_the_night_and_not_the_day(world):
    _, small = mixed(world, (0, 4), (2, 0), round_robin=True)
    for machine in small:
        machine.tags["alarmloop:priority"] = "1"
    carry(world, [1] * 10)
    assert world.serving == small

    carry(world, [1 + minute / 6 for minute in range(60)])
    assert carry(world, [11] * 10).overloaded_minutes == 0
    assert types(world.serving) == [LARGE] * 4


OBSTACLES = {
    "minimum": lambda world: world.deploy(min_instances=4),
    "step": lambda world: world.deploy(max_step_in=2),
    "protected": lambda world: world.fleet[-1].tags.update({"alarmloop:protected": "true"}),
    "one zone": lambda world: [setattr(large, "zone", "a") for large in world.fleet[:3]],
    "pin": lambda world: world.command("pin", size=6),
    "failed read": lambda world: fail(world, "DescribeInstanceStatus"),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_the_small_ones_leave_all_together_or_not_at_all(world, obstacle):
    mixed(world, (3, 0), (3, 0), round_robin=True)
    OBSTACLES[obstacle](world)

    assert not acted(carry(world, [7] * 10).answers, "drain")


def test_the_small_ones_stay_if_the_load_would_be_too_much_for_the_others(world):
    mixed(world, (3, 0), (3, 0), round_robin=True)
    carry(world, [3.5] * 3)

    assert not acted(carry(world, [20] * 10).answers, "drain")


def test_a_group_that_balances_by_outstanding_requests_is_believed_before_cpu_can_tell(world):
    mixed(world, (3, 0), (0, 4), round_robin=False)
    carried = carry(world, [10] * 10)

    assert SMALL in types(world.serving)
    assert not any(answer["problems"] for answer in carried.answers)


def test_the_spread_stays_as_it_was_if_the_group_cannot_be_asked(world):
    mixed(world, (3, 0), (0, 4), round_robin=False)
    carry(world, [7] * 2)
    fail(world, "DescribeTargetGroupAttributes")
    answer = carry(world, [7] * 2).answers[-1]

    assert (answer["capacity"]["spread"], answer["problems"]) == ("by capacity", [])


@pytest.mark.parametrize("round_robin", [True, False])
def test_a_lower_maximum_keeps_what_can_carry_the_load_whatever_its_priority(world, round_robin):
    _, small = mixed(world, (4, 0), (4, 0), round_robin=round_robin)
    for machine in small:
        machine.tags["alarmloop:priority"] = "5"
    load = 5.5 if round_robin else 11
    carry(world, [load] * 3)
    world.deploy(max_instances=4)

    assert carry(world, [load] * 15).overloaded_minutes == 0
    assert set(types(world.running)) == {LARGE}


def test_a_large_worker_that_takes_no_jobs_is_a_problem(world):
    world.deploy(
        {"00": "sqs:jobs,PerInstance=1"}, min_instances=0, hooks={"before_stop": BEFORE_STOP}
    )
    broken, _ = fleet = world.add_fleet(1, job_slots=16) + world.add_fleet(1, job_slots=2)
    for machine in fleet:
        machine.tags["alarmloop:weight"] = str(machine.job_slots)
    jobs = burst_of_jobs(0, world.cloud.now, 18, (100, 110))
    Workers(world, world.sqs.create("jobs"), jobs).broken.add(broken.id)

    assert always_a_problem(world.run(20)[-2:], "not taking the messages")


@pytest.mark.parametrize(("round_robin", "left"), [(True, 6), (False, 2)])
def test_an_excluded_small_one_counts_among_equals_too(world, round_robin, left):
    world.deploy(**QUICK | {"min_instances": 2})
    _, (small,) = mixed(world, (6, 0), (1, 0), round_robin=round_robin)
    small.tags["alarmloop:excluded"] = "true"

    assert carry(world, [5] * 15).overloaded_minutes == 0
    assert len(world.running) == left + 1


def test_instances_whose_vcpus_are_not_given_are_equal_even_if_excluded(world, monkeypatch):
    describe = world.ec2._describe
    monkeypatch.setattr(world.ec2, "_describe", lambda host: describe(host) | {"CpuOptions": {}})
    world.add_fleet(3)[0].tags["alarmloop:excluded"] = "true"
    world.add_group()

    assert world.invoke()["serving"] == 2


def test_an_excluded_small_one_does_not_count_without_a_target_group(world):
    world.deploy(**QUICK, allow_undrained_stops=True)
    world.add_fleet(6, type=LARGE)
    world.add_fleet(1, type=SMALL)[0].tags["alarmloop:excluded"] = "true"

    assert world.command("status")["capacity"]["spread"] is None


def test_small_ones_are_not_registered_if_too_few_of_them_have_started(world):
    _, small = mixed(world, (2, 0), (0, 10), round_robin=True)
    for machine in small[2:]:
        machine.start_error = "InsufficientInstanceCapacity"
    carried = carry(world, [6.4] * 60)

    assert (carried.starts > 0, carried.overloaded_minutes) == (True, 0)
    assert all(answer["problems"] for answer in carried.answers[-30:])


def test_small_ones_that_start_one_by_one_are_registered_together(world):
    world.deploy(max_step_out=1)
    mixed(world, (2, 0), (0, 10), round_robin=True)

    assert carry(world, [6.4] * 20).overloaded_minutes == 0
    assert len(world.serving) == 9


def test_a_small_one_that_drains_still_counts_towards_the_maximum(world):
    world.deploy(max_instances=4)
    world.add_fleet(3, 3, type=LARGE)
    world.add_fleet(1, type=SMALL)
    world.add_group(delay=300)
    carried = carry(world, [7] * 2 + [11] * 12)

    assert max(carried.running) == 4
    assert types(world.serving) == [LARGE] * 4


def test_two_zones_stay_in_use_although_all_the_large_ones_are_in_one(world):
    world.deploy(max_scale_in_percent=100)
    large, _ = mixed(world, (3, 0), (3, 0), round_robin=True)
    for machine in large:
        machine.zone = "a"
    carry(world, [0.8] * 10)

    assert len({machine.zone for machine in world.running}) == len(world.running) == 2


def test_the_minimum_is_a_count_even_if_only_small_ones_are_left(world):
    world.deploy(min_instances=3)
    mixed(world, (2, 0), (0, 3), round_robin=True)
    carry(world, [1] * 6)

    assert types(world.serving) == [LARGE, LARGE, SMALL]


def test_what_stays_carries_the_load_although_the_largest_have_served_longest(world):
    world.deploy(**QUICK)
    mixed(world, (3, 0), (9, 0), round_robin=False)
    carried = carry(world, [10] * 20)

    assert carried.starts == 0
    assert world.capacity(world.serving) == 15  # 10 at 75% CPU, with a tenth to spare.


def test_the_rate_limit_is_a_share_of_capacity(world):
    mixed(world, (4, 0), (8, 0), round_robin=False)
    answers = carry(world, [3] * 9).answers

    assert world.capacity(world.serving) == 18
    assert any("at most 12 vCPUs are taken" in answer["reason"] for answer in answers)


def test_a_fleet_of_large_ones_follows_a_load_that_falls_a_little_at_a_time(world):
    world.deploy(**QUICK, forecast=False)
    mixed(world, (2, 0), (0, 1), round_robin=False)
    carry(world, [3.5] * 5 + [1.5] * 8)

    assert types(world.serving) == [LARGE]


@pytest.mark.parametrize(
    ("load", "settings", "started"),
    [(4, {}, [SMALL]), (5, {}, [LARGE, SMALL]), (4, {"max_instances": 3}, [LARGE])],
)
def test_a_start_fits_the_need_unless_places_are_scarce(world, load, settings, started):
    world.deploy(**settings)
    mixed(world, (1, 2), (1, 4), round_robin=False)
    chosen = acted(carry(world, [3.7, load]).answers, "start")

    assert types(world.ec2.machines[key] for key in chosen) == started


def test_a_large_one_that_is_lost_is_replaced_by_as_much(world):
    large, _ = mixed(world, (2, 0), (1, 6), round_robin=False)
    world.cpu = 60
    world.run(3)
    large[0].terminate(world.cloud.now)

    assert len(acted(world.run(1), "start")) == 4


def test_a_pin_is_a_count_and_keeps_the_largest(world):
    mixed(world, (2, 0), (4, 0), round_robin=False)
    world.command("pin", size=3)
    carry(world, [7] * 4)

    assert types(world.running) == [LARGE, LARGE, SMALL]


def test_a_change_of_balancing_is_noticed(world):
    mixed(world, (2, 0), (4, 0), round_robin=False)
    world.command("pause")
    before = carry(world, [3] * 3).answers[-1]["capacity"]
    world.round_robin = True
    after = carry(world, [3] * 10).answers[-1]["capacity"]

    assert before == {"serving": 24, "needed": 8.01, "unit": "vCPUs", "spread": "by capacity"}
    assert after == {"serving": 12, "needed": 8.01, "unit": "vCPUs", "spread": "evenly"}


def test_sizes_are_remembered_through_a_zones_outage(world):
    large, _ = mixed(world, (3, 0), (1, 0), round_robin=False)
    carry(world, [7] * 3)
    world.ec2.disrupted_zones = {"a"}

    assert (row(world, large[0])["weight"], row(world, large[1])["weight"]) == (8, 8)
    assert world.command("status")["capacity"]["serving"] == 16


def test_a_higher_priority_starts_first_and_stops_last(world):
    world.deploy(**QUICK)
    fleet = world.add_fleet(2, 6)
    reserved = [fleet[0], fleet[3], fleet[6]]  # All in one zone.
    for machine in reserved:
        machine.tags["alarmloop:priority"] = "10"
    world.command("pin", size=4)

    assert set(acted(world.run(6), "start")) == ids(reserved[1:])
    world.command("pin", size=3)
    world.run(3)
    assert world.running == reserved


def test_a_higher_priority_stays_although_only_it_would_fit(world):
    world.deploy(**QUICK)
    _, (small,) = mixed(world, (1, 0), (1, 0), round_robin=False)
    small.tags["alarmloop:priority"] = "1"

    assert not acted(carry(world, [2] * 10).answers, "drain")


@pytest.mark.parametrize(("slots", "started"), [(1, 8), (4, 2)])
def test_a_worker_takes_per_instance_times_its_tag_whatever_its_vcpus(world, slots, started):
    world.deploy(
        {"00": "sqs:jobs,PerInstance=1"}, min_instances=0, hooks={"before_stop": BEFORE_STOP}
    )
    for machine in world.add_fleet(0, 4, type=LARGE, job_slots=slots):
        machine.tags |= {"alarmloop:weight": str(slots)} if slots > 1 else {}
    world.add_fleet(0, 6, type=SMALL)
    jobs = burst_of_jobs(0, world.cloud.now, 8, (5, 6))
    workers = Workers(world, world.sqs.create("jobs"), jobs)

    assert len(acted(world.run(20), "start")) == started
    assert (workers.done, workers.killed, world.running) == (8, 0, [])
    assert max(workers.waits.values()) < 300


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("alarmloop:weight", "2.5"),
        ("alarmloop:weight", " 2,5\u00a0"),
        (" AlarmLoop:Weight ", "+02.50"),
    ],
)
def test_a_weight_is_read_as_people_type_it(world, key, value):
    newer, _ = world.add_fleet(2)
    newer.tags[key] = value
    status = world.command("status")

    assert [instance["weight"] for instance in status["instances"]] == [2.5, 2]
    assert not any("tag" in problem for problem in status["problems"])


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        *(
            ({"alarmloop:weight": text}, "is not a number from 0.1 to 9999")
            for text in ("", "big", "0", "-2", "nan", "1e9", "9" * 250)
        ),
        ({"alarmloop:weight": "1,500"}, "could mark thousands or decimals"),
        ({"alarmloop:weight": "4", "Alarmloop:weight": "8"}, "twice"),
        ({"alarmloop:priority": "\x1b[2J{0}"}, r"'\x1b[2J{0}' is not a number"),
    ],
)
def test_a_bad_tag_is_ignored_and_reported(world, tags, cause):
    machine, _ = world.add_fleet(2)
    machine.tags |= tags
    shown = row(world, machine)

    assert (shown["weight"], shown["priority"]) == (2, 0)
    assert cause in shown["note"]
    assert always_a_problem(world.run(1), f"{machine.id}: its tag alarmloop:")
