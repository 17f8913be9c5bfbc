"""Cilium's service map from every node of a cluster. A few nodes also send one Service to an address of no pod."""

import json
from collections.abc import Iterator
from ipaddress import IPv4Address

from dice import Json
from dumps import Dump
from kubectl import write_json_lines
from measure import Bench, Part, median_costs_in_turn

SERVICES = 5_000
BACKENDS = 3
STALE_NODES = 5
STALE_ADDRESS = "10.255.255.2"
CREATED = "2026-03-02T09:00:00Z"
# The newest time in a dump stands for now, so the nodes are younger than the Services by more than the settle time.
LATEST = "2026-03-02T12:00:00Z"
MOST_MEBIBYTES = 1024


def namespace(service: int) -> str:
    return f"team-{service % 200}"


def cluster_ip(service: int) -> str:
    return str(IPv4Address("10.96.0.10") + service)


def backends(service: int) -> list[str]:
    return [str(IPv4Address("10.128.0.10") + service * BACKENDS + index) for index in range(BACKENDS)]


def cluster(nodes: int) -> Iterator[Json]:
    for node in range(nodes):
        metadata: Json = {"name": f"node-{node}", "uid": f"node-{node}", "creationTimestamp": LATEST}
        yield {"apiVersion": "v1", "kind": "Node", "metadata": metadata}
    for service in range(SERVICES):
        name = f"app-{service}"
        metadata = {"name": name, "namespace": namespace(service), "uid": name, "creationTimestamp": CREATED}
        spec = {"clusterIP": cluster_ip(service), "ports": [{"name": "http", "port": 80, "targetPort": 8080}]}
        yield {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
        labels = {"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "bench.example"}
        yield {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": metadata | {"labels": labels},
            "addressType": "IPv4",
            "ports": [{"name": "http", "port": 8080}],
            "endpoints": [{"addresses": [address]} for address in backends(service)],
        }


def service_map(stale_service: int | None) -> str:
    """Writes the map as the agent does: indented, and with each entry twice."""
    entries = []
    for service in range(SERVICES):
        addresses = backends(service) + [STALE_ADDRESS] * (service == stale_service)
        spec = {
            "backend-addresses": [
                {"ip": ip, "nodeName": "node-0", "port": 8080, "protocol": "TCP", "state": "active", "weight": 100}
                for ip in addresses
            ],
            "flags": {
                "extTrafficPolicy": "Cluster",
                "intTrafficPolicy": "Cluster",
                "name": f"app-{service}",
                "namespace": namespace(service),
                "type": "ClusterIP",
            },
            "frontend-address": {"ip": cluster_ip(service), "port": 80, "protocol": "TCP", "scope": "external"},
            "id": service + 1,
        }
        entries.append({"spec": spec, "status": {"realized": spec}})
    return json.dumps(entries, indent=2)


def dump_with_maps(bench: Bench, nodes: int) -> Dump:
    made = Dump(bench.data / f"cilium-{nodes}")
    if made.exists():
        return made
    healthy = service_map(None)
    for node in range(nodes):
        folder = made.path / f"node-{node}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "service-list.json").write_text(service_map(node) if node < STALE_NODES else healthy)
    with (made.path / "cluster.json").open("w") as out:
        write_json_lines(cluster(nodes), out)
    made.finish([["proxy-backend-stale", "Service", namespace(node), f"app-{node}"] for node in range(STALE_NODES)])
    return made


def service_maps(bench: Bench) -> None:
    """Cilium's maps of 5,000 Services from each of 100 nodes, against 10 nodes"""
    small, large = (dump_with_maps(bench, nodes) for nodes in (10, 100))
    small.verify(bench)
    large.verify(bench)
    tenth, whole = median_costs_in_turn(bench.check(small.path), bench.check(large.path), runs=3)
    work = "Cilium's maps of 5,000 Services from each of 100 nodes"
    bench.near_linear(work, tenth, whole, most=12)
    is_small = whole.mebibytes < MOST_MEBIBYTES
    bench.row(f"{work}: memory", str(whole), f"{whole.mebibytes:.0f} MiB", f"{MOST_MEBIBYTES} MiB", is_small)


PARTS: dict[str, Part] = {"cilium": service_maps}
