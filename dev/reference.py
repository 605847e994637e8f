"""Writes each public module's input and output tables into its README. --check only compares.

The inputs keep the order of variables.tf, where a `## Title` comment begins a group. Comment lines
directly below the title introduce the group.
"""

import re
import sys
from pathlib import Path

from dev.tools import ROOT

_TABLES = re.compile(r"(?<=<!-- reference -->\n).*(?=<!-- /reference -->)", re.DOTALL)
_HEADING = re.compile(r"## (?P<title>.*)\n(?P<introduction>(?:# .*\n)*)")
_LONGEST_INLINE_TYPE = 40


def blocks(module: Path, kind: str) -> dict[str, dict[str, str]]:
    """Each block's arguments, as written. It goes by the indentation of `terraform fmt`."""
    source = "\n".join(file.read_text() for file in sorted(module.glob("*.tf")))
    found = re.findall(rf'^{kind} "(\w+)" {{\n(.*?)^}}', source, re.DOTALL | re.MULTILINE)
    argument = r"^  (\w+) += (.*(?:\n(?:    .*|  [\])}].*|  EOT|(?=\n    )))*)"
    return {
        name: {
            key: value.replace("\n  ", "\n")
            for key, value in re.findall(argument, body, re.MULTILINE)
        }
        for name, body in found
    }


def reference(module: Path) -> str:
    variables, lines = blocks(module, "variable"), []
    for section in re.split(r"(?m)^(?=## )", (module / "variables.tf").read_text()):
        if heading := _HEADING.match(section):
            introduction = " ".join(re.findall("# (.*)", heading["introduction"]))
            lines += ["", f"### {heading['title']}", *(["", introduction] if introduction else [])]
        if names := re.findall(r'(?m)^variable "(\w+)"', section):
            lines += _inputs({name: variables[name] for name in names})
    lines += ["", "## Outputs", "", "| Name | Meaning |", "|---|---|"]
    for name, output in blocks(module, "output").items():
        lines.append(f"| `{name}` | {_prose(output['description'])} |")
    return "\n".join(lines) + "\n"


def _inputs(variables: dict[str, dict[str, str]]) -> list[str]:
    """Returns a table, and below it each type that is too long for a cell, with its comments."""
    rows, long_types = [], []
    for name, variable in variables.items():
        kind = _code(variable["type"])
        if len(variable["type"]) > _LONGEST_INLINE_TYPE:
            kind = f"[below](#{name})"
            long_types += ["", f"#### {name}", "", "```terraform", variable["type"], "```"]
        default = _code(variable["default"]) if "default" in variable else "required"
        rows.append(f"| `{name}` | {kind} | {default} | {_prose(variable['description'])} |")
    return ["", "| Name | Type | Default | Meaning |", "|---|---|---|---|", *rows, *long_types]


def _code(source: str) -> str:
    return f"`{' '.join(source.split())}`"


def _prose(literal: str) -> str:
    text = re.sub(r'\A(?:"|<<-?EOT)|(?:"|EOT)\Z', "", literal).replace('\\"', '"')
    return " ".join(text.split()).replace("|", "\\|")


def refreshed(readme: Path) -> str:
    text, places = _TABLES.subn(lambda _: reference(readme.parent), readme.read_text())
    if not places:
        sys.exit(f"{readme.relative_to(ROOT)} lacks the <!-- reference --> markers")
    return text


def main() -> None:
    for readme in sorted(ROOT.glob("modules/*/README.md")):
        text = refreshed(readme)
        if "--check" not in sys.argv:
            readme.write_text(text)
        elif text != readme.read_text():
            sys.exit(f"{readme.relative_to(ROOT)} is stale: run `make format`")


if __name__ == "__main__":
    main()
