import pytest

from dev.sim.reminder.stack import ENGINES, simulated
from tests.aws.reminder.world import World, moment

# Off the minute, so that no scenario passes because a sweep happens to fall on its due time.
START = moment("11:52:30")


@pytest.fixture(params=ENGINES)
def world(request):
    with simulated(START) as stack:
        yield World(stack, request.param)


@pytest.fixture
def sqs_world():
    """For what has nothing to do with timers."""
    with simulated(START) as stack:
        yield World(stack, "sqs")
