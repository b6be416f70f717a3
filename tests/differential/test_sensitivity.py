"""The comparison must notice a wrong Fairlead, or its agreement would mean little."""

from copy import deepcopy

import msgspec
import pytest

from scheduler.model.shape import Toleration
from scheduler.nodes.attach_limits import Attachments
from scheduler.nodes.neighbours import Neighbours
from scheduler.nodes.pod_rules import PodRules
from scheduler.nodes.topology import Topology
from scheduler.nodes.volume_rules import VolumeCheck
from tests.differential.dice import OLD_ZONE, REGION, ZONE
from tests.differential.fairlead import Fairlead
from tests.differential.random_storage import MIGRATED, OLD_CLASS, SELECTED_NODE
from tests.differential.verdict import differences


def is_caught(hearings, distort=lambda listed: listed):
    for hearing in hearings:
        fairlead = Fairlead(distort(hearing.listed), hearing.seed)
        if any(differences(fairlead.verdict(name), v) for name, v in hearing.verdicts.items()):
            return True
    return False


def nothing(*_):
    return iter(())


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        pytest.param(Neighbours, "stances_on", nothing, id="no symmetry"),
        pytest.param(PodRules, "exclusive_disks", nothing, id="disks are shared"),
        pytest.param(Attachments, "count_attachment", nothing, id="attachments are free"),
        pytest.param(Attachments, "is_mounted", lambda *_: False, id="any claim can be shared"),
        pytest.param(Toleration, "covers", lambda own, taint: own.key == taint.key, id="by key"),
        pytest.param(VolumeCheck, "_own_volume", lambda *_: None, id="no reserved volumes"),
        pytest.param(
            Topology,
            "spread_domains",
            lambda self, spread, *_: self.domains(spread.key),
            id="every node counts for spreading",
        ),
    ],
)
def test_a_broken_rule_is_caught(hearings, monkeypatch, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)
    assert is_caught(hearings)


def test_a_first_pod_that_waits_for_company_is_caught(hearings, monkeypatch):
    monkeypatch.setattr(
        "scheduler.kube.affinity.Affinities.required_for", lambda own, _: own.required
    )
    assert is_caught(hearings)


def without(value, field):
    if isinstance(value, dict):
        return {key: without(each, field) for key, each in value.items() if key != field}
    return [without(each, field) for each in value] if isinstance(value, list) else value


FIELDS = {
    "nodes": ["unschedulable", "taints"],
    "pods": [
        *("nodeSelector", "matchFields", "tolerations", "effect", "deletionTimestamp", "phase"),
        *("hostIP", "protocol", "restartPolicy", "readOnly", "ephemeral"),
        *(
            "namespaces",
            "namespaceSelector",
            "minDomains",
            "nodeAffinityPolicy",
            "nodeTaintsPolicy",
        ),
        *("awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd"),
    ],
    "persistentvolumes": [
        *("nodeAffinity", ZONE, OLD_ZONE, REGION, "claimRef", "volumeMode", "csi", OLD_CLASS),
    ],
    "persistentvolumeclaims": [
        *(SELECTED_NODE, OLD_CLASS, "selector", "accessModes", "resources", "volumeMode"),
        *("volumeAttributesClassName", "ownerReferences", "deletionTimestamp"),
    ],
    "storageclasses": ["allowedTopologies"],
    "csidrivers": ["storageCapacity"],
    "csinodes": ["allocatable", MIGRATED],
    "csistoragecapacities": ["capacity", "maximumVolumeSize", "nodeTopology"],
}


@pytest.mark.parametrize(
    ("plural", "field"), [(plural, field) for plural in FIELDS for field in FIELDS[plural]]
)
def test_each_field_decides_some_case(hearings, plural, field):
    assert is_caught(hearings, lambda listed: listed | {plural: without(listed[plural], field)})


@pytest.mark.parametrize(
    ("operator", "wrong"),
    [
        ("In", "NotIn"),
        ("NotIn", "In"),
        ("Exists", "DoesNotExist"),
        ("DoesNotExist", "Exists"),
        ("Gt", "Lt"),
        ("Lt", "Gt"),
    ],
)
def test_each_operator_of_node_affinity_decides_some_case(hearings, operator, wrong):
    def misread(listed):
        pods = deepcopy(listed["pods"])
        for affinity in (pod["spec"].get("affinity", {}) for pod in pods):
            text = msgspec.json.encode(affinity.get("nodeAffinity", {})).decode()
            text = text.replace(f'"{operator}"', f'"{wrong}"')
            affinity["nodeAffinity"] = msgspec.json.decode(text)
        return listed | {"pods": pods}

    assert is_caught(hearings, misread)


@pytest.mark.parametrize("field", ["matchLabelKeys", "mismatchLabelKeys"])
def test_label_keys_decide_some_case(hearings, field):
    def unfold(value):
        """The API server has folded the keys into the selector, so they are taken out there."""
        if isinstance(value, list):
            return [unfold(each) for each in value]
        if not isinstance(value, dict):
            return value
        if keys := value.get(field):
            selector = value["labelSelector"]
            kept = [e for e in selector.get("matchExpressions", ()) if e["key"] not in keys]
            return value | {field: [], "labelSelector": selector | {"matchExpressions": kept}}
        return {key: unfold(each) for key, each in value.items()}

    assert is_caught(hearings, unfold)
