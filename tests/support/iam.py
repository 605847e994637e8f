"""Compares the rights in a Terraform file with the calls that a simulated run made."""

import re

from dev.tools import ROOT

IAM_PREFIXES = {
    "elbv2": "elasticloadbalancing",
    "resourcegroupstaggingapi": "tag",
    "stepfunctions": "states",
}
AUTHORISED_AS = {
    "sns:PublishBatch": "sns:Publish",
    "sqs:ChangeMessageVisibilityBatch": "sqs:ChangeMessageVisibility",
    "sqs:DeleteMessageBatch": "sqs:DeleteMessage",
    "sqs:SendMessageBatch": "sqs:SendMessage",
}


def allowed_actions(path):
    """Every action in an `Action = [...]` list of the file."""
    lists = re.findall(r"\bAction\s*=\s*\[(.*?)\]", (ROOT / path).read_text(), re.DOTALL)
    return {action for text in lists for action in re.findall(r'"([\w-]+:[\w*]+)"', text)}


def called_actions(calls):
    names = (f"{IAM_PREFIXES.get(service, service)}:{operation}" for service, operation in calls)
    return {AUTHORISED_AS.get(name, name) for name in names}


def assert_least_privilege(path, calls, implied=()):
    """`implied` are the rights that AWS checks on the role's behalf, with no call of ours."""
    allowed, needed = allowed_actions(path), called_actions(calls) | set(implied)
    assert not needed - allowed, f"needed, but not allowed: {sorted(needed - allowed)}"
    assert not allowed - needed, f"allowed, but never used: {sorted(allowed - needed)}"
