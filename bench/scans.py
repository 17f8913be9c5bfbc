"""`podsane check` on a varied cluster: against Conftest, against the cost of reading, and against a smaller cluster."""

from pathlib import Path

from dumps import Form, dump
from measure import ROOT, Bench, Command, Part, median, median_cost, median_costs_in_turn, run_once

SMALL_DUMP = ROOT / "tests/fixtures/control-plane/1.23.6-evicted-ip-reuse.json"
# How many times as fast as Conftest podsane must be.
CONFTEST_TARGETS: dict[Form, int] = {"json": 55, "yaml": 42}
MOST_MEBIBYTES = 500


def conftest(path: Path) -> Command:
    return ["conftest", "test", "--policy", ROOT / "bench/empty.rego", path]


def against_conftest(bench: Bench) -> None:
    """10,000 pods with managedFields, in JSON and YAML, against Conftest"""
    if bench.lacks("Against Conftest", "conftest"):
        return
    for form, target in CONFTEST_TARGETS.items():
        cluster = dump(bench, 10_000, form, managed_fields=True)
        cluster.verify(bench)
        rounds = [(median_cost(bench.check(cluster.path), runs=7), run_once(conftest(cluster.path))) for _ in range(3)]
        ours, peer = map(median, zip(*rounds, strict=True))
        faster = peer.seconds / ours.seconds
        bench.row(
            f"10,000 pods with managedFields, {form.upper()}, {cluster.path.stat().st_size / 10**6:.0f} MB",
            f"{ours}; Conftest {peer}",
            f"{faster:.0f} times as fast, 1/{peer.mebibytes / ours.mebibytes:.0f} of the memory",
            f"{target} times",
            faster >= target,
        )


def against_reading(bench: Bench) -> None:
    """150,000 pods in JSON, against `wc -l`"""
    cluster = dump(bench, 150_000, "json")
    cluster.verify(bench)
    ours, peer = median_costs_in_turn(bench.check(cluster.path), ["wc", "-l", cluster.path], runs=5)
    ratio = ours.seconds / peer.seconds
    bench.row(
        f"150,000 pods, JSON, {cluster.path.stat().st_size / 10**9:.1f} GB",
        f"{ours}; wc -l {peer}",
        f"{ratio:.1f} times as long",
        f"10 times, {MOST_MEBIBYTES} MiB",
        ratio <= 10 and ours.mebibytes <= MOST_MEBIBYTES,
    )


def start_up(bench: Bench) -> None:
    """a small dump, with and without the compiled policy in the cache"""
    command: Command = ["env", f"XDG_CACHE_HOME={bench.scratch / 'cache'}", *bench.check(SMALL_DUMP)]
    first = run_once(command)
    bench.row("A dump of 93 KB", f"{median_cost(command, runs=21)}; the very first run {first}")


def growth(bench: Bench) -> None:
    """150,000 pods against 15,000, in JSON and YAML, from a file and from a pipe"""
    forms: list[Form] = ["json", "yaml"]
    for form in forms:
        sizes = [dump(bench, pods, form) for pods in (15_000, 150_000)]
        for size in sizes:
            size.verify(bench)
        tenth, whole = (median_cost(bench.check(size.path), runs=3) for size in sizes)
        bench.near_linear(f"150,000 pods, {form.upper()}, from a file", tenth, whole)
        tenth, whole = (median_cost(bench.check("-"), runs=3, piped=size.path) for size in sizes)
        bench.near_linear(f"150,000 pods, {form.upper()}, from a pipe", tenth, whole)


PARTS: dict[str, Part] = {
    "conftest": against_conftest,
    "reading": against_reading,
    "start-up": start_up,
    "growth": growth,
}
