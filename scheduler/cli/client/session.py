"""Asks whichever replica leads, and looks again when that one stops answering."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from scheduler.cli.client.errors import CommandError, NoLease, Unavailable
from scheduler.cli.client.link import BASE, Endpoint, Link, at_url
from scheduler.cli.client.target import Target
from scheduler.cli.commands.options import DEFAULT_ADDRESS

if TYPE_CHECKING:
    from scheduler.cli.client.leader import Cluster

T = TypeVar("T")
IN_PARTITION = "/partition/default"


class Page(NamedTuple):
    items: list[Any]
    total: int


class Finder:
    """Shared by threads, each of which has a session of its own."""

    def __init__(self, target: Target, warn: Callable[[str], None]) -> None:
        self._target = target
        self._warn = warn
        self._fixed = at_url(target.server, target) if target.server else None
        self._cluster: Cluster | None = None
        self._turn = threading.Lock()
        self.last: Endpoint | None = None

    def connect(self) -> Link:
        with self._turn:
            link = Link(self._fixed) if self._fixed else self._discover()
            self.last = link.endpoint
            return link

    def _discover(self) -> Link:
        try:
            self._cluster = self._cluster or _open_cluster(self._target)
            if self._cluster:
                return self._cluster.connect_to_leader()
            failure = NoLease("No kubeconfig names a cluster. Give --kubeconfig or --server.")
        except NoLease as error:
            # What was asked of one cluster is never answered by another.
            target = self._target
            if self.last or target.kubeconfig or target.context or target.scheduler_namespace:
                raise
            failure = error
        link = Link(at_url(DEFAULT_ADDRESS))
        try:
            link.status()
        except CommandError:
            link.close()
            raise NoLease(f"{failure} No Fairlead answers on {DEFAULT_ADDRESS} either.") from None
        self._warn(f"{failure} Using the Fairlead on {DEFAULT_ADDRESS}.")
        self._fixed = link.endpoint
        return link


def _open_cluster(target: Target) -> "Cluster | None":
    from scheduler.cli.client.kubeconfig import current_context, is_in_a_pod

    context = current_context(target)
    if not (context or is_in_a_pod()):
        return None
    from scheduler.cli.client.leader import Cluster

    return Cluster(context, target.scheduler_namespace)


class Session:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._link = Link(finder.last) if finder.last else None

    def get(self, path: str, **query: object) -> Any:
        return self._get(path, query)[0]

    def page(self, path: str, **query: object) -> Page:
        items, total = self._get(path, query)
        return Page(items, total or len(items))

    def _get(self, path: str, query: dict[str, object]) -> tuple[Any, int | None]:
        given = urlencode({k: v for k, v in query.items() if v}, errors="surrogateescape")
        return self.call(lambda link: link.get(f"{BASE}{path}?{given}"))

    def call(self, request: Callable[[Link], T]) -> T:
        if self._link:
            try:
                return request(self._link)
            except Unavailable:
                self.close()
        self._link = self._finder.connect()
        return request(self._link)

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None
