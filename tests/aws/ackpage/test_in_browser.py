"""The page and the report in Chromium. Screenshots are left in each test's temporary folder."""

import http.server
import threading

import pytest
from playwright.sync_api import sync_playwright

from alarmloop_cli.report.figures import Episode, build_report
from alarmloop_cli.report.page import as_html
from dev import tools
from tests.aws.reminder.world import moment

PHONE = {"width": 360, "height": 740}
TWO_SCREENS = {"x": 0, "y": 0, "width": 360, "height": 1480}
A4_BETWEEN_MARGINS = {"width": 718, "height": 1047}
HOSTILE = '<img src=x onerror="document.title=1"> </title><script>alert(1)</script> & "db" 遅延'
HEBREW = "שגיאות 5xx בשרת"


@pytest.fixture(scope="module")
def browser():
    chromium = tools.chromium()
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


def phone(browser):
    return browser.new_page(viewport=PHONE, is_mobile=True, has_touch=True, device_scale_factor=2)


@pytest.fixture
def served(page):
    """A function that turns a link into one on loopback, which answers as a function URL does."""
    one_at_a_time = threading.Lock()

    class FunctionUrl(http.server.BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            with one_at_a_time:
                response = page.request(self.command, self.path, body)
            self.send_response(response["statusCode"])
            for header in response["headers"].items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response["body"].encode())

        do_GET = do_POST = serve  # noqa: N815

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), FunctionUrl) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        here = f"http://127.0.0.1:{server.server_port}"
        yield lambda link: link.replace("https://page.example", here)
        server.shutdown()


def fits(tab, size):
    """Whether the page, and each table in it, can be read without scrolling sideways."""
    widest = "Math.max(...[...document.querySelectorAll('html, td, h1')].map(element => element.getBoundingClientRect().right))"  # noqa: E501
    return max(tab.evaluate(widest), tab.evaluate("document.body.scrollWidth")) <= size["width"]


def test_a_thumb_can_acknowledge_and_html_in_a_name_stays_text(page, served, browser, tmp_path):
    page.apply(grouping=False)
    page.fire("12:02", HOSTILE)
    page.until("12:03")
    tab = phone(browser)
    tab.goto(served(page.link()))
    assert tab.title() == tab.locator("h1").inner_text() == HOSTILE
    assert fits(tab, PHONE)
    button = tab.get_by_role("button", name="Acknowledge")
    box = button.bounding_box()
    assert box["height"] >= 44
    assert box["y"] + box["height"] <= PHONE["height"]

    tab.get_by_label("Note").fill("<b>swapping</b> the disk")
    button.tap()
    assert "<b>swapping</b> the disk" in tab.get_by_role("status").inner_text()
    assert tab.locator("img, script, b").count() == 0
    tab.screenshot(path=tmp_path / "acknowledged.png", full_page=True)
    assert page.ask("12:04", "why", HOSTILE)["episode"]["paused"]


def test_two_people_on_one_link(page, served, browser, tmp_path):
    ana, ben = phone(browser), phone(browser)
    for tab, name in ((ana, "ana"), (ben, "ben")):
        tab.goto(served(page.link()))
        tab.get_by_label("Your name").fill(name)
        tab.get_by_label("Your name").press("Enter")
    ana.get_by_label("Note").fill("swapping the disk")
    ana.get_by_role("button", name="Acknowledge").tap()
    assert "Acknowledged by ana" in ana.get_by_role("status").inner_text()

    ben.get_by_role("button", name="Snooze 4h").tap()
    assert "was not recorded" in ben.get_by_role("alert").inner_text()
    assert "swapping the disk" in ben.get_by_role("status").inner_text()
    ben.screenshot(path=tmp_path / "stale.png", full_page=True)
    ben.get_by_role("button", name="Resume reminders").tap()
    ben.get_by_text("Resumed by ben").wait_for()
    ben.screenshot(path=tmp_path / "resumed.png", full_page=True)
    given = page.ask("12:02", "why")["episode"]["answers"]
    assert [(answer["verb"], answer["by"]) for answer in given] == [
        ("ack", "ana (by link)"),
        ("resume", "ben (by link)"),
    ]


def test_two_people_on_a_large_group(page, served, browser, tmp_path):
    for number in range(59):
        page.fire("12:01", f"checkout-api-{number}-5xx")
    page.until("12:03")
    page.command("ack_matching", all=True, by="cy")
    for name in ("db-lag", HOSTILE):
        page.fire("12:04", name)
    page.until("12:07")
    ana, ben = phone(browser), phone(browser)
    for tab, name in ((ana, "ana"), (ben, "ben")):
        tab.goto(served(page.link("message")))
        tab.get_by_label("Your name").fill(name)
    assert fits(ana, PHONE)
    for first_screen in (ana.get_by_text("db-lag").first, ana.get_by_text("Snooze 1h")):
        assert first_screen.bounding_box()["y"] < PHONE["height"]
    ana.screenshot(path=tmp_path / "group.png", full_page=True, clip=TWO_SCREENS)

    ana.get_by_role("checkbox", name="onerror").tap()
    ana.get_by_role("button", name="Acknowledge").dblclick()
    ana.get_by_text("Acknowledged by ana").first.wait_for()
    for move in (ana.reload, ana.go_back, ana.go_forward):
        assert move().ok
    assert ana.get_by_role("alert").count() == ana.locator("img, script").count() == 0

    ben.get_by_label("Note").fill("it is the replica")
    ben.get_by_role("button", name="Acknowledge").tap()
    assert "not recorded for db-lag" in ben.get_by_role("alert").inner_text()
    assert ben.get_by_label("Note").input_value() == "it is the replica"
    ben.screenshot(path=tmp_path / "group-stale.png", full_page=True, clip=TWO_SCREENS)
    ben.get_by_role("button", name="Acknowledge").tap()
    ben.get_by_role("alert").wait_for(state="detached")
    assert ben.go_back().ok
    for name, people in (("db-lag", ["ana", "ben"]), (HOSTILE, ["ben"])):
        given = page.ask("12:08", "why", name)["episode"]["answers"]
        assert [answer["by"][:3] for answer in given] == people
        assert given[-1]["note"] == "it is the replica"


def test_the_report_on_a_phone_and_in_print(browser, tmp_path):
    start, episodes = moment("12:00"), []
    for number, name in enumerate([HEBREW, "db-cpu", "checkout-errors-" * 8, HOSTILE] * 3):
        began, arn = start + 20_000 * number, f"arn:aws:cloudwatch:eu-west-1:1:alarm:{name}"
        ended = None if number in (8, 9) else began + 700 * (number + 1)
        acknowledged = (began + 90 * number, "ana") if number % 2 else (None, None)
        episodes.append(Episode(str(number), name, arn, began, ended, "OK", *acknowledged, number))
    html = as_html(build_report("production", episodes, start, start + 400_000))

    on_paper = browser.new_page(viewport=A4_BETWEEN_MARGINS)
    on_paper.emulate_media(media="print")
    for tab, size in ((phone(browser), PHONE), (on_paper, A4_BETWEEN_MARGINS)):
        tab.set_content(html)
        tab.screenshot(path=tmp_path / f"report-{size['width']}.png", full_page=True)
        assert fits(tab, size)
        assert tab.locator("section.open bdi").all_inner_texts() == [HEBREW, "db-cpu"]
        direction = "name => getComputedStyle(name).direction"
        assert tab.get_by_text(HEBREW).first.evaluate(direction) == "rtl"
