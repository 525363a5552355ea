"""Reads rustdoc's JSON for `lazaret` and its internal crates as if they were one crate."""

import json
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any

Json = Any

# The members in which a number, alone or in a list, refers to an item.
REFERENCES = {"id", "items", "impls", "variants", "fields", "tuple"}


def renumbered(value: Json, renumber: Callable[[int], int], member: str = "") -> Json:
    if isinstance(value, dict):
        return {name: renumbered(inner, renumber, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [renumbered(inner, renumber, member) for inner in value]
    return renumber(value) if isinstance(value, int) and member in REFERENCES else value


def merge(folder: Path) -> Json:
    """The `root` of `lazaret`, with the `index` and `paths` of every crate."""
    numbers: dict[Hashable, int] = {}

    def renumber(file: Path, crate: Json, number: int) -> int:
        # Each file numbers items in its own way, but they agree on the path at which an item is defined.
        known = crate["paths"].get(str(number))
        return numbers.setdefault((known["kind"], *known["path"]) if known else (file, number), len(numbers))

    merged: Json = {"index": {}, "paths": {}}
    main = folder / "lazaret.json"
    for file in [main, *sorted(folder.glob("lazaret_*.json"))]:
        crate = json.loads(file.read_text())
        in_file = partial(renumber, file, crate)
        merged.setdefault("root", in_file(crate["root"]))
        for table in ("index", "paths"):
            merged[table] |= {str(in_file(int(at))): renumbered(entry, in_file) for at, entry in crate[table].items()}
    return merged
