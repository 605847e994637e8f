"""Models of three documented scaling rules. They are not the services themselves.

Each has one setting, its goal: the CPU percentage that it aims for.
"""

import math
from collections import deque
from collections.abc import Callable

from alarmloop_cli.replay.loop import Datapoint, Policy

GOALS = range(20, 80, 5)


def _size_for(goal: float, newest: Datapoint) -> int:
    return math.ceil(newest.serving * newest.cpu / goal)


class TargetTracking:
    """EC2 Auto Scaling: out after 3 minutes above the goal, in after 15 below 70% of it."""

    def __init__(self, goal: float) -> None:
        self._goal = goal
        self._high = self._low = 0

    def size(self, minute: int, newest: Datapoint, serving: int, booting: int) -> int:
        self._high = self._high + 1 if newest.cpu > self._goal else 0
        self._low = self._low + 1 if newest.cpu < 0.7 * self._goal else 0
        if self._high >= 3:
            return max(serving + booting, _size_for(self._goal, newest))
        if self._low >= 15:
            return min(serving, _size_for(self._goal, newest))
        return serving + booting


class HorizontalPodAutoscaler:
    """Kubernetes: up at once, at most doubling; down to the highest wish of the last 5 minutes."""

    def __init__(self, goal: float) -> None:
        self._goal = goal
        self._wishes: deque[int] = deque(maxlen=5)

    def size(self, minute: int, newest: Datapoint, serving: int, booting: int) -> int:
        size = serving + booting
        close_enough = abs(newest.cpu / self._goal - 1) <= 0.1
        wish = size if close_enough else _size_for(self._goal, newest)
        self._wishes.append(wish)
        if wish > size:
            return min(wish, max(2 * size, size + 4))
        return min(size, max(self._wishes))


class CloneSquad:
    """Steps at a rate that follows the highest score of the last 5 minutes."""

    def __init__(self, goal: float) -> None:
        self._goal = goal
        self._cpu: deque[float] = deque(maxlen=5)
        self._direction = 0
        self._since = 0

    def size(self, minute: int, newest: Datapoint, serving: int, booting: int) -> int:
        self._cpu.append(newest.cpu)
        score = max(self._cpu) / self._goal
        direction = 1 if score >= 1 else -1 if score < 0.66 and not booting else 0
        if direction != self._direction:
            self._direction, self._since = direction, minute
            return serving + booting + max(0, direction)
        rate = 5 * score if direction > 0 else 3 * (1 - score / 0.66)
        step = direction * int(rate * (minute - self._since) / 10)
        if step:
            self._since = minute
        return serving + booting + step


PEERS: dict[str, Callable[[float], Policy]] = {
    "target_tracking": TargetTracking,
    "hpa": HorizontalPodAutoscaler,
    "clonesquad": CloneSquad,
}
