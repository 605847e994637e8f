"""Plans every option at once with the real AWS provider, in GovCloud, as a company would."""

import json
import os
import shutil
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dev import terraform
from dev.tools import ROOT

pytestmark = pytest.mark.skipif(
    "ALARMLOOP_TERRAFORM" not in os.environ, reason="slow, so it is left to make test-all"
)

IDENTITY = b"""<GetCallerIdentityResponse><GetCallerIdentityResult>
<Arn>arn:aws-us-gov:iam::123456789012:user/planner</Arn><Account>123456789012</Account>
</GetCallerIdentityResult></GetCallerIdentityResponse>"""
NO_TABLE = b'{"__type": "ResourceNotFoundException"}'
BOUNDARY = "arn:aws-us-gov:iam::123456789012:policy/boundary"
KEY = "arn:aws-us-gov:kms:us-gov-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"


class EmptyAccount(BaseHTTPRequestHandler):
    """A plan asks who is calling, and older providers also look for each table."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        about_a_table = "DynamoDB" in self.headers.get("X-Amz-Target", "")
        self.send_response(400 if about_a_table else 200)
        self.end_headers()
        self.wfile.write(NO_TABLE if about_a_table else IDENTITY)


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    root = tmp_path_factory.mktemp("company")
    shutil.copy(ROOT / "tests/fixtures/company/main.tf", root)
    (root / "alarmloop").symlink_to(ROOT)
    with HTTPServer(("127.0.0.1", 0), EmptyAccount) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        try:
            terraform.run(root, "init")
            terraform.run(root, "plan", "-out=plan", endpoint=endpoint)
        finally:
            server.shutdown()
    changes = json.loads(terraform.run(root, "show", "-json", "plan"))["resource_changes"]
    return [one for one in changes if "module_address" in one and one["mode"] == "managed"]


def values(planned, kind):
    found = [one["change"]["after"] for one in planned if one["type"] == kind]
    assert found, kind
    return found


def test_everything_that_takes_tags_has_them(planned):
    taggable = [one for one in planned if "tags" in one["change"]["after"]]
    assert len(taggable) > 30
    assert [
        one["address"] for one in taggable if "team" not in (one["change"]["after"]["tags"] or {})
    ] == []


def test_every_role_has_the_boundary_and_the_path(planned):
    roles = values(planned, "aws_iam_role")
    assert {(role["permissions_boundary"], role["path"]) for role in roles} == {(BOUNDARY, "/ops/")}


def test_no_role_is_created_where_one_is_given(planned):
    theirs = {one["type"] for one in planned if one["address"].startswith("module.existing_role")}
    assert "aws_sfn_state_machine" in theirs
    assert not {"aws_iam_role", "aws_iam_role_policy"} & theirs


def test_every_store_uses_the_key(planned):
    keys = [one["kms_master_key_id"] for one in values(planned, "aws_sqs_queue")]
    keys += [one["kms_key_id"] for one in values(planned, "aws_cloudwatch_log_group")]
    keys += [
        one["server_side_encryption"][0]["kms_key_arn"]
        for one in values(planned, "aws_dynamodb_table")
    ]
    keys += [
        one["encryption_configuration"][0]["kms_key_id"]
        for one in values(planned, "aws_sfn_state_machine")
    ]
    assert set(keys) == {KEY}


def test_long_names_that_differ_at_the_end_do_not_collide(planned):
    names = Counter(
        (one["type"], name)
        for one in planned
        for field in ("name", "function_name", "alarm_name", "dashboard_name")
        if one["type"] != "aws_iam_role_policy" and (name := one["change"]["after"].get(field))
        if not one["type"].startswith("aws_lambda_") or one["type"] == "aws_lambda_function"
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_nothing_assumes_the_commercial_partition(planned):
    assert "arn:aws:" not in json.dumps(planned)
    assert not [file for file in ROOT.glob("modules/**/*.tf*") if '"arn:aws:' in file.read_text()]
