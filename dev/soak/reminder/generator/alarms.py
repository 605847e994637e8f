"""Draws the user's alarms, and the states that each truly goes through."""

from collections.abc import Callable, Iterator
from itertools import count

from alarmloop.durations import DAY, HOUR, MINUTE
from dev.sim.cloud import ACCOUNT, REGION
from dev.sim.reminder.config import MAIN
from dev.soak.reminder.generator.dice import Dice
from dev.soak.reminder.plan import ALARM, CALM, INSTALL, LONG_AGO, NO_DATA, OK, Alarm, Change

ABROAD = (("210987654321", REGION), (ACCOUNT, "eu-west-1"))
TEAMS, SEVERITIES = ("db", "web"), ("warning", "critical")

Steps = Iterator[tuple[str, float]]  # Each state, and how long it lasts.


def _steady(dice: Dice) -> Steps:
    while True:
        yield ALARM, dice.about(1, 8, 25, 50, 100)
        yield OK, dice.about(0.1, 3, 14, 40, 90)


def _flapping(dice: Dice) -> Steps:
    red, green = dice.choice([0.1, 1, 5, 12]), dice.choice([0.1, 1, 5, 12])
    for _ in range(dice.randint(2, 7)):
        yield ALARM, dice.about(red)
        yield OK, dice.about(green)


def _sparse(dice: Dice) -> Steps:
    """Yields the states of a count of errors, which has a datapoint only when there are some."""
    while True:
        if dice.chance(0.3):
            yield OK, dice.about(1, 5, 20)
        yield ALARM, dice.about(1, 3, 10, 25)
        if dice.chance(0.2):
            yield OK, dice.about(1, 5)
        yield NO_DATA, dice.about(4, 12, 20, 45, 80)


def _dying(dice: Dice) -> Steps:
    while True:
        yield ALARM, dice.about(2, 8, 25)
        yield NO_DATA, dice.about(1, 8, 30, 80, 200)
        if dice.chance(0.3):
            yield OK, dice.about(5, 40, 80)


def _once(dice: Dice) -> Steps:
    yield ALARM, dice.about(3, 15, 30)


_KINDS: dict[str, Callable[[Dice], Steps]] = {
    "steady": _steady,
    "flapping": _flapping,
    "sparse": _sparse,
    "dying": _dying,
    "once": _once,
}


def draw(dice: Dice) -> list[Alarm]:
    estate = _Estate(dice)
    for _ in range(dice.weighted({1: 3, 2: 4, 3: 3, 4: 1})):
        estate.add_single()
    extras = {estate.add_twin: 0.2, estate.add_composite: 0.2, estate.add_red: 0.15}
    for add, share in (extras | {estate.add_burst: 0.1}).items():
        if dice.chance(share):
            add()
    return estate.alarms


class _Estate:
    def __init__(self, dice: Dice) -> None:
        self.alarms: list[Alarm] = []
        self._dice = dice
        self._numbers = count(1)

    def add_single(self) -> None:
        dice = self._dice
        kind = dice.weighted({"steady": 4, "flapping": 2, "sparse": 2, "dying": 2})
        start = None
        if self.alarms and dice.chance(0.4):  # One trouble often sets off several alarms.
            start = self.alarms[-1].changes[1].at + dice.about(0.2, 0.5, 3)
        alarm = self._add(kind, start)
        if dice.chance(0.2):
            alarm.action, alarm.ok_action = MAIN, dice.chance(0.4)
        if dice.chance(0.04):
            alarm.name += "-\N{FIRE}"
        if dice.chance(0.1):
            alarm.created_at = alarm.changes[1].at - dice.about(1.2, 10)
            alarm.changes[0] = alarm.changes[0]._replace(at=alarm.created_at + dice.about(0.5))

    def add_twin(self) -> None:
        """Adds an alarm in another account or region, with a name that is also used at home."""
        original = self.alarms[0]
        twin = self._add("steady", self._dice.moment_within(original))
        twin.name, twin.where = original.name, self._dice.choice(ABROAD)

    def add_composite(self) -> None:
        dice, start = self._dice, self._dice.moment()
        inputs = [
            self._add(dice.choice(["once", "steady"]), start + dice.about(0, 0.2, 3))
            for _ in range(dice.randint(2, 3))
        ]
        if dice.chance(0.2):
            inputs[0].action = MAIN
        either = dice.chance(0.7)
        firing = inputs[0].during(ALARM)
        for other in inputs[1:]:
            firing = firing | other.during(ALARM) if either else firing & other.during(ALARM)

        composite = self._add("once")
        composite.kind, composite.inputs = "composite", tuple(inputs)
        terms = [f'ALARM("{dice.choice([alarm.name, alarm.arn])}")' for alarm in inputs]
        composite.rule = (" OR " if either else " AND ").join(terms)
        composite.changes = [Change(LONG_AGO + MINUTE, OK)]
        for fired, cleared in firing:  # CloudWatch takes a moment to follow the inputs.
            composite.changes += [Change(fired + 1, ALARM), Change(cleared + 1, OK)]
        if dice.chance(0.5):
            deploying = max(INSTALL + 1, start + dice.choice([-1, -1, 1]) * dice.about(2, 8))
            composite.suppressor = self._add("once", deploying)

    def add_red(self) -> None:
        """Adds alarms that were firing before the install."""
        dice = self._dice
        for _ in range(dice.choice([1, 2, 6])):
            fired = INSTALL - dice.choice([HOUR, 5 * DAY, 9 * DAY, 90 * DAY]) * dice.uniform(1, 1.2)
            alarm = self._add("steady")
            alarm.kind = "long red"
            later = alarm.changes[2:] if dice.chance(0.3) else alarm.changes[-1:]
            alarm.changes = [alarm.changes[0], Change(fired, ALARM), *later]

    def add_burst(self) -> None:
        dice = self._dice
        start, lasts, spread = dice.moment(), dice.about(2, 7, 14), dice.choice([0.5, 2, 40])
        for _ in range(dice.randint(11, 16)):
            alarm, fired = self._add("once"), start + dice.uniform(0, spread)
            alarm.kind = "burst"
            alarm.changes[1:] = [Change(fired, ALARM), Change(fired + lasts, OK)]

    def _add(self, kind: str, start: float | None = None) -> Alarm:
        dice = self._dice
        rest = NO_DATA if kind == "sparse" else OK
        changes = [Change(LONG_AGO + MINUTE, rest)]
        at = start or INSTALL + dice.about(1, 10, 30, 60)
        for state, lasts in _KINDS[kind](dice):
            if at >= CALM:
                break
            changes.append(Change(at, state))
            at += lasts
        if changes[-1].state != rest:
            changes.append(Change(min(at, CALM + dice.about(2)), rest))

        team = dice.choice(TEAMS)
        tags = {"team": team, "severity": dice.choice(SEVERITIES)}
        alarm = Alarm(f"{team}-{next(self._numbers):02}", kind, changes, tags={LONG_AGO: tags})
        self.alarms.append(alarm)
        return alarm
