"""Runs the commands in a process of their own, as users do."""

import json
import subprocess
import sys


def fairlead(*words, stdin=None):
    command = [sys.executable, "-m", "scheduler", *map(str, words)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def as_json(*words, stdin=None):
    done = fairlead(*words, "-o", "json", stdin=stdin)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def by_pod(rows, field):
    return {row["pod"]: row[field] for row in rows}
