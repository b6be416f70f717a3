"""The chart's own service account and rights, for a scheduler that a test starts."""

import json

import yaml

from tests.chart.cluster import Requester
from tests.chart.tools import part_of, render_text, run
from tests.cluster.waiting import eventually
from tests.cluster.world import NAMESPACES

RBAC = "/apis/rbac.authorization.k8s.io/v1"
RIGHTS = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
GUARDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "FlowSchema")
OTHERS_PARTS = ("webhook ", "viewer ")


class Account:
    def __init__(self, world, kinds=RIGHTS):
        self._world, self._api = world, world.api
        rendered = yaml.safe_load_all(render_text(release=world.home, namespace=world.home))
        wanted = [
            each
            for each in filter(None, rendered)
            if each["kind"] in kinds and part_of(each) not in OTHERS_PARTS
        ]
        run("kubectl", "create", "--filename=-", plane=world.plane, stdin=yaml.dump_all(wanted))
        names = {each["kind"]: each["metadata"]["name"] for each in wanted}
        self.name = names["ServiceAccount"]
        self._roles = [f"{RBAC}/clusterroles/{names['ClusterRole']}"]
        self._roles.append(f"{RBAC}/namespaces/{world.home}/roles/{names['Role']}")
        world.adopt(self._roles[0])
        world.adopt(f"{RBAC}/clusterrolebindings/{names['ClusterRoleBinding']}")
        self.token_file = world.plane.directory / f"token-{world.home}"
        self._tokens = 0
        self.renew_token()
        user = Requester(world.plane, f"system:serviceaccount:{world.home}:{self.name}")
        for path in (world.pods, world.configmaps):
            eventually(lambda path=path: user.send("GET", path).status, 200)

    def kubeconfig(self, proxy):
        config = json.loads(self._world.plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": proxy.url}
        config["users"][0]["user"] = {"tokenFile": str(self.token_file)}
        path = self._world.plane.directory / f"kubeconfig-{proxy.server_port}"
        path.write_text(json.dumps(config))
        return path

    def renew_token(self):
        """As the kubelet does. The token is bound to a Secret, and ends with it."""
        home, self._tokens = f"{NAMESPACES}/{self._world.home}", self._tokens + 1
        name = f"token-{self._tokens}"
        self._api.create(f"{home}/secrets", {"metadata": {"name": name}})
        spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": name}}
        granted = self._api.create(f"{home}/serviceaccounts/{self.name}/token", {"spec": spec})
        fresh = self.token_file.with_suffix(".new")
        fresh.write_text(granted["status"]["token"])
        fresh.replace(self.token_file)

    def revoke_token(self):
        self._api.delete(f"{NAMESPACES}/{self._world.home}/secrets/token-{self._tokens}")

    def withhold(self, verb, resource):
        """Returns the function that gives the permission back."""
        before = {path: self._api.get(path)["rules"] for path in self._roles}
        for path, rules in before.items():
            kept = [
                rule | {"verbs": [one_verb], "resources": [one_resource]}
                for rule in rules
                for one_verb in rule["verbs"]
                for one_resource in rule["resources"]
                if (one_verb, one_resource) != (verb, resource)
            ]
            self._api.patch(path, {"rules": kept})

        def give_back():
            for path, rules in before.items():
                self._api.patch(path, {"rules": rules})

        return give_back
