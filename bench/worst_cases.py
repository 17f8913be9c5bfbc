"""`podsane check` on clusters of the worst shapes, where its time must still grow in step with the input."""

from collections.abc import Iterator

from cluster import Cluster, Fault
from dice import Json
from dumps import Form, dump
from measure import Bench, Cost, Part, median_cost
from workloads import Workload

# A report lists 20 of a Service's missing pods, and counts the rest in one more finding.
MOST_FINDINGS_PER_SERVICE = 21


class OneNamespace(Cluster):
    name = "one-namespace"

    def new_namespace(self, pods: int) -> str:
        return "team"


class AllEvicted(Cluster):
    """Every pod behind a Service was evicted, and is still among its endpoints."""

    name = "all-evicted"

    def plant(self) -> Iterator[Fault]:
        for workload in self.served:
            for pod in workload.pods:
                pod.phase = "Failed"
            for item in (self.endpoints(workload), *self.slices(workload)):
                yield ["terminal-pod-in-endpoints", item["kind"], workload.namespace, item["metadata"]["name"]]


class OneAddress(Cluster):
    """Every pod behind a Service has the same two addresses."""

    name = "one-address"

    def plant(self) -> Iterator[Fault]:
        for workload in self.served:
            for pod in workload.pods:
                pod.ips = self.served[0].pods[0].ips
                yield ["duplicate-pod-ip", "Pod", workload.namespace, pod.name]


class MissingPods(OneNamespace):
    """Every Service selects the pods of all Services, and has no endpoint."""

    name = "missing-pods"

    def plant(self) -> Iterator[Fault]:
        for workload in self.served:
            workload.labels["fleet"] = "all"
            yield ["ready-pod-not-in-endpoints", "Service", workload.namespace, workload.name]

    def selector(self, workload: Workload) -> dict[str, str]:
        return {"fleet": "all"}

    def endpoints(self, workload: Workload) -> Json:
        return super().endpoints(workload) | {"subsets": []}

    def slices(self, workload: Workload) -> Iterator[Json]:
        return (item | {"endpoints": []} for item in super().slices(workload))


def verified_cost(bench: Bench, pods: int, form: Form, shape: type[Cluster]) -> Cost:
    """Such widespread faults have symptoms, which other rules rightly report."""
    cluster = dump(bench, pods, form, shape)
    cluster.verify(bench, other_rules_may_fire=True)
    return median_cost(bench.check(cluster.path), runs=3)


def worst_cases(bench: Bench, pods: int = 150_000) -> None:
    """one namespace, one address, every endpoint stale, and one file for each object"""
    cases: list[tuple[str, type[Cluster], Form]] = [
        ("in one namespace", OneNamespace, "jsonl"),
        ("with every endpoint stale", AllEvicted, "jsonl"),
        ("on one address", OneAddress, "jsonl"),
        ("with one file for each object", Cluster, "files"),
    ]
    for work, shape, form in cases:
        tenth, whole = (verified_cost(bench, size, form, shape) for size in (pods // 10, pods))
        bench.near_linear(f"{pods:,} pods {work}", tenth, whole)


def many_findings(bench: Bench, pods: int = 5_000) -> None:
    """Services that each miss thousands of pods, whose report must stay bounded"""
    served = MissingPods(pods).served
    missing = sum(len(workload.pods) for workload in served)
    # Without the dates in managedFields, the newest endpoints would be unconfirmed.
    cluster = dump(bench, pods, "jsonl", MissingPods, managed_fields=True)
    report = cluster.verify(bench, other_rules_may_fire=True)
    findings = [finding for finding in report["findings"] if finding["rule"] == "ready-pod-not-in-endpoints"]
    counted = sum(1 + finding.get("relatedOmitted", 0) for finding in findings)
    cost = median_cost(bench.check(cluster.path), runs=3)
    is_bounded = len(findings) <= MOST_FINDINGS_PER_SERVICE * len(served) and cost.mebibytes <= 300
    bench.row(
        f"{len(served):,} Services that each miss {missing:,} pods",
        str(cost),
        f"{len(findings):,} findings, which count {counted:,} missing endpoints",
        f"{MOST_FINDINGS_PER_SERVICE} findings a Service, all counted, 300 MiB",
        is_bounded and counted == len(served) * missing,
    )


PARTS: dict[str, Part] = {"worst": worst_cases, "findings": many_findings}
