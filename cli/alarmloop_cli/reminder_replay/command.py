"""The command's options, and where its history and its settings come from."""

from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

import typer

from alarmloop_cli import times
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, aws_session
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption, print_json


def _setting(*names: str, **more: Any) -> Any:  # noqa: ANN401
    return typer.Option(*names, rich_help_panel="Which settings", show_default=False, **more)


def replay(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="The JSON of `aws cloudwatch describe-alarm-history`, for one account and region "
            "and up to 400 days. Without it, your account is read.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help=f"The start: {times.PAST_FORMS} CloudWatch keeps 30d. With a file, a duration "
            "counts back from its end.",
            show_default="14d, or the whole file",
        ),
    ] = None,
    time_zone: Annotated[
        str,
        typer.Option(metavar="ZONE", help="The zone of the times shown, such as Europe/Berlin."),
    ] = "UTC",
    as_json: JsonOption = False,
    assignments: Annotated[
        list[str] | None,
        _setting(
            "--set",
            metavar="NAME=VALUE",
            help="Change one of the settings below. Repeat it for more.",
        ),
    ] = None,
    plan: Annotated[
        Path | None,
        _setting(metavar="FILE", help="The saved output of `terraform show -json PLAN`."),
    ] = None,
    deployed: Annotated[
        bool | None,
        _setting(
            "--deployed/--defaults",
            help="The deployment's, or the module's defaults with all_alarms. Unless you choose, "
            "an account gets its deployment's if it has one, and a file gets the defaults.",
        ),
    ] = None,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Show who would have been told what, from your alarms' history.

    It runs past alarms through the reminder's own decisions, as if nobody had answered them. It
    needs no deployment, and changes nothing. A file has no tags, so read the account if your
    settings use tags or composite alarms.

    Examples:
      alarmloop reminder replay --since 30d --time-zone Europe/Berlin
      alarmloop reminder replay history.json --set notify_after=5m
      alarmloop reminder replay --plan plan.json

    Settings for --set:
      interval, max_retries, notify_after, flap_window, group_by, grouping,
      message_format, notify_on_clear, skip_first, when_data_is_lost,
      sns_topic_arn and limits.messages_per_minute. A rule that sets one keeps its
      own value. For any other setting, use --plan.

    Figures, by their keys in --json:
      episodes        Stays in ALARM. Nobody was told of the `unannounced` ones.
      messages        Messages sent to all topics.
      pages           Incidents that a pager would open, if it merges messages by
                      name until an OK.
      night_messages  Messages from 22:00 to 07:00, and likewise `night_pages`.
      worst_hour      The 60 minutes with the most messages.
      topics          The same figures for each topic.
      own_actions     The same for what the alarms' own SNS actions sent.
      noisiest        The ten alarms with the most messages.
      assumptions     What the replay could not know.
    """
    # Imported here, so that the other commands start without them.
    from alarmloop_cli.reminder_replay import inputs, run, text

    zone = _zone(time_zone)
    if plan and deployed is not None:
        raise UserError("give only one of --plan, --deployed and --defaults")
    choice = inputs.Choice(plan, deployed, name, assignments or [])
    if file:
        given = inputs.from_file(file, since, choice, lambda: aws_session(profile, region))
    else:
        given = inputs.from_account(aws_session(profile, region), since or "14d", choice)
    result = run.replay(given, zone)
    if as_json:
        print_json(result)
    else:
        text.print_replay(result, zone)


def _zone(text: str) -> tzinfo:
    wanted = text.strip().lower().replace(" ", "_")
    if wanted == "utc":
        return UTC
    for name in available_timezones():
        if name.lower() == wanted:
            return ZoneInfo(name)
    raise UserError(f"--time-zone takes a name such as Europe/Berlin, not {text!r}")
