"""What a message says to people, before it is laid out for email, SMS or chat."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from alarmloop.reminder.messages.message import MAX_SUBJECT_BYTES, one_line, shorten


class Headline(NamedTuple):
    state: str
    name: str
    place: str = ""
    progress: str = ""
    quote: str = '"'  # Around a name that is an alarm's.

    def written(self, max_bytes: int = 2000) -> str:
        """Returns it as one line. Only the name is shortened, as long as that is enough."""
        start = f"{self.state}: {self.quote}"
        end = self.quote + (self.place and f" in {self.place}")
        end += self.progress and f" ({one_line(self.progress)})"
        room = max_bytes - len((start + end).encode())
        return shorten(start + shorten(one_line(self.name), room) + end, max_bytes)

    @property
    def subject(self) -> str:
        """SNS's limit is counted in bytes, its strictest reading."""
        return self.written(MAX_SUBJECT_BYTES)


class Item(NamedTuple):
    """One alarm in a list."""

    name: str
    detail: str = ""
    more: str = ""  # Further lines, for where there is room.


class Prose(NamedTuple):
    kind: str
    headline: Headline
    outlook: str  # What happens next. Our own words, where everything else may hold a user's.
    notes: Sequence[str] = ()
    lists: Mapping[str, Sequence[Item]] = {}
    unlisted: str = ""  # Says how many the lists leave out.
    description: str | None = None
    facts: Mapping[str, str] = {}
    console_link: str | None = None
    ack_link: str | None = None
    ack_command: str | None = None
    thread: str | None = None
    alarm_arn: str | None = None

    @property
    def links(self) -> dict[str, str]:
        links = {"Open the alarm": self.console_link, "Acknowledge or snooze": self.ack_link}
        return {label: link for label, link in links.items() if link}


def tag_list(tags: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{key}={value}" if value else f"no {key}" for key, value in tags)


def lines_of(text: str) -> list[str]:
    return [one_line(line).rstrip() for line in text.strip().splitlines()]
