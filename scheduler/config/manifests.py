"""The Kubernetes objects in a YAML document."""

import unicodedata
from collections.abc import Iterator

from scheduler.config.document import Document, YamlMapping
from scheduler.config.problems import Problem, closest, describe

NAMESPACE_KEYS = "yunikorn.apache.org/namespace."

_LISTS = ("List", "ConfigMapList", "NamespaceList")
# An object that has the key is worth a look if its kind is nearly one of these.
_KINDS_BY_KEY = {"data": ("ConfigMap",), "binaryData": ("ConfigMap",), "items": _LISTS}


def is_manifest(document: Document) -> bool:
    keys = document.value if isinstance(document.value, dict) else {}
    return "kind" in keys or (
        "partitions" not in keys and not keys.keys().isdisjoint(_KINDS_BY_KEY)
    )


def kind_of(document: Document) -> object:
    return document.find(("kind",))[0]


def objects_in(document: Document) -> Iterator[Document]:
    kind, (items, _) = kind_of(document), document.find(("items",))
    if kind not in _LISTS or not isinstance(items, list):
        yield document
        return
    for index in range(len(items)):
        item = Document(*document.find(("items", index)))
        if kind != "List" and isinstance(item.value, YamlMapping):
            # The API server leaves the kind out of the items of a typed list.
            item.value["kind"] = str(kind).removesuffix("List")
            item.value.lines["kind"] = item.line
        yield from objects_in(item)


def wrong_kind(document: Document) -> Problem | None:
    """Such an object would be skipped as another program's, and the file called valid."""
    keys = document.value if isinstance(document.value, dict) else {}
    expected = next((kinds for key, kinds in _KINDS_BY_KEY.items() if key in keys), None)
    annotations, _ = document.find(("metadata", "annotations"))
    if isinstance(annotations, dict) and any(key.startswith(NAMESPACE_KEYS) for key in annotations):
        expected = expected or ("Namespace",)
    kind, line = document.find(("kind",))
    if expected is None or kind in expected:
        return None
    if not isinstance(kind, str):
        if slip := next((key for key in keys if key != "kind" and closest(key, ("kind",))), None):
            return Problem(document.find((slip,))[1], slip, "unknown key", "Did you mean 'kind'?")
        return Problem(line, "kind", "the object has no kind", f"Write `kind: {expected[0]}`.")
    if match := closest(unicodedata.normalize("NFKC", kind).strip(), expected, cutoff=0.85):
        message = f"{describe(kind)} is not a kind that Kubernetes has"
        return Problem(line, "kind", message, f"Did you mean {match!r}?")
    return None
