"""Upgrades and destroy."""

import json
import lzma
import random
from pathlib import Path

import pytest

from alarmloop.records import FORMAT
from alarmloop.runtime import load_config
from alarmloop.scaler.core.fleet.model import Action, ActionKind, FleetMemory, InstanceRecord, Phase
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.core.signals.readings import SignalMemory, SlotCache
from alarmloop.scaler.core.signals.score import Reading
from alarmloop.scaler.core.signals.slots import MAX_SLOTS
from alarmloop.scaler.core.state import Registration, State
from alarmloop.scaler.history import add
from alarmloop.scaler.install import CleanUpError
from alarmloop.scaler.tick import MAX_FLEET
from dev.sim.cloud import AwsError, Hang
from dev.sim.dynamodb import MAX_ITEM_BYTES
from dev.sim.scaler.world import TIMEOUT, TOPIC
from tests.aws.scaler.support import MEMORY_SLOT, acted, external_alarm, fail, history, ids, row

FIXTURES = Path(__file__).parents[2] / "fixtures/scaler"
STORED = json.loads((FIXTURES / "format-1.json").read_text())
DESTROY = {"tf": {"action": "delete", "prev_input": {}}}


def test_an_upgrade_under_a_draining_instance_loses_nothing(world):
    world.add_fleet(3)
    group = world.add_group()
    world.command("pin", size=2)
    (leaving,) = acted(world.run(2), "drain")
    world.deploy({"00": MEMORY_SLOT}, warmup=600, config={"target_group_arns": [group.arn]})
    answers = world.run(6)

    assert [action["action"] for answer in answers for action in answer["actions"]] == ["stop"]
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


def test_format_1_keeps_the_ports_that_instances_were_registered_on():
    state = State.unpack(lzma.compress(json.dumps(STORED["state"]).encode()))
    (instances,) = state.registrations.values()

    assert list(instances.values()) == [[Registration(8080)]] * 4


@pytest.mark.parametrize("mistake", [{"warm_up": 60}, {"config": {"topic": TOPIC}}])
def test_an_unknown_key_in_the_configuration_is_an_error(world, mistake):
    world.deploy(**mistake)

    with pytest.raises(ValueError, match=r"has no setting (warm_up|topic)"):
        world.invoke()


def test_what_format_2_stored_is_carried_on(world):
    """The sample is of a pinned fleet with one instance backed off and one in its before_stop."""
    stored = json.loads((FIXTURES / "format-2.json").read_text())
    world.cloud.now = stored["now"]
    fleet = world.add_fleet(4, 1)
    packed = {"B": lzma.compress(json.dumps(stored["state"]).encode())}
    world.dynamodb.put_item(Item=stored["state_item"] | {"packed": packed})
    world.dynamodb.put_item(Item=stored["history_item"])
    status = world.command("status")

    assert (status["override"]["size"], status["slots"][0]["value"]) == (3, 60)
    assert row(world, fleet[0])["note"] == "before_stop is running"
    assert "InsufficientInstanceCapacity" in row(world, fleet[4])["note"]
    assert history(world, "before_stop")[0]["instances"] == [fleet[0].id]


def test_the_largest_state_fits_one_item(world):
    dice, state = random.Random(1), State()
    keys = [f"i-{dice.getrandbits(68):017x}" for _ in range(MAX_FLEET)]
    moments = [world.cloud.now + dice.uniform(0, 900) for _ in range(30)]
    records = {key: InstanceRecord(Phase.SERVING, dice.choice(moments)) for key in keys}
    state.fleet = FleetMemory(records)
    caches = {}
    for slot in range(MAX_SLOTS):
        polled = {key: moments[number % 5] for number, key in enumerate(keys)}
        readings = {
            k: Reading(dice.uniform(0, 100), at // 60 * 60, 60, 2000, at)
            for k, at in polled.items()
        }
        caches[str(slot)] = SlotCache(readings, polled)
    alarms = frozenset(f"{key}/{slot:02}-1a2b3c4d" for key in keys for slot in range(MAX_SLOTS))
    state.signals = SignalMemory(caches, alarms)
    world.deploy(config={"sns_topic_arn": TOPIC})
    for moment in moments:
        action = Action(ActionKind.START, tuple(dice.sample(keys, 500)), "during an outage")
        add(Deployment.from_config(load_config()), state, [action], moment)

    assert len(state.pack()) < MAX_ITEM_BYTES * 0.9


def test_a_state_from_a_newer_release_is_not_misread():
    newer = lzma.compress(json.dumps({"format": FORMAT + 1}).encode())

    with pytest.raises(ValueError, match="this release reads up to"):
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
    world.dynamodb.items["state", "lease"] |= lease
    world.invoke(DESTROY)

    assert world.managed_alarms == []


def half_drained(world):
    world.add_fleet(3)
    group = world.add_group()
    world.command("pin", size=2)
    world.run(1)
    return group


@pytest.mark.parametrize("failure", [AwsError("AccessDenied"), AwsError("Throttling"), Hang()])
@pytest.mark.parametrize("spared", [None, "dynamodb"])
def test_a_destroy_that_has_lost_its_policy_or_network_goes_on_in_time(world, failure, spared):
    half_drained(world)

    def refuse(call):
        if call.service != spared:
            raise failure

    world.cloud.before.append(refuse)
    began = world.cloud.now

    assert "alarmloop/scaler/web/i-* remain" in world.invoke(DESTROY)["left"][-1]
    assert world.cloud.now - began < TIMEOUT


def test_a_destroy_waits_out_a_passing_fault(world):
    group = half_drained(world)
    mend, until = fail(world, "RegisterTargets"), world.cloud.now + 30
    world.cloud.after.append(lambda _: world.cloud.before and world.cloud.now > until and mend())

    assert world.invoke(DESTROY) == {"left": []}
    assert group.members(world.cloud.now, "draining") == set()


def test_a_destroy_with_more_alarms_than_time_asks_to_be_run_again(world):
    for number in range(900):
        external_alarm(world, f"alarmloop/scaler/web/i-{number}/00-abc")
    world.cloud.latency = 7
    with pytest.raises(CleanUpError, match="destroy again"):
        world.invoke(DESTROY)
    world.cloud.latency = 1

    assert world.invoke(DESTROY) == {"left": []}
    assert world.managed_alarms == []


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
