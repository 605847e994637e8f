"""alarmloop and its peers on one trace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from alarmloop.scaler.core.settings import Settings
from alarmloop_cli.replay.deployed import Deployed
from alarmloop_cli.replay.figures import Figures, measure
from alarmloop_cli.replay.loop import World, floor_hours, simulate
from alarmloop_cli.replay.peers import GOALS, PEERS

_SLOWER_THAN_A_PEER = 50  # Roughly, to keep the progress even.


@dataclass(frozen=True)
class Outcome:
    figures: Figures
    serving: Sequence[int]
    goal: int | None = None  # A peer's best setting.


@dataclass(frozen=True)
class Comparison:
    world: World
    demand: Sequence[float]
    floor: float
    policies: dict[str, Outcome]
    settings: Settings  # Of the cheapest trial, which is the one shown as alarmloop.
    scores: Sequence[float]  # That trial's score in each minute.
    trials: list[tuple[Settings, Figures]]  # Cheapest first.


def compare(
    demand: Sequence[float],
    world: World,
    trials: Sequence[Settings],
    progress: Callable[[float], object] = lambda fraction: None,
) -> Comparison:
    """Returns each policy at its best. `progress` is called with each further fraction done."""
    floor = floor_hours(demand, world)
    work = len(demand) * (len(trials) * _SLOWER_THAN_A_PEER + len(PEERS) * len(GOALS))

    tried: list[tuple[Settings, Figures]] = []
    for settings in trials:
        policy = Deployed(settings, world)
        run = simulate(demand, world, policy, lambda n: progress(n * _SLOWER_THAN_A_PEER / work))
        figures = measure(run, demand, floor, world)
        if all(figures.cost < other.cost for _, other in tried):
            ours, scores = Outcome(figures, run.serving), policy.scores
        tried.append((settings, figures))
    tried.sort(key=lambda trial: trial[1].cost)

    policies = {"alarmloop": ours}
    for name, peer in PEERS.items():
        runs = (
            (goal, simulate(demand, world, peer(goal), lambda n: progress(n / work)))
            for goal in GOALS
        )
        goal, run = min(runs, key=lambda pair: pair[1].cost)
        policies[name] = Outcome(measure(run, demand, floor, world), run.serving, goal)
    return Comparison(world, demand, floor, policies, tried[0][0], scores, tried)
