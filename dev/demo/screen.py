"""What the demo shows: slow steps with their progress, then a timeline."""

import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from dev.pilot import alarmloop

_HEARTBEAT_SECONDS = 20

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


class DemoFailedError(Exception):
    pass


@contextmanager
def step(title: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that takes the latest word on the step's progress."""
    began, finished, progress = time.monotonic(), threading.Event(), [""]

    def line() -> str:
        return f"{title} ({time.monotonic() - began:.0f}s{progress[-1]})"

    def keep_showing() -> None:
        # A log has no spinner, so it gets a line now and then.
        while not finished.wait(0.5 if console.is_terminal else _HEARTBEAT_SECONDS):
            if console.is_terminal:
                spinner.update(line())
            else:
                console.print(f"  {line()}")

    with console.status(title) as spinner:
        threading.Thread(target=keep_showing, daemon=True).start()
        try:
            yield lambda word: progress.append(f", {word}")
        finally:
            finished.set()
    console.print(Text.assemble(("✓ ", "green"), line()))


class Timeline:
    def __init__(self, title: str) -> None:
        console.print(f"\n{title}", style="bold")
        self._began = time.monotonic()

    def show(self, source: str, text: str, style: str = "") -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        stamp = f"  {minutes}:{seconds:02}  {source:<15}"
        console.print(Text.assemble((stamp, "dim"), (text, style)))

    def command(self, *arguments: str) -> str:
        done = alarmloop(*arguments)
        if done.returncode:
            raise DemoFailedError(done.stderr.strip())
        console.print(f"\n  $ alarmloop {' '.join(arguments)}", style="cyan")
        lines = (line.rstrip() for line in (done.stdout + done.stderr).splitlines())
        console.print(textwrap.indent("\n".join(lines), "  ") + "\n")
        return done.stdout


def expect(happened: object, what: str) -> None:
    if not happened:
        raise DemoFailedError(f"expected {what}")


def wait_for(what: str, check: Callable[[], object], *, seconds: float, pause: float) -> None:
    deadline = time.monotonic() + seconds
    while not check():
        expect(time.monotonic() < deadline, f"{what} within {seconds:.0f}s")
        time.sleep(pause)
