"""The answer to "why?". Amounts are in millicores, bytes or pieces, and times in Unix seconds."""

from typing import Literal

from pydantic import Field

from scheduler.model.reply import Reply


class Share(Reply):
    name: str
    amount: int
    # As people write it, such as `3 cores`.
    text: str


class Obstacle(Reply):
    reason: str
    message: str
    resource: str = ""
    top_apps: list[Share] = Field(
        default=[], description="Those that hold the most of the resource."
    )
    top_users: list[Share] = []


class Change(Reply):
    kind: Literal[
        "queue-limit",
        "user-limit",
        "group-limit",
        "request",
        "tolerate",
        "drop-selector",
        "drop-rule",
        "add-node",
        "uncordon",
        "add-queue",
        "admit",
        "use-queue",
    ]
    text: str
    target: str = Field(default="", description="The queue or node to change, or the node to copy.")
    key: str = Field(
        default="", description="The user, group, taint, label or field of the pod's spec."
    )
    value: str = ""
    amounts: dict[str, int] = Field(
        default={}, description="By resource, or for `maxapplications`."
    )
    count: int = Field(default=0, description="Of the nodes to add, each with these amounts.")


class Fix(Reply):
    """Changes that start the pod if all are made, with those ahead of it served first."""

    changes: list[Change]
    is_upper_bound: bool = Field(
        default=False,
        description="Too many wait ahead to work out the least, so this covers them all.",
    )


class Place(Reply):
    position: int = Field(description="In its queue, from 1. A gang takes one place.")
    waiting: int


class Start(Reply):
    kind: Literal["reserved", "not-before", "unknown"] = Field(
        description="With `reserved` it starts by that time, unless stronger work takes the room."
    )
    at: float = 0
    text: str


class Explanation(Reply):
    namespace: str
    pod: str
    state: Literal["waiting", "starting", "bound", "finished", "gated", "other-scheduler"]
    summary: str
    alike: int = Field(
        default=0, description="How many other pods that were asked about fare the same."
    )
    node: str = ""
    bound_at: float = 0
    queue: str = ""
    rule: str = Field(default="", description="What chose the queue.")
    app: str = ""
    user: str = ""
    gang: str = ""
    waiting_since: float = 0
    place: Place | None = None
    start: Start | None = None
    obstacles: list[Obstacle] = []
    fixes: list[Fix] = Field(default=[], description="Alternatives, the most fitting first.")
    advice: str = Field(default="", description="What to look at, where no fix can be worked out.")


class Finished(Reply):
    queue: str
    user: str
    at: float = Field(description="When its last pod ended.")


class Answer(Reply):
    subject: str
    bound: int
    waiting: int
    explanations: list[Explanation] = Field(description="One for each cause, the oldest first.")
    finished: Finished | None = Field(default=None, description="For an app with no pod left.")
