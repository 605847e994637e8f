"""The options that pick alarms: --prefix, --tag, --account and --all."""

import re
from collections.abc import Sequence
from typing import Annotated

import typer

from alarmloop import records
from alarmloop.records import Json
from alarmloop.reminder.core.selectors import Selector, Tags
from alarmloop_cli.errors import UserError
from alarmloop_cli.reminder.shared import alarms
from alarmloop_cli.tags import tag_pairs

_PANEL = "Which alarms"
PrefixOption = Annotated[
    list[str] | None,
    typer.Option(
        "--prefix",
        metavar="TEXT",
        help="Alarms whose names begin with this. Repeat it for more. Letter case counts, and * is "
        "not a wildcard.",
        rich_help_panel=_PANEL,
    ),
]
TagOption = Annotated[
    list[str] | None,
    typer.Option(
        "--tag",
        metavar="KEY=VALUE",
        help="Only alarms with this tag. Repeat it to require more.",
        rich_help_panel=_PANEL,
    ),
]
AccountOption = Annotated[
    list[str] | None,
    typer.Option(
        "--account",
        metavar="ID",
        help="Only alarms in this account. Repeat it for more.",
        rich_help_panel=_PANEL,
    ),
]
AllOption = Annotated[bool, typer.Option("--all", help="Every alarm.", rich_help_panel=_PANEL)]


def selector(
    prefixes: Sequence[str] | None,
    tags: Sequence[str] | None,
    accounts: Sequence[str] | None,
    names: Sequence[str] | None = None,
) -> Json:
    """Returns the selector as the function takes it. It is empty if nothing was given."""
    if not all(prefix.strip() for prefix in prefixes or ()):
        raise UserError("--prefix is empty; for every alarm, give --all")
    parts = {
        # A pasted name often has a stray space, but a real one may have it too.
        "names": sorted({form for name in names or () for form in (name, name.strip())}),
        "prefixes": list(prefixes or ()),
        "tags": tag_pairs(tags or ()),
        "accounts": [_account(text) for text in accounts or ()],
    }
    return {name: part for name, part in parts.items() if part}


class Choice:
    """Picks among past episodes, by the tags that their alarms had then."""

    def __init__(self, given: Json, names: Sequence[str] | None) -> None:
        self.selector = records.build(Selector, given)
        # With a prefix as the alternative to a name, every alarm has to be read.
        self.only = [] if self.selector.prefixes else list(dict.fromkeys(names or ()))
        self._unknown: set[str] = set()

    def picks(self, arn: str, tags: Tags | None) -> bool:
        chosen = self.selector
        if arn in chosen.names:
            chosen = chosen._replace(names=frozenset(), prefixes=())
        if (verdict := chosen.matches(arn, tags)) is None:
            self._unknown.add(arn)
        return bool(verdict)

    @property
    def warning(self) -> str | None:
        """It counts the alarms that `picks` could not judge."""
        if not self._unknown:
            return None
        return f"--tag leaves out {alarms(len(self._unknown))} whose tags are not on record."


def _account(text: str) -> str:
    digits = re.sub(r"[\s-]", "", text)  # The console writes 1234-5678-9012.
    if not re.fullmatch("[0-9]{12}", digits):
        raise UserError(f"--account takes an id of 12 digits, not {text!r}")
    return digits
