"""Writes examples/traces/web-shop.csv. Run as `python -m dev.example_trace`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from dev.sim.loads import generate, web_shop

PATH = Path(__file__).resolve().parents[1] / "examples" / "traces" / "web-shop.csv"
DAYS = 3
_START = datetime(2026, 3, 2, tzinfo=UTC)


def web_shop_csv(days: int) -> str:
    rows = (
        f"{_START + timedelta(minutes=minute):%Y-%m-%d %H:%M},{requests:.0f}\n"
        for minute, requests in enumerate(generate(web_shop, days))
    )
    return "timestamp,requests\n" + "".join(rows)


if __name__ == "__main__":
    PATH.write_text(web_shop_csv(DAYS))
