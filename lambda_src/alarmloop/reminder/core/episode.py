"""What the ledger holds about one stay of one alarm in ALARM."""

from enum import StrEnum
from typing import NamedTuple, Self

from alarmloop.reminder.core.alarm import Definition, State, Transition

# A timer that has not been heard from this long after its time is taken to be lost.
TIMER_SLACK = 120
LONGEST_NOTE = 500  # On an answer, whether it comes from the command or the page.


class Verb(StrEnum):
    ACK = "ack"
    SNOOZE = "snooze"
    RESUME = "resume"


class Answer(NamedTuple):
    """A person's response to an episode."""

    episode: str
    verb: Verb
    at: float
    by: str
    until: float | None = None
    note: str | None = None


class Stream(NamedTuple):
    """The episode as one topic has heard it. Each counts alone, so none can hold up another."""

    topic: str
    format: str
    sent: int = 0
    last_sent_at: float | None = None
    anchor: float | None = None  # When the last send was due, so that lateness does not add up.
    owed: bool = False  # The entry itself is still to be announced, even if the alarm has cleared.
    awaits_ok: bool = False
    in_flight: bool = False  # Claimed but not recorded: seen later, it means a crash.
    not_before: float = 0
    held_by_cap: int = 0  # The cap that put it off, if one did. Another cap lets it ask again.
    failing_since: float | None = None
    error: str | None = None


class Task(NamedTuple):
    """Something that is done once for an episode, and tried again if it fails."""

    id: str | None = None
    status: str | None = None
    error: str | None = None
    attempts: int = 0
    not_before: float = 0
    finished: bool = False


class Timer(NamedTuple):
    engine: str
    id: str  # Of the queue message or the execution.
    at: float
    started_at: float

    def covers(self, engine: str, wake_at: float, now: float) -> bool:
        """An early timer will do, since it is set again when it rings."""
        return self.engine == engine and now - TIMER_SLACK <= self.at <= max(wake_at, now) + 1


class Summary(NamedTuple):
    """An episode as the history keeps it."""

    id: str
    arn: str
    started_at: float
    sent: int
    ended_at: float | None = None
    outcome: State | None = None
    acknowledged_at: float | None = None
    acknowledged_by: str | None = None


class Episode(NamedTuple):
    id: str
    arn: str
    secret: str  # Signs its acknowledge links.
    started_at: float
    entry: Transition  # The latest, where a flap window has joined several.
    definition: Definition
    tags: dict[str, str] | None = None  # None while they could not be read.
    streams: tuple[Stream, ...] = ()
    previous_left_at: float = 0  # Events older than this belong to an earlier episode.
    audible_at: float | None = None  # When it was first not paused. Escalations count from here.
    blind_since: float | None = None  # A repeat has been waiting for CloudWatch since.
    answers: tuple[Answer, ...] = ()
    first_ack: Answer | None = None
    reported: tuple[str, ...] = ()

    left_at: float | None = None
    exit: Transition | None = None  # The latest state since it left ALARM.
    ended: bool = False  # It left, and the flap window has passed.
    summarised: bool = False
    done_at: float | None = None  # Nothing is left to do, so the record may expire.

    ops_item: Task | None = None
    runbook: Task | None = None
    # Left to tidy up. A new episode inherits these rather than wait for them.
    unresolved: tuple[str, ...] = ()
    unfiled: tuple[Summary, ...] = ()
    tidying: Task | None = None

    lease_until: float = 0
    timer: Timer | None = None

    @property
    def firing(self) -> bool:
        return self.left_at is None

    @property
    def cleared(self) -> bool:
        """Over for good. An alarm that has only lost its data may still come back to OK."""
        return self.ended and self.state in (State.OK, State.DELETED)

    @property
    def state(self) -> State:
        return (self.exit or self.entry).state

    @property
    def sent(self) -> int:
        """Notifications so far, as the topic that has had most counts them."""
        return max((stream.sent for stream in self.streams), default=0)

    def age(self, now: float) -> float:
        return max(0, (self.left_at or now) - self.started_at)

    def stream(self, topic: str) -> Stream | None:
        return next((stream for stream in self.streams if stream.topic == topic), None)

    def with_stream(self, stream: Stream) -> Self:
        streams = {old.topic: old for old in self.streams} | {stream.topic: stream}
        return self._replace(streams=tuple(streams.values()))

    def summary(self) -> Summary:
        ack = self.first_ack
        return Summary(
            self.id,
            self.arn,
            self.started_at,
            self.sent,
            ended_at=self.left_at if self.ended else None,
            outcome=self.state if self.ended else None,
            acknowledged_at=ack.at if ack else None,
            acknowledged_by=ack.by if ack else None,
        )
