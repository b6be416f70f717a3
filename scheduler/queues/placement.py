"""The placement rules: which queue a new app goes to."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from scheduler.config.schema import QUEUE_NAME, Rule
from scheduler.model.objects import Identity
from scheduler.queues.queue import RECOVERY
from scheduler.queues.tree import QueueTree

DEFAULT_QUEUE = "root.default"
MAX_CREATED_DEPTH = 32


class Submission(Struct, frozen=True):
    identity: Identity
    queue: str
    tags: Mapping[str, str]


class Unplaced(Struct, frozen=True):
    reasons: list[str]
    # The queues whose coming or going could change the outcome.
    paths: list[str]


class _RuleError(Exception):
    """Ends the search: later rules are not tried."""


class Placement:
    """One run of the rules for one submission."""

    def __init__(self, tree: QueueTree, rules: Sequence[Rule], submission: Submission) -> None:
        self._tree = tree
        self._rules = rules
        self._submission = submission
        self._namespace = submission.tags["namespace"]
        self._reasons: list[str] = []
        self._paths: list[str] = []
        self.chosen_by = "the default queue, as no placement rule gave it another"

    def choose(self, fall_back_to_default: bool) -> str | Unplaced:
        """The path of the queue, which may have yet to be created.

        Only a waiting pod may fall back to the default queue, and only it can be made to wait.
        """
        try:
            for number, rule in enumerate(self._rules, 1):
                path = self._evaluate(rule)
                if path and self._accepts(path):
                    if fall_back_to_default:
                        self._check_room(path)
                    self.chosen_by = _describe(number, rule.name, rule.value)
                    return path
        except _RuleError as error:
            self._reasons.append(str(error))
        else:
            self._paths.append(DEFAULT_QUEUE)
            exists = DEFAULT_QUEUE in self._tree.queues
            if fall_back_to_default and exists and self._accepts(DEFAULT_QUEUE):
                return DEFAULT_QUEUE
        return Unplaced(list(dict.fromkeys(self._reasons)), self._paths)

    def could_create(self, path: str) -> bool:
        """Whether some rule leads to this missing queue, whoever may submit to it today."""
        for rule in self._rules:
            try:
                if self._evaluate(rule) == path:
                    return not self._tree.deepest(path).is_leaf
            except _RuleError:
                continue
        return False

    def _evaluate(self, rule: Rule) -> str | None:
        identity = self._submission.identity
        if not rule.filter.applies_to(identity.user, identity.groups):
            self._reasons.append(f"the filter of the {rule.name} rule excludes {identity.user}")
            return None
        segments, qualified = self._candidate(rule)
        if not segments:
            return None
        for segment in segments:
            if not QUEUE_NAME.fullmatch(segment):
                raise _RuleError(
                    f"{segment[:80]!r} is not a queue name (1 to 64 letters, digits or _:#/@-)"
                )
        path = ".".join(segments).lower()
        if not qualified:
            parent = self._parent_of(rule)
            if parent is None:
                return None
            path = f"{parent}.{path}"
        if RECOVERY in path.split("."):
            raise _RuleError(f"{RECOVERY} is only for pods that already run")
        if path not in self._tree.queues:
            if path.count(".") >= MAX_CREATED_DEPTH:
                raise _RuleError(f"the queue's path has more than {MAX_CREATED_DEPTH} levels")
            if not rule.create:
                self._note(path, "does not exist")
                return None
        return path

    def _candidate(self, rule: Rule) -> tuple[list[str], bool]:
        """The rule's path segments, and whether they start at the root."""
        if rule.name == "fixed":
            segments = rule.value.split(".")
            return segments, segments[0] == "root"
        if rule.name == "user":
            text = self._submission.identity.user
        elif rule.name == "provided":
            text = self._submission.queue
        else:
            text = self._submission.tags.get(rule.value, "")
        if not text:
            missing = "queue" if rule.name == "provided" else rule.value
            self._reasons.append(f"the pod has no {missing} for the {rule.name} rule")
            return [], False
        if rule.name != "user" and text.startswith("root."):
            return text.split("."), True
        return [text.replace(".", "_dot_")], False

    def _parent_of(self, rule: Rule) -> str | None:
        path = self._evaluate(rule.parent) if rule.parent else "root"
        if path and path in self._tree.queues and self._tree.queues[path].is_leaf:
            self._paths.append(path)
            raise _RuleError(f"queue {path} is a leaf, so the {rule.name} rule cannot go below it")
        return path

    def _accepts(self, path: str) -> bool:
        queue, identity = self._tree.deepest(path), self._submission.identity
        if not queue.admits(identity):
            self._note(path, f"does not admit user {identity.user}")
        elif queue.path != path:
            if not (queue.is_leaf or queue.draining):
                return True
            self._paths.append(queue.path)
            state = "a leaf" if queue.is_leaf else "draining"
            raise _RuleError(f"queue {path} cannot be created, because {queue.path} is {state}")
        elif queue.draining:
            self._note(path, "is draining")
        elif not queue.is_leaf:
            self._note(path, "is a parent, and apps run only in leaves")
        else:
            return True
        return False

    def _check_room(self, path: str) -> None:
        if path not in self._tree.queues and (
            lack := self._tree.lack_of_room(path, self._namespace)
        ):
            reason, changes = lack
            self._paths += [path, *changes]
            raise _RuleError(f"queue {path} cannot be created yet, because {reason}")

    def _note(self, path: str, problem: str) -> None:
        self._paths.append(path)
        self._reasons.append(f"queue {path} {problem}")


@lru_cache(maxsize=256)
def _describe(number: int, name: str, value: str) -> str:
    meaning = {
        "provided": "the queue that the pod names",
        "user": "a queue named after the user",
        "fixed": f"always {value}",
        "tag": f"a queue named after the {value}",
    }[name]
    return f"placement rule {number}, {name}: {meaning}"
