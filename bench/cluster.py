"""A generated dual-stack cluster that is as varied as a real one: most of its workloads have 1 to 3 pods.

It is healthy apart from the planted faults, which `truth` lists. It holds the look-alikes that a careless checker
reports: host-network pods, and finished pods whose address was reused.
"""

import json
from collections.abc import Iterator
from typing import Any

from dice import Dice, Json
from workloads import Pod, Workload, node_ips, pod_status, timestamp, token_volume

# A planted fault is [rule, kind, namespace, name].
Fault = list[str]

NOW = 1_767_603_600
FOUNDED = NOW - 4_000_000
PODS_PER_NODE = 30
SLICE_SIZE = 100
DAEMONS = ("cni-agent", "log-shipper", "node-metrics")
# How common each kind and number of replicas is. The replicas of a Job are its finished runs.
WEIGHTS = {
    ("ReplicaSet", 1): 360,
    ("ReplicaSet", 2): 220,
    ("ReplicaSet", 3): 150,
    ("ReplicaSet", 8): 40,
    ("ReplicaSet", 30): 8,
    ("ReplicaSet", 250): 2,
    ("StatefulSet", 1): 40,
    ("StatefulSet", 3): 50,
    ("Job", 1): 70,
    ("Job", 3): 60,
}


def pod_prefixes(node: int) -> tuple[str, str]:
    return f"10.{node >> 8}.{node & 255}.", f"fd00:10:{node + 1:x}::"


def cluster_ip(number: int) -> str:
    return f"100.{64 + (number >> 15)}.{number >> 7 & 255}.{(number & 127) + 1}"


def endpoint_target(workload: Workload, pod: Pod) -> Json:
    reference = {"kind": "Pod", "name": pod.name, "namespace": workload.namespace, "uid": pod.uid}
    return {"nodeName": f"node-{pod.node}", "targetRef": reference}


def endpoint_ports(workload: Workload) -> list[Json]:
    return [{"name": "main", "port": workload.port, "protocol": "TCP"}]


class Cluster:
    # The start of the names of its files.
    name = "varied"
    # How many faults of each of the three kinds are planted.
    faults = 5

    def __init__(self, pods: int) -> None:
        self.dice = Dice(1)
        self.nodes = pods // PODS_PER_NODE + 1
        self.last_host_number = [1] * self.nodes
        self.workloads = [self.new_workload("DaemonSet", name, "kube-system", self.nodes) for name in DAEMONS]
        left = pods - len(DAEMONS) * self.nodes
        while left > 0:
            [(kind, replicas)] = self.dice.choices(list(WEIGHTS), list(WEIGHTS.values()))
            namespace = self.new_namespace(pods)
            name = f"{self.dice.word(2)}-{len(self.workloads)}"
            self.workloads.append(self.new_workload(kind, name, namespace, min(replicas, left)))
            left -= replicas
        # This is the order in which an API server lists their pods.
        self.workloads.sort(key=lambda workload: (workload.namespace, f"{workload.name}-"))
        self.served = [workload for workload in self.workloads if workload.has_service]
        self.truth = list(self.plant())

    def new_namespace(self, pods: int) -> str:
        """A few namespaces are large, and most are small."""
        return f"team-{int(self.dice.random() ** 2 * pods / 60)}"

    def new_workload(self, kind: str, name: str, namespace: str, replicas: int) -> Workload:
        dice = self.dice
        revision = dice.suffix(10)
        labels = {dice.choice(["app", "app.kubernetes.io/name"]): name}
        optional = {
            "app.kubernetes.io/component": dice.word(),
            "app.kubernetes.io/managed-by": "Helm",
            "helm.sh/chart": f"{name}-1.{dice.randrange(30)}.0",
            "team": namespace,
            "tier": dice.word(),
            "version": f"v{dice.randrange(40)}",
        }
        labels |= dice.some(0.35, optional)
        if kind != "Job":
            labels["pod-template-hash" if kind == "ReplicaSet" else "controller-revision-hash"] = revision
        seed = dice.getrandbits(48)
        has_service = kind in ("ReplicaSet", "StatefulSet") and dice.random() < 0.8
        workload = Workload(kind, name, namespace, labels, seed, has_service)
        pods: dict[str, Pod] = {}
        while len(pods) < replicas:
            pod = self.new_pod(workload, len(pods), revision)
            pods[pod.name] = pod
        workload.pods = [pods[name] for name in sorted(pods)]
        return workload

    def new_pod(self, workload: Workload, index: int, revision: str) -> Pod:
        dice = self.dice
        is_finished = workload.kind == "Job"
        node = index if workload.kind == "DaemonSet" else dice.randrange(self.nodes)
        if workload.is_on_host:
            ips = node_ips(node)
        else:
            host = self.last_host_number[node] + 1
            ipv4, ipv6 = pod_prefixes(node)
            ips = [f"{ipv4}{host}", f"{ipv6}{host:x}"]
            # A finished pod shows an address that the next pod on its node is given.
            if not is_finished:
                self.last_host_number[node] = host
        endings = {"StatefulSet": str(index), "ReplicaSet": f"{revision}-{dice.suffix()}"}
        name = f"{workload.name}-{endings.get(workload.kind) or dice.suffix(8)}"
        uid = dice.uid()
        created = NOW - dice.randint(3600, 3_000_000)
        return Pod(name, uid, node, ips, created, "Succeeded" if is_finished else "Running")

    def plant(self) -> Iterator[Fault]:
        """Puts the faults into the workloads, and names the findings that they must give."""
        replicated = [workload for workload in self.served if len(workload.pods) > 1]
        picked = iter(self.dice.sample(replicated, 4 * self.faults))
        for evicted, swapped, copy, original in zip(picked, picked, picked, picked, strict=True):
            evicted.pods[0].phase = "Failed"
            yield ["terminal-pod-in-endpoints", "Endpoints", evicted.namespace, evicted.name]
            yield ["terminal-pod-in-endpoints", "EndpointSlice", evicted.namespace, f"{evicted.name}-s0"]

            swapped.pods[0].ips.reverse()
            yield ["pod-ip-family-order", "Pod", swapped.namespace, swapped.pods[0].name]

            copy.pods[0].node = original.pods[0].node
            copy.pods[0].ips = original.pods[0].ips
            for workload in (copy, original):
                yield ["duplicate-pod-ip", "Pod", workload.namespace, workload.pods[0].name]

    def object(self, api_version: str, kind: str, metadata: Json, **body: Any) -> Json:
        usual = {
            "creationTimestamp": timestamp(FOUNDED),
            "resourceVersion": str(self.dice.randrange(10**8)),
            "uid": self.dice.uid(),
        }
        given = {key: value for key, value in metadata.items() if value}
        return {"apiVersion": api_version, "kind": kind, "metadata": usual | given} | body

    def node(self, node: int) -> Json:
        dice = self.dice
        name = f"node-{node}"
        ipv4, ipv6 = pod_prefixes(node)
        labels = {
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "topology.kubernetes.io/zone": f"zone-{node % 3}",
        }
        size = {"cpu": str(4 << node % 4), "memory": f"{16 << node % 4}Gi", "pods": "110"}
        ready = {
            "lastHeartbeatTime": timestamp(NOW - dice.randrange(300)),
            "lastTransitionTime": timestamp(FOUNDED),
            "status": "True",
            "type": "Ready",
        }
        images = [
            {
                "names": [f"registry.example.com/{dice.word(2, '/')}@sha256:{dice.digest()}"],
                "sizeBytes": dice.randrange(10**9),
            }
            for _ in range(dice.randint(10, 50))
        ]
        status = {
            "addresses": [{"address": ip, "type": "InternalIP"} for ip in node_ips(node)],
            "allocatable": size,
            "capacity": size,
            "conditions": [ready],
            "images": images,
            "nodeInfo": {"containerRuntimeVersion": "containerd://2.1.4", "kubeletVersion": "v1.34.3"},
        }
        spec = {"podCIDR": f"{ipv4}0/24", "podCIDRs": [f"{ipv4}0/24", f"{ipv6}/64"]}
        return self.object("v1", "Node", {"labels": labels, "name": name}, spec=spec, status=status)

    def owner_reference(self, workload: Workload) -> Json:
        return {
            "apiVersion": "batch/v1" if workload.kind == "Job" else "apps/v1",
            "controller": True,
            "kind": workload.kind,
            "name": workload.name,
            "uid": self.dice.uid(),
        }

    def pod(self, workload: Workload, pod: Pod, owner: Json) -> Json:
        shared = workload.template["spec"]
        spec = shared | {"nodeName": f"node-{pod.node}", "volumes": [*shared["volumes"], token_volume(self.dice)]}
        own_labels = {"statefulset.kubernetes.io/pod-name": pod.name} if workload.kind == "StatefulSet" else {}
        metadata = {
            "annotations": workload.template["annotations"],
            "creationTimestamp": timestamp(pod.created),
            "labels": workload.labels | own_labels,
            "name": pod.name,
            "namespace": workload.namespace,
            "ownerReferences": [owner],
            "uid": pod.uid,
        }
        return self.object("v1", "Pod", metadata, spec=spec, status=pod_status(self.dice, spec, pod))

    def selector(self, workload: Workload) -> dict[str, str]:
        return dict(list(workload.labels.items())[: self.dice.randint(1, 2)])

    def service(self, workload: Workload, number: int) -> Json:
        target_port = self.dice.choice(["main", workload.port])
        spec: Json = {
            "ports": [{"name": "main", "port": 80, "protocol": "TCP", "targetPort": target_port}],
            "selector": self.selector(workload),
        }
        applied = json.dumps({"apiVersion": "v1", "kind": "Service", "spec": spec}, separators=(",", ":"))
        metadata = {
            "annotations": self.dice.some(0.5, {"kubectl.kubernetes.io/last-applied-configuration": f"{applied}\n"}),
            "labels": spec["selector"],
            "name": workload.name,
            "namespace": workload.namespace,
        }
        ip = "None" if workload.kind == "StatefulSet" else cluster_ip(number)
        spec |= {
            "clusterIP": ip,
            "clusterIPs": [ip],
            "ipFamilies": ["IPv4"],
            "ipFamilyPolicy": "SingleStack",
            "sessionAffinity": "None",
            "type": "ClusterIP",
        }
        return self.object("v1", "Service", metadata, spec=spec, status={"loadBalancer": {}})

    def endpoints(self, workload: Workload) -> Json:
        subset: Json = {"ports": endpoint_ports(workload)}
        for pod in workload.pods:
            addresses = subset.setdefault("addresses" if pod.is_running else "notReadyAddresses", [])
            addresses.append({"ip": pod.ipv4} | endpoint_target(workload, pod))
        metadata = {"name": workload.name, "namespace": workload.namespace}
        return self.object("v1", "Endpoints", metadata, subsets=[subset])

    def slices(self, workload: Workload) -> Iterator[Json]:
        labels = {
            "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
            "kubernetes.io/service-name": workload.name,
        }
        endpoints = [
            {
                "addresses": [pod.ipv4],
                "conditions": {"ready": pod.is_running, "serving": pod.is_running, "terminating": False},
                **endpoint_target(workload, pod),
            }
            for pod in workload.pods
        ]
        for number, start in enumerate(range(0, len(endpoints), SLICE_SIZE)):
            yield self.object(
                "discovery.k8s.io/v1",
                "EndpointSlice",
                {"labels": labels, "name": f"{workload.name}-s{number}", "namespace": workload.namespace},
                addressType="IPv4",
                endpoints=endpoints[start : start + SLICE_SIZE],
                ports=endpoint_ports(workload),
            )

    def objects(self) -> Iterator[Json]:
        """Gives what `kubectl get nodes,pods,services,endpoints,endpointslices -A` lists, in its order."""
        yield from map(self.node, sorted(range(self.nodes), key=str))
        for workload in self.workloads:
            owner = self.owner_reference(workload)
            yield from (self.pod(workload, pod, owner) for pod in workload.pods)
        yield from (self.service(workload, number) for number, workload in enumerate(self.served))
        yield from map(self.endpoints, self.served)
        for workload in self.served:
            yield from self.slices(workload)
