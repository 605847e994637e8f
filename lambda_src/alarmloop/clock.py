"""The one place that reads real time, so that a simulation can stand in for it."""

import time


def now() -> float:
    return time.time()


def sleep(seconds: float) -> None:
    time.sleep(seconds)
