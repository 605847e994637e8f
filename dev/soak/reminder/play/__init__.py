"""Runs a plan through the deployed handlers, on the simulated cloud."""

from collections.abc import Callable
from functools import partial

from dev.sim.reminder.sns import AmazonQ, PagerDuty, Subscriber
from dev.sim.reminder.stack import Stack, simulated
from dev.soak.reminder.inbox import Inbox
from dev.soak.reminder.night import Night
from dev.soak.reminder.plan import END, LONG_AGO, Listener, Plan
from dev.soak.reminder.play.estate import Estate
from dev.soak.reminder.play.faults import Saboteur
from dev.soak.reminder.play.health import HealthAlarms
from dev.soak.reminder.play.people import People
from dev.soak.reminder.settings import Settings

_SUBSCRIBERS: dict[Listener, Callable[[], Subscriber]] = {
    "pager": PagerDuty,
    "chat": AmazonQ,
    "email": partial(Subscriber, "email"),
    "queue": partial(Subscriber, "sqs"),
}


def play(plan: Plan, rewire: Callable[[Stack], object] = lambda _: None) -> Night:
    """Returns what happened. With `rewire`, a test can break the deployment before it starts."""
    night = Night(plan)
    with simulated(LONG_AGO, latency=plan.faults.latency) as stack:
        for topic, kinds in plan.topics.items():
            stack.sns.subscribers[topic] = [_SUBSCRIBERS[kind]() for kind in kinds]
        Estate(stack, night).schedule()
        Saboteur(stack, night).schedule()
        people, health = People(stack, night), HealthAlarms(stack)
        people.schedule()
        health.schedule()
        for at, settings in plan.applies.items():
            stack.cloud.at(at, partial(_apply, stack, settings))
        rewire(stack)

        stack.cloud.run_until(END)
        night.history, night.health = people.read_history(), health.firing()
        night.inboxes = [
            Inbox(topic, kind, subscriber, plan.alarms)
            for topic, kinds in plan.topics.items()
            for kind, subscriber in zip(kinds, stack.sns.subscribers[topic], strict=True)
        ]
    return night


def _apply(stack: Stack, settings: Settings) -> None:
    try:
        stack.apply(**settings.options)
    except ValueError as error:
        # The last step of an apply fails for a topic that is gone. The settings stand by then.
        if not any(topic in str(error) for topic in stack.sns.missing):
            raise
