"""Reduces an object to what scheduling reads, so that a snapshot holds no secrets."""

import json
from functools import cache
from typing import Any

from msgspec import inspect

from scheduler.config.settings import QUEUE_FILE_SUFFIX, SETTING_KEYS
from scheduler.kube import keys, state
from scheduler.simulator.defaults import Body
from scheduler.simulator.kinds import CONFIGMAP, Kind
from scheduler.simulator.reader import DEFAULT_CLASS

_ANNOTATION_PREFIXES = (
    *(key for name, key in vars(keys).items() if name.isupper() and name[0] != "_" and "/" in key),
    *keys.PLACEHOLDER_MARKS,
    DEFAULT_CLASS,
    "kueue.x-k8s.io/podset-",
    "scheduling.k8s.io/group-name",
    "storage.alpha.kubernetes.io/migrated-plugins",
    "volcano.sh/task-spec",
)
_type_of = cache(inspect.type_info)


def redacted(kind: Kind, body: Body) -> Body:
    """The schemas that the scheduler decodes with say which fields stay."""
    kept = _prune(body, _type_of(kind.schema))
    meta = kept["metadata"]
    if annotations := _annotations(meta.pop("annotations", {})):
        meta["annotations"] = annotations
    for condition in kept.get("status", {}).get("conditions", ()):
        condition.pop("message", None)
    if kind is CONFIGMAP and meta["name"] != state.NAME:
        for field in kept.keys() & {"data", "binaryData"}:
            kept[field] = {key: text for key, text in kept[field].items() if _is_config(key)}
    return {"apiVersion": kind.api_version, "kind": kind.name, **kept}


def _is_config(key: str) -> bool:
    key = key.removesuffix(".gz")
    return key in SETTING_KEYS or key.endswith(QUEUE_FILE_SUFFIX)


def _prune(value: Any, form: inspect.Type) -> Any:
    if isinstance(form, inspect.UnionType):
        form = form.types[0]
    if isinstance(form, inspect.StructType) and isinstance(value, dict):
        fields = (each for each in form.fields if each.encode_name in value)
        return {each.encode_name: _prune(value[each.encode_name], each.type) for each in fields}
    if isinstance(form, inspect.CollectionType) and isinstance(value, list):
        return [_prune(each, form.item_type) for each in value]
    return value


def _annotations(annotations: dict[str, str]) -> dict[str, str]:
    kept = {key: text for key, text in annotations.items() if key.startswith(_ANNOTATION_PREFIXES)}
    if keys.TASK_GROUPS in kept:
        kept[keys.TASK_GROUPS] = _task_groups(kept[keys.TASK_GROUPS])
    return kept


def _task_groups(text: str) -> str:
    """Each group has annotations of its own."""
    try:
        groups = json.loads(text or "[]")
        for group in groups:
            for field in group:
                if field.lower() == "annotations":
                    group[field] = _annotations(group[field] or {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        return "unreadable"
    return json.dumps(groups, separators=(",", ":"), ensure_ascii=False) if groups else text
