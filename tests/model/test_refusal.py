import pytest

from scheduler.model.refusal import Why, no_node

CPU, TAINT = "Insufficient cpu", "node(s) had untolerated taint {spot}"


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ({CPU: 3}, {CPU: 9}, True),
        ({CPU: 3}, {CPU: 3, TAINT: 1}, True),
        ({CPU: 3}, {"Insufficient memory": 3}, False),
        ({TAINT: 3}, {TAINT: 3, CPU: 1}, False),
        ({}, {CPU: 1}, False),
    ],
)
def test_counts_are_no_part_of_a_cause(before, after, same):
    shown = no_node(3, before, [("cpu", 4000, 1000)])
    current = no_node(9, after, [("cpu", 4000, 2000)])
    assert current.is_shown_by(shown.why, shown.message) == same
    assert not current.is_shown_by(Why.QUEUE_MAX, current.message)
