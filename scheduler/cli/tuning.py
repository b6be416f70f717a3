"""Interpreter settings for a long-lived process with a large heap and two busy threads."""

import gc
import sys


def tune_interpreter() -> None:
    # Nearly all our garbage is freed by reference counts, so frequent collections find nothing.
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    # The event loop gives up the GIL at each system call, and waits this long to get it back.
    sys.setswitchinterval(0.001)
