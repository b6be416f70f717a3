"""Replays the Dockerfile without a container engine, with a folder as the root of its paths."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from string import Template


@dataclass
class Image:
    """The last stage's files and settings."""

    root: Path
    environment: dict[str, str] = field(default_factory=dict)
    entry_point: list[str] = field(default_factory=list)
    user: str = "root"


def copy_context(checkout, destination):
    """Copy what .dockerignore lets through. It ignores everything, then lists exceptions."""
    first, *rules = (checkout / ".dockerignore").read_text().split()
    assert first == "*"
    for name in (rule[1:] for rule in rules if rule.startswith("!")):
        copy(checkout / name, destination / name)


def copy(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, destination, symlinks=True, ignore=ignore)
    else:
        shutil.copy(source, destination)


def replay(dockerfile, context, root):
    """This interpreter stands in for the base image's."""
    text = dockerfile.read_text().replace("\\\n", "").replace("/opt/", f"{root}/opt/")
    builder_path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    for line in text.splitlines():
        match line.split():
            case [] | ["#", *_] | ["ARG", _] | ["CMD", *_]:
                pass
            case ["FROM", *_]:
                image, folder = Image(root), root
            case ["WORKDIR", path]:
                folder = root / path.lstrip("/")
            case ["COPY", "--from=build", source, destination]:
                # The stages share the root, and a virtual environment cannot move anyway.
                assert source == destination
                assert Path(source).is_dir()
            case ["COPY", *sources, "./"]:
                for source in sources:
                    copy(context / source, folder / source)
            case ["COPY", source, destination]:
                copy(context / source, folder / destination)
            case ["RUN", *_]:
                environment = {**os.environ, "PATH": builder_path}
                script = line.removeprefix("RUN")
                subprocess.run(script, shell=True, check=True, cwd=folder, env=environment)
            case ["ENV", *pairs]:
                for name, value in (pair.split("=", 1) for pair in pairs):
                    image.environment[name] = Template(value).substitute(PATH=os.defpath)
            case ["USER", user]:
                image.user = user
            case ["ENTRYPOINT", *words]:
                image.entry_point = json.loads(" ".join(words))
            case _:
                raise NotImplementedError(line)
    return image
