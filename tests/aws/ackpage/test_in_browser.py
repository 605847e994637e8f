import http.server
import threading

import pytest
from playwright.sync_api import sync_playwright

from dev import tools

PHONE = {"width": 360, "height": 740}


@pytest.fixture
def link(page):
    """The function, served on loopback as a function URL would serve it."""

    class FunctionUrl(http.server.BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            response = page.request(self.command, self.path, body)
            self.send_response(response["statusCode"])
            for header in response["headers"].items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response["body"].encode())

        do_GET = do_POST = serve  # noqa: N815

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), FunctionUrl) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield page.link.replace("https://page.example", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


@pytest.fixture
def phone():
    with sync_playwright() as playwright:
        chromium = tools.chromium(playwright.chromium.executable_path)
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(
            viewport=PHONE, is_mobile=True, has_touch=True, device_scale_factor=2
        )
        browser.close()


def test_a_thumb_can_acknowledge_and_html_in_a_name_stays_text(page, link, phone, tmp_path):
    phone.goto(link)
    assert phone.title() == phone.locator("h1").inner_text() == page.alarm
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    button = phone.get_by_role("button", name="Acknowledge")
    box = button.bounding_box()
    assert box["height"] >= 44
    assert box["y"] + box["height"] <= PHONE["height"]

    phone.get_by_label("Note").fill("<b>swapping</b> the disk")
    button.tap()
    assert "<b>swapping</b> the disk" in phone.get_by_role("status").inner_text()
    assert phone.locator("img, script, b").count() == 0
    phone.screenshot(path=tmp_path / "phone.png", full_page=True)
    page.wait(minutes=30)
    assert len(page.messages) == 1
