"""The command, installed outside the checkout as a user would."""

import json
import subprocess
import sys

import pytest

from dev.offline import offline_environment
from tests.support.install import snapshot_repository


def sh(*command, cwd, **variables):
    environment = offline_environment() | variables
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    snapshot_repository(home / "repository")
    sh(sys.executable, "-m", "venv", "venv", cwd=home)
    return home


@pytest.mark.parametrize("source", ["git", "wheel"])
def test_the_command_installs_and_runs(home, source):
    target = f"git+file://{home}/repository"
    if source == "wheel":
        sh("venv/bin/pip", "wheel", "--no-deps", "./repository", cwd=home)
        (target,) = home.glob("alarmloop-*.whl")
    sh("venv/bin/pip", "uninstall", "--yes", "alarmloop", cwd=home)
    sh("venv/bin/pip", "install", "--no-compile", target, cwd=home)

    # This needs a built-in alarm file, so it shows that data files are packaged.
    fleet = {
        "slots": {"00": "internal:ec2.scaleup.alarm-cpu-gt-50pc.yaml,BaselineThreshold=0"},
        "serving_instances": 1,
        "alarms": [{"slot": "00", "instance": "i-1", "state": "OK", "value": 40}],
    }
    (home / "fleet.json").write_text(json.dumps(fleet))
    scored = sh("venv/bin/alarmloop", "scaler", "score", "fleet.json", "--json", cwd=home)
    assert json.loads(scored)["score"] == pytest.approx(0.8)

    words = {"COMP_WORDS": "alarmloop reminder sn", "COMP_CWORD": "2"}
    completed = sh("venv/bin/alarmloop", cwd=home, _ALARMLOOP_COMPLETE="complete_bash", **words)
    assert completed.split() == ["snooze"]
