"""Makes AWS fail as the plan says, and notes each failure and each sweep."""

import random

from alarmloop.records import Json
from dev.sim.cloud import AwsError, Call, Crash, Hang
from dev.sim.reminder.stack import Stack
from dev.soak.reminder.night import FailedCall, Night
from dev.soak.reminder.plan import CALM, INSTALL


class Saboteur:
    def __init__(self, stack: Stack, night: Night) -> None:
        self._stack, self._night = stack, night
        self._cloud, self._faults = stack.cloud, night.plan.faults
        self._random = random.Random(night.plan.seed)
        self._invoke = stack.invoke

    def schedule(self) -> None:
        self._cloud.before += [self._outage, self._error, self._hang_or_kill]
        self._cloud.after.append(self._hang_or_kill)
        self._stack.invoke = self._timed  # type: ignore[method-assign]
        for outage in self._faults.outages:
            self._cloud.at(outage.start, self._switch)
            self._cloud.at(outage.end, self._switch)

    def _timed(self, event: Json, alias: str | None = None) -> Json | None:
        started_at = self._cloud.now
        reply = self._invoke(event, alias)
        if reply is not None and event.keys() & {"detail-type", "applied"}:
            self._night.sweeps.append((started_at, self._cloud.now))
        return reply

    def _switch(self) -> None:
        now = self._cloud.now
        current = [outage for outage in self._faults.outages if outage.start <= now < outage.end]
        self._stack.function_on = not any(outage.service == "lambda" for outage in current)
        self._stack.sns.missing = {outage.topic for outage in current if outage.topic}

    def _outage(self, call: Call) -> None:
        for outage in self._faults.outages:
            if (
                outage.start <= self._cloud.now < outage.end
                and outage.service == _service(call)
                and call.operation in (outage.operations or [call.operation])
                and not outage.topic
            ):
                self._note(call, "hang" if outage.hangs else "error")
                raise Hang if outage.hangs else AwsError("InternalError")

    def _error(self, call: Call) -> None:
        if self._happens(self._faults.error_rate):
            self._note(call, "error")
            raise AwsError("Throttling")

    def _hang_or_kill(self, call: Call) -> None:
        if self._happens(self._faults.hang_rate / 2):  # It is asked before and after each call.
            self._note(call, "hang")
            raise Hang
        if self._happens(self._faults.kill_rate / 2):
            self._note(call, "kill")
            raise Crash

    def _happens(self, rate: float) -> bool:
        return bool(rate) and INSTALL < self._cloud.now < CALM and self._random.random() < rate

    def _note(self, call: Call, how: str) -> None:
        failed = FailedCall(self._cloud.now, _service(call), call.operation, how)
        self._night.failed_calls.append(failed)


def _service(call: Call) -> str:
    """Returns its service. The tagging API counts as CloudWatch, whose tags it reads."""
    return "cloudwatch" if call.service == "resourcegroupstaggingapi" else call.service
