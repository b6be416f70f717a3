"""Which context is meant. The `kubernetes` package is slow to import, and lets the last file
choose the context where kubectl takes the first."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from scheduler.cli.client.errors import CommandError, NoLease, cause_of
from scheduler.cli.client.target import Target

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str
    files: list[Path]


def current_context(target: Target) -> Context | None:
    files = read_files(target.kubeconfig)
    chosen = (file.get("current-context") for file in files.values())
    if not (name := target.context or next(filter(None, chosen), None)):
        return None
    if (found := contexts_in(files).get(name)) is None:
        raise (CommandError if target.context else NoLease)(
            f"The kubeconfig has no context {name}."
        )
    return Context(name, str(found.get("namespace") or "default"), list(files))


def default_namespace(target: Target) -> str:
    try:
        context = current_context(target)
    except NoLease:
        return "default"
    if context:
        return context.namespace
    return _OWN_NAMESPACE.read_text().strip() if is_in_a_pod() else "default"


def is_in_a_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and _OWN_NAMESPACE.exists()


def contexts_in(files: dict[Path, Any]) -> dict[str, dict[str, Any]]:
    contexts: dict[str, dict[str, Any]] = {}
    for path, file in files.items():
        try:
            for each in file.get("contexts") or ():
                contexts.setdefault(each["name"], dict(each["context"]))
        except (KeyError, TypeError, ValueError):
            raise NoLease(f"The contexts in {path} are malformed.") from None
    return contexts


def read_files(given: Path | None) -> dict[Path, Any]:
    listed = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    usual = (Path(os.path.expanduser(each)) for each in listed if each)
    paths = [given] if given else filter(os.path.exists, usual)
    failure = CommandError if given else NoLease
    files = {}
    for path in paths:
        try:
            content = yaml.load(path.read_bytes(), yaml.CSafeLoader)
        except OSError as error:
            raise failure(f"Cannot read {path}: {cause_of(error)}.") from None
        except (yaml.YAMLError, ValueError):
            # The parser's message may quote a credential.
            raise failure(f"{path} is not valid YAML.") from None
        if isinstance(content, dict):
            files[path] = content
        elif content is not None or given:
            raise failure(f"{path} is not a kubeconfig.")
    return files
