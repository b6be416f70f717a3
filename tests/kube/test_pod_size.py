import pytest

from scheduler.model.resources import MAX_AMOUNT
from tests.kube.pods import pod, size

GI = 2**30
HUGE = "hugepages-2Mi"


def box(cpu=None, name="main", **requests):
    requests = requests | ({} if cpu is None else {"cpu": str(cpu)})
    return {"name": name, "resources": {"requests": requests}}


def sidecar(cpu, name="sidecar"):
    return box(cpu, name) | {"restartPolicy": "Always"}


def case(name, containers, expected, init=(), **spec):
    body = pod(containers=containers, initContainers=list(init), **spec)
    return pytest.param(body, expected, id=name)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        case("no requests", [{"name": "main"}], {}),
        case("zero is no request", [box(0, memory="0")], {}),
        case("containers add up", [box(1, memory="1Gi"), box("250m")], {"cpu": 1250, "memory": GI}),
        case("limits play no part", [{"name": "main", "resources": {"limits": {"cpu": "4"}}}], {}),
        case("ephemeral containers play no part", [box()], {}, ephemeralContainers=[box(4)]),
        case("a smaller init container", [box(2)], {"cpu": 2000}, [box(1)]),
        case("the largest init container", [box(1)], {"cpu": 3000}, [box(3), box(2)]),
        case(
            "each resource has its own peak",
            [box(2, memory="1Gi")],
            {"cpu": 2000, "memory": 2 * GI, "example.com/fpga": 1},
            [box(1, memory="2Gi"), box(**{"example.com/fpga": "1"})],
        ),
        case("sidecars run beside containers", [box(1)], {"cpu": 4000}, [sidecar(1), sidecar(2)]),
        case("a sidecar before an init container", [box(1)], {"cpu": 5000}, [sidecar(1), box(4)]),
        case("a sidecar after an init container", [box(1)], {"cpu": 4000}, [box(4), sidecar(1)]),
        case(
            "overhead is added to the peak",
            [box(1)],
            {"cpu": 2100},
            [box(2)],
            overhead={"cpu": "100m"},
        ),
        case("overhead alone", [box()], {"memory": GI}, overhead={"memory": "1Gi"}),
        case(
            "pod-level requests replace only what they name",
            [box(1, memory="1Gi")],
            {"cpu": 4000, "memory": GI, HUGE: 2**22},
            [box(2)],
            resources={"requests": {"cpu": "4", HUGE: "4Mi"}},
        ),
        case(
            "pod-level requests cannot name other resources",
            [box(**{"ephemeral-storage": "1Gi"})],
            {"ephemeral-storage": GI},
            resources={"requests": {"ephemeral-storage": "9Gi"}},
        ),
        case(
            "overhead is added to pod-level requests",
            [box(1)],
            {"cpu": 4100},
            resources={"requests": {"cpu": "4"}},
            overhead={"cpu": "100m"},
        ),
        case("cpu rounds up", [box("1001u")], {"cpu": 2}),
        case("bytes round up once a pod", [box(memory="400m")] * 3, {"memory": 2}),
        case("decimals add exactly", [box("0.1"), box("0.2")], {"cpu": 300}),
        case("exponents", [box("1e-1", memory="1E3")], {"cpu": 100, "memory": 1000}),
        case("beyond a float", [box(memory=str(2**53 + 1))], {"memory": 2**53 + 1}),
        case("a sum beyond 64 bits", [box(memory="7Ei")] * 2, {"memory": MAX_AMOUNT}),
        case("beyond all measure", [box("1e2000")], {"cpu": MAX_AMOUNT}),
    ],
)
def test_size_from_the_spec(body, expected):
    assert size(body) == {"pods": 1, **expected}


def status_of(name, actual, allocated):
    return {**box(actual, name), "allocatedResources": {"cpu": str(allocated)}}


@pytest.mark.parametrize(
    ("spec", "actual", "allocated", "pending", "cores"),
    [
        pytest.param(2, 2, 2, None, 2, id="at rest"),
        pytest.param(4, 2, 2, None, 4, id="growth counts at once"),
        pytest.param(4, 2, 2, "Deferred", 4, id="deferred growth"),
        pytest.param(4, 2, 2, "Infeasible", 2, id="infeasible growth"),
        pytest.param(1, 2, 1, None, 2, id="shrinking counts once it is done"),
        pytest.param(1, 2, 3, None, 3, id="shrinking during growth"),
    ],
)
@pytest.mark.parametrize("is_sidecar", [False, True], ids=["container", "sidecar"])
def test_size_during_a_resize(spec, actual, allocated, pending, cores, is_sidecar):
    conditions = [{"type": "PodResizePending", "reason": pending}] if pending else []
    statuses = [status_of("stranger", 9, 9), status_of("resized", actual, allocated)]
    if is_sidecar:
        status = {"conditions": conditions, "initContainerStatuses": statuses}
        body = pod(status=status, initContainers=[sidecar(spec, "resized")])
    else:
        status = {"conditions": conditions, "containerStatuses": statuses}
        body = pod(status=status, containers=[box(spec, "resized")])
    assert size(body)["cpu"] == cores * 1000


def test_a_plain_init_container_counts_by_its_spec():
    status = {"initContainerStatuses": [status_of("init", 9, 9)]}
    assert size(pod(status=status, initContainers=[box(1, "init")]))["cpu"] == 1000


def test_a_status_without_resources_is_passed_over():
    status = {"containerStatuses": [{"name": "main", "allocatedResources": {"cpu": "9"}}]}
    assert size(pod(status=status, containers=[box(1)]))["cpu"] == 1000
