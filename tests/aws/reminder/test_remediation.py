"""OpsItems and runbooks. The simulated cloud checks each call against botocore's model."""

import pytest

from alarmloop.reminder import followups
from tests.aws.reminder.world import moment

ROLE = "arn:aws:iam::123456789012:role/automation"
OPS_ITEM = {"after": 900, "severity": 2}


def runbook(**parameters):
    return {
        "document": "Restart",
        "role_arn": ROLE,
        "after_notifications": 2,
        "parameters": parameters,
    }


@pytest.mark.parametrize("crash", [False, True])
def test_one_ops_item_is_opened_after_its_time_and_resolved_on_clear(world, crash):
    world.apply(ops_item=OPS_ITEM)
    if crash:
        world.crash_after("CreateOpsItem", "12:00")
    world.clear("11:53")
    world.fire()
    world.expect("12:00", "12:10", "12:20")
    ((item_id, item),) = world.ssm.ops_items.items()
    assert 0 <= item["CreatedAt"] - moment("12:15") < 60
    assert world.sends()[2].attributes["notes"] == f"OpsItem {item_id}: Open"

    world.set("16:00", "INSUFFICIENT_DATA")
    world.until("16:30")
    assert item["Status"] == "Open"
    world.clear("16:30")
    world.until("16:31")
    assert item["Status"] == "Resolved"


@pytest.mark.parametrize(("flap_window", "episodes"), [("0s", 2), ("10m", 1)])
def test_each_episode_has_an_ops_item_and_a_run_of_its_own(sqs_world, flap_window, episodes):
    sqs_world.apply(ops_item=OPS_ITEM, runbook=runbook(), flap_window=flap_window)
    sqs_world.fire()
    sqs_world.clear("12:21:30", lost=True)
    sqs_world.fire("12:21:31")
    sqs_world.until("12:40")
    statuses = [item["Status"] for item in sqs_world.ssm.ops_items.values()]
    assert statuses == ["Resolved"] * (episodes - 1) + ["Open"]
    assert len(sqs_world.ssm.runs) == episodes


def test_an_acknowledged_alarm_is_tracked_but_not_remediated(world):
    world.apply(ops_item=OPS_ITEM, runbook=runbook())
    world.fire()
    world.ask("12:05", "ack")
    world.until("13:00")
    assert (len(world.ssm.ops_items), len(world.ssm.runs)) == (1, 0)


@pytest.mark.parametrize("answer", [None, "ack", "snooze"])
def test_no_ops_item_opens_until_a_mute_lifts_whatever_else_pauses_the_alarm(world, answer):
    world.apply(ops_item=OPS_ITEM)
    world.fire()
    world.until("12:02")
    world.cloudwatch.mute_rules = {"patching": ["cpu"]}
    if answer:
        world.ask("12:05", answer, duration=7200)
    world.until("12:40")
    assert not world.ssm.ops_items
    world.cloudwatch.mute_rules = {}
    world.until("12:50")
    assert len(world.ssm.ops_items) == 1


def test_ops_items_are_capped_for_the_day(sqs_world, monkeypatch):
    monkeypatch.setattr(followups, "OPS_ITEMS_A_DAY", 3)
    sqs_world.apply(ops_item=OPS_ITEM)
    for number in range(5):
        sqs_world.fire(name=f"alarm-{number}")
    sqs_world.until("23:59")
    assert len(sqs_world.ssm.ops_items) == 3
    sqs_world.until("2027-01-05 00:02")
    assert len(sqs_world.ssm.ops_items) == 5


@pytest.mark.parametrize("crash", [False, True])
def test_a_runbook_runs_once_and_its_outcome_is_in_the_next_reminder(world, crash):
    world.apply(limit=4, runbook=runbook(Id="{dimension:InstanceId}", Why="{alarm_name} {{x}}"))
    if crash:
        world.crash_after("StartAutomationExecution", "12:00")
    world.fire()
    world.until("12:09")
    assert not world.ssm.runs
    world.until("12:15")
    (run,) = world.ssm.runs.values()
    assert run["Parameters"] == {
        "Id": ["i-0abc"],
        "Why": ["cpu {{x}}"],
        "AutomationAssumeRole": [ROLE],
    }
    run |= {"AutomationExecutionStatus": "Failed", "FailureMessage": "step 2 timed out"}
    world.expect("12:00", "12:10", "12:20", "12:30")
    assert len(world.ssm.runs) == 1
    assert world.sends()[2].attributes["notes"].endswith("Failed (step 2 timed out)")
    assert "Failed" in world.command("why", alarm="cpu")["episode"]["notes"][0]


def test_a_parameter_can_name_the_alarms_place_and_tags(sqs_world):
    alarm = sqs_world.cloudwatch.create("cpu", tags={"team": "db"})
    sqs_world.apply(runbook=runbook(What="{account_id} {region} {tag:team} {alarm_arn}"))
    sqs_world.fire()
    sqs_world.until("12:15")
    (run,) = sqs_world.ssm.runs.values()
    assert run["Parameters"]["What"] == [f"123456789012 us-east-1 db {alarm.record['AlarmArn']}"]


def test_a_runbook_is_never_run_on_a_guess(world):
    world.apply(runbook=runbook(Id="{dimension:DBInstanceIdentifier}"))
    world.fire()
    world.expect("12:00", "12:10", "12:20")
    assert not world.ssm.runs
    assert "no values for {dimension:DBInstanceIdentifier}" in world.sends()[2].attributes["notes"]


def test_nor_if_the_alarms_metrics_disagree_on_the_dimension(sqs_world):
    def query(host):
        dimensions = [{"Name": "Host", "Value": host}]
        metric = {"Namespace": "App", "MetricName": "load", "Dimensions": dimensions}
        return {"Id": host, "MetricStat": {"Metric": metric, "Period": 60, "Stat": "Sum"}}

    sqs_world.cloudwatch.create("cpu", definition={"Metrics": [query("a"), query("b")]})
    sqs_world.apply(runbook=runbook(Id="{dimension:Host}"))
    sqs_world.fire()
    sqs_world.until("12:21")
    assert not sqs_world.ssm.runs
    assert "2 values for {dimension:Host}" in sqs_world.sends()[2].attributes["notes"]


def test_nor_while_the_alarm_cannot_be_read(world):
    world.apply(runbook=runbook())
    world.fail("DescribeAlarms", "12:05", "18:00")
    world.fire()
    world.expect("12:00", "12:15", "12:25")
    assert not world.ssm.runs


def test_their_failure_holds_up_no_notification(world):
    world.apply(ops_item=OPS_ITEM | {"after": 0}, runbook=runbook())
    for operation in ("CreateOpsItem", "StartAutomationExecution", "PutItem"):
        world.fail(operation, "12:00", "23:00", "AccessDeniedException")
    world.fire()
    world.clear("12:25")
    world.fire("12:26")
    world.expect("12:00", "12:10", "12:20", "12:26", "12:36", "12:46")
    assert world.sends()[2].attributes["notes"].count("AccessDeniedException") == 2
    assert not world.errors


@pytest.mark.parametrize(("mended_at", "opened"), [("14:00", 1), ("14:15", 0)])
def test_a_failing_call_is_tried_for_about_two_hours(sqs_world, mended_at, opened):
    sqs_world.apply(ops_item=OPS_ITEM | {"after": 0})
    sqs_world.fail("CreateOpsItem", "12:00", mended_at, "AccessDeniedException")
    sqs_world.fire()
    sqs_world.until("16:30")
    assert len(sqs_world.ssm.ops_items) == opened
