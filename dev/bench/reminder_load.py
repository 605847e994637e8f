"""10,000 alarms fire within a minute: both engines, beside one DescribeAlarms call a message.

In a storm the queue keeps the time for up to 20 minutes on either engine, so at this interval both
give the same figures. Only `with_executions` measures the state machine's own timers.
dev/sim/reminder/storm.py has the quotas, and the time that each call is assumed to take.
"""

import json
from itertools import product
from typing import Any

from alarmloop import aws
from alarmloop.durations import HOUR, MINUTE
from dev.bench.report import Figure, report
from dev.sim.reminder import config
from dev.sim.reminder.sns import AmazonQ, PagerDuty, Subscriber
from dev.sim.reminder.stack import ENGINES
from dev.sim.reminder.storm import INTERVAL, QUOTAS, START, Outcome, storm

ALARMS = 10_000
ROUNDS = 3
FORMATS = ("auto", "chatbot")  # A message for each alarm, and one group.
END = START + ROUNDS * INTERVAL


def plain_design(counts: dict[str, int], event: dict[str, Any]) -> dict[str, Any]:
    """Reads the alarm, publishes, and hides the message for an interval, one message at a time."""
    for record in event["Records"]:
        name, wait = json.loads(record["body"])["detail"]["alarmName"], 30
        try:
            aws.client("cloudwatch").describe_alarms(AlarmNames=[name])
            counts[name] = counts.get(name, 0) + 1
            labels = {"alarm_name": name, "number": str(counts[name])}
            aws.client("sns").publish(
                TopicArn=config.MAIN,
                Subject=name,
                Message=record["body"],
                MessageAttributes={
                    key: {"DataType": "String", "StringValue": text} for key, text in labels.items()
                },
            )
            wait = INTERVAL
        except aws.AWS_ERRORS:
            pass
        entry = {"Id": "0", "ReceiptHandle": record["receiptHandle"], "VisibilityTimeout": wait}
        aws.client("sqs").change_message_visibility_batch(
            QueueUrl=config.QUEUE_URL, Entries=[entry]
        )
    return {
        "batchItemFailures": [
            {"itemIdentifier": record["messageId"]} for record in event["Records"]
        ]
    }


def subscribers(message_format: str) -> list[Subscriber]:
    return [AmazonQ()] if message_format == "chatbot" else [PagerDuty(), Subscriber("sqs")]


def baseline() -> tuple[Outcome, float]:
    """Returns the plain design's outcome, and its calls for each message, less throttled ones."""
    with storm(ALARMS) as run:
        counts: dict[str, int] = {}
        run.stack.mapping.invoke = lambda event: plain_design(counts, event)
        run.stack.cloudwatch.deliver = run.stack.queue.put
        run.stack.cloud.run_until(END)
        outcome = run.outcome(ROUNDS)
        return outcome, (run.calls["DescribeAlarms"].total() - run.throttled) / outcome.sends


def measure(engine: str, message_format: str, baseline_calls: float) -> list[Figure]:
    with storm(ALARMS) as run:
        run.stack.sns.subscribers[config.MAIN] = subscribers(message_format)
        run.stack.apply(
            engine=engine, message_format=message_format, interval=f"{INTERVAL}s", limit=ROUNDS
        )
        run.stack.cloud.run_until(END)
        outcome = run.outcome(ROUNDS)
        share = run.busiest_interval("DescribeAlarms") / (QUOTAS["DescribeAlarms"] * INTERVAL)
        fewer = baseline_calls / (run.calls["DescribeAlarms"].total() / outcome.sends)
        late, slowest = outcome.p99_lateness, max(run.stack.durations)
        messages, fastest = len(run.stack.sns.deliveries), max(run.calls["Publish"].values())
    wrong, case = outcome.unsent + outcome.doubled, f"{engine}, {message_format}"
    return [
        Figure(f"{case}: lost, doubled", f"{outcome.unsent}, {outcome.doubled}", "0, 0", not wrong),
        Figure(f"{case}: p99 lateness", f"{late:.0f} s", "under 60 s", late < 60),
        Figure(f"{case}: messages, most in a second", f"{messages:,}, {fastest}"),
        Figure(f"{case}: DescribeAlarms quota used", f"{share:.0%}", "a third", share <= 1 / 3),
        Figure(f"{case}: fewer of those calls", f"{fewer:.0f} times", "10 times", fewer >= 10),
        Figure(f"{case}: longest invocation, simulated", f"{slowest:.0f} s of 120"),
    ]


def with_executions() -> Figure:
    """Returns the lateness at twice the interval, where executions keep the time, not the queue."""
    interval = 2 * INTERVAL
    with storm(ALARMS) as run:
        run.stack.apply(engine="step_functions", interval=f"{interval}s", limit=ROUNDS)
        run.stack.cloud.run_until(START + interval + INTERVAL / 2)
        outcome, started = run.outcome(2, interval), len(run.stack.states.executions)
    late = outcome.p99_lateness
    name = f"step_functions, every 10 minutes, {started:,} executions: p99 lateness"
    return Figure(name, f"{late:.0f} s", "under 60 s", late < 60 and not outcome.unsent)


def with_inhibitions() -> list[Figure]:
    """Returns how the other half fares, where 50 rules each hold 100 alarms."""
    with storm(ALARMS) as run:
        others = (name for name in run.fired_at if name >= "alarm-05000")
        sources = sorted(others, key=run.fired_at.__getitem__)[:50]
        rules = [
            config.inhibition(config.selector([name]), config.selector(prefixes=[f"alarm-{n:03}"]))
            for n, name in enumerate(sources)
        ]
        run.stack.sns.subscribers[config.MAIN] = subscribers("auto")
        run.stack.apply(interval=f"{INTERVAL}s", limit=ROUNDS, inhibitions=rules)
        run.stack.cloud.run_until(END)
        outcome, due = run.outcome(ROUNDS), ALARMS // 2 * ROUNDS
    late, counts = outcome.p99_lateness, (outcome.sends, outcome.unsent)
    return [
        Figure("half held: sent, held", f"{counts}", f"{due, due}", counts == (due, due)),
        Figure("half held: p99 lateness of the rest", f"{late:.0f} s", "under 60 s", late < 60),
    ]


def with_email() -> list[Figure]:
    """Returns how long the last first notification waits on a topic that has to be paced."""
    with storm(ALARMS) as run:
        (email,) = run.stack.sns.subscribers[config.MAIN] = [Subscriber("email")]
        run.stack.apply(limit=1)
        run.stack.cloud.run_until(START + HOUR)
        outcome, fastest = run.outcome(1), max(run.calls["Publish"].values())
    heard = f"{len(email.received):,}, {fastest}"
    return [
        Figure("email: received, most in a second", heard, "all", len(email.received) >= ALARMS),
        Figure("email: wait of the last alarm", f"{outcome.worst_lateness / MINUTE:.0f} minutes"),
    ]


def main() -> None:
    plain, calls = baseline()
    figures = [
        Figure("plain design: sent in 15 minutes", f"{plain.sends:,} of {ALARMS * ROUNDS:,}"),
        Figure("plain design: p99 lateness of those", f"{plain.p99_lateness:.0f} s"),
    ]
    for engine, message_format in product(ENGINES, FORMATS):
        figures += measure(engine, message_format, calls)
    figures += [with_executions(), *with_inhibitions(), *with_email()]
    report(f"Reminder: {ALARMS:,} alarms in a minute, {ROUNDS} notifications each", figures)


if __name__ == "__main__":
    main()
