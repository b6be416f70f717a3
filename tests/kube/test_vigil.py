"""When a watch stops vouching for its mirror."""

import pytest

from scheduler.kube.vigil import Vigil

GAP, SILENCE = "no watch has worked for 5 s", "the watch has been silent for 20 s"
BRIEF_WATCHES = " ".join(f"opened@{n} closed@{n}.9" for n in range(6))


@pytest.mark.parametrize(
    ("history", "now", "lapse"),
    [
        pytest.param("", 4.9, "", id="just listed"),
        pytest.param("", 5.1, GAP, id="no watch follows the list"),
        pytest.param("opened@1", 20.9, "", id="a quiet watch"),
        pytest.param("opened@1", 21.1, SILENCE, id="a watch outlives its timeout"),
        pytest.param("opened@0 heard@10", 29, "", id="news restarts the silence"),
        pytest.param("opened@0 heard@10", 31, SILENCE, id="silence after news"),
        pytest.param("opened@0 closed@15 opened@15 closed@30 opened@30", 44, "", id="quiet turns"),
        pytest.param("opened@0 closed@15", 19.9, "", id="a short gap"),
        pytest.param("opened@0 closed@15", 20.1, GAP, id="a long gap"),
        pytest.param("opened@0 closed@15 opened@21", 21, GAP, id="a long gap between two looks"),
        pytest.param("opened@0 closed@21", 21, GAP, id="a silent watch ends late"),
        pytest.param(BRIEF_WATCHES, 5.95, GAP, id="brief watches, seen between two"),
        pytest.param(f"{BRIEF_WATCHES} opened@6", 6.5, GAP, id="brief watches, seen during one"),
        pytest.param("opened@4 heard@4.1 closed@4.2", 9, "", id="a brief watch with news"),
        pytest.param("opened@0 listed@60", 64, "", id="a list mends all"),
    ],
)
def test_lapses(history, now, lapse):
    clock = [0.0]
    vigil = Vigil(lambda: 1000 + clock[0])
    for step in ["listed@0", *history.split()]:
        event, at = step.split("@")
        clock[0] = float(at)
        getattr(vigil, event)()
    clock[0] = now
    assert vigil.lapse() == lapse
