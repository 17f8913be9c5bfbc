"""Times whole processes, and prints each result beside its target."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "bench"
Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.mebibytes:.0f} MiB"


def run_once(command: Command, piped: Path | None = None) -> Cost:
    """GNU time reads the peak memory, since a child of Python would start out at Python's own size."""
    memory = WORK / "peak-kibibytes"
    started = time.perf_counter()
    source = subprocess.Popen(["cat", piped], stdout=subprocess.PIPE) if piped else None
    stdin = source.stdout if source else subprocess.DEVNULL
    timed: Command = ["time", "--quiet", "--format=%M", "--output", memory, *command]
    status = subprocess.run(timed, stdin=stdin, stdout=subprocess.DEVNULL, check=False).returncode
    seconds = time.perf_counter() - started
    if source:
        source.communicate()
    if status not in (0, 1):
        sys.exit(f"{command} exited with {status}")
    return Cost(seconds, int(memory.read_text()) / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    """The median time, and the highest peak memory."""
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.mebibytes for cost in costs))


def median_cost(command: Command, runs: int, piped: Path | None = None) -> Cost:
    return median([run_once(command, piped) for _ in range(runs)])


def median_costs_in_turn(first: Command, second: Command, runs: int) -> tuple[Cost, Cost]:
    """The two take turns, so that a slow spell of the machine costs both the same."""
    pairs = [(run_once(first), run_once(second)) for _ in range(runs)]
    return median([pair[0] for pair in pairs]), median([pair[1] for pair in pairs])


class Scoreboard:
    def __init__(self) -> None:
        self.missed = 0
        print(f"{os.cpu_count()} cores\n\n| Work | Measured | Result | Target | |\n|---|---|---|---|---|", flush=True)

    def row(self, work: str, measured: str, result: str = "", target: str = "", met: bool | None = None) -> None:
        self.missed += met is False
        verdict = {True: "met", False: "MISSED", None: ""}[met]
        print(f"| {work} | {measured} | {result} | {target} | {verdict} |", flush=True)

    def near_linear(self, work: str, tenth: Cost, whole: Cost) -> None:
        growth = whole.seconds / tenth.seconds
        self.row(work, f"{whole}; a tenth {tenth}", f"{growth:.1f} times the time", "15 times", growth <= 15)

    def left_out(self, work: str, needs: str) -> None:
        self.row(work, f"left out: it needs {needs}")
