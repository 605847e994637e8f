import pytest

from dev.sim.cloud import Cloud
from dev.sim.scaler.world import MONDAY, World


@pytest.fixture
def world():
    with Cloud(MONDAY, latency=0.05) as cloud:
        yield World(cloud)
