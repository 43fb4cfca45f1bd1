"""Writes files and folders atomically, and JSON with a format version."""

import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fairseq_cmpt.support.errors import UserError, naming_full_disk
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.support.ownership import RECORD_FILE, Record, replaceable_files

FORMAT_VERSION = 3
_SCRATCH_OR_LOCK = re.compile(r"(\..+\.partial-[0-9a-f]{8})(\.lock)?")


@contextmanager
def new_folder(path: Path, kind: str, overwrite: bool = False) -> Iterator[Path]:
    """Yields a scratch folder whose files become those of `path` on success, and are recorded there as ours.

    `overwrite` replaces the recorded files of an earlier folder of the same kind. All other files stay.
    """
    old = replaceable_files(path, kind, overwrite)
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    with _scratch_for(path) as scratch:
        scratch.mkdir()
        with protecting(replaced=map(path.joinpath, old)):
            yield scratch
        new = frozenset(file.relative_to(scratch).as_posix() for file in scratch.rglob("*") if file.is_file())
        Record(kind, new).save(scratch / RECORD_FILE)
        for name in (RECORD_FILE, *new):
            _flush_to_disk(scratch / name)
        if path.exists():
            _move_in(scratch, path, old, new)
        else:
            scratch.rename(path.resolve())


def _move_in(scratch: Path, folder: Path, old: frozenset[str], new: frozenset[str]) -> None:
    """Moves new files into an existing folder. A kill may leave some missing, but never mixes old and new."""
    if taken := sorted(name for name in new - old if os.path.lexists(folder / name)):
        raise UserError(f"{folder / taken[0]} exists and is not ours to replace; move it away, and run this again")
    for name in old:
        (folder / name).unlink(missing_ok=True)
    for name in (RECORD_FILE, *new):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.move(scratch / name, folder / name)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields the name of a scratch file that replaces `path` on success, and takes over its permissions."""
    with _scratch_for(path) as scratch:
        if path.exists():
            scratch.touch(mode=0o600)
            shutil.copymode(path, scratch)
        yield scratch
        _flush_to_disk(scratch)
        scratch.replace(path.resolve())


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yields a temporary folder. Unlike `tempfile`'s, one that a kill leaves behind is removed by the next call."""
    with _scratch_for(Path(tempfile.gettempdir(), "cmpt"), shown=tempfile.gettempdir()) as scratch:
        scratch.mkdir(mode=0o700)
        yield scratch


@contextmanager
def _scratch_for(path: Path, shown: str | None = None) -> Iterator[Path]:
    """Yields an unused scratch path beside `path`, and removes it afterwards.

    Each scratch path is locked while its process lives. Unlocked ones beside it were left by a kill, and are removed.
    """
    from filelock import FileLock  # slow to import, and most translating writes no file

    folder, name = path.resolve().parent, path.resolve().name
    for found in filter(None, (_SCRATCH_OR_LOCK.fullmatch(other.name) for other in folder.glob(".*.partial-*"))):
        with suppress(OSError), FileLock(folder / f"{found[1]}.lock", timeout=0):
            _remove_scratch(folder / found[1])
    scratch = folder / f".{name[:50]}.partial-{secrets.token_hex(4)}"
    try:
        with naming_full_disk(shown or path, scratch), FileLock(f"{scratch}.lock"):
            yield scratch
    finally:
        _remove_scratch(scratch)


def _remove_scratch(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    for file in (scratch, Path(f"{scratch}.lock")):
        with suppress(OSError):
            file.unlink()


def _flush_to_disk(path: Path) -> None:
    """Syncs a file before it is renamed. Otherwise a power cut could keep the name and lose the bytes."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def write_record(folder: Path, kind: str, files: Iterable[str]) -> None:
    """Replaces the list of our files in a folder, for one whose files are not all written at once."""
    with new_file(folder / RECORD_FILE) as scratch:
        Record(kind, frozenset(files)).save(scratch)


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT_VERSION, **content}, ensure_ascii=False, indent=2)
    with new_file(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8", newline="\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}); restore it from a copy, or make it again") from None
    check_format(content.pop("format", None) if isinstance(content, dict) else None, path)
    return content


def check_format(version: object, origin: object) -> None:
    if not isinstance(version, int):
        raise UserError(f"{origin} was not written by fairseq_cmpt")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{origin} has format {version}, and this fairseq_cmpt reads up to {FORMAT_VERSION}; upgrade it"
        )
