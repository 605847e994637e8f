"""Many alarms firing within a minute, against AWS's default quotas, and what came of it."""

import json
import random
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from alarmloop.reminder.core.alarm import name_of
from alarmloop.reminder.handler import load_settings
from alarmloop.reminder.services.dynamodb.ledger import Ledger
from dev.sim.cloud import AwsError, Call
from dev.sim.reminder.stack import Stack, simulated

START = 1_800_000_000.0
INTERVAL = 300

# Calls a second, in the regions where they are lowest, and with no burst allowed.
QUOTAS = {
    "DescribeAlarms": 9,
    "DescribeAlarmHistory": 20,
    "GetResources": 15,
    "ListAlarmMuteRules": 50,
    "ListTagsForResource": 10,
    "Publish": 300,
    "SendTaskSuccess": 300,
    "StartExecution": 150,
}
# Assumed, not measured on AWS: the seconds that any call takes, and more for a large response.
LATENCY = 0.015
SLOW_CALLS = {
    "BatchGetItem": 0.1,
    "DescribeAlarms": 0.2,
    "GetResources": 0.2,
    "Query": 0.1,
    "Scan": 0.3,
}


@dataclass(frozen=True)
class Outcome:
    unsent: int  # So far. They are lost only if they never follow.
    doubled: int  # Blind to a group's message that a crash left unrecorded.
    p99_lateness: float
    worst_lateness: float
    sends: int


class Storm:
    def __init__(self, stack: Stack, alarms: int) -> None:
        self.stack = stack
        self.calls: dict[str, Counter[int]] = defaultdict(Counter)  # By operation and second.
        self.throttled = 0
        draw = random.Random(1)
        self.fired_at = {f"alarm-{n:05}": START + draw.uniform(0, 60) for n in range(alarms)}
        for name, moment in self.fired_at.items():
            stack.cloud.at(moment, partial(stack.cloudwatch.set_state, name, "ALARM"))
        stack.cloud.before.append(self._meter)

    def _meter(self, call: Call) -> None:
        cloud, seconds = self.stack.cloud, self.calls[call.operation]
        seconds[int(cloud.now)] += 1
        if seconds[int(cloud.now)] > QUOTAS.get(call.operation, 10_000):
            self.throttled += 1
            raise AwsError("Throttling", "Rate exceeded")
        if delay := SLOW_CALLS.get(call.operation):
            cloud.sleep(delay)

    def busiest_interval(self, operation: str) -> int:
        seconds = self.calls[operation]
        return max(sum(seconds[start + n] for n in range(INTERVAL)) for start in list(seconds))

    def outcome(self, rounds: int, interval: int = INTERVAL) -> Outcome:
        times: dict[tuple[str, int], list[float]] = defaultdict(list)
        for name, number, at in self._notifications():
            times[name, number].append(at)
        due = {(name, number) for name in self.fired_at for number in range(1, rounds + 1)}
        lateness = sorted(
            min(sent) - self.fired_at[name] - (number - 1) * interval
            for (name, number), sent in times.items()
        )
        sends = sum(map(len, times.values()))
        p99 = lateness[int(len(lateness) * 0.99)]
        return Outcome(len(due - times.keys()), sends - len(times), p99, lateness[-1], sends)

    def _notifications(self) -> Iterator[tuple[str, int, float]]:
        shared = []
        for message in self.stack.sns.deliveries:
            if message.attributes:
                yield (
                    message.attributes["alarm_name"],
                    int(message.attributes["number"]),
                    message.at,
                )
            elif "https" in message.bodies:
                body = json.loads(message.bodies["https"])
                yield body["AlarmName"], body["alarmloop"]["number"], message.at
            else:
                shared.append(message.at)
        # A large group's message only counts its alarms, so the record says which they were.
        for item in Ledger(load_settings()).scan() if shared else ():
            for entry in item.episode.log if item.episode else ():
                published_at = shared[bisect_right(shared, entry.at) - 1]
                assert entry.at - published_at < 1, "the record has a message that SNS never got"
                yield name_of(item.arn), entry.number or 0, published_at


@contextmanager
def storm(alarms: int) -> Iterator[Storm]:
    # The first sweep falls in the middle of the storm, where it does most harm.
    with simulated(START - 260, latency=LATENCY) as stack:
        yield Storm(stack, alarms)
