"""The replica itself, its config, and usage over time."""

from pydantic import Field

from scheduler.model.replica import ConfigInForce, Status
from scheduler.model.reply import Reply
from scheduler.web.api.queues import QueuePath
from scheduler.web.api.units import named
from scheduler.web.calls import ApiError, Call, Parameters, route
from scheduler.web.samples import SAMPLES, Series


class UsageHistory(Reply):
    times: list[float] = Field(description="In Unix seconds.")
    used: dict[str, list[float]] = Field(description="By resource, one amount for each time.")
    pending: dict[str, list[float]]


class _OfQueue(Parameters):
    queue: QueuePath


@route("/fairlead/status", Status, needs_leader=False)
async def status(call: Call, _: Parameters) -> object:
    """Who answers, who leads, and whether the view of the cluster is current."""
    return call.replica.status()


@route("/fairlead/config", ConfigInForce, needs_leader=False)
async def config(call: Call, _: Parameters) -> object:
    """The config in force as it was written, and why the latest edit was refused."""
    return call.replica.config()


@route("/fairlead/history/{queue}", UsageHistory, _OfQueue)
async def history(call: Call, given: _OfQueue) -> object:
    """A queue's usage and demand over the last hour, or since this replica started."""
    samples = call.request.config_dict[SAMPLES]
    if given.queue not in samples.by_queue:
        raise ApiError(404, "Queue not found")
    times = list(samples.times)

    def padded(series: Series) -> dict[str, list[float]]:
        return {named(n): [0.0] * (len(times) - len(v)) + v.tolist() for n, v in series.items()}

    used, pending = samples.by_queue[given.queue]
    return {"times": times, "used": padded(used), "pending": padded(pending)}
