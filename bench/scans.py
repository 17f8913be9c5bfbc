"""`podsane check` against Conftest, against the cost of reading, against its own smaller runs, and in its worst cases."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from cluster import AllEvicted, Cluster, MissingPods, OneAddress, OneNamespace
from dumps import dump
from kube_proxy import MODES, dump_with_rules
from measure import ROOT, Command, Cost, Scoreboard, median, median_cost, median_costs_in_turn, run_once
from repository import Repository

SMALL_DUMP = ROOT / "tests/fixtures/control-plane/1.23.6-evicted-ip-reuse.json"


def check(podsane: Path, path: Path | str) -> Command:
    return [podsane, "check", "--complete", path]


def conftest(path: Path) -> Command:
    return ["conftest", "test", "--policy", ROOT / "bench/empty.rego", path]


def verified_cost(podsane: Path, pods: int, form: str, shape: type[Cluster], runs: int) -> Cost:
    cluster = dump(pods, form, shape)
    cluster.verify(podsane)
    return median_cost(check(podsane, cluster.path), runs)


def against_conftest(podsane: Path, board: Scoreboard) -> None:
    if not shutil.which("conftest"):
        return board.left_out("Against Conftest", "conftest")
    for form, factor in (("json", 60), ("yaml", 65)):
        cluster = dump(15_000, form)
        cluster.verify(podsane)
        rounds = [(median_cost(check(podsane, cluster.path), 9), run_once(conftest(cluster.path))) for _ in range(3)]
        ours, peer = map(median, zip(*rounds, strict=True))
        faster, leaner = peer.seconds / ours.seconds, peer.mebibytes / ours.mebibytes
        board.row(
            f"15,000 pods, {form.upper()}",
            f"{ours}; Conftest {peer}",
            f"{faster:.0f} times as fast, 1/{leaner:.0f} of the memory",
            f"{factor} times, 1/15",
            faster >= factor and leaner >= 15,
        )
    ours, peer = median_cost(check(podsane, SMALL_DUMP), runs=21), median_cost(conftest(SMALL_DUMP), runs=21)
    faster = peer.seconds / ours.seconds
    board.row("A 93 KB dump", f"{ours}; Conftest {peer}", f"{faster:.1f} times as fast", "no slower", faster >= 1)
    with tempfile.TemporaryDirectory() as cache:
        first = median_cost(["env", f"XDG_CACHE_HOME={cache}", *check(podsane, SMALL_DUMP)], runs=1)
    board.row("The same, on the very first run", str(first))


def against_reading(podsane: Path, board: Scoreboard) -> None:
    cluster = dump(150_000, "json")
    cluster.verify(podsane)
    ours, peer = median_costs_in_turn(check(podsane, cluster.path), ["wc", "-l", cluster.path], runs=5)
    ratio = ours.seconds / peer.seconds
    board.row(
        "150,000 pods, JSON",
        f"{ours}; wc -l {peer}",
        f"{ratio:.1f} times as long",
        "8 times, 300 MiB",
        ratio <= 8 and ours.mebibytes <= 300,
    )


def at_the_limit(podsane: Path, board: Scoreboard) -> None:
    for form in ("json", "yaml"):
        small, large = dump(15_000, form), dump(150_000, form)
        small.verify(podsane)
        large.verify(podsane)
        for way in ("file", "pipe"):
            base, cost = (
                median_cost(check(podsane, "-"), runs, piped=path)
                if way == "pipe"
                else median_cost(check(podsane, path), runs)
                for path, runs in ((small.path, 9), (large.path, 3))
            )
            growth = cost.seconds / base.seconds
            board.row(
                f"150,000 pods, {form.upper()}, {way}",
                f"{cost}; 15,000 pods {base}",
                f"{growth:.1f} times the time",
                "12 times, 512 MiB",
                growth <= 12 and cost.mebibytes <= 512,
            )


def worst_cases(podsane: Path, board: Scoreboard) -> None:
    for work, shape, form, pods in (
        ("10,000 Services in one namespace", OneNamespace, "compact", 150_000),
        ("300,000 entries at fault", AllEvicted, "compact", 150_000),
        ("100,000 files", Cluster, "files", 80_220),
    ):
        tenth, whole = (verified_cost(podsane, size, form, shape, runs=3) for size in (pods // 10, pods))
        board.near_linear(work, tenth, whole)


def many_findings(podsane: Path, board: Scoreboard) -> None:
    tenth, whole = (verified_cost(podsane, pods, "compact", OneAddress, runs=3) for pods in (15_000, 150_000))
    board.near_linear("150,000 pods on one address", tenth, whole)
    board.row("The same, its memory", str(whole), "", "700 MiB", whole.mebibytes <= 700)
    for pods in (1_000, 10_000):
        cost, services = verified_cost(podsane, pods, "compact", MissingPods, runs=3), pods // MissingPods.replicas
        command = [*check(podsane, dump(pods, "compact", MissingPods).path), "--format=json"]
        report = subprocess.run(command, capture_output=True, check=False).stdout
        findings = [it for it in json.loads(report)["findings"] if it["rule"] == "ready-pod-not-in-endpoints"]
        counted = sum(1 + finding.get("relatedOmitted", 0) for finding in findings)
        board.row(
            f"{services:,} Services that each miss {pods:,} pods",
            f"{cost}, a JSON report of {len(report) / 10**6:.1f} MB",
            f"{len(findings):,} findings, which count {counted:,} absences",
            "21 findings a Service, all counted, 300 MiB",
            len(findings) <= 21 * services and counted == services * pods and cost.mebibytes <= 300,
        )


def large_repository(podsane: Path, board: Scoreboard) -> None:
    tenth, whole = Repository(200), Repository(2_000)
    for repository in (tenth, whole):
        repository.write()
        repository.verify(podsane)
    costs = median_costs_in_turn([podsane, "check", tenth.path], [podsane, "check", whole.path], runs=5)
    board.near_linear("2,000 apps with the same names", *costs)


def proxy_rules(podsane: Path, board: Scoreboard) -> None:
    for mode in MODES:
        tenth, whole = dump_with_rules(1_000, mode), dump_with_rules(10_000, mode)
        tenth.verify(podsane)
        whole.verify(podsane)
        costs = median_costs_in_turn(check(podsane, tenth.path), check(podsane, whole.path), runs=5)
        board.near_linear(f"10,000 Services with kube-proxy's {mode} rules", *costs)
