import base64
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from alarmloop.ackpage.handler import handler
from dev.sim.reminder.stack import simulated

NOON = 1_799_064_000.0
ALARM = '<img src=x onerror="document.title=1"> </title><script>alert(1)</script> & "db" 遅延'


class Page:
    """A reminder that has sent one message, and the function behind its link."""

    alarm = ALARM

    def __init__(self, stack):
        self.stack = stack
        link = {"base_url": "https://page.example/", "valid_for": 86400}
        stack.apply(interval="10m", message_format="text", ack_link=link, limit=None)
        self.set_state("ALARM")

    def set_state(self, state):
        self.stack.cloudwatch.set_state(ALARM, state)
        self.wait(minutes=1)

    def wait(self, minutes):
        self.stack.cloud.run_until(self.stack.cloud.now + 60 * minutes)

    @property
    def messages(self):
        return [delivery.body for delivery in self.stack.sns.deliveries]

    @property
    def link(self):
        return re.search(r"https://page\.example/\S+", self.messages[-1])[0]

    def request(self, method, link=None, body=""):
        event = {
            "requestContext": {"http": {"method": method}},
            "queryStringParameters": dict(parse_qsl(urlsplit(link or self.link).query)),
            "body": base64.b64encode(body.encode()).decode(),
            "isBase64Encoded": True,
        }
        return handler(event, self.stack.cloud.context(15))


@pytest.fixture
def page():
    with simulated(NOON) as stack:
        yield Page(stack)
