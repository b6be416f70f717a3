"""Files as people save them, and the slips that cannot be seen."""

import base64
import gzip
import json

import pytest

from scheduler.config.loader import load_queue_file
from scheduler.config.review import review_text
from tests.config.saved import CLEAN, SAVED


def configmap(field, key, text):
    return json.dumps({"kind": "ConfigMap", field: {key: text}})


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_it_means_the_same_as_a_clean_file(text):
    assert load_queue_file(text) == load_queue_file(CLEAN)
    packed = base64.b64encode(gzip.compress(text.encode())).decode()
    for form in (
        text,
        configmap("data", "queues.yaml", text),
        configmap("binaryData", "queues.yaml.gz", packed),
    ):
        review = review_text(form, from_yunikorn=True)
        assert (review.errors, review.warnings, review.subjects) == ([], [], ["3 queues"])
        assert [each.path.rpartition("root.")[2][0] for each in review.differences] == ["a", "b"]


def test_any_no_break_space_is_named_with_its_line():
    text = CLEAN.replace("partitions:", "partitions: ").replace("queues:", "queues: ")
    for at in (index for index, char in enumerate(text) if char == " "):
        (error,) = review_text(f"{text[:at]}\xa0{text[at + 1 :]}").errors
        assert "U+00A0 no-break space" in error.message, repr(text[: at + 1])
        assert error.line == text.count("\n", 0, at) + 1


def test_a_description_may_have_no_break_spaces():
    limit = "[{limit: note:\xa0big\xa0, users: [ops], maxapplications: 1}]"
    assert load_queue_file(f"{CLEAN}            limits: {limit}").errors == ()


@pytest.mark.parametrize(
    ("first_line", "said"),
    [
        ("kind: Configmap", "line 4: kind: 'Configmap' is not a kind"),
        ("kind: ConfgMap", "Did you mean 'ConfigMap'?"),
        ("kind: '\uff23onfigMap '", "Did you mean 'ConfigMap'?"),
        ("Kind: ConfigMap", "line 4: Kind: unknown key. Did you mean 'kind'?"),
        ("apiVersion: v1", "the object has no kind"),
    ],
)
def test_a_misspelt_kind_is_named_even_beside_a_good_object(first_line, said):
    broken = f"{first_line}\ndata: {{queues.yaml: ''}}"
    good = "kind: ConfigMap\nmetadata: {name: fairlead-configs}\n---\n"
    (error,) = review_text(good + broken).errors
    assert said in str(error)
    assert len(review_text(broken).errors) == 1
    assert (
        review_text(f"{good}kind: Secret\ndata: {{a: b}}\n---\nkind: PodList\nitems: []").errors
        == []
    )


def test_a_misspelt_namespace_is_named():
    text = "kind: namespace\nmetadata: {annotations: {yunikorn.apache.org/namespace.quota: x}}"
    (error,) = review_text(text, from_yunikorn=True).errors
    assert error.hint == "Did you mean 'Namespace'?"


def test_a_file_that_kubectl_took_for_binary_is_not_passed_over():
    latin = base64.b64encode(f"# \xe9\n{CLEAN}".encode("latin-1")).decode()
    (error,) = review_text(configmap("binaryData", "queues.yaml", latin)).errors
    assert "not UTF-8" in error.message
