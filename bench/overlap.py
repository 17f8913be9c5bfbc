"""Many Services that each select the same many Deployments. Comparing every pair would take quadratic time."""

from collections.abc import Iterator

from dice import Json
from dumps import Dump
from kubectl import write_json_lines
from measure import Bench, Part, median_costs_in_turn


def manifests(size: int) -> Iterator[Json]:
    """The first Service names a port that no container has."""
    for number in range(size):
        metadata = {"name": f"shard-{number}", "namespace": "shop"}
        labels = {"app": "web", "shard": str(number)}
        ports = [{"name": "http", "containerPort": 8080}]
        container = {"name": "app", "image": "registry.example/web:1", "ports": ports}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        spec: Json = {"selector": {"matchLabels": labels}, "template": template}
        yield {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
        spec = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "http" if number else "metrics"}]}
        yield {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def verified_dump(bench: Bench, size: int) -> Dump:
    made = Dump(bench.data / f"overlap-{size}.jsonl")
    if not made.exists():
        with made.path.open("w") as out:
            write_json_lines(manifests(size), out)
        made.finish([["target-port-missing", "Service", "shop", "shard-0"]])
    made.verify(bench)
    return made


def overlapping_services(bench: Bench) -> None:
    """20,000 Services that each select the same 20,000 Deployments, against 2,000"""
    small, large = (verified_dump(bench, size) for size in (2_000, 20_000))
    tenth, whole = median_costs_in_turn(bench.check(small.path), bench.check(large.path), runs=3)
    bench.near_linear("20,000 Services that select the same 20,000 Deployments", tenth, whole, most=12)


PARTS: dict[str, Part] = {"overlap": overlapping_services}
