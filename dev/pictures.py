"""Draws docs/images from the product's own output. Run as `python -m dev.pictures`."""

import random
import re
import tempfile
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import parse_qsl

import boto3
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from alarmloop.ackpage.handler import handler as ack_page
from alarmloop.durations import DAY, HOUR, MINUTE
from alarmloop_cli.main import app
from dev import example_trace, tools
from dev.bench.reminder_history import Direct
from dev.sim.reminder.cloudwatch import CPU
from dev.sim.reminder.stack import Stack, simulated

IMAGES = tools.ROOT / "docs" / "images"
END = datetime(2026, 3, 30, tzinfo=UTC).timestamp()
DAYS = 28  # The report's period. It is compared with the one before, so twice as many are played.
HEIGHT = 1600  # In pixels, for both pages, so that they can stand side by side.


class Habit(NamedTuple):
    """How an alarm usually behaves."""

    days_apart: float
    minutes_firing: float
    minutes_unanswered: float


HABITS = {
    "api-latency": Habit(0.8, 25, 9),
    "db-cpu": Habit(1.5, 50, 14),
    "orders-queue-age": Habit(3, 170, 60),
    "api-5xx": Habit(4, 30, 5),
    "db-disk-space": Habit(9, 600, 240),
}


def ack_page_html() -> str:
    """Returns the page of an alarm that has been acknowledged."""
    with simulated(END + 2 * HOUR + 41 * MINUTE) as stack:
        link = {"base_url": "https://page.example/", "valid_for": DAY}
        stack.apply(interval="30m", message_format="text", grouping=False, ack_link=link)
        database = [{"Name": "DBInstanceIdentifier", "Value": "orders"}]
        definition = CPU | {"Namespace": "AWS/RDS", "Dimensions": database}
        stack.cloudwatch.create("db-cpu", definition=definition)
        stack.cloudwatch.set_state("db-cpu", "ALARM")
        stack.cloud.run_until(stack.cloud.now + 36 * MINUTE)
        stack.command("ack", alarm="db-cpu", by="on-call", note="Failing over to the replica")
        stack.cloud.run_until(stack.cloud.now + 4 * MINUTE)

        query = re.findall(r"page\.example/\?(alarm=\S+)", stack.sns.deliveries[0].body)[0]
        request = {
            "requestContext": {"http": {"method": "GET"}},
            "queryStringParameters": dict(parse_qsl(query)),
        }
        return str(ack_page(request, stack.cloud.context(timeout=30))["body"])


def schedule_episodes(stack: Stack, alarm: str, habit: Habit) -> None:
    dice, at = random.Random(alarm), stack.cloud.now
    while (at := at + dice.expovariate(1 / habit.days_apart) * DAY) < END:
        lasts = dice.lognormvariate(0, 0.7) * habit.minutes_firing * MINUTE
        unanswered = dice.lognormvariate(0, 0.7) * habit.minutes_unanswered * MINUTE
        stack.cloud.at(at, partial(stack.cloudwatch.set_state, alarm, "ALARM"))
        if unanswered < lasts:
            stack.cloud.at(
                at + unanswered, partial(stack.command, "ack", alarm=alarm, by="on-call")
            )
        at += lasts
        stack.cloud.at(at, partial(stack.cloudwatch.set_state, alarm, "OK"))


def report_html() -> str:
    """Returns what `alarmloop reminder report` writes after eight weeks of made-up alarms."""
    with simulated(END - 2 * DAYS * DAY) as stack, tempfile.TemporaryDirectory() as folder:
        stack.sweep_every = 6 * HOUR  # No event is lost here, so sweeps would only take time.
        stack.apply(interval="30m")
        for alarm, habit in HABITS.items():
            schedule_episodes(stack, alarm, habit)
        stack.cloud.run_until(END)

        deployment, output = Direct(boto3.Session(), "web-shop", ""), Path(folder, "report.html")
        deployment.stack = stack
        with patch("alarmloop_cli.report.command.find", return_value=deployment):
            app(["reminder", "report", f"--since={DAYS}d", f"-o{output}"], standalone_mode=False)
        return output.read_text()


def photograph(browser: Browser, html: str, width: int, down_to: str, path: Path) -> None:
    """Saves the page from its top to just below the last element that `down_to` selects."""
    tab = browser.new_page(viewport={"width": width, "height": 600})
    tab.set_content(html)
    bottom = tab.locator(down_to).last.evaluate("it => it.getBoundingClientRect().bottom")
    height = round(bottom) + 20
    tab = browser.new_page(
        viewport={"width": width, "height": height}, device_scale_factor=HEIGHT / height
    )
    tab.set_content(html)
    tab.screenshot(path=path)


def main() -> None:
    ack, summary, chromium = ack_page_html(), report_html(), tools.chromium()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        photograph(browser, ack, 430, "form + p", IMAGES / "ack-page.png")
        photograph(browser, summary, 1000, "svg", IMAGES / "report.png")

    chart = f"--chart={IMAGES / 'replay.png'}"
    app(["scaler", "replay", str(example_trace.PATH), chart], standalone_mode=False)

    for path in IMAGES.glob("*.png"):
        # With 256 colours, a file is less than half as large.
        picture = Image.open(path).convert("RGB")
        picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    main()
