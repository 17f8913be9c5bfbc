#!/usr/bin/env python3
"""Runs the examples in the docs, and writes what they print into the pages and into the README's picture.

An example is a block that starts with "```console verified". Each line in it that starts with "$ " is run by bash, in a
folder that holds a copy of examples/. The picture shows the README's `cargo run` command.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from terminal_picture import COLUMNS, draw

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
PICTURE = ROOT / "docs/why.svg"
EXAMPLE = re.compile(r"(?<=^```console verified\n).*?(?=^```$)", re.DOTALL | re.MULTILINE)
README_COMMAND = re.compile(r"cargo run --release -- ([^#\n]+)")


@dataclass
class Shell:
    folder: Path

    def run(self, command: str, has_colour: bool = False) -> str:
        """The environment is nearly empty, so that no example reads the user's policies or cluster."""
        environment = {
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "KUBECONFIG": "/nonexistent/kubeconfig",
            "COLUMNS": str(COLUMNS),
        }
        if has_colour:
            environment["CLICOLOR_FORCE"] = "1"
        run = subprocess.run(
            ["bash", "-c", command],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        # The exit status 1 only means that podsane found a fault.
        if run.returncode not in (0, 1) or run.stderr:
            sys.exit(f"`{command}` exited with {run.returncode}:\n{run.stderr}")
        return run.stdout

    def transcript(self, example: re.Match[str]) -> str:
        commands = [line.removeprefix("$ ") for line in example[0].splitlines() if line.startswith("$ ")]
        return "".join(f"$ {command}\n{self.run(command)}" for command in commands)


@contextmanager
def new_shell(binary: Path) -> Iterator[Shell]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / "bin").mkdir()
        (folder / "bin/podsane").symlink_to(binary.resolve())
        yield Shell(folder)


def fresh_files(binary: Path) -> Iterator[tuple[Path, str]]:
    for page in [README, *sorted(ROOT.glob("docs/*.md"))]:
        with new_shell(binary) as shell:
            yield page, EXAMPLE.sub(shell.transcript, page.read_text("utf-8"))
    [arguments] = README_COMMAND.findall(README.read_text("utf-8"))
    command = f"podsane {arguments.strip()}"
    with new_shell(binary) as shell:
        yield PICTURE, draw(command, shell.run(command, has_colour=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/podsane", help="default: the debug build")
    parser.add_argument("--check", action="store_true", help="change nothing, and exit with 1 if a file is out of date")
    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"there is no {args.binary}; run `cargo build`, or name another with --binary")
    stale = {
        path: text for path, text in fresh_files(args.binary) if not path.exists() or path.read_text("utf-8") != text
    }
    for path, text in stale.items():
        if args.check:
            print(f"{path.relative_to(ROOT)} is out of date; run scripts/refresh_docs.py")
        else:
            path.write_text(text, "utf-8")
            print(f"wrote {path.relative_to(ROOT)}")
    return int(args.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
