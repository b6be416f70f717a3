"""Every view and panel, on the demo's cluster."""

import json
import re

import pytest
from playwright.sync_api import expect

from scheduler.sandbox.objects import APP_LABEL
from tests.cluster.waiting import eventually
from tests.cluster.world import NODES
from tests.dashboard.browser import VIEWS
from tests.dashboard.scene import ZONE, add_gangs, answer, demo_cluster, queue_file

MARKUP = "<img src=x onerror=alert(1)>/{a}?#%41&"
USER = "<script>alert(2)</script>"
PANELS = ("queue:root.ci", "app:default/pretrain", "node:node-1", "why:default/pod/build-7")


@pytest.fixture(scope="module")
def scene(browser):
    with demo_cluster() as world:
        add_gangs(world)
        world.pod("marked", queue="root.ci", user=USER, annotations={APP_LABEL: MARKUP})
        world.waits("marked", "QueueMax")
        yield world


@pytest.fixture
def replica(scene):
    return scene.replicas[0]


def cells(row):
    return row.locator("td")


def test_the_overview_and_the_tree_show_what_the_api_server_holds(scene, replica, tab):
    waiting = sum(state != "bound" for state in scene.states().values())
    tab.open(replica)
    expect(tab.main.locator(".tile", has_text="CPU")).to_contain_text("100%32 of 32 cores")
    expect(tab.main.locator(".tile", has_text="Waiting").locator("b")).to_have_text(str(waiting))
    expect(tab.banners).to_be_empty()

    tab.go("queues")
    expect(cells(tab.row("serving"))).to_have_text(
        ["serving", "", "2 cores", "4 cores", "8 cores", "–", "1"]  # noqa: RUF001
    )
    bar, used = (tab.row("serving").locator(s).bounding_box() for s in (".meter", ".used"))
    assert used["width"] == pytest.approx(bar["width"] * 2 / 8, abs=1)
    tab.main.get_by_label("Resource").select_option("memory")
    expect(cells(tab.row("root")).nth(4)).to_have_text("128 GiB")
    tab.main.get_by_label("Children of root").click()
    expect(tab.main.locator("tbody tr")).to_have_count(1)
    tab.press("/", "s", "e", "r", "v")
    expect(tab.main.locator("tbody a")).to_have_text(["root", "serving"])


def test_one_click_leads_from_a_blocker_to_what_would_lift_it(replica, tab):
    tab.open(replica, "waiting")
    explain = tab.main.locator("li", has_text="User limit").get_by_role("link", name="Explain")
    explain.click()
    expect(tab.panel).to_be_focused()
    name = tab.panel.locator("h2").inner_text()
    (told,) = answer(replica, f"fairlead/why/default/{name}")["explanations"]
    changes = [change["text"] for fix in told["fixes"] for change in fix["changes"]]
    assert "analyst-1" in changes[0]
    expect(tab.panel.locator(".change")).to_have_text(changes)
    expect(tab.panel.locator(".holders").first).to_contain_text("backfill6 cores")
    expect(tab.panel).to_contain_text("Place in line")
    expect(tab.panel.locator(".start")).to_have_text(f"Unknown. {told['start']['text']}")

    tab.press("Escape")
    expect(tab.panel).to_be_hidden()
    expect(explain).to_be_focused()
    tab.page.go_back()
    tab.page.reload()
    expect(tab.panel.locator(".change")).to_have_text(changes)


def test_any_pod_or_app_can_be_asked_about(replica, tab):
    tab.open(replica)
    for subject, words in [
        ("vision-0", "didn't match Pod's node affinity/selector"),
        ("default/pretrain", "and 2 pods like it"),
        ("default/pod/inference-0", "It is bound to node"),
        ("default/nothing", "finds no pod or app nothing"),
    ]:
        tab.press("w", "ControlOrMeta+a")
        tab.page.keyboard.type(f"{subject}\n")
        expect(tab.panel).to_contain_text(words)
    tab.forgive("404")


def test_apps_show_their_gangs_and_pods_and_users_their_limits(replica, tab):
    tab.open(replica, "apps")
    tab.main.get_by_role("link", name="pretrain").click()
    gang = tab.panel.locator("tbody tr").first
    expect(cells(gang)).to_have_text(["pretrain", "waiting", "3", "3", "0"])
    expect(tab.panel).to_contain_text("Gang pretrain starts only when all its 3 members fit")
    expect(tab.panel.locator("tr", has_text="pretrain-2")).to_contain_text("waiting")
    tab.main.get_by_role("link", name="inference").click()
    expect(cells(gang).nth(1)).to_have_text("running")
    expect(tab.panel.locator("tr", has_text="inference-0")).to_contain_text("node-")

    tab.go("users")
    expect(tab.row("analyst-1")).to_contain_text("root.analyticsCPU full6 of 6 cores")
    tab.main.get_by_role("link", name="analyst-2").click()
    expect(tab.main.locator("td:first-child")).to_have_text(["default/forecast"])
    tab.go("users?of=groups")
    expect(tab.main.locator(".gauge")).to_have_text(["CPU 2 of 4 cores", "Apps 1 of 2"])


def test_preemptions_name_the_victims(scene, replica, tab):
    victims = {event["regarding"]["name"] for event in scene.events("Preempted")}
    assert len(victims) == 2
    tab.open(replica, "preemptions")
    for name in victims:
        row = tab.main.locator("tr", has=tab.page.get_by_text(f"default/{name}", exact=True))
        expect(row).to_contain_text("for gang default/inference")


def test_markup_stays_text(replica, tab):
    tab.open(replica, "apps")
    tab.main.get_by_role("link", name=MARKUP).click()
    expect(tab.panel.locator("h2")).to_have_text(MARKUP)
    expect(tab.panel).to_contain_text("Queue root.ci has too little left")
    expect(tab.panel).to_contain_text(USER)
    tab.main.get_by_role("searchbox").fill(MARKUP)
    expect(tab.main.locator("tbody tr")).to_have_count(1)
    assert tab.page.locator("#content :is(img, script)").count() == 0
    tab.go("users")
    tab.main.get_by_role("link", name=USER).click()
    expect(tab.main.locator(".chip")).to_contain_text(USER)
    expect(tab.row(MARKUP)).to_be_visible()


def test_the_heat_map_works_by_keyboard_and_by_pointer(scene, replica, tab):
    scene.api.patch(f"{NODES}/node-4", {"spec": {"unschedulable": True}})
    tab.open(replica, "nodes")
    tab.main.get_by_label("Group by").select_option(ZONE)
    expect(tab.main.locator(".group b")).to_have_text(["zone-a", "zone-b"])
    canvas = tab.main.locator("canvas")
    canvas.focus()
    tab.press("End")
    expect(tab.main.locator(".readout")).to_have_text("node-4 · 100% · cordoned · zone-b")
    tab.press("ArrowLeft", "Enter")
    expect(tab.panel.locator("h2")).to_have_text("node-3")
    expect(tab.panel).to_contain_text("8 of 8 cores")
    canvas.click(position={"x": 4, "y": 28})
    expect(tab.panel.locator("h2")).to_have_text("node-1")

    def first_cell():
        pixel = "canvas => [...canvas.getContext('2d').getImageData(4, 28, 1, 1).data.slice(0, 3)]"
        return "rgb({}, {}, {})".format(*canvas.evaluate(pixel))

    light = first_cell()
    tab.page.get_by_label("Theme").select_option("dark")
    assert first_cell() != light
    expect(tab.main.locator(".shade-5")).to_have_css("background-color", first_cell())


def test_the_chart_reads_out_its_samples(replica, tab):
    eventually(lambda: len(answer(replica, "fairlead/history/root")["times"]) > 2)
    tab.open(replica, "queues?open=queue:root.ci")
    chart = tab.panel.locator("usage-chart")
    expect(chart.locator(".key")).to_have_text(
        ["Used 5 cores", re.compile("Pending [34] cores"), "Guaranteed 4 cores", "Max 5 cores"]
    )
    latest = chart.locator(".when").inner_text()
    chart.focus()
    tab.press("Home")
    expect(chart.locator(".when")).to_have_text(
        f"at {chart.locator('.times *').first.inner_text()}"
    )
    expect(chart.locator(".when")).not_to_have_text(latest)


def test_an_update_keeps_focus_selection_and_scroll(scene, replica, tab):
    tab.page.set_viewport_size({"width": 1200, "height": 300})
    tab.open(replica, "queues?sort=pending")
    order = tab.main.locator("tbody a")
    expect(order.last).to_have_text("serving")
    tab.press(*"jjjjj")
    expect(order.last).to_be_focused()
    order.last.evaluate("link => getSelection().selectAllChildren(link)")
    scene.pod("huge", 100, queue="root.serving")
    expect(order.nth(1)).to_have_text("serving")
    expect(order.nth(1)).to_be_focused()
    assert tab.page.evaluate("String(getSelection())") == "serving"

    tab.go("config")
    source = tab.main.locator(".source")
    source.evaluate("source => { source.scrollTop = 200; scrollTo(0, 90); }")
    with tab.page.expect_request_finished(lambda request: request.url.endswith("/config")):
        tab.press("r")
    tab.settle()
    assert source.evaluate("source => [source.scrollTop, scrollY]") == [200, 90]
    scene.delete("huge")


def test_a_refused_config_shows_everywhere_until_it_is_mended(scene, replica, tab):
    tab.open(replica, "nodes")
    scene.configure(queue_file().replace("name: ci", f"name: {json.dumps(MARKUP)}"))
    expect(tab.banners).to_contain_text("The latest config was refused")
    tab.banners.get_by_role("link").click()
    expect(tab.main.locator("pre.problem")).to_contain_text("<img src=x")
    expect(tab.main.locator("ul.problem")).to_contain_text("'no.such.property' is unknown")
    assert tab.main.locator(".source").text_content() == queue_file()
    scene.configure(queue_file())
    expect(tab.banners).to_be_empty()


def test_every_view_fits_a_phone_behind_a_path_prefix(replica, tab):
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.page.route(
        "**/behind/proxy/**",
        lambda route: route.continue_(url=route.request.url.replace("/behind/proxy", "")),
    )
    tab.open(replica, prefix="/behind/proxy")
    for place in (*VIEWS, *(f"apps?open={panel}" for panel in PANELS)):
        tab.go(place)
        expect(tab.page.locator("#content h2:visible").first).to_be_in_viewport()
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 360, place


def test_the_theme_follows_the_system_until_it_is_chosen(replica, tab):
    body, light, dark = tab.page.locator("body"), "rgb(244, 246, 249)", "rgb(14, 18, 24)"
    tab.open(replica)
    expect(body).to_have_css("background-color", light)
    tab.page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    tab.page.get_by_label("Theme").select_option("light")
    tab.page.reload()
    expect(body).to_have_css("background-color", light)
