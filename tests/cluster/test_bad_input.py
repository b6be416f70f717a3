"""What the API server accepts and Fairlead cannot use harms only the object that has it."""

import json

from tests.cluster.gangs import YUNIKORN
from tests.cluster.waiting import eventually
from tests.cluster.world import queue, queue_file, scheduled_condition
from tests.config.saved import SAVED

INVALID = "InvalidAnnotation"


def noted(key, text):
    return {"annotations": {YUNIKORN + key: text}}


def declaring(**fields):
    group = {"name": "w", "minMember": 1, "minResource": {"cpu": "1"}, **fields}
    return noted("task-groups", json.dumps([group]))


def asking(**requests):
    return {"requests": requests}


# Each with the reason that it shows, and words of its message.
BAD = [
    (noted("user.info", "analyst"), INVALID, "user.info must be"),
    (noted("user.info", '{"user": ""}'), INVALID, "the user is empty"),
    (noted("user.info", '{"user": "\\ud800"}'), INVALID, "user.info must be"),
    (noted("user.info", '{"user": "u", "x": ' + "[" * 50_000), INVALID, "user.info must be"),
    (noted("user.info", json.dumps({"user": "u" * 200_000})), INVALID, "65,536 characters"),
    (noted("app-id", "a" * 200_000), INVALID, "2,048 characters"),
    (noted("queue", "root.a b\x1b[2J") | {"queue": None}, "NoQueue", "is not a queue name"),
    (noted("queue", "root" + ".q" * 900) | {"queue": None}, "NoQueue", "32 levels"),
    (noted("task-groups", "{"), INVALID, "task-groups: "),
    (noted("task-groups", '[{"a":' + "[" * 100_000), INVALID, "nested too deeply"),
    (declaring(minMember=10**9), INVALID, "10,000 members"),
    (declaring(minMember="2"), INVALID, "minMember"),
    (declaring(minResource={"cpu": "lots"}), INVALID, "'lots' is not a quantity"),
    (declaring(minResource={"cpu": "-1"}), INVALID, "is negative"),
    (declaring(minResource={"memory": "1e999"}), INVALID, "too large"),
    (declaring(minResource={"cpu": "9" * 100_000}), INVALID, "is not a quantity"),
    (declaring(tolerations=[7]), INVALID, "tolerations"),
    ({"nodeSelector": {f"k{n}": "v" for n in range(5000)}}, "Unsupported", "5,000 node labels"),
    (asking(memory="1e999"), "Unschedulable", "Insufficient memory"),
    (asking(memory="9223372036854775807"), "Unschedulable", "Insufficient memory"),
    (asking(cpu="1e30"), "Unschedulable", "Insufficient cpu"),
]


def test_each_bad_pod_says_why_and_the_good_ones_are_bound(world):
    world.configure(queue_file(queue("q"), rules=[{"name": "provided", "create": True}]))
    world.node(cpu=100)
    broken = world.namespace(annotations={f"{YUNIKORN}namespace.quota": '{"cpu": "lots"}'})

    def create(numbers):
        for n in numbers:
            world.pod(f"bad-{n}", **{"queue": "root.q"} | BAD[n][0])
            world.pod(f"good-{n}", queue="root.q")

    # Half of them come in the first list, and half through the watch.
    create(range(0, len(BAD), 2))
    replica = world.start()
    create(range(1, len(BAD), 2))
    world.pod("unread", namespace=broken, queue="root.new")

    expected = {f"bad-{n}": reason for n, (_, reason, _) in enumerate(BAD)}
    eventually(world.states, expected | {f"good-{n}": "bound" for n in range(len(BAD))})
    pods = world.all_pods()
    for n, (_, _, words) in enumerate(BAD):
        message = scheduled_condition(pods[f"bad-{n}"])["message"]
        assert words in message
        assert len(message) < 1000
        assert message.isprintable()
    assert "'lots' is not a quantity" in world.waits("unread", INVALID, broken)
    eventually(lambda: replica.cores("root.q"), len(BAD))


def test_a_queue_file_may_be_saved_in_any_way(world):
    replica = world.start()

    def caps():
        return [replica.metric("queue_max", queue=f"root.{q}", resource="cpu") for q in "ab"]

    for cores, text in enumerate(SAVED.values(), 1):
        world.configure(text.replace("cpu: 2", f"cpu: {cores}"))
        eventually(caps, [cores, cores])

    # What kubectl makes of a file with a Latin-1 accent.
    world.configure(binaryData={"queues.yaml": "IyDpCg=="})
    (event,) = eventually(lambda: world.events("ConfigRefused", namespace=world.home))
    assert "not UTF-8" in event["note"]
    assert caps() == [len(SAVED)] * 2
