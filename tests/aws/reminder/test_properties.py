"""Random interleavings of fire, clear, duplicate, reorder, lost event, crash, hang and throttle."""

import random
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import pytest

from dev.sim.cloud import AwsError, Crash, Hang
from dev.sim.reminder.config import MAIN, destination
from dev.sim.reminder.stack import simulated
from tests.aws.reminder.world import PAGER, SWEEP, World, moment

INTERVAL, LIMIT = 300, 4
ALARMS = ("a", "b", "c")
BEGIN, CALM, END = moment("12:00"), moment("13:00"), moment("14:00")


@dataclass
class Stay:
    name: str
    entered: float
    event_lost: bool
    after_gap: bool
    left: float = END


class Chaos:
    def __init__(self, world, seed, *, crash_rate, error_rate):
        self.world, self.random = world, random.Random(seed)
        self.crash_rate, self.error_rate = crash_rate, error_rate
        self.stays, self.doubts = [], []  # The latter are when a send may have gone unrecorded.
        world.cloud.latency = self.random.choice([0, 0.02, 0.3])
        world.cloudwatch.skew = self.random.uniform(-2, 2)
        world.mapping.pollers = self.random.choice([1, 5])
        world.cloud.before += [self.throttle, self.crash, self.hang]
        world.cloud.after += [self.crash, self.hang, self.overtake]
        for name in ALARMS:
            self.script(name)

    def script(self, name):
        at, state = BEGIN + self.random.randrange(300), "OK"
        while at < CALM:
            stay = Stay(name, at, self.random.random() < 0.2, after_gap=state != "OK")
            self.stays.append(stay)
            self.world.cloud.at(at, partial(self.change, name, "ALARM", stay.event_lost))
            at += self.random.choice([3, 40, 200, 700, 1500, 3000])
            if at < CALM:
                stay.left = at
                state = self.random.choice(["OK", "OK", "INSUFFICIENT_DATA"])
                self.world.cloud.at(
                    at, partial(self.change, name, state, self.random.random() < 0.2)
                )
            at += self.random.choice([3, 40, 200, 700])
        self.world.cloud.at(END, partial(self.change, name, "OK", True))

    def change(self, name, state, lost):
        event = self.world.cloudwatch.set_state(name, state, lost=True)
        for _ in range(0 if lost else self.random.choice([1, 1, 2, 3])):
            self.world.queue.put(event, delay=self.random.choice([0, 0, 0, 10, 100, 400]))

    def happens(self, rate):
        return self.world.cloud.now < CALM and self.random.random() < rate

    def throttle(self, _):
        if self.happens(self.error_rate):
            raise AwsError("Throttling")

    def hang(self, _):
        if self.happens(self.crash_rate):
            self.doubts.append(self.world.cloud.now)
            raise Hang

    def crash(self, _):
        if self.happens(self.crash_rate):
            self.doubts.append(self.world.cloud.now)
            raise Crash

    def overtake(self, _):
        """Starts another worker, whose calls then interleave with this one's."""
        if self.happens(0.03):
            arn = f"arn:aws:cloudwatch:us-east-1:123456789012:alarm:{self.random.choice(ALARMS)}"
            self.world.queue.put(f'{{"format": 2, "alarm": "{arn}"}}')
            records = self.world.queue.receive(3)
            self.world.cloud.spawn(partial(self.world.mapping.handle, records))


@dataclass
class Told:
    """One alarm's notification, whether it had a message of its own or shared one."""

    at: float
    name: str
    episode: str
    number: int
    unconfirmed: bool


def notifications(world, to):
    for message in world.sends(to):
        shared = message.json["detail"].get("alarms")
        doubtful = "unconfirmed" in (message.body if shared else str(message.attributes)).lower()
        for one in shared or [message.attributes]:
            if one.get("number"):
                yield Told(
                    message.at, one["alarm_name"], one["episode"], int(one["number"]), doubtful
                )


def check_numbers(chaos, told):
    """None is skipped, and one comes twice only if a worker died or hung after sending it."""
    assert told[0].number == 1
    assert told[-1].number <= LIMIT
    for earlier, later in pairwise(told):
        in_doubt = any(-1 <= at - earlier.at < 30 for at in chaos.doubts)
        assert later.number - earlier.number in ((0, 1) if in_doubt else (1,))


def check_nothing_repeats_after_a_clear(chaos, told, delay):
    for one in told:
        if one.number > 1 and not one.unconfirmed:
            ours = [stay for stay in chaos.stays if stay.name == one.name]
            assert any(stay.entered <= one.at <= stay.left + delay for stay in ours)


def check_nothing_is_lost(stay, told):
    after = [one for one in told if one.at >= stay.entered]
    # An entry is announced, if only by a later one that overtook it, unless it ends a gap in data.
    assert after or stay.after_gap or (stay.event_lost and stay.left < END)
    # However the alarm got there, it is never left in silence before its limit is reached.
    times = [stay.entered, *(one.at for one in after if one.at <= stay.left)]
    last = [one for one in told if one.at <= stay.left][-1:]
    times += [] if last and last[0].number == LIMIT else [stay.left]
    assert all(later - earlier < INTERVAL + 4 * SWEEP for earlier, later in pairwise(times))
    if stay.left == END:
        assert told[-1].number == LIMIT


# Each with how long after its alarm cleared a repeat may go out, if the event was late or lost.
MODES = {
    "alone": ({}, 30),
    "grouped": ({"group_by": []}, SWEEP + 150),
    "rate limited": ({"messages_per_minute": 2}, SWEEP + 150),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", range(12))
def test_the_promises_hold_whatever_happens(world, seed, mode):
    options, delay = MODES[mode]
    pager = destination(PAGER, "event", notify_on_clear=True)
    world.apply(interval=f"{INTERVAL}s", limit=LIMIT, escalations=[pager], **options)
    crash_rate, error_rate = [(0, 0), (0, 0.1), (0.01, 0.1)][seed % 3]
    chaos = Chaos(world, seed, crash_rate=crash_rate, error_rate=error_rate)
    world.until(END + 3 * SWEEP)

    for to in (MAIN, PAGER):
        told = list(notifications(world, to))
        check_nothing_repeats_after_a_clear(chaos, told, delay)
        for name in ALARMS:
            ours = [one for one in told if one.name == name]
            stays = [stay for stay in chaos.stays if stay.name == name]
            episodes = {one.episode for one in ours}
            assert len(episodes) <= len(stays)
            for episode in episodes:
                check_numbers(chaos, [one for one in ours if one.episode == episode])
            for stay in stays:
                check_nothing_is_lost(stay, ours)

    incidents = {
        one.attributes.get("alarm_name"): one.attributes["state"]
        for one in world.messages("", PAGER)
    }
    assert set(incidents.values()) - {"DIGEST"} == {"OK"}
    assert world.command("status")["episodes"] == []
    assert not world.queue.dead_letters


def test_a_run_repeats_from_its_seed():
    def run():
        with simulated(BEGIN - 60) as stack:
            world = World(stack, "step_functions")
            world.apply(group_by=[])
            Chaos(world, 0, crash_rate=0.01, error_rate=0.1)
            world.until("12:30")
            return world.sns.deliveries

    assert run() == run() != []
