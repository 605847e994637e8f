"""moto, behind clients whose endpoint stays on loopback: what it does not answer goes nowhere."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from moto import mock_aws
from moto.core.botocore_stubber import BotocoreStubber

from dev.offline import offline_environment


@contextmanager
def moto_on_loopback() -> Iterator[None]:
    answer = BotocoreStubber.process_request

    def by_signature(stubber: BotocoreStubber, request: Any) -> Any:
        # moto tells services apart by host name, so it gets a copy that has one.
        scope = str(request.headers["Authorization"])
        ((region, service),) = re.findall(r"([\w-]+)/([\w-]+)/aws4_request", scope)
        named = copy.copy(request)
        named.url = f"https://{service}.{region}.amazonaws.com/"
        return answer(stubber, named)

    with (
        patch.dict("os.environ", offline_environment(), clear=True),
        patch.object(BotocoreStubber, "process_request", by_signature),
        mock_aws(),
    ):
        yield
