"""Importing a module registers its routes."""

from scheduler.web import openapi
from scheduler.web.api import (
    apps,
    config,
    debug,
    events,
    nodes,
    partition,
    queues,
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
    "nodes",
    "openapi",
    "partition",
    "queues",
    "status",
    "usage",
    "waiting",
    "why",
]
