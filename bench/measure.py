"""Times whole processes, and prints each result beside its target."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.mebibytes:.0f} MiB"


def run_once(command: Command, piped: Path | None = None) -> Cost:
    """GNU time reads the peak memory, since a child of Python would start out at Python's own size."""
    with tempfile.NamedTemporaryFile("r") as kibibytes:
        timed: Command = ["time", "--quiet", "--format=%M", "--output", kibibytes.name, *command]
        started = time.perf_counter()
        source = subprocess.Popen(["cat", piped], stdout=subprocess.PIPE) if piped else None
        stdin = source.stdout if source else subprocess.DEVNULL
        status = subprocess.run(timed, stdin=stdin, stdout=subprocess.DEVNULL, check=False).returncode
        seconds = time.perf_counter() - started
        if source:
            source.communicate()
        if status not in (0, 1):
            sys.exit(f"{command} exited with {status}")
        return Cost(seconds, int(kibibytes.read()) / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    """Gives the median time and the highest peak memory."""
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.mebibytes for cost in costs))


def median_cost(command: Command, runs: int, piped: Path | None = None) -> Cost:
    return median([run_once(command, piped) for _ in range(runs)])


def median_costs_in_turn(first: Command, second: Command, runs: int) -> tuple[Cost, Cost]:
    """The two take turns, so that a slow spell of the machine costs both the same."""
    pairs = [(run_once(first), run_once(second)) for _ in range(runs)]
    return median([pair[0] for pair in pairs]), median([pair[1] for pair in pairs])


@dataclass
class Bench:
    """One run of the benchmarks. Every part is given this, and prints its rows through it."""

    # The binary that is measured.
    podsane: Path
    # Generated inputs are kept here between runs.
    data: Path
    # This folder is removed after the run.
    scratch: Path
    missed: int = 0

    def check(self, path: Path | str) -> Command:
        return [self.podsane, "check", "--complete", path]

    def heading(self) -> None:
        print(f"{os.cpu_count()} cores\n\n| Work | Measured | Result | Target | |\n|---|---|---|---|---|", flush=True)

    def row(self, work: str, measured: str, result: str = "", target: str = "", met: bool | None = None) -> None:
        self.missed += met is False
        verdict = {True: "met", False: "MISSED", None: ""}[met]
        print(f"| {work} | {measured} | {result} | {target} | {verdict} |", flush=True)

    def near_linear(self, work: str, tenth: Cost, whole: Cost, most: int = 15) -> None:
        """Ten times the input may take `most` times as long."""
        growth = whole.seconds / tenth.seconds
        self.row(work, f"{whole}; a tenth {tenth}", f"{growth:.1f} times the time", f"{most} times", growth <= most)

    def lacks(self, work: str, *programs: str) -> bool:
        """Tells whether a program is not on PATH, and then prints that the work is left out."""
        missing = [program for program in programs if not shutil.which(program)]
        if missing:
            self.row(work, f"left out: it needs {' and '.join(missing)}")
        return bool(missing)


# A part's one-line docstring describes it in `run.py --help`.
Part = Callable[[Bench], None]
