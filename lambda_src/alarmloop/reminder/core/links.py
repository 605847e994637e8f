"""What a message offers its reader: the console, the acknowledge page, and the command."""

import hashlib
import hmac
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from alarmloop.reminder.core.alarm import name_of, place_of

MESSAGE_ID_DIGITS = 12
_CONSOLES = {
    "aws-cn": "console.amazonaws.cn",
    "aws-us-gov": "console.amazonaws-us-gov.com",
}


class GroupAck(NamedTuple):
    """How to acknowledge the alarms that one group message stands for."""

    id: str  # For `ack --message`.
    link: str | None


class Link(NamedTuple):
    """A link to the acknowledge page, as it was opened."""

    kind: str  # "alarm" or "message".
    key: str
    token: str
    expires_at: int

    def is_signed_with(self, secret: str | None) -> bool:
        return bool(secret and hmac.compare_digest(self.token, _token(secret, self.expires_at)))


def console_link(arn: str) -> str:
    partition, region, _ = place_of(arn)
    host = _CONSOLES.get(partition, f"{region}.console.aws.amazon.com")
    name = quote(name_of(arn), safe="")
    return f"https://{host}/cloudwatch/home?region={region}#alarmsV2:alarm/{name}"


def ledger_key(arn: str) -> str:
    return hashlib.sha256(arn.encode()).hexdigest()[:32]


def ack_link(base_url: str, arn: str, secret: str, expires_at: float) -> str:
    """Returns a link that carries its own expiry, signed with the episode's secret."""
    return f"{base_url}?alarm={ledger_key(arn)}&token={_token(secret, int(expires_at))}"


def group_ack_link(base_url: str, message_id: str, secret: str, expires_at: float) -> str:
    return f"{base_url}?message={message_id}&token={_token(secret, int(expires_at))}"


def command(deployment: str, region: str, *arguments: str) -> str:
    words = ["alarmloop", "reminder", *arguments, "--name", deployment, "--region", region]
    return " ".join(map(_shell_word, words))


def _shell_word(text: str) -> str:
    """Returns it quoted, with no backtick or invisible character, which chat would replace."""
    if text.isprintable() and "`" not in text:
        return shlex.quote(text)
    escaped = re.sub(rb"[^\w ./:-]", lambda byte: b"\\x%02x" % ord(byte[0]), text.encode())
    return f"$'{escaped.decode()}'"


def read_link(query: Mapping[str, str]) -> Link | None:
    """Returns None if it is damaged. Mail and chat often add punctuation, or write & as &amp;."""
    values = {name.rpartition(";")[2]: value.lower() for name, value in query.items()}
    token = re.match("([0-9]{1,12})-[0-9a-f]{32}", values.get("token", ""))
    for kind, digits in (("alarm", 32), ("message", MESSAGE_ID_DIGITS)):
        if token and re.fullmatch(f"[0-9a-f]{{{digits}}}", values.get(kind, "")):
            return Link(kind, values[kind], token[0], int(token[1]))
    return None


def _token(secret: str, expires_at: int) -> str:
    signature = hmac.new(secret.encode(), str(expires_at).encode(), "sha256").hexdigest()
    return f"{expires_at}-{signature[:32]}"
