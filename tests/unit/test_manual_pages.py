"""Every page's links lead somewhere, and its commands exist."""

import re
import tomllib

import pytest
from typer.main import get_command

from alarmloop_cli.main import app
from dev.tools import ROOT
from tests.support.manual import DOCS, PAGES, fenced, transcript

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_each_command_exists_with_its_options(page):
    code = re.findall(r"`(.+?)`", prose(page)) + fenced(page.read_text(), "sh")
    lines = re.findall(r"(?:^|[('])alarmloop ([a-z-][^#|\n]*)", "\n".join(code), re.M)
    for line in lines + [words for words, _ in transcript(page.read_text())]:
        command, words = get_command(app), line.split()
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        options = {name for option in command.params for name in option.opts} | {"--help"}
        assert {word for word in words if word.startswith("--")} <= options, line


def test_the_manual_pins_the_current_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    assert set(re.findall(r"\bv(\d+\.\d+\.\d+)", (DOCS / "versions.md").read_text())) == {version}
