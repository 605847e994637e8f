"""boto3 clients, made on first use, and the errors they raise."""

import threading
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from alarmloop import clock

AWS_ERRORS = (BotoCoreError, ClientError)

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
    """One short line, fit for a status or a stored record."""
    detail = str(error)
    if isinstance(error, ClientError):
        detail = error.response.get("Error", {}).get("Message", "")
    return " ".join(f"{error_code(error)}: {detail}".split())[:400]
