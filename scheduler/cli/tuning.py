"""Interpreter settings for a long-lived process with a large heap and two busy threads."""

import gc
import os
import sys
import threading
import time

_SHORTEST_REST_SECONDS = 30
_REST_PER_WORK = 1000


def prepare_for_imports() -> None:
    """Saves a third of the CPU time that starting takes. `tune_interpreter` must follow."""
    gc.disable()
    # numpy would start a spinning thread for each core, for linear algebra that we never do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def tune_interpreter() -> None:
    # Nearly all our garbage is freed by reference counts, so frequent collections find nothing.
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    gc.enable()
    threading.Thread(target=_collect_now_and_then, name="collector", daemon=True).start()
    # The event loop gives up the GIL at each system call, and waits this long to get it back.
    sys.setswitchinterval(0.001)


def _collect_now_and_then() -> None:
    """A quiet process would take hours to reach the threshold, and grow meanwhile."""
    took = 0.0
    while True:
        time.sleep(max(_SHORTEST_REST_SECONDS, took * _REST_PER_WORK))
        started = time.thread_time()
        gc.collect()
        took = time.thread_time() - started
