"""Writes examples/traces/web-shop.csv: three made-up days of requests a minute.

Run as `python -m dev.example_trace`.
"""

import math
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

PATH = Path(__file__).resolve().parents[1] / "examples" / "traces" / "web-shop.csv"
_START = datetime(2026, 3, 2, tzinfo=UTC)
_DAYS = 3
_NEWSLETTER_HOUR = 24 + 17


def _bump(hour: float, centre: float, width: float) -> float:
    distance = (hour - centre + 12) % 24 - 12
    return math.exp(-((distance / width) ** 2))


def requests() -> Iterator[int]:
    """A lunch peak and an evening peak, slow drift, one newsletter, and noise."""
    chance = random.Random(1)
    drift = 0.0
    for minute in range(_DAYS * 24 * 60):
        hour = minute / 60
        daily = 150 + 520 * _bump(hour, 12, 3.5) + 700 * _bump(hour, 20, 2.5)
        since = max(0.0, hour - _NEWSLETTER_HOUR)
        newsletter = 1000 * (1 - math.exp(-since * 4)) * math.exp(-since * 1.2)
        drift = 0.98 * drift + chance.gauss(0, 0.012)
        yield round((daily + newsletter) * math.exp(drift + chance.gauss(0, 0.17)))


def as_csv() -> str:
    rows = (
        f"{_START + timedelta(minutes=minute):%Y-%m-%d %H:%M},{count}\n"
        for minute, count in enumerate(requests())
    )
    return "timestamp,requests\n" + "".join(rows)


if __name__ == "__main__":
    PATH.write_text(as_csv())
