"""When to ask AWS again, and when to stop asking."""

from collections.abc import Callable
from typing import TypeVar

from botocore.exceptions import BotoCoreError

from alarmloop import clock
from alarmloop.aws import AWS_ERRORS, error_code

Result = TypeVar("Result")

_FINAL = ("AccessDenied", "ConditionalCheckFailed", "InvalidAction", "ResourceNotFound")
_RETRY_FOR = 10  # Seconds. A service that times out is not asked again.
_LONGEST_WAIT = 3
_SLOW_CALL = 4  # Such a call has probably timed out once, inside the SDK.
_SECONDS_TO_WASTE = 8


def with_retries(call: Callable[[], Result], attempts: int = 6) -> Result:
    """Returns the call's result. The first retry is almost at once, as a batch is waiting."""
    give_up_at = clock.now() + _RETRY_FOR
    for attempt in range(attempts - 1):
        try:
            return call()
        except AWS_ERRORS as error:
            if error_code(error).startswith(_FINAL) or clock.now() >= give_up_at:
                raise
            clock.sleep(min(0.025 * 3**attempt, _LONGEST_WAIT))
    return call()


class SkippedError(BotoCoreError):
    fmt = "not tried, because earlier calls to the service were slow"


class CircuitBreaker:
    """Keeps a service that hangs from costing each alarm of a batch its timeout in turn.

    Once it has opened, each call raises the last error at once.
    """

    def __init__(self, slow_call: float = _SLOW_CALL) -> None:
        self._slow_call = slow_call
        self._wasted = 0.0
        self._error: Exception = SkippedError()

    def call(self, call: Callable[[], Result]) -> Result:
        if self._wasted >= _SECONDS_TO_WASTE:
            raise self._error.with_traceback(None)
        started_at = clock.now()
        try:
            result = call()
        except AWS_ERRORS as error:
            self._wasted += clock.now() - started_at
            self._error = error
            raise
        if clock.now() - started_at > self._slow_call:
            self._wasted += clock.now() - started_at
        return result
