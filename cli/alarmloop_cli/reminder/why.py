"""`alarmloop reminder why`"""

from alarmloop.records import Json
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.output import (
    JsonOption,
    print_facts,
    print_json,
    print_table,
    relative,
    say,
    utc,
    warn,
)
from alarmloop_cli.reminder.routes import policy_facts
from alarmloop_cli.reminder.shared import AlarmArgument, answer_line, count


def why(
    alarm: AlarmArgument,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Explain why an alarm does or does not notify.

    It shows whether the alarm is watched, where it goes and how often, what holds it back, and any
    send that failed. It works for any alarm, even one that has never fired. The answer comes from
    the deployed code and settings.

    Examples:
      alarmloop reminder why db-cpu
      alarmloop reminder why "checkout errors" --region eu-west-1
    """
    reply = find("reminder", name, profile, region).ask("why", alarm=alarm)
    (print_json if as_json else _print_why)(reply)


def _print_why(reply: Json) -> None:
    now, episode, policy = reply["now"], reply["episode"], reply["policy"]
    watched = {True: "yes", False: "no", None: "not known"}[reply["watched"]]
    facts: dict[str, object] = {
        "Alarm": reply["alarm"],
        "State": reply["state"] or "could not be read",
        "Verdict": reply["status"],
        "Watched": f"{watched}: {reply['watched_because']}",
    }
    if reply["watched"] is not False:
        facts |= policy_facts(policy) | {
            "Source of": reply["source_of"],
            "Target of": reply["target_of"],
            "Held by": reply["held_by"],
        }
    if episode:
        facts |= {
            "Episode": f"{episode['episode']}, from {utc(episode['started_at'])}"
            + (f" to {utc(episode['ended_at'])}" if episode["ended_at"] else ""),
            # The verdict usually says it, but not once the limit is reached.
            "Paused": (pause := episode["paused"]) and pause not in reply["status"] and pause,
            f"Contributors ({episode['contributor_count']})": episode["contributors"],
            "Answers": [answer_line(answer) for answer in episode["answers"]],
            "Console": episode["console_url"],
        }
    print_facts(facts | {"Notes": episode["notes"] if episode else policy["problems"]})
    if episode:
        say()
        rows = (_destination_row(destination, now) for destination in episode["destinations"])
        print_table(["Topic", "Format", "Sent", "Last", "Next", "Trouble"], rows)
    warn(reply["warnings"])


def _destination_row(destination: Json, now: float) -> list[object]:
    trouble = "waiting behind the rate limit" if destination["deferred"] else None
    if destination["error"]:
        began = relative(destination["failing_since"], now)
        trouble = f"send {destination['sent'] + 1} first failed {began}: {destination['error']}"
    return [
        destination["topic"],
        destination["format"],
        count(destination),
        relative(destination["last_sent_at"], now),
        relative(destination["next_at"], now),
        trouble,
    ]
