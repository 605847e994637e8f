"""Calls that can fail: what a failure is, and batches in which one bad instance fails them all."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from botocore.exceptions import ConnectionError, HTTPClientError

from alarmloop import aws, clock
from alarmloop.scaler.core.conditions import Condition, Finding, and_more
from alarmloop.scaler.core.fleet.model import Failure

# EC2 allows a burst of five starts, then two a second.
_BURST = 4
_PAUSE = 0.5
_MOST_CALLS = 40
_SERVER_ERRORS = ("Internal", "5")  # A response without a code has its HTTP status for one.


def failure_of(error: Exception) -> Failure:
    return Failure(aws.error_code(error), aws.describe_error(error))


def failed_call(what: str, verb: str, failure: Failure) -> Finding:
    """Returns the finding that `what` could not be `verb`, such as "started"."""
    return Condition.CALL_FAILED.found(what, verb, failure.words, error_code=failure.code)


@dataclass
class Batcher:
    """Makes one kind of call for one tick. What it does not get to is left for the next."""

    call: Callable[[Sequence[str]], object]
    repeatable: bool = True  # If not, a call that may have got through is the last.
    calls: int = 0
    gave_up: Failure | None = None
    done: set[str] = field(default_factory=set)

    def run(self, batches: Iterable[Sequence[str]]) -> dict[str, Failure]:
        """Returns the instances that are to blame, found by halving each batch that fails."""
        culprits: dict[str, Failure] = {}
        # Every batch has its first try before any is split.
        failed = [(batch, failure) for batch in batches if (failure := self._try(batch))]
        while failed:
            batch, failure = failed.pop()
            if len(batch) == 1:
                culprits[batch[0]] = failure
                continue
            halves = aws.batches(batch, (len(batch) + 1) // 2)
            failed += [(half, failure) for half in halves if (failure := self._try(half))]
        return culprits

    def findings(self, verb: str, culprits: Mapping[str, Failure]) -> list[Finding]:
        """Returns a finding if it gave up, and one for all of those culprits."""
        findings = [failed_call("some instances", verb, self.gave_up)] if self.gave_up else []
        if culprits:
            findings.append(failed_call(and_more(culprits), verb, culprits[min(culprits)]))
        return findings

    def _try(self, batch: Sequence[str]) -> Failure | None:
        if self.calls >= _MOST_CALLS and not self.gave_up:
            self.gave_up = Failure("TooManyCalls", f"they must wait, after {self.calls} calls")
        if self.gave_up:
            return None
        if self.calls >= _BURST:
            clock.sleep(_PAUSE)
        self.calls += 1
        try:
            self.call(batch)
            self.done.update(batch)
        except aws.AWS_ERRORS as error:
            unclear = not self.repeatable and aws.error_code(error).startswith(_SERVER_ERRORS)
            if not (aws.overloaded(error) or unclear):
                return failure_of(error)
            self.gave_up = failure_of(error)
        return None


def reconnecting(call: Callable[[], object]) -> None:
    """Repeats a call that met a connection which Lambda had dropped, for a client that will not."""
    try:
        call()
    except (ConnectionError, HTTPClientError):
        call()
