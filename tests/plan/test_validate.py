"""Every module, every example and every HCL block in the docs, validated in one root."""

import json
import re
import shutil

from dev import terraform
from dev.reference import blocks
from dev.tools import ROOT

EXAMPLES = sorted(path.parent for path in ROOT.glob("examples/*/main.tf"))
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("modules/*/README.md")]
REQUIRED = {
    "reminder": {
        "sns_topic_arn": '"arn:aws:sns:eu-west-1:123456789012:alerts"',
        "all_alarms": "true",
    },
    "scaler": {},
}


def snippets():
    """A tfvars block is put in a module block of the module that has its variables."""
    variables = {module: blocks(ROOT / "modules" / module, "variable") for module in REQUIRED}
    for page in PAGES:
        fenced = re.findall(r"^```(hcl|tfvars)\n(.*?)^```", page.read_text(), re.S | re.M)
        for number, (language, text) in enumerate(fenced):
            if language == "tfvars":
                given = set(re.findall(r"^(\w+) *=", text, re.M))
                module = max(variables, key=lambda one: len(given & variables[one].keys()))
                lines = [
                    f"{key} = {value}"
                    for key, value in REQUIRED[module].items()
                    if key not in given
                ]
                source = f'source = "./alarmloop/modules/{module}"'
                text = "\n".join(['module "snippet" {', source, *lines, text, "}"])
            yield re.sub(r"\W", "_", f"page_{page.relative_to(ROOT)}_{number}"), text


def test_modules_examples_and_docs_validate(tmp_path):
    for folder in ("modules", "examples", "lambda_src"):
        leave_out = shutil.ignore_patterns(".terraform*", "*.tfstate*", "__pycache__")
        shutil.copytree(ROOT / folder, tmp_path / "alarmloop" / folder, ignore=leave_out)
    calls = []
    for example in EXAMPLES:
        source = f'source = "./alarmloop/examples/{example.name}"'
        values = (example / "terraform.tfvars.example").read_text()
        calls.append(f'module "{example.name}" {{\n{source}\n{values}}}')
    for name, text in snippets():
        (tmp_path / name).mkdir()
        (tmp_path / name / "main.tf").write_text(text.replace('"./alarmloop/', '"../alarmloop/'))
        calls.append(f'module "{name}" {{ source = "./{name}" }}')
    (tmp_path / "main.tf").write_text("\n".join(calls))

    terraform.run(tmp_path, "init")
    assert json.loads(terraform.run(tmp_path, "validate", "-json"))["diagnostics"] == []
