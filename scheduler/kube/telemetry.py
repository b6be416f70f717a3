"""The metrics of our dealings with the API server."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from scheduler.model.eviction import Motive

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_MINUTES = (60, 300, 900, 3600, 14400)


class Telemetry:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"fairlead_{name}", text, labels, registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"fairlead_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"fairlead_{name}", text, buckets=buckets, registry=registry)

        self.arrival_to_bind = histogram(
            "arrival_to_bind_seconds",
            "Time from first seeing a pod to its bind.",
            _SECONDS + _MINUTES,
        )
        self.bind_duration = histogram(
            "bind_duration_seconds", "Duration of successful bind requests.", _SECONDS
        )
        self.binds = counter("binds_total", "Bind requests by outcome.", "outcome")
        self.evictions = counter("evictions_total", "Pods evicted, by cause.", "cause")
        for motive in Motive:
            self.evictions.labels(motive)
        self.evictions_refused = counter(
            "evictions_refused_total", "Evictions that the API server refused."
        )
        self.api_errors = counter(
            "api_errors_total",
            "Failed API requests. Code 0 means that no reply came.",
            "operation",
            "code",
        )
        self.unreadable = counter(
            "unreadable_objects_total", "Objects skipped because they could not be read.", "kind"
        )
        self.events_dropped = counter(
            "events_dropped_total", "Kubernetes events that were never written."
        )
        self.writes_queued = gauge("writes_queued", "Conditions and events not yet written.")
        self.inbox_depth = gauge("inbox_depth", "Changes that the engine has not yet read.")
        self.config_valid = gauge(
            "config_valid", "1 if the ConfigMaps are in force, 0 if they are refused or missing."
        )
        self.config_loads = counter("config_loads_total", "Config changes by result.", "result")
        self.leader = gauge("leader", "1 while this replica is the one that binds.")
        self.synced = gauge("synced", "1 while the view of the cluster is complete and current.")
        self.stale = gauge("view_stale", "1 while the view of a kind cannot be trusted.", "kind")
