"""`podsane serve` with idle clients, full ports and a log that nobody reads."""

import http.client
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from api_server import ApiServer
from dumps import dump
from measure import WORK, Scoreboard
from webhooks import FREE_ADDRESS, Webhook, free_port, is_ready, status_review

IDLE_CONNECTIONS = 500
MOST_MEBIBYTES = 150
# The default of --max-connections.
PORT_CAPACITY = 512
# As long as the chart's liveness probe and an API server wait.
PATIENCE_SECONDS = 5
UNREAD_SECONDS = 10


@contextmanager
def serving_unread(podsane: Path, api: ApiServer) -> Iterator[Webhook]:
    """Its log is a pipe that is never read."""
    port, probe_port = free_port(), free_port()
    command = [str(podsane), "serve", "--plain-http", f"--port={port}", f"--probe-port={probe_port}"]
    environment = os.environ | {"KUBECONFIG": str(api.write_kubeconfig(WORK / "kubeconfig"))}
    with subprocess.Popen([*command, "--read-timeout=10m"], env=environment, stderr=subprocess.PIPE) as process:
        try:
            deadline = time.monotonic() + 300
            while not is_ready(probe_port):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{podsane} did not become ready")
                time.sleep(0.2)
            yield Webhook(process, port, probe_port, api.first_pod())
        finally:
            process.kill()


def connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)


def is_answered(connection: http.client.HTTPConnection, review: bytes | None) -> bool:
    """Sends the review, or else asks for /healthz. The connection stays open."""
    method, path = ("POST", "/validate/podsane") if review else ("GET", "/healthz")
    try:
        connection.request(method, path, review, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        reply.read()
    except OSError:
        return False
    return reply.status == 200


def hold(held: ExitStack, port: int, count: int, review: bytes | None) -> None:
    """Each connection has had one answer, which costs the server more than a silent one does."""
    for _ in range(count):
        if not is_answered(held.enter_context(closing(connect(port))), review):
            sys.exit("a connection to a port that was not full got no answer")


def idle_clients(podsane: Path, api: ApiServer, board: Scoreboard) -> None:
    with serving_unread(podsane, api) as webhook, ExitStack() as held:
        review, before = status_review(webhook.pod, FREE_ADDRESS), webhook.mebibytes("VmRSS")
        hold(held, webhook.port, IDLE_CONNECTIONS, review)
        after = webhook.mebibytes("VmRSS")
        board.row(
            f"{IDLE_CONNECTIONS} idle connections",
            f"{before:.0f} MiB before them",
            f"{after:.0f} MiB",
            f"{MOST_MEBIBYTES} MiB",
            after < MOST_MEBIBYTES,
        )

        hold(held, webhook.port, PORT_CAPACITY - IDLE_CONNECTIONS, review)
        hold(held, webhook.probe_port, PORT_CAPACITY, None)
        started = time.perf_counter()
        with closing(connect(webhook.probe_port)) as probe, closing(connect(webhook.port)) as reviewer:
            answered = is_answered(probe, None) and is_answered(reviewer, review)
        board.row(
            "`/healthz` and a review with both ports full",
            f"{2 * PORT_CAPACITY:,} idle connections, {webhook.mebibytes('VmRSS'):.0f} MiB",
            f"both answered in {time.perf_counter() - started:.2f} s" if answered else "no answer",
            f"{PATIENCE_SECONDS} s each",
            answered,
        )


def unread_log(podsane: Path, api: ApiServer, board: Scoreboard) -> None:
    with serving_unread(podsane, api) as webhook, closing(connect(webhook.port)) as connection:
        # The address is taken, so the review is logged. At 50 such lines a second the pipe is full within 2 s.
        review = json.loads(status_review(webhook.pod, webhook.pod["status"]["podIP"]))
        review["request"]["uid"] = "x" * 1000
        body, answered = json.dumps(review).encode(), 0
        deadline = time.monotonic() + UNREAD_SECONDS
        while (is_going := is_answered(connection, body)) and time.monotonic() < deadline:
            answered += 1
        was_logged = webhook.metric("review_findings_total") >= answered > 0
    board.row(
        f"Reviews with findings for {UNREAD_SECONDS} s, with the log unread",
        f"{answered:,} reviews",
        "all answered" if is_going else "one hung",
        "none hangs",
        is_going and was_logged,
    )


def under_stress(podsane: Path, board: Scoreboard) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ApiServer(dump(1_500, "compact").path) as api:
        idle_clients(podsane, api, board)
        unread_log(podsane, api, board)
