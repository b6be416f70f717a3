"""Acting on a sandbox as somebody other than its administrator, and waiting for the outcome."""

import json
import time

import urllib3

from scheduler.sandbox.api import ApiError
from scheduler.sandbox.control_plane import free_port


class Requester:
    """Impersonates a user. Authorization and admission see only that user."""

    def __init__(self, plane, user, *groups):
        self._plane = plane
        self._headers = urllib3.HTTPHeaderDict(
            [
                ("Authorization", f"Bearer {plane.token}"),
                ("Impersonate-User", user),
                *(("Impersonate-Group", group) for group in groups),
            ]
        )

    def send(self, method, path, body=None):
        headers = self._headers.copy()
        headers["Content-Type"] = (
            "application/merge-patch+json" if method == "PATCH" else "application/json"
        )
        with urllib3.connection_from_url(self._plane.url, ca_certs=self._plane.ca_file) as pool:
            return pool.urlopen(method, path, body=body and json.dumps(body), headers=headers)

    def denial(self, method, path, body):
        """Why the admission policy would refuse this write, or None. Nothing is stored."""
        response = self.send(method, f"{path}?dryRun=All", body)
        if response.status < 300:
            return None
        _, by_policy, reason = response.json()["message"].partition("denied request: ")
        assert by_policy, response.data
        return reason


def permissions(requester, namespace):
    review = requester.send(
        "POST",
        "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
        {"spec": {"namespace": namespace}},
    )
    return {
        " ".join([verb, resource, *rule.get("resourceNames", [])])
        for rule in review.json()["status"]["resourceRules"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def eventually(probe, seconds=60):
    """The first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s."
        time.sleep(0.1)
    return result


class Scheduler:
    """`fairlead run` as a process on a sandbox."""

    def __init__(self, plane, command, kubeconfig):
        local = [f"--kubeconfig={kubeconfig}", f"--listen=127.0.0.1:{free_port()}"]
        self.process = plane.spawn("fairlead", [*command, *local])
        self.log = plane.directory / "fairlead.log"

    def until(self, probe):
        """Like `eventually`, but gives up when the process ends, and shows its log."""

        def while_running():
            assert self.process.poll() is None, "The scheduler has exited."
            return probe()

        try:
            return eventually(while_running)
        except AssertionError as error:
            error.add_note(self.log.read_text())
            raise


def find(plane, path):
    try:
        return plane.api.get(path)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def wait_for_policy(plane):
    """The API server takes a moment to load a new policy."""
    probe = {
        "metadata": {"name": "probe", "annotations": {"fairlead/queue": "root.probe"}},
        "spec": {"containers": [{"name": "main", "image": "pause"}]},
    }
    controller = Requester(plane, "system:serviceaccount:kube-system:job-controller")
    eventually(lambda: controller.denial("POST", "/api/v1/namespaces/default/pods", probe))
