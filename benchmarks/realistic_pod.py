"""A batch worker that weighs about 6 KB as the API server returns it."""

import uuid

from scheduler.sandbox import objects
from scheduler.sandbox.api import Json

SETTINGS = (
    *("INPUT_URI", "OUTPUT_URI", "CHECKPOINT_URI", "SCHEMA_URI", "MODEL_URI", "METRICS_URI"),
    *("LOG_URI", "CACHE_URI", "MANIFEST_URI", "LINEAGE_URI", "REJECTS_URI", "REPORT_URI"),
)


def job_uid_of(app: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, app))


def realistic_pod(name: str, cpu: int, queue: str, app: str, user: str) -> Json:
    job_uid = job_uid_of(app)
    size = {"cpu": str(cpu), "memory": f"{2 * cpu}Gi"}
    worker = {
        "name": "worker",
        "image": "registry.example.com/data/pipeline-worker:3.14.2",
        "command": ["python", "-m", "pipeline.worker"],
        "args": [f"--run={app}", f"--shard={name}", "--config=/etc/pipeline/config.yaml"],
        "env": [
            *({"name": key, "value": f"s3://data-lake/{app}/{key.lower()}"} for key in SETTINGS),
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "lake", "key": "token"}}},
        ],
        "ports": [{"name": "metrics", "containerPort": 9090}],
        "resources": {"requests": size, "limits": size},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "metrics"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/pipeline"},
            {"name": "scratch", "mountPath": "/scratch"},
        ],
    }
    pod = objects.pod(
        name,
        queue=queue,
        app=app,
        user=user,
        groups=["engineering", "data"],
        labels={
            "app.kubernetes.io/name": "pipeline-worker",
            "batch.kubernetes.io/job-name": app,
            "batch.kubernetes.io/controller-uid": job_uid,
        },
        annotations={"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
        containers=[worker],
        restartPolicy="Never",
        securityContext={"runAsNonRoot": True, "runAsUser": 1000},
        volumes=[
            {"name": "config", "configMap": {"name": "pipeline"}},
            {"name": "scratch", "emptyDir": {}},
        ],
    )
    pod["metadata"]["ownerReferences"] = [
        {"apiVersion": "batch/v1", "kind": "Job", "name": app, "uid": job_uid, "controller": True}
    ]
    return pod
