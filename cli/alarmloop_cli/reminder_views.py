"""The reminder's answers, laid out for people."""

from alarmloop.durations import format_duration
from alarmloop_cli.deployment import Json
from alarmloop_cli.output import print_facts, print_table, relative, say, utc, warn

_PAST_TENSE = {"ack": "acknowledged", "snooze": "snoozed", "resume": "resumed"}


def print_status(answer: Json) -> None:
    now, episodes = answer["now"], answer["episodes"]
    several_places = len({(one["account"], one["region"]) for one in episodes}) > 1
    if episodes:
        print_table(
            ["Alarm", "State", "For", "Sent", "Next", "Status"],
            (
                [
                    one["arn"] if several_places else one["alarm"],
                    one["state"],
                    format_duration((one["ended_at"] or now) - one["started_at"]),
                    _count(one),
                    relative(one["next_at"], now),
                    one["status"],
                ]
                for one in episodes
            ),
        )
    else:
        say("No reminders are running.")
    if answer["backlog"]:
        say(f"{answer['backlog']} more were already firing, and are being picked up gradually.")
    failing = (one for episode in episodes for one in episode["destinations"] if one["error"])
    warn([*answer["warnings"], *(f"{one['topic']}: {one['error']}" for one in failing)])


def print_why(answer: Json) -> None:
    now, episode, policy = answer["now"], answer["episode"], answer["policy"]
    watched = {True: "yes", False: "no", None: "not known"}[answer["watched"]]
    facts: dict[str, object] = {
        "Alarm": answer["alarm"],
        "State": answer["state"] or "could not be read",
        "Verdict": answer["status"],
        "Watched": f"{watched}: {answer['watched_because']}",
    }
    if answer["watched"] is not False:
        facts |= {"Policy": _policy_line(policy), "Set by": ", then ".join(policy["sources"])}
    if episode:
        facts |= {
            "Episode": f"{episode['episode']}, from {utc(episode['started_at'])}"
            + (f" to {utc(episode['ended_at'])}" if episode["ended_at"] else ""),
            # The verdict usually says it, but not once the limit is reached.
            "Paused": (pause := episode["paused"]) and pause not in answer["status"] and pause,
            "Answers": [_answer_line(one) for one in episode["answers"]],
            "Console": episode["console_url"],
        }
    print_facts(facts | {"Notes": episode["notes"] if episode else policy["problems"]})
    if episode:
        say()
        rows = (_destination_row(one, now) for one in episode["destinations"])
        print_table(["Topic", "Format", "Sent", "Last", "Next", "Trouble"], rows)
    warn(answer["warnings"])


def print_answer(answer: Json) -> None:
    say(f"{answer['alarm']}: {_answer_line(answer['answer'])}")
    if answer["next_at"] is not None:
        say(f"The next reminder is due {relative(answer['next_at'], answer['now'])}.")
    elif answer["answer"]["verb"] == "ack":
        say("No more reminders until it clears and fires again.")
    else:
        say(f"No reminder is due: {answer['status']}")


def print_test(answer: Json) -> None:
    rows = ((one["topic"], one["format"], one["error"] or "sent") for one in answer["destinations"])
    print_table(["Topic", "Format", "Result"], rows)
    warn(answer["warnings"])


def _count(sends: Json) -> str:
    return f"{sends['sent']} of {sends['limit']}" if sends["limit"] else str(sends["sent"])


def _policy_line(policy: Json) -> str:
    parts = [f"every {format_duration(policy['interval'])}"]
    if policy["backoff_factor"] > 1:
        ceiling = format_duration(policy["max_interval"])
        parts.append(f"{policy['backoff_factor']:g} times longer each time, up to {ceiling}")
    parts.append(f"at most {policy['limit']} times" if policy["limit"] else "until it clears")
    if policy["skip_first"]:
        parts.append("not at once")
    if policy["flap_window"]:
        parts.append(f"flap window {format_duration(policy['flap_window'])}")
    return ", ".join(parts)


def _answer_line(answer: Json) -> str:
    until = f" until {utc(answer['until'])}" if answer["until"] else ""
    note = f" ({answer['note']})" if answer["note"] else ""
    return f"{_PAST_TENSE[answer['verb']]}{until} by {answer['by']} at {utc(answer['at'])}{note}"


def _destination_row(destination: Json, now: float) -> list[object]:
    trouble = "held back by the cap on messages" if destination["deferred"] else None
    if destination["error"]:
        began = relative(destination["failing_since"], now)
        trouble = f"send {destination['sent'] + 1} first failed {began}: {destination['error']}"
    return [
        destination["topic"],
        destination["format"],
        _count(destination),
        relative(destination["last_sent_at"], now),
        relative(destination["next_at"], now),
        trouble,
    ]
