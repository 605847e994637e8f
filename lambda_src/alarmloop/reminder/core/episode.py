"""What the ledger holds about one stay of one alarm in ALARM."""

from enum import StrEnum
from typing import NamedTuple, Self

from alarmloop.reminder.core.alarm import Definition, State, Transition
from alarmloop.reminder.core.answers import Answer
from alarmloop.reminder.core.history import HistoryEntry, Summary
from alarmloop.reminder.core.routes import Destination, TagPairs

# A timer that has not been heard from this long after its time is taken to be lost.
TIMER_SLACK = 120


class Notice(StrEnum):
    """A message about an episode that does not count as one of its notifications."""

    CLEARED = "cleared"
    DATA_LOST = "data lost"
    ACKNOWLEDGED = "acknowledged"


class Send(NamedTuple):
    """One thing to tell one topic: a numbered notification, or a notice."""

    destination: Destination
    reason: str
    number: int | None = None
    limit: int | None = None
    anchor: float | None = None  # The next notification is counted from here.
    next_at: float | None = None
    unconfirmed: bool = False  # CloudWatch could not be read.
    unrecorded: bool = False  # The ledger could not be reached.
    notice: Notice | None = None
    gap: float = 0  # The wait that follows it, or would follow if it were not the last.

    def repeats(self, other: "Send") -> bool:
        return (self.number, self.notice) == (other.number, other.notice)


class Delivery(NamedTuple):
    """The episode as one topic has heard it. Each counts alone, so none can hold up another."""

    topic: str
    format: str  # Of its last notification. Whoever understood that will understand the OK.
    sent: int = 0
    last_sent_at: float | None = None
    anchor: float | None = None  # When the last send was due, so that lateness does not add up.
    first_send_pending: bool = False  # It goes out even if the alarm has cleared since.
    awaits_ok: bool = False
    told_of_ack_at: float = 0
    told_of_lost_data_at: float = 0

    in_flight: bool = False  # Claimed but not recorded: seen later, it means a crash.
    not_before: float = 0
    failing_since: float | None = None
    error: str | None = None

    # For a topic whose messages are grouped or rate limited, and so go through its outbox.
    outbox_key: str | None = None
    group: TagPairs | None = None
    queued: Send | None = None  # It counts as sent only once the outbox has published it.
    queued_at: float | None = None
    receipt_at: float = 0
    held_by_rate_limit: bool = False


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
    stands_in: bool = False  # It is a wake-up that was kept, because the engine was not asked.

    def covers(self, engine: str, wake_at: float, now: float) -> bool:
        """An early timer will do, since it is set again when it rings."""
        return self.engine == engine and now - TIMER_SLACK <= self.at <= max(wake_at, now) + 1


class Episode(NamedTuple):
    id: str
    arn: str
    secret: str  # Signs its acknowledge links.
    started_at: float
    entry: Transition  # The latest, where a flap window has joined several.
    definition: Definition
    tags: dict[str, str] | None = None  # None while they could not be read.
    route_unknown: bool = False  # Its rules depend on those tags.
    deliveries: tuple[Delivery, ...] = ()
    previous_left_at: float = 0  # Events older than this belong to an earlier episode.
    first_unpaused_at: float | None = None  # Escalations count from here.
    unconfirmed_since: float | None = None  # A repeat has been waiting for CloudWatch since.
    answers: tuple[Answer, ...] = ()
    first_ack: Answer | None = None
    # Of the silences that match it: the start and end of the next to end, and the last end.
    next_silence: tuple[float, float] | None = None
    silence_ended_at: float = 0
    ack_timeout: int | None = None  # A copy of the policy's, for the acknowledge page.
    log: tuple[HistoryEntry, ...] = ()  # Not yet in the history table.
    answers_logged_at: float = 0
    tag_problems: tuple[str, ...] = ()

    # It came from OK and has not been OK since, so its metric is not a sparse one.
    expects_data: bool = True
    left_at: float | None = None
    exit: Transition | None = None  # The latest state since it left ALARM.
    ended: bool = False  # It left, and the flap window has passed.
    summarised: bool = False
    done_at: float | None = None  # Nothing is left to do, so the record may expire.

    ops_item: Task | None = None
    runbook: Task | None = None
    # Left to clean up. A new episode inherits these rather than wait for them.
    ops_items_to_resolve: tuple[str, ...] = ()
    history_pending: tuple[Summary, ...] = ()
    cleanup: Task | None = None

    lease_until: float = 0
    timer: Timer | None = None

    @property
    def firing(self) -> bool:
        return self.left_at is None

    @property
    def data_lost(self) -> bool:
        """Its metric stopped during the alarm, as when a host dies, so nobody knows it is well."""
        return self.state is State.NO_DATA and self.expects_data and not self.ended

    @property
    def open(self) -> bool:
        """Somebody should be looking at it."""
        return self.firing or self.data_lost

    @property
    def cleared(self) -> bool:
        """Over for good. An alarm that has only lost its data may still come back to OK."""
        return self.ended and self.state in (State.OK, State.DELETED)

    @property
    def went_quiet(self) -> bool:
        """Its sparse metric has stopped, which is how such an alarm recovers."""
        return self.ended and self.state is State.NO_DATA and not self.expects_data

    @property
    def state(self) -> State:
        return (self.exit or self.entry).state

    @property
    def sent(self) -> int:
        """Notifications so far, as the topic that has had most counts them."""
        return max((delivery.sent for delivery in self.deliveries), default=0)

    def age(self, now: float) -> float:
        return max(0, (self.left_at or now) - self.started_at)

    def delivery(self, topic: str) -> Delivery | None:
        return next((delivery for delivery in self.deliveries if delivery.topic == topic), None)

    def with_delivery(self, delivery: Delivery) -> Self:
        deliveries = {old.topic: old for old in self.deliveries} | {delivery.topic: delivery}
        return self._replace(deliveries=tuple(deliveries.values()))

    def logged(self, entry: HistoryEntry) -> Self:
        return self._replace(log=(*self.log, entry))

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
            data_lost=self.state is State.NO_DATA and self.expects_data,
        )
