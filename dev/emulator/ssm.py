"""Documents, and an agent on each running instance. No command runs: each succeeds at once."""

import hashlib
import json
import time
from collections.abc import Callable
from typing import Any

from ministack.services import ec2, ssm

from dev.emulator.cloudwatch import Headers, operation

Json = dict[str, Any]

_serve = ssm.handle_request
_documents: dict[str, Json] = {}


def mend() -> None:
    ssm.handle_request = serve
    ssm._managed_instance_ids = lambda: {
        key for key, instance in ec2._instances.items() if instance["State"]["Name"] == "running"
    }


async def serve(method: str, path: str, headers: Headers, body: bytes, *rest: Any) -> Any:
    name = operation(path, headers)
    if name not in _OPERATIONS:
        return await _serve(method, path, headers, body, *rest)
    try:
        return ssm.json_response(_OPERATIONS[name](json.loads(body)))
    except KeyError:
        return ssm.error_response_json("InvalidDocument", "The document does not exist.", 400)


def _create_document(request: Json) -> Json:
    _documents[request["Name"]] = request | {
        "CreatedDate": time.time(),
        "Hash": hashlib.sha256(request["Content"].encode()).hexdigest(),
        "Status": "Active",
        **dict.fromkeys(["DocumentVersion", "DefaultVersion", "LatestVersion"], "1"),
    }
    return {"DocumentDescription": _documents[request["Name"]]}


def _list_invocations(request: Json) -> Json:
    found = [
        invocation | {"RequestedDateTime": command["RequestedDateTime"]}
        for command in reversed(list(ssm._commands.values()))
        for invocation in command["Invocations"].values()
        if all(request.get(key) in (None, invocation[key]) for key in ("CommandId", "InstanceId"))
    ]
    for wanted in request.get("Filters", ()):  # Those on times let everything through.
        key, value = wanted["key"], wanted["value"]
        found = [invocation for invocation in found if invocation.get(key) in (None, value)]
    return {"CommandInvocations": found}


_OPERATIONS: dict[str, Callable[[Json], Json]] = {
    "CancelCommand": lambda _: {},
    "CreateDocument": _create_document,
    "DeleteDocument": lambda request: _documents.pop(request["Name"]),
    "DescribeDocument": lambda request: {"Document": _documents[request["Name"]]},
    "DescribeDocumentPermission": lambda _: {"AccountIds": []},
    "GetDocument": lambda request: _documents[request["Name"]],
    "ListCommandInvocations": _list_invocations,
}
