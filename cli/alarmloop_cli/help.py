"""How `--help` is laid out. It is the command's reference, so each text says all that it should.

A text is a one-line summary and some paragraphs, which are wrapped and shown above the options.
The rest, from the line "Examples:", is shown below them as it is written, within 80 columns.

Typer's plain help is used, since its boxed one prints <bool> after every flag. The classes here
give it the headings that only the boxed one has.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

if TYPE_CHECKING:
    from typer._click import Command, Context, HelpFormatter

_Row = tuple[str, str, str]  # A heading, a term under it, and the term's description.


def group(text: str, **settings: Any) -> typer.Typer:  # noqa: ANN401
    return typer.Typer(
        cls=_Group, no_args_is_help=True, rich_markup_mode=None, **_split(text), **settings
    )


def add_commands(app: typer.Typer, heading: str, **commands: Callable[..., None]) -> None:
    """Lists the commands under the heading, in this order. Each one's docstring is its text."""
    for name, command in commands.items():
        text = _split(command.__doc__ or "")
        app.command(name, cls=_Command, rich_help_panel=heading, **text)(command)


def _split(text: str) -> dict[str, Any]:
    above, examples, rest = inspect.cleandoc(text).partition("\nExamples:")
    return {"help": above, "epilog": examples + rest}


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: "Context") -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        _write_sections(_parameters(self, ctx), formatter)

    def format_epilog(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        formatter.write(self.epilog or "")


class _Group(TyperGroup):
    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        commands = [
            (_heading(command, "Commands"), name, (command.help or "").partition("\n")[0])
            for name, command in self.commands.items()
        ]
        _write_sections([*commands, *_parameters(self, ctx)], formatter)

    def format_epilog(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        formatter.write(self.epilog or "")


def _parameters(command: "Command", ctx: "Context") -> Iterator[_Row]:
    for parameter in command.get_params(ctx):
        if isinstance(parameter, TyperArgument):  # Its own record has a Python type in it.
            yield "Arguments", parameter.metavar or "", parameter.help or ""
        elif record := parameter.get_help_record(ctx):
            term, text = record
            # Typer puts parentheses around a default that is given in words.
            text = re.sub(r"\[default: \((.*)\)", r"[default: \1", text)
            yield _heading(parameter, "Options"), term, text


def _heading(entry: object, usual: str) -> str:
    heading = getattr(entry, "rich_help_panel", None)
    return heading if isinstance(heading, str) else usual


def _write_sections(rows: Iterable[_Row], formatter: "HelpFormatter") -> None:
    sections = defaultdict(list)
    for heading, term, text in sorted(rows, key=lambda row: row[0] != "Arguments"):
        sections[heading].append((term, text))
    for heading, section in sections.items():
        with formatter.section(heading):
            formatter.write_dl(section)
