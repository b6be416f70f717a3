"""Importing a module registers its routes."""

from scheduler.web import openapi
from scheduler.web.api import apps, nodes, queues, status, usage, waiting, why

__all__ = ["apps", "nodes", "openapi", "queues", "status", "usage", "waiting", "why"]
