"""Finds a deployed function and sends it commands.

The function replies, not this process, so a reply always reflects the settings, the code and
the permissions that are really deployed.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import boto3
import typer
from botocore.config import Config
from botocore.exceptions import ClientError

from alarmloop.aws import error_code
from alarmloop.records import Json
from alarmloop.runtime import READING_COMMANDS, VIEWER_ALIAS
from alarmloop_cli.errors import UserError

if TYPE_CHECKING:
    from mypy_boto3_lambda import LambdaClient
    from mypy_boto3_lambda.type_defs import InvocationResponseTypeDef


_PANEL = "Where in AWS"
NameOption = Annotated[
    str | None,
    typer.Option(
        "--name",
        metavar="NAME",
        envvar="ALARMLOOP_NAME",
        help="The module's name. Needed only if the region has several.",
        rich_help_panel=_PANEL,
    ),
]
ProfileOption = Annotated[
    str | None,
    typer.Option(
        "--profile", metavar="PROFILE", help="An AWS CLI profile.", rich_help_panel=_PANEL
    ),
]
RegionOption = Annotated[
    str | None,
    typer.Option("--region", metavar="REGION", help="An AWS region.", rich_help_panel=_PANEL),
]
NOTE = typer.Option("--note", metavar="TEXT", help="Why, in up to 500 characters.")
NoteOption = Annotated[str | None, NOTE]

# The caller shares the account's quotas, and can afford to wait for its turn.
PATIENT = Config(
    connect_timeout=5, read_timeout=60, retries={"mode": "standard", "total_max_attempts": 8}
)
_QUICK = Config(connect_timeout=5, read_timeout=15, retries={"total_max_attempts": 2})
# Never repeated: a second `test` would page somebody twice.
_INVOKE = Config(connect_timeout=5, read_timeout=330, retries={"total_max_attempts": 1})


@dataclass
class Deployment:
    session: boto3.Session
    name: str
    function_arn: str
    _is_viewer: bool = field(default=False, init=False)

    def ask(self, command: str, **arguments: object) -> Json:
        try:
            payload = json.dumps({"command": command, **arguments}, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise UserError("an argument has a byte that is not UTF-8") from None
        response = self._invoke(command, payload)
        reply: Json = json.load(response["Payload"])
        if "FunctionError" in response:
            function = self.function_arn.rpartition(":")[2]
            raise UserError(
                f"the function failed ({reply.get('errorMessage')}); "
                f"see the log group /aws/lambda/{function}"
            )
        if "error" in reply:
            raise UserError(reply["error"])
        return reply

    def settings(self) -> Json:
        """Returns the function's config.json."""
        try:
            return self.ask("settings")
        except UserError as error:
            if "no command" in str(error) or "only the commands that read" in str(error):
                raise UserError(
                    f"{self.name} is too old to tell its settings: upgrade it"
                ) from None
            raise

    def caller(self) -> str:
        return caller(self.session)

    def change(self, command: str, **arguments: object) -> Json:
        """Returns the reply to a command that is recorded with the caller's identity."""
        return self.ask(command, by=self.caller(), **arguments)

    def pages(self, command: str, **arguments: object) -> Iterator[Json]:
        while True:
            page = self.ask(command, **arguments)
            cursor = page.pop("cursor", None)
            yield page
            if not cursor:
                return
            arguments["cursor"] = cursor

    def ask_all(self, command: str, *joined: str, **arguments: object) -> Json:
        """Returns one reply, with the lists and counts in `joined` added up over every page."""
        first, *rest = self.pages(command, **arguments)
        for page in rest:
            for key in joined:
                first[key] += page[key]
        return first

    @cached_property
    def _lambda(self) -> "LambdaClient":
        return self.session.client("lambda", config=_INVOKE)

    def _invoke(self, command: str, payload: bytes) -> "InvocationResponseTypeDef":
        # An operator may invoke the function itself, and a viewer only its alias.
        reads, alias = command in READING_COMMANDS, f"{self.function_arn}:{VIEWER_ALIAS}"
        if reads and self._is_viewer:
            return self._lambda.invoke(FunctionName=alias, Payload=payload)
        try:
            return self._lambda.invoke(FunctionName=self.function_arn, Payload=payload)
        except ClientError as error:
            if reads and error_code(error).startswith("AccessDenied"):
                with suppress(ClientError):
                    response = self._lambda.invoke(FunctionName=alias, Payload=payload)
                    self._is_viewer = True
                    return response
            raise


def aws_session(profile: str | None, region: str | None) -> boto3.Session:
    # The AWS CLI reads AWS_REGION, and boto3 does not.
    region = region or os.environ.get("AWS_REGION")
    # The deployed code's reads, which the doctors and the replays reuse, take the default session.
    boto3.DEFAULT_SESSION = boto3.Session(profile_name=profile, region_name=region)
    return boto3.DEFAULT_SESSION


def caller(session: boto3.Session) -> str:
    return session.client("sts", config=_QUICK).get_caller_identity()["Arn"]


def find(module: str, name: str | None, profile: str | None, region: str | None) -> Deployment:
    session = aws_session(profile, region)
    if deployment := find_if_any(session, module, name):
        return deployment
    raise UserError(
        f"no {module} is deployed in {session.region_name}; check --region and --profile"
    )


def find_if_any(session: boto3.Session, module: str, name: str | None) -> Deployment | None:
    """Returns None only if none was asked for by name, and the region has none."""
    functions = dict(_functions(session, module))
    if not functions and name is None:
        return None
    where, choices = f"in {session.region_name}", ", ".join(sorted(functions))
    if name is None and len(functions) > 1:
        raise UserError(f"there are several {module}s {where}; give --name, one of: {choices}")
    name = name or next(iter(functions))
    if name not in functions:
        others = f"there is: {choices}" if functions else "check --region and --profile"
        raise UserError(f"no {module} is named {name!r} {where}; {others}")
    return Deployment(session, name, functions[name])


def find_all(session: boto3.Session, module: str) -> list[Deployment]:
    return [Deployment(session, name, arn) for name, arn in sorted(_functions(session, module))]


def _functions(session: boto3.Session, module: str) -> Iterator[tuple[str, str]]:
    tagging = session.client("resourcegroupstaggingapi", config=_QUICK)
    pages = tagging.get_paginator("get_resources").paginate(
        ResourceTypeFilters=["lambda:function"],
        TagFilters=[{"Key": "alarmloop:module", "Values": [module]}],
    )
    for page in pages:
        for function in page["ResourceTagMappingList"]:
            tags = {tag["Key"]: tag["Value"] for tag in function["Tags"]}
            yield tags["alarmloop:name"], function["ResourceARN"]
