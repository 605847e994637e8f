"""`alarmloop reminder test`"""

from typing import Annotated

import typer

from alarmloop.records import Json
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption, print_json, print_table, say, warn

AsAlarmOption = Annotated[
    bool,
    typer.Option(
        "--as-alarm",
        help="Send a test alarm and then its OK, in each topic's real format. This pages people.",
    ),
]
TopicOption = Annotated[
    str | None, typer.Option("--topic", metavar="TOPIC", help="Only this topic, by name or ARN.")
]


def send_test(
    as_alarm: AsAlarmOption = False,
    topic: TopicOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Send a test message to every topic.

    Pagers drop this message, so use --as-alarm to test one. The exit code is 1 if a topic refuses
    the message, or has no subscriber.

    Examples:
      alarmloop reminder test
      alarmloop reminder test --as-alarm --topic pager
    """
    reminder = find("reminder", name, profile, region)
    if as_alarm and not as_json:
        say("This takes a moment, as the test alarm is followed by its OK.", stderr=True)
    reply = reminder.change("test", as_alarm=as_alarm, topic=topic)
    results = reply["destinations"]
    if as_json:
        print_json(reply)
    else:
        print_table(
            ["Topic", "Format", "Subscribers", "Result"], map(_row, results), right=["Subscribers"]
        )
        if not as_alarm:
            say("Pagers drop this message. To test one, add --as-alarm --topic TOPIC.")
        warn(reply["warnings"])
    if failed := sum(bool(result["error"]) for result in results):
        raise UserError(f"{failed} of {len(results)} topics failed the test")


def _row(result: Json) -> list[object]:
    used_for = f"{result['format']}, health" if result["health_topic"] else result["format"]
    return [result["topic"], used_for, result["subscribers"], result["error"] or "sent"]
