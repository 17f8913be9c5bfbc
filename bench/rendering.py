"""A repository of charts and kustomizations, checked with --render."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from kubectl import yaml_lines
from measure import Bench, Command, Part
from repository import deployment, service

APPS = 40
SERVICES_PER_APP = 10
VALUES_PER_CHART = 3
FAULTY_EVERY = 10
RUNS = 3


def manifests(app: int, port: str) -> dict[str, str]:
    """Gives the files of an app. Only its first Service targets `port`."""
    files = {}
    for number in range(SERVICES_PER_APP):
        for kind, manifest in (("deployment", deployment()), ("service", service("http" if number else port))):
            text = "\n".join(yaml_lines(manifest, "")) + "\n"
            files[f"{kind}-{number}.yaml"] = text.replace("web", f"app-{app}-{number}")
    return files


def chart(app: int) -> dict[str, str]:
    """In a faulty chart, only the last file of values shows the fault."""
    files = {"Chart.yaml": f"apiVersion: v2\nname: app-{app}\nversion: 1.0.0\n", "values.yaml": "port: http\n"}
    for name, text in manifests(app, "from-values").items():
        files[f"templates/{name}"] = text.replace("from-values", "{{ .Values.port }}")
    for number in range(1, VALUES_PER_CHART + 1):
        is_faulty = app % FAULTY_EVERY == 0 and number == VALUES_PER_CHART
        files[f"ci/{number}-values.yaml"] = f"port: {'metrics' if is_faulty else 'http'}\n"
    return files


def kustomized(app: int) -> dict[str, str]:
    resources = manifests(app, "http")
    files = {f"base/{name}": text for name, text in resources.items()}
    files["base/kustomization.yaml"] = json.dumps({"resources": list(resources)})
    for overlay in ("staging", "production"):
        files[f"{overlay}/kustomization.yaml"] = json.dumps({"namespace": overlay, "resources": ["../base"]})
    return files


def write_repository(root: Path) -> None:
    for app in range(APPS):
        for name, text in (kustomized(app) if app % 2 else chart(app)).items():
            path = root / f"app-{app}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


@dataclass
class Times:
    """All are in seconds."""

    elapsed: float
    # The processor time of podsane itself, and that of the programs that it started.
    own: float
    renderers: float


def run_timed(command: Command) -> Times:
    """Only /proc tells a process's time apart from its children's, so it is read before the process is reaped."""
    with tempfile.TemporaryFile() as report:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=report)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        elapsed = time.perf_counter() - started
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        status = process.wait()
        report.seek(0)
        if status != 1 or json.load(report)["summary"]["errors"] != APPS // FAULTY_EVERY:
            sys.exit(f"{command} did not find exactly the faults that were put in")
    user, system, children_user, children_system = (int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15])
    return Times(elapsed, user + system, children_user + children_system)


def rendering(bench: Bench) -> None:
    """--render on charts and kustomizations: podsane's own time against that of Helm and Kustomize"""
    work = f"Render {APPS // 2} charts with {VALUES_PER_CHART + 1} sets of values each, and {APPS} overlays"
    if bench.lacks(work, "helm", "kustomize"):
        return
    root = bench.scratch / "rendering"
    write_repository(root)
    command: Command = [bench.podsane, "check", "--manifests-only", "--render", "--format=json", root]
    runs = sorted((run_timed(command) for _ in range(RUNS)), key=lambda times: times.own / times.renderers)
    times = runs[RUNS // 2]
    share = times.own / times.renderers
    measured = f"podsane {times.own:.2f} s of processor time, the renderers {times.renderers:.2f} s"
    bench.row(work, measured, f"{share:.1%} of theirs", "10%", share < 0.1)
    busy = (times.own + times.renderers) / times.elapsed
    bench.row("The same, in parallel", f"{times.elapsed:.2f} s", f"{busy:.1f} cores busy")


PARTS: dict[str, Part] = {"rendering": rendering}
