"""The files of a profile."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tidemark._errors import ProfileError

FORMAT_VERSION = 1

# Rows that describe content are the same wherever they were seen, so several files may hold them.
CONTENT_KEYS = {
    "modules": ["module_id"],
    "module_data": ["module_id", "kind"],
    "variables": ["module_id", "kind", "name", "bytes", "file", "line"],
    "frames": ["frame_id", "inline_depth"],
    "stacks": ["stack_id"],
    "gpu_kernel_names": ["kernel_id"],
    "numa_instructions": ["module_id", "address"],
}


def read_json(path: Path) -> dict[str, Any]:
    try:
        contents = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        contents = None
    if not isinstance(contents, dict):
        raise ProfileError(f"{path} is damaged or unreadable; copy the whole profile again")
    return contents


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / "manifest.json"
    manifest = read_json(path) if path.is_file() else {}
    if manifest.get("format") != "tidemark":
        cause = "is not a Tidemark profile" if folder.exists() else "does not exist"
        raise ProfileError(f"{folder} {cause}; give the folder that `tidemark run` wrote")
    if manifest.get("version") != FORMAT_VERSION:
        raise ProfileError(f"{folder} has format version {manifest.get('version')}; upgrade the tidemark package")
    return manifest


def visible(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith((".", "_")))


def count_unfinished(folder: Path) -> int:
    """Captures, and those of a batch whose reader was killed before it had moved its files into place."""
    names = {path.name for path in visible(folder, "captures/*.capture")}
    for entry in folder.glob("journal/[0-9]*/committed.json"):
        names.update(read_json(entry).get("captures") or [str(entry)])
    return len(names)


class Tables(Mapping[str, pd.DataFrame]):
    """The tables that have rows. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, list[Path]] = {}
        for path in visible(folder, "*/*.parquet"):
            self._files.setdefault(path.parent.name, []).append(path)
        for entry in map(read_json, folder.glob("journal/[0-9]*/settled.json")):
            for table in entry["tables"]:
                path = folder / table / entry["file"]
                if path not in self._files.get(table, []):
                    raise ProfileError(f"{path} is missing; copy the whole profile folder")

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __repr__(self) -> str:
        return f"<tables: {', '.join(self)}>"

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._files:
            raise KeyError(f"the profile has no rows of {name}; it has {', '.join(self)}")
        table = pd.concat([read_parquet(path) for path in self._files[name]], ignore_index=True)
        if name == "frames":
            # A batch that was finished while the binary still existed knows more about a frame.
            table = table.sort_values("line", kind="stable")
        return table.drop_duplicates(CONTENT_KEYS[name], ignore_index=True) if name in CONTENT_KEYS else table


def read_parquet(path: Path) -> pd.DataFrame:
    """Integers stay integers where there are nulls."""
    integers = {pa.int32(): pd.Int64Dtype(), pa.int64(): pd.Int64Dtype()}
    try:
        with path.open("rb") as file:
            table: pd.DataFrame = pq.ParquetFile(file).read().to_pandas(types_mapper=integers.get)
    except (OSError, pa.ArrowException) as error:
        raise ProfileError(f"{path} is damaged or unreadable; restore it from a copy") from error
    return table
