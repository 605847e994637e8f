"""A cold import of each handler, against boto3 alone.

Lambda cannot write bytecode beside the zip's source, so ours is compiled on every cold start.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dev.bench.report import Figure, report
from dev.offline import offline_environment
from dev.tools import ROOT

RUNS = 21
TARGET = 1.3
HANDLERS = [f"alarmloop.{package}.handler" for package in ("reminder", "scaler", "ackpage")]


def _import_seconds(module: str, task_root: str) -> float:
    timed = f"import time; t = time.process_time(); import {module}; print(time.process_time() - t)"
    command = [sys.executable, "-B", "-c", timed]
    return float(subprocess.check_output(command, cwd=task_root, env=offline_environment()))


def main() -> None:
    with tempfile.TemporaryDirectory() as task_root:
        source_only = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            ROOT / "lambda_src", Path(task_root), ignore=source_only, dirs_exist_ok=True
        )
        # In turn, so that a busy spell on the machine slows all alike.
        rounds = [
            [_import_seconds(one, task_root) for one in ["boto3", *HANDLERS]] for _ in range(RUNS)
        ]
    boto3, *handlers = map(min, zip(*rounds, strict=True))
    figures = [
        Figure(name, f"{seconds / boto3:.2f}x", f"at most {TARGET}x", seconds / boto3 <= TARGET)
        for name, seconds in zip(HANDLERS, handlers, strict=True)
    ]
    report(
        f"Cold import, best of {RUNS}", [Figure("boto3 alone", f"{boto3 * 1000:.0f} ms"), *figures]
    )


if __name__ == "__main__":
    main()
