import pytest

from dev.sim.cloud import Cloud
from dev.sim.scaler.world import MONDAY, World


class Lenient(World):
    """Most tests are of sizes, and have no target group or hook to prove that a stop is safe."""

    def deploy(self, *slots_and_files, **settings):
        super().deploy(*slots_and_files, **{"allow_undrained_stops": True} | settings)


@pytest.fixture
def world():
    with Cloud(MONDAY, latency=0.05) as cloud:
        yield Lenient(cloud)


@pytest.fixture
def strict():
    """A world with the default settings."""
    with Cloud(MONDAY, latency=0.05) as cloud:
        yield World(cloud)
