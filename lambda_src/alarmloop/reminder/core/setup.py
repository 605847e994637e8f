"""What the sweep has learnt of the user's set-up: topics' subscribers, and composites' inputs.

What has not been learnt has a safe default. Such a topic is paced, and such an alarm notifies.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from alarmloop.reminder.core.alarm import Definition, Place, name_of, place_of

_MOST_INPUTS = 20_000  # So many digests fit in one DynamoDB item.
_AMAZON_Q = "sns-api.chatbot.amazonaws.com"

# A composite's rule names an alarm in ALARM(a), OK("a") or AT_LEAST(2, NOT OK, (a, "b")).
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAMES = rf'\(((?:{_QUOTED}|[^"()])*)\)'
_LIST_OF_NAMES = re.compile(rf"\b(?:ALARM|OK|INSUFFICIENT_DATA)\s*,?\s*{_NAMES}")
_NAME = re.compile(rf'{_QUOTED}|[^",\s][^",]*')


class Subscription(NamedTuple):
    protocol: str
    endpoint: str
    confirmed: bool

    @property
    def is_amazon_q(self) -> bool:
        return self.protocol == "https" and self.endpoint.rstrip("/").endswith(_AMAZON_Q)


class Audience(NamedTuple):
    """What a topic's subscribers ask of its messages."""

    # Past ten messages a second, SNS suspends an email subscription and Amazon Q drops the rest.
    paced: bool = True
    has_amazon_q: bool = False
    only_amazon_q: bool = False  # No pager shares HTTPS with it.


def audience(subscriptions: Sequence[Subscription]) -> Audience:
    """Counts those that are still to confirm, since they may do so before the next sweep."""
    has_email = any(to.protocol in ("email", "email-json") for to in subscriptions)
    is_amazon_q = [to.is_amazon_q for to in subscriptions if to.protocol == "https"]
    has_amazon_q = any(is_amazon_q)
    return Audience(has_email or has_amazon_q, has_amazon_q, has_amazon_q and all(is_amazon_q))


class Setup(NamedTuple):
    audiences: Mapping[str, Audience] = {}  # By topic.
    inputs: Mapping[str, frozenset[str]] = {}  # Digests of alarms' names, by their place.

    def audience(self, topic: str) -> Audience:
        return self.audiences.get(topic, Audience())

    def is_input(self, arn: str) -> bool:
        """Returns whether a watched composite has it in its rule, or as its suppressor."""
        return _digest(name_of(arn)) in self.inputs.get(place_of(arn).label, ())

    def with_inputs(self, place: Place, inputs: frozenset[str]) -> Self:
        """Returns it with none for the place if they would not fit, so that those alarms notify."""
        others = {label: known for label, known in self.inputs.items() if label != place.label}
        fits = 0 < len(inputs) <= _MOST_INPUTS - sum(map(len, others.values()))
        return self._replace(inputs=others | {place.label: inputs} if fits else others)


def inputs_of(composites: Sequence[Definition]) -> frozenset[str]:
    named = (reference for composite in composites for reference in _references(composite))
    names = (re.sub(r"^arn:([^:]*:){4}alarm:", "", reference) for reference in named)
    return frozenset(map(_digest, names))


def _references(composite: Definition) -> Iterator[str]:
    """Yields the name or ARN of each alarm that it reads."""
    if composite.suppressor:
        yield composite.suppressor
    for names in _LIST_OF_NAMES.findall(composite.expression or ""):
        for name in _NAME.findall(names):
            yield re.sub(r"\\(.)", r"\1", name[1:-1]) if name.startswith('"') else name.strip()


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:12]
