"""What NetworkPolicies add to `podsane check`, with one policy for every three pods of the varied cluster."""

from collections.abc import Iterator
from itertools import cycle, islice

from cluster import Cluster
from dice import Json
from dumps import dump
from measure import Bench, Part, median_costs_in_turn
from workloads import Workload

PODS_PER_POLICY = 3
DNS_RULE: Json = {
    "ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}],
    "to": [
        {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}},
            "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}},
        }
    ],
}


class IsolatedCluster(Cluster):
    """Each namespace denies by default, and each workload has a policy. A few open the Service's port by mistake."""

    name = "isolated"

    def __init__(self, pods: int) -> None:
        super().__init__(pods)
        self.policy_count = pods // PODS_PER_POLICY
        self.namespaces = sorted({workload.namespace for workload in self.workloads})
        if len(self.namespaces) + len(self.served) > self.policy_count:
            raise ValueError("there are too few policies to open every Service")
        candidates = [workload for workload in self.served if workload.kind == "ReplicaSet" and workload.port != 80]
        # The dice are left alone until the pods are written, so that those are the same as without policies.
        self.mistaken = {workload.name: workload for workload in candidates[:: len(candidates) // self.faults]}
        self.truth += [
            ["network-policy-shuts-service", "Service", workload.namespace, workload.name]
            for workload in self.mistaken.values()
        ]

    def policy(self, namespace: str, name: str, spec: Json) -> Json:
        return self.object("networking.k8s.io/v1", "NetworkPolicy", {"name": name, "namespace": namespace}, spec=spec)

    def peer(self) -> Json:
        other = self.dice.choice(self.workloads)
        pods = {"matchLabels": self.selector(other)}
        namespaces = {"matchExpressions": [{"key": "team", "operator": "In", "values": [other.namespace]}]}
        block = {"cidr": f"198.18.{self.dice.randrange(256)}.0/24"}
        peers: list[Json] = [
            {"podSelector": pods},
            {"namespaceSelector": namespaces, "podSelector": pods},
            {"ipBlock": block},
        ]
        return self.dice.choice(peers)

    def rule(self, peers_field: str, port: int | str) -> Json:
        peers = [self.peer() for _ in range(self.dice.randint(1, 3))]
        return {peers_field: peers, "ports": [{"port": port, "protocol": "TCP"}]}

    def workload_spec(self, workload: Workload) -> Json:
        spellings: list[int | str] = ["main", workload.port]
        port = 80 if workload.name in self.mistaken else self.dice.choice(spellings)
        return {
            "egress": [DNS_RULE, self.rule("to", 8443)],
            "ingress": [self.rule("from", 9102), self.rule("from", port)],
            "podSelector": {"matchLabels": self.selector(workload)},
            "policyTypes": ["Ingress", "Egress"],
        }

    def objects(self) -> Iterator[Json]:
        yield from super().objects()
        for name in self.namespaces:
            labels = {"kubernetes.io/metadata.name": name, "team": name}
            yield self.object("v1", "Namespace", {"labels": labels, "name": name})
        for name in self.namespaces:
            yield self.policy(name, "default-deny", {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]})
        workloads = self.served + [workload for workload in self.workloads if not workload.has_service]
        for number, workload in enumerate(islice(cycle(workloads), self.policy_count - len(self.namespaces))):
            yield self.policy(workload.namespace, f"{workload.name}-{number}", self.workload_spec(workload))


def network_policies(bench: Bench) -> None:
    """5,000 NetworkPolicies over 15,000 pods, against none and against ten times of both"""
    plain = dump(bench, 15_000, "json")
    small = dump(bench, 15_000, "json", IsolatedCluster)
    large = dump(bench, 150_000, "json", IsolatedCluster)
    for cluster in (plain, small, large):
        cluster.verify(bench)
    without, with_policies = median_costs_in_turn(bench.check(plain.path), bench.check(small.path), runs=9)
    added = with_policies.seconds / without.seconds - 1
    bench.row(
        "5,000 NetworkPolicies over 15,000 pods",
        f"{with_policies}; without them {without}",
        f"{added:.0%} more time",
        "50%",
        added <= 0.5,
    )
    tenth, whole = median_costs_in_turn(bench.check(small.path), bench.check(large.path), runs=3)
    bench.near_linear("50,000 NetworkPolicies over 150,000 pods", tenth, whole, most=12)


PARTS: dict[str, Part] = {"policies": network_policies}
