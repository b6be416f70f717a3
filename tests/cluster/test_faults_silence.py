"""Connections that stay open and say nothing, and a cluster that has nothing to say."""

import threading
import time

import pytest

from tests.cluster.faults import side_by_side, warnings
from tests.cluster.gangs import (
    PLUGINS,
    create_group,
    groups,
    in_group,
    install_definitions,
    remove_definitions,
)
from tests.cluster.proxy import after, fail, fall_silent, half_of_the_reply, never_answer
from tests.cluster.waiting import eventually, stays


def a_quiet_cluster_is_never_stale_and_never_listed_again(site):
    replica = site.open()
    create_group(site, PLUGINS, "idle", 2)
    since = time.monotonic()

    def reads():
        later = [each for each in list(site.link.requests) if each.at > since + 2]
        return [each for each in later if each.method == "GET" and each.kind != "lease"]

    time.sleep(47)
    assert [each.path for each in reads() if "watch" not in each.query] == []
    watched = [each.path for each in reads()]
    assert {watched.count(path) for path in watched} <= {2, 3, 4}
    assert len(set(watched)) == len([s for s in replica.samples() if "view_stale" in s.name])
    assert (replica.logged("being reread"), warnings(replica)) == ([], [])


def one_watch_falls_silent(site):
    replica = site.open()
    go_on = threading.Event()
    site.link.on("list pods", after(lambda: go_on.wait(60)))
    site.link.on("watch pods", fall_silent, times=1)
    site.link.cut("pods")
    site.halts("pods", "silent for 20 s")
    assert replica.metric("view_stale") == 1
    site.ignores_a_change()
    go_on.set()
    site.recovers()
    assert len(warnings(replica)) == len(replica.logged("The view of pods is stale")) == 1


def a_watch_gets_no_headers(site):
    site.open()
    silence = site.link.on("watch nodes", never_answer)
    site.link.cut("nodes")
    site.halts("nodes", "")
    site.ignores_a_change()
    silence.lift()
    site.recovers()
    assert site.replica.logged("Cannot read nodes: the request timed out")


def a_list_hangs(site, fault):
    site.open()
    hang = site.link.on("list nodes", fault, times=1)
    site.link.expire("nodes")
    eventually(lambda: hang.hits)
    site.halts("nodes", "")
    site.ignores_a_change()
    site.recovers()
    assert site.replica.logged("Cannot read nodes: the request timed out")


def a_list_gets_no_headers(site):
    a_list_hangs(site, never_answer)


def a_list_stalls_in_its_body(site):
    a_list_hangs(site, half_of_the_reply(then=never_answer))


def a_slow_list_gets_its_time_at_the_second_try(site):
    site.open()
    slow = site.link.on("list pods", after(lambda: time.sleep(22)))
    site.link.expire("pods")
    eventually(lambda: slow.hits, 2)
    site.ignores_a_change()
    site.recovers()
    assert slow.hits == 2


def a_bind_gets_no_answer(site):
    replica = site.open()
    site.link.on("bind", never_answer, times=1)
    site.change()
    site.recovers()
    assert replica.metric("binds_total", outcome="unknown") == 1


def everything_falls_silent(site):
    replica = site.open()
    mend = site.link.black_hole()
    replica.wait_for("leader", 0)
    site.halts("pods", "")
    site.ignores_a_change()
    mend()
    site.recovers()


def the_watch_of_groups_falls_silent_and_their_lists_fail(site):
    def silent_watch_and_failing_list(exchange):
        (fall_silent if "watch" in exchange.asked.query else fail(503))(exchange)

    create_group(site, PLUGINS, "pair", 2)
    site.open()
    site.pod("pair-0", 0, **in_group(PLUGINS, "pair"))
    site.shows("pair-0", "waits for 2 pods", "WaitingForGang")
    fault = site.link.on("groups", silent_watch_and_failing_list)
    site.link.cut("podgroups")
    site.halts("podgroups.scheduling.x-k8s.io", "injected fault")
    site.api.patch(f"{groups(site, PLUGINS)}/pair", {"spec": {"minMember": 3}})
    site.pod("pair-1", 0, **in_group(PLUGINS, "pair"))
    stays(lambda: site.node_of("pair-1"), None, seconds=1.5)
    fault.lift()
    site.shows("pair-1", "waits for 3 pods", "WaitingForGang")

    # One broken kind of group must not stop the whole cluster for good.
    site.link.on("groups", fail(503))
    site.link.cut("podgroups")
    site.replica.wait_for("synced", 0)
    site.pod("pair-2", 0, **in_group(PLUGINS, "pair"))
    eventually(site.tally, {"bound": 4, "Unschedulable": 1})


CASES = (
    a_quiet_cluster_is_never_stale_and_never_listed_again,
    a_slow_list_gets_its_time_at_the_second_try,
    the_watch_of_groups_falls_silent_and_their_lists_fail,
    one_watch_falls_silent,
    a_watch_gets_no_headers,
    a_list_gets_no_headers,
    a_list_stalls_in_its_body,
    a_bind_gets_no_answer,
    everything_falls_silent,
)


@pytest.fixture(scope="module")
def outcome(plane):
    install_definitions(plane.api)
    with side_by_side(plane, CASES) as outcome:
        yield outcome
    remove_definitions(plane.api)


@pytest.mark.parametrize("case", CASES)
def test_silence(outcome, case):
    outcome(case)
