"""No input makes the reader raise, crash or run away."""

import json
import time
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from scheduler.config.loader import MAX_PROBLEMS, load_queue_file
from scheduler.config.review import review_text
from tests.config.test_from_yunikorn import CASES
from tests.fuzzing import SEEDED, containers

EXAMPLES = [
    path.read_text() for path in sorted(Path(__file__).parents[2].glob("examples/queues/*.yaml"))
]
FILES = st.sampled_from(EXAMPLES) | st.sampled_from([case[0] for case in CASES.values()])
WORDS = st.sampled_from(
    "partitions name queues parent resources max guaranteed vcore cpu memory limits users groups "  # noqa: SIM905
    "maxresources maxapplications properties priority.offset childtemplate submitacl filter type "
    "placementrules value fixed root default true * 0 1 -1 1Gi ( << kind List items data".split()
)
VALUES = st.recursive(
    st.none() | WORDS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def assert_answered(text):
    loaded = load_queue_file(text)
    assert (loaded.file is None) == bool(loaded.errors)
    review = review_text(text, from_yunikorn=True)
    found = (*review.errors, *review.warnings, *review.differences)
    for problem in (*loaded.errors, *loaded.warnings, *found):
        assert problem.hint
        assert str(problem).isprintable()


@SEEDED
@given(FILES, st.data())
def test_any_change_of_structure_is_answered(example, data):
    tree = yaml.load(example, yaml.CSafeLoader)
    for _ in range(data.draw(st.integers(1, 4))):
        holders = list(containers(tree))
        holder = holders[data.draw(st.integers(0, len(holders) - 1))]
        if isinstance(holder, list):
            holder.append(data.draw(VALUES))
        else:
            holder[data.draw(st.sampled_from([*holder, "name"]) | WORDS)] = data.draw(VALUES)
    assert_answered(json.dumps(tree))


@SEEDED
@given(
    FILES,
    st.integers(0, 1200),
    st.integers(0, 20),
    st.text(":-[]{}&*!|>'\"#%<?, \n\ta\\\0\x1b\x85\xa0\ufeff\ré", max_size=6),
)
def test_any_change_of_text_is_answered(example, start, length, inserted):
    start %= len(example)
    assert_answered(example[:start] + inserted + example[start + length :])


def alias_chain(levels, copies):
    links = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * copies}]" for n in range(levels))
    return "\n".join(["a0: &a0 x", *links])


def flat(count, body=""):
    queues = "".join(f"  - {{name: q{n}, {body}}}\n" for n in range(count))
    return f"partitions:\n- queues:\n{queues}"


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda: "[" * 500, "nested more than 128"),
        (lambda: "- " * 1_000_000, "nested more than 128"),
        # Newer versions of libyaml stop this one themselves, in their own words.
        (lambda: "[" * 1_000_000, "nest"),
        (lambda: alias_chain(levels=200, copies=1), "nested more than 128"),
        (lambda: alias_chain(levels=30, copies=9), "more than 1,000,000 values"),
        (lambda: f"a: &a {'x' * 10**6}\nb: [{'*a,' * 100}]", "more than 1,000,000 values"),
        (lambda: "#" * (2**24 + 1), "longer than 16,777,216"),
        (lambda: flat(20_000), "at most 20,000"),
    ],
)
def test_limits_are_enforced(build, said):
    (error,) = load_queue_file(build()).errors
    assert said in error.message


def test_a_tree_of_sixty_levels_loads():
    text = "partitions: [{queues: [" + "{name: q, queues: [" * 60 + "]}" * 61 + "]"
    assert load_queue_file(text).errors == ()


def test_the_list_of_errors_is_bounded():
    errors = load_queue_file(flat(1500, "colour: red")).errors
    assert len(errors) == MAX_PROBLEMS + 1
    assert "only the first 1,000" in errors[-1].message


def test_a_thousand_queues_load_quickly():
    limit = "{users: [analyst, '*'], maxresources: {vcore: 2}}"
    text = flat(1000, f"resources: {{max: {{vcore: 8, memory: 1Gi}}}}, limits: [{limit}]")
    started = time.process_time()
    assert len(load_queue_file(text).file.partition.root.queues) == 1000
    assert time.process_time() - started < 1.5
