"""`podsane serve` with idle clients, full ports and a log that nobody reads."""

import http.client
import json
import resource
import sys
import time
from contextlib import AbstractContextManager, ExitStack, closing

from api_server import ApiServer
from dumps import dump
from measure import Bench, Command, Part
from webhooks import FREE_ADDRESS, Webhook, started, status_review

IDLE_CONNECTIONS = 500
MOST_MEBIBYTES = 150
# This is the default of --max-connections.
PORT_CAPACITY = 512
# The chart's liveness probe and an API server wait this long.
PATIENCE_SECONDS = 5
UNREAD_SECONDS = 10


def serving_unread(bench: Bench, api: ApiServer) -> AbstractContextManager[Webhook]:
    command: Command = [bench.podsane, "serve", "--plain-http", "--read-timeout=10m"]
    return started(bench, command, {"podsane": {"module": "builtin://podsane"}}, api, log_is_read=False)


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


def idle_clients(bench: Bench, api: ApiServer) -> None:
    with serving_unread(bench, api) as webhook, ExitStack() as held:
        review = status_review(webhook.pod, FREE_ADDRESS)
        before = webhook.mebibytes("VmRSS")
        hold(held, webhook.port, IDLE_CONNECTIONS, review)
        after = webhook.mebibytes("VmRSS")
        bench.row(
            f"{IDLE_CONNECTIONS} idle connections",
            f"{before:.0f} MiB before them",
            f"{after:.0f} MiB",
            f"{MOST_MEBIBYTES} MiB",
            after < MOST_MEBIBYTES,
        )

        hold(held, webhook.port, PORT_CAPACITY - IDLE_CONNECTIONS, review)
        hold(held, webhook.probe_port, PORT_CAPACITY, None)
        began = time.perf_counter()
        with closing(connect(webhook.probe_port)) as probe, closing(connect(webhook.port)) as reviewer:
            answered = is_answered(probe, None) and is_answered(reviewer, review)
        bench.row(
            "`/healthz` and a review with both ports full",
            f"{2 * PORT_CAPACITY:,} idle connections, {webhook.mebibytes('VmRSS'):.0f} MiB",
            f"both answered in {time.perf_counter() - began:.2f} s" if answered else "no answer",
            f"{PATIENCE_SECONDS} s each",
            answered,
        )


def unread_log(bench: Bench, api: ApiServer) -> None:
    with serving_unread(bench, api) as webhook, closing(connect(webhook.port)) as connection:
        # The address is taken, so the review is logged. At 50 such lines a second the pipe is full within 2 s.
        review = json.loads(status_review(webhook.pod, webhook.pod["status"]["podIP"]))
        review["request"]["uid"] = "x" * 1000
        body = json.dumps(review).encode()
        answered = 0
        deadline = time.monotonic() + UNREAD_SECONDS
        while (is_going := is_answered(connection, body)) and time.monotonic() < deadline:
            answered += 1
        was_logged = webhook.metric("review_findings_total") >= answered > 0
    bench.row(
        f"Reviews with findings for {UNREAD_SECONDS} s, with the log unread",
        f"{answered:,} reviews",
        "all answered" if is_going else "one hung",
        "none hangs",
        is_going and was_logged,
    )


def under_stress(bench: Bench) -> None:
    """`serve` with idle clients, full ports and a log that nobody reads"""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ApiServer(dump(bench, 1_500, "jsonl").path) as api:
        idle_clients(bench, api)
        unread_log(bench, api)


PARTS: dict[str, Part] = {"stress": under_stress}
