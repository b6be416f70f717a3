"""Two replicas, and all that goes wrong for them and between them and the API server."""

import random
import signal
import time
from contextlib import suppress

import urllib3

from tests.cluster.proxy import WATCHED, after, fail, half_of_the_reply, lose_reply, lose_request


class Weather:
    """The faults of one replica's link."""

    def __init__(self, link, seed, tally):
        self.link, self._tally = link, tally
        # Requests come in no fixed order, so they must not draw from the run's own dice.
        self._dice = random.Random(seed)
        self._outage_ends = 0.0
        self._releases = {}
        self._rule = link.on(None, self._meddle)

    def _meddle(self, exchange):
        dice = self._dice
        faults = {
            "requests dropped": lose_request,
            "replies dropped": lose_reply,
            "replies cut short": half_of_the_reply(then=lose_request),
            "429s": fail(429, retry_after=1),
            "5xx": fail(dice.choice((500, 502, 503, 504))),
            "delays": after(lambda: time.sleep(dice.uniform(0.05, 1))),
            None: lambda exchange: exchange.forward(),
        }
        (name,) = dice.choices(list(faults), (3, 3, 1, 3, 3, 7, 80))
        if time.monotonic() < self._outage_ends:
            name = "5xx"
        if name:
            self._tally[name] += 1
        faults[name](exchange)

    def act(self, dice):
        now, plural = time.monotonic(), dice.choice(("pods", "pods", "podgroups", *WATCHED))
        for held, at in list(self._releases.items()):
            if at < now:
                self.link.release(held)
                del self._releases[held]
        kinds = ("watches cut", "watches stalled", "watches expired", "outages", None)
        (name,) = dice.choices(kinds, (20, 10, 8, 1, 1000))
        if name == "watches cut":
            self.link.cut(plural)
        elif name == "watches stalled":
            self.link.hold(plural)
            self._releases[plural] = now + dice.choice((1, 2, 3, 5, 25))
        elif name == "watches expired":
            self.link.expire(plural)
        elif name == "outages":
            self._outage_ends = now + dice.uniform(2, 14)
            self.link.cut(*WATCHED)
        if name:
            self._tally[name] += 1

    def clear(self):
        self._rule.lift()
        self.link.release(*self._releases)


class Pair:
    """Restarts what has ended, as a Deployment would."""

    def __init__(self, world, account, dice, tally):
        self._world, self._account, self._dice, self._tally = world, account, dice, tally
        self._links = [world.proxy(), world.proxy()]
        self.replicas = [self._launch(link) for link in self._links]
        for replica in self.replicas:
            replica.wait_until_ready()
        self._weathers = [Weather(link, dice.random(), tally) for link in self._links]
        self.violations = []
        self._blows = []
        self._statuses = {}
        self._wakings = {}
        self._next_blow = time.monotonic() + 4

    def _launch(self, link):
        owner = f"--owner={self._account.name}"
        return self._world.launch(owner, kubeconfig=self._account.kubeconfig(link))

    def act(self):
        for weather in self._weathers:
            weather.act(self._dice)
        if time.monotonic() > self._next_blow:
            if leader := self._leader():
                self._strike(leader)
            self._next_blow = time.monotonic() + self._dice.uniform(3, 9)

    def calm_down(self):
        for weather in self._weathers:
            weather.clear()
        self._wakings = dict.fromkeys(self._wakings, 0)

    def tend(self):
        for replica, at in list(self._wakings.items()):
            if at < time.monotonic():
                replica.process.send_signal(signal.SIGCONT)
                del self._wakings[replica]
        for index, replica in enumerate(self.replicas):
            if (status := replica.process.poll()) is not None:
                replica.has_ended = True
                if status == 1 and replica.logged("Cannot use http"):
                    self._tally["starts that failed"] += 1
                elif status != self._statuses.get(replica):
                    self.violations.append(f"a replica exited with status {status}")
                self.replicas[index] = self._launch(self._links[index])

    def _leader(self):
        for replica in self.replicas:
            with suppress(urllib3.exceptions.HTTPError):
                if replica not in self._wakings | self._statuses and replica.metric("leader"):
                    return replica
        return None

    def _strike(self, leader):
        # A kill leaves the longest time without a leader, so a short run ends with it.
        self._blows = self._blows or [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM]
        blow = self._blows.pop()
        leader.process.send_signal(blow)
        self._tally[blow.name] += 1
        if blow == signal.SIGSTOP:
            self._wakings[leader] = time.monotonic() + self._dice.choice((2, 6, 12, 20))
        else:
            self._statuses[leader] = -blow if blow == signal.SIGKILL else 0
