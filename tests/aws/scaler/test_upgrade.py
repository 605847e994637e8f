"""An upgrade in the middle of things: what the scaler does with what an earlier release stored.

Each scene holds the table's items as that release's handler wrote them, and the simulated fleet of
the same moment. Its `about` says what was going on.
"""

import json
import lzma
from pathlib import Path

import pytest

from dev.sim.scaler.ec2 import Change
from dev.sim.scaler.elb import Registration
from dev.sim.scaler.ssm import Invocation
from dev.sim.scaler.traffic import carry
from tests.aws.scaler.support import acted, history, ids, row

FIXTURES = Path(__file__).parents[2] / "fixtures/scaler"


def upgrade(world, stored_format, name):
    scene = json.loads((FIXTURES / f"format-{stored_format}-scenes.json").read_text())[name]
    assert scene["state"]["format"] == stored_format
    world.cloud.now, world.cpu = scene["now"], 60
    world.deploy(**scene["settings"])
    fleet, group = world.add_fleet(0, len(scene["machines"])), world.add_group()
    for machine, (zone, changes) in zip(fleet, scene["machines"], strict=True):
        machine.zone, machine.changes = zone, [Change(*change) for change in changes]
    for number, since, gone_at in scene["targets"]:
        group.targets[fleet[number].id, group.port] = Registration(fleet[number], since, gone_at)
    for command in scene["commands"]:
        world.ssm.invocations.append(Invocation(**command | {"machine": fleet[command["machine"]]}))
    packed = {"B": lzma.compress(json.dumps(scene["state"]).encode())}
    for item in (scene["state_item"] | {"packed": packed}, *scene["history_items"]):
        world.dynamodb.put_item(Item=item)
    return fleet


@pytest.mark.parametrize("stored_format", [1, 2])
def test_a_pause_holds_to_its_end_and_the_drain_under_it_is_then_finished(world, stored_format):
    draining = upgrade(world, stored_format, "paused")[0]

    assert not any(answer["actions"] for answer in world.run(17))
    assert acted(world.run(4), "stop") == [draining.id]
    assert history(world, "drain")[0]["instances"] == [draining.id]
    assert "paused by sam" in history(world, "pause")[0]["reason"]


@pytest.mark.parametrize("stored_format", [1, 2])
def test_a_warming_instance_gets_the_rest_of_its_warm_up(world, stored_format):
    warming = upgrade(world, stored_format, "warming")[3]

    assert row(world, warming)["since"] <= world.cloud.now
    assert not any(answer["actions"] for answer in world.run(7))
    assert acted(world.run(4), "register") == [warming.id]


@pytest.mark.parametrize("stored_format", [1, 2])
def test_a_lack_of_capacity_still_steers_starts_away(world, stored_format):
    *_, refused, _, elsewhere, same_pool = upgrade(world, stored_format, "warming")
    assert same_pool.zone == refused.zone != elsewhere.zone
    world.command("pin", size=4)

    assert acted(world.run(1), "start") == [elsewhere.id]
    assert world.emitted[0]["FailedStarts"] == 1


def test_running_hooks_are_waited_for_and_not_sent_again(world):
    finishing, *_, warming = upgrade(world, 2, "hooks")

    assert not any(answer["actions"] for answer in world.run(4))
    answers = world.run(6)
    assert (acted(answers, "register"), acted(answers, "stop")) == ([warming.id], [])
    assert acted(world.run(6), "stop") == [finishing.id]
    assert len(world.ssm.invocations) == 2


def test_an_instance_that_was_given_up_as_pending_may_still_come_up(world):
    late = upgrade(world, 2, "pending")[2]
    late.changes.append(Change(world.cloud.now, "running", late.changes[-1].launched_at))
    world.run(6)

    assert late.id in ids(world.serving)


def test_instances_are_kept_for_an_hourly_job_that_was_learnt(world):
    upgrade(world, 2, "hourly")
    world.cpu = None
    until_the_hour = carry(world, [2] * 11)

    assert set(until_the_hour.running[1:]) == {5}
    assert "needs 4 now, and 6 by the forecast" in until_the_hour.answers[-1]["reason"]


def test_the_weight_of_a_request_need_not_be_learnt_again(world):
    upgrade(world, 2, "counted")
    answers = carry(world, [2.4] * 10, [2400] * 7 + [9000] * 3).answers

    assert any("by the request counts" in answer["reason"] for answer in answers)


def test_the_fleet_returns_in_one_step_to_its_size_from_before_a_dip(world):
    upgrade(world, 2, "dip")
    world.cpu = None
    carried = carry(world, [8] * 3)

    assert sorted(set(carried.running) - {2}) == [12]
