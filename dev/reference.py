"""Writes each public module's input and output tables into its README. --check only compares."""

import re
import sys
from pathlib import Path

from dev.tools import ROOT

_TABLES = re.compile(r"(?<=<!-- reference -->\n).*(?=<!-- /reference -->)", re.DOTALL)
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
    variables = blocks(module, "variable")
    long_types = {
        name: variable["type"]
        for name, variable in variables.items()
        if len(variable["type"]) > _LONGEST_INLINE_TYPE
    }
    lines = ["## Inputs", "", "| Name | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, variable in sorted(variables.items(), key=lambda item: "default" in item[1]):
        kind = f"[below](#{name})" if name in long_types else _code(variable["type"])
        default = _code(variable["default"]) if "default" in variable else "required"
        lines.append(f"| `{name}` | {kind} | {default} | {_prose(variable['description'])} |")
    for name, kind in long_types.items():
        lines += ["", f"### {name}", "", "```terraform", kind, "```"]
    lines += ["", "## Outputs", "", "| Name | Meaning |", "|---|---|"]
    for name, output in blocks(module, "output").items():
        lines.append(f"| `{name}` | {_prose(output['description'])} |")
    return "\n".join(lines) + "\n"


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
