from collections import Counter
from itertools import pairwise

import pytest

from dev.sim.scaler.world import FLEET_TAGS
from tests.aws.scaler.support import acted, fail, history, ids, row


def test_an_instance_goes_all_the_way_round(world):
    spare = world.add_fleet(2, 1)[2]
    group = world.add_group()
    phases = []

    def watch(minutes):
        for _ in range(minutes):
            world.run(1)
            registered = spare.id in group.members(world.cloud.now)
            if (seen := (row(world, spare)["phase"], registered)) not in phases[-1:]:
                phases.append(seen)

    world.command("pin", size=3)
    watch(7)
    for other in world.fleet[:2]:
        other.tags["alarmloop:excluded"] = "true"
    world.deploy(min_instances=0)
    world.command("pin", size=0)
    watch(9)

    assert phases == [
        ("booting", False),
        ("warming", False),
        ("warming", True),
        ("serving", True),
        ("draining", True),
        ("stopping", False),
        ("stopped", False),
    ]


@pytest.mark.parametrize("detailed", [True, False], ids=["detailed", "basic"])
def test_the_fleet_follows_the_load_up_and_down_without_swinging(world, detailed):
    world.add_fleet(3, 17, detailed_monitoring=detailed)
    world.add_group()
    world.load = 6
    world.run(70)
    assert 6 / 0.75 < len(world.serving) <= 6 / 0.495
    assert not any(answer["actions"] for answer in world.run(30))

    world.load = 1.5
    assert not acted(world.run(70), "start")
    assert 1.5 / 0.75 < len(world.running) <= 3


def test_a_draining_instance_is_recalled_when_load_returns(world):
    world.add_fleet(4, 4)
    world.add_group(delay=900)
    world.load = 0.8
    leaving = set()
    while not leaving:
        leaving = set(acted(world.run(1), "drain"))
    world.load = 1.7
    answers = world.run(4)

    assert set(acted(answers[:2], "recall")) & leaving
    assert ids(world.serving) & leaving
    assert not acted(answers, "stop")


@pytest.mark.parametrize("target_type", ["instance", "ip"])
def test_an_instance_in_a_group_that_was_not_listed_is_not_stopped(world, target_type):
    world.add_fleet(4)
    world.add_group("forgotten", tagged=False, target_type=target_type)
    world.cpu = 5
    answers = world.run(20)

    assert not any(answer["actions"] for answer in answers)
    assert "cannot be stopped" in answers[-1]["reason"]
    assert "it is in forgotten" in row(world, world.fleet[0])["note"]


def test_one_that_joins_another_group_while_draining_goes_back_to_work(world):
    world.add_fleet(3)
    own = world.add_group()
    world.command("pin", size=2)
    (leaving,) = acted(world.run(1), "drain")
    other = world.add_group("other", tagged=False)
    other.targets = {key: one for key, one in other.targets.items() if key[0] == leaving}
    world.run(20)

    assert leaving in own.members(world.cloud.now, "healthy")
    assert len(world.running) == 2


@pytest.mark.parametrize(
    "traits", [{}, {"target_type": "ip"}, {"target_type": "ip", "vpc": "peer"}]
)
def test_a_listed_group_is_used_and_a_strangers_target_is_left_alone(world, traits):
    world.add_fleet(3)
    group = world.add_group(tagged=False, **traits)
    stranger = world.ec2.add("a", {}, running=True)
    group.attach(stranger)
    world.deploy(config={"target_group_arns": [group.arn]})
    world.command("pin", size=2)
    world.run(8)
    assert group.members(world.cloud.now) == ids([*world.running, stranger])
    assert len(world.running) == 2

    world.command("pin", size=3)
    world.run(6)
    assert group.members(world.cloud.now) == ids([*world.fleet, stranger])


def test_a_listed_group_that_does_not_exist_is_reported(world):
    world.add_fleet(2)
    world.cpu = 60
    world.deploy(config={"target_group_arns": ["arn:gone"]})

    assert world.run(1)[0]["problems"] == ["no target group of instances has the ARN arn:gone"]


def test_an_instance_returns_on_the_ports_it_had(world):
    group = world.add_group()
    for machine in world.add_fleet(3):
        group.attach(machine, 8080)
        group.attach(machine, 8081)
    before = set(group.targets)
    world.command("pin", size=2)
    world.run(9)
    assert len(world.running) == 2

    world.command("pin", size=3)
    world.run(6)
    assert set(group.targets) == before


@pytest.mark.parametrize(
    "operation", ["DescribeTargetGroups", "DescribeTargetHealth", "DescribeInstanceStatus"]
)
def test_nothing_is_drained_or_stopped_while_a_read_fails(world, operation):
    world.add_fleet(5)
    world.add_group(delay=30)
    world.command("pin", size=4)
    world.run(1)
    world.command("pin", size=2)
    mend = fail(world, operation)
    world.run(10)
    assert (len(world.serving), len(world.running)) == (4, 5)

    mend()
    world.run(3)
    assert len(world.running) == 2


def test_no_step_in_while_someone_else_has_instances_out_of_the_group(world):
    taken_out = world.add_fleet(4)[2:]
    group = world.add_group()
    world.run(1)
    world.elb.deregister_targets(group.arn, [{"Id": machine.id} for machine in taken_out])
    world.cpu = 5
    for _ in range(55):
        world.run(1)
        assert len(world.serving) >= 2

    assert len(world.running) == 2


def test_starts_and_stops_keep_zones_level(world):
    for zone, running in [("a", 4), ("b", 1), ("c", 0)]:
        world.fleet += [world.ec2.add(zone, FLEET_TAGS, running=n < running) for n in range(6)]
    world.command("pin", size=12)
    world.run(5)
    assert Counter(machine.zone for machine in world.running) == {"a": 4, "b": 4, "c": 4}

    world.command("pin", size=6)
    world.run(3)
    assert Counter(machine.zone for machine in world.running) == {"a": 2, "b": 2, "c": 2}


@pytest.mark.parametrize("ailment", ["impaired", "failing_health_checks"])
def test_an_unhealthy_instance_is_replaced_then_retired(world, ailment):
    sick = world.add_fleet(4, 2)[0]
    world.add_group()
    world.cpu = 60
    world.run(2)
    setattr(sick, ailment, True)
    (answer,) = world.run(1)
    assert (answer["serving"], len(acted([answer], "start"))) == (3, 1)

    assert not acted(world.run(9), "drain")
    assert acted(world.run(9), "stop") == [sick.id]
    assert len(world.serving) == len(world.running) == 4


def test_at_the_maximum_an_unhealthy_instance_makes_room_for_its_replacement(world):
    world.deploy(min_instances=2, max_instances=2)
    sick, well, spare = world.add_fleet(2, 1)
    sick.impaired = True
    for _ in range(16):
        world.run(1)
        assert len(world.running) <= 2

    assert world.running == [well, spare]


def test_flapping_health_starts_one_replacement_not_one_each_time(world):
    flapping = world.add_fleet(4, 6)[0]
    world.load = 2.1
    answers = []
    for minute in range(20):
        flapping.impaired = minute % 2 == 1
        answers += world.run(1)

    assert len(acted(answers, "start")) == 1


def test_when_all_look_unhealthy_none_is_stopped_and_few_are_started(world):
    world.add_fleet(4, 10)
    world.add_group()
    world.cpu = 60
    world.run(2)
    for machine in world.fleet:
        machine.failing_health_checks = True
    world.command("pin", size=2)
    assert not acted(world.run(5), "drain")
    world.command("resume")
    answers = world.run(45)

    assert not acted(answers, "drain")
    assert len(world.running) <= 5
    assert "all instances look unhealthy at once, so none is stopped" in answers[-1]["problems"]


def test_when_all_are_broken_a_fresh_instance_shows_it_and_they_are_replaced(world):
    broken = world.add_fleet(2, 4)[:2]
    world.cpu = 60
    world.run(1)
    for machine in broken:
        machine.impaired = True
    world.run(25)

    assert len(world.running) >= 2
    assert not ids(world.running) & ids(broken)


def test_one_that_never_passes_its_health_checks_is_replaced(world):
    world.deploy(min_instances=3)
    _, _, dud, spare = world.add_fleet(2, 2)
    world.add_group()
    dud.failing_health_checks = True
    world.run(35)

    assert spare in world.serving
    assert dud not in world.running


@pytest.mark.parametrize("code", ["OperationNotPermitted", "UnsupportedOperation"])
def test_an_instance_that_cannot_be_stopped_returns_and_another_goes(world, code):
    protected = world.add_fleet(3)[0]
    world.add_group(delay=30)
    protected.stop_error = code
    world.command("pin", size=2)
    world.run(15)

    assert protected in world.serving
    assert len(world.running) == 2
    assert len(history(world, "stop_failed")) == 1
    assert code in row(world, protected)["note"]


def test_an_interrupted_spot_instance_is_replaced_by_another(world):
    spot = world.add_fleet(4, 1)[0]
    world.cpu = 60
    world.run(1)
    spot.stop(world.cloud.now, "Server.SpotInstanceShutdown: reclaimed")
    world.run(3)

    assert ids(world.running) == ids(world.fleet) - {spot.id}
    assert "SpotInstanceShutdown" in row(world, spot)["note"]


def test_a_zone_without_capacity_gives_way_to_the_others_in_the_same_tick(world):
    for machine in world.add_fleet(0, 30):
        machine.start_error = "InsufficientInstanceCapacity" if machine.zone == "a" else ""
    world.command("pin", size=15)
    world.run(1)

    assert len(world.running) == 15
    assert world.cloud.quotas["ec2", "StartInstances"].refused == 0


def test_backing_off_doubles_and_a_mended_instance_is_used_again(world):
    bad = world.add_fleet(1, 1)[1]
    bad.start_error = "InsufficientInstanceCapacity"
    answers = world.run(40)
    tries = [minute for minute, answer in enumerate(answers) if acted([answer], "start")]
    assert [round((b - a) / 5) for a, b in pairwise(tries)] == [1, 2, 4]
    assert world.emitted[0]["FailedStarts"] == 1

    bad.start_error = ""
    world.run(45)
    assert world.emitted[0]["FailedStarts"] == 0
    assert [row(world, bad)[key] for key in ("phase", "note")] == ["serving", ""]


def test_throttled_starts_blame_no_instance_and_are_made_by_the_next_tick(world):
    world.add_fleet(0, 2)
    mend = fail(world, "StartInstances", "RequestLimitExceeded")
    assert any("RequestLimitExceeded" in problem for problem in world.run(1)[0]["problems"])

    mend()
    world.run(1)
    assert len(world.running) == 2


@pytest.mark.parametrize(
    "tags",
    [
        {"alarmloop:excluded": ""},
        {"alarmloop:excluded": "yes"},
        {"clonesquad:excluded": "True"},
        {"clonesquad:subfleet-name": "batch"},
        {"aws:autoscaling:groupName": "asg"},
        {"alarmloop:fleet": "other"},
        {"kubernetes.io/cluster/prod": "owned"},
        {"karpenter.sh/nodepool": "default"},
        {"AmazonECSManaged": ""},
        {"aws:elasticmapreduce:job-flow-id": "j-1"},
        {"aws:ec2spot:fleet-request-id": "sfr-1"},
        {"elasticbeanstalk:environment-name": "shop"},
        {"parallelcluster:cluster-name": "hpc"},
    ],
)
def test_hands_off(world, tags):
    world.add_fleet(3, 1)
    on, off = (world.ec2.add("a", FLEET_TAGS | tags, running=state) for state in (True, False))
    group = world.add_group(delay=30)
    group.attach(on)
    for size in (9, 2):
        world.command("pin", size=size)
        world.run(8)

    assert len(world.running) == 2
    assert len(on.changes) == len(off.changes) == 1
    assert on.id in group.members(world.cloud.now, "healthy")
    assert not any(on.id in name for name in world.cloudwatch.alarms)


def test_an_instance_that_a_service_manages_is_left_alone(world):
    (managed,) = world.add_fleet(1, managed_by="eks.amazonaws.com")

    assert row(world, managed)["phase"] == "excluded"


def test_a_wildcard_in_a_tags_value_takes_in_no_strangers(world):
    world.deploy(config={"fleet_tags": {"alarmloop:fleet": "w?b"}})
    world.add_fleet(0, 3)

    assert "no instance carries the fleet's tags" in world.run(1)[0]["problems"][0]


def test_a_clonesquad_subfleet_is_a_fleet_when_fleet_tags_names_it(world):
    tags = {"clonesquad:group-name": "shop", "clonesquad:subfleet-name": "batch"}
    world.deploy(config={"fleet_tags": tags})
    members = [world.ec2.add("a", tags, running=False) for _ in range(2)]
    world.ec2.add("a", tags | {"clonesquad:subfleet-name": "other"}, running=False)

    assert set(acted(world.run(1), "start")) == ids(members)


@pytest.mark.parametrize("value", ["False", "0", "no", "OFF "])
def test_an_excluded_tag_that_says_false_excludes_nothing(world, value):
    machine = world.add_fleet(1)[0]
    machine.tags["clonesquad:excluded"] = value

    assert row(world, machine)["phase"] == "serving"


def test_an_instance_that_a_person_stops_stays_off_for_half_an_hour(world):
    machine = world.add_fleet(2)[0]
    world.cpu = 60
    world.run(2)
    machine.stop(world.cloud.now)
    assert not acted(world.run(29), "start")
    assert acted(world.run(4), "start") == [machine.id]


def test_an_instance_that_a_person_starts_gets_its_warm_up(world):
    world.deploy(max_instances=2, scale_in_delay=0)
    started = world.add_fleet(2, 1)[2]
    group = world.add_group()
    world.cpu = 5
    world.run(3)
    started.start(world.cloud.now + 20)

    assert not any(answer["actions"] for answer in world.run(3))
    assert row(world, started)["phase"] == "warming"
    world.run(1)
    assert started.id in group.members(world.cloud.now)


def test_ticks_seconds_apart_do_not_start_twice_while_ec2_lags(world):
    world.add_fleet(0, 6)
    world.ec2.read_lag = 30
    for _ in range(12):
        world.invoke()
        world.cloud.sleep(5)

    assert len(world.running) == 2


def test_since_is_when_the_phase_began_even_once_the_warm_up_is_over(world):
    world.deploy(warmup=600)
    world.add_fleet(1)
    (spare,) = world.add_fleet(0, 1, failing_health_checks=True)
    world.add_group()
    world.run(2)
    began = row(world, spare)["since"]
    world.run(12)

    assert (row(world, spare)["phase"], row(world, spare)["since"]) == ("warming", began)
