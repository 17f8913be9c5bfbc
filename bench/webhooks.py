"""Starts podsane or policy-server on loopback, and loads it with reviews."""

import copy
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from api_server import ApiServer
from dice import Json
from kubectl import field_set
from measure import Bench, Command

REVIEW_BYTES = 14_000
PATIENCE_SECONDS = 300
FREE_ADDRESS = "10.255.0.1"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def status_review(template: Json, address: str) -> bytes:
    """A kubelet reports the address of a new pod. Managed fields bring it to the size of a real one."""
    new = copy.deepcopy(template)
    new["metadata"] |= {"name": "newcomer", "uid": "newcomer", "managedFields": []}
    new["status"] |= {"podIP": address, "podIPs": [{"ip": address}]}
    old = new | {"status": {key: item for key, item in new["status"].items() if not key.startswith("podIP")}}
    request = {
        "uid": "bench",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "subResource": "status",
        "name": "newcomer",
        "namespace": new["metadata"]["namespace"],
        "operation": "UPDATE",
        "userInfo": {"username": f"system:node:{new['spec']['nodeName']}", "groups": ["system:nodes"]},
        "object": new,
        "oldObject": old,
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    while len(body := json.dumps(review, separators=(",", ":")).encode()) < REVIEW_BYTES:
        new["metadata"]["managedFields"].append({"manager": "kubelet", "fieldsV1": field_set(template["status"])})
    return body


@dataclass
class Load:
    requests: int
    seconds: float
    p99_ms: float
    errors: int

    @property
    def rate(self) -> float:
        return self.requests / self.seconds

    def __str__(self) -> str:
        return f"{self.rate:,.0f} a second, p99 {self.p99_ms:.2f} ms"


@dataclass
class Webhook:
    process: subprocess.Popen[bytes]
    port: int
    probe_port: int
    pod: Json

    def url(self, policy: str) -> str:
        return f"http://127.0.0.1:{self.port}/validate/{policy}"

    def response(self, policy: str, address: str) -> Json:
        body = status_review(self.pod, address)
        headers = {"Content-Type": "application/json"}
        with DIRECT.open(urllib.request.Request(self.url(policy), body, headers), timeout=120) as reply:
            response: Json = json.load(reply)["response"]
            return response

    def verify(self, policy: str, finds_duplicates: bool) -> None:
        taken = self.response(policy, self.pod["status"]["podIP"])
        free = self.response(policy, FREE_ADDRESS)
        found = "duplicate-pod-ip" in str(taken.get("warnings"))
        if found != finds_duplicates or not free["allowed"] or free.get("warnings"):
            sys.exit(f"{policy} gave wrong verdicts: {taken}, {free}")

    def load(self, policy: str, seconds: int) -> Load:
        script = Path(__file__).with_name("review.lua")
        wrk: Command = ["wrk", "-t1", "-c4", f"-d{seconds}s", "--timeout=30s", "-s", script, self.url(policy)]
        with tempfile.NamedTemporaryFile() as body:
            body.write(status_review(self.pod, FREE_ADDRESS))
            body.flush()
            return Load(**json.loads(subprocess.check_output([*wrk, body.name]).splitlines()[-1]))

    def metric(self, name: str) -> float:
        with DIRECT.open(f"http://127.0.0.1:{self.probe_port}/metrics", timeout=5) as reply:
            values = re.findall(rf"^podsane_{name}\S* (\S+)", reply.read().decode(), re.MULTILINE)
        return float(values[0]) if values else 0.0

    def await_scan(self) -> None:
        last = self.metric("last_scan_timestamp_seconds")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.metric("last_scan_timestamp_seconds") == last:
            if time.monotonic() > deadline:
                sys.exit(f"no scan has ended for {PATIENCE_SECONDS} s")
            time.sleep(0.25)

    def mebibytes(self, field: str) -> float:
        """VmRSS is the memory now, and VmHWM its peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_ready(port: int) -> bool:
    try:
        with DIRECT.open(f"http://127.0.0.1:{port}/readiness", timeout=5):
            return True
    except OSError:
        return False


def await_readiness(process: subprocess.Popen[bytes], probe_port: int) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_ready(probe_port):
        if process.poll() is not None or time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


@contextmanager
def started(
    bench: Bench, command: Command, policies: Json, api: ApiServer, log_is_read: bool = True
) -> Iterator[Webhook]:
    """Runs podsane or policy-server, which both take these flags. A log that is not read is a pipe that fills up."""
    port = free_port()
    probe_port = free_port()
    file = bench.scratch / "policies.yaml"
    file.write_text(json.dumps(policies))
    flags = ["--addr=127.0.0.1", f"--port={port}", f"--readiness-probe-port={probe_port}", f"--policies={file}"]
    environment = os.environ | {"KUBECONFIG": str(api.write_kubeconfig(bench.scratch / "kubeconfig"))}
    log = bench.scratch / "webhook.log"
    with log.open("w") as log_file:
        output = log_file if log_is_read else subprocess.PIPE
        process = subprocess.Popen([*command, *flags], cwd=bench.scratch, env=environment, stdout=output, stderr=output)
    with process:
        try:
            if not await_readiness(process, probe_port):
                sys.exit(f"{command[0]} did not become ready:\n{log.read_text()[-2000:]}")
            yield Webhook(process, port, probe_port, api.ordinary_pod())
        finally:
            process.kill()
