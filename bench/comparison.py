"""One podsane binary against another, such as the last release, in the same run."""

import shutil
import signal
import statistics
from contextlib import ExitStack
from pathlib import Path

from api_server import ApiServer
from dumps import dump
from measure import Command, Scoreboard, median_costs_in_turn, run_once
from reviews import serving
from scans import SMALL_DUMP, check
from webhooks import Webhook, started

# Two runs of one binary differ by about this much.
NOISE = 1.05
TARGET = f"no slower: {NOISE} times"


def no_slower(podsane: Path, other: Path, board: Scoreboard) -> None:
    inputs = {"A 93 KB dump": SMALL_DUMP}
    for form in ("json", "yaml"):
        cluster = dump(15_000, form)
        cluster.verify(podsane)
        cluster.verify(other)
        inputs[f"15,000 pods, {form.upper()}"] = cluster.path
    for work, path in inputs.items():
        commands = check(podsane, path), check(other, path)
        # The first run of each may compile its policy.
        for command in commands:
            run_once(command)
        ours, theirs = median_costs_in_turn(*commands, runs=21)
        ratio = ours.seconds / theirs.seconds
        board.row(work, f"{ours}; the other {theirs}", f"{ratio:.2f} times the time", TARGET, ratio <= NOISE)
    reviews_no_slower(podsane, other, board)


def reviews_no_slower(podsane: Path, other: Path, board: Scoreboard) -> None:
    work = "Reviews at 10,000 pods"
    if not shutil.which("wrk"):
        return board.left_out(work, "wrk")
    loads = []
    with ApiServer(dump(10_000, "compact").path) as api:
        for binary in (podsane, other) * 3:
            with serving(binary, api) as webhook:
                loads.append(webhook.load("podsane", seconds=8))
    ours, theirs = (statistics.median(load.rate for load in loads[turn::2]) for turn in (0, 1))
    board.row(
        work,
        f"{ours:,.0f} a second; the other {theirs:,.0f}",
        f"{theirs / ours:.2f} times the time",
        TARGET,
        theirs / ours <= NOISE and not any(load.errors for load in loads),
    )


def cheaper_scans(podsane: Path, other: Path, board: Scoreboard) -> None:
    with ExitStack() as stack:
        apis, webhooks = [], []
        for binary in (podsane, other):
            command: Command = [binary, "serve", "--plain-http", "--scan-interval=2s", "--settle=0s"]
            apis.append(stack.enter_context(ApiServer(dump(150_000, "compact").path)))
            webhooks.append(
                stack.enter_context(started(command, {"podsane": {"module": "builtin://podsane"}}, apis[-1]))
            )
            webhooks[-1].process.send_signal(signal.SIGSTOP)
        costs = []
        for churn_pause in (1, None):
            for api in apis:
                api.churn_pause = churn_pause
            costs.append(scan_seconds_in_turn(webhooks))
        peaks = [webhook.mebibytes("VmHWM") for webhook in webhooks]
    board.row(
        "`serve` at 150,000 pods", f"{peaks[0]:.0f} MiB; the other {peaks[1]:.0f} MiB", "", "1 GiB", peaks[0] <= 1024
    )
    for work, (ours, theirs), most in zip(("that change", "at rest"), costs, (0.5, 0.02), strict=True):
        board.row(
            f"A scan of 150,000 pods {work}",
            f"{ours:.3f} s of processor time; the other {theirs:.3f} s",
            f"{ours / theirs:.3f} times the time",
            f"{most} times",
            ours <= most * theirs,
        )


def scan_seconds_in_turn(webhooks: list[Webhook]) -> list[float]:
    """The median cost of a scan for each. They take turns, since a shared machine's speed drifts within a minute."""
    rounds = [[scan_seconds(webhook) for webhook in webhooks] for _ in range(14)]
    # The first scans may be of what came before.
    return [statistics.median(costs) for costs in zip(*rounds[3:], strict=True)]


def scan_seconds(webhook: Webhook) -> float:
    """Lets a stopped server run to the end of its next scan, and gives the processor time that all of it took."""
    before = webhook.processor_seconds()
    webhook.process.send_signal(signal.SIGCONT)
    webhook.await_scan()
    webhook.process.send_signal(signal.SIGSTOP)
    return webhook.processor_seconds() - before
