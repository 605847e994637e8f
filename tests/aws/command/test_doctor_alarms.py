"""`reminder doctor`: alarms, and how they are routed."""

import json
import os
import subprocess

import pytest

from alarmloop.durations import DAY
from dev.sim.reminder.cloudwatch import CPU, composite
from dev.sim.reminder.config import MAIN, selector, topic

NO_DATA = "INSUFFICIENT_DATA"
SCALE_IN = "arn:aws:autoscaling:us-east-1:123456789012:scalingPolicy:1:policyName/in"
ERRORS = CPU | {"Namespace": "AWS/Lambda", "MetricName": "Errors", "Statistic": "Sum"}
PAGER = topic("pager")


def plant_what_only_looks_wrong(estate):
    estate.alarm("fired-yesterday", "ALARM", days=1)
    estate.alarm("new", NO_DATA, days=0)
    estate.alarm("scale-in", "ALARM", AlarmActions=[SCALE_IN])
    estate.alarm("TargetTracking-web-AlarmLow-1", "ALARM")
    estate.alarm("alarmloop/scaler/web/i-1/00", NO_DATA)
    estate.alarm("errors", NO_DATA, definition=ERRORS)
    estate.alarm("logged", NO_DATA, Namespace="App", MetricName="LoginFailures")
    estate.alarm("dead-letters", NO_DATA, Namespace="AWS/SQS", Statistic="Maximum")
    estate.alarm("input", "ALARM")
    estate.alarm("muted-input", ActionsEnabled=False, AlarmActions=[topic("old")])
    estate.alarm("maintenance", NO_DATA)
    estate.alarm("both", definition=composite("ALARM(input) AND ALARM(muted-input)", "maintenance"))
    estate.sns.missing.add(topic("old"))


@pytest.mark.parametrize("deployed", [False, True])
def test_a_healthy_account_gives_no_finding(estate, deployed):
    if deployed:
        estate.deploy()
    plant_what_only_looks_wrong(estate)
    estate.alarm("pages", AlarmActions=[PAGER])
    result = estate.run()
    assert (result.code, result.out.splitlines()[-1], result.err) == (0, "No findings.", "")


def test_an_empty_account_gives_no_finding(estate):
    assert "Examined 0 alarms in 123456789012 us-east-1, before an install." in estate.run().out
    assert estate.findings() == []


def plant_stale_alarms(estate):
    estate.alarm("red", "ALARM", days=8)
    estate.alarm("scales-and-pages", "ALARM", AlarmActions=[SCALE_IN, PAGER])
    estate.alarm("gone", NO_DATA, days=15, MetricName="StatusCheckFailed", Statistic="Sum")
    estate.alarm("too-few", NO_DATA, definition=ERRORS, ComparisonOperator="LessThanThreshold")
    estate.alarm("off", "ALARM", ActionsEnabled=False, AlarmActions=[PAGER])
    return [
        ("actions_disabled", "off"),
        *[("long_in_alarm", name) for name in ("scales-and-pages", "red")],
        *[("long_without_data", name) for name in ("too-few", "gone")],
    ]


def test_stale_alarms_are_found_on_every_page(estate):
    estate.world.cloudwatch.page_size = 2
    assert plant_stale_alarms(estate) == estate.findings()


def test_a_deployment_is_judged_only_on_what_it_watches(estate):
    estate.deploy(include=selector(names=["TargetTracking-1"], tags={"team": "db"}))
    estate.alarm("TargetTracking-1", "ALARM")
    estate.alarm("tagged", tags={"team": "db"}, ActionsEnabled=False)
    estate.alarm("other", "ALARM")
    assert estate.findings() == [
        ("actions_disabled", "tagged"),
        ("long_in_alarm", "TargetTracking-1"),
    ]


def test_a_failed_action_counts_until_its_target_has_worked_again(estate):
    cloudwatch = estate.world.cloudwatch
    for name in ("broken", "mended", "replaced"):
        estate.alarm(name, AlarmActions=[topic("new" if name == "replaced" else name), SCALE_IN])
        cloudwatch.log_action(name, topic(name))
        estate.cloud.now += 60
        cloudwatch.log_action(name, topic(name), error="not authorized to perform: SNS:Publish")
        cloudwatch.log_action(name, SCALE_IN, error="No step adjustment found")
    estate.cloud.now += 60
    cloudwatch.log_action("mended", topic("mended"))
    assert estate.findings() == [("action_failed", topic("broken"))]
    assert "ago: not authorized to perform: SNS:Publish" in estate.run().out


def test_a_composites_failed_action_is_found(estate):
    estate.alarm("both", definition=composite("ALARM(a)"), AlarmActions=[PAGER])
    estate.world.cloudwatch.log_action("both", PAGER, error="denied")
    assert estate.findings() == [("action_failed", PAGER)]


def test_a_history_too_long_to_read_says_where_the_check_ends(estate, monkeypatch):
    monkeypatch.setattr("alarmloop_cli.doctor.reads.alarms._MOST_RUNS", 2)
    estate.alarm("noisy", AlarmActions=[PAGER])
    for _ in range(3):
        estate.world.cloudwatch.log_action("noisy", PAGER)
    assert "Not checked: actions before 2026-01-05 00:00:00 UTC" in estate.run().out


def test_an_action_that_doubles_ours_is_found_unless_the_first_is_skipped(estate):
    estate.deploy(rules=[(selector(["skipped"]), {"skip_first": True})])
    for name, target in {"doubled": MAIN, "skipped": MAIN, "elsewhere": PAGER}.items():
        estate.alarm(name, AlarmActions=[target])
    assert estate.findings() == [("doubled_action", "doubled")]


def test_a_tag_that_nearly_matches_is_found_where_it_changes_who_is_told(estate):
    rules = [
        (selector(tags={"team": "data-eng"}), {"to": PAGER}),
        (selector(tags={"pace": "slow"}), {"interval": "1d"}),
    ]
    estate.deploy(include=selector(prefixes=["db-"], tags={"page": "yes"}), rules=rules)
    estate.alarm("unwatched", tags={"Page": "Yes "})
    estate.alarm("db-misrouted", tags={"team": "Data_Eng"})
    estate.alarm("db-watched-anyway", tags={"page": "YES", "pace": "Slow"})
    estate.alarm("db-other-team", tags={"team": "data-eng2"})
    estate.alarm("db-bad-tag", tags={"alarmloop:interval": "soon"})
    assert estate.findings() == [
        ("tag_nearly_matches", "unwatched"),
        ("tag_nearly_matches", "db-misrouted"),
        ("bad_tag", "db-bad-tag"),
    ]


def test_a_tag_that_nearly_matches_is_found_where_it_leaves_an_alarm_in_quiet_hours(estate):
    night = {"days": [*range(7)], "start_minute": 1320, "end_minute": 420, "time_zone": "UTC"}
    critical = (selector(tags={"severity": "critical"}), {"quiet_hours": []})
    estate.deploy(quiet_hours=[night], rules=[critical])
    estate.alarm("db-cpu", tags={"severity": "Critical"})
    assert estate.findings() == [("tag_nearly_matches", "db-cpu")]


def test_alike_findings_are_counted_and_the_worst_come_first(estate):
    for number in range(1200):
        estate.alarm(f"red-{number}", "ALARM", AlarmActions=[PAGER])
    estate.sns.missing.add(PAGER)
    result = estate.run()
    lines = result.out.splitlines()
    assert (result.code, len(lines)) == (1, 18)
    assert lines[2] == "Critical: A topic does not exist (topic_missing)"
    assert "(long_in_alarm, 1,200 times)" in lines[7]
    assert lines[-1] == "1 critical finding and 1,200 warnings."
    assert estate.cloud.quotas["cloudwatch", "DescribeAlarms"].refused == 0


@pytest.mark.parametrize(
    "name", ["it's $(touch x) `touch x`; \\", '--all "a" \\\' & 遅延\x1b[2J\n', "file://x"]
)
def test_a_suggested_command_takes_any_name_as_text(estate, tmp_path, name):
    estate.alarm(name, ActionsEnabled=False, AlarmActions=[PAGER])
    out = estate.run().out
    (command,) = [line for line in out.splitlines() if line.strip().startswith("aws ")]
    script = f'aws() {{ printf "%s\\n" "$@"; }}; {command}'
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    *words, request = done.stdout.splitlines()
    assert words[:4] == ["cloudwatch", "enable-alarm-actions", "--region", "us-east-1"]
    assert json.loads(request) == {"AlarmNames": [name]}
    assert ("\x1b" in out, list(tmp_path.iterdir())) == (False, [])


def save(estate, path, encoding="utf-8", **changes):
    records = [alarm.record | changes for alarm in estate.world.cloudwatch._here().values()]
    page = {
        "MetricAlarms": [record for record in records if "AlarmRule" not in record],
        "CompositeAlarms": [record for record in records if "AlarmRule" in record],
    }
    path.write_text(json.dumps(page, default=lambda time: time.isoformat()), encoding)
    os.utime(path, (estate.cloud.now, estate.cloud.now))
    estate.arguments = ["--alarms", path]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_saved_file_gives_what_the_account_gave_on_that_day(estate, tmp_path, encoding):
    plant_what_only_looks_wrong(estate)
    expected = plant_stale_alarms(estate)
    save(estate, tmp_path / "alarms.json", encoding)
    estate.cloud.now += 30 * DAY
    estate.cloud.calls.clear()
    assert estate.findings(not_checked=["topics, failed actions and any deployment"]) == expected
    assert not estate.cloud.calls


def test_a_suggested_command_keeps_the_profile(estate, tmp_path):
    estate.alarm("off", ActionsEnabled=False, AlarmActions=[PAGER])
    save(estate, tmp_path / "alarms.json")
    (finding,) = estate.run("--profile", "my prod", "--json").json["findings"]
    assert finding["command"].endswith(" --profile 'my prod'")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"StateValue": None}, "it has no 'StateValue'"),
        ({"StateValue": "RED"}, "'RED' is not a valid State"),
        ({"StateTransitionedTimestamp": "Monday"}, "'Monday' is not a time"),
        ({"ActionsEnabled": "false"}, "'false' is not of type bool"),
        ({"AlarmActions": [1]}, "1 is not of type str"),
        ({"AlarmArn": "arn:aws:cloudwatch:$(id):1:alarm:db"}, "is not an alarm's ARN"),
    ],
)
def test_a_file_that_is_not_of_alarms_is_refused_in_one_line(estate, tmp_path, changes, cause):
    estate.alarm("db")
    save(estate, tmp_path / "alarms.json", **changes)
    result = estate.run()
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert cause in result.err
