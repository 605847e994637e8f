"""`alarmloop scaler score`: the deployed formula on a file, with no AWS."""

from pathlib import Path
from typing import Annotated

import typer

from alarmloop.scaler.core import status
from alarmloop.scaler.core.signals.score import score as score_signals
from alarmloop_cli import score_file
from alarmloop_cli.output import JsonOption, print_json, print_table, say

_VERBS = {"out": "scale out", "hold": "hold", "in": "scale in"}
_NUMBERS = ("Value", "Threshold", "With data", "In ALARM", "Share")


def score(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="Slots and alarms, as JSON or YAML. `scaler status --save` writes one.",
        ),
    ],
    as_json: JsonOption = False,
) -> None:
    """Work out the score of the slots and alarms in a file.

    It runs the deployed formula, without the forecast, spares or guards, and needs no AWS account.
    Only the file's slots count: there is no default slot 00.

    Examples:
      alarmloop scaler score fleet.yaml

    A file:
      slots:
        "00": internal:ec2.scaleup.alarm-cpu-gt-75pc.yaml,BaselineThreshold=0
        "01": alarmname:lb-latency,BaselineThreshold=0.2,Divider=1
      serving_instances: 2
      alarms:
        - {slot: "00", instance: i-1, value: 30}
        - {slot: "00", instance: i-2, value: 36, age_s: 120}
        - {alarm_name: lb-latency, threshold: 0.6, value: 0.4}

    Other keys:
      scale_in_threshold  As in the module. It is 0.66 unless given.
      serving_capacity    For mixed sizes, the vCPUs or weights that serve.

    Keys of an alarm:
      slot, instance      Whose value it is. Or give alarm_name, or queue.
      value, age_s        The datapoint, and its age in seconds.
      threshold           Needed unless the slot names a built-in alarm file.
      state               OK unless given, or ALARM or INSUFFICIENT_DATA.
      comparison          > unless given, or >=, <, <= or CloudWatch's name.
      treat_missing_data  As in CloudWatch, such as notBreaching.

    Limits:
      20,000 alarms, in up to 8 MB of JSON or 1 MB of YAML.
    """
    given = score_file.read(file)
    scored = score_signals(given.signals, given.serving, given.capacity)
    direction, slots = scored.direction(given.scale_in_threshold), status.slots(scored)
    for warning in given.warnings:
        say(f"Note: {warning}", stderr=True)
    waiting = any(part.signal.slot.total and part.share for part in scored.slots)
    if waiting and not given.serving and direction != "out":
        say("Note: there is load and no instance serves, so the scaler starts one", stderr=True)
    if as_json:
        print_json({"score": scored.total, "direction": direction, "slots": slots})
        return
    rows = [
        (
            *(slot["slot"], slot["source"], _short(slot["value"]), _short(slot["threshold"])),
            *(f"{slot['with_data']} of {slot['alarms']}", slot["triggered"]),
            *(f"{slot['share']:.3f}", slot["note"]),
        )
        for slot in slots
    ]
    print_table(("Slot", "Source", *_NUMBERS, "Note"), rows, right=_NUMBERS)
    held = direction == "hold" and scored.total < given.scale_in_threshold
    why = ", since a fleet never shrinks without data" if held else ""
    say()
    say(f"Score {scored.total:.3f}: {_VERBS[direction]}{why}", style="bold")


def _short(number: float | None) -> str | None:
    return None if number is None else f"{number:.6g}"
