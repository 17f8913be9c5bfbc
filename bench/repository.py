"""A repository of many small apps that all use the same names, as those made from one template do."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from dice import Json
from kubectl import yaml_lines
from measure import Bench, Part, median_costs_in_turn

FAULTY_EVERY = 25


def deployment() -> Json:
    labels = {"app": "web"}
    container = {"name": "app", "image": "registry.example/web:1", "ports": [{"name": "http", "containerPort": 8080}]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}


def service(target_port: str) -> Json:
    spec = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": target_port}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec}


def files(app: int) -> dict[str, Json]:
    """Every other app is a Kustomize base with two overlays."""
    manifests = {
        "deployment.yaml": deployment(),
        "service.yaml": service("http" if app % FAULTY_EVERY else "metrics"),
    }
    if app % 2:
        return manifests
    overlays = {
        f"overlays/{name}/kustomization.yaml": {"namespace": name, "resources": ["../../base"]}
        for name in ("staging", "production")
    }
    base = manifests | {"kustomization.yaml": {"resources": list(manifests)}}
    return {f"base/{name}": content for name, content in base.items()} | overlays


@dataclass
class Repository:
    apps: int
    path: Path

    def write(self) -> None:
        for app in range(self.apps):
            for name, content in files(app).items():
                path = self.path / f"app-{app}" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("\n".join(yaml_lines(content, "")) + "\n")

    def verify(self, podsane: Path) -> None:
        """Each planted fault is reported once, and nothing else is."""
        run = subprocess.run([podsane, "check", "--format=json", self.path], capture_output=True, check=False)
        report = json.loads(run.stdout)
        found = sorted(
            (finding["rule"], finding["location"]["path"].split(f"{self.path.name}/")[-1].split("/")[0])
            for finding in report["findings"]
            if finding["severity"] != "info"
        )
        planted = sorted(("target-port-missing", f"app-{app}") for app in range(0, self.apps, FAULTY_EVERY))
        if found != planted or report["problems"]:
            sys.exit(f"{self.path}: found {len(found)} of {len(planted)}: {found[:5]}, {report['problems'][:5]}")


def large_repository(bench: Bench) -> None:
    """a repository of 2,000 apps, against one of 200"""
    repositories = [Repository(apps, bench.scratch / f"repository-{apps}") for apps in (200, 2_000)]
    for repository in repositories:
        repository.write()
        repository.verify(bench.podsane)
    small, large = repositories
    tenth, whole = median_costs_in_turn(
        [bench.podsane, "check", small.path], [bench.podsane, "check", large.path], runs=5
    )
    bench.near_linear("2,000 apps with the same names", tenth, whole)


PARTS: dict[str, Part] = {"repository": large_repository}
