"""Outcomes that are more exact than a promise, with default settings."""

import math
import random

import pytest

from alarmloop.scaler.core.signals.readings import SignalMemory, SlotCache
from alarmloop.scaler.core.signals.score import Reading
from alarmloop.scaler.core.state import State
from alarmloop.scaler.services.dynamodb import Store
from dev.sim.scaler.traffic import carry
from dev.sim.scaler.workers import BEFORE_STOP, Job, Workers
from tests.aws.scaler.support import acted, always_a_problem, fail, ids, row

QUEUE = {"00": "sqs:jobs,PerInstance=1"}


@pytest.fixture
def world(strict):
    return strict


def workers_at(world, minutes, **settings):
    """A worker for each job, and the jobs, which take that many minutes."""
    world.deploy(QUEUE, min_instances=0, **settings)
    world.add_fleet(len(minutes))
    jobs = [Job(world.cloud.now, 60 * length) for length in minutes]
    return Workers(world, world.sqs.create("jobs"), jobs)


def finishing_worker(world, minutes=90):
    workers = workers_at(world, [minutes], hooks={"before_stop": BEFORE_STOP})
    world.run(1)
    world.command("pin", size=0, duration="1d")
    return workers, world.fleet[0]


def test_a_fleet_with_no_way_to_drain_is_told_the_cures_at_once_and_a_pin_is_no_leave(world):
    world.add_fleet(8)
    world.cpu = 40
    answers = world.run(10)
    world.command("pin", size=2)
    answers += world.run(3)

    assert len(world.running) == 8
    for cure in ("target group", "hooks.before_stop", "allow_undrained_stops"):
        assert always_a_problem(answers[3:], cure)


def test_without_a_hook_workers_stop_only_when_the_queue_is_wholly_empty(world):
    workers = workers_at(world, [1] * 11 + [20])
    assert not acted(world.run(19), "drain")
    world.sqs.queues["jobs"].delayed = 1
    assert not acted(world.run(6), "drain")
    world.sqs.queues["jobs"].delayed = 0
    world.run(6)

    assert (workers.done, workers.killed, world.running) == (12, 0, [])


def test_a_job_that_comes_during_the_checks_before_a_stop_is_not_cut(world):
    workers = workers_at(world, [1])
    while not acted(world.run(1), "drain"):
        pass

    def send_a_job(call):
        if call.operation == "DescribeInstanceTypes":
            world.cloud.before.remove(send_a_job)
            world.sqs.queues["jobs"].send(Job(world.cloud.now, 300))
            world.cloud.sleep(10)

    world.cloud.before.append(send_a_job)
    world.run(10)

    assert (workers.done, workers.killed) == (2, 0)


def test_a_hook_without_a_timeout_waits_for_a_long_job(world):
    workers, _ = finishing_worker(world, minutes=170)
    answers = world.run(175)

    assert (workers.done, workers.killed, world.running) == (1, 0, [])
    assert not any(answer["problems"] for answer in answers[:168])


def test_a_hook_that_hangs_with_no_job_to_explain_it_is_a_problem(world):
    finishing_worker(world, minutes=1)
    world.ssm.scripts[BEFORE_STOP] = lambda _: (math.inf, True)

    assert always_a_problem(world.run(125)[-2:], "has been finishing for over 2h")
    assert world.running


@pytest.mark.parametrize("timeout", [None, 3600])
def test_a_dead_agent_keeps_its_instance_though_the_command_shows_in_progress(world, timeout):
    workers, machine = finishing_worker(world)
    world.deploy(QUEUE, min_instances=0, hooks={"before_stop": BEFORE_STOP, "timeout": timeout})
    world.ssm.dead = {machine.id}

    assert always_a_problem(world.run(80)[11:], "agent does not answer")
    assert (workers.killed, world.running) == (0, [machine])


@pytest.mark.parametrize("timeout", [None, 3600])
def test_a_hook_that_is_killed_has_failed_and_has_not_timed_out(world, timeout):
    workers, machine = finishing_worker(world)
    world.deploy(QUEUE, min_instances=0, hooks={"before_stop": BEFORE_STOP, "timeout": timeout})
    world.ssm.scripts[BEFORE_STOP] = lambda _: (30, 137)

    assert always_a_problem(world.run(10)[4:], "was killed")
    assert (workers.killed, world.running) == (0, [machine])


@pytest.mark.parametrize("restart_after", [2, 12])
@pytest.mark.parametrize("agent", ["silent", "dead"])
def test_a_command_that_was_given_up_does_not_stop_a_worker_later(world, agent, restart_after):
    workers, machine = finishing_worker(world)
    getattr(world.ssm, agent).add(machine.id)
    mend = fail(world, "CancelCommand")
    world.run(restart_after)
    world.command("resume")
    machine.start(world.cloud.now + 5)
    assert always_a_problem(world.run(2), "could not be cancelled")
    mend()
    world.run(1)
    getattr(world.ssm, agent).clear()
    world.run(5)

    assert row(world, machine)["phase"] == "serving"
    assert not workers.told_to_stop(machine)


@pytest.mark.parametrize("tag", ["alarmloop:excluded", "alarmloop:protected"])
def test_a_worker_that_was_told_to_stop_is_remembered_and_told_again(world, tag):
    _, machine = finishing_worker(world, minutes=5)
    world.run(2)
    world.command("resume")
    machine.tags[tag] = "true"
    world.run(8)
    del machine.tags[tag]
    answers = world.run(3)

    assert {answer["serving"] for answer in answers} == {0}
    assert acted(answers, "before_stop") == acted(answers, "stop") == [machine.id]


@pytest.mark.parametrize(("taken", "delay"), [(2, 300), (7, 0)])
def test_deregistered_instances_are_not_counted_until_their_grace_ends(world, taken, delay):
    fleet = world.add_fleet(10)
    group = world.add_group(delay=delay)
    world.cpu = 60
    world.run(2)
    world.elb.deregister_targets(group.arn, [{"Id": machine.id} for machine in fleet[:taken]])
    answers = world.run(29 + delay // 60)

    assert {answer["serving"] for answer in answers} == {10 - taken}
    assert not any(answer["actions"] for answer in answers)
    assert set(acted(world.run(4), "register")) == ids(fleet[:taken])


def test_an_instance_that_someone_registers_in_mid_drain_stays(world):
    world.add_fleet(3)
    group = world.add_group()
    world.command("pin", size=2)
    (leaving,) = acted(world.run(3), "drain")
    world.elb.register_targets(group.arn, [{"Id": leaving}])

    assert leaving not in acted(world.run(25), "drain")


def test_in_a_zones_outage_the_other_zones_grow_and_nothing_is_stopped(world):
    world.deploy(max_instances=10)
    fleet = world.add_fleet(6, 12)
    world.add_group()
    carry(world, [4] * 3)
    world.ec2.disrupted_zones = {"a"}
    for machine in fleet[::3]:
        machine.failing_health_checks = True
    busy, idle = carry(world, [9] * 20), carry(world, [0.5] * 20)

    assert (len(world.serving), max(busy.running), min(idle.running)) == (8, 10, 10)
    assert always_a_problem(busy.answers + idle.answers, "the instances of a could not be read")


def test_spares_in_a_dead_zone_alone_are_a_problem_as_soon_as_they_are_tried(world):
    world.deploy(min_instances=6, unhealthy_grace=3600)
    world.add_fleet(6)
    world.add_fleet(0, 1)
    world.add_group()
    world.cpu = 60
    world.run(2)
    world.fleet += [world.ec2.add("a", world.fleet[0].tags, running=False)]
    for machine in world.fleet:
        machine.failing_health_checks = machine.zone == "a"

    assert always_a_problem(world.run(20)[1:], "the fleet cannot grow")


@pytest.mark.parametrize("counted", [True, False])
def test_a_runaway_process_is_named_and_flat_requests_limit_its_growth(world, counted):
    world.add_fleet(4, 26, detailed_monitoring=False)
    world.add_group()
    requests = [2400 * counted] * 60
    carry(world, [2.4] * 22, requests)
    world.runaway_cpu = 100
    carried = carry(world, [2.4] * 60, requests)

    assert always_a_problem(carried.answers[29:], "runaway process")
    assert max(carried.running) == (12 if counted else 30)


def test_a_surge_of_requests_is_not_taken_for_a_runaway(world):
    world.add_fleet(3, 37, detailed_monitoring=False)
    world.add_group()
    loads = [2] * 20 + [20] * 40
    carried = carry(world, loads, [1000 * load for load in loads])

    assert len(world.serving) >= 27
    assert "runaway" not in str(carried.answers)


@pytest.mark.parametrize("detailed", [True, False], ids=["detailed", "basic"])
def test_long_boots_at_full_cpu_do_not_start_each_other(world, detailed):
    world.deploy(allow_undrained_stops=True)
    world.add_fleet(3, 27, detailed_monitoring=detailed)
    world.boot_seconds = 12 * 60
    carried = carry(world, [2] * 10 + [3.6] * 110)

    assert max(carried.running) <= 12
    assert 5 <= carried.running[-1] <= 7


@pytest.mark.parametrize("fault", ["one group", "all broken", "one broken"])
def test_messages_that_workers_do_not_take_are_a_problem(world, fault):
    workers = workers_at(world, [60] * 6)
    world.sqs.queues["jobs"].one_group = fault == "one group"
    workers.broken = ids(world.fleet[: {"all broken": 6, "one broken": 1}.get(fault, 0)])

    assert always_a_problem(world.run(25)[17:], "the workers are not taking the messages")


def test_others_start_when_before_serving_hangs_and_a_late_one_still_joins(world):
    world.deploy(hooks={"before_serving": "ready"})
    world.add_fleet(3, 9, detailed_monitoring=False)
    world.add_group()
    slow = []

    def script(machine):
        slow.extend([machine] * (world.cloud.now < began + 15 * 60))
        return 40 * 60 if machine in slow else 30, True

    began, world.ssm.scripts["ready"] = world.cloud.now, script
    assert carry(world, [3.6] * 40).overloaded_minutes <= 25
    assert {row(world, machine)["phase"] for machine in slow} == {"overdue"}
    world.command("pin", size=12)
    world.run(15)

    assert ids(slow) <= ids(world.serving)


@pytest.mark.parametrize("maximum", [None, 10])
@pytest.mark.parametrize(("load", "after"), [(2.4, [4]), (6, range(9, 14))])
def test_after_a_maintenance_window_the_fleet_returns_in_one_step(world, maximum, load, after):
    window = {"days": [0], "start_minute": 15, "end_minute": 60, "time_zone": "UTC"}
    world.deploy(maintenance_windows=[window], max_instances=maximum)
    world.add_fleet(4, 36, detailed_monitoring=False)
    world.add_group()
    carry(world, [2.4] * 25)
    world.runaway_cpu = 40  # The patch run.
    carry(world, [load] * 15)
    world.runaway_cpu = 0
    answers = carry(world, [load] * 30).answers

    (step,) = [answer for answer in answers if acted([answer], "drain")]
    assert 40 - len(acted([step], "drain")) in after


def test_caches_give_way_if_the_state_would_not_fit(world):
    dice = random.Random(0)

    def cache(size):
        keys = [f"i-{dice.getrandbits(68):017x}" for _ in range(size)]
        readings = {key: Reading(*(dice.random() for _ in range(5))) for key in keys}
        return SlotCache(readings, dict.fromkeys(keys, 1.0))

    caches = {"small": cache(1), **{f"large-{number}": cache(2000) for number in range(4)}}
    store = Store("web-scaler")
    store.save("a tick", State(signals=SignalMemory(caches), start_refusal="kept"))
    stored = store.read().state

    assert stored.start_refusal == "kept"
    assert {"small"} < stored.signals.caches.keys() < caches.keys()


@pytest.mark.parametrize("grouped", [True, False])
def test_a_drain_is_no_proof_for_queue_workers_and_is_not_advised(world, grouped):
    workers = workers_at(world, [30, 30, 1, 1, 1, 1])
    if grouped:
        world.add_group()
    answers = world.run(25)

    assert not acted(answers, "drain")
    assert always_a_problem(answers[8:], "a target group does not wait for jobs")
    assert not always_a_problem(answers[-1:], "put the fleet in a target group")
    world.run(25)
    assert not workers.killed
    assert not world.running


@pytest.mark.parametrize("hooks", [{}, {"before_serving": "ready"}])
@pytest.mark.parametrize(("drains", "is_off"), [(6, 3), (0, 3), (6, 0), (0, 0)])
def test_a_deregistration_stands_through_a_stop_and_a_start(world, drains, is_off, hooks):
    world.deploy(hooks=hooks)
    machine = world.add_fleet(3, 3)[0]
    group = world.add_group()
    world.load = 1.6
    world.run(5)
    world.elb.deregister_targets(group.arn, [{"Id": machine.id}])
    world.run(drains)
    machine.stop(world.cloud.now)
    world.run(is_off)
    machine.start(world.cloud.now + 1)

    assert machine.id not in acted(world.run(29), "register")
    answers = world.run(12)
    assert machine.id in acted(answers, "register")
    assert (machine.id in acted(answers, "before_serving")) == bool(hooks)


@pytest.mark.parametrize("late", [300, 720])
def test_a_dip_that_is_seen_late_leaves_enough_for_the_load_that_has_returned(world, late):
    world.add_fleet(8, 4)
    world.add_group()
    world.cloudwatch.delay = late
    for world.load, minutes in ((4.8, 40), (1.5, 5)):
        world.run(minutes)
    world.load = 4.8

    assert min(answer["serving"] for answer in world.run(25)) >= 6


def test_workers_that_are_finishing_long_jobs_are_no_surplus(world):
    workers_at(world, [70] * 4)
    world.deploy(
        {"00": "sqs:jobs,PerInstance=4"}, min_instances=0, hooks={"before_stop": BEFORE_STOP}
    )
    answers = world.run(50)

    assert len(acted(answers, "before_stop")) == 3
    assert not any(answer["problems"] for answer in answers)
