"""Crashes and overlaps, and random faults under settings that test_promises.py leaves alone."""

import contextlib
import random

import pytest
from botocore.exceptions import ClientError

from alarmloop import aws
from dev.sim.cloud import AwsError, Crash, Hang
from dev.sim.scaler.world import FLEET_TAGS, TOPIC
from tests.aws.scaler.support import acted, alarm_event, external_alarm, fail, history, ids

STRANGERS_TAGS = [
    {},
    {"alarmloop:fleet": "other"},
    FLEET_TAGS | {"alarmloop:excluded": "true"},
    FLEET_TAGS | {"aws:autoscaling:groupName": "asg"},
]
HOOK_TIMEOUT = 900


class Referee:
    def __init__(self, world, minimum, maximum):
        self.world, self.minimum, self.maximum = world, minimum, maximum
        self.members, self.once_sick = ids(world.fleet), set()
        self.judged = set()
        self.protected = set()
        world.cloud.before.append(self.before)
        world.cloud.after.append(self.after)

    def named(self, call):
        targets = map(self.world.elb.machine_of, call.params.get("Targets", []))
        return set(call.params.get("InstanceIds", [])) | ids(targets)

    def before(self, call):
        if call.operation.startswith(("Start", "Stop", "Register", "Deregister")):
            self.judged.add(call.operation)
            assert self.named(call) <= self.members, "touched a stranger"
        if call.operation == "StopInstances":
            for group in self.world.elb.groups.values():
                assert not self.named(call) & group.members(self.world.cloud.now), "registered"
            assert not self.named(call) & self.protected, "protected"
            if self.world.ssm.timeout == HOOK_TIMEOUT:
                assert all(map(self.has_finished, self.named(call))), "its hook has not ended"

    def has_finished(self, key):
        now = self.world.cloud.now
        seen = self.world.ec2.machines[key].at(now)
        runs = [run for run in self.world.ssm.invocations if run.machine.id == key]
        if seen.state != "running":
            return True
        ended = runs[-1].document == "finish" and runs[-1].status(now) in (
            "Success",
            "ExecutionTimedOut",
        )
        return ended and runs[-1].sent_at > seen.launched_at

    def after(self, call):
        world = self.world
        if call.operation == "StartInstances":
            assert len(world.running) <= self.maximum, "above the maximum"
        # Taking out one that is unhealthy costs nothing that the fleet still had.
        shrinks = call.operation in ("DeregisterTargets", "StopInstances")
        if shrinks and self.named(call) - self.once_sick:
            left = ids(world.running)
            if arn := call.params.get("TargetGroupArn"):
                left -= world.elb.groups[arn].members(world.cloud.now, "draining")
            assert len(left) >= self.minimum, "below the minimum"


def disturb(world, referee, dice):
    machine = dice.choice(world.fleet)
    match dice.randrange(30):
        case 0 | 1 | 2 | 3:
            world.load = dice.choice([None, 0.1, 0.5, 2, 4, 9, 30])
        case 4:
            setattr(machine, dice.choice(["impaired", "failing_health_checks"]), True)
            referee.once_sick.add(machine.id)
        case 5:
            machine.start_error = dice.choice(["InsufficientInstanceCapacity", "InternalError"])
        case 6:
            machine.falls_back = "Client.InternalError"
        case 7:
            machine.stop_error = "OperationNotPermitted"
        case 8 if machine in world.running:
            machine.stop(world.cloud.now - 10, "Server.SpotInstanceShutdown")
        case 9:
            world.cloudwatch.held = {machine.id: "ALARM"}
        case 10 | 11 | 12 | 13 | 14:
            mend(machine)


def be_unkind(world, referee, dice):
    machine = dice.choice(world.fleet)
    match dice.randrange(40):
        case 0:
            world.ec2.read_lag = dice.choice([5, 5, 60, 180])
        case 1:
            world.cloudwatch.delay = dice.choice([0, 0, 120, 480])
        case 2 if machine in world.running and len(world.fleet) > 12:
            machine.terminate(world.cloud.now - 10)
            world.fleet.remove(machine)
        case 3 if not referee.protected:
            machine.tags["alarmloop:protected"] = "true"
            referee.protected.add(machine.id)
        case 4:
            world.ssm.silent, world.ssm.unmanaged = {machine.id}, {dice.choice(world.fleet).id}


def unreliable_calls(dice):
    def trouble(call, codes=("Throttling", "InternalError", "AccessDenied")):
        if (roll := dice.random()) < 0.003:
            raise Crash
        if roll < 0.015:
            raise AwsError(dice.choice(codes))
        if roll < 0.02:
            raise Hang

    def lost_answer(call):
        trouble(call, ["InternalError", "ServiceUnavailable"])

    return trouble, lost_answer


def mend(machine):
    machine.impaired = machine.failing_health_checks = False
    machine.start_error = machine.stop_error = machine.falls_back = ""


@pytest.mark.parametrize("seed", range(6))
def test_promises_hold_under_random_trouble(world, seed):
    dice = random.Random(seed)
    minimum = dice.randint(1, 4)
    maximum = minimum + dice.randint(1, 8)
    hooks = {"before_serving": "ready", "before_stop": "finish", "timeout": HOOK_TIMEOUT}
    world.deploy(
        min_instances=minimum,
        max_instances=maximum,
        scale_in_delay=dice.choice([0, 300]),
        unhealthy_grace=dice.choice([0, 600]),
        forecast=dice.random() < 0.5,
        hooks=hooks if seed % 2 else {},
    )
    world.tick_drift = dice.choice([6, 59])
    for document, longest in (("ready", 200), ("finish", 1200)):
        world.ssm.scripts[document] = lambda _, most=longest: (
            dice.uniform(0, most),
            dice.random() < 0.9,
        )
    world.add_fleet(maximum, 14 - maximum, detailed_monitoring=dice.random() < 0.7)
    groups = [world.add_group("quick", delay=30), world.add_group("slow", target_type="ip")]
    forgotten = world.add_group("forgotten", tagged=False)
    forgotten.targets = dict([forgotten.targets.popitem()])
    for tags in STRANGERS_TAGS:
        groups[0].attach(world.ec2.add("a", tags, running=True))
        world.ec2.add("b", tags, running=False)
    external_alarm(world, "alarmloop/scaler/other/i-1/00-abc")
    referee = Referee(world, minimum, maximum)

    trouble, lost_answer = unreliable_calls(dice)
    world.cloud.before.append(trouble)
    world.cloud.after.append(lost_answer)
    world.load = 0.1
    for minute in range(240):
        if minute > 30:
            disturb(world, referee, dice)
            be_unkind(world, referee, dice)
        world.pass_minute()
        for _ in range(dice.choice([0, 1, 1, 1, 1, 2])):
            with contextlib.suppress(Crash, *aws.AWS_ERRORS):
                world.invoke()

    world.cloud.before.remove(trouble)
    world.cloud.after.remove(lost_answer)
    world.cloudwatch.held, world.load = {}, 0.55 * maximum
    world.ec2.read_lag, world.cloudwatch.delay = 5, 0
    world.ssm.silent, world.ssm.unmanaged, world.ssm.scripts = set(), set(), {}
    for machine in world.fleet:
        mend(machine)
        machine.tags.pop("alarmloop:protected", None)
    referee.protected.clear()
    forgotten.targets.clear()
    world.run(100)

    assert {"DeregisterTargets", "StopInstances", "StartInstances"} <= referee.judged
    assert minimum <= len(world.running) <= maximum
    for group in groups:
        assert group.members(world.cloud.now, "healthy") >= ids(world.running)
    assert len(world.managed_alarms) == len(world.running)
    assert "alarmloop/scaler/other/i-1/00-abc" in world.cloudwatch.alarms


def ready_for_a_step(world, size):
    world.deploy(max_instances=5, config={"sns_topic_arn": TOPIC})
    world.add_fleet(4, 4)
    group = world.add_group(delay=30)
    world.run(1)
    world.command("pin", size=size)
    return group


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(("size", "action"), [(5, "start"), (2, "stop")])
@pytest.mark.parametrize("fatal_call", range(1, 32))
def test_a_tick_that_dies_at_any_call_is_finished_by_the_next(
    world, when, size, action, fatal_call
):
    group = ready_for_a_step(world, size)
    referee = Referee(world, 2, 5)
    calls = []

    def die(call):
        calls.append(call)
        if len(calls) == fatal_call:
            raise Crash

    getattr(world.cloud, when).append(die)
    crashes = 0
    for _ in range(12):
        try:
            world.run(1)
        except Crash:
            crashes += 1

    assert crashes == 1
    assert referee.judged
    assert len(world.running) == len(world.managed_alarms) == size
    assert group.members(world.cloud.now, "healthy") == ids(world.running)
    assert history(world, action)
    assert any(f": {action} (" in message["Subject"] for message in world.sns.published)


def test_two_overlapping_ticks_never_both_act(world):
    ready_for_a_step(world, 5)
    rivals = []

    def overlap(call):
        if call.service != "dynamodb" and len(rivals) < 8:
            rivals.append(world.invoke())

    world.cloud.before.append(overlap)
    first = world.invoke()

    assert len(acted([first], "start")) == 1
    assert [rival["ran"] for rival in rivals] == [False] * 8


def test_a_tick_that_outlives_its_lease_does_not_act(world):
    ready_for_a_step(world, 5)

    def stall(call):
        if call.operation == "GetMetricData":
            world.cloud.before.remove(stall)
            world.cloud.sleep(200)
            world.invoke()

    world.cloud.before.append(stall)

    assert not world.invoke()["ran"]
    assert world.cloud.calls["ec2", "StartInstances"] == 1


def test_a_tick_that_fails_frees_the_lease(world):
    mend = fail(world, "DescribeInstances", "RequestLimitExceeded")
    with pytest.raises(ClientError):
        world.invoke()
    mend()

    assert world.invoke()["ran"]


@pytest.mark.parametrize("woken", [False, True])
def test_a_lease_write_that_the_sdk_repeats_skips_no_tick(world, woken):
    def lose_the_answer(_):
        world.cloud.after.remove(lose_the_answer)
        raise Hang

    world.cloud.after.append(lose_the_answer)
    event = alarm_event(world) if woken else {}
    world.cloud.sleep(2)

    assert world.invoke(event)["ran"]
    assert world.run(1)[0]["ran"]


def test_a_storm_of_alarms_costs_one_write_unit_each_however_large_the_state(world):
    world.add_fleet(0, 600)
    event = alarm_event(world)
    world.run(1)
    assert len(world.dynamodb.items["state", "state"]["packed"]["B"]) > 4096
    world.dynamodb.write_units = 0

    assert not any(world.invoke(event)["ran"] for _ in range(50))
    assert world.dynamodb.write_units == 50
