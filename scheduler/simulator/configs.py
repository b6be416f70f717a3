"""Which config a simulation runs with."""

from collections.abc import Mapping, Sequence

from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured
from scheduler.kube import state
from scheduler.kube.config_layers import Config, ConfigError, load, merge
from scheduler.kube.schema import ConfigMapJson
from scheduler.simulator.errors import InputError


def choose_config(
    names: Sequence[str],
    configmaps: Mapping[str, ConfigMapJson],
    queue_files: Sequence[tuple[str, str]],
    problems: list[str],
) -> Configured:
    """A queue file on its own replaces that of the ConfigMaps, whose settings stay."""
    if len(queue_files) > 1:
        given = " and ".join(name for name, _ in queue_files)
        raise InputError(f"{given} are queue files. Give one, and another with --compare.")
    for name, configmap in configmaps.items():
        if name not in names and Settings().queue_key in configmap.data:
            problems.append(f"ConfigMap {name} is not read. To use it, add --configmap {name}")
    found = _in_force(names, configmaps, problems)
    config = Configured(found.file, found.settings)
    for name, text in queue_files:
        loaded = load_queue_file(text)
        if loaded.file is None:
            raise InputError(f"{name}: {' | '.join(map(str, loaded.errors[:5]))}")
        config = Configured(loaded.file, config.settings)
    return config


def _in_force(
    names: Sequence[str], configmaps: Mapping[str, ConfigMapJson], problems: list[str]
) -> Config:
    last_good = None
    try:
        if state.NAME in configmaps:
            last_good = load(state.read_state(configmaps[state.NAME]))
    except (ValueError, ConfigError) as error:
        problems.append(f"ConfigMap {state.NAME} is left out: {error}")
    try:
        return load(merge(names, configmaps, last_good.stored if last_good else None)[0])
    except ConfigError as error:
        if last_good is None:
            raise InputError(str(error)) from None
        problems.append(f"The last good config applies, as in the cluster. {error}")
        return last_good


def changed_config(
    names: Sequence[str],
    configmaps: Mapping[str, ConfigMapJson],
    changed: Mapping[str, ConfigMapJson],
    queue_files: Sequence[tuple[str, str]],
    current: Configured,
) -> Configured:
    """A change that the scheduler would refuse is an error, with no last good config behind it."""
    for name, configmap in changed.items():
        if name not in names and Settings().queue_key in configmap.data:
            raise InputError(f"ConfigMap {name} is not read. To use it, add --configmap {name}")
    if not changed.keys().isdisjoint(names):
        in_force = _in_force(names, configmaps, []).stored
        try:
            config = load(merge(names, {**configmaps, **changed}, in_force)[0])
        except ConfigError as error:
            raise InputError(str(error)) from None
        current = Configured(config.file, config.settings)
    if queue_files:
        return Configured(choose_config((), {}, queue_files, []).file, current.settings)
    return current
