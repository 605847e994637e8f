"""`alarmloop scaler status`"""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from alarmloop.durations import MINUTE
from alarmloop.records import Json
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.output import (
    JsonOption,
    print_facts,
    print_json,
    print_lines,
    relative,
    say,
    utc,
    warn,
)

_TICKS_OVERDUE_AFTER = 3 * MINUTE


def status(
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the fleet as JSON, for `scaler score`."),
    ] = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Show the fleet, its score, and what the next tick would do.

    The score is the sum of the slots' shares. The fleet grows at 1.00, and shrinks below
    scale_in_threshold. "Limits" names whatever holds it back.

    Examples:
      alarmloop scaler status
      alarmloop scaler status --save fleet.json

    Phases of an instance:
      stopped    It is off, and can be started.
      booting    It was started, and EC2 does not yet show it as running.
      warming    It waits for its warm-up, before_serving and health checks.
      overdue    Its before_serving is taking far longer than usual.
      serving    It takes load.
      withdrawn  Something else took it out of a target group.
      unhealthy  It fails its checks, and is replaced unless it recovers.
      draining   It is leaving its target groups. If load returns, so does it.
      retiring   It is draining for good, since it was unhealthy or did not start.
      finishing  Its before_stop is running.
      stopping   EC2 does not yet show it as stopped.
      excluded   The scaler leaves it alone.
    """
    reply = find("scaler", name, profile, region).ask("status")
    if save:
        save.write_text(json.dumps(reply["snapshot"], indent=2) + "\n")
    if as_json:
        print_json(reply)
    else:
        _print_status(reply)


def _print_status(reply: Json) -> None:
    now, maximum = reply["now"], reply["maximum"]
    phases = Counter(instance["phase"] for instance in reply["instances"])
    counts = ", ".join(f"{count} {phase}" for phase, count in phases.items()) or "empty"
    bounds = f"at least {reply['minimum']}" + (f", at most {maximum}" if maximum else "")
    would = "would " if reply["observe_only"] else ""
    steps = [
        f"{would}{action['action']} {' '.join(action['instances'])}: {action['reason']}"
        for action in reply["actions"]
    ]
    limits = [f"{limit['code']}: {limit['reason']}" for limit in reply["limited_by"]]
    print_facts(
        {
            "Scaler": reply["name"] + (" (observing only)" if reply["observe_only"] else ""),
            "Fleet": f"{counts} ({bounds})",
            "Capacity": _capacity_line(reply["capacity"]),
            "Score": _score_line(reply),
            "Held": reply["override"] and override_line(reply["override"]),
            "Limits": limits,
            "Next": steps or f"no change: {reply['reason']}",
            "Last tick": relative(reply["last_tick_at"], now) or "none yet",
        }
    )
    say()
    numbers = ["Value", "Threshold", "With data", "In ALARM", "Points", "Share"]
    print_lines(["Slot", *numbers, "Source", "Note"], map(_slot_row, reply["slots"]))
    say()
    _print_instances(reply["instances"], now)
    warn(reply["problems"])
    if now - (reply["last_tick_at"] or now) > _TICKS_OVERDUE_AFTER:
        warn(["ticks have stopped; see the function's log"])


def _capacity_line(capacity: Json) -> str:
    line = f"{capacity['serving']:g} {capacity['unit']} serving"
    if capacity["needed"] is not None:
        line += f", {round(capacity['needed'], 1):g} needed"
    if capacity["spread"] == "evenly":
        return f"{line} (load is spread evenly, so each counts as the smallest that serves)"
    return f"{line} (load is spread by capacity)" if capacity["spread"] else line


def _print_instances(instances: list[Json], now: float) -> None:
    counted = [row for row in instances if row["phase"] != "excluded"]
    differing = [key for key in ("weight", "priority") if len({row[key] for row in counted}) > 1]

    def cells(row: Json) -> list[object]:
        numbers = (f"{row[key]:g}" if row[key] else None for key in differing)
        since = relative(row["since"], now)
        return [row["id"], row["zone"], row["type"], *numbers, row["phase"], since, row["note"]]

    headers = ["Instance", "Zone", "Type", *map(str.title, differing), "Phase", "Since", "Note"]
    print_lines(headers, map(cells, instances))


def _score_line(reply: Json) -> str:
    raised = ""
    if f"{reply['score']:.2f}" != f"{reply['formula_score']:.2f}":
        raised = f" with the forecast and any spares, {reply['formula_score']:.2f} without"
    band = f"out at 1.00, in below {reply['scale_in_threshold']:.2f}"
    return f"{reply['score']:.2f}{raised} ({band})"


def _slot_row(slot: Json) -> list[object]:
    value, threshold = (
        None if slot[key] is None else f"{slot[key]:.5g}" for key in ("value", "threshold")
    )
    return [
        slot["slot"],
        value,
        threshold,
        f"{slot['with_data']} of {slot['alarms']}",
        slot["triggered"],
        f"{slot['points']:.0f}",
        f"{slot['share']:.2f}",
        slot["source"],
        slot["note"],
    ]


def override_line(override: Json) -> str:
    what = "Paused" if override["size"] is None else f"Pinned at {override['size']}"
    note = f": {override['note']}" if override["note"] else ""
    return f"{what} until {utc(override['until'])} by {override['by']}{note}"
