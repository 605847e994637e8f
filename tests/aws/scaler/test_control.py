"""Settings, commands, wake-ups and what is told of them."""

import json
from datetime import UTC, datetime

import pytest

from alarmloop.scaler import tick
from alarmloop.scaler.core.signals.score import score
from alarmloop_cli import score_file
from dev.sim.scaler.world import MONDAY, TOPIC
from tests.aws.scaler.support import acted, alarm_event, external_alarm, fail, history, row


def sns_event(world, state):
    sent = datetime.fromtimestamp(world.cloud.now, UTC).isoformat().replace("+00:00", "Z")
    message = json.dumps({"AlarmName": "x", "NewStateValue": state})
    return {"Records": [{"Sns": {"Message": message, "Timestamp": sent}}]}


def test_observing_decides_and_records_but_changes_no_instance(world):
    world.deploy(observe_only=True)
    world.add_fleet(4, 4)
    world.add_group()
    for world.cpu in (90, 5):
        world.run(40)

    changes = {"StartInstances", "StopInstances", "RegisterTargets", "DeregisterTargets"}
    assert not changes & {operation for _, operation in world.cloud.calls}
    for action in ("start", "drain"):
        entries = history(world, action)
        assert 1 <= len(entries) <= 5
        assert all(entry["observed_only"] for entry in entries)


def test_an_action_that_was_only_observed_is_recorded_again_when_it_is_taken(world):
    world.deploy(observe_only=True)
    world.add_fleet(4)
    world.add_group()
    world.cpu = 5
    world.run(15)

    world.deploy()
    world.run(1)
    taken = [entry for entry in history(world, "drain") if not entry["observed_only"]]
    assert [len(entry["instances"]) for entry in taken] == [2]


def test_a_scheduled_minimum_follows_its_time_zone(world):
    window = {"days": [0], "start_minute": 540, "end_minute": 600, "time_zone": "Asia/Tokyo"}
    world.deploy(schedules=[{"min_instances": 5, "window": window}])
    world.add_fleet(2, 6)
    world.cpu = 5
    world.cloud.now = MONDAY - 300  # 08:55 in Tokyo.
    world.run(4)
    assert len(world.running) == 2

    assert "the scheduled minimum is 5" in world.run(1)[0]["reason"]
    world.run(59)
    assert len(world.running) == 5
    world.run(20)
    assert len(world.running) == 2


def test_steps_are_capped(world):
    world.deploy(max_step_out=3, max_step_in=2)
    world.add_fleet(2, 8)
    world.command("pin", size=9)
    assert [len(acted([answer], "start")) for answer in world.run(7)][:4] == [3, 3, 1, 0]

    world.command("pin", size=4)
    assert [len(acted([answer], "drain")) for answer in world.run(4)] == [2, 2, 1, 0]


@pytest.mark.parametrize(("threshold", "shrinks"), [(0.66, True), (0.3, False)])
def test_the_scale_in_threshold_is_a_setting(world, threshold, shrinks):
    world.deploy(scale_in_threshold=threshold)
    world.add_fleet(6)
    world.load = 1.8

    assert bool(acted(world.run(20), "drain")) is shrinks


@pytest.mark.parametrize(("size", "limit"), [(40, 10), (6, 2)])
def test_a_scale_in_takes_at_most_a_quarter_or_two_in_ten_minutes(world, size, limit):
    world.add_fleet(size)
    world.cpu = 1
    drained = [len(acted([answer], "drain")) for answer in world.run(30)]

    assert max(sum(drained[start : start + 10]) for start in range(30)) == limit
    assert sum(drained) > limit


@pytest.mark.parametrize(
    ("settings", "drained"),
    [
        ({"max_step_in": 30}, 3),
        ({"max_scale_in_percent": 50}, 6),
        ({"max_scale_in_percent": 100}, 10),
    ],
)
def test_only_max_scale_in_percent_changes_that_limit(world, settings, drained):
    world.deploy(**settings)
    world.add_fleet(12)
    world.cpu = 1

    assert len(acted(world.run(6), "drain")) == drained


def test_a_pin_overrides_the_score_until_it_ends(world):
    world.add_fleet(2, 6)
    world.cpu = 5
    override = world.command("pin", size=5, duration="30m", note="launch")["override"]
    assert (override["kind"], override["by"]) == ("pin", "sam")
    world.run(29)
    assert len(world.running) == 5
    assert "pinned at 5 by sam" in history(world, "start")[0]["reason"]

    world.run(20)
    assert len(world.running) == 2
    assert world.command("status")["override"] is None


def test_a_pause_changes_nothing_until_resumed(world):
    world.add_fleet(1, 6)
    world.cpu = 95
    world.command("pause", duration="1d")
    assert not any(answer["actions"] for answer in world.run(10))

    assert world.command("resume")["ended"]["kind"] == "pause"
    assert acted(world.run(1), "start")
    assert world.command("resume")["ended"] is None
    told = [entry["action"] for entry in world.command("history")["entries"]]
    assert told == ["start", "resume", "pause"]


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        ("pin", {"size": 1}, "below min_instances"),
        ("pin", {"size": 9}, "above max_instances"),
        ("pin", {"size": "3"}, "whole number"),
        ("pause", {"duration": "soon"}, "not a duration"),
        ("pause", {"duration": "91d"}, "90d"),
        ("pause", {"duration": 0}, "from 1s"),
        ("pause", {"note": "x" * 501}, "500"),
        ("history", {"since": "then"}, "not a duration"),
    ],
)
def test_a_mistaken_command_gets_one_line(world, command, arguments, message):
    world.deploy(max_instances=8)

    assert message in world.command(command, **arguments)["error"]


def test_history_pages_back_as_far_as_asked(world):
    for size in range(2, 9):
        world.command("pin", size=size)
        world.cloud.sleep(3600)
    first = world.command("history", since="5h30m", limit=3)
    rest = world.command("history", since="5h30m", limit=3, cursor=first["cursor"])

    sizes = [entry["reason"].split()[2] for entry in first["entries"] + rest["entries"]]
    assert sizes == ["8", "7", "6", "5", "4"]
    assert rest["cursor"] is None


def test_status_says_what_happens_next_and_changes_nothing(world):
    excluded = world.add_fleet(2, 3)[4]
    excluded.tags["alarmloop:excluded"] = "true"
    world.cpu = 90
    world.pass_minute()
    status = world.command("status")

    assert (status["direction"], status["last_tick_at"]) == ("out", None)
    assert status["actions"][0]["action"] == "start"
    assert status["slots"][0]["points"] == pytest.approx(1201.2)
    assert row(world, excluded)["note"] == "it is tagged alarmloop:excluded"
    assert (len(world.running), world.dynamodb.items, world.cloudwatch.alarms) == (2, {}, {})


def test_the_saved_fleet_scores_as_the_live_one_does(world, tmp_path):
    external_alarm(world, "free", lambda: 150, ComparisonOperator="LessThanThreshold")
    external_alarm(world, "idle", TreatMissingData="notBreaching")
    slots = {"01": "alarmname:free,BaselineThreshold=300,Divider=2", "02": "alarmname:idle"}
    world.deploy(slots | {"03": "alarmname:gone"})
    fleet = world.add_fleet(50)
    world.cpu_of = {fleet[0].id: 99, fleet[1].id: None}
    for world.cpu in (20, 30, 40, 50):
        world.run(1)
    status = world.command("status")
    (tmp_path / "fleet.json").write_text(json.dumps(status["snapshot"]))
    saved = score_file.read(tmp_path / "fleet.json")
    scored = score(saved.signals, saved.serving)

    assert status["slots"][0]["triggered"] == 1
    assert scored.total == pytest.approx(status["formula_score"])
    assert not scored.blind


def test_the_score_the_size_and_each_share_are_published(world):
    external_alarm(world, "queue", lambda: 20)
    world.deploy({"01": "alarmname:queue,BaselineThreshold=0,Divider=1"})
    world.add_fleet(3)
    world.cpu = 37.5
    world.run(1)
    fleet, *slots = world.emitted

    assert (fleet["Scaler"], fleet["Score"], fleet["Serving"]) == ("web", 0.7005, 3)
    assert fleet["Wanted"] == 3
    assert {line["Slot"]: line["Share"] for line in slots} == pytest.approx(
        {"00": 0.5005, "01": 0.2}
    )


@pytest.mark.parametrize("topic", [TOPIC, TOPIC + ".fifo"])
def test_an_action_reaches_the_topic_even_after_an_outage(world, topic):
    world.deploy(config={"sns_topic_arn": topic})
    world.add_fleet(1, 1)
    mend = fail(world, "Publish")
    world.run(2)
    assert len(world.running) == 2
    mend()
    world.run(2)

    (message,) = world.sns.published
    assert message["Subject"] == "Scaler web: start (1 instance)"
    assert "min_instances is 2" in json.loads(message["Message"])["reason"]
    assert ("MessageGroupId" in message) is topic.endswith(".fifo")


@pytest.mark.parametrize("event", [lambda world: sns_event(world, "ALARM"), alarm_event])
def test_an_alarm_causes_a_tick_at_once_and_a_storm_causes_one(world, event):
    world.deploy({"00": "alarmname:queue"})
    external_alarm(world, "queue", lambda: 1)
    world.add_fleet(2, 2)
    world.run(2)
    world.cloudwatch.alarms["queue"]["StateValue"] = "ALARM"
    fired = event(world)
    world.cloud.sleep(2)

    assert acted([world.invoke(fired)], "start")
    assert not any(world.invoke(fired)["ran"] for _ in range(20))


@pytest.mark.parametrize(("key", "problems"), [("alias/aws/sns", 1), ("alias/ours", 0)])
def test_status_tells_of_a_topic_that_health_alarms_cannot_reach(world, key, problems):
    world.deploy(config={"health_topic_arn": TOPIC})
    world.sns.attributes["KmsMasterKeyId"] = key

    assert sum(key in problem for problem in world.command("status")["problems"]) == problems


def test_an_all_clear_causes_no_tick(world):
    assert not world.invoke(sns_event(world, "OK"))["ran"]
    assert not world.cloud.calls


def test_a_fleet_past_the_limit_is_refused_by_name(world):
    world.add_fleet(0, tick.MAX_FLEET + 1)

    assert "the limit is 2000" in world.command("status")["error"]
    with pytest.raises(tick.FleetTooLargeError):
        world.invoke()
