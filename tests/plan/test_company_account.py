"""The rules that companies put on their accounts, and the partitions that lack features."""

import json
from collections import Counter

import pytest

COMPANY = ("reminder", "member", "scaler")
KEY = "arn:aws:kms:us-east-1:123456789012:key/stores"


def test_everything_that_takes_tags_has_them(plan):
    tags = {
        address: values["tags"]
        for address, values in plan.all(None, *COMPANY).items()
        if "tags" in values
    }
    assert len(tags) > 30
    assert [address for address, found in tags.items() if "team" not in (found or {})] == []
    assert plan.config("scaler")["tags"] == {"team": "platform"}


def test_every_role_has_the_boundary_and_the_path(plan):
    roles = plan.all("aws_iam_role", *COMPANY).values()
    assert {(role["permissions_boundary"], role["path"]) for role in roles} == {
        ("arn:aws:iam::123456789012:policy/boundary", "/ops/")
    }


@pytest.mark.parametrize("module", ["their_reminder", "their_scaler"])
def test_no_role_is_created_where_one_is_given(plan, module):
    assert plan.all("aws_lambda_function", module)
    assert plan.all("aws_iam_role", module) | plan.all("aws_iam_role_policy", module) == {}


@pytest.mark.parametrize(
    ("kind", "key_of"),
    [
        ("aws_cloudwatch_log_group", lambda store: store["kms_key_id"]),
        ("aws_dynamodb_table", lambda store: store["server_side_encryption"][0]["kms_key_arn"]),
        ("aws_sfn_state_machine", lambda store: store["encryption_configuration"][0]["kms_key_id"]),
        ("aws_sns_topic", lambda store: store["kms_master_key_id"]),
        ("aws_sqs_queue", lambda store: store["kms_master_key_id"]),
    ],
)
def test_every_store_uses_the_key(plan, kind, key_of):
    assert {key_of(store) for store in plan.all(kind, *COMPANY).values()} == {KEY}


def test_every_function_is_in_the_vpc(plan):
    functions = plan.all("aws_lambda_function", *COMPANY).values()
    subnets = [function["vpc_config"][0]["subnet_ids"] for function in functions]
    assert subnets == [["subnet-0abc"]] * 3


def test_a_security_group_is_made_only_on_request_and_opens_nothing(plan):
    (group,) = plan.all("aws_security_group").values()
    assert (group["name"], group["vpc_id"]) == ("web-scaler-interfaces", "vpc-0abc")
    assert not group.get("ingress")
    assert not group.get("egress")


def test_long_names_that_differ_at_the_end_do_not_collide(plan):
    names = Counter(
        (kind, values[field])
        for kind, field in {
            "aws_cloudwatch_event_rule": "name",
            "aws_cloudwatch_metric_alarm": "alarm_name",
            "aws_dynamodb_table": "name",
            "aws_lambda_function": "function_name",
            "aws_ssm_document": "name",
        }.items()
        for values in plan.all(kind, "their_scaler", "observing_scaler").values()
    )
    assert set(names.values()) == {1}


@pytest.mark.parametrize("module", ["default_reminder", "default_scaler", "their_reminder"])
def test_nothing_assumes_the_commercial_partition(plan, module):
    planned = json.dumps(plan.all(None, module))
    assert "arn:aws-" in planned
    assert "arn:aws:" not in planned


@pytest.mark.parametrize(
    ("module", "logs", "recursion", "mapping_tags"),
    [
        ("reminder", ("JSON", "INFO"), ["Allow"], True),
        ("their_reminder", ("Text", None), ["Allow"], False),  # GovCloud.
        ("default_reminder", ("JSON", "INFO"), [], False),  # China.
    ],
)
def test_what_a_partition_lacks_is_left_out(plan, module, logs, recursion, mapping_tags):
    (logging,) = plan[f"{module}/function/aws_lambda_function.this"]["logging_config"]
    settings = plan.all("aws_lambda_function_recursion_config", module).values()

    assert (logging["log_format"], logging["application_log_level"] or None) == logs
    assert [setting["recursive_loop"] for setting in settings] == recursion
    assert bool(plan[f"{module}/aws_lambda_event_source_mapping.wakeups"]["tags"]) == mapping_tags


def test_the_page_is_refused_where_there_are_no_function_urls(planner):
    others = {"name": "a", "tables": {}, "function": {}, "iam": {}, "kms_key_arn": None, "tags": {}}
    regions = {"eu-central-2": False, "us-gov-west-1": False, "cn-north-1": False}
    cases = {
        region: others | {"region": region, "skip_region_check": skip}
        for region, skip in (regions | {"eu-central-1": False, "eu-south-2": True}).items()
    }
    refusals = planner.refusals("internal/ack_page", cases, keep=["variables.tf"])

    assert [region for region in cases if f"which {region} lacks" in refusals[region]] == [*regions]


def test_a_policy_that_outgrows_its_limit_fails_the_plan(planner):
    def case(size, **iam):
        statements = ["x" * (size - len('{"Statement":[""],"Version":"2012-10-17"}'))]
        return {"name": "big", "service": "", "statements": statements, "iam": iam, "tags": {}}

    cases = {
        "fits": case(10_240),
        "too large": case(10_241),
        "the user's to split": case(20_000, existing_role={"arn": "theirs"}),
    }
    refusals = planner.refusals("internal/role", cases, keep=["variables.tf", "policy.tf"])

    assert [label for label, text in refusals.items() if text] == ["too large"]
    assert "big would have 10241 characters" in refusals["too large"]
