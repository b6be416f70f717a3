"""The differences in a ConfigMap's keys, other than the content of the queue file."""

import re
from contextlib import suppress

from scheduler.config.configmap import GZIP_SUFFIX
from scheduler.config.problems import BadValue, describe
from scheduler.config.settings import SETTING_KEYS, read_settings
from scheduler.config.values import parse_duration
from scheduler.config.yunikorn.difference import Difference
from scheduler.config.yunikorn.queue_file import APP_COUNT

FILTERING = "admissionController.filtering."
_ACCESS = "admissionController.accessControl."
_UNIQUE_IDS = f"{FILTERING}generateUniqueAppId"
_SWITCHES = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}
_STRICT_SWITCHES = ("service.disableGangScheduling", "service.enableConfigHotRefresh")
_TRACKING = "event.trackingEnabled"
_EVENT_KEYS = tuple(key for key in SETTING_KEYS if key.startswith("event."))
_SHARED = ("service.policyGroup", "log.level", *_STRICT_SWITCHES, *_EVENT_KEYS)
_LOGGER_LEVEL = re.compile(r"log\.(?:core|shim|admission|kubernetes|deprecation)(?:\..+)?\.level")

OPT_IN_LABEL = "fairlead/scheduler-name"
OPT_IN = f"give each namespace concerned the label {OPT_IN_LABEL}, with a scheduler name as value"
_SCHEDULER_NAME = Difference(
    "sets schedulerName in every namespace that these lists let through",
    "ignores the key, and sets it only in namespaces that opt in",
    OPT_IN,
)
_LABELS = APP_COUNT._replace(
    there="writes a generated app id on the pods of the namespaces that these lists let through",
    here="ignores the key, and makes one app of each controller or bare pod",
)
_TRUSTED = (
    "ignores the key, and takes its patterns from the chart's values, where they match whole names"
)
_TUNING = Difference("tunes its own internals with this", "has no such part, and ignores the key")
_EVENTS = Difference(
    "caps the events that it forwards to Kubernetes with this",
    "ignores the key, and lets Kubernetes events give way to binds",
)
_RATE = Difference(
    "caps its requests to the API server with this",
    "ignores the key, and leaves the pace to API Priority and Fairness",
    "give its service account a FlowSchema with a small share",
)
_PLACEHOLDER_USER = Difference(
    "runs placeholder pods with this id", "ignores the key: its stand-in pods are never bound"
)
_WEBHOOK_ADDRESS = Difference("finds its own services by this", "ignores the key: the chart does")

# Each with the value at which the key changes nothing that Fairlead would miss, if there is one.
_KEYS: dict[str, tuple[str | None, Difference]] = {
    "service.clusterId": ("mycluster", Difference("reports this id", "ignores the key")),
    "service.schedulingInterval": (
        "1s",
        Difference("steps its apps at this interval", "ignores the key, and acts on each change"),
    ),
    "service.volumeBindTimeout": (
        "10m",
        Difference("waits this long for volumes", "ignores the key, and waits 10 minutes"),
    ),
    "service.eventChannelCapacity": ("1048576", _TUNING),
    "service.dispatchTimeout": ("5m", _TUNING),
    "service.placeholderImage": (
        "registry.k8s.io/pause:3.7",
        Difference(
            "runs placeholder pods from this image",
            "names it in stand-in pods, and its admission policy allows only the chart's image",
            "set this key in the chart's `settings`",
        ),
    ),
    "service.placeholderRunAsUser": ("0", _PLACEHOLDER_USER),
    "service.placeholderRunAsGroup": ("0", _PLACEHOLDER_USER),
    "service.placeholderFsGroup": ("0", _PLACEHOLDER_USER),
    "kubernetes.qps": ("1000", _RATE),
    "kubernetes.burst": ("1000", _RATE),
    "health.checkInterval": (
        "30s",
        Difference("checks its health at this interval", "ignores the key, and answers probes"),
    ),
    "event.requestCapacity": ("1000", _EVENTS),
    "admissionController.webHook.amServiceName": (
        "yunikorn-admission-controller-service",
        _WEBHOOK_ADDRESS,
    ),
    "admissionController.webHook.schedulerServiceAddress": (
        "yunikorn-service:9080",
        _WEBHOOK_ADDRESS,
    ),
    f"{FILTERING}processNamespaces": (None, _SCHEDULER_NAME),
    f"{FILTERING}bypassNamespaces": (None, _SCHEDULER_NAME),
    f"{FILTERING}labelNamespaces": ("", _LABELS),
    f"{FILTERING}noLabelNamespaces": ("", _LABELS),
    _UNIQUE_IDS: ("true", APP_COUNT),
    f"{_ACCESS}bypassAuth": (
        "false",
        Difference(
            "lets anyone claim any identity",
            "ignores the key, and checks every claim",
            "add system:authenticated to the chart's admissionPolicy.trustedGroups",
        ),
    ),
    f"{_ACCESS}trustControllers": (
        "true",
        Difference(
            "does not let Kubernetes' controllers name a pod's user",
            "ignores the key, and always trusts them",
        ),
    ),
    f"{_ACCESS}systemUsers": (
        "^system:serviceaccount:kube-system:",
        Difference(
            "trusts the controllers that match this to name a pod's user",
            "ignores the key, and trusts the service accounts of kube-system",
            "list any others in the chart's admissionPolicy.trustedUsers",
        ),
    ),
    **{
        f"{_ACCESS}external{kind}": (
            "",
            Difference(
                f"lets the {kind.lower()} that match this submit for others",
                _TRUSTED,
                f"list each pattern in admissionPolicy.trusted{kind}, "
                "with .* at an end that has no ^ or $",
            ),
        )
        for kind in ("Users", "Groups")
    },
}

CORRUPT_GZIP = Difference(
    "skips a key that it cannot unpack", "refuses the ConfigMap", "remove the key"
)


def is_known(key: str) -> bool:
    return key in _KEYS


def compare_key(key: str, text: str) -> Difference | None:
    if key in _STRICT_SWITCHES and text not in _SWITCHES and _is_valid(key, text):
        there = f"refuses the ConfigMap, because {describe(text)} is not one of its switches"
        return Difference(there, "reads it", "write true or false, which both read alike")
    if key == _UNIQUE_IDS and text not in _SWITCHES:
        here = "ignores case and spaces" if _is_valid(key, text) else "refuses the ConfigMap"
        return Difference(f"reads {describe(text)} as false", here, "write false")
    if key in _EVENT_KEYS:
        return _compare_event_key(key, text)
    if key in _KEYS:
        harmless, difference = _KEYS[key]
        is_default = key == "event.requestCapacity" and text == "0"
        return None if is_default or _means(text, harmless) else difference
    if key in SETTING_KEYS and key not in _SHARED:
        return Difference("ignores this key", "acts on it", "remove the key")
    if _LOGGER_LEVEL.fullmatch(key):
        return Difference("sets one logger's level with this", "has only log.level")
    return None


def _compare_event_key(key: str, text: str) -> Difference | None:
    there = f"cannot read {describe(text)}, and keeps its default"
    if not _is_valid(key, text):
        return Difference(there, "refuses the ConfigMap", "remove the key")
    if text != text.strip() or (key == _TRACKING and text not in _SWITCHES):
        return Difference(there, "ignores case and spaces", "remove the key")
    if key == _TRACKING and not _SWITCHES[text]:
        return Difference(
            "also stops forwarding its scheduler's events to Kubernetes",
            "switches off only the REST API's events",
        )
    return None


def compare_blank_queue_file(text: str, overrides: bool) -> Difference | None:
    """`overrides` tells whether another ConfigMap lies below this one."""
    if text and not text.strip():
        return Difference(
            "finds no partition in a file of only white space, and schedules nothing",
            "takes it for an empty file",
        )
    if not text and overrides:
        return Difference(
            "reads an empty file as the open default",
            "uses the file of the ConfigMap below, if that has one",
            "empty the key in both ConfigMaps",
        )
    return None


def compare_binary_key(key: str, queue_key: str) -> Difference | None:
    stem = key.rpartition(".")[0]
    if not key.lower().endswith(GZIP_SUFFIX) and stem in (queue_key, *_KEYS, *_SHARED):
        there = f"reads this as an empty {stem}"
        return Difference(there, "ignores the key", f'set {stem} to "" in data')
    return None


def _is_valid(key: str, text: str) -> bool:
    return not read_settings({key: text}).errors


def _means(text: str, value: str | None) -> bool:
    if value is None:
        return False
    if value in _SWITCHES and not value.isdigit():
        # A switch that YuniKorn cannot read keeps its default.
        return _SWITCHES.get(text, _SWITCHES[value]) == _SWITCHES[value]
    with suppress(BadValue):
        return parse_duration(text) == parse_duration(value)
    return text == value
