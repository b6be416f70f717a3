"""An administrator's admission policy that refuses one request in the test's namespace."""

from scheduler.sandbox.api import ApiError
from tests.cluster.waiting import eventually

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
MESSAGE = "not this pod"


def forbid(world, subresource, pod):
    """Refuse the pod's "binding" or "eviction". Returns once that is in force."""
    name = f"{world.work}-{subresource}"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    allowed = f"!(request.name in ['probe', '{pod}'])"
    policy = {
        "matchConstraints": {
            "resourceRules": [rule | {"resources": [f"pods/{subresource}"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.work}},
        },
        "validations": [{"expression": allowed, "message": MESSAGE}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    for plural, spec in (("policies", policy), ("policybindings", binding)):
        body = {"metadata": {"name": name}, "spec": spec}
        world.create(f"{ADMISSION}/validatingadmission{plural}", body)

    def is_in_force():
        body = {"metadata": {"name": "probe"}}
        if subresource == "binding":
            body["target"] = {"kind": "Node", "name": "none"}
        try:
            world.api.create(f"{world.pods}/probe/{subresource}", body)
        except ApiError as error:
            return MESSAGE in error.message

    eventually(is_in_force)
