"""Which alarms are watched, and how each is treated: defaults, then a rule, then its own tags."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import NamedTuple

from alarmloop.durations import DAY, parse_duration
from alarmloop.windows import WeeklyWindow

# These sit in ALARM as a matter of course, or already have someone acting on them.
MACHINE_PREFIXES = ("TargetTracking-", "alarmloop/")

INTERVALS = range(10, 365 * DAY + 1)
_TAG_SETTINGS = {"interval": "interval", "maxretries": "max_retries", "topic": "topic"}


class Selector(NamedTuple):
    """Matches by name, by prefix, or by having all of the tags."""

    names: frozenset[str]
    prefixes: tuple[str, ...]
    tags: dict[str, str]

    def matches(self, name: str, tags: Mapping[str, str] | None) -> bool:
        tagged = bool(self.tags) and self.tags.items() <= (tags or {}).items()
        return name in self.names or name.startswith(self.prefixes) or tagged


class Verdict(NamedTuple):
    watched: bool | None  # None where it turns on tags that are not known.
    reason: str


class Selection(NamedTuple):
    include: Selector
    exclude: Selector
    everything: bool

    def verdict(self, name: str, tags: Mapping[str, str] | None) -> Verdict:
        if self.exclude.matches(name, tags):
            return Verdict(False, "it matches exclude")
        if name in self.include.names:
            return Verdict(True, "it is in alarm_names")
        machine = next((prefix for prefix in MACHINE_PREFIXES if name.startswith(prefix)), "")
        for prefix in self.include.prefixes:
            if name.startswith(prefix) and prefix.startswith(machine):
                return Verdict(True, f'it has the prefix "{prefix}"')
        if machine:
            return Verdict(False, f'"{machine}" alarms are left out unless they are asked for')
        if self.everything:
            return Verdict(True, "all_alarms is on")
        if self.include.tags and tags is None:
            return Verdict(None, "its tags could not be read")
        if self.include.tags and self.include.matches(name, tags):
            return Verdict(True, "it has the alarm_tags")
        return Verdict(False, "it matches none of alarm_names, alarm_name_prefixes and alarm_tags")


class Destination(NamedTuple):
    topic: str
    format: str
    notify_on_clear: bool
    after: int = 0


class OpsItem(NamedTuple):
    after: int
    severity: int


class Runbook(NamedTuple):
    document: str
    after_notifications: int
    parameters: dict[str, str]
    role_arn: str


class Policy(NamedTuple):
    destinations: tuple[Destination, ...]  # The main one, then the escalations.
    interval: int
    limit: int | None
    backoff_factor: float
    max_interval: int
    flap_window: int
    skip_first: bool
    quiet_hours: tuple[WeeklyWindow, ...]
    ops_item: OpsItem | None = None
    runbook: Runbook | None = None
    sources: tuple[str, ...] = ()  # The rule and the tags that shaped it.
    problems: tuple[str, ...] = ()

    def gap(self, step: int) -> float:
        """The wait after notification `step`, counted from 0."""
        grown: float = self.interval * self.backoff_factor ** min(step, 200)
        return min(grown, max(self.interval, self.max_interval))


class Rule(NamedTuple):
    selector: Selector
    policy: Policy


class Rulebook(NamedTuple):
    selection: Selection
    default: Policy
    rules: tuple[Rule, ...]
    topics: tuple[Destination, ...]  # Every topic that the role may publish to.
    messages_per_minute: int | None

    def policy(self, name: str, tags: Mapping[str, str] | None) -> Policy:
        rules = (rule.policy for rule in self.rules if rule.selector.matches(name, tags))
        policy = next(rules, self.default)
        for key, value in sorted((tags or {}).items()):
            try:
                if setting := _setting(key):
                    policy = self._override(policy, setting, value.strip())
                    policy = policy._replace(sources=(*policy.sources, f"tag {key}={value}"))
            except ValueError as error:
                problem = f'The tag {key}="{value}" is ignored: {error}.'
                policy = policy._replace(problems=(*policy.problems, problem))
        return policy

    def _override(self, policy: Policy, setting: str, value: str) -> Policy:
        if setting == "interval":
            return policy._replace(interval=_interval(value))
        if setting == "topic":
            main = self._topic(value)
            others = (other for other in policy.destinations[1:] if other.topic != main.topic)
            return policy._replace(destinations=(main, *others))
        return policy._replace(limit=_limit(value))

    def _topic(self, value: str) -> Destination:
        found = [one for one in self.topics if value in (one.topic, one.topic.rpartition(":")[2])]
        if len(found) != 1:
            raise ValueError("it must be the name or ARN of one topic in the module's settings")
        return found[0]


def _setting(key: str) -> str | None:
    """What a tag sets. Raises ValueError for a near miss; other tags may be there to select by."""
    owner, _, name = re.sub(r"[\s_-]", "", key.lower()).partition(":")
    if owner != "alarmloop":
        return None
    if name not in _TAG_SETTINGS and (near := get_close_matches(name, _TAG_SETTINGS, 1)):
        raise ValueError(f"the nearest setting is alarmloop:{_TAG_SETTINGS[near[0]]}")
    return _TAG_SETTINGS.get(name)


def _interval(value: str) -> int:
    seconds = parse_duration(value)
    if seconds not in INTERVALS:
        raise ValueError("it must be from 10s to 365d")
    return seconds


def _limit(value: str) -> int | None:
    if value.lower() in ("unlimited", "null"):
        return None
    if not re.fullmatch("0*[1-9][0-9]{0,8}", value):
        raise ValueError('it must be a whole number from 1, or "unlimited"')
    return int(value)
