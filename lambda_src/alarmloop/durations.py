"""Durations as people write them: "90s", "30m", "1h30m", "7d", or a number of seconds."""

import re

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
# modules/internal/durations reads the same grammar at plan time.
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *(d(?:ays?)?|h(?:rs?|ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"  # noqa: E501
_DURATION = re.compile(f"(?:{_PART}){{1,4}}")


def parse_duration(value: str | int) -> int:
    """Returns whole seconds. Raises ValueError with a line that a user can act on."""
    text = str(value).strip().lower()
    if re.fullmatch("[0-9]{1,9}", text):
        return int(text)
    if not _DURATION.fullmatch(text):
        raise ValueError(
            f"{value!r} is not a duration: write 90s, 30m, 1h30m, 7d or a number of seconds"
        )
    parts = re.findall(_PART, text)
    return int(sum(float(amount) * _UNITS[unit[0]] for amount, unit in parts) + 0.5)


def format_duration(seconds: float) -> str:
    """Returns the largest unit and the one below it, as in "3d4h", "10m" or "45s"."""
    left = max(0, round(seconds))
    parts: list[tuple[int, str]] = []
    for unit, size in _UNITS.items():
        amount, left = divmod(left, size)
        if amount or parts:
            parts.append((amount, unit))
    return "".join(f"{amount}{unit}" for amount, unit in parts[:2] if amount) or "0s"
