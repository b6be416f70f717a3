"""Importing a module registers its routes."""

from scheduler.web import openapi
from scheduler.web.api import (
    apps,
    config,
    debug,
    events,
    history,
    nodes,
    partition,
    queues,
    state,
    status,
    usage,
    waiting,
    why,
)

__all__ = [
    "apps",
    "config",
    "debug",
    "events",
    "history",
    "nodes",
    "openapi",
    "partition",
    "queues",
    "state",
    "status",
    "usage",
    "waiting",
    "why",
]
