"""Slots with PerInstance: a queue, or any other total."""

from itertools import groupby

import pytest

from dev.sim.scaler.workers import BEFORE_STOP, Job, Workers
from tests.aws.scaler.support import acted, external_alarm, fail

HOOKS = {"before_stop": BEFORE_STOP}


@pytest.fixture
def queue(world):
    world.deploy({"00": "sqs:jobs,PerInstance=10"}, min_instances=0)
    return world.sqs.create("jobs")


def send(queue, count):
    for _ in range(count):
        queue.send()


def test_a_queue_counts_messages_waiting_and_in_flight_and_needs_no_alarm(world, queue):
    world.add_fleet(4)
    send(queue, 32)
    for _ in range(12):
        queue.receive()
    (answer,) = world.run(1)

    assert (answer["formula_score"], answer["problems"]) == (0.8, [])
    assert world.command("status")["snapshot"]["alarms"] == [{"queue": "jobs", "value": 32}]
    assert world.cloudwatch.alarms == {}
    assert world.cloudwatch.metrics_fetched == 0


def test_delayed_messages_need_no_worker_yet(world, queue):
    world.add_fleet(0, 2)
    queue.delayed = 20
    assert not acted(world.run(2), "start")


def test_one_message_wakes_an_empty_fleet_at_the_next_tick_and_it_returns_to_none(world, queue):
    world.add_fleet(0, 5)
    assert not acted(world.run(3), "start")

    queue.send()
    assert len(acted(world.run(1), "start")) == 1
    job = queue.receive()
    world.run(30)
    assert len(world.running) == 1

    queue.delete(job)
    assert world.run(15)[-1]["problems"] == []
    assert world.running == []


@pytest.mark.parametrize("call", ["GetQueueUrl", "GetQueueAttributes"])
def test_a_queue_that_cannot_be_read_is_not_taken_for_empty(world, queue, call):
    world.add_fleet(4)
    fail(world, call, "AccessDenied")
    (problem,) = world.run(20)[-1]["problems"]

    assert problem.startswith("slot 00: the queue jobs could not be read: AccessDenied")
    assert len(world.running) == 4


def test_a_misspelt_queue_is_a_problem_even_while_no_instance_runs(world, queue):
    world.deploy({"00": "sqs:jbos,PerInstance=1"}, min_instances=0)
    world.add_fleet(0, 2)

    assert "QueueDoesNotExist" in world.run(1)[0]["problems"][0]


def test_per_instance_replaces_an_alarms_threshold_and_its_state(world):
    external_alarm(world, "backlog", lambda: 25, Threshold=5.0)
    world.deploy({"00": "alarmname:backlog,PerInstance=10"})
    world.add_fleet(2, 38)
    answers = world.run(40)

    assert world.cloudwatch.alarms["backlog"]["StateValue"] == "ALARM"
    assert len(acted(answers, "start")) == 1
    assert answers[-1]["formula_score"] == pytest.approx(25 / 10 / 3)


@pytest.mark.parametrize("spare", [1, 2, 4])
def test_spares_are_kept_beyond_the_jobs_and_no_more_once_the_queue_is_empty(world, spare):
    world.deploy({"00": f"sqs:jobs,PerInstance=1,Spare={spare}"}, min_instances=0, hooks=HOOKS)
    world.add_fleet(0, 8)
    job = Job(world.cloud.now + 10 * 60, 10 * 60)
    workers = Workers(world, world.sqs.create("jobs"), [job])
    answers = world.run(45)

    assert [size for size, _ in groupby(answer["serving"] for answer in answers)] == [
        0,
        spare,
        spare + 1,
        spare,
    ]
    assert "with the spares" in answers[0]["reason"]
    assert f"needs {spare}, with the spares" in answers[-1]["reason"]
    assert (workers.waits[job] <= 5, workers.killed) == (True, 0)
    assert not any(answer["problems"] for answer in answers)


def test_spares_are_kept_for_a_total_that_is_silent_while_idle(world):
    world.deploy({"00": "alarmname:jobs,PerInstance=5,Spare=2"}, min_instances=0)
    external_alarm(world, "jobs", TreatMissingData="notBreaching")
    world.add_fleet(0, 4)
    world.cpu = 2

    assert len(acted(world.run(30), "start")) == len(world.running) == 2


def test_a_spare_is_a_whole_worker_however_many_slots_it_has(world):
    world.deploy({"00": "sqs:jobs,PerInstance=1,Spare=2"}, min_instances=0)
    world.sqs.create("jobs")
    for machine in world.add_fleet(0, 4):
        machine.tags["alarmloop:weight"] = "4"

    assert len(acted(world.run(10), "start")) == len(world.running) == 2


@pytest.mark.parametrize(("delay", "starts"), [(120, 4), (900, 1)])
def test_a_longer_delay_keeps_the_worker_of_a_job_that_comes_every_ten_minutes(
    world, delay, starts
):
    world.deploy(
        {"00": "sqs:jobs,PerInstance=1"}, min_instances=0, hooks=HOOKS, scale_in_delay=delay
    )
    world.add_fleet(0, 2)
    jobs = [Job(world.cloud.now + minute * 60, 90) for minute in range(0, 40, 10)]
    Workers(world, world.sqs.create("jobs"), jobs)

    assert len(acted(world.run(55), "start")) == starts
    assert not world.running
