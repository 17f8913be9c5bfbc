"""`podsane check` against Conftest, against its own smaller runs, and in its worst cases."""

import shutil
import tempfile
from pathlib import Path

from cluster import AllEvicted, Cluster, OneAddress, OneNamespace
from dumps import dump
from kube_proxy import MODES, dump_with_rules
from measure import ROOT, Command, Cost, Scoreboard, median_cost, median_costs_in_turn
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
    for form, factor in (("json", 30), ("yaml", 12)):
        ours = verified_cost(podsane, 15_000, form, Cluster, runs=9)
        peer = median_cost(conftest(dump(15_000, form).path), runs=3)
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
        ("150,000 pods on one address", OneAddress, "compact", 150_000),
        ("10,000 Services in one namespace", OneNamespace, "compact", 150_000),
        ("300,000 entries at fault", AllEvicted, "compact", 150_000),
        ("100,000 files", Cluster, "files", 80_220),
    ):
        tenth, whole = (verified_cost(podsane, size, form, shape, runs=3) for size in (pods // 10, pods))
        board.near_linear(work, tenth, whole)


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
