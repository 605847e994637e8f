"""python -m dev.soak.reminder --first-seed 17 --worlds 1"""

from dev.soak import runner
from dev.soak.reminder import generator, judges, play, report


def run(seed: int) -> str | None:
    """Returns the promises that this seed's world saw broken, with their timelines."""
    night = play.play(generator.draw(seed))
    breaches = judges.judge(night)
    return report.describe(night, breaches) if breaches else None


if __name__ == "__main__":
    runner.main("reminder", run)
