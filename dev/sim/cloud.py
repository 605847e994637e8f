"""Routes real boto3 clients to in-memory fakes, on a clock that only moves when told to."""

import heapq
import itertools
import json
import os
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar
from unittest.mock import patch

from botocore import xform_name
from botocore.client import BaseClient
from botocore.validate import validate_parameters

from alarmloop import aws, clock
from dev.offline import offline_environment

ACCOUNT = "123456789012"
REGION = "us-east-1"

Item = TypeVar("Item")
Fake = TypeVar("Fake")


class AwsError(Exception):
    """Raised by a fake or a hook; the caller gets the service's own ClientError."""

    def __init__(self, code: str, message: str = "", **fields: object) -> None:
        super().__init__(code, message)
        self.response = {"Error": {"Code": code, "Message": message or code}, **fields}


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
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def get_remaining_time_in_millis(self) -> int:
        return int((self.deadline - clock.now()) * 1000)


class Cloud:
    """Use as a context manager. A fake has a method for each operation, named as in boto3.

    Requests are checked against botocore's models. The SDK's own retries are left out, so
    every error that is injected reaches the product.
    """

    call: Call  # The one being served.

    def __init__(self, now: float, *, latency: float = 0.0) -> None:
        self.now = now
        self.latency = latency
        self.calls: Counter[tuple[str, str]] = Counter()
        self.quotas: dict[tuple[str, str], Quota] = {}
        # Hooks may raise AwsError or Crash: before a call takes effect, or after it has.
        self.before: list[Callable[[Call], None]] = []
        self.after: list[Callable[[Call], None]] = []
        self._fakes: dict[str, object] = {}
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._cleanup = ExitStack()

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

    def context(self, timeout: float) -> LambdaContext:
        return LambdaContext(self.now + timeout)

    def sleep(self, seconds: float) -> None:
        self.now += seconds

    def at(self, moment: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._agenda, (moment, next(self._order), action))

    def run_until(self, end: float) -> None:
        """Runs what is due, one action at a time; a slow one makes those after it late."""
        while self._agenda and self._agenda[0][0] <= end:
            moment, _, action = heapq.heappop(self._agenda)
            self.now = max(self.now, moment)
            action()
        self.now = max(self.now, end)

    def _serve(self, client: Any, operation: str, params: dict[str, Any]) -> Any:
        model = client.meta.service_model
        validate_parameters(params, model.operation_model(operation).input_shape)
        service, region = model.service_name, client.meta.region_name
        call = Call(service, operation, params, region, client._get_credentials().access_key)
        self.calls[service, operation] += 1
        self.now += self.latency
        try:
            for hook in self.before:
                hook(call)
            if quota := self.quotas.get((service, operation)):
                quota.take(self.now)
            self.call = call
            response = getattr(self._fakes[service], xform_name(operation))(**params)
            for hook in self.after:
                hook(call)
        except AwsError as error:
            raise client.exceptions.from_code(error.args[0])(error.response, operation) from None
        return response or {}


def page(
    items: Sequence[Item], token: str | None, size: int, token_name: str = "NextToken"
) -> tuple[Sequence[Item], dict[str, str]]:
    """One page of a listing, and the field to add to the response when more follow."""
    start = int(token or 0)
    end = start + size
    return items[start:end], ({token_name: str(end)} if end < len(items) else {})
