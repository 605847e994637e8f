"""Both doctors: the deployed function, what cannot be checked, and the published policy."""

import re

import pytest
from botocore.exceptions import NoCredentialsError

from alarmloop import runtime
from alarmloop_cli.doctor.findings import Problem
from dev.sim.reminder.config import MAIN, config, selector, topic
from dev.sim.reminder.sns import AmazonQ
from dev.sim.scaler.pricing import FakePricing
from dev.tools import ROOT
from tests.support.doctor import FOR_CLOUDWATCH, POLICY
from tests.support.iam import like

SETTINGS = "all that depends on the deployment's settings"


def busy_estate(estate):
    """Returns a healthy deployment, in which every check has something to read."""
    estate.deploy(engine="step_functions")
    estate.alarm("db", AlarmActions=[topic("chat")], tags={"team": "db"})
    estate.sns.subscribers[topic("chat")] = [AmazonQ()]
    estate.sns.keys[MAIN] = estate.keys.add("own", FOR_CLOUDWATCH)
    return estate


def busy_fleet(fleet):
    fleet.world.add_group()
    fleet.deploy(hooks={"before_stop": "web-before-stop"})
    fleet.world.fleet[0].type, fleet.world.fleet[0].cpu_credits = "t4g.large", "unlimited"
    fleet.instances.spot_types[fleet.ids[0]] = "persistent"
    fleet.instances.volume_keys[fleet.ids[0]] = fleet.keys.add("own")
    fleet.world.fleet[4].ecs_cluster = "jobs"
    return fleet


@pytest.fixture(params=["reminder", "scaler"])
def deployed(request):
    if request.param == "reminder":
        clinic = request.getfixturevalue("estate")
        clinic.deploy()
    else:
        clinic = request.getfixturevalue("fleet")
        clinic.deploy(allow_undrained_stops=True)
    clinic.module = request.param
    return clinic


def codes(clinic, **options):
    return [code for code, _ in clinic.findings(**options)]


def test_a_viewer_can_run_it(deployed):
    deployed.world.account.viewer = True
    assert codes(deployed) == []


@pytest.mark.parametrize(
    ("days", "changes", "expected"),
    [
        (0, {"StateValue": "ALARM"}, ["health_alarm_firing"]),
        (1, {"StateValue": "INSUFFICIENT_DATA"}, ["heartbeat_broken"]),
        (0, {"StateValue": "INSUFFICIENT_DATA"}, []),
        (1, {"ActionsEnabled": False}, ["heartbeat_broken"]),
        (1, {"TreatMissingData": "ignore"}, ["heartbeat_broken"]),
    ],
)
def test_health_alarms(deployed, days, changes, expected):
    deployed.heartbeat |= deployed.aged(days) | changes
    assert codes(deployed) == expected


def test_a_heartbeat_is_not_missed_during_the_first_apply_or_when_it_is_turned_off(estate):
    estate.deploy()
    estate.world.cloudwatch.delete(estate.heartbeat["AlarmName"])
    estate.function.modified_at = estate.cloud.now - 30
    assert codes(estate) == []
    estate.function.modified_at = 0
    estate.cloud.deploy(config() | {"health_topic": None})
    assert codes(estate) == []


def test_metrics_that_do_not_arrive_are_found_unless_the_deployment_is_new(estate):
    estate.deploy()
    estate.cloud.now += 3600
    assert codes(estate) == ["metrics_missing"]
    estate.function.modified_at = estate.cloud.now - 120
    assert codes(estate, not_checked=["the function's metrics"]) == []
    estate.function.modified_at, estate.metrics.status = 0, "InternalError"
    assert codes(estate, not_checked=["the function's metrics"]) == []


def test_a_function_that_may_not_run_is_found_though_it_cannot_answer(deployed):
    deployed.function.reserved = 0
    deployed.caller.fails["lambda", "Invoke"] = "TooManyRequestsException"
    assert codes(deployed, not_checked=[SETTINGS]) == ["function_off"]


@pytest.mark.parametrize(
    ("mappings", "expected"),
    [(["Disabled"], ["function_off"]), ([], ["function_off"]), (["Creating"], [])],
)
def test_the_queues_mapping(estate, mappings, expected):
    estate.deploy()
    estate.function.mappings = mappings
    assert codes(estate) == expected


def test_a_new_accounts_quota_and_our_rules_failures_are_found(deployed):
    deployed.function.unreserved, rule = 10, f"web-{deployed.module}-wake"
    for name in (rule, f"web-{deployed.module}-{deployed.module}-wake"):
        deployed.metrics.put("AWS/Events", "FailedInvocations", 2, RuleName=name)
    assert deployed.findings() == [
        ("deliveries_failed", rule),
        ("low_concurrency", f"web-{deployed.module}"),
    ]


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({}, ["role_denied"]),
        (
            {"OrganizationsDecisionDetail": {"AllowedByOrganizations": False}},
            ["organization_denies"],
        ),
        ({"ResourceSpecificResults": [{"MissingContextValues": ["aws:SourceVpc"]}]}, []),
    ],
)
def test_the_role(deployed, details, expected):
    deployed.function.refusals["dynamodb:UpdateItem"] = details
    assert codes(deployed, not_checked=[] if expected else ["the role's permissions"]) == expected


def test_a_boundary_that_denies_is_named(deployed):
    detail = {"PermissionsBoundaryDecisionDetail": {"AllowedByPermissionsBoundary": False}}
    deployed.function.refusals["dynamodb:UpdateItem"] = detail
    assert "by its permissions boundary" in deployed.run().out


def test_members_are_not_checked(estate):
    estate.deploy(members=[{"account": "210987654321", "regions": ["eu-west-1"], "role_arn": "r"}])
    assert "Not checked: members' alarms (210987654321 eu-west-1)" in estate.run().out


def test_a_deployment_of_the_last_release_is_told_to_upgrade(deployed, monkeypatch):
    deployed.world.account.viewer = True
    monkeypatch.setattr(runtime, "READING_COMMANDS", ("status",))
    assert "web is too old to tell its settings: upgrade it" in deployed.run().out


def test_without_credentials_it_says_so_in_one_line(deployed):
    def refuse(_):
        raise NoCredentialsError

    deployed.cloud.before.append(refuse)
    result = deployed.run()
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert "no AWS credentials" in result.err


@pytest.mark.parametrize("error", ["AccessDenied", "Throttling"])
@pytest.mark.parametrize(("fixture", "prepare"), [("estate", busy_estate), ("fleet", busy_fleet)])
def test_whichever_call_fails_it_says_not_checked_and_invents_nothing(
    request, fixture, prepare, error
):
    clinic = prepare(request.getfixturevalue(fixture))
    clinic.arguments = ["--tag", "alarmloop:fleet=web"] if fixture == "fleet" else []
    # No metrics are published meanwhile, so time must stand nearly still.
    began, clinic.cloud.random.uniform = clinic.cloud.now, lambda *_: 0
    healthy, calls = clinic.findings(), clinic.caller.calls.copy()
    assert len(calls) > 15
    for call in sorted(calls):
        clinic.caller.fails, clinic.cloud.now = {call: error}, began
        clinic.cloud.quotas.clear()
        report = clinic.run("--json").json
        assert any(error in gap["reason"] for gap in report["not_checked"]), call
        if "before an install" not in report["scope"]:
            assert {(f["code"], f["subject"]) for f in report["findings"]} <= set(healthy), call


def test_a_terminal_is_shown_progress_apart_from_the_result(deployed, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = deployed.run("--json")
    assert ("Reading the" in result.err, result.json["findings"]) == (True, [])


def test_if_no_alarm_can_be_read_it_fails_and_names_the_policy(estate):
    estate.caller.fails["cloudwatch", "DescribeAlarms"] = "AccessDenied"
    result = estate.run()
    assert (result.code, "No findings" in result.out) == (1, False)
    assert "Not checked: alarms: AccessDenied" in result.out
    assert "docs/read-only-policy.json" in result.out


def test_unread_target_groups_are_not_taken_for_none(fleet):
    fleet.world.add_group(tagged=False)
    fleet.caller.fails["elbv2", "DescribeTargetHealth"] = "AccessDenied"
    gaps = ["whether the instances can be drained", "the other target groups"]
    assert fleet.findings(not_checked=gaps) == []


def test_a_service_that_stays_throttled_is_not_waited_for_once_for_each_topic(estate):
    estate.alarm("db", AlarmActions=[topic(f"team-{number}") for number in range(50)])
    estate.caller.fails["sns", "GetTopicAttributes"] = "Throttled"
    assert f"Not checked: topics ({topic('team-0')} and 49 more)" in estate.run().out
    assert estate.cloud.calls["sns", "GetTopicAttributes"] < 10


@pytest.mark.parametrize(
    ("fixture", "prepare", "module"),
    [("estate", busy_estate, "reminder"), ("fleet", busy_fleet, "scaler")],
)
def test_the_role_is_asked_only_for_what_the_module_gives_it(request, fixture, prepare, module):
    clinic, asked = prepare(request.getfixturevalue(fixture)), []
    clinic.cloud.before.append(lambda call: asked.extend(call.params.get("ActionNames", ())))
    clinic.findings()
    given = re.findall(r'"(\w+:[\w*]+)"', (ROOT / "modules" / module / "iam.tf").read_text())
    assert len(asked) > 8
    assert [action for action in asked if not any(like(action, name) for name in given)] == []


def test_the_policy_allows_what_the_commands_call_and_nothing_else(request):
    """In every test of the doctors, a call that the policy does not allow fails."""
    estate = busy_estate(request.getfixturevalue("estate"))
    estate.findings()
    estate.world.cloudwatch.set_state("db", "ALARM")
    estate.world.wait(2)
    assert estate.command("replay", "--json").json["episodes"] == 1

    fleet = busy_fleet(request.getfixturevalue("fleet"))
    fleet.findings()
    fleet.cloud.add("pricing", FakePricing(fleet.cloud))
    fleet.cloud.add("cloudwatch", fleet.world.cloudwatch)
    fleet.world.cloudwatch.publish("alarmloop", "Serving", {"Scaler": "web"}, fleet.cloud.now, 2)
    fleet.world.run(40)
    for words in (["replay", "--tag", "alarmloop:fleet=web"], ["report"]):
        result = fleet.command(*words, "--since", "1h")
        assert result.code == 0, result.err
    assert estate.caller.actions | fleet.caller.actions == {grant.action for grant in POLICY}


def test_the_manual_lists_each_code_with_its_severity():
    text = (ROOT / "docs/doctor-and-replay.md").read_text()
    rows = re.findall(r"^\| (Critical|Warning) \|[^|]*\| (.*) \|$", text, re.MULTILINE)
    listed = [(code, row[0].lower()) for row in rows for code in re.findall(r"`(\w+)`", row[1])]
    assert sorted(listed) == sorted((problem.code, problem.severity) for problem in Problem)


def test_a_reminder_that_watches_none_of_the_alarms_is_found(estate):
    estate.deploy(include=selector(prefixes=["prod-"]))
    assert codes(estate) == []
    estate.alarm("Prod-db")
    assert codes(estate) == ["nothing_watched"]
    estate.alarm("prod-api")
    assert "for the reminder web, which watches 1." in estate.run().out


def test_any_health_alarm_with_its_actions_disabled_is_found(estate):
    estate.deploy()
    estate.alarm("alarmloop/reminder/web/failing", ActionsEnabled=False)
    assert codes(estate) == ["actions_disabled"]
