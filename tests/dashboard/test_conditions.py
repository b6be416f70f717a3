"""Empty and large clusters, replicas in trouble, and what polling costs."""

import re

from playwright.sync_api import expect

from scheduler.sandbox import objects
from tests.cluster.proxy import fail
from tests.cluster.waiting import eventually
from tests.cluster.world import NODES, queue, queue_file

STATUS, WAITING = "ws/v1/fairlead/status", "ws/v1/fairlead/waiting?limit=100"


def test_empty_views_and_every_banner(tab, world, proxy):
    leader = world.start(proxy=proxy)
    standby, dry_run = world.launch(), world.launch("--dry-run")
    tab.open(leader)
    for place, words in {
        "overview": "Nothing can start without one",
        "waiting": "Nothing waits",
        "apps": "No apps",
        "users": "No users",
        "nodes": "No nodes",
        "preemptions": "No preemptions",
        "config": "The built-in default is in force",
        "queues?q=x": "No queue matches",
        "elsewhere?open=what:ever": "There is no such view",
    }.items():
        tab.go(place)
        expect(tab.main).to_contain_text(words)

    refusal = proxy.on("watch nodes", fail(500))
    proxy.cut("nodes")
    expect(tab.banners).to_contain_text(re.compile("The view of the cluster is stale.*nodes"))
    refusal.lift()

    dry_run.wait_until_ready()
    tab.open(dry_run, "queues")
    expect(tab.banners).to_contain_text("Dry run.")
    expect(tab.row("root")).to_be_visible()

    standby.wait_until_ready()
    tab.open(standby, "queues")
    expect(tab.banners).to_have_text(f"This replica stands by. {world.holder()} leads.")
    expect(tab.main).to_contain_text("Only the leader has this view")
    leader.stop()
    expect(tab.row("root")).to_be_visible()
    expect(tab.banners).to_be_empty()

    tab.page.context.set_offline(True)
    tab.press("r")
    expect(tab.banners).to_contain_text(re.compile("Connection lost.*What you see is from"))
    expect(tab.row("root")).to_be_visible()
    tab.page.context.set_offline(False)
    expect(tab.banners).to_be_empty()
    tab.forgive("ERR_INTERNET_DISCONNECTED")


def answering(status, body):
    return lambda route: route.fulfill(status=status, body=body)


def test_refused_requests_leave_the_last_answer_on_show(world, tab):
    tab.open(world.start(), "queues")
    expect(tab.row("root")).to_be_visible()
    # As a proxy before the scheduler would answer, in JSON or not.
    for path, status, body, words in [
        ("**/queues", 503, '{"message": "<b>Busy</b>."}', "An update failed. <b>Busy</b>."),
        (
            "**/ws/v1/**",
            401,
            "<h1>Log in</h1>",
            "Access denied. The server answers with status 401.",
        ),
        ("**/ws/v1/**", 403, '{"message": "No role."}', "Access denied. No role."),
    ]:
        tab.page.route(path, answering(status, body))
        tab.press("r")
        expect(tab.banners).to_contain_text(f"{words} What you see is from")
        expect(tab.row("root")).to_be_visible()
        tab.page.unroute(path)
        tab.press("r")
        expect(tab.banners).to_be_empty()
        tab.forgive(f"status of {status}")


def test_why_for_an_app_that_has_finished(world, tab):
    world.node()
    replica = world.start()
    world.pod("p", app="etl", user="ines")
    world.binds("p")
    tab.open(replica, f"apps?open=why:{world.work}//etl")
    expect(tab.panel).to_contain_text("It is bound to node n1")
    world.finish("p")
    expect(tab.panel).to_contain_text(re.compile("This app has finished.*ago.*ines"))


def test_long_lists_are_paged_and_folded(world, tab):
    teams = (queue(f"t{t}", *(queue(f"q{q}") for q in range(50))) for t in range(20))
    world.configure(queue_file(*teams))
    nodes = [objects.node(f"n{n}", labels={"rack": f"r{n % 70}"}) for n in range(140)]
    world.api.create_many(NODES, nodes)
    pods = [world.manifest(f"p{n}", queue="root.t3.q7", app=f"app-{n:02}") for n in range(60)]
    world.api.create_many(world.pods, pods)
    replica = world.start()
    replica.wait_for_cores(60)
    rows, pager = tab.main.locator("tbody tr"), tab.main.locator(".pager")

    tab.open(replica, "queues")
    expect(rows).to_have_count(21)
    tab.main.get_by_label("Children of root.t3").click()
    expect(tab.row("q7")).to_contain_text("60 cores")
    tab.go("queues?q=root")
    expect(rows).to_have_count(100)
    expect(pager).to_contain_text("of 1,021")

    tab.go("apps")
    expect(pager).to_contain_text("50 of 60")
    pager.get_by_text("Next").click()
    expect(rows.first).to_contain_text("app-50")
    expect(rows).to_have_count(10)
    tab.press("/", *"app-0")
    expect(rows.first).to_contain_text("app-00")
    tab.page.go_back()
    expect(rows.first).to_contain_text("app-50")
    expect(tab.main.get_by_role("searchbox")).to_have_value("")

    tab.go("nodes?by=rack")
    expect(tab.main.locator(".group").last).to_contain_text("10 other values20 nodes")
    tab.main.get_by_role("searchbox").fill("r69")
    expect(tab.main.locator("tbody a")).to_have_count(2)


def test_polling_asks_for_little_and_gives_way(world, tab):
    replica = world.start()
    page, held = tab.page, []
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    unanswered = set()
    page.on("request", lambda request: unanswered.add(request))
    page.on("requestfinished", lambda request: unanswered.discard(request))

    def asked_within(seconds):
        """The page's clock is virtual, and its requests are real and take none of that time."""
        tab.requests.clear()
        for _ in range(seconds):
            page.clock.run_for(1000)
            eventually(lambda: page.wait_for_timeout(30) or len(unanswered) <= len(held))
        return [*tab.requests]

    def is_held():
        asked_within(1)
        return held

    def hide(is_hidden):
        page.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", {value, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            is_hidden,
        )

    tab.base = f"http://127.0.0.1:{replica.port}/"
    page.goto(f"{tab.base}#/waiting")
    eventually(lambda: WAITING in asked_within(1))
    asked = asked_within(12)
    assert set(asked) <= {STATUS, WAITING}
    assert asked.count(WAITING) <= 5

    hide(True)
    asked_within(1)
    assert asked_within(10) == []
    hide(False)
    eventually(lambda: STATUS in asked_within(1))
    tab.press("p")
    asked_within(1)
    assert asked_within(10) == []
    tab.press("p")

    page.route("**/waiting?*", lambda route: held.append(route))
    for _ in range(2):
        tab.press("r")
        eventually(is_held)
        assert asked_within(4) == []
        with page.expect_request_finished():
            held.pop().continue_()
        eventually(lambda: STATUS in asked_within(1))
    expect(page.locator("#live")).to_have_text("Live, every 60 s")
    assert set(asked_within(20)) == {STATUS}
