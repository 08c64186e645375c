"""A profile's tables as data frames."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tidemark._errors import ProfileError

# Rows that describe content are the same wherever they were seen, so several files may hold them.
CONTENT_KEYS = {
    "modules": ["module_id"],
    "module_data": ["module_id", "kind"],
    "variables": ["module_id", "kind", "name", "bytes", "file", "line"],
    "frames": ["frame_id", "inline_depth"],
    "stacks": ["stack_id"],
    "chain_names": ["module_id", "chain"],
    "gpu_kernel_names": ["kernel_id"],
    "numa_instructions": ["module_id", "address"],
}


class Tables(Mapping[str, pd.DataFrame]):
    """The tables that have rows. Each is read when it is asked for."""

    def __init__(self, files: dict[str, list[Path]]) -> None:
        self._files = files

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
            unnamed = table["function"].str.contains("+0x", regex=False)
            table = table.loc[unnamed.sort_values(kind="stable").index].sort_values("line", kind="stable")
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
