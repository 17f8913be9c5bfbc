"""`podsane ip` on long audit logs of a cluster that replaces one pod after another.

The log is what the least audit policy gives: every line is a write with its objects, so none can be skipped unread.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cluster import NOW, Cluster
from dice import Json
from measure import Bench, Command, Part, median_cost, median_costs_in_turn
from workloads import Pod, Workload

PODS = 3_000
LOG_BYTES = 2 * 10**9
HOLDERS = 50_000
BETWEEN_WRITES = timedelta(milliseconds=50)
JQ_FILTER = """select(.responseObject
  | .status.podIP? == $ip or any(.subsets[]?.addresses[]?; .ip == $ip) or any(.endpoints[]?; .addresses[0] == $ip))"""


class Churn(Cluster):
    """Replaces the pods behind its Services in turn, each with one that gets its address."""

    faults = 0

    def __init__(self) -> None:
        super().__init__(PODS)
        self.time = datetime.fromtimestamp(NOW, UTC)
        self.version = 0
        self.owners = {workload.name: self.owner_reference(workload) for workload in self.served}
        # An object keeps its uid from one write to the next.
        self.uids: dict[tuple[str, str], str] = {}
        # The question is about this address, and these pods have held it so far.
        self.address = self.served[0].pods[0].ipv4
        self.holders: list[str] = []

    def event(self, verb: str, item: Json, request: Json, subresource: str = "") -> str:
        self.time += BETWEEN_WRITES
        self.version += 1
        meta = item["metadata"]
        now = f"{self.time:%FT%T.%fZ}"
        meta["resourceVersion"] = str(self.version)
        resource = item["kind"].lower().removesuffix("s") + "s"
        target = {
            "resource": resource,
            "namespace": meta.get("namespace", ""),
            "name": meta["name"],
            "apiVersion": "v1",
        }
        target |= {"apiGroup": item["apiVersion"].rpartition("/")[0], "subresource": subresource}
        event = {
            "kind": "Event",
            "apiVersion": "audit.k8s.io/v1",
            "level": "RequestResponse",
            "auditID": self.dice.uid(),
            "stage": "ResponseComplete",
            "requestURI": f"/api/v1/namespaces/{target['namespace']}/{resource}/{meta['name']}/{subresource}",
            "verb": verb,
            "user": {"username": "system:kube-controller-manager", "groups": ["system:authenticated"]},
            "sourceIPs": ["192.0.2.1"],
            "userAgent": "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/df11db1",
            "objectRef": {key: value for key, value in target.items() if value},
            "responseStatus": {"metadata": {}, "code": 201 if verb == "create" else 200},
            "requestObject": request,
            "responseObject": item,
            "requestReceivedTimestamp": now,
            "stageTimestamp": now,
            "annotations": {"authorization.k8s.io/decision": "allow", "authorization.k8s.io/reason": ""},
        }
        return json.dumps(event, separators=(",", ":")) + "\n"

    def start(self, workload: Workload, pod: Pod) -> Iterator[str]:
        if pod.ipv4 == self.address:
            self.holders.append(pod.name)
        item = self.pod(workload, pod, self.owners[workload.name])
        pending = item | {"status": {"phase": "Pending"}}
        yield self.event("create", pending, pending)
        yield self.event("patch", item, {"status": item["status"]}, "status")

    def stop(self, workload: Workload, pod: Pod) -> Iterator[str]:
        item = self.pod(workload, pod, self.owners[workload.name])
        for grace in (30, 0):
            deadline = f"{self.time + timedelta(seconds=grace):%FT%TZ}"
            item["metadata"] |= {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}
            yield self.event("delete", item, {"kind": "DeleteOptions", "gracePeriodSeconds": grace})

    def publish(self, workload: Workload) -> Iterator[str]:
        for item in (self.endpoints(workload), *self.slices(workload)):
            meta = item["metadata"]
            meta["uid"] = self.uids.setdefault((item["kind"], meta["name"]), meta["uid"])
            yield self.event("update", item, item)

    def steps(self) -> Iterator[str]:
        """Gives the lines of one Service's creation, or of one pod's replacement, at a time."""
        for node in map(self.node, range(self.nodes)):
            yield self.event("create", node, node)
        for number, workload in enumerate(self.served):
            started = [line for pod in workload.pods for line in self.start(workload, pod)]
            item = self.service(workload, number)
            yield "".join([*started, self.event("create", item, item), *self.publish(workload)])
        while True:
            for workload in self.served:
                old = workload.pods.pop(0)
                name = f"{workload.name}-{self.dice.suffix(8)}"
                new = replace(old, name=name, uid=self.dice.uid(), created=int(self.time.timestamp()))
                workload.pods.append(new)
                yield "".join([*self.stop(workload, old), *self.start(workload, new), *self.publish(workload)])


def audit_log(bench: Bench, size: int) -> tuple[Path, Json]:
    """Gives the log, and an `address` with the `holders` that it has in the log."""
    path = bench.data / f"audit-varied-{size}.log"
    truth = path.with_suffix(".truth")
    if not truth.exists():
        churn = Churn()
        written = 0
        with path.open("w") as out:
            for lines in churn.steps():
                written += out.write(lines)
                if written >= size:
                    break
        truth.write_text(json.dumps({"address": churn.address, "holders": churn.holders}))
    return path, json.loads(truth.read_text())


def verified_question(bench: Bench, size: int) -> Command:
    path, truth = audit_log(bench, size)
    command: Command = [bench.podsane, "ip", truth["address"], path]
    answer = json.loads(subprocess.run([*command, "--format=json"], capture_output=True, check=True).stdout)
    found = [period["name"] for period in answer["history"] if period["role"] == "holder"]
    if found != truth["holders"]:
        sys.exit(f"{path}: the holders of {truth['address']} are {truth['holders']}, and podsane says {found}")
    return command


def against_jq(bench: Bench, size: int = LOG_BYTES) -> None:
    """`ip` on an audit log of 2 GB, against jq"""
    work = f"`ip` on an audit log of {size / 10**9:g} GB"
    # A much shorter log ends before the memory has levelled off.
    half, whole = (median_cost(verified_question(bench, part), runs=3) for part in (size // 2, size))
    growth = whole.mebibytes / half.mebibytes
    bench.row(work, f"{whole}; half of it {half}", f"{growth:.2f} times the memory", "1.1 times", growth <= 1.1)
    if bench.lacks(f"{work}, against jq", "jq"):
        return
    path, truth = audit_log(bench, size)
    version = subprocess.run(["jq", "--version"], capture_output=True, check=True, text=True).stdout.strip()
    peer = median_cost(["jq", "--compact-output", "--arg", "ip", truth["address"], JQ_FILTER, path], runs=1)
    faster = peer.seconds / whole.seconds
    bench.row(f"{work}, against jq", f"{whole}; {version} {peer}", f"{faster:.1f} times as fast")


def handovers(churn: Churn, count: int) -> Iterator[str]:
    """Small pods have one address in turn. Every tenth also stays in Endpoints that are never updated again."""

    def endpoints(name: str, pod: Json) -> str:
        target = {"kind": "Pod", **{key: pod["metadata"][key] for key in ("namespace", "name", "uid")}}
        subsets = [{"addresses": [{"ip": churn.address, "targetRef": target}]}]
        metadata = {"namespace": "shop", "name": name, "uid": name}
        item = {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata, "subsets": subsets}
        return churn.event("update", item, item)

    for number in range(count):
        # A history shows whole seconds, so each pod has to last for some.
        churn.time += timedelta(seconds=2)
        created = f"{churn.time:%FT%TZ}"
        metadata = {"namespace": "shop", "name": f"web-{number}", "uid": churn.dice.uid(), "creationTimestamp": created}
        status = {"phase": "Running", "podIP": churn.address}
        pod: Json = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}, "status": status}
        yield churn.event("create", pod, pod)
        yield endpoints("web", pod)
        if number % 10 == 0:
            yield endpoints(f"stale-{number}", pod)
        churn.time += timedelta(seconds=2)
        yield churn.event("delete", pod, {"kind": "DeleteOptions", "gracePeriodSeconds": 0})


def question_about_holders(bench: Bench, count: int) -> Command:
    churn = Churn()
    path = bench.data / f"audit-holders-{count}.log"
    with path.open("w") as out:
        out.writelines(handovers(churn, count))
    command: Command = [bench.podsane, "ip", churn.address, path]
    answer = json.loads(subprocess.run([*command, "--format=json"], capture_output=True, check=True).stdout)
    found = [period["name"] for period in answer["history"] if period["role"] == "holder"]
    if found != [f"web-{number}" for number in range(count)]:
        sys.exit(f"{path}: {count} pods had {churn.address} in turn, and podsane's {len(found)} holders differ")
    return command


def many_holders(bench: Bench, count: int = HOLDERS) -> None:
    """`ip` on an address that 50,000 published pods had in turn, against 5,000"""
    small, large = (question_about_holders(bench, size) for size in (count // 10, count))
    tenth, whole = median_costs_in_turn(small, large, runs=3)
    bench.near_linear(f"`ip` on an address that {count:,} pods had in turn", tenth, whole, most=12)


PARTS: dict[str, Part] = {"history": against_jq, "holders": many_holders}
