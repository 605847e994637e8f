"""`alarmloop reminder routes`"""

import calendar
import json
from collections import defaultdict

import typer

from alarmloop.durations import format_duration
from alarmloop.records import Json
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.output import JsonOption, print_facts, print_json, printable, say, warn
from alarmloop_cli.reminder import shared
from alarmloop_cli.reminder.selectors import AccountOption, PrefixOption, TagOption, selector


def routes(
    prefix: PrefixOption = None,
    tag: TagOption = None,
    account: AccountOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Show where every alarm would go if it fired.

    Each route is listed with its topics, its timing and its alarms. Alarms that are not watched
    come last, with the reason.

    Examples:
      alarmloop reminder routes
      alarmloop reminder routes --tag severity=critical
    """
    chosen = selector(prefix, tag, account)
    reminder = find("reminder", name, profile, region)
    reply = reminder.ask_all("routes", "alarms", "warnings", selector=chosen)
    alarms = sorted(reply["alarms"], key=lambda row: row["arn"])
    warnings = list(dict.fromkeys(reply["warnings"]))
    if as_json:
        print_json({"alarms": alarms, "warnings": warnings})
        return
    _print_routes(alarms)
    warn(warnings)


def _print_routes(alarms: list[Json]) -> None:
    """Each route once, followed by its alarms. Those that are not watched come last."""
    by_route = defaultdict(list)
    for row in alarms:
        why_not = "" if row["watched"] else row["watched_because"]
        by_route[why_not, json.dumps(row["policy"])].append(row)
    several_places = len({(row["account"], row["region"]) for row in alarms}) > 1
    for _, rows in sorted(by_route.items()):
        policy, reason = rows[0]["policy"], rows[0]["watched_because"]
        heading = {
            True: "on this route",
            False: f"not watched: {reason}",
            None: f"perhaps watched: {reason}",
        }
        say(f"{shared.alarms(len(rows))} {heading[rows[0]['watched']]}", style="bold")
        if policy:
            print_facts(policy_facts(policy) | {"Notes": policy["problems"]})
        typer.echo("".join(f"  - {printable(_alarm_line(row, several_places))}\n" for row in rows))
    watched = sum(bool(row["watched"]) for row in alarms)
    say(f"Watched: {watched:,} of {len(alarms):,}." if alarms else "No alarms were found.")


def _alarm_line(row: Json, with_place: bool) -> str:
    marks = [
        with_place and f"{row['account']}/{row['region']}",
        row["state"] == "ALARM" and "firing",
        not row["actions_enabled"] and "paused, since its actions are disabled",
    ]
    shown = "; ".join(mark for mark in marks if mark)
    return f"{row['alarm']} ({shown})" if shown else row["alarm"]


def policy_facts(policy: Json) -> dict[str, object]:
    sources = ", then ".join(policy["sources"]) or "the top-level settings"
    if policy["tags_unknown"]:
        sources = "every route that it could match, since its tags could not be read"
    item, runbook = policy["ops_item"], policy["runbook"]
    return {
        "Set by": sources,
        "Tags": ", ".join(f"{key}={value}" for key, value in policy["routed_by"].items()),
        "Goes to": [_destination_line(to) for to in policy["destinations"]],
        "Timing": _timing(policy),
        "Quiet hours": [_window_line(window) for window in policy["quiet_hours"]],
        "OpsItem": item and f"after {format_duration(item['after'])}",
        "Runbook": runbook
        and f"{runbook['document']}, at notification {runbook['after_notifications']}",
    }


def _destination_line(destination: Json) -> str:
    keys, after = destination["group_by"], destination["after"]
    marks = [
        destination["format"],
        keys is not None and ("grouped by " + " and ".join(keys) if keys else "grouped"),
        not destination["notify_on_clear"] and "no OK",
    ]
    when = f"after {format_duration(after)}: " if after else ""
    return f"{when}{destination['topic']} ({', '.join(mark for mark in marks if mark)})"


def _timing(policy: Json) -> str:
    parts = [f"every {format_duration(policy['interval'])}"]
    if policy["backoff_factor"] > 1:
        ceiling = format_duration(policy["max_interval"])
        parts.append(f"{policy['backoff_factor']:g} times longer each time, up to {ceiling}")
    if policy["daily_after"]:
        parts.append(f"at most daily after {policy['daily_after']} times")
    limit = policy["limit"]
    parts.append(
        f"at most {limit} {'time' if limit == 1 else 'times'}" if limit else "until it clears"
    )
    if policy["notify_after"]:
        parts.append(f"first after {format_duration(policy['notify_after'])} in ALARM")
    if policy["skip_first"]:
        parts.append("not at once")
    if policy["flap_window"]:
        parts.append(f"flap window {format_duration(policy['flap_window'])}")
    if policy["when_data_is_lost"] == "continue":
        parts.append("also when its data is lost")
    if policy["ack_timeout"]:
        parts.append(f"an acknowledgement lasts {format_duration(policy['ack_timeout'])}")
    return ", ".join(parts)


def _window_line(window: Json) -> str:
    start, end = (
        f"{minute // 60:02}:{minute % 60:02}"
        for minute in (window["start_minute"], window["end_minute"] or 24 * 60)
    )
    days = ", ".join(calendar.day_abbr[day] for day in window["days"])
    when = "every day" if len(window["days"]) == 7 else days
    return f"{start} to {end} {window['time_zone']}, {when}"
