"""The requests that evict: their races, refusals and pace."""

import threading
import time

from scheduler.sandbox.kubelet import sync_pods
from tests.cluster.gangs import in_task_group, names, task_group
from tests.cluster.policies import MESSAGE, forbid
from tests.cluster.proxy import after
from tests.cluster.victims import QUIET_SECONDS, A, clear, evicted, rivals, run, wait_for_victims
from tests.cluster.waiting import eventually, stays

CAP = "service.maxEvictionsPerMinute"


def target(request):
    return request.path.split("/")[-2]


def test_evictions_that_race_with_their_victims(world, proxy):
    def recreate():
        world.delete("victim")
        run(world, "victim", node="elsewhere", scheduler="default-scheduler")

    def finish_the_other():
        (other,) = names("b", 2) - {target(proxy.seen("eviction")[-1])}
        world.finish(other)
        replica.wait_for_cores(2, "root.b")

    def remove_unanswered(exchange):
        exchange.send_upstream().read()
        sync_pods(world.api)
        exchange.drop()

    world.configure(rivals(4))
    world.node()
    run(world, "victim", cpu=4)
    replica = world.start(proxy=proxy)
    proxy.on("eviction", after(recreate), times=1)
    world.pod("p", 4, **A)
    world.binds("p")
    eventually(lambda: replica.metric("api_errors_total", operation="evict", code="409"), 1)
    assert (evicted(world), world.node_of("victim")) == (set(), "elsewhere")
    assert replica.metric("evictions_total") == replica.metric("evictions_refused_total") == 0
    clear(world, replica)

    # A victim that finishes in time keeps its result.
    run(world, *names("b", 2), cpu=2)
    proxy.on("eviction", after(finish_the_other), times=1)
    world.pod("q", 4, **A)
    wait_for_victims(world, 1)
    sync_pods(world.api)
    world.binds("q")
    assert sorted(pod["status"]["phase"] for pod in world.all_pods().values()) == [
        "Pending",
        "Succeeded",
    ]
    clear(world, replica)

    run(world, "unanswered", cpu=4)
    proxy.on("eviction", remove_unanswered, times=1)
    world.pod("r", 4, **A)
    world.binds("r")
    eventually(lambda: world.events("Preempted", "unanswered"))
    assert replica.metric("evictions_total") == 2


def test_a_refusal_stops_a_plan_and_another_is_made(world, proxy):
    def refuse_the_second(exchange):
        """As a budget would that somebody else has used up since the trial."""
        if len(proxy.seen("eviction")) == 2:
            spec = {
                "minAvailable": 1,
                "selector": {"matchLabels": {"name": target(exchange.asked)}},
            }
            world.create(budgets, {"metadata": {"name": "pdb"}, "spec": spec})
        exchange.forward()

    budgets = f"/apis/policy/v1/namespaces/{world.work}/poddisruptionbudgets"
    world.configure(rivals(4))
    world.node()
    run(world, "free", "guarded", cpu=2)
    forbid(world, "eviction", "guarded")
    replica = world.start(proxy=proxy)
    world.pod("p", 4, **A)
    replica.wait_for("evictions_refused_total", 1)
    world.waits("p", "Unschedulable")
    stays(lambda: proxy.seen("eviction"), [], QUIET_SECONDS)
    assert replica.logged(MESSAGE) and len(proxy.seen("trial eviction")) == 2
    clear(world, replica)

    for name in names("b", 4):
        run(world, name, labels={"name": name})
    proxy.on("eviction", refuse_the_second)
    world.pod("q", 3, **A)
    victims = wait_for_victims(world, 3)
    refused = target(proxy.seen("eviction")[1])
    assert victims == names("b", 4) - {refused}
    assert replica.metric("evictions_refused_total") == 2
    sync_pods(world.api)
    world.binds("q")


def test_evictions_are_paused_and_capped_live_and_a_stop_finishes_its_plan(world, proxy):
    def stop_meanwhile():
        replica.process.terminate()
        eventually(lambda: replica.logged("Stopping"))
        time.sleep(0.2)

    world.configure(rivals(4), keys={CAP: "0"})
    world.node()
    run(world, *names("b", 4))
    replica = world.start(proxy=proxy)
    world.pod("p", 4, **A)
    world.waits("p", "Unschedulable")
    stays(lambda: evicted(world), set(), QUIET_SECONDS)

    world.configure(rivals(4), keys={CAP: "1"})
    wait_for_victims(world, 1)
    stays(lambda: len(evicted(world)), 1, QUIET_SECONDS)
    world.configure(rivals(4), keys={CAP: "0"})
    world.waits("p", "Unschedulable")

    raised_at = time.monotonic()
    world.configure(rivals(4), keys={CAP: "120"})
    wait_for_victims(world, 4)
    assert proxy.seen("eviction")[-1].at - raised_at >= 1
    sync_pods(world.api)
    world.binds("p")
    clear(world, replica)

    world.configure(rivals(4))
    replica.wait_for("config_loads_total", 5)
    run(world, *names("c", 4))
    proxy.on("eviction", after(stop_meanwhile), times=1)
    world.pod("q", 4, **A)
    assert replica.exit_status() == 0
    assert evicted(world) == names("c", 4)
    assert all(world.events("Preempted", name) for name in names("c", 4))


def test_a_gang_is_marked_before_its_first_member_is_evicted(world, proxy):
    world.configure(rivals(4))
    world.node()
    run(world, "g-0", "g-1", cpu=2, **in_task_group("g", "all", task_group("all", 2, cpu=2)))
    world.start(proxy=proxy)
    go_on = threading.Event()

    def hold_marks(exchange):
        if target(exchange.asked).startswith("g-"):
            go_on.wait(30)
        exchange.forward()

    proxy.on("condition", hold_marks)
    world.pod("p", 4, **A)
    world.waits("p", "WaitingForVictims")
    stays(lambda: evicted(world), set())
    go_on.set()
    wait_for_victims(world, 2)
