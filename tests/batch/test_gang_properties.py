"""Seeded random gangs. FAIRLEAD_SEEDS=1000 runs more of them."""

import os
import random

import pytest

from tests.batch.gang_support import of_sizes
from tests.batch.sim import Batch

seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("FAIRLEAD_SEEDS", "25"))))


def can_pack(sizes, free):
    """By brute force."""
    return not sizes or any(
        can_pack(sizes[1:], [*free[:index], room - sizes[0], *free[index + 1 :]])
        for index, room in enumerate(free)
        if room >= sizes[0]
    )


@seeds
def test_a_small_gang_starts_exactly_if_brute_force_can_pack_it(seed):
    rng = random.Random(seed)
    cores = [rng.randint(3, 9) for _ in range(rng.randint(2, 3))]
    sizes = []
    # Nearly full, since that is where greedy packing fails.
    while len(sizes) < 6 and sum(sizes) + (size := rng.randint(2, 5)) <= sum(cores):
        sizes.append(size)
    sim = Batch(cores=cores, found=of_sizes("g", sizes))
    assert len(sim.bound()) == len(sizes) * can_pack(sizes, cores)
