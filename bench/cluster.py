"""A synthetic dual-stack cluster as `kubectl get ... -A -o json|yaml` would print it.

The cluster is healthy apart from the planted faults. It holds the look-alikes that a
careless checker flags: host-network pods, and finished pods whose address was reused.
Once its objects are made, `truth` lists the planted faults as [rule, kind, namespace, name].
"""

import json
import random
import uuid
from collections.abc import Iterator
from typing import Any, TextIO

Json = dict[str, Any]

PODS_PER_NODE = 30
STARTED = "2026-01-05T09:00:00Z"


class Cluster:
    replicas = 15

    def __init__(self, pods: int, faults: int = 5, seed: int = 1) -> None:
        self.random = random.Random(seed)
        self.services = max(pods // self.replicas, 4 * faults + 2)
        self.nodes = self.services * self.replicas // PODS_PER_NODE + 1
        self.seed = seed
        picked = self.random.sample(range(self.services), 4 * faults)
        self.evicted = set(picked[:faults])
        self.reversed = set(picked[faults : 2 * faults])
        self.copies = dict(zip(picked[2 * faults : 3 * faults], picked[3 * faults :], strict=True))
        self.copied = set(self.copies.values())
        self.truth: list[list[str | None]] = []

    def namespace(self, service: int) -> str:
        return f"team-{service // 20}"

    def is_evicted(self, service: int, replica: int) -> bool:
        return replica == 0 and service in self.evicted

    def is_duplicate(self, service: int, replica: int) -> bool:
        return replica == 0 and (service in self.copies or service in self.copied)

    def uid(self, name: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{self.seed}/{name}"))

    def meta(self, name: str, namespace: str | None, labels: Json) -> Json:
        meta: Json = {"creationTimestamp": STARTED, "labels": labels, "name": name}
        if namespace:
            meta["namespace"] = namespace
        return meta | {"resourceVersion": str(self.random.randrange(10**8)), "uid": self.uid(name)}

    @staticmethod
    def node_ips(node: int) -> list[str]:
        return [f"172.{16 + (node >> 15)}.{node >> 7 & 255}.{(node & 127) + 1}", f"fd00:1::{node + 1:x}"]

    @staticmethod
    def prefixes(node: int) -> tuple[str, str]:
        return f"10.{node >> 8}.{node & 255}.", f"fd00:10:{node + 1:x}::"

    def slot(self, service: int, replica: int) -> tuple[int, list[str]]:
        index = service * self.replicas + replica
        node, host = index % self.nodes, index // self.nodes + 2
        v4, v6 = self.prefixes(node)
        return node, [f"{v4}{host}", f"{v6}{host:x}"]

    def member(self, service: int, replica: int) -> tuple[str, int, list[str]]:
        """The name, node and addresses of one replica, with any planted fault applied."""
        source = self.copies.get(service, service) if replica == 0 else service
        node, ips = self.slot(source, replica)
        if replica == 0 and service in self.reversed:
            ips = ips[::-1]
        return f"app-{service}-7c9f8d6b5-{replica:05d}", node, ips

    def node(self, node: int) -> Json:
        name, (v4, v6) = f"node-{node}", self.prefixes(node)
        addresses = [{"address": ip, "type": "InternalIP"} for ip in self.node_ips(node)]
        size = {"cpu": "16", "ephemeral-storage": "104845292Ki", "memory": "64456980Ki", "pods": "110"}
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": self.meta(name, None, {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}),
            "spec": {"podCIDR": f"{v4}0/24", "podCIDRs": [f"{v4}0/24", f"{v6}/64"]},
            "status": {
                "addresses": addresses + [{"address": name, "type": "Hostname"}],
                "allocatable": size,
                "capacity": size,
                "conditions": [
                    {"lastTransitionTime": STARTED, "reason": "KubeletReady", "status": "True", "type": "Ready"}
                ],
                "images": [
                    {"names": [f"registry.example.com/team/app-{i}:1.4.2"], "sizeBytes": 91234567} for i in range(20)
                ],
                "nodeInfo": {"containerRuntimeVersion": "containerd://2.1.4", "kubeletVersion": "v1.34.3"},
            },
        }

    def pod(
        self, name: str, namespace: str, app: str, node: int, ips: list[str], phase: str, host_network: bool = False
    ) -> Json:
        running, image = phase == "Running", f"registry.example.com/team/{app}:1.4.2"
        probe = {
            "failureThreshold": 3,
            "httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"},
            "periodSeconds": 10,
            "successThreshold": 1,
            "timeoutSeconds": 1,
        }
        mounts = [
            {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": "kube-api-access", "readOnly": True}
        ]
        ended = {
            "exitCode": 0 if phase == "Succeeded" else 137,
            "finishedAt": "2026-01-05T09:30:00Z",
            "startedAt": STARTED,
        }
        ready = str(running)
        spec: Json = {
            "containers": [
                {
                    "env": [{"name": f"SETTING_{i}", "value": f'value "{i}" of {app}'} for i in range(6)],
                    "image": image,
                    "imagePullPolicy": "IfNotPresent",
                    "livenessProbe": probe,
                    "name": "app",
                    "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
                    "readinessProbe": probe,
                    "resources": {"limits": {"memory": "512Mi"}, "requests": {"cpu": "100m", "memory": "256Mi"}},
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "File",
                    "volumeMounts": mounts,
                }
            ],
            "dnsPolicy": "ClusterFirst",
            "enableServiceLinks": True,
            **({"hostNetwork": True} if host_network else {}),
            "nodeName": f"node-{node}",
            "preemptionPolicy": "PreemptLowerPriority",
            "priority": 0,
            "restartPolicy": "Never" if phase == "Succeeded" else "Always",
            "schedulerName": "default-scheduler",
            "securityContext": {},
            "serviceAccount": "default",
            "serviceAccountName": "default",
            "terminationGracePeriodSeconds": 30,
            "tolerations": [
                {
                    "effect": "NoExecute",
                    "key": f"node.kubernetes.io/{key}",
                    "operator": "Exists",
                    "tolerationSeconds": 300,
                }
                for key in ("not-ready", "unreachable")
            ],
            "volumes": [
                {
                    "name": "kube-api-access",
                    "projected": {
                        "defaultMode": 420,
                        "sources": [
                            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
                            {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
                            {
                                "downwardAPI": {
                                    "items": [
                                        {
                                            "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"},
                                            "path": "namespace",
                                        }
                                    ]
                                }
                            },
                        ],
                    },
                }
            ],
        }
        status = {
            "conditions": [
                {"lastProbeTime": None, "lastTransitionTime": STARTED, "status": value, "type": kind}
                for kind, value in (
                    ("PodReadyToStartContainers", ready),
                    ("Initialized", "True"),
                    ("Ready", ready),
                    ("ContainersReady", ready),
                    ("PodScheduled", "True"),
                )
            ],
            "containerStatuses": [
                {
                    "containerID": f"containerd://{self.random.getrandbits(256):064x}",
                    "image": image,
                    "imageID": f"{image}@sha256:{self.random.getrandbits(256):064x}",
                    "lastState": {},
                    "name": "app",
                    "ready": running,
                    "restartCount": 0,
                    "started": running,
                    "state": {"running": {"startedAt": STARTED}} if running else {"terminated": ended},
                    "volumeMounts": mounts,
                }
            ],
            "hostIP": self.node_ips(node)[0],
            "hostIPs": [{"ip": ip} for ip in self.node_ips(node)],
            "phase": phase,
            "podIP": ips[0],
            "podIPs": [{"ip": ip} for ip in ips],
            "qosClass": "Burstable",
            **({"reason": "Evicted"} if phase == "Failed" else {}),
            "startTime": STARTED,
        }
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self.meta(name, namespace, {"app": app, "tier": "backend"}),
            "spec": spec,
            "status": status,
        }

    def pods(self, service: int) -> Iterator[Json]:
        namespace = self.namespace(service)
        for replica in range(self.replicas):
            name, node, ips = self.member(service, replica)
            evicted = self.is_evicted(service, replica)
            if replica == 0 and service in self.reversed:
                self.truth.append(["pod-ip-family-order", "Pod", namespace, name])
            if self.is_duplicate(service, replica):
                self.truth.append(["duplicate-pod-ip", "Pod", namespace, name])
            yield self.pod(name, namespace, f"app-{service}", node, ips, "Failed" if evicted else "Running")
        if service % 10 == 0:
            node, ips = self.slot(service, 1)
            yield self.pod(f"report-{service}", namespace, "report", node, ips, "Succeeded")
            yield self.pod(
                f"agent-{service}", namespace, "agent", service // 20, self.node_ips(service // 20), "Running", True
            )

    def service(self, service: int) -> Json:
        name, ip = f"app-{service}", f"100.{64 + (service >> 15)}.{service >> 7 & 255}.{(service & 127) + 1}"
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": self.meta(name, self.namespace(service), {"app": name}),
            "spec": {
                "clusterIP": ip,
                "clusterIPs": [ip],
                "internalTrafficPolicy": "Cluster",
                "ipFamilies": ["IPv4"],
                "ipFamilyPolicy": "SingleStack",
                "ports": [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": "http"}],
                "selector": {"app": name},
                "sessionAffinity": "None",
                "type": "ClusterIP",
            },
            "status": {"loadBalancer": {}},
        }

    def endpoints(self, service: int) -> Iterator[Json]:
        """The Service's Endpoints and its EndpointSlice."""
        app, namespace = f"app-{service}", self.namespace(service)
        subset: Json = {"addresses": []}
        listed = []
        for replica in range(self.replicas):
            name, node, ips = self.member(service, replica)
            ready, ip = not self.is_evicted(service, replica), next(ip for ip in ips if "." in ip)
            place = {
                "nodeName": f"node-{node}",
                "targetRef": {"kind": "Pod", "name": name, "namespace": namespace, "uid": self.uid(name)},
            }
            subset.setdefault("addresses" if ready else "notReadyAddresses", []).append({"ip": ip} | place)
            listed.append(
                {"addresses": [ip], "conditions": {"ready": ready, "serving": ready, "terminating": False}} | place
            )
        if self.is_evicted(service, 0):
            self.truth.append(["terminal-pod-in-endpoints", "Endpoints", namespace, app])
            self.truth.append(["terminal-pod-in-endpoints", "EndpointSlice", namespace, f"{app}-x7k2p"])
        ports = [{"name": "http", "port": 8080, "protocol": "TCP"}]
        yield {
            "apiVersion": "v1",
            "kind": "Endpoints",
            "metadata": self.meta(app, namespace, {"app": app}) | {"uid": self.uid(f"{app}/ep")},
            "subsets": [subset | {"ports": ports}],
        }
        labels = {
            "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
            "kubernetes.io/service-name": app,
        }
        yield {
            "addressType": "IPv4",
            "apiVersion": "discovery.k8s.io/v1",
            "endpoints": listed,
            "kind": "EndpointSlice",
            "metadata": self.meta(f"{app}-x7k2p", namespace, labels),
            "ports": ports,
        }

    def objects(self) -> Iterator[Json]:
        yield from map(self.node, range(self.nodes))
        for service in range(self.services):
            yield from self.pods(service)
        yield from map(self.service, range(self.services))
        for service in range(self.services):
            yield from self.endpoints(service)


class OneNamespace(Cluster):
    """Every Service is in one namespace."""

    def namespace(self, service: int) -> str:
        return "team"


class SmallServices(Cluster):
    """Few pods, so that the cost of the Services' own rules is not lost in theirs."""

    replicas = 3


class AllEvicted(Cluster):
    """Every entry of every set is at fault."""

    def is_evicted(self, service: int, replica: int) -> bool:
        return True


class OneAddress(Cluster):
    """Every pod has the same two addresses."""

    def slot(self, service: int, replica: int) -> tuple[int, list[str]]:
        return super().slot(service, replica)[0], super().slot(0, 0)[1]

    def is_duplicate(self, service: int, replica: int) -> bool:
        return True


class MissingPods(Cluster):
    """A tenth as many Services as pods. Each selects every pod, and its sets list none."""

    replicas = 10

    def namespace(self, service: int) -> str:
        return "team"

    def pods(self, service: int) -> Iterator[Json]:
        for name, node, ips in (self.member(service, replica) for replica in range(self.replicas)):
            yield self.pod(name, "team", "app", node, ips, "Running")
        # Its end is the newest time in the dump, by which the faults have settled.
        yield self.pod(f"report-{service}", "team", "report", *self.slot(service, 0), "Succeeded")

    def service(self, service: int) -> Json:
        item = super().service(service)
        item["spec"]["selector"] = {"app": "app"}
        self.truth.append(["ready-pod-not-in-endpoints", "Service", "team", item["metadata"]["name"]])
        return item

    def endpoints(self, service: int) -> Iterator[Json]:
        if service == 0:
            self.truth.append(["endpoint-controller-stalled", "Namespace", None, "kube-system"])
        for item in super().endpoints(service):
            yield item | {key: [] for key in ("subsets", "endpoints") if key in item}


def yaml_lines(value: Any, indent: str) -> Iterator[str]:
    """Block YAML in kubectl's layout, for the plain values that this script produces."""
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, (dict, list)) and item:
                yield f"{indent}{key}:"
                yield from yaml_lines(item, indent + "  " * isinstance(item, dict))
            else:
                yield f"{indent}{key}: {yaml_scalar(item)}"
        return
    for item in value:
        if isinstance(item, dict):
            first, *rest = yaml_lines(item, indent + "  ")
            yield f"{indent}- {first.lstrip()}"
            yield from rest
        else:
            yield f"{indent}- {yaml_scalar(item)}"


def yaml_scalar(value: Any) -> str:
    plain = isinstance(value, str) and not (value.isdigit() or value in ("True", "False") or value.startswith("2026-"))
    return str(value) if plain else json.dumps(value)


def write_json(objects: Iterator[Json], out: TextIO) -> None:
    out.write('{\n    "apiVersion": "v1",\n    "items": [')
    for index, item in enumerate(objects):
        out.write("," * bool(index) + ("\n" + json.dumps(item, indent=4)).replace("\n", "\n        "))
    out.write('\n    ],\n    "kind": "List",\n    "metadata": {\n        "resourceVersion": ""\n    }\n}\n')


def write_yaml(objects: Iterator[Json], out: TextIO) -> None:
    out.write("apiVersion: v1\nitems:\n")
    for item in objects:
        out.write("\n".join(yaml_lines([item], "")) + "\n")
    out.write('kind: List\nmetadata:\n  resourceVersion: ""\n')
