"""Every example and every HCL block in the docs, validated in one root.

They are checked against the modules' inputs and outputs. What lies behind those is planned once,
in tests/fixtures/company, since each further copy of it would slow Terraform down.
"""

import json
import os
import re
import shutil

from dev import terraform
from dev.reference import blocks
from dev.tools import ROOT
from tests.support.manual import PAGES

EXAMPLES = sorted(path.parent for path in ROOT.glob("examples/*/main.tf"))
REQUIRED = {
    "reminder": {
        "sns_topic_arn": '"arn:aws:sns:eu-west-1:123456789012:alerts"',
        "all_alarms": "true",
    },
    "scaler": {},
}
# What a tutorial's reader puts in terraform.tfvars.
READERS_OWN = {
    "slack_workspace_id": "T0123456789",
    "slack_channel_id": "C0123456789",
    "pagerduty_url": "https://pager.example/integration",
    "target_group_arn": (
        "arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/web/73e2d6bc24d8a067"
    ),
    "email": "ops@example.com",
}


def snippets():
    """Yields (name, HCL) for each block. A tfvars block is put in a call of its module."""
    variables = {module: blocks(ROOT / "modules" / module, "variable") for module in REQUIRED}
    for page in PAGES:
        fenced = re.findall(r"^```(hcl|tfvars)\n(.*?)^```", page.read_text(), re.S | re.M)
        for number, (language, text) in enumerate(fenced):
            if language == "tfvars":
                given = set(re.findall(r"^(\w+) *=", text, re.M))
                module = max(variables, key=lambda name: len(given & variables[name].keys()))
                lines = [
                    f"{key} = {value}"
                    for key, value in REQUIRED[module].items()
                    if key not in given
                ]
                source = f'source = "./alarmloop/modules/{module}"'
                text = "\n".join(['module "snippet" {', source, *lines, text, "}"])
            if text.startswith("removed") and os.getenv("ALARMLOOP_TERRAFORM") == "oldest/tofu":
                text = re.sub(r"lifecycle \{.*?\}", "", text, flags=re.S)  # As the manual says.
            if "# ...\n" not in text:  # That marks a part of a block.
                yield re.sub(r"\W", "_", f"page_{page.relative_to(ROOT)}_{number}"), text


def keep_interface_only(module):
    """Replaces a module's resources with outputs that are unknown."""
    outputs = {
        name: {"value": "${terraform_data.unknown.output}"} for name in blocks(module, "output")
    }
    stub = {"resource": {"terraform_data": {"unknown": {}}}, "output": outputs}
    for file in module.glob("*.tf"):
        if file.name not in ("variables.tf", "versions.tf"):
            file.unlink()
    (module / "outputs.tf.json").write_text(json.dumps(stub))


def test_examples_and_docs_validate(tmp_path):
    leave_out = shutil.ignore_patterns(".terraform*", "*.tfstate*")
    for folder in ("examples", "modules"):
        shutil.copytree(ROOT / folder, tmp_path / "alarmloop" / folder, ignore=leave_out)
    for readme in tmp_path.glob("alarmloop/modules/*/README.md"):
        keep_interface_only(readme.parent)
    calls = []
    for example in EXAMPLES:
        source = f'source = "./alarmloop/examples/{example.name}"'
        values = (example / "terraform.tfvars.example").read_text()
        calls.append(f'module "{example.name}" {{\n{source}\n{values}}}')
    for name, text in snippets():
        (tmp_path / name).mkdir()
        (tmp_path / name / "main.tf").write_text(text.replace('"./alarmloop/', '"../alarmloop/'))
        required = re.findall(r'^variable "(\w+)" \{(?!.*default)', text, re.M)
        values = "".join(f'{key} = "{READERS_OWN[key]}"\n' for key in required)
        calls.append(f'module "{name}" {{\nsource = "./{name}"\n{values}}}')
    (tmp_path / "main.tf").write_text("\n".join(calls))

    terraform.run(tmp_path, "init")
    assert json.loads(terraform.run(tmp_path, "validate", "-json"))["diagnostics"] == []
