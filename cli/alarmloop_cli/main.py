"""The entry point: the command tree, and the step from any expected failure to one line."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from alarmloop.aws import describe_error, error_code
from alarmloop_cli import scaler
from alarmloop_cli.errors import READ_ONLY_POLICY, UserError
from alarmloop_cli.help import group
from alarmloop_cli.output import say
from alarmloop_cli.reminder import commands as reminder

_POLICY_HINT = (
    " (a deployment needs the module's operator_policy_json, or viewer_policy_json to look;"
    f" doctor, replay and `scaler report` need {READ_ONLY_POLICY})"
)

app = group(
    """Operate and tune alarmloop's two Terraform modules.

    Credentials and the region are found as the AWS CLI finds them. You can run doctor, replay and
    score before anything is deployed.

    Examples:
      alarmloop reminder why db-cpu
      alarmloop scaler status
      alarmloop scaler replay --help

    Durations and times:
      A duration needs a unit: 90s, 30m, 2h, 1h30m or 7d. A time is in UTC unless
      it has an offset: 2027-01-04, "2027-01-04 22:00" or 22:00+01:00.

    Scripts:
      Every command takes --json, where times are epoch seconds and durations are
      seconds. Warnings and progress go to standard error. The exit code is 0 for
      success, 1 for a failure, and 2 for a mistyped command or option.

    Permissions:
      Each module outputs viewer_policy_json, for the commands that only look, and
      operator_policy_json, for all of them. The doctors, the replays and
      `scaler report` also read your account, and for that they need
      docs/read-only-policy.json from alarmloop's repository.
    """,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(reminder.app, name="reminder")
app.add_typer(scaler.app, name="scaler")


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"alarmloop {version('alarmloop')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Declares the options that come before a command."""


def _explain(error: Exception) -> str:
    if isinstance(error, NoCredentialsError):
        return "no AWS credentials were found; give --profile, or sign in as for the AWS CLI"
    if isinstance(error, NoRegionError):
        return "no AWS region is set; give --region, or set AWS_REGION"
    if isinstance(error, ClientError):
        denied = error_code(error).startswith("AccessDenied")
        hint = _POLICY_HINT if denied else ""
        return f"{error.operation_name} failed: {describe_error(error)}{hint}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def main() -> None:
    try:
        app()
    except (UserError, BotoCoreError, ClientError, OSError) as error:
        say(f"alarmloop: {_explain(error).strip()}", stderr=True)
        sys.exit(1)
