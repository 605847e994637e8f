"""What the page's buttons mean."""

from collections.abc import Mapping
from typing import NamedTuple

from alarmloop.durations import HOUR
from alarmloop.reminder.core.answers import LONGEST_NOTE, Answer, Verb

SNOOZES = {"1h": HOUR, "4h": 4 * HOUR, "24h": 24 * HOUR}
LONGEST_NAME = 80


class FormError(Exception):
    pass


class Form(NamedTuple):
    choice: str = ""
    who: str = ""
    note: str = ""
    seen_at: float = 0  # The page that was pressed showed the answers up to this time.

    def answer(self, episode: str, now: float) -> Answer:
        # Anyone who holds the link can type any name, so the record says where it came from.
        by = f"{self.who or 'someone'} (by link)"
        if self.choice in SNOOZES:
            until = now + SNOOZES[self.choice]
            return Answer(episode, Verb.SNOOZE, now, by, until, self.note or None)
        return Answer(episode, Verb(self.choice), now, by, None, self.note or None)


def read(fields: Mapping[str, str], choices: tuple[str, ...]) -> Form:
    who, note = (" ".join(fields.get(field, "").split()) for field in ("who", "note"))
    if len(who) > LONGEST_NAME or len(note) > LONGEST_NOTE:
        raise FormError(f"A name can have {LONGEST_NAME} characters, and a note {LONGEST_NOTE}.")
    try:
        seen_at = float(fields.get("seen_at", 0))
    except ValueError:
        raise FormError("Open the link again.") from None
    if fields.get("choice") not in choices:
        raise FormError("Go back, and press one of the buttons.")
    return Form(fields["choice"], who, note, seen_at)
