import math
import os
from typing import NamedTuple

import pytest

from tests.differential.judge import open_court
from tests.differential.random_cluster import PODS_PER_CLUSTER, RandomCluster

# FAIRLEAD_DIFFERENTIAL_CASES raises it. Fewer would not give every rule its turn.
USUAL_CASES = 600


class Hearing(NamedTuple):
    seed: int
    # By plural, as the API server returned them.
    listed: dict
    # These two go by the name of the waiting pod.
    verdicts: dict
    rules: dict


@pytest.fixture(scope="session")
def hearings():
    """kube-scheduler's verdicts on one random cluster for each seed from 0 up."""
    cases = max(USUAL_CASES, int(os.environ.get("FAIRLEAD_DIFFERENTIAL_CASES", "0")))
    clusters = map(RandomCluster, range(math.ceil(cases / PODS_PER_CLUSTER)))
    with open_court() as judge:
        return [Hearing(each.seed, *judge.hear(each.objects), each.rules) for each in clusters]
