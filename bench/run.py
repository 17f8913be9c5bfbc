#!/usr/bin/env python3
"""Measures podsane against its targets, after checking its findings. The exit status is 1 if one is missed."""

import argparse
import subprocess
import sys
from pathlib import Path

import comparison
import history
import reviews
import scans
import stress
from measure import ROOT, WORK, Scoreboard

PARTS = {
    "conftest": scans.against_conftest,
    "reading": scans.against_reading,
    "findings": scans.many_findings,
    "limit": scans.at_the_limit,
    "worst": scans.worst_cases,
    "repository": scans.large_repository,
    "proxy": scans.proxy_rules,
    "history": history.against_jq,
    "policy-server": reviews.against_policy_server,
    "large": reviews.in_a_large_cluster,
    "soak": reviews.soak,
    "stress": stress.under_stress,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(PARTS)}; the default is all, or none with --against"
    )
    parser.add_argument("--podsane", type=Path, help="a binary to measure, in place of a new release build")
    parser.add_argument("--against", type=Path, metavar="PODSANE", help="also compare with this other binary")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if not args.podsane:
        subprocess.run(["cargo", "build", "--locked", "--release"], cwd=ROOT, check=True)
    podsane = (args.podsane or ROOT / "target/release/podsane").resolve()
    WORK.mkdir(parents=True, exist_ok=True)
    board = Scoreboard()
    if args.against:
        comparison.no_slower(podsane, args.against.resolve(), board)
        comparison.cheaper_scans(podsane, args.against.resolve(), board)
    for part in args.parts or ([] if args.against else PARTS):
        PARTS[part](podsane, board)
    return int(board.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
