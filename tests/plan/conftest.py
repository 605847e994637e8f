"""Plans a module's settings without the AWS provider, which takes a minute to start on Arm.

Each helper takes many cases at once, as {label: variables}, since one plan serves them all.
Whatever needs the provider asserts on `plan`, which is made once.
"""

import json
import re
import shutil

import pytest

from dev import terraform
from dev.tools import ROOT
from tests.support.plan import Plan, plan_company

NEED_NO_PROVIDER = ["variables.tf", "settings.tf", "checks.tf"]


class Planner:
    def __init__(self, folders):
        self._folders = folders

    def refusals(self, module, cases, **options):
        """{label: the errors' text}, which is empty for a case that plans.

        Each line begins with the file that its error points at: "caller" for the module's caller.
        """
        root = self._root(module, cases, **options)
        try:
            terraform.run(root, "plan", "-json")
            lines = []
        except terraform.TerraformError as error:
            lines = [json.loads(line) for line in str(error).splitlines() if line.startswith("{")]
        found = dict.fromkeys(cases, "")
        for diagnostic in (line["diagnostic"] for line in lines if line["@level"] == "error"):
            # Each case has its own copy of the modules, so the file in an error names its case.
            number = re.search(r"case_(\d+)", json.dumps(diagnostic))
            assert number, diagnostic
            label = list(cases)[int(number[1])]
            file = re.sub(r"^case_\d+\.tf\.json$", "caller", diagnostic["range"]["filename"])
            for line in f"{diagnostic['summary']}: {diagnostic['detail']}".splitlines():
                found[label] += f"{file}: {line}\n"
        return found

    def values(self, module, cases, expression, **options):
        """{label: the value of `expression` inside the module}, such as "local.settings"."""
        root = self._root(module, cases, expression=expression, **options)
        terraform.run(root, "plan", "-out=plan")
        planned = json.loads(terraform.run(root, "show", "-json", "plan"))["planned_values"]
        return {
            label: json.loads(planned["outputs"][f"case_{number}"]["value"])
            for number, label in enumerate(cases)
        }

    def _root(self, module, cases, *, expression="null", keep=None, stubs="", files=None):
        """An initialised root that calls a copy of the module for each case.

        `keep` names the module's .tf files to plan, and `stubs` stand in for the others.
        `files` are written beside the root.
        """
        root = self._folders.mktemp("plan")
        keep = keep or (None if module.startswith("internal/") else NEED_NO_PROVIDER)
        for name, content in (files or {}).items():
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for number, variables in enumerate(cases.values()):
            case = f"case_{number}"
            shutil.copytree(ROOT / "modules", root / case / "modules")
            (root / case / "lambda_src").symlink_to(ROOT / "lambda_src")
            copy = root / case / "modules" / module
            for file in copy.glob("*.tf"):
                if keep and file.name not in keep:
                    file.unlink()
            probe = f'output "probe" {{ value = jsonencode({expression}) }}'
            (copy / "probe.tf").write_text(f"{stubs}\n{probe}")
            blocks = {
                "module": {case: {"source": f"./{case}/modules/{module}", **variables}},
                "output": {case: {"value": f"${{module.{case}.probe}}"}},
            }
            (root / f"{case}.tf.json").write_text(json.dumps(blocks))
        terraform.run(root, "init")
        return root


@pytest.fixture(scope="session")
def planner(tmp_path_factory):
    return Planner(tmp_path_factory)


@pytest.fixture(scope="session")
def plan(tmp_path_factory):
    return Plan(plan_company(tmp_path_factory.mktemp("company")))
