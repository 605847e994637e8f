"""The manual's pages, and the commands and output that they show."""

import doctest
import re

from dev.tools import ROOT

DOCS = ROOT / "docs"
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/*.md", "modules/*/README.md", "examples/**/README.md")
    for page in ROOT.glob(pattern)
    if ".terraform" not in page.parts
)


def fenced(text, *languages):
    return re.findall(rf"^ *```(?:{'|'.join(languages)})\n(.*?)^ *```", text, re.S | re.M)


def transcript(text):
    """Returns each command of the `console` blocks, with the output that is shown for it."""
    console = "".join(fenced(text, "console"))
    return re.findall(r"^\$ alarmloop (.*)\n((?:(?!\$ ).*\n)*)", console, re.M)


def shows(shown, output):
    """In what is shown, `...` stands for any text."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, output, flags)
