"""The kopf handlers. A handler's id is the path that the chart's configurations call."""

from collections.abc import Sequence
from typing import Any

import kopf
import msgspec

from scheduler.kube import keys
from scheduler.kube.admission.config_guard import ConfigGuard
from scheduler.kube.admission.stamps import StampError, Trust, decide
from scheduler.kube.admission.templates import KINDS, Json, around, pod_in, stamp_of
from scheduler.kube.schema import ConfigMapJson
from scheduler.model.objects import Identity

OPT_IN_LABEL = "fairlead/scheduler-name"
_YUNIKORN = "yunikorn"
_YUNIKORN_OPT_IN = "yunikorn.apache.org/namespace.enableYuniKorn"


def register_stamping(
    registry: kopf.OperatorRegistry, trust: Trust, scheduler_names: Sequence[str]
) -> None:
    async def stamp(
        *,
        resource: kopf.Resource,
        body: Json,
        old: Json | None,
        userinfo: Json,
        patch: kopf.Patch,
        warnings: list[str],
        param: str | None,
        **_: Any,
    ) -> None:
        kind = KINDS[resource.plural]
        sender = Identity(userinfo.get("username", ""), tuple(userinfo.get("groups", ())))
        try:
            verdict = decide(kind, body, old, sender, trust)
        except StampError as error:
            raise kopf.AdmissionError(str(error), code=403) from None
        pod: dict[str, Any] = {}
        if verdict.stamp != stamp_of(pod_in(body, kind)):
            pod["metadata"] = {"annotations": {keys.USER_INFO: verdict.stamp}}
        # Templates keep their scheduler, so that a namespace can opt out again.
        if param and old is None and not kind.path_to_pod:
            pod["spec"] = {"schedulerName": param}
        if pod:
            patch.update(around(pod, kind))
        warnings.extend(filter(None, [verdict.warning]))

    paths = {"stamp": None, **{f"opt-in/{name}": name for name in scheduler_names}}
    for path, name in paths.items():
        for plural, kind in KINDS.items():
            on = kopf.on.mutate(kind.group, "v1", plural, id=path, param=name, registry=registry)
            on(stamp)  # type: ignore[arg-type]


def register_namespaces(registry: kopf.OperatorRegistry) -> None:
    @kopf.on.mutate("", "v1", "namespaces", id="namespace", registry=registry)
    async def follow_yunikorn(*, body: kopf.Body, patch: kopf.Patch, **_: Any) -> None:
        """The API server selects namespaces by label only, so the annotation becomes one."""
        label = body.metadata.labels.get(OPT_IN_LABEL)
        if body.metadata.annotations.get(_YUNIKORN_OPT_IN) == "true":
            patch.metadata.labels[OPT_IN_LABEL] = label or _YUNIKORN
        elif label == _YUNIKORN:
            patch.metadata.labels[OPT_IN_LABEL] = None


def register_config(registry: kopf.OperatorRegistry, guard: ConfigGuard) -> None:
    @kopf.on.validate("", "v1", "configmaps", id="config", registry=registry)
    async def check_config(*, body: kopf.Body, warnings: list[str], **_: Any) -> None:
        finding = await guard.check(msgspec.convert(dict(body), ConfigMapJson))
        if finding.refusal:
            raise kopf.AdmissionError(finding.refusal, code=400)
        warnings.extend(finding.warnings)
