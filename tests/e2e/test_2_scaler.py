"""One fleet of five, with bounds of 2 and 4. Each test leaves it at its minimum."""

import json

import boto3
import pytest

from dev.pilot import Fleet, alarmloop
from tests.support.e2e import ask, eventually

CALM, BUSY, IDLE = 110, 195, 30  # In percent of one instance.


@pytest.fixture(scope="module")
def fleet(stack, inboxes):
    fleet = Fleet(stack["fleet"], stack["scaler"]["function_name"], stack["namespace"])
    settle(fleet, IDLE, 2)
    return fleet


def settle(fleet, load, size):
    def reached():
        fleet.carry(load)
        return fleet.tick().get("serving") == size == len(fleet.running())

    eventually(reached, pause=3)


def registered(stack):
    health = boto3.client("elbv2").describe_target_health(TargetGroupArn=stack["target_group"])
    return sorted(target["Target"]["Id"] for target in health["TargetHealthDescriptions"])


def with_alarms(stack):
    prefix = stack["scaler"]["alarm_prefix"]
    pages = boto3.client("cloudwatch").get_paginator("describe_alarms")
    names = pages.paginate(AlarmNamePrefix=f"{prefix}i-").search("MetricAlarms[].AlarmName")
    return sorted(name.removeprefix(prefix).split("/")[0] for name in names)


def test_the_fleet_follows_the_load_with_its_targets_and_alarms(stack, fleet, name):
    settle(fleet, 10 * BUSY, 4)
    assert registered(stack) == fleet.running()
    eventually(lambda: fleet.tick() and with_alarms(stack) == sorted(3 * fleet.running()))

    settle(fleet, IDLE, 2)
    assert registered(stack) == fleet.running()
    eventually(lambda: fleet.tick() and with_alarms(stack) == sorted(3 * fleet.running()))
    history = ask("scaler", "history", "--name", name)["entries"]
    assert {"start", "register", "drain", "stop"} <= {entry["action"] for entry in history}


def test_a_stranger_is_left_running(stack, fleet):
    assert Fleet([stack["stranger"]], "", "").running() == [stack["stranger"]]


def test_actions_reach_the_topic(fleet, inboxes):
    eventually(lambda: any("stop" in message.subject for message in inboxes["scaler"].collect()))


def test_the_saved_fleet_scores_the_same_offline(fleet, name, tmp_path):
    fleet.carry(CALM)
    status = ask("scaler", "status", "--name", name, "--save", str(tmp_path / "fleet.json"))
    offline = json.loads(
        alarmloop("scaler", "score", str(tmp_path / "fleet.json"), "--json").stdout
    )
    assert status["formula_score"] > 0
    assert offline["score"] == pytest.approx(status["formula_score"])


def test_a_pin_holds_a_size_until_resumed(fleet, name):
    ask("scaler", "pin", "3", "--for", "1h", "--name", name)
    settle(fleet, IDLE, 3)
    ask("scaler", "resume", "--name", name)
    settle(fleet, IDLE, 2)


def test_an_external_alarm_grows_the_fleet_with_no_tick_of_ours(fleet, alarms):
    alarms.fire("backlog")
    eventually(lambda: len(fleet.running()) > 2)
