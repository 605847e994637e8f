"""The commands that need no deployment, with only the published policy and a viewer's.

Each test takes out what it plants, since a later one expects an empty plan.
"""

import json
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import boto3
import pytest

from dev.pilot import Fleet, alarmloop
from dev.tools import ROOT
from tests.support.e2e import SANDBOX, as_role, ask, eventually

# MiniStack reads no metrics from logs, evaluates no metric math, and has only standard credits.
NOT_EMULATED = set() if SANDBOX else {"metrics_missing", "heartbeat_broken", "cpu_credits"}


@contextmanager
def inline_policy(role_arn, document):
    iam, names = boto3.client("iam"), {"RoleName": role_arn.split("/")[-1], "PolicyName": "planted"}
    iam.put_role_policy(**names, PolicyDocument=document)
    try:
        time.sleep(15 if SANDBOX else 0)  # A real policy takes some seconds to arrive.
        yield
    finally:
        iam.delete_role_policy(**names)


def denying(action):
    statement = {"Effect": "Deny", "Action": action, "Resource": "*"}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


@pytest.fixture(scope="module")
def reader(stack):
    with inline_policy(stack["viewer"], (ROOT / "docs/read-only-policy.json").read_text()):
        yield as_role(stack["viewer"])


@pytest.fixture
def undo():
    with ExitStack() as stack:
        yield stack


def doctor(module, *arguments, env):
    """Returns each code and subject. Only a deployment's youth may leave something unchecked."""
    done = alarmloop(module, "doctor", *arguments, "--json", env=env)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert [gap for gap in report["not_checked"] if "too early" not in gap["reason"]] == []
    findings = [found for found in report["findings"] if found["code"] not in NOT_EMULATED]
    assert done.returncode == any(found["severity"] == "critical" for found in report["findings"])
    return {(found["code"], found["subject"]) for found in findings}


def test_the_reminders_doctor_finds_what_is_planted(
    stack, names, name, alarms, inboxes, reader, undo
):
    main, missing = stack["topics"]["first"], f"{stack['topics']['first']}-mistyped"
    deaf = boto3.client("sns").create_topic(Name=f"{name}-deaf")["TopicArn"]
    undo.callback(boto3.client("sns").delete_topic, TopicArn=deaf)
    alarms.create("watched/healthy")
    alarms.create("watched/unheard", actions=[missing, deaf])
    doubled = alarms.create("watched/doubled", actions=[main])
    misspelt = alarms.create("misspelt", Remind=name)
    role = stack["reminders"]["first"]["role_arn"]
    undo.enter_context(inline_policy(role, denying("cloudwatch:ListTagsForResource")))

    assert doctor("reminder", "--name", names["first"], env=reader) == {
        ("role_denied", "cloudwatch:ListTagsForResource"),
        ("topic_missing", missing),
        ("topic_unheard", deaf),
        ("tag_nearly_matches", misspelt),
        ("doubled_action", doubled),
    }


def test_the_scalers_doctor_finds_what_is_planted(stack, name, alarms, inboxes, reader, undo):
    ec2, protected = boto3.client("ec2"), {"InstanceId": stack["fleet"][0]}
    ec2.modify_instance_attribute(**protected, DisableApiStop={"Value": True})
    undo.callback(ec2.modify_instance_attribute, **protected, DisableApiStop={"Value": False})
    undo.enter_context(inline_policy(stack["scaler"]["role_arn"], denying("ec2:StopInstances")))

    found = doctor("scaler", "--name", name, env=reader)
    of_earlier_tests = ("blind_slot", "scaler_problem")
    assert {(code, subject) for code, subject in found if code not in of_earlier_tests} == {
        ("role_denied", "ec2:StopInstances"),
        ("stop_protection", stack["fleet"][0]),
    }


def test_before_an_install_an_instance_outside_any_group_cannot_be_drained(
    stack, name, reader, undo
):
    ec2 = boto3.client("ec2")
    tagging = {"Resources": [stack["stranger"]], "Tags": [{"Key": "trial", "Value": name}]}
    ec2.create_tags(**tagging)
    undo.callback(ec2.delete_tags, **tagging)

    done = alarmloop("scaler", "doctor", "--tag", f"trial={name}", env=reader)
    assert "Examined 1 instance in" in done.stdout, done.stderr
    assert f"(no_drain)\n  - trial={name}\n" in done.stdout
    assert done.returncode == 0


@pytest.mark.skipif(bool(SANDBOX), reason="only the emulator takes made-up metrics of EC2")
def test_a_replay_of_a_quiet_fleet_pays_for_little_more_than_its_minimum(stack, name, reader):
    Fleet(stack["fleet"], "", "AWS/EC2").carry(30, minutes=190)
    tag = f"alarmloop:fleet={name}"
    replay = ask("scaler", "replay", "--tag", tag, "--since", "3h", "--price", "2", env=reader)
    hours = replay["fleet"]["hours"]
    assert (replay["fleet"]["types"], hours) == ({"t4g.nano": 5}, pytest.approx(2.8, abs=0.25))
    assert replay["always_on_usd"] == pytest.approx(5 * 2 * hours)
    assert replay["policies"]["alarmloop"]["usd"] == pytest.approx(2 * 2 * hours, rel=0.2)


def test_a_replay_of_alarms_counts_their_episodes(stack, alarms, reader):
    # MiniStack dates its history in whole seconds, so each step needs a second of its own.
    time.sleep(1)
    since = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"
    time.sleep(1)
    cleared, _ = alarms.fire("replayed/cleared"), alarms.fire("replayed/firing")
    time.sleep(1)
    alarms.set(cleared, "OK")

    def totals():
        replay = ask("reminder", "replay", "--defaults", "--since", since, env=reader)
        return [replay[total] for total in ("episodes", "messages", "pages")]

    eventually(lambda: totals() == [2, 3, 2])
