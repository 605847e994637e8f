"""`alarmloop reminder status`"""

from collections.abc import Sequence
from itertools import groupby

import typer
from rich.cells import cell_len, set_cell_size

from alarmloop.durations import format_duration
from alarmloop.records import Json
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.output import (
    JsonOption,
    aligned,
    console,
    person,
    print_json,
    printable,
    relative,
    say,
    warn,
)
from alarmloop_cli.reminder.selectors import (
    AccountOption,
    AllOption,
    PrefixOption,
    TagOption,
    selector,
)
from alarmloop_cli.reminder.shared import AlarmsArgument, count
from alarmloop_cli.reminder.silence import silence_line

_HEADERS = ["Alarm", "State", "For", "Sent", "Next", "Status"]
_LEAST_WIDTH = 12  # Of the name and of the status, in a narrow terminal.


def status(
    alarms: AlarmsArgument = None,
    prefix: PrefixOption = None,
    tag: TagOption = None,
    account: AccountOption = None,
    _everything: AllOption = False,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """List what is firing, who has answered, and what is sent next.

    Silences and warnings, such as a topic that cannot be reached, follow the table.

    Examples:
      alarmloop reminder status
      alarmloop reminder status --tag team=data

    Columns:
      State   ALARM, or NO DATA if the alarm's data has stopped. OK marks one that
              is inside its flap_window, or whose OK is still to be sent.
      For     How long the episode has lasted.
      Sent    Notifications so far, to the topic that has had most.
      Next    When the next one is due. A dash means that none is.
      Status  Why the alarm is quiet or late, and people's notes.
    """
    chosen = selector(prefix, tag, account, alarms)
    reply = find("reminder", name, profile, region).ask_all("status", "episodes", selector=chosen)
    reply["episodes"].sort(key=lambda episode: (episode["started_at"], episode["arn"]))
    if as_json:
        return print_json(reply)

    if reply["episodes"]:
        _print_episodes(reply["episodes"], reply["now"], reply["has_members"])
    else:
        say("No reminders are running" + (" for those alarms." if chosen else "."))
    if reply["backlog"]:
        say(f"{reply['backlog']} more were already firing, and are being picked up gradually.")
    for silence in reply["silences"]:
        say(silence_line(silence, reply["now"]))
    failing = (to for row in reply["episodes"] for to in row["destinations"] if to["error"])
    return warn([*reply["warnings"], *(f"{to['topic']}: {to['error']}" for to in failing)])


def _print_episodes(episodes: Sequence[Json], now: float, by_place: bool) -> None:
    """One line for each alarm. A status that does not fit is given in full below the table."""
    episodes = sorted(episodes, key=_place)
    rows = [_HEADERS, *(_row(episode, now) for episode in episodes)]
    name_width, *middle, _ = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    room = console().width - sum(middle) - 2 * (len(_HEADERS) - 1)
    name_width = min(name_width, max(_LEAST_WIDTH, room - _LEAST_WIDTH))
    status_width = max(_LEAST_WIDTH, room - name_width)

    footnotes: dict[str, str] = {}
    for row in rows:
        row[0] = _without_middle(row[0], name_width)
        if cell_len(row[-1]) > status_width:
            mark = footnotes.setdefault(row[-1], f"[{len(footnotes) + 1}]")
            row[-1] = f"{set_cell_size(row[-1], status_width - len(mark) - 2).rstrip()}… {mark}"
    header, *lines = aligned(rows)
    say(header, style="bold")
    for place, group in groupby(zip(episodes, lines, strict=True), lambda pair: _place(pair[0])):
        if by_place:
            say(place, style="underline")
        typer.echo("\n".join(line for _, line in group))
    for text, mark in footnotes.items():
        say(f"{mark} {text}")


def _place(episode: Json) -> str:
    return f"Account {episode['account']}, {episode['region']}"


def _row(episode: Json, now: float) -> list[str]:
    cells = [
        episode["alarm"],
        "NO DATA" if episode["state"] == "INSUFFICIENT_DATA" else episode["state"],
        format_duration((episode["ended_at"] or now) - episode["started_at"]),
        count(episode),
        relative(episode["next_at"], now) or "-",
        _status(episode, now),
    ]
    return [printable(cell) for cell in cells]


def _status(episode: Json, now: float) -> str:
    """Returns why it is quiet or late, and what people have written about it."""
    text = episode["status"].removeprefix("paused: ").removeprefix("waiting for the next reminder")
    holder = episode["acknowledgement"] or episode["silence"]
    if episode["paused"] and episode["paused"] not in text:  # As at the limit of notifications.
        text = "; ".join(filter(None, [text, episode["paused"]]))
    if holder:
        text = text.replace(holder["by"], person(holder["by"]))
        text += f": {holder['note']}" if holder["note"] else ""
    if episode["acknowledgement"]:
        text += f" ({relative(holder['at'], now)})"
    others = [
        f"{person(answer['by'])}: {answer['note']}"
        for answer in reversed(episode["answers"])
        if answer["note"] and not (holder and holder["at"] == answer["at"])
    ]
    return "; ".join(filter(None, [text, *others]))


def _without_middle(name: str, width: int) -> str:
    """Returns the name cut to the width. Names often differ only at the start, or at the end."""
    if cell_len(name) <= width:
        return name
    start = set_cell_size(name, width // 2).rstrip()
    return f"{start}…{set_cell_size(name[::-1], (width - 1) // 2).rstrip()[::-1]}"
