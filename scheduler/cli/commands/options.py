"""The options that several commands share."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def address(text: str, option: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and re.fullmatch("[0-9]{1,5}", port) and int(port) < 2**16):
        raise typer.BadParameter(f"{text!r} is not HOST:PORT", param_hint=option)
    return host.strip("[]"), int(port)


def object_name(text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", text):
        raise typer.BadParameter(f"{text!r} is not a Kubernetes name")
    return text


def object_names(texts: list[str] | None) -> list[str] | None:
    for text in texts or ():
        if "," in text:
            raise typer.BadParameter(f"{text!r} is a list. Repeat the option for each name")
        object_name(text)
    return texts


Kubeconfig = Annotated[
    Path | None,
    typer.Option(help="Default: KUBECONFIG, else the pod's own account, else ~/.kube/config."),
]
Namespace = Annotated[
    str,
    typer.Option(
        "--namespace", "-n", callback=object_name, help="Holds the ConfigMaps and the Lease."
    ),
]
SchedulerNames = Annotated[
    list[str] | None,
    typer.Option(
        callback=object_names,
        help="A schedulerName to answer to. Repeatable.",
        show_default="fairlead",
    ),
]
ConfigMaps = Annotated[
    list[str] | None,
    typer.Option(
        callback=object_names,
        help="A ConfigMap to read. Repeatable; later ones override earlier ones.",
        show_default="fairlead-defaults, fairlead-configs",
    ),
]
DEFAULT_ADDRESS = "127.0.0.1:9080"
DEFAULT_SCHEDULER_NAMES = ("fairlead",)
DEFAULT_CONFIGMAPS = ("fairlead-defaults", "fairlead-configs")
