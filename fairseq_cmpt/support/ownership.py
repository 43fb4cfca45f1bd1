"""Records which files in a folder are ours. A command removes or replaces only those, and never one that it reads."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.inputs import is_named_input
from fairseq_cmpt.support.migrations import unrecorded_contents

RECORD_FILE = ".cmpt-files.json"
DATA, MODEL, SCORES, RUN = "data folder", "model folder", "scores folder", "run folder"


class Record(NamedTuple):
    """The list of the files that we wrote into a folder."""

    kind: str  # such as "data folder"
    files: frozenset[str]  # relative to the folder

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"kind": self.kind, "files": sorted(self.files)}, indent=1), encoding="utf-8")


def record_of(folder: Path) -> Record | None:
    """Returns a folder's record, or None if no command of ours wrote the folder."""
    try:
        stored = json.loads((folder / RECORD_FILE).read_bytes())
        kind, files = stored["kind"], stored["files"]
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        kind, files = unrecorded_contents(folder) or (None, ())
    inside = (name for name in files if (folder / name).parent.resolve().is_relative_to(folder.resolve()))
    return Record(kind, frozenset(inside)) if kind else None


def is_complete(folder: Path, kind: str) -> bool:
    """Whether we wrote `folder`, and every file of it is there."""
    record = record_of(folder)
    files = record.files if record and record.kind == kind else ()
    return bool(files) and all((folder / name).exists() for name in files)


def replaceable_files(folder: Path, kind: str, overwrite: bool) -> frozenset[str]:
    """Returns our own files in `folder`. Refuses a folder that is neither empty nor an earlier one of this kind."""
    if not folder.is_file() and not any(folder.glob("*")):
        return frozenset()
    record = record_of(folder)
    if record is None or record.kind != kind:
        raise UserError(f"{folder} exists and holds other files; move it away, or choose another --out")
    for path in map(folder.joinpath, sorted(record.files)):
        if is_named_input(path, path.parent):
            raise UserError(f"the output would replace the input, {path}; choose another --out")
    if not overwrite:
        raise UserError(f"{folder} exists; choose another --out, or pass --overwrite")
    return record.files


def remove_own_files(folder: Path, kind: str) -> None:
    """Removes what we wrote there, and the folder too if that empties it."""
    names = replaceable_files(folder, kind, overwrite=True)
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for subfolder in {(folder / name).parent for name in names} - {folder}:
        with suppress(OSError):
            subfolder.rmdir()
    if any(path.name != RECORD_FILE for path in folder.iterdir()):
        Record(kind, frozenset()).save(folder / RECORD_FILE)
    else:
        (folder / RECORD_FILE).unlink(missing_ok=True)
        folder.rmdir()
