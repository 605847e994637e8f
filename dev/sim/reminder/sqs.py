"""The queue, with SQS's limits, and the Lambda mapping that polls it."""

import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from alarmloop.durations import DAY, HOUR
from alarmloop.records import Json
from dev.sim.cloud import AwsError, Cloud

# As in modules/reminder/queue.tf.
VISIBILITY = 125
RETENTION = 14 * DAY
MAX_RECEIVES = 100
BATCH_SIZE = 100
MAX_CONCURRENCY = 7


@dataclass
class Message:
    id: str
    body: str
    sent_at: float
    visible_at: float = 0
    received_at: float = 0
    receives: int = 0


class FakeQueue:
    def __init__(self, cloud: Cloud) -> None:
        self.messages: dict[str, Message] = {}
        self.dead_letters: list[str] = []
        self.on_change: Callable[[], None] = lambda: None
        self._cloud = cloud
        self._by_time: list[tuple[float, str]] = []
        self._ids = itertools.count()

    def put(self, body: str, delay: float = 0, message_id: str | None = None) -> str:
        message = Message(message_id or f"message-{next(self._ids):08}", body, self._cloud.now)
        self.messages[message.id] = message
        self._show_at(message, self._cloud.now + delay)
        return message.id

    def next_visible_at(self) -> float | None:
        while self._by_time:
            moment, message_id = self._by_time[0]
            if message_id in self.messages and self.messages[message_id].visible_at == moment:
                return moment
            heapq.heappop(self._by_time)
        return None

    def receive(self, most: int) -> list[Json]:
        now = self._cloud.now
        records: list[Json] = []
        while len(records) < most and (self.next_visible_at() or math.inf) <= now:
            message = self.messages[heapq.heappop(self._by_time)[1]]
            if now - message.sent_at > RETENTION:
                del self.messages[message.id]
            elif message.receives >= MAX_RECEIVES:
                self.dead_letters.append(self.messages.pop(message.id).body)
            else:
                message.receives += 1
                message.received_at = now
                self._show_at(message, now + VISIBILITY)
                records.append(_record(message))
        return records

    def get_queue_attributes(self, QueueUrl: str, AttributeNames: Sequence[str]) -> Json:
        return {"Attributes": {}}

    def send_message(self, QueueUrl: str, MessageBody: str) -> Json:
        assert QueueUrl.endswith("dead-letters")
        self.dead_letters.append(MessageBody)
        return {}

    def send_message_batch(self, QueueUrl: str, Entries: Sequence[Json]) -> Json:
        if len(Entries) > 10 or any(not 0 <= entry["DelaySeconds"] <= 900 for entry in Entries):
            raise AwsError("InvalidParameterValue", "At most 10 entries, and 900 s of delay")
        ids = [self.put(entry["MessageBody"], entry["DelaySeconds"]) for entry in Entries]
        return {"Successful": [{"MessageId": message_id} for message_id in ids]}

    def change_message_visibility_batch(self, QueueUrl: str, Entries: Sequence[Json]) -> Json:
        if len(Entries) > 10:
            raise AwsError("TooManyEntriesInBatchRequest")
        failed = []
        for entry in Entries:
            message_id, receives = entry["ReceiptHandle"].split("/")
            message, until = (
                self.messages.get(message_id),
                self._cloud.now + entry["VisibilityTimeout"],
            )
            if not message or message.receives != int(receives):
                failed.append({"Id": entry["Id"], "Code": "ReceiptHandleIsInvalid"})
            elif until > message.received_at + 12 * HOUR:
                failed.append({"Id": entry["Id"], "Code": "InvalidParameterValue"})
            else:
                self._show_at(message, until)
        return {"Failed": failed}

    def _show_at(self, message: Message, moment: float) -> None:
        message.visible_at = moment
        heapq.heappush(self._by_time, (moment, message.id))
        self.on_change()


def _record(message: Message) -> Json:
    return {
        "messageId": message.id,
        "receiptHandle": f"{message.id}/{message.receives}",
        "body": message.body,
        "attributes": {
            "SentTimestamp": str(int(message.sent_at * 1000)),
            "ApproximateReceiveCount": str(message.receives),
        },
    }


class Mapping:
    """Waits out the batch window, then shares what is visible between the pollers.

    Each invocation is a task, so the workers interleave at every call.
    """

    def __init__(
        self, cloud: Cloud, queue: FakeQueue, invoke: Callable[[Json], Json | None]
    ) -> None:
        self.window = 5.0
        self.pollers = 5
        self.batches = 0
        self.max_concurrency = MAX_CONCURRENCY
        self._running = 0
        self._poll_at = math.inf
        self._cloud, self._queue, self.invoke = cloud, queue, invoke
        queue.on_change = self._schedule

    def handle(self, records: list[Json]) -> None:
        self.batches += 1
        if (response := self.invoke({"Records": records})) is not None:
            kept = {failure["itemIdentifier"] for failure in response["batchItemFailures"]}
            ids = {record["messageId"] for record in records}
            assert kept <= ids, "an unknown identifier would fail the whole batch"
            for message_id in ids - kept:
                self._queue.messages.pop(message_id, None)

    def _schedule(self) -> None:
        visible_at = self._queue.next_visible_at()
        if visible_at is not None and self._running < self.max_concurrency:
            moment = max(visible_at + self.window, self._cloud.now)
            if moment < self._poll_at:
                self._poll_at = moment
                self._cloud.at(moment, partial(self._poll, moment))

    def _poll(self, scheduled_for: float) -> None:
        if scheduled_for != self._poll_at:
            return
        free, self._poll_at = self.max_concurrency - self._running, -math.inf
        records = self._queue.receive(BATCH_SIZE * free)
        shares = max(min(self.pollers, free, len(records)), math.ceil(len(records) / BATCH_SIZE))
        self._running += shares
        for share in range(shares):
            self._cloud.spawn(partial(self._work, records[share::shares]))
        self._poll_at = math.inf
        self._schedule()

    def _work(self, records: list[Json]) -> None:
        self.handle(records)
        self._running -= 1
        self._schedule()
