"""`podsane serve` on a varied cluster: its rate of reviews, its memory, and how both hold up in a large cluster.

The reviews are updates of a pod's status, with the check for a duplicate address. wrk sends them over plain HTTP on
loopback, and shares the cores with `serve` and a stand-in API server.
"""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from api_server import ApiServer
from dumps import dump
from measure import ROOT, Bench, Part
from webhooks import Load, Webhook, started

# The missing trust file keeps it from contacting Sigstore. Its default timeout would fail the first list.
POLICY_SERVER = ["policy-server", "--sigstore-trust-config=absent", "--policy-timeout=60", "--log-level=error"]
SOAK_REVIEWS = 1_000_000
MOST_SOAK_ROUNDS = 60


@contextmanager
def serving(bench: Bench, api: ApiServer, *flags: str) -> Iterator[Webhook]:
    """It runs in protect mode, since monitor mode would answer a failure with success."""
    policies = {"podsane": {"module": "builtin://podsane", "policyMode": "protect"}}
    with started(bench, [bench.podsane, "serve", "--plain-http", *flags], policies, api) as webhook:
        webhook.verify("podsane", finds_duplicates=True)
        yield webhook


def chart_memory_limit() -> int:
    """Reads the limit in MiB."""
    values = (ROOT / "deploy/chart/values.yaml").read_text()
    [(amount, unit)] = re.findall(r"limits:\s*\{?memory: (\d+)([MG])i", values)
    return int(amount) * (1024 if unit == "G" else 1)


def warm_load(webhook: Webhook, seconds: int) -> Load:
    webhook.load("podsane", seconds=2)
    return webhook.load("podsane", seconds)


def rate(bench: Bench) -> None:
    """the rate of reviews in a cluster of 10,000 pods"""
    work = "Reviews at 10,000 pods"
    if bench.lacks(work, "wrk"):
        return
    with ApiServer(dump(bench, 10_000, "jsonl").path) as api, serving(bench, api) as webhook:
        load = warm_load(webhook, seconds=10)
        peak = webhook.mebibytes("VmHWM")
    bench.row(work, f"{load}, {peak:.0f} MiB", f"{load.errors} errors", "no error", load.errors == 0)


def peak_memory(bench: Bench) -> None:
    """the memory of `serve` at 150,000 pods, against the chart's limit"""
    cluster = dump(bench, 150_000, "jsonl")
    # A cluster at rest is not scanned again, so pods come and go.
    with (
        ApiServer(cluster.path, churn_pause=1) as api,
        serving(bench, api, "--scan-interval=2s", "--settle=0s") as webhook,
    ):
        for _ in range(3):
            webhook.await_scan()
        peak = webhook.mebibytes("VmHWM")
        scan_seconds = webhook.metric("scan_duration_seconds")
        # A scan that failed would flatter the memory.
        if webhook.metric('findings{[^}]*"terminal-pod-in-endpoints"') == 0:
            sys.exit("the scans of `serve` missed the planted faults")
    limit = chart_memory_limit()
    bench.row(
        "`serve` at 150,000 pods", f"a scan in {scan_seconds:.1f} s", f"{peak:.0f} MiB", f"{limit} MiB", peak <= limit
    )


def against_policy_server(bench: Bench) -> None:
    """the rate of reviews, against Kubewarden's policy-server"""
    if bench.lacks("Against policy-server", "wrk", "policy-server"):
        return
    module = bench.scratch / "podsane-kubewarden.wasm"
    subprocess.run([bench.podsane, "export", "kubewarden", "--output", module], check=True)
    # With this rule off, the review of a healthy pod makes no host call at all.
    no_look_up = {"module": module.as_uri(), "settings": {"rules": {"pod-ip-family-order": "off"}}}
    listing = {
        "module": module.as_uri(),
        "settings": {"listInAdmission": True},
        "contextAwareResources": [{"apiVersion": "v1", "kind": kind} for kind in ("Pod", "Node")],
        "hostCapabilities": ["kubernetes/*"],
    }
    with ApiServer(dump(bench, 10_000, "jsonl").path) as api:
        with serving(bench, api) as webhook:
            ours = warm_load(webhook, seconds=20)
        with started(bench, POLICY_SERVER, {"listing": listing, "plain": no_look_up}, api) as webhook:
            for policy, check, factor in (("plain", "no look-up", 3), ("listing", "the same check", 150)):
                webhook.verify(policy, finds_duplicates=policy == "listing")
                peer = webhook.load(policy, seconds=20)
                bench.row(
                    f"Reviews at 10,000 pods, against policy-server with {check}",
                    f"{ours}; policy-server {peer}",
                    f"{ours.rate / peer.rate:,.1f} times the rate",
                    f"{factor} times",
                    ours.rate >= factor * peer.rate and ours.errors + peer.errors == 0,
                )


def in_a_large_cluster(bench: Bench) -> None:
    """the latency of reviews during a scan of 150,000 pods, against 1,500 pods"""
    if bench.lacks("Reviews at 150,000 pods", "wrk"):
        return
    loads = []
    for pods in (1_500, 150_000):
        # A cluster at rest is not scanned again.
        with ApiServer(dump(bench, pods, "jsonl").path, churn_pause=5) as api, serving(bench, api) as webhook:
            # The load lasts long enough for a whole scan to run, at the default interval and slowed by the load.
            began = time.time()
            loads.append(warm_load(webhook, seconds=150))
            peak = webhook.mebibytes("VmHWM")
            scan_seconds = webhook.metric("scan_duration_seconds")
            # A scan that was starved would flatter the reviews.
            has_scanned = webhook.metric("last_scan_timestamp_seconds") - scan_seconds > began
    small, large = loads
    growth = large.p99_ms / small.p99_ms
    bench.row(
        "Reviews at 150,000 pods",
        f"{large}, {peak:.0f} MiB, a scan in {scan_seconds:.0f} s; at 1,500 pods {small}",
        f"{growth:.2f} times the p99",
        f"1.5 times, {chart_memory_limit()} MiB",
        growth <= 1.5 and peak <= chart_memory_limit() and has_scanned and small.errors + large.errors == 0,
    )


def soak(bench: Bench) -> None:
    """a million reviews while pods come and go"""
    if bench.lacks("A million reviews", "wrk"):
        return
    reviews = 0
    errors = 0
    memory: list[float] = []
    with ApiServer(dump(bench, 10_000, "jsonl").path, churn_pause=0.1) as api, serving(bench, api) as webhook:
        while reviews < SOAK_REVIEWS and len(memory) < MOST_SOAK_ROUNDS:
            load = webhook.load("podsane", seconds=10)
            reviews += load.requests
            errors += load.errors
            memory.append(webhook.mebibytes("VmRSS"))
        webhook.verify("podsane", finds_duplicates=True)
    # Scans come and go, so compare the lowest readings after the first few.
    third = max(len(memory) // 3, 1)
    early = min(memory[third : 2 * third] or memory)
    late = min(memory[-third:])
    bench.row(
        "A million reviews with watch churn",
        f"{reviews:,} reviews, {api.churned:,} watch events",
        f"{errors} errors, {early:.0f} MiB and then {late:.0f} MiB",
        "no error, flat within 10%",
        reviews >= SOAK_REVIEWS and errors == 0 and late <= 1.1 * early,
    )


PARTS: dict[str, Part] = {
    "reviews": rate,
    "serve-memory": peak_memory,
    "serve-latency": in_a_large_cluster,
    "policy-server": against_policy_server,
    "soak": soak,
}
