"""The roles allow the calls that the function makes, and no others."""

from dev.sim.reminder.config import selector
from tests.aws.reminder.test_remediation import OPS_ITEM, runbook
from tests.support.iam import assert_least_privilege

OTHER = "210987654321"
MEMBER = {"account": OTHER, "regions": ["eu-west-1"], "role_arn": f"arn:aws:iam::{OTHER}:role/r"}
# Lambda's poller, SNS, the encrypted stores and Automation check these on the role's behalf.
IMPLIED = [
    "iam:PassRole",
    "kms:Decrypt",
    "kms:GenerateDataKey",
    "kms:GenerateDataKey*",
    "sqs:DeleteMessage",
    "sqs:GetQueueAttributes",
    "sqs:ReceiveMessage",
]


def test_each_role_allows_exactly_what_is_called(sqs_world):
    world, calls = sqs_world, []
    world.cloud.before.append(calls.append)
    world.cloudwatch.trusting_accounts.add(OTHER)
    world.cloudwatch.mute_rules = {"patching": ["other"]}
    remediated = (selector(["cpu"]), {"ops_item": OPS_ITEM, "runbook": runbook()})
    world.apply(engine="step_functions", members=[MEMBER], rules=[remediated])
    world.queue.put("unreadable")
    world.fire()
    for number in range(6):
        world.fire(name=f"far-{number}", where=(OTHER, "eu-west-1"), lost=True)
    world.clear("12:19")
    for command in ("status", "why", "test", "history"):
        world.ask("12:19", command)
    world.command("history", cursor="history:")
    world.ask("12:20", "ack", "far-0")
    world.destroy()

    def made(chosen):
        return {(call.service, call.operation) for call in calls if chosen(call)}

    assert_least_privilege("modules/reminder/iam.tf", made(lambda call: True), IMPLIED)
    assert_least_privilege(
        "modules/reminder-member/reader.tf", made(lambda call: call.access_key == OTHER)
    )
    # The two tables have a statement each.
    for table, operations in {
        "ledger": {"GetItem", "Scan", "UpdateItem"},
        "history": {"PutItem", "Scan"},
    }.items():
        on_table = made(lambda call, table=table: call.params.get("TableName") == table)
        assert {operation for _, operation in on_table} == operations
