"""Merges the ConfigMaps into one config, or says why they do not make one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scheduler.config.configmap import read_keys
from scheduler.config.loader import load_queue_file
from scheduler.config.problems import Problem
from scheduler.config.schema import QueueFile
from scheduler.config.settings import SETTING_KEYS, Settings, read_settings
from scheduler.kube.schema import ConfigMapJson
from scheduler.kube.state import StoredConfig

_ERRORS_IN_A_MESSAGE = 5


class ConfigError(Exception):
    def __init__(self, configmap: str, problems: Sequence[Problem | str]) -> None:
        more = len(problems) - _ERRORS_IN_A_MESSAGE
        text = " | ".join(map(str, problems[:_ERRORS_IN_A_MESSAGE]))
        rest = f" | {more} more, which `fairlead validate` lists" if more > 0 else ""
        super().__init__(f"ConfigMap {configmap}: {text}{rest}")
        self.configmap = configmap


@dataclass(frozen=True)
class Config:
    stored: StoredConfig
    file: QueueFile
    settings: Settings
    warnings: tuple[Problem, ...]


def merge(
    names: Sequence[str], configmaps: Mapping[str, ConfigMapJson], in_force: StoredConfig | None
) -> tuple[StoredConfig, tuple[str, ...]]:
    """The text of the config, and the keys that go unused. Later names override earlier ones."""
    layers: dict[str, dict[str, str]] = {}
    for name in filter(configmaps.__contains__, names):
        layers[name], problems = read_keys(configmaps[name].data, configmaps[name].binary_data)
        if problems:
            raise ConfigError(name, problems)
    keys = {key: value for layer in layers.values() for key, value in layer.items()}
    read = read_settings(keys)
    if read.settings is None:
        culprit = [name for name, layer in layers.items() if read.errors[0].path in layer][-1]
        raise ConfigError(culprit, read.errors)

    key = read.settings.queue_key
    if in_force and in_force.source:
        # A slip with kubectl must not lift every quota.
        start = names.index(in_force.source) if in_force.source in names else 0
        if not any(key in layers.get(name, ()) for name in names[start:]):
            problem = f"{key} is gone. To return to the default, set it to an empty string."
            raise ConfigError(in_force.source, [problem])
    source = next((name for name in reversed(layers) if layers[name].get(key, "").strip()), "")
    settings = {key: keys[key] for key in SETTING_KEYS if key in keys}
    unused = (*read.unused, *(k for k in keys if k.endswith(".yaml") and k != key))
    return StoredConfig(layers[source][key] if source else "", source, settings), unused


def load(stored: StoredConfig) -> Config:
    loaded, read = load_queue_file(stored.queues), read_settings(stored.settings)
    if loaded.file is None or read.settings is None:
        raise ConfigError(stored.source, (*loaded.errors, *read.errors))
    return Config(stored, loaded.file, read.settings, loaded.warnings)
