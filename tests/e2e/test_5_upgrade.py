"""Each earlier release is applied and used, and then today's code is applied over it."""

import json
import shutil
import subprocess
from pathlib import Path

import boto3
import pytest

from dev import terraform
from dev.pilot import Inbox
from dev.tools import ROOT
from tests.support.e2e import REMINDERS, SANDBOX, Alarms, ask

RELEASES = {"v1": "810862d", "v2": "d7f3928"}  # By the format that each stores.
STORES = {
    "aws_dynamodb_table",
    "aws_sqs_queue",
    "aws_sfn_state_machine",
    "aws_cloudwatch_log_group",
}


@pytest.fixture(params=RELEASES)
def version(request):
    return request.param


@pytest.fixture
def root(thorough, tmp_path, name, version):
    if SANDBOX:
        pytest.skip("it leaves its stack to go with the emulator")
    release = subprocess.run(["git", "archive", RELEASES[version]], cwd=ROOT, capture_output=True)
    if release.returncode:
        pytest.skip(f"this checkout lacks commit {RELEASES[version]}")
    root = Path(shutil.copytree(Path(__file__).with_name("upgrade-root"), tmp_path / "root"))
    (root / "alarmloop").mkdir()
    subprocess.run(["tar", "-x"], cwd=root / "alarmloop", input=release.stdout, check=True)
    (root / "terraform.tfvars").write_text(f'prefix = "{version}-{name}"')
    return root


def run(root, *arguments):
    return terraform.run(root, *arguments, endpoint=boto3.client("sts").meta.endpoint_url)


def released_command(function_name, command, **arguments):
    payload = json.dumps({"command": command, "by": "sam", **arguments})
    answer = boto3.client("lambda").invoke(FunctionName=function_name, Payload=payload)
    assert "FunctionError" not in answer
    assert "error" not in json.load(answer["Payload"])


def test_an_upgrade_keeps_counts_answers_timers_and_a_pin(root, repository, name, version):
    prefix = f"{version}-{name}"
    run(root, "init")
    run(root, "apply", "-auto-approve", "-parallelism=60")
    stack = terraform.outputs(root)["stack"]
    alarms = Alarms(prefix, {key: Inbox(arn) for key, arn in stack["topics"].items()})
    firing, answered = alarms.fire("firing"), alarms.fire("answered")
    alarms.wait_for(answered, 1)
    for function_name in stack["reminders"].values():
        released_command(function_name, "ack", alarm=answered, note="mine")
    released_command(stack["scaler"], "pin", size=3, duration="2h")

    shutil.rmtree(root / "alarmloop")
    shutil.copytree(repository, root / "alarmloop")
    run(root, "init")
    run(root, "plan", "-out=plan")
    changes = json.loads(run(root, "show", "-json", "plan"))["resource_changes"]
    deleted = {
        resource["type"] for resource in changes if "delete" in resource["change"]["actions"]
    }
    assert not deleted & STORES
    run(root, "apply", "-parallelism=60", "plan")

    for reminder in REMINDERS:
        alarms.wait_for(firing, len(alarms.heard(firing, reminder)) + 6, topics=[reminder])
        numbers = alarms.numbers(firing, reminder)
        assert numbers == list(range(1, len(numbers) + 1))
        why = ask("reminder", "why", answered, "--name", f"{prefix}-{reminder}")
        assert why["episode"]["answer"]["note"] == "mine"
    alarms.assert_quiet(answered)
    assert ask("scaler", "status", "--name", prefix)["override"]["size"] == 3
