"""Whatever goes wrong, the command ends with one line and a non-zero code."""

import pytest

from dev.sim.cloud import AwsError

SILENCE = ["reminder", "silence", "--for", "1h", "--note", "deploy"]


def line(result):
    assert result.code == 1
    (only,) = result.err.splitlines()
    return only


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["reminder", "why", "nonesuch"], "no alarm named"),
        (["reminder", "ack", "nonesuch"], "no open episode"),
        (["reminder", "report", "--since", "lately"], "--since takes a duration"),
        (["reminder", "report", "--since", "2099-01-01"], "in the future"),
        (["reminder", "report", "--since", "2026"], "or a date such as 2026-01-01"),
        (["reminder", "history", "--since", "1M"], "1m for minutes"),
        (["reminder", "history", "--since", "04/01/2026"], "--since takes"),
        (["reminder", "history", "--since", "1d", "--until", "2d"], "must be later"),
        (["reminder", "history", "--until", "999999999d"], "1,000 years"),
        (["reminder", "report", "--since", "0001-01-01T00:00+01:00"], "1,000 years"),
        (["scaler", "history", "--since", "99999999d"], "1,000 years"),
        (["reminder", "why", "caf\udce9"], "not UTF-8"),
        ([*SILENCE, "--prefix", "caf\udce9"], "not UTF-8"),
        (["reminder", "status", "--profile", "caf\udce9"], "caf\\udce9"),
        (["reminder", "snooze", "db", "--for", "2"], "write 2m, 2h or 2d"),
        (["reminder", "ack", "db", "--for", "2w"], "--for takes a duration"),
        (["reminder", "ack"], "give alarms' names"),
        (["reminder", "ack", "--prefix", "db-"], "no alarm that matches"),
        (["reminder", "ack", "--prefix", ""], "--prefix is empty"),
        (["reminder", "ack", "--tag", "team"], "KEY=VALUE"),
        (["reminder", "ack", "--account", "prod"], "12 digits"),
        (["reminder", "ack", "--message", "0123456789ab"], "no group message"),
        (["reminder", "ack", "--all", "--episode", "0123456789ab"], "one alarm's name"),
        ([*SILENCE], "--all to silence every alarm"),
        ([*SILENCE, "--account", "1234-5678-9012"], "would match every alarm"),
        ([*SILENCE, "--all", "--from", "2020-01-01"], "already be over"),
        ([*SILENCE, "arn:aws:cloudwatch:us-east-1:123456789012:alarm:db"], "not its ARN"),
        ([*SILENCE, "--all", "--note", " "], "needs a note"),
        (["reminder", "report", "-o", "report.pdf"], "--output takes"),
        (["reminder", "report", "-o", "/no/such/folder/r.csv"], "No such file"),
        (["reminder", "status", "--name", "api"], "there is: web"),
        (["reminder", "status", "--profile", "nonesuch"], "nonesuch"),
        (["scaler", "status"], "no scaler is deployed in us-east-1"),
    ],
)
def test_a_mistake(run, reminder, arguments, expected):
    assert expected in line(run(*arguments))


def test_several_deployments_need_a_name(run, reminder):
    reminder.account.names = ["web", "api"]
    assert "one of: api, web" in line(run("reminder", "status"))
    assert run("reminder", "status", "--name", "api").code == 0
    assert reminder.account.invoked.endswith(":api-reminder")


def test_missing_rights(run, reminder):
    def deny(call):
        raise AwsError("AccessDeniedException", "not authorized\nto perform tag:GetResources")

    reminder.cloud.before.append(deny)
    assert "operator_policy_json" in line(run("reminder", "status"))


def test_a_function_that_fails(run, reminder):
    reminder.account.crash = "Task timed out"
    assert "/aws/lambda/web-reminder" in line(run("reminder", "status"))


def test_missing_credentials(run, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "no AWS credentials" in line(run("reminder", "status"))


def test_missing_region(run, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    assert "give --region" in line(run("scaler", "status"))


def test_the_region_is_chosen_as_the_aws_cli_does(run, reminder, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert "in eu-west-1" in line(run("scaler", "status"))
    assert "in eu-north-1" in line(run("scaler", "status", "--region", "eu-north-1"))
