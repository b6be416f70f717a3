"""Recounts everything from the grants and the asks, and compares."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from scheduler.engine.engine import Engine
from scheduler.engine.gangs import holds
from scheduler.engine.ledger import Standing
from scheduler.model.account import Account
from scheduler.nodes.table import Host
from scheduler.nodes.topology import Tally
from scheduler.queues.app import App, Ask
from scheduler.queues.gang import Gang, Phase
from scheduler.queues.lots import Blocker, Contender
from scheduler.queues.queue import Queue


def audit(engine: Engine) -> list[str]:
    """Every difference found. An empty list means that the books balance."""
    return [
        *_usage(engine),
        *_slots(engine),
        *_pending(engine),
        *_neighbours(engine),
        *_gangs(engine),
        *_standings(engine),
        *_reservations(engine),
        *_leftovers(engine),
    ]


def _accounts(engine: Engine) -> set[Account]:
    return {
        *engine.nodes.hosts.values(),
        *(queue.account for queue in engine.tree.queues.values()),
        *engine.apps.trackers.accounts.values(),
        *(app.account for app in engine.apps.by_id.values()),
    }


def _usage(engine: Engine) -> Iterator[str]:
    totals: defaultdict[Account, Counter[str]] = defaultdict(Counter)
    asks = engine.pods.asks | {hold.pod.uid: hold for hold in engine.holds.roles}
    for uid, grant in engine.ledger.grants.items():
        for account in (grant.host, *grant.accounts):
            totals[account].update(dict(grant.pod.shape.request))
        ask = asks.get(uid)
        if uid not in grant.host.occupants:
            yield f"{grant.host} does not list pod {uid}"
        if grant.accounts != (ask.member.accounts if ask and ask.member else ()):
            yield f"pod {uid} is charged to accounts that are not its own"
    accounts = _accounts(engine)
    for account in totals.keys() - accounts:
        yield f"{account} is charged, but not registered"
    for account in accounts:
        if dict(account.used) != dict(totals[account]):
            yield f"{account} counts {dict(account.used)}, its grants {dict(totals[account])}"
    for host in engine.nodes.hosts.values():
        free = {name: max(0, n - totals[host][name]) for name, n in host.open_capacity.items()}
        if host.node and engine.nodes.most_free([host.row], free) != free:
            yield f"the columns of {host} do not show {free} free"


def _neighbours(engine: Engine) -> Iterator[str]:
    neighbours, grants = engine.fit.neighbours, engine.ledger.grants.values()
    expected: defaultdict[Hashable, Counter[Host]] = defaultdict(Counter)
    users: list[Ask | Gang] = [*engine.pods.asks.values(), *engine.gangs.by_key.values()]
    for selector in {each for user in users for each in user.selectors}:
        expected[selector].update(g.host for g in grants if neighbours.selects(selector, g.pod))
    for grant in grants:
        if presence := grant.pod.presence:
            for key in (*presence.stances, *presence.tokens):
                expected[key][grant.host] += 1
    groups: list[Mapping[Any, Tally]] = [neighbours.selected, neighbours.tokens]
    groups += neighbours.stances.values()
    tallies = {subject: tally for group in groups for subject, tally in group.items()}
    for subject in expected.keys() ^ tallies.keys():
        yield f"{subject} must be counted exactly while some pod has it"
    for subject, tally in tallies.items():
        if tally.by_host != expected[subject]:
            yield f"the nodes of {subject} are miscounted"
        for domains, counts in tally.views.items():
            recount = [0] * domains.size
            for host, count in tally.by_host.items():
                recount[domains.codes[host.row] if host.node else 0] += count
            if recount[1:] != counts[1:].tolist():
                yield f"the domains of {subject} are miscounted"
    promised = {p.claim.name for wait in engine.volume_waits.waits.values() for p in wait.plans}
    if promised != engine.fit.storage.promised.keys():
        yield "claims must be promised exactly while a pod waits for them"


def _slots(engine: Engine) -> Iterator[str]:
    holders: defaultdict[Account, Counter[App]] = defaultdict(Counter)
    for app in engine.apps.by_id.values():
        for queue in app.queue.lineage if app.running else ():
            holders[queue.account][app] += 1
        for member in app.members.values():
            for account in member.slots:
                holders[account][app] += 1
            placed = sum(ask.pod.uid in engine.ledger.grants for ask in member.asks)
            if placed != member.placed or (placed and not (member.slots and app.running)):
                yield f"app {app.id} has {placed} pods placed, and its slots do not show it"
    for account in _accounts(engine):
        if account.apps != dict(holders[account]):
            yield f"{account} counts {len(account.apps)} apps, not {len(holders[account])}"


def _pending(engine: Engine) -> Iterator[str]:
    totals: defaultdict[Queue, Counter[str]] = defaultdict(Counter)
    parked = set(engine.blockers.parked())
    wholes = [gang.whole for gang in engine.gangs.by_key.values() if gang.whole]
    for ask in (*engine.pods.asks.values(), *wholes):
        if (cohort := ask.cohort) is None:
            continue
        app = cohort.member.app
        for queue in app.queue.lineage:
            totals[queue].update(dict(ask.pod.shape.request))
        is_ready = cohort in app.ready and all(
            level in level.above.ready
            for level in (app, app.above, *app.queue.lineage)
            if level and level.above
        )
        if is_ready == (cohort in parked):
            yield f"pod {ask.pod.name} must be either ready or parked"
        if cohort.blocker and not _can_be_woken(cohort, cohort.blocker):
            yield f"pod {ask.pod.name} is parked where its blocker cannot reach it"
    for queue in engine.tree.queues.values():
        if Counter(queue.pending) != totals[queue]:
            yield f"queue {queue.path} has {dict(queue.pending)} pending, not {totals[queue]}"
    shown = Counter(ask.shown.why for ask in engine.pods.asks.values() if ask.shown)
    if shown != engine.reports.counts:
        yield f"waiting pods are counted as {engine.reports.counts}, not {shown}"


def _gangs(engine: Engine) -> Iterator[str]:
    gangs = engine.gangs.by_key.values()
    if {ask for gang in gangs for ask in gang.members} != {
        ask for ask in engine.pods.asks.values() if ask.gang
    }:
        yield "gangs and their pods must name each other"
    if {hold for gang in gangs for hold in holds.of(gang)} != engine.holds.roles.keys():
        yield "every hold must belong to a gang that has pods"
    for gang in gangs:
        has_started = gang.phase in (Phase.RUNNING, Phase.LOOSE)
        if has_started and (gang.waiting or gang.whole):
            yield f"{gang} has started, and still waits"
        if not has_started and any(ask.cohort for ask in gang.members):
            yield f"{gang} has not started, and has a member in line"
        if gang.holds and gang.phase not in (Phase.RUNNING, Phase.PLEDGED):
            yield f"{gang} holds room, and has not started"


def _standings(engine: Engine) -> Iterator[str]:
    ledger = engine.ledger
    for standing in Standing:
        grants = {uid: each for uid, each in ledger.grants.items() if each.standing is standing}
        totals: defaultdict[Account, Counter[str]] = defaultdict(Counter)
        for grant in grants.values():
            for account in (grant.host, *grant.accounts):
                totals[account].update(dict(grant.pod.shape.request))
        if totals != ledger.totals[standing]:
            yield f"the usage that is {standing.name.lower()} is miscounted"
        if standing is Standing.LEAVING and grants.keys() != ledger.leaving.keys():
            yield "the pods that leave are listed wrongly"
        pledged = {uid for pledge in engine.pledges.of.values() for uid in pledge.uids}
        if standing is Standing.PLEDGED and not grants.keys() <= pledged:
            yield "room is pledged without a pledge"


def _reservations(engine: Engine) -> Iterator[str]:
    book = engine.book
    kept = {account: each for each in book.by_claimant.values() for account in each.room}
    if kept != book.by_account:
        yield "each account must have one reservation at most, and be listed with it"
    for account in _accounts(engine) - kept.keys():
        if account.withheld:
            yield f"{account} withholds room without a reservation"


def _can_be_woken(child: Contender, blocker: Blocker) -> bool:
    """Whether lots lead up from it to one on offer, or to the root of a closed blocker."""
    while level := child.above:
        lot = blocker.lots.get(level)
        if lot is None or not (child in lot.sorted or child in lot.unsorted):
            return False
        if lot in level.offered:
            return level.above is None or level in level.above.ready
        child = level
    return not blocker.is_open


def _leftovers(engine: Engine) -> Iterator[str]:
    members = [member for app in engine.apps.by_id.values() for member in app.members.values()]
    needed = {account for member in members for account in member.route.tracked_accounts}
    for account in needed ^ set(engine.apps.trackers.accounts.values()):
        yield f"{account} must be tracked exactly while it has pods"
    for host in engine.nodes.hosts.values():
        if host.node is None and not host.used:
            yield f"{host} is gone and empty, but kept"
    for queue in engine.tree.queues.values():
        in_lines = {app for ls in queue.lines.values() for line in ls.values() for app in line.apps}
        waiting = queue.apps if queue.properties.half_life else ()
        if in_lines != {app for app in waiting if app.priorities.size}:
            yield f"the users' lines in {queue.path} must hold exactly its waiting apps"
        unwanted = queue.parent and (queue.config is None or queue.draining)
        if unwanted and not (queue.apps or queue.children):
            yield f"queue {queue.path} is empty and not in the config, but kept"
