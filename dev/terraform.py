"""Runs Terraform or OpenTofu, never against a real account."""

import json
import subprocess
from pathlib import Path
from typing import Any

from dev import tools
from dev.offline import NOWHERE, offline_environment


class TerraformError(Exception):
    pass


def environment(endpoint: str = NOWHERE) -> dict[str, str]:
    return offline_environment(endpoint) | tools.terraform().env | {"TF_IN_AUTOMATION": "1"}


def run(root: Path, *arguments: str, endpoint: str = NOWHERE) -> str:
    done = subprocess.run(
        [tools.terraform().path, arguments[0], "-no-color", *arguments[1:]],
        cwd=root,
        env=environment(endpoint),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise TerraformError(done.stdout + done.stderr)
    return done.stdout


def outputs(root: Path) -> dict[str, Any]:
    described = json.loads(run(root, "output", "-json"))
    return {name: output["value"] for name, output in described.items()}
