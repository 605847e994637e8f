"""What SNS is given, its limits, and the ways in which every format writes text and times."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from alarmloop.durations import MINUTE, format_duration

MAX_SUBJECT_BYTES = 99
MAX_ATTRIBUTES = 10  # SQS takes no more.
_MAX_BYTES = 256 * 1024

Attributes = Mapping[str, str | int]


class Message(NamedTuple):
    subject: str
    body: str
    # SNS drops the attributes of a message that has a body for each protocol: use one or other.
    attributes: Mapping[str, str | int] = {}
    by_protocol: Mapping[str, str] = {}
    fifo_group: str = "alarmloop"
    fifo_id: str | None = None  # The same for a retry, so that a FIFO topic drops the copy.

    @property
    def payload(self) -> str:
        return (
            to_json({"default": self.body, **self.by_protocol}) if self.by_protocol else self.body
        )

    @property
    def fits(self) -> bool:
        """The limit is for all the bodies and attributes together."""
        return len((self.payload + to_json(self.attributes)).encode()) <= _MAX_BYTES - 1024


def to_json(document: object) -> str:
    """Returns text that UTF-8 can carry. A lone surrogate, from nested JSON, stays an escape."""
    return json.dumps(document, ensure_ascii=False).encode(errors="backslashreplace").decode()


def present(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def one_line(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def shorten(text: str, max_bytes: int) -> str:
    encoded = text.encode()
    if len(encoded) <= max_bytes:
        return text
    return encoded[: max(0, max_bytes - 3)].decode(errors="ignore") + "..."


def incident_name(name: str) -> str:
    """Returns it within the length of an alarm's name, and still unlike any other."""
    short = shorten(name, 240)
    return name if short == name else short + hashlib.sha256(name.encode()).hexdigest()[:12]


def roughly(seconds: float) -> str:
    return format_duration(seconds if seconds < 5 * MINUTE else round(seconds / MINUTE) * MINUTE)


def cloudwatch_time(moment: float) -> str:
    written = datetime.fromtimestamp(round(moment, 3), UTC).isoformat(timespec="milliseconds")
    return written.replace("+00:00", "+0000")


def utc_time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"
