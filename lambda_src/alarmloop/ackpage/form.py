"""What a press means, for one alarm or for many, and what is kept if it cannot be recorded."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple, Self

from alarmloop.durations import HOUR, MINUTE
from alarmloop.reminder.core.ack_page import AnswerItem
from alarmloop.reminder.core.answers import LONGEST_NOTE, Answer, Verb

SNOOZES = {"1h": HOUR, "4h": 4 * HOUR, "24h": 24 * HOUR}
LONGEST_NAME = 80
_SECOND_TAP_WITHIN = MINUTE


class Problem(StrEnum):
    CHANGED = "changed"
    NONE_TICKED = "none-ticked"
    BAD_FORM = "bad-form"
    TOO_MANY = "too-many"
    FAILED = "failed"


class Draft(NamedTuple):
    """A press that was not recorded. It travels in the address, as the page can store nothing."""

    problem: str = ""
    who: str = ""
    note: str = ""
    alarms: tuple[int, ...] = ()  # By their positions among the link's alarms.

    @classmethod
    def read(cls, fields: Mapping[str, str]) -> Self:
        alarms = tuple(map(int, re.findall("[0-9]{1,4}", fields.get("alarms", ""))))
        who, note = _typed(fields)
        return cls(fields.get("problem", ""), who[:LONGEST_NAME], note[:LONGEST_NOTE], alarms)

    @property
    def query(self) -> dict[str, str]:
        return self._asdict() | {"alarms": ".".join(map(str, self.alarms))}


def version(item: AnswerItem) -> str:
    """Returns what a page sends back with each alarm, to say how much it knew of that alarm."""
    return f"{item.answers.latest_at} {item.episode}"


def ticked(fields: Mapping[str, str]) -> dict[int, str]:
    """Returns the version of each alarm that the press is for, by its position."""
    names = (re.fullmatch("alarm-([0-9]{1,4})", name) for name in fields)
    return {int(name[1]): fields[name[0]] for name in names if name}


def answer(fields: Mapping[str, str], now: float) -> Answer | None:
    """Returns None for a form that no browser would send."""
    choice, (who, note) = fields.get("choice", ""), _typed(fields)
    if len(who) > LONGEST_NAME or len(note) > LONGEST_NOTE:
        return None
    # Anyone who holds the link can type any name, so the record says where it came from.
    by = f"{who or 'someone'} (by link)"
    if choice in SNOOZES:
        return Answer("", Verb.SNOOZE, now, by, now + SNOOZES[choice], note or None)
    if choice in (Verb.ACK, Verb.RESUME):
        return Answer("", Verb(choice), now, by, None, note or None)
    return None


def applies(new: Answer, item: AnswerItem, seen: str) -> bool:
    """Returns whether its page showed every answer and, for an acknowledgement, this episode."""
    answered_at, _, episode = seen.partition(" ")
    is_its_episode = new.verb is not Verb.ACK or episode == item.episode != ""
    return bool(item.shown) and is_its_episode and answered_at == str(item.answers.latest_at)


def is_second_tap(new: Answer, item: AnswerItem) -> bool:
    """Returns whether the same answer has just been recorded."""

    def meaning(said: Answer) -> tuple[object, ...]:
        return said.verb, said.by, said.note, said.until and round((said.until - said.at) / HOUR)

    return any(
        meaning(last) == meaning(new)
        and last.episode == item.episode
        and new.at - last.at < _SECOND_TAP_WITHIN
        for last in item.answers.given[-1:]
    )


def _typed(fields: Mapping[str, str]) -> list[str]:
    return [" ".join(fields.get(field, "").split()) for field in ("who", "note")]
