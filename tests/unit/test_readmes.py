"""What the modules' READMEs say by hand, held against the code."""

import re

import pytest

from dev.reference import blocks
from dev.tools import ROOT

MODULES = sorted(path.parent for path in ROOT.glob("modules/*/README.md"))
each_module = pytest.mark.parametrize("module", MODULES, ids=lambda path: path.name)


def with_its_parts(module, repeated=False):
    """Yields each module that it calls, and itself, with whether a call has count or for_each."""
    yield module, repeated
    for call in blocks(module, "module").values():
        part = (module / call["source"].strip('"')).resolve()
        yield from with_its_parts(part, repeated or may_be_absent(call))


def may_be_absent(block):
    return "count" in block or "for_each" in block


def table(module, heading):
    section = (module / "README.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return [row.split(" | ") for row in re.findall(r"(?m)^\| (.*) \|$", section)[1:]]


@each_module
def test_it_lists_what_it_creates(module):
    created, always = set(), set()
    for part, repeated in with_its_parts(module):
        source = "".join(file.read_text() for file in part.glob("*.tf"))
        for kind in re.findall(r'(?m)^resource "(aws_\w+)"', source):
            created.add(kind)
            resources = blocks(part, f'resource "{kind}"').values()
            if not repeated and not all(map(may_be_absent, resources)):
                always.add(kind)

    rows = [
        (when, set(re.findall(r"aws_\w+", kinds)))
        for when, _, kinds in table(module, "What it creates")
    ]
    assert set().union(*(kinds for _, kinds in rows)) == created
    assert set().union(*(kinds for when, kinds in rows if when == "Always")) >= always
    settings = {name for when, _ in rows for name in re.findall(r"`(\w+)", when)}
    assert settings <= blocks(module, "variable").keys()


@each_module
def test_it_requires_the_highest_version_that_any_part_does(module):
    text = "".join((part / "versions.tf").read_text() for part, _ in with_its_parts(module))
    floors = re.findall(r'source += "(.*)"\s+version = ">= (.*?)"', text)
    floors += re.findall(r'(required_version) = ">= (.*?)"', text)
    highest = dict(sorted(floors, key=lambda floor: [*map(int, floor[1].split("."))]))
    highest["Terraform or OpenTofu"] = highest.pop("required_version")

    listed = {name.strip("`"): version for name, version in table(module, "Requirements")}
    assert listed == {name: f"{version} or later" for name, version in highest.items()}
