import pytest

from tests.cluster.world import World


@pytest.fixture
def world(plane):
    world = World(plane)
    yield world
    crashed = [
        each for each in world.replicas if not each.has_ended and each.process.poll() is not None
    ]
    world.close()
    for number, replica in enumerate(world.replicas):
        print(f"Log of scheduler {number}:", *replica.logged()[-60:], sep="\n")
    assert not crashed
    assert not any(replica.logged("Traceback") for replica in world.replicas)


@pytest.fixture
def proxy(world):
    return world.proxy()
