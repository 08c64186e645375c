"""Which files are a profile's own, by the rules of src/profile/journal.ts.

The Spark job uses this module, so it needs only the standard library.
"""

from __future__ import annotations

import json
import re
import secrets
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidemark._errors import ProfileError

FORMAT_VERSION = 2

Json = dict[str, Any]

COPY_AGAIN = "copy the whole profile folder again, or record a new one"
PROFILE_ID = re.compile(r"[0-9a-f]{16}")
ENTRY_NAME = re.compile(r"[1-9][0-9]{0,8}")
CAPTURE_NAME = re.compile(r"[^.].*?(?:\.([0-9a-f]{16}))?\.capture", re.DOTALL)
BATCH_FILE_NAME = re.compile(r"(?:([0-9a-f]{16})-)?([1-9][0-9]*)-[0-9a-f]{8}\.parquet")
SPARK_PART = re.compile(r"part-[0-9]{5}-[0-9a-f-]{36}-c000\.\w+\.parquet")
PLAIN_NAME = re.compile(r"[^./\\][^/]*")


@dataclass
class Contents:
    manifest: Json
    files: dict[str, list[Path]]
    """The checked files of each table that has rows."""
    unfinished: int
    """How many captures are in none of them."""


def read_contents(folder: Path) -> Contents:
    """Raises ProfileError, which names the file, if the profile is damaged or incomplete."""
    try:
        return _read_contents(folder, read_manifest(folder))
    except OSError as error:
        raise ProfileError(f"cannot read {error.filename} ({error.strerror}); check its permissions") from error


def read_manifest(folder: Path) -> Json:
    path = folder / "manifest.json"
    manifest = read_json(path) if path.is_file() else {}
    if manifest.get("format") != "tidemark":
        cause = "is not a Tidemark profile" if folder.exists() else "does not exist"
        raise ProfileError(f"{folder} {cause}; give the folder that `tidemark run` wrote")
    version = manifest.get("version")
    if not isinstance(version, int) or version < 1:
        raise damaged(path)
    if version > FORMAT_VERSION:
        raise ProfileError(f"{folder} has format version {version}; upgrade the tidemark package")
    has_id = PROFILE_ID.fullmatch(str(manifest["id"])) if "id" in manifest else version == 1
    if not has_id or None in essentials(manifest).values():
        raise damaged(path)
    return manifest


def write_profile(folder: Path, manifest: Json, tables: dict[str, Path]) -> None:
    """Moves one Parquet file for each table into `folder`, and makes that a profile with an id of its own."""
    manifest = {**manifest, "version": FORMAT_VERSION, "id": secrets.token_hex(8)}
    file = f"{manifest['id']}-1-{secrets.token_hex(4)}.parquet"
    sums = {table: sum_of(path) for table, path in tables.items()}
    for table, path in tables.items():
        (folder / table).mkdir()
        path.rename(folder / table / file)
    entry = {"file": file, "previous": None, "tables": [*tables], "captures": [], "sums": sums}
    fields = {**entry, "manifest": essentials(manifest)}
    entry_folder = folder / "journal" / manifest["id"] / "1"
    entry_folder.mkdir(parents=True)
    (entry_folder / "settled.json").write_text(json.dumps({**fields, "check": check_of(fields)}))
    # Last, so that a job that failed leaves nothing that looks whole.
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


def _read_contents(folder: Path, manifest: Json) -> Contents:
    own_id = manifest.get("id")
    listed = sorted(folder.glob("*/*.parquet"))
    if own_id is None and str(manifest["jobId"]).startswith("import-"):
        return Contents(manifest, {path.parent.name: [path] for path in listed if path.name == "imported.parquet"}, 0)

    journal = folder / "journal" / (own_id or "")
    all_captures = matches(CAPTURE_NAME, folder / "captures")
    captures = {match[0] for match in all_captures if match[1] == own_id}
    batches = [(match[1], int(match[2])) for path in listed if (match := BATCH_FILE_NAME.fullmatch(path.name))]
    ids = {match[0] for match in matches(PROFILE_ID, folder / "journal")}
    ids |= {match[1] for match in all_captures} | {batch_id for batch_id, _ in batches}
    if own_id and own_id not in ids and any(other and differing_digits(own_id, other) == 1 for other in ids):
        raise damaged(folder / "manifest.json")

    taken = {int(match[0]) for match in matches(ENTRY_NAME, journal)}
    # Without an id, a name like 2025-20250131.parquet fits the pattern too, and is a user's.
    written = {number for batch_id, number in batches if batch_id == own_id and (own_id or number <= len(taken) + 1)}
    entries = [read_entry(folder, journal / str(n), manifest) for n in range(1, max(taken | written, default=0) + 1)]
    chain, stored = chain_of(entries)
    for entry in entries:
        # An entry may be passed over only if no process is lost with it.
        if any(name not in stored and name not in captures for name in entry["captures"]):
            raise mixed(entry["folder"])
    for name in captures.intersection(stored):
        check_reappeared(folder / "captures" / name, stored[name])

    is_reduced = own_id is None and not stored and not captures
    files = files_of(folder, chain, spark_files(listed) if is_reduced else {})
    return Contents(manifest, files, len(captures.difference(stored)))


def read_entry(profile: Path, folder: Path, manifest: Json) -> Json:
    paths = [path for path in (folder / "committed.json", folder / "settled.json") if path.exists()]
    if not paths:
        raise missing(folder / "settled.json" if folder.exists() else folder)
    versions = [read_json(path) for path in paths]
    for path, fields in zip(paths, versions):
        check = fields.pop("check", None)
        if "id" in manifest or check is not None or "manifest" in fields:
            if check != check_of(fields):
                raise damaged(path)
            if fields["manifest"] != essentials(manifest):
                raise damaged(profile / "manifest.json")
        lists: list[Any] = [[fields.get("file")], fields.get("tables"), fields.get("captures")]
        if not all(isinstance(names, list) and all(map(is_plain_name, names)) for names in lists):
            raise damaged(path)
    if versions[0]["file"] != versions[-1]["file"]:
        raise mixed(folder)
    return {**versions[0], "folder": folder, "settled": paths[0].name == "settled.json"}


def chain_of(entries: list[Json]) -> tuple[list[Json], dict[str, Json]]:
    """The entries that count, and the one of them that stores each capture. The others are another copy's."""
    chain: list[Json] = []
    stored: dict[str, Json] = {}
    for entry in entries:
        last = chain[-1]["file"] if chain else None
        if entry["previous"] == last if "previous" in entry else stored.keys().isdisjoint(entry["captures"]):
            chain.append(entry)
            stored.update(dict.fromkeys(entry["captures"], entry))
    return chain, stored


def check_reappeared(path: Path, entry: Json) -> None:
    stored = entry.get("unended", {}).get(path.name) if entry["settled"] else None
    if stored is not None and sum_of(path)["crc32"] != stored:
        raise ProfileError(
            f"{path} differs from the capture that was stored under its name, so one of them was copied too early; "
            "copy the profile into an empty folder, or delete that file to keep the stored figures"
        )


def spark_files(listed: list[Path]) -> dict[str, list[Path]]:
    """In format version 1 the Spark job wrote no journal."""
    files: dict[str, list[Path]] = {}
    for path in listed:
        if SPARK_PART.fullmatch(path.name):
            files.setdefault(path.parent.name, []).append(path)
    return files if {"processes", "peaks"} <= files.keys() else {}


def files_of(folder: Path, chain: list[Json], files: dict[str, list[Path]]) -> dict[str, list[Path]]:
    sums: dict[Path, Json | None] = {}
    for entry in chain:
        files = {table: paths for table, paths in files.items() if table not in entry.get("replaces", [])}
        for table in entry["tables"]:
            # A reader that was killed may not have moved it into place.
            staged = entry["folder"] / f"{table}.parquet"
            path = staged if not entry["settled"] and staged.exists() else folder / table / entry["file"]
            files.setdefault(table, []).append(path)
            sums[path] = entry.get("sums", {}).get(table)
    for paths in files.values():
        for path in paths:
            if not path.is_file():
                raise missing(path)
            if sums.get(path) and sum_of(path) != sums[path]:
                raise damaged(path)
    return files


def read_json(path: Path) -> Json:
    try:
        contents = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        contents = None
    if not isinstance(contents, dict):
        raise damaged(path)
    return contents


def sum_of(path: Path) -> Json:
    size = crc = 0
    with path.open("rb", buffering=0) as file:
        while part := file.read(256 << 10):
            size, crc = size + len(part), zlib.crc32(part, crc)
    return {"bytes": size, "crc32": crc}


def check_of(fields: Json) -> int:
    """Of the text that JavaScript's JSON.stringify gives."""
    return zlib.crc32(json.dumps(fields, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace"))


def essentials(manifest: Json) -> Json:
    return {key: manifest.get(key) for key in ("startedAt", "jobId", "trace")}


def matches(pattern: re.Pattern[str], folder: Path) -> list[re.Match[str]]:
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    return [match for name in names if (match := pattern.fullmatch(name))]


def differing_digits(first: str, second: str) -> int:
    return sum(a != b for a, b in zip(first, second))


def is_plain_name(name: object) -> bool:
    return isinstance(name, str) and PLAIN_NAME.fullmatch(name) is not None


def damaged(path: Path) -> ProfileError:
    return ProfileError(f"{path} is damaged; {COPY_AGAIN}")


def missing(path: Path) -> ProfileError:
    return ProfileError(f"{path} is missing; {COPY_AGAIN}")


def mixed(path: Path) -> ProfileError:
    return ProfileError(f"{path} belongs to another copy of this profile; copy the profile into an empty folder")
