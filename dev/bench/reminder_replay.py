"""Times `alarmloop reminder replay` on a large estate's month. Run as a module.

It reads a file. Reading as much from an account takes about 2,000 calls, which are not timed.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from alarmloop.durations import DAY, MINUTE
from alarmloop.records import Json
from dev.bench.report import Figure, report
from dev.example_history import START, Stay, items
from dev.offline import offline_environment
from dev.sim.reminder import config

ALARMS, CHANGES, DAYS, TEAMS = 1500, 100_000, 30, 10
SECONDS, MB = 60, 500
_LONG_RED = 30  # Alarms that fire once, and stay so for days.
_SIZES = {"StateUpdate": 900, "Action": 1800}  # Of HistoryData, in real items.


def history() -> Iterator[Json]:
    """Yields the items. A few alarms make most of the noise, and one in five is sparse."""
    dice = random.Random(0)
    noise = [0 if number < _LONG_RED else dice.lognormvariate(0, 1.2) for number in range(ALARMS)]
    counts = [1] * ALARMS
    for number in dice.choices(range(ALARMS), noise, k=CHANGES // 2 - ALARMS):
        counts[number] += 1
    for number, count in enumerate(counts):
        stays = _stays(dice, count, 5 * DAY if number < _LONG_RED else 8 * MINUTE)
        name, team = f"team{number % TEAMS}-{number}", config.topic(f"team{number % TEAMS}")
        for item in items(name, stays, team, "OK" if number % 5 else "INSUFFICIENT_DATA"):
            data = json.loads(item["HistoryData"])
            data["padding"] = '"a":1,' * (
                (_SIZES[item["HistoryItemType"]] - len(item["HistoryData"])) // 8
            )
            yield item | {"HistoryData": json.dumps(data)}


def _stays(dice: random.Random, count: int, median: float) -> list[Stay]:
    minutes = sorted(dice.sample(range(0, DAYS * DAY, 2 * MINUTE), count))
    gaps = [later - at for at, later in zip(minutes, [*minutes[1:], DAYS * DAY], strict=True)]
    return [
        (
            START + at + dice.uniform(0, 30),
            min(gap - MINUTE, MINUTE + median * dice.lognormvariate(0, 1)),
        )
        for at, gap in zip(minutes, gaps, strict=True)
    ]


def plan() -> Json:
    """Returns one with a topic for each team, an escalation, and an inhibition."""
    teams = [config.selector(prefixes=[f"team{team}-"]) for team in range(TEAMS)]
    settings = config.config(
        rules=[(team, {"to": config.topic(f"team{number}")}) for number, team in enumerate(teams)],
        escalations=[config.destination(config.topic("urgent"), "cloudwatch", "30m")],
        inhibitions=[config.inhibition(teams[0], teams[1])],
    )
    after = {"input": settings}
    resource = {"type": "terraform_data", "name": "settings", "change": {"after": after}}
    return {"resource_changes": [resource]}


def measure(label: str, *arguments: object) -> list[Figure]:
    entry = "from alarmloop_cli.main import main; main()"
    command = [sys.executable, "-c", entry, "reminder", "replay", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=offline_environment()) as process:
        assert process.stdout
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds = usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return [
        Figure(f"{label}: episodes, messages", f"{result['episodes']:,}, {result['messages']:,}"),
        Figure(f"{label}: CPU", f"{seconds:.0f} s", f"under {SECONDS} s", seconds < SECONDS),
        Figure(f"{label}: memory", f"{megabytes:.0f} MB", f"under {MB} MB", megabytes < MB),
    ]


def write(folder: Path) -> tuple[Path, Path]:
    """Returns the paths of the history and of the plan."""
    saved, planned = folder / "history.json", folder / "plan.json"
    with saved.open("w") as file:
        file.write('{"AlarmHistoryItems": [\n')
        for number, item in enumerate(history()):
            file.write(f"{',' if number else ''}\n{json.dumps(item, indent=4)}")
        file.write("]}")
    planned.write_text(json.dumps(plan()))
    return saved, planned


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        saved, planned = write(Path(folder))
        size = saved.stat().st_size / 1e6
        figures = [
            *measure("Defaults", saved),
            *measure("Ten teams", saved, "--plan", planned),
            *measure("One group of all alarms", saved, "--set", "message_format=text"),
        ]
    report(f"Replay of {ALARMS:,} alarms and {CHANGES:,} changes, from {size:.0f} MB", figures)


if __name__ == "__main__":
    main()
