"""The CPU time of a whole cold start: Python, the imports, and the clients for the first job.

Lambda cannot write bytecode beside the zip's source, so ours is compiled on every cold start.
Lambda's own time to start a sandbox is left out, and under 1,769 MB it gives less than a core.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dev.bench.report import Figure, report
from dev.offline import offline_environment
from dev.tools import ROOT

RUNS = 11
# What a first notification, a tick behind a load balancer, and a view of the page call.
CLIENTS = {
    "reminder": ["cloudwatch", "dynamodb", "resourcegroupstaggingapi", "sns", "sqs"],
    "scaler": ["cloudwatch", "dynamodb", "ec2", "elbv2"],
    "ackpage": ["dynamodb"],
}
STAGES = ("Python and boto3", "alarmloop", "clients")

_COLD_START = """
import time, boto3
done = [time.process_time()]
import alarmloop.{package}.handler
done.append(time.process_time())
for service in {services}:
    alarmloop.aws.client(service)
print([*done, time.process_time()])
"""


def _milliseconds(package: str, task_root: str) -> list[float]:
    """Returns the time of each stage."""
    program = _COLD_START.format(package=package, services=CLIENTS[package])
    command = [sys.executable, "-B", "-c", program]
    done = json.loads(subprocess.check_output(command, cwd=task_root, env=offline_environment()))
    return [1000 * (end - start) for start, end in zip([0, *done], done, strict=False)]


def main() -> None:
    figures = []
    with tempfile.TemporaryDirectory() as task_root:
        source_only = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            ROOT / "lambda_src", Path(task_root), ignore=source_only, dirs_exist_ok=True
        )
        for package in CLIENTS:
            best = min((_milliseconds(package, task_root) for _ in range(RUNS)), key=sum)
            parts = ", ".join(f"{name} {ms:.0f}" for name, ms in zip(STAGES, best, strict=True))
            figures.append(Figure(package, f"{sum(best):.0f} ms ({parts})"))
    report(f"Cold start on a whole core, best of {RUNS}", figures)


if __name__ == "__main__":
    main()
