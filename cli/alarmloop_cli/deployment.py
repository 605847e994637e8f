"""Finds a deployed function and sends it commands.

The function answers, not this process, so an answer always reflects the settings, the code and
the rights that are really deployed.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import boto3
import typer
from botocore.config import Config

from alarmloop_cli.errors import UserError

Json = dict[str, Any]

_PANEL = "Which deployment"
NameOption = Annotated[
    str | None,
    typer.Option(
        "--name",
        envvar="ALARMLOOP_NAME",
        help="The module's `name`. Needed only when the region has several.",
        rich_help_panel=_PANEL,
    ),
]
ProfileOption = Annotated[
    str | None, typer.Option("--profile", help="An AWS CLI profile.", rich_help_panel=_PANEL)
]
RegionOption = Annotated[
    str | None, typer.Option("--region", help="An AWS region.", rich_help_panel=_PANEL)
]
NoteOption = Annotated[str | None, typer.Option("--note", help="Why, for whoever looks next.")]
ForOption = Annotated[
    str, typer.Option("--for", metavar="DURATION", help="How long, such as 30m, 2h or 1d.")
]

_QUICK = Config(connect_timeout=5, read_timeout=15, retries={"total_max_attempts": 2})
# Never repeated: a second `test` would page somebody twice.
_INVOKE = Config(connect_timeout=5, read_timeout=330, retries={"total_max_attempts": 1})


@dataclass(frozen=True)
class Deployment:
    session: boto3.Session
    name: str
    function_arn: str

    def ask(self, command: str, **arguments: object) -> Json:
        response = self.session.client("lambda", config=_INVOKE).invoke(
            FunctionName=self.function_arn, Payload=json.dumps({"command": command, **arguments})
        )
        answer: Json = json.load(response["Payload"])
        if "FunctionError" in response:
            function = self.function_arn.rpartition(":")[2]
            raise UserError(
                f"the function failed ({answer.get('errorMessage')}); "
                f"see the log group /aws/lambda/{function}"
            )
        if "error" in answer:
            raise UserError(answer["error"])
        return answer

    def change(self, command: str, **arguments: object) -> Json:
        """Like `ask`, for a command that is recorded with the caller's identity."""
        caller = self.session.client("sts", config=_QUICK).get_caller_identity()["Arn"]
        return self.ask(command, by=caller, **arguments)

    def ask_all(self, command: str, listing: str, **arguments: object) -> Json:
        """Like `ask`, with every page of the answer's `listing` joined."""
        answer = self.ask(command, **arguments)
        while cursor := answer.pop("cursor", None):
            more = self.ask(command, cursor=cursor, **arguments)
            answer[listing] += more[listing]
            answer["cursor"] = more.get("cursor")
        return answer


def find(module: str, name: str | None, profile: str | None, region: str | None) -> Deployment:
    # The AWS CLI reads AWS_REGION, and boto3 does not.
    region = region or os.environ.get("AWS_REGION")
    session = boto3.Session(profile_name=profile, region_name=region)
    functions = dict(_functions(session, module))
    where = f"in {session.region_name}"
    choices = ", ".join(sorted(functions))
    if not functions:
        raise UserError(f"no {module} is deployed {where}; check --region and --profile")
    if name is None and len(functions) > 1:
        raise UserError(f"there are several {module}s {where}; give --name, one of: {choices}")
    name = name or next(iter(functions))
    if name not in functions:
        raise UserError(f"no {module} is named {name!r} {where}; there is: {choices}")
    return Deployment(session, name, functions[name])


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
