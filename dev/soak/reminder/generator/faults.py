"""Draws what AWS gets wrong: events that go astray, outages, and calls that fail at random."""

from dev.sim.reminder.config import MAIN
from dev.soak.reminder.generator.dice import Dice
from dev.soak.reminder.plan import CALM, DELETED, INSTALL, Change, Faults, Outage, Plan

_WRITES = ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems")
# Each service, the operations that fail if not all of them, and how common that is.
_OUTAGES: dict[tuple[str, tuple[str, ...]], float] = {
    ("dynamodb", ()): 6,
    ("dynamodb", _WRITES): 1.5,
    ("sns", ()): 2,
    ("sqs", ()): 1,
    ("sqs", ("SendMessageBatch",)): 1,
    ("lambda", ()): 1.5,
    ("cloudwatch", ()): 2,
    ("cloudwatch", ("ListTagsForResource", "GetResources")): 1,
    ("stepfunctions", ()): 1,
    ("sts", ()): 0.5,
}


def draw(dice: Dice, plan: Plan) -> Faults:
    latency = dice.choice([0.005, 0.02, 0.02, 0.2])
    if dice.chance(0.35):
        return Faults(latency=latency)
    if dice.chance(0.4):
        for alarm in plan.alarms:
            alarm.changes = [_astray(dice, change) for change in alarm.changes]
    outages = [
        outage for _ in range(dice.weighted({0: 2, 1: 5, 2: 3})) for outage in _outages(dice, plan)
    ]
    rates = dice.weighted({(0, 0, 0): 6, (0.1, 0, 0): 1, (0, 0, 0.02): 1, (0.1, 0.01, 0.01): 1.5})
    return Faults(tuple(outages), *rates, latency)


def _astray(dice: Dice, change: Change) -> Change:
    if change.state == DELETED or not INSTALL < change.at < CALM:
        return change
    copies = dice.weighted({0: 1.5, 1: 7, 2: 1, 3: 0.5})
    delays = tuple(dice.about(0, 0, 0, 0, 0.2, 1.5, 6) for _ in range(copies))
    return change._replace(delays=delays, garbled=dice.chance(0.01))


def _outages(dice: Dice, plan: Plan) -> list[Outage]:
    service, operations = dice.weighted(_OUTAGES)
    start, end = dice.span_near(dice.choice(plan.alarms))
    outage = Outage(
        service, start, end, operations, hangs=service != "lambda" and dice.chance(0.25)
    )
    if service == "sns" and dice.chance(0.4):
        return [outage._replace(topic=MAIN, hangs=False)]
    if service == "dynamodb" and dice.chance(0.1):  # Then a send can be noted nowhere.
        return [outage, Outage("sqs", start, end, ("SendMessageBatch",))]
    return [outage]
