"""A process that cleans up after a control plane whose owner has died.

It leads the process group of the plane's children, and its standard input is a pipe from the
owner. The kernel closes that pipe however the owner ends, so one mechanism covers SIGTERM,
SIGHUP and SIGKILL, from any thread, and leaves the owner's signal handlers alone.
"""

import os
import shutil
import signal
import sys
import time


def clean_up_after_owner(directory: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    sys.stdin.buffer.read()

    # A leader cannot leave its group, so a copy steps outside to kill it.
    group = os.getpid()
    if os.fork():
        os.wait()
        return
    os.setsid()
    os.killpg(group, signal.SIGKILL)
    # A dying process can still finish a write into the folder.
    for _ in range(50):
        shutil.rmtree(directory, ignore_errors=True)
        if not os.path.exists(directory):
            return
        time.sleep(0.1)


if __name__ == "__main__":
    clean_up_after_owner(sys.argv[1])
