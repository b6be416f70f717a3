"""The one thread that owns the engine. Other threads post events and ask questions."""

import math
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

from scheduler.engine.engine import Engine
from scheduler.model.effects import Effect
from scheduler.model.events import Event

T = TypeVar("T")


class EngineThread:
    def __init__(
        self, clock: Callable[[], float], deliver: Callable[[list[Effect]], object]
    ) -> None:
        """`deliver` is called on the scheduling thread."""
        self._clock = clock
        self._deliver = deliver
        self._engine = Engine()
        self._arrival = threading.Condition(threading.Lock())
        self._events: list[Event] = []
        self._questions: list[tuple[Callable[[Engine], Any], Future[Any]]] = []
        self._stopping = False
        self._busy_since = math.inf
        self._thread = threading.Thread(target=self._run, name="scheduling", daemon=True)
        # Resolves when the thread ends, with the exception if it failed.
        self.ended: Future[None] = Future()

    def start(self) -> None:
        self.ended.set_running_or_notify_cancel()
        self._thread.start()

    def stop(self) -> None:
        with self._arrival:
            self._stopping = True
            self._arrival.notify()

    def post(self, events: Iterable[Event]) -> None:
        with self._arrival:
            self._events += events
            self._arrival.notify()

    def ask(self, question: Callable[[Engine], T]) -> Future[T]:
        """Answered after the events posted before it. The answer must not share mutable state."""
        answer: Future[T] = Future()
        with self._arrival:
            self._questions.append((question, answer))
            self._arrival.notify()
        return answer

    @property
    def inbox_depth(self) -> int:
        return len(self._events)

    @property
    def busy_for(self) -> float:
        """How long the present turn has taken."""
        return max(0.0, self._clock() - self._busy_since)

    def whereabouts(self) -> str:
        return "".join(traceback.format_stack(sys._current_frames()[self._thread.ident or 0]))

    def _run(self) -> None:
        try:
            while not self._stopping:
                self._turn()
        except BaseException as error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)

    def _turn(self) -> None:
        with self._arrival:
            wait = self._engine.next_due - self._clock()
            if wait > 0 and not (self._events or self._questions or self._stopping):
                self._arrival.wait(None if wait == math.inf else wait)
            events, self._events = self._events, []
            questions, self._questions = self._questions, []
        self._busy_since = now = self._clock()
        if effects := self._engine.step(events, now):
            self._deliver(effects)
        for question, answer in questions:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(question(self._engine))
                except Exception as error:
                    answer.set_exception(error)
        self._busy_since = math.inf
