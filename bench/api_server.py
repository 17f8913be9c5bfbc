"""A stand-in API server on loopback: discovery, paged lists, gets and watches over a generated cluster.

A real one would take the cores that the benchmark measures, and many minutes to be filled.
"""

import itertools
import json
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from dice import Json

KINDS = {
    "v1": ["Node", "Pod", "Service", "Endpoints", "Event", "ReplicationController"],
    "apps/v1": ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"],
    "batch/v1": ["Job", "CronJob"],
    "discovery.k8s.io/v1": ["EndpointSlice"],
}
CHURN_BURST = 10


def plural(kind: str) -> str:
    return kind.lower().removesuffix("s") + "s"


def discovery() -> dict[str, Json]:
    pages: dict[str, Json] = {
        "/version": dict.fromkeys(["major", "minor", "gitVersion", "gitCommit", "gitTreeState", "buildDate"], "1")
        | dict.fromkeys(["goVersion", "compiler", "platform"], ""),
        "/api": {"versions": ["v1"], "serverAddressByClientCIDRs": []},
        "/apis": {"groups": []},
    }
    for api_version, kinds in KINDS.items():
        group, _, version = api_version.rpartition("/")
        resources = [
            {"name": plural(kind), "singularName": "", "kind": kind, "namespaced": kind != "Node"}
            | {"verbs": ["get", "list", "watch"]}
            for kind in kinds
        ]
        pages[f"/{'apis' if group else 'api'}/{api_version}"] = {"groupVersion": api_version, "resources": resources}
        if group:
            only = {"groupVersion": api_version, "version": version}
            pages[f"/apis/{group}"] = {"name": group, "versions": [only], "preferredVersion": only}
            pages["/apis"]["groups"].append(pages[f"/apis/{group}"])
    return pages


class ApiServer(ThreadingHTTPServer):
    def __init__(self, objects_by_line: Path, churn_pause: float | None = None) -> None:
        """While `churn_pause` is set, pods come and go in bursts that are that many seconds apart."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.churn_pause = churn_pause
        self.churned = 0
        self.pages = discovery()
        self.closed = threading.Event()
        self.objects: dict[str, dict[str, bytes]] = {plural(kind): {} for kinds in KINDS.values() for kind in kinds}
        with objects_by_line.open("rb") as lines:
            for line in lines:
                item = json.loads(line)
                self.objects[plural(item["kind"])][item["metadata"]["name"]] = line
        # All watches share one stream, so that each goes on where the last one ended.
        self.events = self.pod_lives()
        self.churning = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that is stopped hangs up on its watches."""

    def write_kubeconfig(self, path: Path) -> Path:
        cluster = {"name": "bench", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}
        context = {"name": "bench", "context": {"cluster": "bench", "user": "bench"}}
        users = [{"name": "bench", "user": {}}]
        path.write_text(
            json.dumps({"current-context": "bench", "clusters": [cluster], "contexts": [context], "users": users})
        )
        return path

    def ordinary_pod(self) -> Json:
        """Gives a running pod that has an address of its own."""
        pods: Iterator[Json] = map(json.loads, self.objects["pods"].values())
        return next(pod for pod in pods if pod["status"]["phase"] == "Running" and "hostNetwork" not in pod["spec"])

    def pod_lives(self) -> Iterator[bytes]:
        """Pods come, change and go, each with a name and an address that no other had."""
        pod = self.ordinary_pod()
        for number in itertools.count():
            address = f"fd00:99::{number >> 16:x}:{number & 0xFFFF:x}"
            pod["metadata"] |= {"name": f"churn-{number}", "uid": f"churn-{number}", "labels": {"run": str(number)}}
            pod["status"] |= {"podIP": address, "podIPs": [{"ip": address}]}
            for change in ("ADDED", "MODIFIED", "DELETED"):
                self.churned += 1
                pod["metadata"]["resourceVersion"] = str(10**9 + self.churned)
                yield json.dumps({"type": change, "object": pod}).encode() + b"\n"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ApiServer

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is logged, since the results share the terminal."""

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        path = url.path.rstrip("/")
        query = dict(parse_qsl(url.query))
        *_, parent, last = ["", *path.split("/")]
        if path in self.server.pages:
            self.answer(200, json.dumps(self.server.pages[path]).encode())
        elif query.get("watch") in ("true", "1"):
            self.watch(last, float(query.get("timeoutSeconds") or 3600))
        elif last in self.server.objects:
            self.page(self.server.objects[last], int(query.get("continue") or 0), int(query.get("limit") or 10**9))
        elif item := self.server.objects.get(parent, {}).get(last):
            self.answer(200, item)
        else:
            self.answer(404, b'{"kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}')

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def page(self, objects: dict[str, bytes], start: int, limit: int) -> None:
        more = {"continue": str(start + limit)} if start + limit < len(objects) else {}
        metadata = json.dumps({"resourceVersion": str(10**9 + self.server.churned)} | more).encode()
        items = b",".join(itertools.islice(objects.values(), start, start + limit))
        self.answer(200, b'{"apiVersion": "v1", "kind": "List", "metadata": %s, "items": [%s]}' % (metadata, items))

    def watch(self, resource: str, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        while time.monotonic() < end and not self.server.closed.wait(self.server.churn_pause or 1):
            if resource == "pods" and self.server.churn_pause:
                with self.server.churning:
                    self.wfile.write(b"".join(itertools.islice(self.server.events, CHURN_BURST)))
