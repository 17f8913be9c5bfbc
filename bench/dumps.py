"""Generated inputs, which are kept between runs, and the check that podsane finds exactly the planted faults."""

import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cluster import Cluster, Fault
from dice import Json
from kubectl import with_managed_fields, write_json, write_json_lines, write_yaml
from measure import Bench

# "files" is a folder with one object in each file.
Form = Literal["json", "yaml", "jsonl", "files"]
WRITERS = {"json": write_json, "yaml": write_yaml, "jsonl": write_json_lines}


@dataclass
class Dump:
    path: Path

    @property
    def truth(self) -> Path:
        return self.path.with_name(f"{self.path.name}.truth")

    def exists(self) -> bool:
        """The list of planted faults is written last, so an interrupted input is made again."""
        return self.truth.exists()

    def finish(self, planted: list[Fault]) -> None:
        self.truth.write_text(json.dumps(planted))

    def verify(self, bench: Bench, other_rules_may_fire: bool = False) -> Json:
        """Ends the run if the report is wrong, since a wrong answer is not worth timing. Returns the report."""
        run = subprocess.run([*bench.check(self.path), "--format=json"], capture_output=True, check=False)
        if run.returncode not in (0, 1):
            sys.exit(f"{self.path}: podsane exited with {run.returncode}: {run.stderr.decode()}")
        report: Json = json.loads(run.stdout)
        planted = {tuple(fault) for fault in json.loads(self.truth.read_text())}
        found = {
            (finding["rule"], finding["object"]["kind"], finding["object"].get("namespace"), finding["object"]["name"])
            for finding in report["findings"]
            if finding["severity"] != "info"
        }
        if other_rules_may_fire:
            planted_rules = {fault[0] for fault in planted}
            found = {fault for fault in found if fault[0] in planted_rules}
        if found != planted or report["problems"]:
            missed = list(planted - found)[:5]
            extra = list(found - planted)[:5]
            sys.exit(f"{self.path}: missed {missed}, false alarms {extra}, problems {report['problems'][:5]}")
        return report


def write_files(objects: Iterable[Json], path: Path) -> None:
    for number, item in enumerate(objects):
        folder = path / str(number // 1000)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.json").write_text(json.dumps(item))


def dump(bench: Bench, pods: int, form: Form, shape: type[Cluster] = Cluster, managed_fields: bool = False) -> Dump:
    made = Dump(bench.data / f"{shape.name}-{pods}{'-managed' if managed_fields else ''}.{form}")
    if made.exists():
        return made
    print(f"generating {made.path}", file=sys.stderr)
    cluster = shape(pods)
    objects = map(with_managed_fields, cluster.objects()) if managed_fields else cluster.objects()
    if form == "files":
        write_files(objects, made.path)
    else:
        with made.path.open("w") as out:
            WRITERS[form](objects, out)
    made.finish(cluster.truth)
    return made
