"""A long audit log of a cluster that replaces one pod after another, and `podsane ip` on it against jq.

The log is what the least audit policy gives: every line is a write with its objects, so none can be skipped unread.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cluster import STARTED, Cluster, Json
from measure import WORK, Command, Scoreboard, median_cost

PODS = 3_000
LOG_BYTES = 2 * 10**9
BETWEEN_WRITES = timedelta(milliseconds=50)
ADDRESS = Cluster(PODS, faults=0).member(0, 0)[2][0]
JQ_FILTER = """select(.responseObject
  | .status.podIP? == $ip or any(.subsets[]?.addresses[]?; .ip == $ip) or any(.endpoints[]?; .addresses[0] == $ip))"""


def pod_name(service: int, replica: int, generation: int) -> str:
    return f"app-{service}-{generation}-{replica}"


class Churn(Cluster):
    """Replaces the pods in turn, each with one that gets its address."""

    def __init__(self) -> None:
        super().__init__(PODS, faults=0)
        self.generations = [[0] * self.replicas for _ in range(self.services)]
        self.time = datetime.fromisoformat(STARTED).astimezone(UTC)
        self.version = 0

    def member(self, service: int, replica: int) -> tuple[str, int, list[str]]:
        return pod_name(service, replica, self.generations[service][replica]), *self.slot(service, replica)

    def event(self, verb: str, item: Json, request: Json, subresource: str = "") -> str:
        self.time += BETWEEN_WRITES
        self.version += 1
        meta, now = item["metadata"], f"{self.time:%FT%T.%fZ}"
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
            "auditID": self.uid(now),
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

    def current_pod(self, service: int, replica: int) -> Json:
        name, node, ips = self.member(service, replica)
        return self.pod(name, self.namespace(service), f"app-{service}", node, ips, "Running")

    def start(self, service: int, replica: int) -> Iterator[str]:
        pod = self.current_pod(service, replica)
        pending = pod | {"status": {"phase": "Pending"}}
        yield self.event("create", pending, pending)
        yield self.event("patch", pod, {"status": pod["status"]}, "status")

    def stop(self, service: int, replica: int) -> Iterator[str]:
        pod = self.current_pod(service, replica)
        for grace in (30, 0):
            deadline = f"{self.time + timedelta(seconds=grace):%FT%TZ}"
            pod["metadata"] |= {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}
            yield self.event("delete", pod, {"kind": "DeleteOptions", "gracePeriodSeconds": grace})

    def publish(self, service: int) -> Iterator[str]:
        return (self.event("update", item, item) for item in self.endpoints(service))

    def steps(self) -> Iterator[str]:
        """The lines of one Service's creation, or of one pod's replacement, at a time."""
        for node in map(self.node, range(self.nodes)):
            yield self.event("create", node, node)
        for service in range(self.services):
            started = [line for replica in range(self.replicas) for line in self.start(service, replica)]
            item = self.service(service)
            yield "".join([*started, self.event("create", item, item), *self.publish(service)])
        while True:
            for replica in range(self.replicas):
                for service in range(self.services):
                    stopped = list(self.stop(service, replica))
                    self.generations[service][replica] += 1
                    yield "".join([*stopped, *self.start(service, replica), *self.publish(service)])


def audit_log(size: int) -> tuple[Path, list[str]]:
    """The log, and the pods that held ADDRESS in it."""
    path, truth = WORK / f"audit-{size}.log", WORK / f"audit-{size}.truth"
    if not truth.exists():
        churn, written = Churn(), 0
        with path.open("w") as out:
            for lines in churn.steps():
                written += out.write(lines)
                if written >= size:
                    break
        truth.write_text(json.dumps([pod_name(0, 0, number) for number in range(churn.generations[0][0] + 1)]))
    return path, json.loads(truth.read_text())


def verified_question(podsane: Path, size: int) -> Command:
    path, holders = audit_log(size)
    command: Command = [podsane, "ip", ADDRESS, path]
    answer = json.loads(subprocess.run([*command, "--format=json"], capture_output=True, check=True).stdout)
    found = [period["name"] for period in answer["history"] if period["role"] == "holder"]
    if found != holders:
        sys.exit(f"{path}: the holders of {ADDRESS} are {holders}, and podsane says {found}")
    return command


def against_jq(podsane: Path, board: Scoreboard, size: int = LOG_BYTES) -> None:
    work = f"`ip` on an audit log of {size / 10**9:g} GB"
    # A much shorter log ends before the memory has levelled off.
    half, whole = (median_cost(verified_question(podsane, part), runs=3) for part in (size // 2, size))
    growth = whole.mebibytes / half.mebibytes
    board.row(work, f"{whole}; half of it {half}", f"{growth:.2f} times the memory", "1.1 times", growth <= 1.1)
    if not shutil.which("jq"):
        return board.left_out(f"{work}, against jq", "jq")
    version = subprocess.run(["jq", "--version"], capture_output=True, check=True, text=True).stdout.strip()
    peer = median_cost(["jq", "--compact-output", "--arg", "ip", ADDRESS, JQ_FILTER, audit_log(size)[0]], runs=1)
    faster = peer.seconds / whole.seconds
    board.row(
        f"{work}, against jq", f"{whole}; {version} {peer}", f"{faster:.1f} times as fast", "10 times", faster >= 10
    )
