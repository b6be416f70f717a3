"""What the API server stores once it has asked the webhook."""

import base64
import gzip
import json
import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import psutil
import pytest
import urllib3

from scheduler.kube.admission import templates
from scheduler.kube.admission.stamps import Trust, decide
from scheduler.model.objects import Identity
from scheduler.sandbox import objects
from scheduler.sandbox.control_plane import ControlPlane
from scheduler.sandbox.objects import USER_ANNOTATION
from tests.chart.cluster import Requester, eventually
from tests.chart.tools import ToolError, run
from tests.chart.workloads import KINDS, PODS, annotation_patch, around, collection, workload
from tests.webhook.release import Release, let_everyone_edit

ANALYST = {"user": "analyst", "groups": ["ml", "staff", "system:authenticated"]}
BUILDER = {"user": "builder", "groups": ["staff", "system:authenticated"]}
OURS = {"schedulerName": "fairlead"}
REUSABLE = [kind for kind in KINDS if kind not in ("Pod", "Job")]
NEW_IMAGE = {"spec": {"containers": [{"name": "main", "image": "other"}]}}
CONTROLLER = "system:serviceaccount:kube-system:job-controller"
CONFIGMAPS = "/api/v1/namespaces/fairlead/configmaps"
QUEUES = """
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: default
            limits:
              - {users: [analyst], maxresources: {vcore: 3}}
"""


@pytest.fixture(scope="module")
def release():
    """The chart with a running webhook."""
    with ControlPlane() as plane:
        let_everyone_edit(plane)
        trusted = {"trustedUsers": ["airflow", "hub-[0-9]+"], "trustedGroups": ["portals?"]}
        names = ["fairlead", "yunikorn"]
        release = Release(plane, queues=QUEUES, admissionPolicy=trusted, schedulerNames=names)
        release.webhook = release.start_webhook().wait_until_ready()
        eventually(release.stamps)
        yield release
        release.webhook.stop()
        assert "Traceback" not in release.webhook.log.read_text()


@pytest.fixture
def analyst(release):
    return Requester(release.plane, "analyst", "ml", "staff")


@pytest.fixture
def builder(release):
    return Requester(release.plane, "builder", "staff")


def pod_of(kind, body):
    return templates.pod_in(body, templates.KINDS[f"{kind.lower()}s"])


def identity(kind, reply):
    assert reply.status < 300, reply.data
    stamp = templates.stamp_of(pod_of(kind, reply.json()))
    return stamp and json.loads(stamp)


def naming(user, *groups):
    return {USER_ANNOTATION: json.dumps({"user": user, "groups": groups})}


def try_out(sender, kind, annotations=None, **spec):
    body = workload(kind, annotations, **OURS | spec)
    return sender.send("POST", f"{collection(kind)}?dryRun=All", body)


def submit(sender, kind, annotations=None, **spec):
    body = workload(kind, annotations, **OURS | spec)
    if kind in ("Deployment", "ReplicaSet"):
        body["spec"]["replicas"] = 0
    if kind == "Pod":
        body["spec"]["schedulingGates"] = [{"name": "held"}]
    reply = sender.send("POST", collection(kind), body)
    assert reply.status == 201, reply.data
    return f"{collection(kind)}/{body['metadata']['name']}", body


@pytest.mark.parametrize("kind", KINDS)
def test_the_submitter_is_stamped_with_all_their_groups(analyst, kind):
    for annotations in (None, {"other": "x"}, naming("analyst", "staff")):
        reply = try_out(analyst, kind, annotations)
        assert identity(kind, reply) == ANALYST
        kept = pod_of(kind, reply.json())["metadata"]["annotations"]
        assert kept.keys() == {USER_ANNOTATION, *(annotations or ())}
    assert identity(kind, try_out(analyst, kind, schedulerName="default-scheduler")) is None


def test_naming_another_is_refused_on_a_pod_and_corrected_on_a_copied_template(builder):
    refused = try_out(builder, "Pod", naming("analyst", "ml"))
    assert (refused.status, "does not name you" in refused.json()["message"]) == (403, True)
    copied = try_out(builder, "Job", naming("analyst", "ml"))
    assert identity("Job", copied) == BUILDER
    assert "will run as you, builder" in copied.headers["Warning"]


@pytest.mark.parametrize(
    ("sender", "is_trusted"),
    [
        (["airflow"], True),
        (["hub-7"], True),
        (["web", "portal"], True),
        (["my-airflow"], False),
        (["hub-7x"], False),
        (["web", "portals-2"], False),
    ],
)
def test_the_trusted_may_name_the_user(release, sender, is_trusted):
    reply = try_out(Requester(release.plane, *sender, "staff"), "Job", naming("analyst", "ml"))
    assert identity("Job", reply)["user"] == ("analyst" if is_trusted else sender[0])


def test_a_trusted_submitter_that_names_nobody(release):
    airflow = Requester(release.plane, "airflow")
    assert identity("Pod", try_out(airflow, "Pod"))["user"] == "airflow"
    assert "must be" in try_out(airflow, "Pod", {USER_ANNOTATION: "analyst"}).json()["message"]
    child = workload("ReplicaSet", None, **OURS)
    owner = {"apiVersion": "x/v1", "kind": "Rollout", "name": "r", "uid": "1", "controller": True}
    child["metadata"]["ownerReferences"] = [owner]
    path = f"{collection('ReplicaSet')}?dryRun=All"
    assert identity("ReplicaSet", airflow.send("POST", path, child)) is None
    pretender = Requester(release.plane, "builder", "staff")
    assert identity("ReplicaSet", pretender.send("POST", path, child)) == BUILDER


def test_odd_names_pass_the_policy_too(release):
    user = 'CORP\\ingénieur "<b>" \u2028x'
    groups = ["staff", 'a"],"user":"root', *(f"CN=team-{n},OU=Groups,DC=x" for n in range(1500))]
    sender = Requester(release.plane, user.encode().decode("latin-1"), "staff", "with\ttab")
    assert identity("Pod", try_out(sender, "Pod"))["user"] == user
    sender = Requester(release.plane, user.encode().decode("latin-1"), *groups)
    expected = {"user": user, "groups": [*groups, "system:authenticated"]}
    assert identity("Pod", try_out(sender, "Pod")) == expected
    crowded = Requester(release.plane, "analyst", "staff", *(f"{n:0100}" for n in range(700)))
    assert "65,536 characters" in try_out(crowded, "Pod").json()["message"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_update_that_starts_no_other_code_keeps_the_stamp(analyst, builder, kind):
    path, _ = submit(analyst, kind)
    changes = [{USER_ANNOTATION: None}, naming("analyst", "staff"), naming("intern", "ml")]
    for sender in (analyst, builder):
        for change in [*changes, {"kubectl.kubernetes.io/restartedAt": "now"}]:
            reply = sender.send("PATCH", f"{path}?dryRun=All", annotation_patch(kind, change))
            assert identity(kind, reply) == ANALYST


def test_replacing_or_applying_the_same_manifest_starts_no_rollout(release, analyst, builder):
    path, body = submit(analyst, "Deployment")
    assert builder.send("PUT", path, body).json()["metadata"]["generation"] == 1
    manifest = json.dumps({"apiVersion": "apps/v1", "kind": "Deployment", **body})
    for command in (["apply", "--server-side"], ["diff", "--server-side"]):
        as_builder = ["--as=builder", "--as-group=staff", "-f-"]
        run("kubectl", *command, *as_builder, plane=release.plane, stdin=manifest)
    assert release.plane.api.get(path)["metadata"]["generation"] == 1


@pytest.mark.parametrize("kind", REUSABLE)
def test_whoever_changes_what_runs_is_charged(release, analyst, builder, kind):
    path, _ = submit(analyst, kind)
    edit, dry_run = around(kind, NEW_IMAGE), f"{path}?dryRun=All"
    assert identity(kind, builder.send("PATCH", dry_run, edit)) == BUILDER
    airflow = Requester(release.plane, "airflow")
    assert identity(kind, airflow.send("PATCH", dry_run, edit)) == ANALYST
    claim = annotation_patch(kind, naming("builder", "staff"))
    assert identity(kind, builder.send("PATCH", dry_run, claim)) == BUILDER


def test_switching_to_fairlead_stamps_whoever_does_it(analyst, builder):
    path, _ = submit(analyst, "Deployment", naming("analyst", "ml"), schedulerName="other")
    switch = around("Deployment", {"spec": OURS})
    assert identity("Deployment", builder.send("PATCH", path, switch)) == BUILDER


def test_a_queueing_tool_that_places_a_suspended_job_does_not_take_it_over(analyst, builder):
    path, _ = submit(analyst, "Job")
    edit = around("Job", {"spec": {"nodeSelector": {"pool": "spot"}}})
    assert identity("Job", builder.send("PATCH", path, edit)) == ANALYST


def test_taking_a_stamp_out_again_spares_the_other_annotations(release, builder):
    controller = Requester(release.plane, CONTROLLER, "staff")
    for kind in ("Pod", "Job"):
        path, body = submit(controller, kind, {"note": "kept"})
        reply = builder.send("PATCH", path, annotation_patch(kind, naming("builder", "staff")))
        assert identity(kind, reply) is None
        stored = pod_of(kind, reply.json())["metadata"]
        assert stored["annotations"] == {"note": "kept"}
        assert stored["labels"]["name"] == body["metadata"]["name"]


def test_being_asked_again_changes_nothing():
    def version(kind, stamp, image):
        annotations = {} if stamp is None else {USER_ANNOTATION: stamp}
        pod = {"metadata": {"annotations": annotations}, "spec": {"image": image}}
        return templates.outline(templates.around(pod, kind), kind)

    stamps = [None, *(naming(user, "ml")[USER_ANNOTATION] for user in ("analyst", "intern"))]
    senders = [Identity("analyst", ("ml", "staff")), Identity("airflow", ("tools",))]
    trust = Trust(["airflow"], [])
    for name, sender, given in product(("jobs", "cronjobs"), senders, stamps):
        kind = templates.KINDS[name]
        for old in (None, *(version(kind, *each) for each in product(stamps, "ab"))):
            first = decide(kind, version(kind, given, "a"), old, sender, trust).stamp
            assert decide(kind, version(kind, first, "a"), old, sender, trust).stamp == first


def test_namespaces_opt_in(release, analyst):
    def admitted(namespace, sender=analyst, kind="Pod", owners=(), **spec):
        path = collection(kind).replace("default", namespace) + "?dryRun=All"
        body = workload(kind, None, **spec)
        body["metadata"]["ownerReferences"] = owners
        reply = sender.send("POST", path, body)
        user = (identity(kind, reply) or {}).get("user")
        return pod_of(kind, reply.json())["spec"]["schedulerName"], user

    api, label = release.plane.api, {"fairlead/scheduler-name": "fairlead"}
    api.create("/api/v1/namespaces", {"metadata": {"name": "batch", "labels": label}})
    for name in ("kube-system", "fairlead"):
        api.patch(f"/api/v1/namespaces/{name}", {"metadata": {"labels": label}})
    eventually(lambda: admitted("batch") == ("fairlead", "analyst"))
    controller = Requester(release.plane, CONTROLLER, "staff")
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "1", "controller": True}
    assert admitted("batch", controller, owners=[owner]) == ("fairlead", None)
    assert admitted("batch", kind="Deployment") == ("default-scheduler", "analyst")
    assert admitted("batch", controller, kind="ReplicaSet") == ("default-scheduler", None)
    assert admitted("batch", schedulerName="other") == ("other", None)
    assert admitted("batch", nodeName="n") == ("default-scheduler", None)
    for name in ("default", "kube-system", "fairlead"):
        assert admitted(name) == ("default-scheduler", None)

    key = "yunikorn.apache.org/namespace.enableYuniKorn"
    api.create("/api/v1/namespaces", {"metadata": {"name": "old", "annotations": {key: "true"}}})
    eventually(lambda: admitted("old") == ("yunikorn", "analyst"))
    api.patch("/api/v1/namespaces/old", {"metadata": {"annotations": {key: "false"}}})
    eventually(lambda: admitted("old") == ("default-scheduler", None))


def try_config(release, name="fairlead-configs", namespace="fairlead", **fields):
    body = objects.config_map(name, namespace, {}) | fields
    admin = Requester(release.plane, "admin", "system:masters")
    return admin.send("POST", f"/api/v1/namespaces/{namespace}/configmaps?dryRun=All", body)


def test_kubectl_shows_why_a_config_is_refused(release):
    typo = {"queues.yaml": QUEUES.replace("submitacl", "submitacls")}
    manifest = json.dumps(objects.config_map("fairlead-configs", "fairlead", typo))
    with pytest.raises(ToolError, match=r"ConfigMap fairlead-configs: line 6.*submitacls"):
        run("kubectl", "apply", "-f-", plane=release.plane, stdin=manifest)
    assert try_config(release, name="other", data=typo).status == 201
    assert try_config(release, namespace="default", data=typo).status == 201
    packed = {"queues.yaml.gz": base64.b64encode(gzip.compress(b"partitions: 3")).decode()}
    assert try_config(release, binaryData=packed).status == 400
    assert "log.level" in try_config(release, data={"log.level": "loud"}).json()["message"]


def test_a_config_is_judged_together_with_the_other_one(release):
    api, defaults = release.plane.api, f"{CONFIGMAPS}/fairlead-defaults"
    api.patch(defaults, {"data": {"spare.yaml": "partitions: 3"}})
    reply = try_config(release, data={"service.policyGroup": "spare"})
    assert "ConfigMap fairlead-defaults" in reply.json()["message"]
    overridden = {"service.policyGroup": "spare", "spare.yaml": QUEUES}
    assert try_config(release, data=overridden).status == 201


def test_pods_are_admitted_while_a_large_config_is_checked(release):
    # JSON escapes take the review over aiohttp's default limit of 1 MiB.
    leaves = "".join(f"          - name: q{n}\n" for n in range(4000)) + "          - nam: x\n"
    padding = {"padding": "<" * 800_000}
    webhook = psutil.Process(release.webhook.process.pid)
    with ThreadPoolExecutor() as threads:
        checked = threads.submit(
            try_config, release, data={"queues.yaml": QUEUES + leaves, **padding}
        )
        (validator,) = eventually(webhook.children)
        validator.suspend()
        try:
            assert release.stamps()
            assert not checked.done()
        finally:
            validator.resume()
        assert checked.result().status == 400


def test_what_is_no_review_gets_an_error_and_harms_nothing(release):
    bundle = release.plane.api.get(release.secret)["data"]["tls.crt"]
    tls = ssl.create_default_context(cadata=base64.b64decode(bundle).decode())
    name = "fairlead-webhook.fairlead.svc"
    with urllib3.HTTPSConnectionPool(
        "127.0.0.1", release.port, ssl_context=tls, server_hostname=name
    ) as pool:
        for body in (b"", b"[]", b'{"request": {}}', os.urandom(99), b"[" * 100_000):
            assert pool.request("POST", "/stamp", body=body).status == 400
    assert release.stamps()
    assert "certificate_expiry_timestamp_seconds 1." in release.webhook.get("/metrics")


def test_the_account_has_exactly_these_permissions(release):
    def permissions(name):
        review = Requester(release.plane, f"system:serviceaccount:fairlead:{name}").send(
            "POST",
            "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
            {"spec": {"namespace": "fairlead"}},
        )
        return {
            f"{verb} {resource} {name}"
            for rule in review.json()["status"]["resourceRules"]
            for resource in rule["resources"]
            for verb in rule["verbs"]
            for name in rule.get("resourceNames", ["*"])
        }

    written = [f"{kind}webhookconfigurations zz-fairlead" for kind in ("mutating", "validating")]
    written.append("secrets fairlead-webhook")
    assert permissions("fairlead-webhook") - permissions("nobody") == {
        *(f"get configmaps fairlead-{name}" for name in ("defaults", "configs", "state")),
        *(f"{verb} {what}" for verb in ("get", "update") for what in written),
    }


def test_a_user_limit_follows_a_person_through_controllers_and_a_restart(release, analyst, builder):
    def create(sender, kind, replicas=1, **fields):
        containers = objects.pod("p", cpu=1)["spec"]["containers"]
        body = workload(kind, None, containers=containers, **OURS)
        body["spec"] |= {"replicas": replicas} if kind == "Deployment" else {"suspend": False}
        body["spec"] |= fields
        assert sender.send("POST", collection(kind).replace("default", "team"), body).status == 201
        return body["metadata"]["name"]

    def kubectl(*arguments):
        return run("kubectl", "-n", "team", *arguments, plane=plane)

    def tally():
        def state(pod):
            user = json.loads(pod["metadata"]["annotations"][USER_ANNOTATION])["user"]
            (condition,) = pod["status"].get("conditions", [{}])
            return user, condition.get("reason", condition.get("status", ""))

        return sorted(map(state, api.get(PODS.replace("default", "team"))["items"]))

    plane, api = release.plane, release.plane.api
    api.create("/api/v1/namespaces", {"metadata": {"name": "team"}})
    api.create("/api/v1/nodes", objects.node("big", cpu=64))
    scheduler = release.start_scheduler()
    manager = plane.start_controller_manager("deployment", "replicaset", "job", "cronjob")
    web = create(analyst, "Deployment", replicas=2)
    create(analyst, "Job")
    create(builder, "Job")
    running = [("analyst", "True")] * 3 + [("builder", "True")]
    eventually(lambda: tally() == running)

    scheduler.stop()
    nightly = create(analyst, "CronJob")
    # As if it had been made years ago, so that a run is due.
    due = {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}
    api.patch(f"/apis/batch/v1/namespaces/team/cronjobs/{nightly}/status", due)
    kubectl("scale", f"deployment/{web}", "--replicas=3")
    scheduler = release.start_scheduler()
    eventually(lambda: tally() == sorted(running + [("analyst", "UserLimit")] * 2))

    as_builder = ["--as=builder", "--as-group=staff"]
    kubectl("set", "image", f"deployment/{web}", "main=other", *as_builder)
    eventually(lambda: tally().count(("builder", "True")) == 2)
    kubectl("rollout", "undo", f"deployment/{web}", *as_builder)
    sets = "/apis/apps/v1/namespaces/team/replicasets"
    eventually(lambda: len(api.get(sets)["items"]) == 3)
    deployment = api.get(f"/apis/apps/v1/namespaces/team/deployments/{web}")
    assert json.loads(templates.stamp_of(deployment["spec"]["template"])) == BUILDER
    assert "collisionCount" not in deployment["status"]
    manager.kill()

    driver = analyst.send("POST", PODS, objects.pod("driver")).json()["metadata"]
    executor = objects.pod("executor", cpu=4)
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "driver", "uid": driver["uid"]}
    executor["metadata"]["ownerReferences"] = [owner]
    account = Requester(plane, "system:serviceaccount:default:default")
    assert account.send("POST", PODS, executor).status == 201
    (condition,) = eventually(lambda: api.get(f"{PODS}/executor")["status"].get("conditions"))
    assert (condition["reason"], "analyst" in condition["message"]) == ("UserLimit", True)
    scheduler.stop()
