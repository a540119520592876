"""What a kubelet leaves on its node for a pod: cgroups, and links to the containers' logs."""

import hashlib
import uuid


class Pod:
    def __init__(self, links, namespace, name):
        self.namespace, self.name, self._links = namespace, name, links
        self.uid = str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{name}.{namespace}"))
        self.cgroup = f"/kubepods/pod{self.uid}"

    def id_of(self, container):
        return hashlib.sha256(f"{self.uid}{container}".encode()).hexdigest()

    def cgroup_of(self, container):
        return f"{self.cgroup}/{self.id_of(container)}"

    def link(self, container):
        (self._links / f"{self.name}_{self.namespace}_{container}-{self.id_of(container)}.log").symlink_to(
            f"/var/log/pods/{self.namespace}_{self.name}_{self.uid}/{container}/0.log")

    def names(self, container=None):
        return {"pod_namespace": self.namespace, "pod_name": self.name, "container_name": container}
