"""Routes real boto3 clients to in-memory fakes, on a clock that only moves when told to."""

import heapq
import itertools
import json
import os
import random
import sys
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TextIO, TypeVar
from unittest.mock import patch

from botocore import xform_name
from botocore.client import BaseClient
from botocore.exceptions import ConnectionClosedError, HTTPClientError, ReadTimeoutError
from botocore.exceptions import ConnectionError as ConnectError
from botocore.retries.standard import ThrottledRetryableChecker, TransientRetryableChecker
from botocore.validate import validate_parameters
from greenlet import getcurrent, greenlet

from alarmloop import aws, clock
from dev.offline import offline_environment

ACCOUNT = "123456789012"
REGION = "us-east-1"

FUNCTION_ARN = f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:alarmloop"

IDLE_TIMEOUT = 350  # Seconds after which Lambda has dropped a connection that boto3 still holds.
MEMORY_PER_CORE = 1769  # MB. A function's share of a core is in proportion to its memory.
# With real boto3 and TLS on a Cortex-A78, a notification of three or four calls takes 6 to 8 ms.
CPU_PER_CALL = 0.002
CPU_PER_ENTRY = 0.0003  # Assumed, for each entry of a batch that is sent.

_RETRIED = {
    *ThrottledRetryableChecker._THROTTLED_ERROR_CODES,  # type: ignore[attr-defined]
    *TransientRetryableChecker._TRANSIENT_ERROR_CODES,  # type: ignore[attr-defined]
    # These come with HTTP status 500 or 503.
    "InsufficientInstanceCapacity",
    "InternalError",
    "InternalFailure",
    "InternalServerError",
    "InternalServiceError",
    "ServiceUnavailable",
    "Unavailable",
}

Item = TypeVar("Item")
Fake = TypeVar("Fake")


class AwsError(Exception):
    """Raised by a fake or a hook; the caller gets the service's own ClientError."""

    def __init__(self, code: str, message: str = "", **fields: object) -> None:
        super().__init__(code, message)
        self.response = {"Error": {"Code": code, "Message": message or code}, **fields}


class Hang(Exception):  # noqa: N818
    """Raised by a hook: no answer comes, and the caller waits out its read timeout."""


class Crash(BaseException):
    """The function was killed. Not an Exception, so that no handler can catch it."""


@dataclass(frozen=True, slots=True)
class Call:
    service: str
    operation: str
    params: Mapping[str, Any]
    region: str
    access_key: str  # Tells a fake which assumed role, if any, is calling.


@dataclass
class Quota:
    """A token bucket, as AWS throttles."""

    per_second: float
    burst: float
    error_code: str = "Throttling"
    used: float = 0.0
    updated: float = 0.0
    refused: int = 0

    def take(self, now: float) -> None:
        self.used = max(0.0, self.used - max(0.0, now - self.updated) * self.per_second)
        self.updated = now
        if self.used + 1 > self.burst + 1e-6:
            self.refused += 1
            raise AwsError(self.error_code, "Rate exceeded")
        self.used += 1


@dataclass
class LambdaContext:
    deadline: float
    invoked_function_arn: str
    memory_limit_in_mb: int = 256
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def get_remaining_time_in_millis(self) -> int:
        return int((self.deadline - clock.now()) * 1000)


class Cloud:
    """Use as a context manager. A fake has a method for each operation, named as in boto3.

    Requests are checked against botocore's models, and tried again as the client's settings
    say. `calls` counts each attempt, and each attempt passes through the hooks.
    """

    call: Call  # The one being served.

    def __init__(self, now: float, *, latency: float = 0.0) -> None:
        self.now = now
        self.latency = latency
        self.calls: Counter[tuple[str, str]] = Counter()
        self.quotas: dict[tuple[str, str], Quota] = {}
        self.random = random.Random(0)
        # Hooks may raise AwsError, Hang or Crash: before a call takes effect, or after it has.
        self.before: list[Callable[[Call], None]] = []
        self.after: list[Callable[[Call], None]] = []
        self._fakes: dict[str, object] = {}
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._cleanup = ExitStack()
        self._tasks: dict[greenlet, TextIO] = {}  # Each may have redirected its output.
        self._invocations: dict[greenlet, LambdaContext] = {}
        self._used_at: dict[object, float] = {}  # By client.

    def __enter__(self) -> Self:
        enter = self._cleanup.enter_context
        self._task_root = Path(enter(tempfile.TemporaryDirectory()))
        environment = offline_environment() | {"LAMBDA_TASK_ROOT": str(self._task_root)}
        enter(patch.dict(os.environ, environment, clear=True))
        enter(patch.object(clock, "now", lambda: self.now))
        enter(patch.object(clock, "sleep", self.sleep))
        enter(patch.object(BaseClient, "_make_api_call", lambda *call: self._serve(*call)))
        return self

    def __exit__(self, *_: object) -> None:
        for task in list(self._tasks):
            with suppress(Crash):
                self._resume(task, task.throw, Crash())
        # Plain clients are slow to make and hold no state; assumed roles belong to this run.
        for key in [key for key in aws._clients if key[2]]:
            del aws._clients[key]
        self._cleanup.close()

    def add(self, service: str, fake: Fake) -> Fake:
        self._fakes[service] = fake
        return fake

    def deploy(self, config: Mapping[str, Any]) -> None:
        """Puts config.json where the function looks for it."""
        (self._task_root / "config.json").write_text(json.dumps(config))

    def context(self, timeout: float, alias: str | None = None) -> LambdaContext:
        return LambdaContext(
            self.now + timeout, f"{FUNCTION_ARN}:{alias}" if alias else FUNCTION_ARN
        )

    @contextmanager
    def invocation(
        self, timeout: float, memory_mb: int = 256, alias: str | None = None
    ) -> Iterator[LambdaContext]:
        """Within it, calls cost CPU time, and the function is killed at its timeout."""
        context = self._invocations[getcurrent()] = self.context(timeout, alias)
        context.memory_limit_in_mb = memory_mb
        try:
            yield context
        finally:
            self._invocations.pop(getcurrent(), None)

    def spawn(self, action: Callable[[], object]) -> None:
        """Starts a task. It gives way to the others whenever it sleeps or calls AWS."""
        task = greenlet(action)
        self._tasks[task] = sys.stdout
        self._resume(task, task.switch)

    def sleep(self, seconds: float) -> None:
        task = getcurrent()
        context = self._invocations.get(task)
        until = min(self.now + seconds, context.deadline) if context else self.now + seconds
        if task in self._tasks and task.parent:
            self.at(until, lambda: self._resume(task, task.switch))
            task.parent.switch()
        self.now = max(self.now, until)
        if context and self.now >= context.deadline:
            raise Crash("the function timed out")

    def cpu_time(self, seconds: float) -> float:
        """Returns how long the running function takes over `seconds` of a whole core's work."""
        context = self._invocations.get(getcurrent())
        return seconds * max(1, MEMORY_PER_CORE / context.memory_limit_in_mb) if context else 0

    def at(self, moment: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._agenda, (moment, next(self._order), action))

    def run_until(self, end: float) -> None:
        """Runs what is due, one action at a time; a slow one makes those after it late."""
        while self._agenda and self._agenda[0][0] <= end:
            moment, _, action = heapq.heappop(self._agenda)
            self.now = max(self.now, moment)
            action()
        self.now = max(self.now, end)

    def _resume(self, task: greenlet, switch: Callable[..., object], *arguments: object) -> None:
        task.parent, stdout = getcurrent(), sys.stdout
        sys.stdout = self._tasks[task]
        try:
            switch(*arguments)
        finally:
            self._tasks[task], sys.stdout = sys.stdout, stdout
            if task.dead:
                del self._tasks[task]

    def _serve(self, client: Any, operation: str, params: dict[str, Any]) -> Any:
        model = client.meta.service_model
        validate_parameters(params, model.operation_model(operation).input_shape)
        service, region = model.service_name, client.meta.region_name
        call = Call(service, operation, params, region, client._get_credentials().access_key)
        attempts = client.meta.config.retries.get("total_max_attempts", 3)
        for attempt in range(attempts - 1):
            try:
                return self._attempt(client, call)
            except aws.AWS_ERRORS as error:
                lost = isinstance(error, ConnectError | HTTPClientError)
                if not lost and aws.error_code(error) not in _RETRIED:
                    raise
            self.sleep(self.random.uniform(0, 2**attempt))
        return self._attempt(client, call)

    def _attempt(self, client: Any, call: Call) -> Any:
        idle, self._used_at[client] = self.now - self._used_at.get(client, self.now), self.now
        if idle > IDLE_TIMEOUT:
            raise ConnectionClosedError(endpoint_url=client.meta.endpoint_url)
        self.calls[call.service, call.operation] += 1
        self.sleep(self.latency + self.cpu_time(CPU_PER_CALL + CPU_PER_ENTRY * _entries(call)))
        try:
            for hook in self.before:
                hook(call)
            if quota := self.quotas.get((call.service, call.operation)):
                quota.take(self.now)
            self.call = call
            response = getattr(self._fakes[call.service], xform_name(call.operation))(**call.params)
            for hook in self.after:
                hook(call)
        except AwsError as error:
            refusal = client.exceptions.from_code(error.args[0])
            raise refusal(error.response, call.operation) from None
        except Hang:
            self.sleep(client.meta.config.read_timeout)
            raise ReadTimeoutError(endpoint_url=client.meta.endpoint_url) from None
        return response or {}


def _entries(call: Call) -> int:
    names = ("Entries", "PublishBatchRequestEntries", "TransactItems")
    batches = [call.params.get(name, ()) for name in names]
    writes = call.params["RequestItems"].values() if call.operation == "BatchWriteItem" else ()
    return sum(map(len, [*batches, *writes]))


def page(
    items: Sequence[Item], token: str | None, size: int, token_name: str = "NextToken"
) -> tuple[Sequence[Item], dict[str, str]]:
    """Returns one page of a listing, and the field to add to the response when more follow."""
    start = int(token or 0)
    end = start + size
    return items[start:end], ({token_name: str(end)} if end < len(items) else {})
