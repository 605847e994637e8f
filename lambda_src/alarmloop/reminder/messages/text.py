"""The `text` format, which email and SMS subscribers also get from `auto` and `cloudwatch`."""

import unicodedata
from collections.abc import Iterator

from alarmloop.reminder.messages.message import one_line
from alarmloop.reminder.messages.prose import Prose, lines_of

_ONE_SMS = 140


def email(prose: Prose) -> str:
    description = lines_of(prose.description or "")
    actions = {**prose.links, "To stop these reminders": prose.ack_command}
    paragraphs = [
        [prose.headline.written(), prose.outlook],
        map(one_line, prose.notes),
        [listing(prose)],
        ["Description:", *description] if description else [],
        [f"{label}: {one_line(text)}" for label, text in prose.facts.items()],
        [f"{label}: {text}" for label, text in actions.items() if text],
    ]
    return "\n\n".join(filter(None, map("\n".join, paragraphs)))


def listing(prose: Prose) -> str:
    return "\n".join(_list_lines(prose)).strip()


def _list_lines(prose: Prose) -> Iterator[str]:
    for heading, items in prose.lists.items():
        yield f"\n{heading}:"
        for item in items:
            yield one_line(f"- {item.name} ({item.detail})" if item.detail else f"- {item.name}")
            yield from (f"    {line}" for line in lines_of(item.more))
    yield prose.unlisted


def sms(prose: Prose) -> str:
    """Returns ASCII, since one other character would cut a part to 70."""
    headline = prose.headline
    plain = headline._replace(
        name=_ascii(headline.name), progress=_ascii(headline.progress), quote=""
    )
    news = plain.written(_ONE_SMS)
    # Part of a command is of no use, and a link never fits.
    whole = f"{news}. Stop: {prose.ack_command}"
    return whole if prose.ack_command and whole.isascii() and len(whole) <= _ONE_SMS else news


def _ascii(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", one_line(text))
    letters = "".join(character for character in decomposed if not unicodedata.combining(character))
    return letters.encode("ascii", "replace").decode()
