"""What comes after the first apply. These run last, and in order."""

import shutil
import subprocess

import boto3
import pytest
from pytest_terraform.tf import TerraformRunner

from dev.pilot import Fleet
from tests.support.e2e import REMINDERS
from tests.support.install import commit


def test_a_second_clone_in_another_folder_plans_no_change(runner, root, tmp_path, monkeypatch):
    clone = shutil.copytree(root, tmp_path / "clone", ignore=shutil.ignore_patterns(".terraform*"))
    other = TerraformRunner(str(tmp_path / "data"), runner.state_path, clone, tf_bin=runner.tf_bin)
    other.init()
    monkeypatch.setenv("TF_CLI_ARGS_plan", "-detailed-exitcode")
    try:
        other.plan()
    except subprocess.CalledProcessError:
        pytest.fail("the second plan is not empty; it is in the captured output")


def test_new_code_and_the_other_engine_lose_no_count(
    thorough, runner, repository, alarms, monkeypatch
):
    alarm = alarms.fire("watched/upgraded")
    alarms.wait_for(alarm, 2)
    with (repository / "lambda_src" / "alarmloop" / "__init__.py").open("a") as source:
        source.write("# A later release.\n")
    commit(repository)
    monkeypatch.setenv("TF_VAR_engines", '{ first = "step_functions", second = "sqs" }')
    monkeypatch.setenv("TF_CLI_ARGS_init", "-upgrade")
    runner.init()
    runner.apply()

    for reminder in REMINDERS:
        alarms.wait_for(alarm, len(alarms.heard(alarm, reminder)) + 6, topics=[reminder])
        numbers = alarms.numbers(alarm, reminder)
        assert numbers == list(range(1, len(numbers) + 1))
        episodes = {message.attributes["episode"] for message in alarms.heard(alarm, reminder)}
        assert len(episodes) == 1


def test_destroy_leaves_nothing_behind(runner, stack, alarms, name):
    # So that an execution waits, which would hold up its state machine's deletion.
    alarms.wait_for(alarms.fire("watched/weekly-at-destroy"), 1)
    fleet = Fleet(stack["fleet"], stack["scaler"]["function_name"], stack["namespace"])
    fleet.tick()  # So that there are alarms which Terraform does not know of.
    before = remains(name)
    assert any("/i-" in alarm for alarm in before["describe_alarms"])
    runner.destroy()
    assert all(before.values())
    assert not [found for kind in remains(name).values() for found in kind]


def remains(name):
    listings = {
        (
            "cloudwatch",
            "describe_alarms",
        ): "MetricAlarms[?starts_with(AlarmName, 'alarmloop/')].AlarmName",
        ("cloudwatch", "list_dashboards"): "DashboardEntries[].DashboardName",
        ("dynamodb", "list_tables"): "TableNames[]",
        ("events", "list_rules"): "Rules[].Name",
        ("iam", "list_roles"): "Roles[].RoleName",
        ("lambda", "list_functions"): "Functions[].FunctionName",
        ("logs", "describe_log_groups"): "logGroups[].logGroupName",
        ("sns", "list_topics"): "Topics[].TopicArn",
        ("sqs", "list_queues"): "QueueUrls[]",
        ("stepfunctions", "list_state_machines"): "stateMachines[].name",
    }
    return {
        operation: [
            found
            for found in boto3.client(service).get_paginator(operation).paginate().search(query)
            if found and name in found
        ]
        for (service, operation), query in listings.items()
    }
