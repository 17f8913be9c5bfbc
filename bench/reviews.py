"""`podsane serve` against Kubewarden's policy-server, in a large cluster, and over a million reviews."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from api_server import ApiServer
from dumps import dump
from measure import WORK, Scoreboard
from webhooks import Webhook, started

# The missing trust file keeps it from contacting Sigstore. Its default timeout would fail the first list.
POLICY_SERVER = ["policy-server", "--sigstore-trust-config=absent", "--policy-timeout=60", "--log-level=error"]
SOAK_REVIEWS = 1_000_000
MOST_SOAK_ROUNDS = 60


@contextmanager
def serving(podsane: Path, api: ApiServer) -> Iterator[Webhook]:
    """In protect mode, since monitor would answer a failure with success."""
    policies = {"podsane": {"module": "builtin://podsane", "policyMode": "protect"}}
    with started([podsane, "serve", "--plain-http"], policies, api) as webhook:
        webhook.verify("podsane", finds_duplicates=True)
        webhook.load("podsane", seconds=2)
        yield webhook


def against_policy_server(podsane: Path, board: Scoreboard) -> None:
    if not (shutil.which("wrk") and shutil.which("policy-server")):
        return board.left_out("Against policy-server", "wrk and policy-server")
    module = WORK / "podsane-kubewarden.wasm"
    subprocess.run([podsane, "export", "kubewarden", "--output", module], check=True)
    # With this rule off, the review of a healthy pod makes no host call at all.
    no_look_up = {"module": module.as_uri(), "settings": {"rules": {"pod-ip-family-order": "off"}}}
    listing = {
        "module": module.as_uri(),
        "settings": {"listInAdmission": True},
        "contextAwareResources": [{"apiVersion": "v1", "kind": kind} for kind in ("Pod", "Node")],
        "hostCapabilities": ["kubernetes/*"],
    }
    with ApiServer(dump(10_000, "compact").path) as api:
        with serving(podsane, api) as webhook:
            ours = webhook.load("podsane", seconds=20)
        with started(POLICY_SERVER, {"listing": listing, "plain": no_look_up}, api) as webhook:
            for policy, check, factor in (("plain", "no look-up", 3), ("listing", "the same check", 150)):
                webhook.verify(policy, finds_duplicates=policy == "listing")
                peer = webhook.load(policy, seconds=20)
                board.row(
                    f"Reviews at 10,000 pods, against policy-server with {check}",
                    f"{ours}; policy-server {peer}",
                    f"{ours.rate / peer.rate:,.1f} times the rate",
                    f"{factor} times",
                    ours.rate >= factor * peer.rate and ours.errors + peer.errors == 0,
                )


def in_a_large_cluster(podsane: Path, board: Scoreboard) -> None:
    if not shutil.which("wrk"):
        return board.left_out("Reviews at 150,000 pods", "wrk")
    loads = []
    for pods in (1_500, 150_000):
        # A cluster at rest is not scanned again.
        with ApiServer(dump(pods, "compact").path, churn_pause=5) as api, serving(podsane, api) as webhook:
            # Long enough for a whole scan to run meanwhile, at the default interval and slowed by the load.
            began = time.time()
            loads.append(webhook.load("podsane", seconds=150))
            peak, scan_seconds = webhook.mebibytes("VmHWM"), webhook.metric("scan_duration_seconds")
            # A scan that was starved would flatter the reviews.
            has_scanned = webhook.metric("last_scan_timestamp_seconds") - scan_seconds > began
    small, large = loads
    growth = large.p99_ms / small.p99_ms
    board.row(
        "Reviews at 150,000 pods",
        f"{large}, {peak:.0f} MiB, a scan in {scan_seconds:.0f} s; at 1,500 pods {small}",
        f"{growth:.2f} times the p99",
        "1.5 times, 1 GiB",
        growth <= 1.5 and peak <= 1024 and has_scanned and small.errors + large.errors == 0,
    )


def soak(podsane: Path, board: Scoreboard) -> None:
    if not shutil.which("wrk"):
        return board.left_out("A million reviews", "wrk")
    reviews, errors, memory = 0, 0, list[float]()
    with ApiServer(dump(10_000, "compact").path, churn_pause=0.1) as api, serving(podsane, api) as webhook:
        while reviews < SOAK_REVIEWS and len(memory) < MOST_SOAK_ROUNDS:
            load = webhook.load("podsane", seconds=10)
            reviews, errors = reviews + load.requests, errors + load.errors
            memory.append(webhook.mebibytes("VmRSS"))
        webhook.verify("podsane", finds_duplicates=True)
    # Scans come and go, so compare the lowest readings after the first few.
    third = max(len(memory) // 3, 1)
    early, late = min(memory[third : 2 * third] or memory), min(memory[-third:])
    board.row(
        "A million reviews with watch churn",
        f"{reviews:,} reviews, {api.churned:,} watch events",
        f"{errors} errors, {early:.0f} MiB and then {late:.0f} MiB",
        "no error, flat within 10%",
        reviews >= SOAK_REVIEWS and errors == 0 and late <= 1.1 * early,
    )
