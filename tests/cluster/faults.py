"""Cases that mostly wait, each with a scheduler and a node of its own, run side by side."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.cluster.waiting import eventually, stays
from tests.cluster.world import NODES, World

# A start takes much CPU, and many at once would starve the schedulers that already run.
_STARTING = threading.Lock()


class Site(World):
    """Its 4-core node runs the 3-core pod "old", and the 4-core pod "big" waits."""

    def __init__(self, plane):
        super().__init__(plane)
        self.link = self.proxy()
        self.node(self.work, 4)

    def manifest(self, *arguments, **fields):
        own = {"scheduler": self.work, "nodeSelector": {"kubernetes.io/hostname": self.work}}
        return super().manifest(*arguments, **(own | fields))

    def launch(self, *flags, **options):
        with _STARTING:
            replica = super().launch(f"--scheduler-name={self.work}", *flags, **options)
            eventually(lambda: replica.probe("/healthz"))
        return replica

    def open(self, account=None, **options):
        route = {"kubeconfig": account.kubeconfig(self.link)} if account else {"proxy": self.link}
        self.replica = self.launch(**route, **options)
        self.pod("old", 3)
        self.binds("old")
        self.pod("big", 4)
        self.waits("big", "Unschedulable")
        eventually(self.link.is_watching)
        return self.replica

    def change(self):
        """A watch of pods or one of nodes is enough to learn that "big" fits."""
        self.api.patch(f"{NODES}/{self.work}/status", {"status": {"allocatable": {"cpu": "8"}}})
        self.delete("old")
        self.pod("new", 4)
        self.pod("huge", 9)

    def halts(self, kind, cause):
        """Wait until the scheduler calls this kind stale."""
        replica = self.replica

        def complaint():
            text = replica.get("/readyz").data.decode()
            lines = text.splitlines()
            return any(line.startswith(f"{kind}: ") and cause in line for line in lines) or text

        eventually(lambda: [complaint()], [True])
        assert (replica.probe("/readyz"), replica.probe("/healthz")) == (503, 200)
        assert (replica.metric("synced"), replica.metric("view_stale", kind=kind)) == (0, 1)

    def ignores_a_change(self):
        writes = self.link.seen("bind", "eviction")
        self.change()
        stays(lambda: self.link.seen("bind", "eviction"), writes, seconds=1.5)

    def recovers(self, warnings_allowed=6):
        eventually(self.states, {"big": "bound", "new": "bound", "huge": "Unschedulable"})
        self.replica.wait_until_ready()
        assert (self.replica.metric("synced"), self.replica.metric("view_stale")) == (1, 0)
        self.replica.wait_for_cores(8)
        self.replica.wait_for("queue_pending", 9, queue="root", resource="cpu")
        self.replica.wait_for("binds_in_flight", 0)
        assert len(warnings(self.replica)) <= warnings_allowed
        assert not self.replica.logged("Traceback")


def warnings(replica):
    return replica.logged(" WARNING ") + replica.logged(" ERROR ")


@contextmanager
def side_by_side(plane, cases):
    """Gives the function that waits for one case, and raises what it raised."""
    sites = {case: Site(plane) for case in cases}

    def outcome(case):
        try:
            runs[case].result()
        finally:
            for replica in sites[case].replicas:
                print("Log of a scheduler:", *replica.logged()[-60:], sep="\n")

    with ThreadPoolExecutor(len(cases)) as threads:
        runs = {case: threads.submit(case, site) for case, site in sites.items()}
        yield outcome
    for site in sites.values():
        site.close()
