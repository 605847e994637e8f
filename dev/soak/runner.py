"""Runs one half's worlds, seed after seed, for as long as it is told."""

import argparse
import itertools
import math
import sys
import time
import traceback
from collections.abc import Callable


def main(half: str, run: Callable[[int], str | None]) -> None:
    """`run` plays one seed. It returns the broken promises with their timeline, or None."""
    parser = argparse.ArgumentParser(description=f"Judges the {half} on generated worlds.")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after this long")
    parser.add_argument("--worlds", type=int, help="stop after this many")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()

    stop_at = time.monotonic() + options.minutes * 60
    played, broken = 0, []
    for seed in itertools.islice(itertools.count(options.first_seed), options.worlds):
        try:
            failure = run(seed)
        except Exception:
            failure = traceback.format_exc()
        played += 1
        if failure:
            broken.append(seed)
            print(f"--- {half}, seed {seed}\n{failure}", flush=True)
        if time.monotonic() >= stop_at:
            break
    print(f"{half}: {played:,} worlds from seed {options.first_seed}; broken: {broken or 'none'}")
    sys.exit(bool(broken))
