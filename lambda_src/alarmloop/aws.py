"""boto3 clients, made on first use, the errors they raise, and what both halves ask of them."""

import threading
from collections.abc import Sequence
from typing import Any, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from alarmloop import clock

Item = TypeVar("Item")

AWS_ERRORS = (BotoCoreError, ClientError)
_OVERLOADED = {
    "RequestLimitExceeded",
    "ServiceUnavailable",
    "Throttling",
    "ThrottlingException",
    "Unavailable",
}

_ROLE_SESSION_SECONDS = 3600
_RENEW_ROLE_AFTER = _ROLE_SESSION_SECONDS - 900  # Leaves room for the longest invocation.

_clients: dict[tuple[str, str | None, str | None, int], tuple[Any, float]] = {}
_making = threading.RLock()  # Clients are thread-safe; making one is not.


def client(
    service: str, region: str | None = None, role_arn: str | None = None, *, attempts: int = 3
) -> Any:  # noqa: ANN401 - callers annotate it with the service's client type
    key = (service, region, role_arn, attempts)
    with _making:
        if key not in _clients or _clients[key][1] <= clock.now():
            renew_at = clock.now() + _RENEW_ROLE_AFTER if role_arn else float("inf")
            _clients[key] = (_new_client(*key), renew_at)
        return _clients[key][0]


def _new_client(service: str, region: str | None, role_arn: str | None, attempts: int) -> Any:  # noqa: ANN401
    options: dict[str, Any] = {
        "service_name": service,
        "region_name": region,
        # boto3's own 60-second timeouts would let one stalled call use up a whole invocation.
        "config": Config(
            connect_timeout=2,
            read_timeout=8,
            retries={"mode": "standard", "total_max_attempts": attempts},
        ),
    }
    if role_arn:
        credentials = client("sts").assume_role(
            RoleArn=role_arn, RoleSessionName="alarmloop", DurationSeconds=_ROLE_SESSION_SECONDS
        )["Credentials"]
        options |= {
            "aws_access_key_id": credentials["AccessKeyId"],
            "aws_secret_access_key": credentials["SecretAccessKey"],
            "aws_session_token": credentials["SessionToken"],
        }
    return boto3.client(**options)


def error_code(error: Exception) -> str:
    if isinstance(error, ClientError):
        return error.response.get("Error", {}).get("Code", "Unknown")
    return type(error).__name__


def describe_error(error: Exception) -> str:
    """Returns one short line, fit for a status or a stored record."""
    detail = str(error)
    if isinstance(error, ClientError):
        detail = error.response.get("Error", {}).get("Message", "")
    return " ".join(f"{error_code(error)}: {detail}".split())[:400]


def overloaded(error: Exception) -> bool:
    """Returns whether the service is to blame, so that smaller batches would only be worse."""
    return not isinstance(error, ClientError) or error_code(error) in _OVERLOADED


def batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def closed_to_cloudwatch(topic_arn: str) -> bool:
    """Returns whether the topic is under SNS's own key. CloudWatch then drops its messages."""
    try:
        topic = client("sns", topic_arn.split(":")[3]).get_topic_attributes(TopicArn=topic_arn)
    except AWS_ERRORS:
        return False  # Another account's topic need not let us look.
    return bool(topic["Attributes"].get("KmsMasterKeyId", "").endswith("alias/aws/sns"))
