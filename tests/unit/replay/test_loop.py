import pytest

from alarmloop.scaler.core.settings import Settings
from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.compare import compare
from alarmloop_cli.replay.deployed import Deployed
from alarmloop_cli.replay.figures import measure
from alarmloop_cli.replay.loop import Datapoint, Run, World, demand_of, floor_hours, simulate
from alarmloop_cli.replay.peers import PEERS
from alarmloop_cli.replay.trace.read import read_trace
from dev.sim.loads import bursts, generate, hourly_job, web_shop
from dev.sim.stability import WORLDS, step_response


class Script:
    def __init__(self, sizes):
        self.sizes, self.seen = sizes, {}

    def size(self, minute, newest, serving, booting):
        self.seen[minute] = newest
        return self.sizes.get(minute, serving + booting)


def test_booting_and_draining_are_paid_for_but_do_not_serve():
    run = simulate([4] * 3 + [6] * 4 + [2] * 5, World(), Script({2: 6, 8: 0}))
    assert list(run.serving) == [4] * 5 + [6] * 3 + [2] * 4
    assert run.instance_hours * 60 == pytest.approx(4 * 2 + 6 * 8 + 2 * 2)
    assert (run.starts, run.shortfall_hours * 60) == (2, pytest.approx(4))
    assert run.cost == pytest.approx(run.instance_hours + 10 * run.shortfall_hours)


def test_none_leaves_while_one_boots_and_only_stopped_ones_start():
    run = simulate([8] * 12, World(fleet=10), Script({2: 4, 3: 99, 4: 2}))
    assert list(run.serving) == [8, 8] + [4] * 4 + [6] * 6


def test_a_policy_sees_late_and_capped_cpu():
    policy = Script({})
    simulate([4, 2, 40, 4, 4], World(), policy)
    assert policy.seen == {2: (0, 75, 4), 3: (1, 37.5, 4), 4: (2, 100, 4)}


def test_a_long_period_is_seen_as_a_mean_once_it_is_over():
    policy = Script({})
    simulate([4, 4, 4, 4, 0] + [2] * 7, World(period=5), policy)
    assert policy.seen == dict.fromkeys(range(6, 11), (0, 60, 4)) | {11: (5, 37.5, 4)}


def test_the_99th_percentile_needs_the_peak_fleet():
    demand = demand_of([0] + [50] * 98 + [100, 300], 30, World())
    assert (demand[0], demand[1], demand[-2], demand[-1]) == (0, 15, 30, 90)
    assert floor_hours(demand, World()) * 60 == pytest.approx(2 + 98 * 15 + 30 + 90)
    with pytest.raises(UserError, match="zero for 99%"):
        demand_of([0] * 200 + [1], 30, World())


def test_a_minute_is_overloaded_only_when_cpu_runs_out():
    demand = [4, 5.3, 5.38, 5.4, 9]  # Four instances are full at a demand of 5.33.
    assert measure(Run([4] * 5, 0, 0, 0, cost=1), demand, 1, World()).overloaded_minutes == 2


def test_elasticity_figures():
    run = Run([2, 2, 2, 6, 6, 6], 0, 0, 0, cost=12)
    figures = measure(run, [2, 4, 3.5, 4, 4, 6], 8, World())
    assert (figures.cost_over_floor, figures.alarm_minutes, figures.jitter) == (1.5, 2, 0)
    assert figures.under_accuracy == figures.over_accuracy == pytest.approx(4 / 6)
    assert figures.under_accuracy_percent == pytest.approx(100 / 6)
    assert figures.under_timeshare == figures.over_timeshare == pytest.approx(100 / 3)


@pytest.mark.parametrize(
    ("peer", "cpu", "sizes"),
    [
        ("target_tracking", [90] * 3, [10, 10, 18]),
        ("target_tracking", [20] * 15, [10] * 14 + [4]),
        ("hpa", [54, 60], [10, 12]),
        ("hpa", [50] + [20] * 5, [10] * 5 + [4]),
        ("clonesquad", [50] * 5, [11, 10, 11, 10, 11]),
        ("clonesquad", [0] * 5, [10] * 4 + [9]),
    ],
)
def test_a_peer_follows_its_rule(peer, cpu, sizes):
    policy = PEERS[peer](50)
    assert [
        policy.size(n, Datapoint(n, percent, 10), 10, 0) for n, percent in enumerate(cpu)
    ] == sizes


def test_the_scaler_sees_nothing_of_the_future():
    world = World()
    demand = list(demand_of(generate(bursts, 1), 30, world))[:300]
    quiet, busy = Deployed(Settings(), world), Deployed(Settings(), world)
    simulate(demand + [0] * 20, world, quiet)
    simulate(demand + [50] * 20, world, busy)
    assert quiet.scores[2:302] == busy.scores[2:302]
    assert quiet.scores[302] != busy.scores[302]


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize("name", WORLDS)
def test_the_scaler_settles_without_oscillating(name, noise):
    world = WORLDS[name]
    response = step_response(world, noise)
    assert response.reversals == 0
    assert response.catch_up <= 3 * (world.boot + world.lag + world.period - 1)


@pytest.mark.parametrize(
    ("shape", "floor", "goals", "costs", "at_most"),
    [
        (web_shop, 605, [70, 70, 75], [862, 875, 1034], 1),
        (hourly_job, 617, [50, 50, 75], [1897, 1539, 1517], 0.95),
    ],
)
def test_the_peers_match_the_recorded_costs_and_the_scaler_beats_them(
    shape, floor, goals, costs, at_most
):
    """The costs were recorded from peers that passed the next test, which needs a public trace."""
    comparison = compare(demand_of(generate(shape, days=2), 30, World()), World(), [Settings()])
    ours, *peers = comparison.policies.values()
    assert comparison.floor == pytest.approx(floor, abs=1)
    assert [peer.goal for peer in peers] == goals
    assert [peer.figures.cost for peer in peers] == pytest.approx(costs, abs=1)
    assert ours.figures.cost < at_most * min(costs)


def test_the_peers_match_the_published_costs_and_the_scaler_beats_them(shared):
    values = read_trace(shared / "scaler" / "traces" / "nasa_http_1min.csv").values
    comparison = compare(demand_of(values, 30, World()), World(), [Settings()])
    ours, *peers = comparison.policies.values()
    assert comparison.floor == pytest.approx(2223, abs=1)
    assert [peer.goal for peer in peers] == [70, 70, 75]
    assert [peer.figures.cost for peer in peers] == pytest.approx([3747, 3908, 4220], abs=1)
    assert ours.figures.cost < 0.95 * 3747
