"""Runs fmt, tflint and Checkov over the Terraform. --fix only formats."""

import subprocess
import sys
from pathlib import Path

from dev import tools
from dev.offline import offline_environment

FOLDERS = ["modules", "examples"]


def _passes(program: tools.Program, *arguments: str) -> bool:
    environment = offline_environment() | program.env
    command = [str(program.path), *arguments]
    return subprocess.run(command, cwd=tools.ROOT, env=environment, check=False).returncode == 0


def _modules() -> set[Path]:
    files = (file for folder in FOLDERS for file in (tools.ROOT / folder).rglob("versions.tf"))
    return {file.parent.relative_to(tools.ROOT) for file in files if ".terraform" not in file.parts}


def main() -> None:
    mode = [] if "--fix" in sys.argv else ["-check", "-diff"]
    results = [_passes(tools.terraform(), "fmt", *mode, "-recursive", *FOLDERS, "tests")]
    if mode:
        # Not --recursive, with which tflint runs its own binary again, past qemu.
        config = f"--config={tools.ROOT / '.tflint.hcl'}"
        results += [
            _passes(tools.tflint(), f"--chdir={module}", config) for module in sorted(_modules())
        ]
        no_update_check = {"CKV_SKIP_PACKAGE_UPDATE_CHECK": "true"}
        checkov = tools.Program(tools.isolated("checkov") / "checkov", no_update_check)
        results.append(_passes(checkov, "--config-file", ".checkov.yaml"))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
