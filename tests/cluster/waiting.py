"""Waiting for a state, and showing that one lasts."""

import time

# Only a failing test waits this long, so it can be generous to a loaded machine.
PATIENCE_SECONDS = 45


def eventually(read, expected=True):
    """Poll until `read()` equals `expected`, or by default until it is truthy. Returns it."""
    __tracebackhide__ = True
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        found = read()
        if found if expected is True else found == expected:
            return found
        assert time.monotonic() < deadline, f"still {found!r}, not {expected!r}"
        time.sleep(0.03)


def stays(read, expected, seconds=0.4):
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        found = read()
        assert found == expected, f"became {found!r}, not {expected!r}"
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
