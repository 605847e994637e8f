"""`--help` is the command's reference, so it must be readable, and true."""

import re
import shlex
from dataclasses import fields

import boto3
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from alarmloop.scaler.core.fleet.model import Phase
from alarmloop_cli.main import app
from alarmloop_cli.reminder_replay.settings import SETTABLE
from alarmloop_cli.replay.figures import Figures
from alarmloop_cli.replay.options import SETTINGS


def walk(command, path="alarmloop"):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from walk(child, f"{path} {name}")


COMMANDS = dict(walk(get_command(app)))


def run(line):
    # In a terminal of 80 columns, Click wraps at 78.
    return CliRunner().invoke(app, shlex.split(line)[1:], prog_name="alarmloop", terminal_width=78)


def help_of(path):
    result = run(f"{path} --help")
    assert result.exit_code == 0
    return result.output


def section(text, heading):
    return re.search(rf"^{heading}:\n((?:  .*\n)+)", text, re.MULTILINE)[1]


@pytest.mark.parametrize("path", COMMANDS)
def test_it_reads_well_at_80_columns(path):
    text = help_of(path)

    assert [line for line in text.splitlines() if len(line) > 80] == []
    assert not re.findall(r"<[a-z].*>|\[\[|\{[A-Za-z]+\}|default: \(", text)
    assert not re.findall(r"(?:--|`)[\w -]*-$", text, re.MULTILINE), "a name is cut in two"
    assert all(parameter.help for parameter in COMMANDS[path].params)
    for name, child in getattr(COMMANDS[path], "commands", {}).items():
        summary = " ".join(child.help.split("\n\n")[0].split())
        assert re.search(rf"^  {name} +{re.escape(summary)}$", text, re.MULTILINE)


@pytest.mark.parametrize("path", COMMANDS)
def test_each_example_is_accepted_as_far_as_its_file_or_aws(path, monkeypatch, tmp_path):
    def connect(**_):
        raise RuntimeError("reached AWS")

    monkeypatch.setattr(boto3, "Session", connect)
    monkeypatch.chdir(tmp_path)
    for example in section(help_of(path), "Examples").splitlines():
        assert example.startswith(f"  {path}")
        result = run(example)
        stopped = re.search("reached AWS|No such file", str(result.exception))
        assert result.exit_code == 0 or stopped, (example, result.exception)


def test_the_file_in_the_help_of_score_has_a_score(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fleet.yaml").write_text(section(help_of("alarmloop scaler score"), "A file"))

    assert "Score 0.927: hold" in run("alarmloop scaler score fleet.yaml").output


@pytest.mark.parametrize(
    ("path", "heading", "names"),
    [
        ("reminder replay", "Settings for --set", SETTABLE),
        ("scaler replay", "Settings for --set and --try", SETTINGS),
        (
            "scaler replay",
            "Figures",
            [key.name.removesuffix("_percent") for key in fields(Figures)],
        ),
        ("scaler status", "Phases of an instance", [phase.value for phase in Phase]),
    ],
)
def test_a_list_names_all_that_the_code_has(path, heading, names):
    listed = section(help_of(f"alarmloop {path}"), heading)

    assert set(names) <= set(re.findall(r"\w+(?:\.\w+)?", listed))
