"""The same storm, with a tenth of all AWS calls failing and functions killed at random.

It is the attempts that fail, so the SDK's retries hide most of them. A kill costs its batch, or a
whole group, about two minutes. A late send restarts the interval, so lateness adds up over the
rounds. Each case is one seeded run.
"""

import random
from itertools import product

from alarmloop.durations import MINUTE
from dev.bench.reminder_load import ALARMS, FORMATS, ROUNDS
from dev.bench.report import Figure, report
from dev.sim.cloud import AwsError, Call, Crash
from dev.sim.reminder.stack import ENGINES
from dev.sim.reminder.storm import INTERVAL, START, storm

FAILURE_RATE = 0.1
KILL_RATE = 0.0005  # For each call, which comes to one full batch in six.
COUNTED_AFTER = range(30, 121, 10)  # Minutes.


def measure(engine: str, message_format: str) -> list[Figure]:
    draw, counting = random.Random(2), False

    def fail(_: Call) -> None:
        if not counting and draw.random() < FAILURE_RATE:
            raise AwsError("InternalError")

    def kill(_: Call) -> None:
        if not counting and draw.random() < KILL_RATE:
            raise Crash

    outcomes = []
    with storm(ALARMS) as run:
        run.stack.apply(
            engine=engine, message_format=message_format, interval=f"{INTERVAL}s", limit=ROUNDS
        )
        run.stack.cloud.before.append(fail)
        run.stack.cloud.after.append(kill)
        for minutes in COUNTED_AFTER:
            counting = False
            run.stack.cloud.run_until(START + minutes * MINUTE)
            counting = True  # Counting reads the ledger, and must not be killed.
            outcomes.append(outcome := run.outcome(ROUNDS))
            if not outcome.unsent:
                break
        killed = run.stack.errors
    case, lost = f"{engine}, {message_format}", outcome.unsent
    doubled = "not counted" if message_format == "chatbot" else outcome.doubled
    lateness = f"{outcome.p99_lateness:.0f} s, {outcome.worst_lateness:.0f} s"
    in_time = outcome.p99_lateness < 240
    return [
        Figure(f"{case}: lost", f"{lost} of {ALARMS * ROUNDS:,}", "0", not lost),
        Figure(f"{case}: unsent after {COUNTED_AFTER[0]} minutes", f"{outcomes[0].unsent}"),
        Figure(f"{case}: invocations killed, doubled", f"{killed}, {doubled}"),
        Figure(f"{case}: p99 and worst lateness", lateness, "p99 under 240 s", in_time),
    ]


def main() -> None:
    figures = [figure for case in product(ENGINES, FORMATS) for figure in measure(*case)]
    report(f"Reminder: {ALARMS:,} alarms, {FAILURE_RATE:.0%} of calls failing", figures)


if __name__ == "__main__":
    main()
