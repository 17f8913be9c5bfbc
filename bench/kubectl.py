"""Writes objects in the layout of `kubectl get -o json` and `-o yaml`."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from dice import Json

# YAML would read these strings as numbers, booleans or times.
NEEDS_QUOTES = re.compile(r"\d+(e\d+)?|[Tt]rue|[Ff]alse|\d{4}-\d\d-\d\dT.*")


def field_set(value: Any) -> Json:
    """Gives roughly what managedFields holds for a value. An item of a list goes by its name, type or address."""
    if isinstance(value, dict):
        return {f"f:{key}": field_set(item) for key, item in value.items()}
    items = [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
    return {
        f'k:{{"{key}":"{item[key]}"}}': {".": {}} | field_set(item)
        for item in items
        for key in ("name", "type", "ip")
        if key in item
    }


def with_managed_fields(item: Json) -> Json:
    """Adds what `--show-managed-fields` shows."""
    rest = {key: value for key, value in item.items() if key not in ("apiVersion", "kind", "status")}
    written = {"kube-controller-manager": rest}
    if "status" in item:
        written["kubelet"] = {"status": item["status"]}
    entries = [
        {
            "apiVersion": item["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": field_set(part),
            "manager": manager,
            "operation": "Update",
            "time": item["metadata"]["creationTimestamp"],
        }
        for manager, part in written.items()
    ]
    return item | {"metadata": item["metadata"] | {"managedFields": entries}}


def yaml_lines(value: Any, indent: str) -> Iterator[str]:
    """Gives block YAML. It covers only the values that the benchmarks generate."""
    if isinstance(value, dict):
        for key, item in sorted(value.items()):
            if isinstance(item, (dict, list)) and item:
                yield f"{indent}{key}:"
                yield from yaml_lines(item, indent + "  " * isinstance(item, dict))
            else:
                yield yaml_scalar(f"{indent}{key}: ", item, indent + "  ")
        return
    for item in value:
        if isinstance(item, dict):
            first, *rest = yaml_lines(item, indent + "  ")
            yield f"{indent}- {first.lstrip()}"
            yield from rest
        else:
            yield yaml_scalar(f"{indent}- ", item, indent + "  ")


def yaml_scalar(start: str, value: Any, indent: str) -> str:
    if not isinstance(value, str) or NEEDS_QUOTES.fullmatch(value):
        return start + json.dumps(value)
    if value.endswith("\n"):
        return f"{start}|\n{textwrap.indent(value[:-1], indent)}"
    if value.startswith("["):
        return f"{start}'{value}'"
    if " " in value:
        return textwrap.fill(value, 80, initial_indent=start, subsequent_indent=indent)
    return start + value


def write_json(objects: Iterable[Json], out: TextIO) -> None:
    out.write('{\n    "apiVersion": "v1",\n    "items": [')
    for index, item in enumerate(objects):
        out.write(",\n" if index else "\n")
        out.write(textwrap.indent(json.dumps(item, indent=4, sort_keys=True), " " * 8))
    out.write('\n    ],\n    "kind": "List",\n    "metadata": {\n        "resourceVersion": ""\n    }\n}\n')


def write_yaml(objects: Iterable[Json], out: TextIO) -> None:
    out.write("apiVersion: v1\nitems:\n")
    for item in objects:
        out.write("\n".join(yaml_lines([item], "")) + "\n")
    out.write('kind: List\nmetadata:\n  resourceVersion: ""\n')


def write_json_lines(objects: Iterable[Json], out: TextIO) -> None:
    """Writes one object on each line, as compactly as an API server sends it."""
    out.writelines(json.dumps(item, separators=(",", ":")) + "\n" for item in objects)
