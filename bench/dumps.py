"""Generated inputs, which are kept between runs, and the check that podsane finds just what they hold."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from cluster import Cluster, write_json, write_yaml
from measure import WORK


@dataclass
class Dump:
    path: Path

    @property
    def truth(self) -> Path:
        return self.path.with_name(f"{self.path.name}.truth")

    def verify(self, podsane: Path) -> None:
        """A fast wrong answer is not worth timing."""
        run = subprocess.run(
            [podsane, "check", "--complete", "--format=json", self.path], capture_output=True, check=False
        )
        report = json.loads(run.stdout)
        found = {
            (finding["rule"], finding["object"]["kind"], finding["object"].get("namespace"), finding["object"]["name"])
            for finding in report["findings"]
            if finding["severity"] != "info"
        }
        planted = {tuple(fault) for fault in json.loads(self.truth.read_text())}
        if found != planted or report["problems"]:
            missed, extra = list(planted - found)[:5], list(found - planted)[:5]
            sys.exit(f"{self.path}: missed {missed}, false alarms {extra}, problems {report['problems'][:5]}")


def dump(pods: int, form: str, shape: type[Cluster] = Cluster) -> Dump:
    """`form` is json, yaml, compact (JSON with one object on each line) or files (one object in each)."""
    made = Dump(WORK / f"{shape.__name__}-{pods}.{form}")
    if made.truth.exists():
        return made
    print(f"generating {made.path.name}", file=sys.stderr)
    WORK.mkdir(parents=True, exist_ok=True)
    # The worst cases bring their own faults, and a small dump has room for one of each.
    cluster = shape(pods, faults=0 if shape is not Cluster else 5 if pods >= 1000 else 1)
    if form == "files":
        for number, item in enumerate(cluster.objects()):
            folder = made.path / str(number // 1000)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.json").write_text(json.dumps(item))
    else:
        with made.path.open("w") as out:
            if form == "compact":
                out.writelines(json.dumps(item) + "\n" for item in cluster.objects())
            else:
                (write_json if form == "json" else write_yaml)(cluster.objects(), out)
    made.truth.write_text(json.dumps(cluster.truth))
    return made
