#!/usr/bin/env python3
"""Measures podsane against its targets, after checking its findings. The exit status is 1 if a target is missed.

To add a part, put a file in this folder that defines `PARTS: dict[str, Part]`. overlap.py is a short example.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import ROOT, Bench, Part


def all_parts() -> dict[str, Part]:
    parts: dict[str, Part] = {}
    for file in sorted(Path(__file__).parent.glob("*.py")):
        parts |= getattr(importlib.import_module(file.stem), "PARTS", {})
    return parts


def release_build() -> Path:
    subprocess.run(["cargo", "build", "--locked", "--release"], cwd=ROOT, check=True)
    return ROOT / "target/release/podsane"


def main() -> int:
    parts = all_parts()
    listing = "\n".join(f"  {name:15} {part.__doc__}" for name, part in parts.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"parts:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="what to measure; the default is everything")
    parser.add_argument("--binary", type=Path, help="the podsane to measure; the default is a new release build")
    parser.add_argument(
        "--data", type=Path, default=ROOT / "target/bench", help="where generated inputs are kept between runs"
    )
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if args.binary and not args.binary.is_file():
        parser.error(f"no such file: {args.binary}")
    binary = args.binary or release_build()
    args.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(binary.resolve(), args.data.resolve(), Path(scratch))
        bench.heading()
        for name in args.parts or parts:
            parts[name](bench)
    return int(bench.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
