"""`fairlead` with a bug that the pod named "poison" sets off. The first argument names the bug."""

import sys

from scheduler.cli import listeners
from scheduler.cli.main import app
from scheduler.engine.engine import Engine
from scheduler.kube import binder, cluster, leadership, service
from scheduler.model.events import PodSeen


def planted_failure():
    raise ZeroDivisionError("a planted bug")


def planted_loop():
    while True:
        pass


def plant_in_engine(bug):
    step = Engine.step

    def poisoned(engine, events, now):
        if any(isinstance(event, PodSeen) and event.pod.name == "poison" for event in events):
            service.ENGINE_PATIENCE_SECONDS = 1
            bug()
        return step(engine, events, now)

    Engine.step = poisoned


def plant_in_translation():
    translate = cluster.translate_pod

    def poisoned(body, *rest):
        if body.metadata.name == "poison":
            planted_failure()
        return translate(body, *rest)

    cluster.translate_pod = poisoned


if __name__ == "__main__":
    if (bug := sys.argv.pop(1)) == "translation":
        plant_in_translation()
    elif bug == "impatience":
        binder._DOUBT_SECONDS = 0.3
        leadership.STALE_PATIENCE_SECONDS = 2
        listeners._RELOAD_SECONDS = 0.1
    else:
        plant_in_engine({"failure": planted_failure, "loop": planted_loop}[bug])
    app(prog_name="fairlead")
