"""Interpreter settings for a long-lived process with a large heap and two busy threads."""

import gc
import os
import sys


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
    # The event loop gives up the GIL at each system call, and waits this long to get it back.
    sys.setswitchinterval(0.001)
