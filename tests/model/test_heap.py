import random

import pytest

from scheduler.model.heap import Heap


@pytest.mark.parametrize("seed", range(20))
def test_a_heap_agrees_with_a_sorted_list(seed):
    rng, heap, keys = random.Random(seed), Heap(), {}
    # Plain objects have no order, and the keys are few, so ties must not reach the items.
    items = [object() for _ in range(rng.randint(1, 30))]
    for _ in range(1000):
        item = heap.first() if heap and rng.random() < 0.2 else rng.choice(items)
        if rng.random() < 0.6:
            keys[item] = (rng.randrange(3), rng.randrange(5))
            heap.put(item, keys[item])
        else:
            keys.pop(item, None)
            heap.discard(item)
        assert heap.keys() == keys.keys()
        if keys and rng.random() < 0.5:
            assert keys[heap.first()] == sorted(keys.values())[0]


def test_replaced_entries_do_not_pile_up():
    heap = Heap()
    heap.put("first", (0,))
    for key in range(1, 1000):
        heap.put("restless", (key,))
    assert len(heap._entries) <= 4
