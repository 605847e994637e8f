"""Sets of moments, such as all those at which an alarm was silenced."""

import math
from collections.abc import Callable, Iterable, Iterator

Span = tuple[float, float]  # It includes its start, but not its end.


class Spans:
    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._spans: list[Span] = []
        for start, end in sorted(span for span in spans if span[0] < span[1]):
            if self._spans and start <= self._spans[-1][1]:
                self._spans[-1] = (self._spans[-1][0], max(end, self._spans[-1][1]))
            else:
                self._spans.append((start, end))

    def __iter__(self) -> Iterator[Span]:
        return iter(self._spans)

    def __contains__(self, moment: float) -> bool:
        return any(start <= moment < end for start, end in self)

    def __or__(self, other: "Spans") -> "Spans":
        return Spans([*self, *other])

    def __and__(self, other: "Spans") -> "Spans":
        return Spans((max(a, c), min(b, d)) for a, b in self for c, d in other)

    def __invert__(self) -> "Spans":
        edges = [-math.inf, *(edge for span in self for edge in span), math.inf]
        return Spans(zip(edges[::2], edges[1::2], strict=True))

    def __sub__(self, other: "Spans") -> "Spans":
        return self & ~other

    def touches(self, since: float, until: float) -> bool:
        return any(start <= until and since < end for start, end in self)

    def lasts_until(self, moment: float) -> float:
        """Returns the end of the span that holds the moment, or else the moment itself."""
        return next((end for start, end in self if start <= moment < end), moment)

    def starting(self, moved: Callable[[float], float]) -> "Spans":
        """Returns the spans with each start moved."""
        return Spans((start if math.isinf(start) else moved(start), end) for start, end in self)

    def ending(self, moved: Callable[[float], float]) -> "Spans":
        """Returns the spans with each end moved."""
        return Spans((start, end if math.isinf(end) else moved(end)) for start, end in self)

    def after_gap(self, since: float, length: float) -> float:
        """Returns the first moment by which a whole `length` has passed outside the spans."""
        for start, end in self:
            if start < since + length and since < end:
                since = end
        return since + length


NEVER = Spans()
