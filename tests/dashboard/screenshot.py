"""Renews docs/dashboard.png: `python -m tests.dashboard.screenshot`. It takes three minutes."""

import time
from pathlib import Path

from scheduler.sandbox.kubelet import sync_pods
from scheduler.web.samples import EVERY_SECONDS
from tests.dashboard.browser import Tab, running_browser
from tests.dashboard.scene import add_gangs, demo_cluster

PICTURE = Path(__file__).parents[2] / "docs" / "dashboard.png"


def play(world):
    """Jobs end and arrive, so that the chart has something to show."""

    def finish(*jobs):
        for name in world.all_pods():
            if name.rpartition("-")[0] in jobs:
                world.finish(name)

    def submit(job, pods, team, user):
        world.many_pods(job, pods, memory="3Gi", queue=f"root.{team}", app=job, user=user)

    for step in (
        lambda: finish("finetune"),
        lambda: finish("report", "forecast"),
        lambda: submit("ranking", 9, "training", "researcher-1"),
        lambda: submit("rollup", 6, "analytics", "analyst-2"),
        lambda: submit("embeddings", 8, "training", "researcher-2"),
        lambda: add_gangs(world),
        lambda: finish("sweep"),
    ):
        step()
        time.sleep(2 * EVERY_SECONDS)
        sync_pods(world.api)


def main():
    with demo_cluster() as world:
        play(world)
        with running_browser() as browser:
            tab = Tab(browser, viewport={"width": 1280, "height": 600}, device_scale_factor=1.5)
            tab.open(world.replicas[0])
            tab.page.screenshot(path=PICTURE, full_page=True)


if __name__ == "__main__":
    main()
