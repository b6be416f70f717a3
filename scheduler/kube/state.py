"""The ConfigMap in which Fairlead keeps what pods and nodes cannot tell."""

import base64
import gzip

import msgspec

from scheduler.config.configmap import read_keys
from scheduler.kube.schema import ConfigMapJson

NAME = "fairlead-state"
FORMAT_VERSION = "1"
_VERSION_KEY = "version"
_LAST_GOOD_KEY = "last-good-config.json"
HISTORY_KEY = "usage-history.json.gz"
# A ConfigMap holds 1 MiB, which is more than this much base64.
MAX_LENGTH = 1_300_000


class StoredConfig(msgspec.Struct, frozen=True):
    queues: str
    # The ConfigMap that supplied `queues`, or "" for the built-in default.
    source: str
    settings: dict[str, str]


def is_ours_to_write(state: ConfigMapJson) -> bool:
    """A format from a later release is left alone."""
    return state.data.get(_VERSION_KEY, FORMAT_VERSION) == FORMAT_VERSION


def read_state(state: ConfigMapJson) -> StoredConfig:
    """Raises ValueError with a message for users."""
    if not is_ours_to_write(state):
        raise ValueError(f"it has format {state.data[_VERSION_KEY]!r}, not {FORMAT_VERSION}")
    keys, problems = read_keys(state.data, without_history(state))
    if problems:
        raise ValueError(str(problems[0]))
    try:
        return msgspec.json.decode(keys.get(_LAST_GOOD_KEY, ""), type=StoredConfig)
    except msgspec.DecodeError as error:
        raise ValueError(f"{_LAST_GOOD_KEY}: {error}") from None


def without_history(state: ConfigMapJson) -> dict[str, str]:
    return {key: packed for key, packed in state.binary_data.items() if key != HISTORY_KEY}


def pack(value: msgspec.Struct) -> str:
    return base64.b64encode(gzip.compress(msgspec.json.encode(value), mtime=0)).decode()


def config_keys(stored: StoredConfig) -> dict[str, str]:
    return {f"{_LAST_GOOD_KEY}.gz": pack(stored)}


def state_manifest(
    binary_data: dict[str, str], owners: list[dict[str, str]], version: str
) -> dict[str, object]:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": NAME, "ownerReferences": owners, "resourceVersion": version},
        "data": {_VERSION_KEY: FORMAT_VERSION},
        "binaryData": binary_data,
    }
