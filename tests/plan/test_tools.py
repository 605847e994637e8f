"""What set-up does on an Arm machine that has apt-get and micromamba, and none of the tools."""

import pytest

from dev import tools


@pytest.fixture
def commands(monkeypatch, tmp_path):
    """The commands that set-up would have run."""
    commands = []
    monkeypatch.delenv("ALARMLOOP_TERRAFORM", raising=False)
    monkeypatch.setattr(tools, "ROOT", tmp_path)
    monkeypatch.setitem(tools.CONDA_SETS, "current", tools.CondaSet(tmp_path / ".tools", {}))
    monkeypatch.setattr(tools, "_run", lambda *command: commands.append(command))
    monkeypatch.setattr("shutil.which", lambda name: name in ("apt-get", "micromamba") or None)
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setattr("os.geteuid", lambda: 0)
    return commands


@pytest.mark.parametrize("tool", ["terraform", "tflint", "chromium"])
def test_a_test_that_lacks_a_tool_installs_nothing_and_says_what_to_run(commands, tool):
    with pytest.raises(SystemExit, match=f"make tool-{tool}"):
        getattr(tools, tool)()
    assert commands == []


@pytest.mark.parametrize(
    ("tool", "package"), [("terraform", "qemu-user-static"), ("chromium", "chromium")]
)
def test_set_up_names_each_system_package_that_it_installs(commands, capsys, tool, package):
    tools.install(tool)
    assert any(command[:2] == ("apt-get", "install") and package in command for command in commands)
    announcement = capsys.readouterr().out.splitlines()[0]
    assert package in announcement
    assert "because" in announcement
