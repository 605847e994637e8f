"""Upgrades, destroy, and the role's rights."""

import json
import lzma
import random
from pathlib import Path

import pytest

from alarmloop.scaler.core.fleet import Action, Kind, Phase, Record, Roster
from alarmloop.scaler.core.polling import SlotCache
from alarmloop.scaler.core.score import Reading
from alarmloop.scaler.core.slots import MAX_SLOTS
from alarmloop.scaler.core.state import FORMAT, State
from alarmloop.scaler.install import CleanUpError
from alarmloop.scaler.services import deployment
from alarmloop.scaler.services.history import note
from alarmloop.scaler.tick import MAX_FLEET
from dev.sim.dynamodb import MAX_ITEM_BYTES
from dev.sim.scaler.world import TIMEOUT, TOPIC
from dev.tools import ROOT
from tests.aws.scaler.support import MEMORY_SLOT, acted, external_alarm, fail, history, ids, row
from tests.support.iam import assert_least_privilege

STORED = json.loads((Path(__file__).parents[2] / "fixtures/scaler/format-1.json").read_text())
DESTROY = {"tf": {"action": "delete", "prev_input": {}}}


def test_an_upgrade_under_a_draining_instance_loses_nothing(world):
    world.add_fleet(3)
    group = world.add_group()
    world.command("pin", size=2)
    (leaving,) = acted(world.run(2), "drain")
    world.deploy({"00": MEMORY_SLOT}, warmup=600, config={"target_group_arns": [group.arn]})
    answers = world.run(6)

    assert [one["action"] for answer in answers for one in answer["actions"]] == ["stop"]
    assert acted(answers, "stop") == [leaving]
    assert history(world, "drain")


def test_what_format_1_stored_is_carried_on(world):
    """The sample is of a pinned fleet with one instance draining and one backed off."""
    world.cloud.now = STORED["now"]
    fleet = world.add_fleet(4, 1)
    packed = {"B": lzma.compress(json.dumps(STORED["state"]).encode())}
    world.dynamodb.put_item(Item=STORED["state_item"] | {"packed": packed})
    world.dynamodb.put_item(Item=STORED["history_item"])
    world.deploy(config={"sns_topic_arn": TOPIC})
    status = world.command("status")

    assert (status["override"]["size"], status["override"]["by"]) == (3, "sam")
    assert status["slots"][0]["value"] == 60
    assert row(world, fleet[0])["phase"] == "draining"
    assert "InsufficientInstanceCapacity" in row(world, fleet[4])["note"]
    assert history(world, "drain")[0]["instances"] == [fleet[0].id]
    assert acted([world.invoke()], "stop") == [fleet[0].id]
    assert json.loads(world.sns.published[0]["Message"]) == STORED["message"]


def test_the_largest_state_fits_one_item(world):
    dice, state = random.Random(1), State()
    keys = [f"i-{dice.getrandbits(68):017x}" for _ in range(MAX_FLEET)]
    moments = [world.cloud.now + dice.uniform(0, 900) for _ in range(30)]
    records = {key: Record(Phase.SERVING, dice.choice(moments)) for key in keys}
    state.roster = Roster(records)
    for slot in range(MAX_SLOTS):
        polled = {key: moments[number % 5] for number, key in enumerate(keys)}
        readings = {
            k: Reading(dice.uniform(0, 100), at // 60 * 60, 60, 2000, at)
            for k, at in polled.items()
        }
        state.caches[str(slot)] = SlotCache(readings, polled)
        state.alarms |= {f"{key}/{slot:02}-1a2b3c4d" for key in keys}
    world.deploy(config={"sns_topic_arn": TOPIC})
    for moment in moments:
        action = Action(Kind.START, tuple(dice.sample(keys, 500)), "during an outage")
        note(deployment.load(), state, [action], moment)

    assert len(state.pack()) < MAX_ITEM_BYTES * 0.9


def test_a_state_from_a_newer_release_is_not_misread():
    newer = lzma.compress(json.dumps({"format": FORMAT + 1}).encode())

    with pytest.raises(ValueError, match="newer alarmloop"):
        State.unpack(newer)


def test_destroy_removes_the_alarms_and_leaves_no_instance_half_drained(world):
    external_alarm(world, "alarmloop/scaler/web-2/i-1/00-abc")
    world.add_fleet(150)
    group = world.add_group()
    world.run(5)
    world.command("pin", size=140)
    world.run(1)
    world.invoke(DESTROY)

    assert not any(answer["ran"] for answer in world.run(10))
    assert list(world.cloudwatch.alarms) == ["alarmloop/scaler/web-2/i-1/00-abc"]
    assert group.members(world.cloud.now, "healthy") == ids(world.fleet)


def test_destroy_waits_to_register_an_instance_that_is_booting(world):
    world.add_fleet(1, 1)
    group = world.add_group()
    world.run(1)
    world.invoke(DESTROY)

    assert group.members(world.cloud.now) == ids(world.fleet)


def test_destroy_gets_past_a_dead_ticks_lease(world):
    world.add_fleet(2)
    world.run(1)
    lease = {"lease_until": {"N": str(world.cloud.now + TIMEOUT)}}
    world.dynamodb.items["state", "state"] |= lease
    world.invoke(DESTROY)

    assert world.managed_alarms == []


def test_a_destroy_that_cannot_clean_up_fails_and_the_ticks_go_on(world):
    world.add_fleet(3)
    world.add_group()
    world.command("pin", size=2)
    world.run(1)
    fail(world, "RegisterTargets", "AccessDenied")
    with pytest.raises(CleanUpError, match="AccessDenied"):
        world.invoke(DESTROY)

    assert world.invoke()["ran"]


def test_a_target_group_that_is_destroyed_meanwhile_does_not_fail_the_destroy(world):
    world.add_fleet(3)
    world.add_group()
    world.command("pin", size=2)
    world.run(1)
    fail(world, "RegisterTargets", "TargetGroupNotFound")
    world.invoke(DESTROY)

    assert world.managed_alarms == []


def test_an_apply_after_an_abandoned_destroy_resumes_the_ticks(world):
    world.invoke(DESTROY)
    world.invoke({"tf": {"action": "create"}})

    assert world.emitted[0]["Problems"] == 0
    assert world.invoke()["ran"]


def test_a_topic_that_health_alarms_cannot_reach_fails_the_apply(world):
    world.deploy(config={"health_topic_arn": TOPIC})
    world.sns.attributes["KmsMasterKeyId"] = "alias/aws/sns"

    with pytest.raises(ValueError, match="set health_topic_arn"):
        world.invoke({"tf": {"action": "create"}})


def test_the_role_allows_exactly_what_the_code_calls(world):
    world.deploy(config={"sns_topic_arn": TOPIC, "health_topic_arn": TOPIC})
    world.add_fleet(2, 1)
    world.add_group(delay=30)
    for size in (3, 2):
        world.command("pin", size=size)
        world.run(6)
    for command in ("status", "history", "pause", "resume"):
        assert "error" not in world.command(command)
    world.invoke(DESTROY)

    implied = ["cloudwatch:TagResource", "kms:CreateGrant", "kms:Decrypt", "kms:GenerateDataKey*"]
    assert_least_privilege("modules/scaler/iam.tf", world.cloud.calls, implied)


def test_the_simulated_timeout_is_the_modules():
    assert f"timeout_seconds = {TIMEOUT}\n" in (ROOT / "modules/scaler/main.tf").read_text()
