"""The differences in whom a queue's ACLs and limits name."""

import re
from collections.abc import Iterable, Iterator

from scheduler.config.acl import WILDCARD, Acl
from scheduler.config.document import Document
from scheduler.config.problems import Finding, Location, describe
from scheduler.config.tree import Placed
from scheduler.config.yunikorn.difference import Difference, text_at

_ACL_NAMES = (
    re.compile(r"[_a-zA-Z][a-zA-Z0-9_.@-]*\$?"),
    re.compile(r"[_a-zA-Z][a-zA-Z0-9_-]*"),
)
_NOBODY = Difference(
    "runs a pod without user.info as 'nobody'",
    "runs it as its service account",
    "name the service accounts, as in system:serviceaccount:NAMESPACE:NAME",
)


def compare(queue: Placed, doc: Document) -> Iterator[Finding]:
    lineage = [queue, *queue.ancestors()]
    if not any(q.config.submitacl.everybody or q.config.adminacl.everybody for q in lineage):
        yield from _compare_acl(queue.config.submitacl, queue.at("submitacl"), doc)
        yield from _compare_acl(queue.config.adminacl, queue.at("adminacl"), doc)
    if not queue.config.limits:
        return
    if capitalised := next((each for each in lineage if is_capitalised(each, doc)), None):
        name = text_at(doc, capitalised.at("name"))
        yield Difference(
            f"never enforces these limits, because the name {describe(name)} has a capital",
            "enforces them",
            "remove the limits",
        ).at(queue.limits_location)
        return
    for index, limit in enumerate(queue.config.limits):
        yield from compare_names(limit.users, (*queue.limits_location, index, "users"))
        yield from compare_names(limit.groups, (*queue.limits_location, index, "groups"))


def is_capitalised(queue: Placed, doc: Document) -> bool:
    name = text_at(doc, queue.at("name"))
    return queue.parent is not None and name != name.lower()


def compare_names(names: Iterable[str], at: Location) -> Iterator[Finding]:
    if "nobody" in names:
        yield _NOBODY.at(at)


def _compare_acl(acl: Acl, at: Location, doc: Document) -> Iterator[Finding]:
    if acl == Acl():
        return
    yield from compare_names(acl.users | acl.groups, at)
    for names, pattern in zip(text_at(doc, at).split(" "), _ACL_NAMES, strict=False):
        for name in names.split(","):
            if name.strip() not in ("", WILDCARD) and not pattern.fullmatch(name):
                yield Difference(
                    f"drops {describe(name)} from the ACL, as a name that it does not allow",
                    "admits it",
                    "remove the name",
                ).at(at)
