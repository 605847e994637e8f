"""What all calls on many things at once have in common."""

from collections.abc import Sequence
from typing import TypeVar

from botocore.exceptions import ClientError

from alarmloop.aws import error_code

Item = TypeVar("Item")

# No instance is to blame for these, so smaller batches would only make matters worse.
_OVERLOADED = {"RequestLimitExceeded", "ServiceUnavailable", "Throttling", "Unavailable"}


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def overloaded(error: Exception) -> bool:
    return not isinstance(error, ClientError) or error_code(error) in _OVERLOADED
