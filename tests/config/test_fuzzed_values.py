"""The parsers of single values give a sound value or their documented error, whatever the text."""

import base64
import gzip
import math
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from scheduler.config import names
from scheduler.config.acl import parse_acl
from scheduler.config.configmap import read_keys
from scheduler.config.problems import BadValue
from scheduler.config.settings import SETTING_KEYS, read_settings
from scheduler.config.values import parse_duration
from scheduler.model.resources import MAX_AMOUNT, format_amount, parse_amount
from tests.fuzzing import SEEDED, WORDS, retyped

PACKED = gzip.compress(b"partitions: []\n" * 20, mtime=0)


@SEEDED
@given(st.sampled_from(["cpu", "memory"]), retyped("1.5Gi", "250m", "12e3", ".5", "7Ei"))
def test_quantities(resource, text):
    try:
        amount = parse_amount(resource, text)
    except ValueError as error:
        assert len(str(error)) < 1000
    else:
        assert 0 <= amount <= MAX_AMOUNT
        assert format_amount(resource, amount)


@SEEDED
@given(retyped("2m30s", "1.5h", "0", "10\xb5s"))
def test_durations(text):
    with suppress(BadValue):
        assert 0 <= parse_duration(text) < math.inf


@SEEDED
@given(retyped("a,b c,d", "*", " ops", "a,*"))
def test_acls_admit_only_whom_they_name(text):
    with suppress(BadValue):
        acl = parse_acl(text)
        assert all(name and name in text for name in acl.users | acl.groups)
        assert acl.everybody == ("*" in text.rstrip("\n").split(" "))


@SEEDED
@given(retyped("etl", "ci:runner$", "^(ops|dev)-[a-z]{1,3}\\d+$"), WORDS)
def test_names_and_filters(text, user):
    with suppress(BadValue):
        assert "." not in names.check_queue_name(text)
    with suppress(BadValue):
        assert names.check_identity("user", text).isascii()
    with suppress(BadValue):
        matches = names.matcher(names.check_filter_list("user", (text,)))([user])
        assert names.looks_like_regex(text) or matches == (user == text)


@SEEDED
@given(st.dictionaries(st.sampled_from(SETTING_KEYS) | WORDS, retyped("true", "a,b/c", "5", "")))
def test_settings(data):
    read = read_settings(data)
    assert (read.settings is None) == bool(read.errors)
    assert all(error.path in data and error.hint for error in read.errors)


@SEEDED
@given(st.integers(0, len(PACKED)), st.integers(0, 40), st.binary(max_size=4), st.data())
def test_gzipped_keys(start, length, piece, data):
    encoded = base64.b64encode(PACKED[:start] + piece + PACKED[start + length :]).decode()
    encoded = data.draw(st.just(encoded) | retyped(encoded))
    keys, problems = read_keys({}, {"q.gz": encoded})
    assert [*keys, *(problem.path for problem in problems)] in (["q"], ["q.gz"])
