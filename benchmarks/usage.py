"""The CPU time and memory of a process and its descendants, seen from outside."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import psutil

SAMPLE_SECONDS = 0.25
PATIENCE_SECONDS = 180


class Usage:
    """Samples resident memory for as long as its `with` block lasts."""

    def __init__(self, pid: int) -> None:
        self.peak_bytes = 0
        self._root = psutil.Process(pid)
        self._stopped = threading.Event()
        self._sampler = threading.Thread(target=self._sample_memory)

    def __enter__(self) -> Self:
        self._sampler.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._sampler.join()

    def cpu_seconds(self) -> float:
        return sum(
            times.user + times.system + times.children_user + times.children_system
            for times in (process.cpu_times() for process in self._family())
        )

    def resident_bytes(self) -> int:
        return sum(process.memory_info().rss for process in self._family())

    def wait_until_quiet(self, window: float = 1, cores: float = 0.03) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            before = self.cpu_seconds()
            time.sleep(window)
            if self.cpu_seconds() - before <= cores * window:
                return
        raise TimeoutError(f"still busy after {PATIENCE_SECONDS} s with nothing to do")

    def _family(self) -> list[psutil.Process]:
        return [self._root, *self._root.children(recursive=True)]

    def _sample_memory(self) -> None:
        while not self._stopped.wait(SAMPLE_SECONDS):
            with suppress(psutil.NoSuchProcess):
                self.peak_bytes = max(self.peak_bytes, self.resident_bytes())


@contextmanager
def memory_guard(reserve_gib: float) -> Iterator[None]:
    """Ends the program, with its usual clean-up, before the machine runs out of memory."""

    def check(*_: object) -> None:
        if (left := psutil.virtual_memory().available / 2**30) < reserve_gib:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise SystemExit(
                f"Stopped with {left:.1f} GiB of memory left, under the reserve of "
                f"{reserve_gib:g} GiB. Use fewer pods."
            )

    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, SAMPLE_SECONDS, SAMPLE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
