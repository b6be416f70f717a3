"""What the mirrors keep of a list that never ended."""

import msgspec
from prometheus_client import CollectorRegistry

from scheduler.kube.cluster import Cluster
from scheduler.kube.config_source import ConfigSource
from scheduler.kube.gangs.stand_ins import StandInKeeper
from scheduler.kube.reporter import Reporter
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.unbound import Unbound
from tests.kube.pods import pod


def page(*uids):
    bodies = (pod({"uid": uid, "resourceVersion": "1"}) for uid in uids)
    return [msgspec.Raw(msgspec.json.encode(body)) for body in bodies]


def test_a_pod_that_only_an_abandoned_list_showed_is_forgotten():
    unbound, telemetry = Unbound(), Telemetry(CollectorRegistry())
    # The writers never run, so they need no connection.
    reporter = Reporter(None, unbound, telemetry, "test", lambda: False)
    config = ConfigSource(None, reporter, telemetry, "ns", [], [], lambda: False, None)
    stand_ins = StandInKeeper(None, reporter, "fairlead", lambda: False, None)
    cluster = Cluster(
        ["fairlead"], (), unbound, stand_ins, reporter, config, telemetry, lambda event: None, None
    )
    mirrors = {mirror.plural: mirror for mirror in cluster.mirrors}
    pods = mirrors["pods"]

    pods.begin_list()
    pods.add_page(page("deleted", "kept"))
    pods.begin_list()
    pods.add_page(page("kept"))
    # The end of another list must not cost the pods of this one their entries.
    mirrors["nodes"].end_list("2", is_current=True)
    pods.end_list("2", is_current=True)
    assert list(unbound) == ["kept"]
