"""Runs many seeds and counts what happened, or replays one with its trace."""

import argparse
import hashlib
import sys
import time
from collections import Counter

from tests.simulation.history import Failure, History


def replay(seed):
    history = History(seed)
    try:
        history.run()
    finally:
        print(*history.trace.lines(), sep="\n", flush=True)


def run(seeds):
    counts, digest, failed, started = Counter(), hashlib.sha256(), 0, time.monotonic()
    for seed in seeds:
        history = History(seed)
        try:
            history.run()
        except Failure as failure:
            failed += 1
            print(failure, flush=True)
        counts += history.trace.counts
        digest.update(history.trace.digest().encode())
    for what, number in sorted(counts.items()):
        print(f"{number:10,}  {what}")
    seconds = time.monotonic() - started
    print(f"{len(seeds):,} seeds, {failed} failed, {seconds:.0f} s, digest {digest.hexdigest()}")
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print this seed's trace")
    options = parser.parse_args()
    if options.replay is not None:
        replay(options.replay)
    elif run(range(options.first, options.first + options.seeds)):
        sys.exit(1)
