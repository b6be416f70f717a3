"""A quick set of seeds. FAIRLEAD_SEEDS=1000 runs more, and so does `python -m tests.simulation`."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from scheduler.engine.reservations.ends import Ends
from scheduler.model.eviction import Motive
from scheduler.model.lifetime import USUAL
from tests.simulation.history import Failure, History

SEEDS = int(os.environ.get("FAIRLEAD_SEEDS", "150"))
MUST_HAPPEN = (
    *(f"eviction for {m}" for m in (Motive.GUARANTEE, Motive.PRIORITY, Motive.QUOTA)),
    *(f"eviction for {m}" for m in (Motive.DAEMON_SET, Motive.BROKEN_GANG)),
    *(f"reason {why}" for why in ("QueueMax", "UserLimit", "GroupLimit", "MaxApplications")),
    *(f"node {how}" for how in ("added", "removed", "cordon", "taint", "resized")),
    *("bind refused", "bind delayed", "bind reply lost", "bind lands after its term"),
    *("gang start", "gang restart", "gang evicted whole", "timed-out pod failed"),
    *("term ends between a gang's binds", "term ends between a plan's evictions"),
    *("crash", "lease is lost", "graceful handover", "view goes stale", "eviction refused"),
    *("events delayed", "event is repeated", "good reload", "bad reload", "pod is resized"),
    *(f"reservation {how}" for how in ("on nodes", "under a max", "taken over", "lapses")),
    *("backfill", "backfill under a Job's deadline", "reserved room is used by right"),
    *("claimant starts", "promise kept", "pod runs out of time"),
)


def simulate(*arguments, hash_seed):
    command = [sys.executable, "-m", "tests.simulation", *map(str, arguments)]
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    root = Path(__file__).parents[2]
    return subprocess.check_output(command, cwd=root, env=environment, text=True)


def test_every_history_is_safe_and_comes_to_rest_and_together_they_reach_every_fault():
    counts = sum((History(seed).run().counts for seed in range(SEEDS)), Counter())
    assert [what for what in MUST_HAPPEN if not counts[what]] == []


def test_seeds_give_the_same_traces_in_any_process():
    first, second = (simulate("--seeds", 15, hash_seed=n).split()[-1] for n in (1, 2))
    assert first == second
    assert first != simulate("--seeds", 1, hash_seed=1).split()[-1]


def test_a_replay_shows_the_trace_that_its_seed_had_after_others():
    traces = [History(seed).run() for seed in range(3)]
    assert simulate("--replay", 2, hash_seed=3).splitlines() == list(traces[2].lines())


def nothing(*_):
    return None


def forgetting_grace(ends, ask, original=Ends.if_backfilled):
    return original(ends, ask) - (ask.pod.lifetime or USUAL).grace


ENGINE = "scheduler.engine"
RESERVATIONS = f"{ENGINE}.reservations"
# These only shorten the search for faults that few seeds notice.
FIRST_TO_NOTICE = {"node_changed": 437, "_end_if_short": 67, "_look_for_losses": 37}
FIRST_TO_NOTICE |= {"if_backfilled": 64, "confine": 122, "_announce_room": 15, "_back_off": 19}


@pytest.mark.parametrize(
    ("target", "fault", "complaint"),
    [
        (f"{ENGINE}.placer.find_shortage", nothing, r"breaks limit \('queue', .*'cpu'"),
        (f"{ENGINE}.placer.find_shortage", nothing, r"breaks limit .*'apps'"),
        ("scheduler.queues.trackers._apply_limit", nothing, r"breaks limit \('user'"),
        ("scheduler.queues.trackers._charged_group", nothing, r"usage is wrong.*'group'"),
        (f"{ENGINE}.ledger._weigh_alike", lambda *_: True, "the audit fails"),
        (f"{ENGINE}.blockers.Blockers.node_changed", nothing, "fits, but waits"),
        (f"{ENGINE}.reports.Reports.show_to_parked", nothing, "waits with the reason"),
        (f"{ENGINE}.gangs.roster.Gangs._end_if_short", nothing, "stays half started"),
        (f"{ENGINE}.gangs.roster.Gangs._look_for_losses", nothing, "stays half evicted"),
        (f"{ENGINE}.gangs.waiting.Waiting.step_in", nothing, "is split"),
        (f"{ENGINE}.placer.Placer.end_bind", nothing, "the engine keeps"),
        (f"{RESERVATIONS}.ends.Ends.if_backfilled", forgetting_grace, "delays the start"),
        (f"{RESERVATIONS}.ends.Ends.confine", nothing, "delays the start"),
        (f"{RESERVATIONS}.ends.Ends.begin", lambda *_: 0, "may run for more than"),
        (f"{ENGINE}.placer.find_withheld", nothing, "delays the start"),
        (f"{RESERVATIONS}.passes.Passes.seat", nothing, "still waits at its promised start"),
        (f"{RESERVATIONS}.book.Book._announce_room", nothing, "fits, but waits"),
        (f"{RESERVATIONS}.rounds.Rounds._back_off", lambda *_: True, "never lapses"),
        (f"{RESERVATIONS}.rounds._waits", lambda _: True, "the engine keeps.*_backing_off"),
        ("tests.simulation.replica.Replica.doubt", nothing, "breaks node|placed twice"),
    ],
)
def test_a_planted_fault_is_caught_by_a_seed_that_says_how_to_replay_it(
    monkeypatch, target, fault, complaint
):
    monkeypatch.setattr(target, fault)
    first = FIRST_TO_NOTICE.get(target.rpartition(".")[2], 0)
    for seed in range(first, first + 2000):
        try:
            History(seed).run()
        except Failure as failure:
            assert str(failure).endswith(f"python -m tests.simulation --replay {seed}")
            if re.search(complaint, str(failure)):
                return
    pytest.fail("no seed has noticed")
