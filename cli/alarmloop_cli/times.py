"""Lengths of time and moments, as people type them in options. Nothing unclear is guessed."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time

from alarmloop.durations import DAY, parse_duration
from alarmloop_cli.errors import UserError

PAST_FORMS = 'a duration ago, such as 12h, or a time in UTC, such as "2026-12-14 22:00".'
_FURTHEST = 1000 * 365 * DAY  # Python's dates end with the years 1 and 9999.


def duration(text: str, option: str) -> int:
    """Returns seconds."""
    if (seconds := _duration(text, option)) is None:
        raise UserError(f"{option} takes a duration such as 30m, 2h or 7d, not {text!r}")
    _check_reach(seconds, text, option)
    return seconds


def moment(text: str, option: str, now: float, *, ahead: bool = False) -> float:
    """Returns the time that the text names. A date or a time without a zone is in UTC.

    A duration or a time of day counts back from now, or forward with `ahead`.
    """
    named = _moment(text, option, now, ahead)
    _check_reach(named - now, text, option)
    return named


def _check_reach(seconds: float, text: str, option: str) -> None:
    if abs(seconds) > _FURTHEST:
        raise UserError(f"{option} {text} is more than 1,000 years from now")


def _moment(text: str, option: str, now: float, ahead: bool) -> float:
    written = text.strip().upper().removesuffix("UTC").strip()
    if written == "NOW":
        return now
    written = re.sub(r"(?<![\d.])(\d)(?!\d)", r"0\1", written.replace("/", "-"))
    with suppress(ValueError):
        when = datetime.fromisoformat(written)
        return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    if ":" in written:
        with suppress(ValueError):
            of_day = time.fromisoformat(written)
            today = datetime.combine(datetime.fromtimestamp(now, UTC), of_day, of_day.tzinfo or UTC)
            ago = (now - today.timestamp()) % DAY
            # The minute that has just begun is today's, not tomorrow's.
            return now - ago + (DAY if ahead and ago >= 60 else 0)
    if (seconds := _duration(text, option)) is None:
        raise UserError(
            f"{option} takes a duration such as 2h or 30d, or a time such as 2027-01-04, "
            f'"2027-01-04 22:00" or 22:00+01:00, not {text!r}'
        )
    return now + seconds if ahead else now - seconds


def _duration(text: str, option: str) -> int | None:
    text = text.strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        year = f", or a date such as {text}-01-01" if re.fullmatch(r"20\d\d", text) else ""
        raise UserError(f"{option} {text} needs a unit: write {text}m, {text}h or {text}d{year}")
    if re.fullmatch(r"[\d. ]+M", text):
        raise UserError(
            f"{option} {text} needs a clear unit: write {text.lower()} for minutes, "
            "or days, such as 30d, for months"
        )
    with suppress(ValueError):
        return parse_duration(text)
    return None
