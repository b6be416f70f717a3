"""Finds or installs Chromium, and opens pages that may neither fail nor reach outside."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

from playwright.sync_api import expect, sync_playwright

from scheduler.sandbox.binaries import cache_folder
from tests.cluster.waiting import PATIENCE_SECONDS

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
VIEWS = ("overview", "queues", "waiting", "apps", "users", "nodes", "preemptions", "config")


@cache
def chromium():
    """The path of the system's Chromium, or None for playwright's own."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "browser.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not shutil.which("chromium"):
            for command in _installation():
                subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return shutil.which("chromium")


def _installation():
    # Debian's package brings the libraries that a bare container lacks.
    is_debian = shutil.which("apt-get") and platform.freedesktop_os_release()["ID"] == "debian"
    if is_debian and os.geteuid() == 0:
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        return [[*apt, "update"], [*apt, "install", "--no-install-recommends", "chromium"]]
    return [[sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]]


@contextmanager
def running_browser():
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=FLAGS)
        yield browser
        browser.close()


class Tab:
    """Chromium logs a breach of the Content-Security-Policy as an error, so that is a fault too."""

    def __init__(self, browser, **options):
        self.page = browser.new_page(**{"viewport": {"width": 1440, "height": 900}} | options)
        self.page.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.main, self.panel = self.page.locator("main"), self.page.locator("#panel")
        self.banners = self.page.locator("#banners")
        self.base, self.requests, self.faults = "", [], []
        self.page.on("console", self._on_console)
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("request", self._on_request)

    def _on_console(self, message):
        # A queue has no history until the next sample.
        is_young = "404" in message.text and "/history/" in message.location["url"]
        if message.type == "error" and not is_young:
            self.faults.append(f"{message.text} at {message.location['url']}")

    def _on_request(self, request):
        self.requests.append(request.url.removeprefix(self.base))
        if not request.url.startswith(self.base):
            self.faults.append(f"A request to {request.url}")

    def open(self, replica, place="", prefix=""):
        self.page.goto("about:blank")
        self.base = f"http://127.0.0.1:{replica.port}{prefix}/"
        self.page.goto(f"{self.base}#/{place}")
        self.settle()

    def go(self, place):
        self.page.evaluate(
            """hash => new Promise((done) => {
                addEventListener("hashchange", done, {once: true});
                location.hash === hash ? done() : location.hash = hash;
            })""",
            f"#/{place}",
        )
        self.settle()

    def settle(self):
        expect(self.main).to_have_attribute("aria-busy", "false")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def row(self, name):
        link = self.page.get_by_role("link", name=name, exact=True)
        return self.main.locator("tbody tr").filter(has=link)

    def forgive(self, words):
        """For a failure that the test has caused."""
        assert any(words in fault for fault in self.faults)
        self.faults[:] = [fault for fault in self.faults if words not in fault]
