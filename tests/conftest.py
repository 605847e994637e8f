import os
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from dev.offline import offline_environment

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def aws_environment():
    """No test reaches a real account, whatever the caller's shell has set."""
    with patch.dict(os.environ, offline_environment(), clear=True):
        yield


@pytest.fixture(scope="session")
def shared():
    """Public reference data, which is kept beside the checkout rather than in it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder of reference data beside the checkout")
    return folder
