"""`alarmloop reminder doctor` and `alarmloop scaler doctor`"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import boto3
import typer
from botocore.exceptions import NoRegionError

from alarmloop import aws
from alarmloop_cli.deployment import (
    NameOption,
    ProfileOption,
    RegionOption,
    aws_session,
    caller,
    find_all,
    find_if_any,
)
from alarmloop_cli.doctor.report import Report, print_report
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption
from alarmloop_cli.progress import activity
from alarmloop_cli.tags import tag_pairs

if TYPE_CHECKING:
    from alarmloop_cli.doctor.reads.account import Account


def reminder_doctor(
    alarms: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Examine the saved JSON of `aws cloudwatch describe-alarms`, without AWS.",
        ),
    ] = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Find what would lose a page, before an install or after.

    It examines one region's alarms, their topics, subscribers and keys, and any deployed reminder.
    Each finding comes with its fix. Before an install it assumes all_alarms. It changes nothing.
    Allow two minutes for 10,000 alarms.

    Examples:
      alarmloop reminder doctor
      alarmloop reminder doctor --alarms alarms.json

    Exit code:
      1 if a finding is critical, or if the alarms could not be read. Otherwise 0,
      even if there are warnings or some things were not checked.

    Keys of --json:
      findings     Worst first, each with code, severity, subject and fix.
      not_checked  Each check that could not be made, with its reason.
    """
    from alarmloop_cli.doctor import reminder

    if alarms:
        _finish(reminder.examine_file(alarms), profile, as_json)
    session = aws_session(profile, region)
    with activity() as show:
        account, deployment = _open(session, show), None
        with _looking_for_deployments(account):
            deployment = find_if_any(session, "reminder", name)
        report = reminder.examine(account, deployment)
    _finish(report, profile, as_json)


def scaler_doctor(
    tag: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Before an install: the instances with this tag. Repeat it to require more.",
        ),
    ] = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Find what a stop would harm, before an install or after.

    It examines the instances, their volumes and target groups, and any deployed scaler. Each
    finding comes with its fix. Before an install it assumes the default settings. It changes
    nothing. Allow two minutes for 1,000 instances.

    Examples:
      alarmloop scaler doctor --tag role=web
      alarmloop scaler doctor

    Exit code:
      1 if a finding is critical, or if the fleet could not be read. Otherwise 0,
      even if there are warnings or some things were not checked.

    Keys of --json:
      findings     Worst first, each with code, severity, subject and fix.
      not_checked  Each check that could not be made, with its reason.
    """
    from alarmloop_cli.doctor import scaler

    tags, session = tag_pairs(tag or ()), aws_session(profile, region)
    with activity() as show:
        account = _open(session, show)
        if tags:
            deployments = []
            with _looking_for_deployments(account):
                deployments = find_all(session, "scaler")
            report = scaler.examine_tagged(account, tags, deployments)
        elif deployment := find_if_any(session, "scaler", name):
            report = scaler.examine(account, deployment)
        else:
            raise UserError(
                f"no scaler is deployed in {session.region_name}; "
                "to examine instances before an install, give --tag KEY=VALUE"
            )
    _finish(report, profile, as_json)


def _open(session: boto3.Session, show: Callable[[str], None]) -> "Account":
    """Returns the account. Without credentials or a region, the command ends here."""
    from alarmloop.reminder.core.alarm import place_of
    from alarmloop_cli.doctor.reads.account import Account

    if not session.region_name:
        raise NoRegionError
    return Account(place_of(caller(session))._replace(region=session.region_name), show)


@contextmanager
def _looking_for_deployments(account: "Account") -> Iterator[None]:
    """If AWS will not tell, the rest can still be checked. A wrong --name ends the command."""
    try:
        yield
    except aws.AWS_ERRORS as error:
        account.skip("whether alarmloop is deployed", aws.describe_error(error))


def _finish(report: Report, profile: str | None, as_json: bool) -> None:
    print_report(report, profile, as_json=as_json)
    raise typer.Exit(int(report.failed))
