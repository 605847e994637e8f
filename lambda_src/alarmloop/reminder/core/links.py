"""Links that go into messages: to the console, and to the acknowledge page."""

import hashlib
import hmac
from urllib.parse import quote

from alarmloop.reminder.core.alarm import name_of, place_of

_CONSOLES = {
    "aws-cn": "console.amazonaws.cn",
    "aws-us-gov": "console.amazonaws-us-gov.com",
}


def console_link(arn: str) -> str:
    partition, region, _ = place_of(arn)
    host = _CONSOLES.get(partition, f"{region}.console.aws.amazon.com")
    name = quote(name_of(arn), safe="")
    return f"https://{host}/cloudwatch/home?region={region}#alarmsV2:alarm/{name}"


def ledger_key(arn: str) -> str:
    return hashlib.sha256(arn.encode()).hexdigest()[:32]


def ack_link(base_url: str, arn: str, secret: str, expires_at: float) -> str:
    """Each link carries its own expiry, signed with the episode's secret."""
    return f"{base_url}?alarm={ledger_key(arn)}&token={_token(secret, int(expires_at))}"


def is_valid_token(token: str, secret: str, now: float) -> bool:
    expiry = token.partition("-")[0]
    if not (token.isascii() and expiry.isdigit() and len(expiry) <= 12):
        return False
    return hmac.compare_digest(token, _token(secret, int(expiry))) and now < int(expiry)


def _token(secret: str, expires_at: int) -> str:
    signature = hmac.new(secret.encode(), str(expires_at).encode(), "sha256").hexdigest()
    return f"{expires_at}-{signature[:32]}"
