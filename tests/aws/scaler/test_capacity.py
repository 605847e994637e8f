"""Starts that bring no capacity, capacity that vanishes, and reads that lag."""

import json

import pytest

from alarmloop.scaler.core.state import State
from dev.sim.scaler.world import TOPIC
from tests.aws.scaler.support import acted, always_a_problem, fail, history, ids, row


def starts_in(world, answers, zone):
    return sum(world.ec2.machines[key].zone == zone for key in acted(answers, "start"))


def fail_zone(world, group):
    for machine in world.fleet:
        machine.failing_health_checks = machine.zone == "c"


def disable_zone(world, group):
    group.zones_not_enabled = ("c",)


def shift_zone(world, group):
    group.zones_shifted = ("c",)


@pytest.mark.parametrize("running", [2, 3, 9])
@pytest.mark.parametrize("spoil", [fail_zone, disable_zone, shift_zone])
def test_a_zone_that_brings_no_capacity_gets_few_starts(world, spoil, running):
    world.add_fleet(running, 45 - running)
    group = world.add_group(delay=60)
    world.load = 0.6 * running
    world.run(3)
    spoil(world, group)
    answers = world.run(20)
    world.load = 11
    answers += world.run(60)

    assert starts_in(world, answers, "c") <= (0 if spoil is disable_zone else 3)
    assert answers[-1]["serving"] == len(world.serving) >= 11 / 0.75


def test_a_zone_that_has_recovered_is_used_again(world):
    world.add_fleet(6, 24)
    fail_zone(world, world.add_group(delay=30))
    world.command("pin", size=6, duration="3h")
    world.run(30)
    for machine in world.fleet:
        machine.failing_health_checks = False
    world.run(35)
    for size in (7, 12):
        world.command("pin", size=size)
        world.run(6)

    assert sum(machine.zone == "c" for machine in world.serving) == 4


def test_instances_that_the_load_balancer_cannot_reach_are_the_ones_to_go(world):
    fleet = world.add_fleet(6)
    world.add_group(zones_not_enabled=("c",))
    world.load = 0.5
    assert "sends no traffic to c" in row(world, fleet[2])["note"]
    world.run(25)

    assert sorted(machine.zone for machine in world.running) == ["a", "b"]


def test_a_terminated_spot_instance_is_replaced(world):
    spot = world.add_fleet(6, 1)[0]
    world.cpu = 55
    world.run(2)
    spot.terminate(world.cloud.now)
    world.run(3)

    assert ids(world.running) == ids(world.fleet) - {spot.id}


def test_a_target_that_is_unhealthy_and_draining_is_unhealthy(world):
    failing = world.add_fleet(6)[0]
    world.add_group(failing_state="unhealthy.draining", delay=30)
    world.cpu = 5
    world.run(1)
    failing.failing_health_checks = True
    world.run(1)
    assert row(world, failing)["phase"] == "unhealthy"
    world.run(25)

    assert len(world.running) == 2
    assert failing not in world.running


@pytest.mark.parametrize(("minutes", "size"), [(1, 5), (12, 5), (3, 40)])
@pytest.mark.parametrize("code", ["UnauthorizedOperation", "VcpuLimitExceeded"])
def test_an_error_of_the_whole_account_blames_no_instance_and_is_told_once(
    world, code, minutes, size
):
    world.deploy(config={"sns_topic_arn": TOPIC}, min_instances=size)
    world.add_fleet(2, size + 7)
    mend = fail(world, "StartInstances", code)
    assert always_a_problem(world.run(minutes), code)
    (message,) = world.sns.published
    assert json.loads(message["Message"])["action"] == "start_failed"
    assert world.emitted[0]["FailedStarts"] == 0

    mend()
    world.run(1)
    assert len(world.running) == size
    assert len(history(world, "start")) == 1


def test_an_instance_that_the_role_may_not_start_does_not_block_the_others(world):
    forbidden = world.add_fleet(1, 2)[1]
    forbidden.start_error = "UnauthorizedOperation"
    world.run(8)

    assert len(world.running) == 2


def test_a_start_that_meets_a_dropped_connection_is_tried_again_at_once(world):
    world.add_fleet(1, 3)
    world.run(10)
    world.command("pin", size=4)

    assert not any("started" in problem for problem in world.run(1)[0]["problems"])
    assert len(world.running) == 4


@pytest.mark.parametrize("lag", [60, 130, 180])
def test_stale_reads_of_ec2_never_take_the_fleet_past_its_bounds(world, lag):
    world.deploy(max_instances=8)
    world.add_fleet(2, 20)
    world.ec2.read_lag = lag
    for size in (8, 2, 8):
        world.command("pin", size=size)
        for _ in range(12):
            world.run(1)
            assert 2 <= len(world.running) <= 8
        assert len(world.running) == size


def test_an_ip_target_returns_on_the_address_and_quic_id_that_it_had(world):
    group = world.add_group(target_type="ip", delay=30)
    for number, machine in enumerate(world.add_fleet(3)):
        machine.secondary_address = f"10.9.0.{number}"
        group.attach(machine, address=machine.secondary_address, quic_server_id=f"0x{number}")
    before = {key: entry.quic_server_id for key, entry in group.targets.items()}
    for size in (2, 3):
        world.command("pin", size=size)
        world.run(6)
        assert len(world.running) == size

    assert {key: entry.quic_server_id for key, entry in group.targets.items()} == before


@pytest.mark.parametrize("ticks_before", [0, 2])
@pytest.mark.parametrize("observe_only", [False, True])
def test_an_emptied_group_is_refilled_by_the_next_tick_and_is_a_problem(
    world, observe_only, ticks_before
):
    world.deploy(observe_only=observe_only)
    fleet = world.add_fleet(4)
    group = world.add_group()
    world.cpu = 60
    world.run(ticks_before)
    world.elb.deregister_targets(group.arn, [{"Id": machine.id} for machine in fleet])

    assert always_a_problem(world.run(15 if observe_only else 1), "are not in web")
    assert group.members(world.cloud.now, "initial") == (set() if observe_only else ids(fleet))


@pytest.mark.parametrize(("spares", "maximum"), [(1, None), (9, 3)])
def test_a_fleet_that_cannot_grow_is_a_problem(world, spares, maximum):
    world.deploy(max_instances=maximum)
    world.add_fleet(2, spares)
    world.load = 5

    assert always_a_problem(world.run(45)[10:], "the fleet cannot grow")
    assert world.emitted[0]["Wanted"] >= world.emitted[0]["Serving"] + (maximum is None)


def test_the_time_until_an_instance_takes_traffic_is_measured(world):
    world.add_fleet(1, 1, ready_after=420)
    world.add_group()
    world.run(12)
    state = State.unpack(world.dynamodb.items["state", "state"]["packed"]["B"])

    assert state.fleet.boot_times == (pytest.approx(450, abs=35),)


@pytest.mark.parametrize("spoil", [fail_zone, shift_zone])
def test_a_large_step_sends_few_to_a_zone_in_which_none_serves(world, spoil):
    world.add_fleet(2, 0)
    world.add_fleet(0, 36)
    spoil(world, world.add_group(delay=60))
    world.command("pin", size=20)
    answers = world.run(25)

    assert starts_in(world, answers, "c") <= 3
    assert len(world.serving) == 20


def test_a_failed_zone_gets_three_starts_at_a_time_once_the_others_have_no_spares(world):
    world.add_fleet(3)
    for spare in world.add_fleet(0, 8):
        spare.zone = "c"
    fail_zone(world, world.add_group())
    world.command("pin", size=10)

    assert starts_in(world, world.run(8), "c") == 3
