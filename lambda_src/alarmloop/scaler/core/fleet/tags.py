"""The tags with which a user steers one instance, read as people type them."""

import math
import re
from collections.abc import Mapping

from alarmloop.scaler.core.fleet.model import Instance

EXCLUDED, _PROTECTED = "alarmloop:excluded", "alarmloop:protected"
_WEIGHT, _PRIORITY = "alarmloop:weight", "alarmloop:priority"
KEYS = (EXCLUDED, _PROTECTED, _WEIGHT, _PRIORITY)
_RANGES = {_WEIGHT: (0.1, 9999), _PRIORITY: (-9999, 9999)}
_NO = {"false", "0", "no", "off"}
_NUMBER = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")  # 1,500 is 1.5 in some countries.


def with_tags(instance: Instance, tags: Mapping[str, str]) -> Instance:
    numbers, bad_tags = {}, []
    for key in _RANGES:
        try:
            numbers[key] = _number(tags, key)
        except ValueError as error:
            bad_tags.append(f"its tag {key} is ignored, as {error}")
    return instance._replace(
        protected=bool(flag(tags, _PROTECTED)),
        weight=numbers.get(_WEIGHT, 0),
        priority=numbers.get(_PRIORITY, 0),
        bad_tags=tuple(bad_tags),
    )


def flag(tags: Mapping[str, str], *keys: str) -> str:
    """Returns the first of these tags that is set, as written. Any value but a plain no sets it."""
    for key, value in tags.items():
        if key.strip().lower() in keys and value.strip().lower() not in _NO:
            return key
    return ""


def _number(tags: Mapping[str, str], wanted: str) -> float:
    """Returns the tag's value, or 0 if there is no such tag."""
    texts = {value.strip() for key, value in tags.items() if key.strip().lower() == wanted}
    if not texts:
        return 0
    text, *others = texts
    if others:
        raise ValueError("it is there twice, with different values")
    if _GROUPED.fullmatch(text):
        raise ValueError(f"the comma in {text!r} could mark thousands or decimals")
    least, most = _RANGES[wanted]
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    if not least <= number <= most:
        raise ValueError(f"{text[:40]!r} is not a number from {least} to {most}")
    return number
