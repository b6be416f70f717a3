"""What shields a single pod from eviction, whoever asks."""

from collections.abc import Collection

from scheduler.model.eviction import DisruptionBudget
from scheduler.model.labels import matches
from scheduler.model.objects import Pod, PriorityClass
from scheduler.queues.app import Ask


class Protections:
    def __init__(self, priority_classes: dict[str, PriorityClass]) -> None:
        self._priority_classes = priority_classes
        self.daemon_namespaces: Collection[str] = ()
        self._budgets: dict[str, dict[str, DisruptionBudget]] = {}
        # Whose eviction the API server has lately refused.
        self.refused: set[str] = set()
        # By namespace and UID: victims whose eviction no budget may reflect yet.
        self.unreflected: dict[str, dict[str, Pod]] = {}

    def set_budget(self, namespace: str, name: str, budget: DisruptionBudget | None) -> None:
        budgets = self._budgets.setdefault(namespace, {})
        if budget:
            budgets[name] = budget
        else:
            budgets.pop(name, None)
        if not budgets:
            del self._budgets[namespace]

    def budgets_of(self, pod: Pod) -> list[DisruptionBudget]:
        budgets = self._budgets.get(pod.namespace)
        return [b for b in budgets.values() if matches(b.selector, pod.labels)] if budgets else []

    def disruptions_left(self, budget: DisruptionBudget) -> int:
        pods = self.unreflected.get(budget.namespace, {}).values()
        return budget.allowed - sum(
            pod.name not in budget.disrupted and matches(budget.selector, pod.labels)
            for pod in pods
        )

    def is_daemon(self, ask: Ask) -> bool:
        """Anyone can write an owner reference, so it counts only where the administrator says."""
        return ask.claim.conduct.is_daemon and ask.pod.namespace in self.daemon_namespaces

    def is_untouchable(self, ask: Ask) -> bool:
        return not ask.pod.node or ask.pod.uid in self.refused or self.is_daemon(ask)

    def reluctance(self, ask: Ask) -> tuple[bool, bool, int, int, int]:
        """Victims go in this order: opt-outs and the heads of jobs last, the newest first."""
        conduct, pod, member = ask.claim.conduct, ask.pod, ask.member
        welcomes = conduct.welcomes_eviction
        if welcomes is None:
            priority_class = self._priority_classes.get(pod.priority_class)
            welcomes = priority_class is None or priority_class.welcomes_eviction
        opened_app = member and len(member.asks) > 1 and member.app.first_uid == pod.uid
        return (
            not welcomes,
            bool(conduct.leads or opened_app),
            ask.priority,
            -pod.created,
            -ask.serial,
        )
