"""Errors that last, replies that are lost, and credentials and rights that come and go."""

from itertools import pairwise

import pytest

from tests.cluster.account import Account
from tests.cluster.faults import side_by_side, warnings
from tests.cluster.proxy import (
    WATCHED,
    fail,
    half_of_the_reply,
    lose_reply,
    lose_request,
    with_query,
)
from tests.cluster.victims import A, B, evicted, rivals, wait_for_victims
from tests.cluster.waiting import eventually, stays


def watches_fail_with_every_status(site):
    replica = site.open()
    # A gateway in front of the API server may answer with any of these.
    faults = [site.link.on("watch nodes", fail(503, "out of order"))]
    faults += [site.link.on("watch nodes", fail(code), times=1) for code in (400, 404, 408)]
    site.link.cut("nodes")
    site.halts("nodes", "out of order")
    site.ignores_a_change()
    faults[0].lift()
    site.recovers()
    assert len(replica.logged("Cannot read nodes: out of order")) == 1


def lists_are_throttled_and_fail(site):
    site.open()
    fault = site.link.on("list pods", fail(500, "etcd is away"))
    site.link.on("list pods", fail(429, retry_after=3), times=2)
    site.link.expire("pods")
    site.halts("pods", "etcd is away")
    site.ignores_a_change()
    tries = site.link.seen("list pods")[-fault.hits - 2 :][:3]
    assert all(later.at - earlier.at > 2.9 for earlier, later in pairwise(tries))

    # Neither a continue token that is refused nor a page that breaks off is worth repeating.
    fault.lift()
    site.link.on("list pods", with_query(limit=2))
    pages = [fail(410), fail(400), half_of_the_reply(then=lose_request)]
    faults = [site.link.on("page pods", each, times=1) for each in pages]
    site.recovers(warnings_allowed=8)
    assert [fault.hits for fault in faults] == [1, 1, 1]


def every_request_fails(site):
    replica = site.open()
    fault = site.link.on(None, fail(503, "out of order"))
    site.link.cut(*site.link.watches.copy().values())
    site.halts("storageclasses", "out of order")
    replica.wait_for("leader", 0)
    site.ignores_a_change()
    fault.lift()
    site.recovers()


def binds_fail_and_then_their_replies_are_lost(site):
    replica = site.open()
    site.link.on("bind", lose_reply)
    site.link.on("bind", fail(503), times=10)
    site.link.on("bind", fail(429, retry_after=1), times=8)
    site.change()
    site.waits("new", "BindDelayed")
    site.recovers()
    assert len(replica.logged("throttled")) == len(replica.logged("No clear answer")) == 1


def nobody_is_evicted_on_a_stale_view(site):
    site.configure(rivals(4))
    site.replica = site.start(proxy=site.link)
    site.pod("victim", 2, **B)
    site.pod("ends", 2, **B)
    eventually(site.tally, {"bound": 2})
    fault = site.link.on("watch namespaces", fail(503))
    site.link.cut("namespaces")
    site.halts("namespaces", "injected fault")
    site.pod("preemptor", 4, **A)
    stays(lambda: site.link.seen("eviction", "trial eviction"), [], seconds=1.5)
    site.finish("ends")
    fault.lift()
    assert wait_for_victims(site, 1) == evicted(site) == {"victim"}
    site.delete("victim")
    site.binds("preemptor")
    site.replica.wait_for_cores(4)


def the_token_is_revoked_before_a_new_one_comes(site):
    account = Account(site)
    replica = site.open(account)
    account.revoke_token()
    eventually(lambda: replica.metric("api_errors_total", code="401"))
    site.link.cut(*WATCHED)
    site.halts("pods", "Unauthorized")
    site.ignores_a_change()
    account.renew_token()
    site.recovers()


def the_right_to_watch_pods_is_taken_away(site):
    account = Account(site)
    site.open(account)
    give_back = account.withhold("watch", "pods")
    site.halts("pods", 'cannot watch resource "pods"')
    site.ignores_a_change()
    give_back()
    site.recovers()


def the_right_to_bind_is_taken_away(site):
    account = Account(site)
    replica = site.open(account)
    give_back = account.withhold("create", "pods/binding")
    site.change()
    for name in ("big", "new"):
        assert 'cannot create resource "pods/binding"' in site.waits(name, "BindRefused")
    replica.wait_for_cores(0)
    give_back()
    site.recovers()
    assert len(warnings(replica)) == len(replica.logged("pods/binding")) == 1


def the_right_to_the_lease_is_taken_away(site):
    account = Account(site)
    replica = site.open(account)
    site.pod("misled", 20)
    site.waits("misled", "Unschedulable")
    give_back = account.withhold("update", "leases")
    replica.wait_for("leader", 0)
    assert len(replica.logged('cannot update resource "leases"')) == 1
    site.ignores_a_change()
    # As another leader might write, and then die.
    site.set_status(
        "misled", conditions=[{"type": "PodScheduled", "status": "False", "reason": "BindDelayed"}]
    )
    give_back()
    site.waits("misled", "Unschedulable")
    site.delete("misled")
    site.recovers()


def a_start_lacks_one_right_and_meets_broken_replies(site):
    account = Account(site)
    give_back = account.withhold("list", "csinodes")
    for fault in (half_of_the_reply(then=lose_request), fail(404)):
        site.link.on("discovery", fault, times=1)
    site.pod("old", 3, nodeName=site.work)
    site.pod("big", 4)
    site.replica = site.launch(kubeconfig=account.kubeconfig(site.link))
    site.halts("csinodes", 'cannot list resource "csinodes"')
    site.ignores_a_change()
    give_back()
    site.recovers()


CASES = (
    the_token_is_revoked_before_a_new_one_comes,
    the_right_to_watch_pods_is_taken_away,
    the_right_to_the_lease_is_taken_away,
    every_request_fails,
    watches_fail_with_every_status,
    lists_are_throttled_and_fail,
    binds_fail_and_then_their_replies_are_lost,
    nobody_is_evicted_on_a_stale_view,
    the_right_to_bind_is_taken_away,
    a_start_lacks_one_right_and_meets_broken_replies,
)


@pytest.fixture(scope="module")
def outcome(plane):
    with side_by_side(plane, CASES) as outcome:
        yield outcome


@pytest.mark.parametrize("case", CASES)
def test_refusals(outcome, case):
    outcome(case)
