"""A dry run: logs each of the engine's decisions instead of carrying it out.

A pod that would be bound stays charged to its node until the watch shows where it really runs.
"""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from scheduler.engine.thread import EngineThread
from scheduler.engine.views import Charge, charges
from scheduler.model import effects as fx
from scheduler.model import events as ev
from scheduler.model.objects import Pod
from scheduler.model.resources import CPU, format_amount

logger = logging.getLogger(__name__)

_LINES_AT_ONCE = 500


class _Decision(NamedTuple):
    pod: Pod
    # One word, for JSON logs.
    verdict: str
    text: str


class Shadow:
    def __init__(
        self,
        engine: EngineThread,
        post: Callable[[ev.Event], None],
        read: Callable[[fx.CountSucceeded | fx.ReadJob], None],
    ) -> None:
        self._read = read
        self._engine = engine
        self._post = post
        self._decisions: asyncio.Queue[_Decision] = asyncio.Queue()
        self._running: set[str] = set()
        self._evicted: set[str] = set()
        self._view_is_complete = asyncio.Event()

    def post(self, event: ev.Event) -> None:
        """Passes every event on to the engine."""
        self._post(event)
        match event:
            case ev.PodSeen(pod) if pod.node and pod.claim and pod.uid not in self._running:
                self._running.add(pod.uid)
                self._note(pod, "running", f"runs on node {pod.node}.")
            case ev.PodGone(uid):
                self._running.discard(uid)
                self._evicted.discard(uid)
            case ev.ViewChanged(True):
                # After the inbox has handed the event over.
                asyncio.get_running_loop().call_soon(self._view_is_complete.set)

    def carry_out(self, effect: fx.Effect) -> None:
        match effect:
            case fx.Bind(pod, node):
                self._note(pod, "bind", f"would be bound to node {node}.")
                self._post(ev.BindAnswered(pod.uid))
            case fx.Report(pod, refusal):
                self._note(pod, "wait", f"would wait ({refusal.why}). {refusal.message}")
            case fx.Evict(victims):
                for victim in victims:
                    # It stays, so the engine may ask again.
                    if victim.pod.uid not in self._evicted:
                        self._evicted.add(victim.pod.uid)
                        self._note(victim.pod, "evict", f"would be evicted. {victim.note}")
            case fx.Fail(pod, message):
                self._note(pod, "fail", f"would be marked Failed. {message}")
            case fx.CountSucceeded() | fx.ReadJob():
                self._read(effect)

    async def run(self) -> None:
        # The engine admits no pod before that.
        await self._view_is_complete.wait()
        while True:
            batch = [await self._decisions.get()]
            # News of a running pod reaches the engine with a short delay.
            await asyncio.sleep(0.05)
            while len(batch) < _LINES_AT_ONCE and not self._decisions.empty():
                batch.append(self._decisions.get_nowait())
            question = partial(charges, uids=[each.pod.uid for each in batch])
            found = await asyncio.wrap_future(self._engine.ask(question))
            for decision in batch:
                _log(decision, found.get(decision.pod.uid))

    def _note(self, pod: Pod, verdict: str, text: str) -> None:
        self._decisions.put_nowait(_Decision(pod, verdict, text))


def _log(decision: _Decision, charge: Charge | None) -> None:
    name = f"{decision.pod.namespace}/{decision.pod.name}"
    text, fields = f"{name} {decision.text}", {"pod": name, "decision": decision.verdict}
    if charge:
        queue, app, user = charge.record.queue, charge.record.app, charge.record.identity.user
        fields |= {"queue": queue, "app": app, "user": user, "usage": _usage(charge)}
        text += f" App {app} of user {user} is in queue {queue}, which uses {fields['usage']}."
    logger.info("%s", text, extra=fields)


def _usage(charge: Charge) -> str:
    def of(name: str) -> str:
        limit = f" of {format_amount(name, charge.max[name])}" if name in charge.max else ""
        return f"{format_amount(name, charge.used.get(name, 0))}{limit} {name}"

    return ", ".join(map(of, sorted({CPU, *charge.used, *charge.max})))
