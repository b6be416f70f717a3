import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.model.resources import MAX_AMOUNT, format_amount, parse_amount, roundest_between

repeatable = settings(derandomize=True, database=None, deadline=None)
amounts = st.integers(0, MAX_AMOUNT)


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "2", 2000),
        ("cpu", "250m", 250),
        ("cpu", ".5", 500),
        ("cpu", "1n", 1),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "9G", 9 * 10**9),
        ("memory", "1e3", 1000),
        ("memory", "1E", 10**18),
        ("memory", "1500m", 2),
        ("memory", "9007199254740993", 2**53 + 1),
        ("pods", " +0 ", 0),
    ],
)
def test_quantities_are_exact_and_round_up(resource, text, amount):
    assert parse_amount(resource, text) == amount


@pytest.mark.parametrize("text", ["", "-1", "1K", "1gi", "1/2", "nan", "8Ei", "1e999", "9" * 99])
def test_bad_quantities_are_refused(text):
    with pytest.raises(ValueError, match=r"not a quantity|negative|too large"):
        parse_amount("memory", text)


@repeatable
@given(st.sampled_from(["cpu", "pods", "nvidia.com/gpu"]), amounts)
def test_counts_and_cores_round_trip(resource, amount):
    assert parse_amount(resource, format_amount(resource, amount)) == amount


@repeatable
@given(st.integers(0, 99_999), st.sampled_from(["", "k", "Ki", "M", "Mi", "G", "Gi", "T", "Ti"]))
def test_memory_as_people_write_it_round_trips(number, unit):
    amount = parse_amount("memory", f"{number}{unit}")
    assert parse_amount("memory", format_amount("memory", amount)) == amount


@repeatable
@given(st.integers(0, 2**62))
def test_any_memory_is_shown_within_a_hundredth(amount):
    shown = parse_amount("memory", format_amount("memory", amount))
    assert shown == pytest.approx(amount, rel=0.01)


@repeatable
@given(st.integers(-50, 500), st.integers(1, 500))
def test_the_roundest_amount_is_short_too_and_has_the_most_zeros(left, gap):
    asked = max(0, left) + gap
    between = range(max(0, left) + 1, asked + 1)
    assert roundest_between(left, asked) == max(between, key=lambda amount: amount & -amount)
