"""The ConfigMaps: how they merge, reload and fail."""

import base64
import gzip

import pytest

from tests.cluster.proxy import fail
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import CONFIGS, DEFAULTS, STATE, queue, queue_file

MALFORMED = "partitions: [\n"


def capped(cores):
    return queue_file(queue("q", max=cores))


def cap(replica):
    return replica.metric("queue_max", queue="root.q", resource="cpu")


def wait_for_cap(replica, cores):
    __tracebackhide__ = True
    eventually(lambda: cap(replica), cores)


def packed(data):
    return {"queues.yaml.gz": base64.b64encode(data).decode()}


def test_the_upper_configmap_wins_and_an_empty_file_falls_through(world):
    world.node()
    world.configure(capped(1), name=DEFAULTS)
    replica = world.start()
    assert cap(replica) == 1

    world.configure(capped(2))
    wait_for_cap(replica, 2)
    eventually(lambda: world.events("ConfigLoaded", CONFIGS, world.home))
    world.configure(capped(3), name=DEFAULTS)
    stays(lambda: cap(replica), 2)
    world.configure("")
    wait_for_cap(replica, 3)

    world.configure("", name=DEFAULTS)
    wait_for_cap(replica, None)
    world.pod("p")
    world.binds("p")
    assert (replica.cores(f"root.{world.work}"), replica.metric("config_valid")) == (1, 1)


def test_other_configmaps_can_be_named(world):
    world.configure(capped(1))
    world.configure(capped(2), name="zz-lower")
    world.configure(capped(3), name="aa-upper")
    assert cap(world.start("--configmap=zz-lower", "--configmap=aa-upper")) == 3


def test_a_gzipped_file_beats_a_plain_one(world):
    world.configure(capped(1), binaryData=packed(gzip.compress(capped(2).encode())))
    assert cap(world.start()) == 2


def test_a_broken_config_changes_nothing_and_says_so(world):
    broken = {
        "line 2": {"queues": MALFORMED},
        "lots": {"queues": capped("lots")},
        "queues.yaml.gz": {"queues": capped(9), "binaryData": packed(b"not gzip")},
        "log.level": {"queues": capped(9), "keys": {"log.level": "loud"}},
    }
    world.configure(capped(1))
    world.node()
    replica = world.start()

    def events_with(words):
        return [e for e in world.events("ConfigRefused", CONFIGS, world.home) if words in e["note"]]

    for count, (words, fields) in enumerate(broken.items(), 1):
        uid = world.configure(**fields)["metadata"]["uid"]
        (event,) = eventually(lambda words=words: events_with(words))
        assert (event["type"], event["regarding"]["uid"]) == ("Warning", uid)
        assert words in replica.logged("Config refused")[-1]
        assert replica.metric("config_loads_total", result="refused") == count
        assert (replica.metric("config_valid"), cap(replica)) == (0, 1)
    world.many_pods("p", 2, queue="root.q")
    eventually(world.tally, {"bound": 1, "QueueMax": 1})

    world.configure(capped(1))
    replica.wait_for("config_valid", 1)
    assert len(replica.logged("Config refused")) == len(broken)


def test_a_broken_config_survives_a_restart_harmlessly(world):
    world.configure(capped(4))
    world.node(cpu=16)
    replica = world.start()
    world.wait_until_saved()
    world.configure(MALFORMED)
    replica.wait_for("config_valid", 0)
    replica.stop()

    replica = world.start()
    world.many_pods("p", 6, queue="root.q")
    eventually(world.tally, {"bound": 4, "QueueMax": 2})
    assert replica.logged("Config refused") and replica.metric("config_valid") == 0

    world.configure(capped(6))
    eventually(world.tally, {"bound": 6})


@pytest.mark.parametrize("slip", ["ConfigMap", "key"])
def test_deleting_the_file_lifts_no_quota_even_after_a_restart(world, slip):
    world.configure(capped(9), name=DEFAULTS)
    world.configure(capped(1))
    replica = world.start()
    world.wait_until_saved()
    if slip == "key":
        world.configure(None)
    else:
        world.api.delete(f"{world.configmaps}/{CONFIGS}")
    (event,) = eventually(lambda: world.events("ConfigRefused", CONFIGS, world.home))
    assert "queues.yaml is gone" in event["note"]
    assert (replica.metric("config_valid"), cap(replica)) == (0, 1)

    replica.stop()
    replica = world.start()
    assert (replica.metric("config_valid"), cap(replica)) == (0, 1)
    world.configure("")
    wait_for_cap(replica, 9)


def test_with_no_good_config_nothing_binds_and_pods_say_why(world):
    world.configure(MALFORMED)
    world.node()
    world.pod("p", queue="root.q")
    world.start()
    assert f"ConfigMap {CONFIGS}" in world.waits("p", "NoConfig")

    world.configure(capped(1))
    world.binds("p")


def test_the_stored_config_is_written_again_after_a_failure_or_a_deletion(world, proxy):
    world.configure(capped(1))
    proxy.on("state", fail(500), times=1)
    replica = world.start(proxy=proxy)
    eventually(lambda: replica.logged("Cannot save the config"))
    world.wait_until_saved()

    world.api.delete(f"{world.configmaps}/{STATE}")
    world.wait_until_saved()
    state = f"{world.configmaps}/{STATE}"
    stays(lambda: world.api.get(state), world.api.get(state))
    assert len(proxy.seen("state")) < 10


def test_a_stored_config_of_a_later_format_is_neither_guessed_at_nor_overwritten(world):
    stored = world.configure(name=STATE, keys={"version": "99"})
    world.node()
    world.pod("p", queue="root.q")
    world.start()
    assert STATE in world.waits("p", "NoConfig")

    world.configure(capped(1))
    world.binds("p")
    stays(lambda: world.api.get(f"{world.configmaps}/{STATE}"), stored)


def test_each_unused_key_is_logged_once(world):
    unused = {"kubernetes.qps": "1000", "other.yaml": ""}
    world.configure(capped(1), keys=unused)
    replica = world.start()
    world.configure(capped(2), keys=unused | {"event.requestCapacity": "5"})
    wait_for_cap(replica, 2)
    for key in (*unused, "event.requestCapacity"):
        (line,) = replica.logged(key)
        assert "unused" in line
    assert replica.metric("config_valid") == 1


def test_the_log_level_follows_the_configmap(world):
    def bind(name, keys, cores):
        world.configure(capped(cores), keys=keys)
        wait_for_cap(replica, cores)
        world.pod(name, queue="root.q")
        eventually(lambda: world.events("Scheduled", name))

    world.node()
    replica = world.start()
    bind("loud", {"log.level": "DEBUG"}, 3)
    bind("quiet", {}, 4)
    assert replica.logged(f"{world.work}/loud")
    assert not replica.logged(f"{world.work}/quiet")


def test_the_policy_group_names_the_file_across_layers(world):
    world.configure(name=DEFAULTS, keys={"service.policyGroup": "batch"})
    world.configure(capped(1), keys={"batch.yaml": capped(2)})
    replica = world.start()
    assert cap(replica) == 2

    world.configure(name=DEFAULTS, keys={"service.policyGroup": "typo"})
    replica.wait_for("config_valid", 0)
    assert cap(replica) == 2
    assert "typo.yaml" in replica.logged("Config refused")[0]


def test_without_hot_refresh_edits_wait_for_a_restart(world):
    frozen = {"service.enableConfigHotRefresh": "false"}
    world.configure(capped(1), keys=frozen)
    replica = world.start()
    world.wait_until_saved()
    world.configure(capped(2), keys=frozen)
    stays(lambda: cap(replica), 1)

    replica.stop()
    assert cap(world.start()) == 2


def test_without_hot_refresh_a_config_refused_at_start_can_still_be_mended(world):
    frozen = {"service.enableConfigHotRefresh": "false"}
    world.configure(capped(1), keys=frozen)
    replica = world.start()
    world.wait_until_saved()
    replica.stop()

    world.configure(MALFORMED)
    replica = world.start()
    assert (replica.metric("config_valid"), cap(replica)) == (0, 1)
    world.configure(capped(2))
    wait_for_cap(replica, 2)


def test_a_configured_label_gathers_pods_into_one_app(world):
    keys = {"service.appIdLabels": "run_id"}
    world.configure(queue_file(queue("q", maxapplications=1)), keys=keys)
    world.node()
    for name, run in (("a", "monday"), ("b", "tuesday"), ("c", "monday")):
        world.pod(name, queue="root.q", labels={"run_id": run})
    world.start()
    eventually(world.states, {"a": "bound", "b": "MaxApplications", "c": "bound"})
