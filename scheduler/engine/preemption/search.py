"""A complete placement for a pod or a gang, with no victim that it could do without."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from scheduler.engine.gangs.holds import Holds
from scheduler.engine.ledger import Grant, Ledger, Standing
from scheduler.engine.preemption.allowance import Allowance, Unit
from scheduler.engine.preemption.clearing import Clearing, Lines, RuledOut
from scheduler.engine.preemption.laws import Mandate
from scheduler.engine.preemption.protections import Protections
from scheduler.engine.seating import Misfit, Seating, Seats, confirm
from scheduler.engine.trial import Trial
from scheduler.model.account import Account
from scheduler.model.objects import Pod
from scheduler.nodes.fit import Fit
from scheduler.queues.app import Ask
from scheduler.queues.gang import Want, demand_of
from scheduler.queues.headroom import totals_by_account
from scheduler.queues.tree import QueueTree

_NODES_COMPARED = 32
_MAX_MEMORIES = 256
_PER_PLACEMENT = 50.0
# Beyond this many placements, victims are spared only where no pod has to move for it.
_MAX_REPLANNING = 1500


class Plan(Struct, frozen=True):
    seats: Seats
    units: list[Unit]
    # The UIDs that must be gone first: the victims, and pods that were leaving anyway.
    awaited: list[str]


class Search:
    def __init__(
        self,
        ledger: Ledger,
        fit: Fit,
        tree: QueueTree,
        asks: Mapping[str, Ask],
        holds: Holds,
        protections: Protections,
    ) -> None:
        self._ledger = ledger
        self._fit = fit
        self._tree = tree
        self._asks = asks
        self._holds = holds
        self._protections = protections
        # Single pods share their lines. A gang's verdicts rest on its own plan, so it has its own.
        self._lines: Lines = {}
        self._ruled_out: dict[str, RuledOut] = {}
        # Of the latest search: microseconds, roughly, and whether it stopped short.
        self.work = 0.0
        self.is_unfinished = False

    def forget(self) -> None:
        """Until then, nodes that have been ruled out stay so."""
        self._lines.clear()
        self._ruled_out.clear()

    def find(self, wants: Sequence[Want], mandate: Mandate) -> Plan | None:
        self.work, self.is_unfinished = 0.0, False
        if len(self._lines) > _MAX_MEMORIES:
            self._lines.clear()
        plan = self._try(wants, mandate, ())
        if not self.is_unfinished and mandate.identity:
            self._ruled_out.pop(wants[0].pod.uid, None)
        if plan and 1 < len(plan.units) <= _MAX_REPLANNING / (len(plan.awaited) + len(wants)):
            for unit in self._dearest_first(plan.units):
                rest = [other for other in plan.units if other is not unit]
                if len(rest) < len(plan.units) and unit.can_stay_without(rest):
                    plan = self._try(wants, Mandate(), rest) or plan
        return plan

    def _try(self, wants: Sequence[Want], mandate: Mandate, gone: Sequence[Unit]) -> Plan | None:
        """With these units gone, and as many more as the mandate allows."""
        is_single, is_anchor = len(wants) == 1, self._anchors_of(wants)
        # Asked now, since a victim's anti-affinity is lifted with it.
        has_rules = _has_rules(wants, self._fit)
        with Trial(self._ledger, self._fit) as trial:
            allowance = Allowance(trial, mandate, self._protections)
            clearing = Clearing(
                trial,
                allowance,
                self._protections,
                self._ask_of,
                is_anchor,
                self._lines if is_single and mandate.identity else {},
                {}
                if is_single or not mandate.identity
                else self._ruled_out.setdefault(wants[0].pod.uid, {}),
                max(1, _NODES_COMPARED * 4 // (3 + len(wants))),
            )
            clearing.lift(uid for unit in gone for uid in unit.uids)
            if is_anchor:
                grants, leaving = self._ledger.grants, self._ledger.leaving
                clearing.lift([uid for uid in leaving if is_anchor(grants[uid].pod)])
            seating = Seating(trial, clearing.make_room)
            seats = seating.arrange(wants)
            asked = totals_by_account(demand_of(wants))
            plan = None
            if not isinstance(seats, Misfit) and self._meet_quotas(asked, clearing, allowance):
                units = [*gone, *allowance.units]
                lifted = dict(clearing.lifted)
                if len(units) > 1 and not has_rules:
                    units = self._spare_in_place(units, seats, lifted, asked)
                holds = {hold.pod.uid for unit in units for hold in unit.holds}
                plan = Plan(seats, units, [uid for uid in lifted if uid not in holds])
            self.work += clearing.work + seating.placements * _PER_PLACEMENT
            self.is_unfinished |= clearing.ran_out_of_time
        return None if plan and has_rules and not self._stands(plan, is_anchor) else plan

    def _ask_of(self, uid: str) -> Ask | None:
        return self._asks.get(uid) or self._holds.by_uid.get(uid)

    def _anchors_of(self, wants: Sequence[Want]) -> Callable[[Pod], bool] | None:
        """Tells the pods that a want must be near. One that is leaving is as good as gone."""
        needs = {want.pod.shape.needs for want in wants}
        selectors = {each.affinity.selector for each in needs if each and each.affinity}
        selects = self._fit.neighbours.selects
        return (lambda pod: any(selects(each, pod) for each in selectors)) if selectors else None

    def _meet_quotas(
        self, asked: Mapping[Account, Counter[str]], clearing: Clearing, allowance: Allowance
    ) -> bool:
        # Leaves come first, so that a victim there counts for the queues above too.
        for account, amounts in asked.items():
            slack = self._slack(account, amounts)
            short = {name: -amount for name, amount in slack.items() if amount < 0}
            if not short:
                continue
            queue = self._tree.queues[account.queue or account.name]
            leaves = list(allowance.mandate.leaves(queue))

            def counts(grant: Grant, account: Account = account) -> bool:
                return account in grant.accounts

            if not clearing.cover(short, leaves, counts):
                return False
        return True

    def _slack(self, account: Account, names: Mapping[str, int]) -> dict[str, int]:
        going = self._ledger.part(account, Standing.LEAVING)
        return {
            name: account.max[name] - account.used.get(name, 0) + going.get(name, 0)
            for name in names
            if name in account.max
        }

    def _spare_in_place(
        self,
        units: list[Unit],
        seats: Seats,
        lifted: dict[str, Grant],
        asked: Mapping[Account, Counter[str]],
    ) -> list[Unit]:
        """A later victim may have made an earlier one needless."""
        slack = {account: self._slack(account, names) for account, names in asked.items()}
        for want, choice in seats:
            host = choice.host
            room = slack.setdefault(host, {})
            for name, _ in want.pod.shape.request:
                room[name] = host.max[name] - host.used[name]
        kept = dict.fromkeys(units)
        wholes = {unit.gang for unit in units if unit.gang}
        for unit in self._dearest_first(units):
            if not unit.gang and unit.asks[0].gang in wholes:
                continue
            back: Counter[tuple[Account, str]] = Counter()
            for grant in map(lifted.__getitem__, unit.uids):
                for account in (grant.host, *grant.accounts):
                    if room := slack.get(account, {}):
                        for name, amount in grant.pod.shape.request:
                            if name in room:
                                back[account, name] += amount
            if all(amount <= slack[account][name] for (account, name), amount in back.items()):
                for (account, name), amount in back.items():
                    slack[account][name] -= amount
                del kept[unit]
                wholes.discard(unit.gang)
                for uid in unit.uids:
                    del lifted[uid]
        return list(kept)

    def _dearest_first(self, units: list[Unit]) -> list[Unit]:
        reluctance = self._protections.reluctance
        return sorted(
            units, key=lambda unit: (bool(unit.gang), max(map(reluctance, unit.asks))), reverse=True
        )

    def _stands(self, plan: Plan, is_anchor: Callable[[Pod], bool] | None) -> bool:
        """A victim for a quota or for a later member may have been what a seated pod needs."""
        with Trial(self._ledger, self._fit) as trial:
            for uid in (*plan.awaited, *(uid for unit in plan.units for uid in unit.uids)):
                trial.lift(uid)
            if is_anchor:
                # A stuck pod may still leave, and a pledged one may never come.
                ledger = self._ledger
                for grant in (*ledger.having(Standing.STUCK), *ledger.having(Standing.PLEDGED)):
                    if is_anchor(grant.pod):
                        trial.lift(grant.pod.uid)
            return confirm(trial, plan.seats) is not None


def _has_rules(wants: Sequence[Want], fit: Fit) -> bool:
    return any(fit.with_stances(want.pod, want.pod.shape)[0].needs for want in wants)
