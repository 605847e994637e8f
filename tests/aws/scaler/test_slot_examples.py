"""Every set of slots that the manual shows is safe to copy."""

import re

import pytest
import yaml

from tests.aws.scaler.support import acted, external_alarm, report_per_instance
from tests.support.manual import DOCS

TEXT = (DOCS / "slots.md").read_text() + (DOCS / "clonesquad.md").read_text()
EXAMPLES = [
    dict(re.findall(r'"(?:cloudwatch\.alarm)?(\d+)[\w.]*" += "(.*)"', block))
    for block in re.findall(r"alarm_slots = \{(.*?)\}", TEXT, re.DOTALL)
]
(ALARM_FILE,) = re.findall(r"```yaml\n(.*?)```", TEXT, re.DOTALL)


class Service:
    """Each metric that an example names follows the load, but for memory, which never moves."""

    def __init__(self, world, slots):
        self.world, self.slow_database = world, False
        self.queue, self.jobs = world.sqs.create("jobs"), []
        alarm = yaml.safe_load(ALARM_FILE.replace("{InstanceId}", "__alarmloop_InstanceId__"))
        world.deploy(slots, {key: alarm for key, text in slots.items() if text.startswith("file:")})
        quiet = {"TreatMissingData": "notBreaching"}
        external_alarm(world, "web-requests", lambda: 8000 * world.load, Statistic="Sum", **quiet)
        external_alarm(world, "web-response-time", self.response_time, Threshold=1.0, **quiet)
        report_per_instance(world, 64)
        world.each_minute.append(self.report)

    @property
    def busy(self):
        return self.world.load / max(len(self.world.serving), 1)

    def response_time(self):
        return 3.0 if self.slow_database or self.busy > 0.9 else 0.22

    def report(self, minute):
        while len(self.jobs) < self.world.load / 0.75:
            self.queue.send()
            self.jobs.append(self.queue.receive())
        while len(self.jobs) >= self.world.load / 0.75 + 1:
            self.queue.delete(self.jobs.pop())
        for machine in self.world.serving:
            place = {"InstanceId": machine.id, "name": "nvme0n1"}
            busy = 60_000 * min(self.busy, 1)
            self.world.cloudwatch.publish("CWAgent", "diskio_io_time", place, minute, busy)


@pytest.mark.parametrize("slots", EXAMPLES, ids=lambda slots: [*slots.values()][-1][:40])
def test_an_example_follows_the_load_and_neither_runs_away_nor_hunts(world, slots):
    world.add_fleet(4, 26)
    service = Service(world, slots)
    world.load = 2
    world.run(10)

    world.load = 4.2
    world.run(15)
    steady = world.run(45)
    assert 0.35 < service.busy < 0.76
    assert not acted(steady, "start")
    assert [answer["problems"] for answer in steady] == [[]] * 45

    busiest, world.load = len(world.running), 1
    world.run(50)
    size = len(world.running)
    assert size <= 3

    service.slow_database = True
    world.run(40)
    assert len(world.running) <= max(3 * size, busiest)
