"""Queues of jobs, as workers and the scaler see them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from dev.sim.cloud import ACCOUNT, REGION, AwsError, Cloud


@dataclass(eq=False)
class Message:
    body: Any
    sent_at: float


@dataclass
class Queue:
    """A worker is taken to keep its message hidden until it deletes or releases it."""

    cloud: Cloud
    one_group: bool = False  # A FIFO queue with one message group gives out one at a time.
    delayed: int = 0
    _waiting: deque[Message] = field(default_factory=deque)
    _in_flight: set[Message] = field(default_factory=set)

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    @property
    def longest_wait(self) -> float:
        return self.cloud.now - self._waiting[0].sent_at if self._waiting else 0.0

    def send(self, body: Any = None) -> None:
        self._waiting.append(Message(body, self.cloud.now))

    def receive(self) -> Message | None:
        if not self._waiting or (self.one_group and self._in_flight):
            return None
        message = self._waiting.popleft()
        self._in_flight.add(message)
        return message

    def delete(self, message: Message) -> None:
        self._in_flight.remove(message)

    def release(self, message: Message) -> None:
        """Its worker is gone, so it can be received again."""
        self._in_flight.remove(message)
        self._waiting.appendleft(message)


class FakeSQS:
    def __init__(self, cloud: Cloud) -> None:
        self.queues: dict[str, Queue] = {}
        self._cloud = cloud

    def create(self, name: str) -> Queue:
        self.queues[name] = Queue(self._cloud)
        return self.queues[name]

    def get_queue_url(self, QueueName: str) -> dict[str, str]:
        self._find(QueueName)
        return {"QueueUrl": f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{QueueName}"}

    def get_queue_attributes(self, QueueUrl: str, AttributeNames: Sequence[str]) -> dict[str, Any]:
        queue = self._find(QueueUrl.rpartition("/")[2])
        counts = {
            "ApproximateNumberOfMessages": queue.waiting,
            "ApproximateNumberOfMessagesNotVisible": queue.in_flight,
            "ApproximateNumberOfMessagesDelayed": queue.delayed,
        }
        return {"Attributes": {name: str(counts[name]) for name in AttributeNames}}

    def _find(self, name: str) -> Queue:
        if name not in self.queues:
            raise AwsError("QueueDoesNotExist", "The specified queue does not exist.")
        return self.queues[name]
