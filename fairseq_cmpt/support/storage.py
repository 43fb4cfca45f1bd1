"""Files and folders that appear whole or not at all, and carry a format version."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import RECORD_FILE, Record, replaceable_files

FORMAT_VERSION = 2


@contextmanager
def new_folder(path: Path, kind: str, overwrite: bool = False) -> Iterator[Path]:
    """Yields a scratch folder whose files become those of `path` on success, and are recorded there as ours.

    `overwrite` replaces the recorded files of an earlier folder of the same kind. All other files stay.
    """
    old = replaceable_files(path, kind, overwrite)
    scratch = _beside(path.resolve())
    scratch.mkdir(parents=True)
    try:
        yield scratch
        new = frozenset(file.relative_to(scratch).as_posix() for file in scratch.rglob("*") if file.is_file())
        Record(kind, new).save(scratch / RECORD_FILE)
        for name in (RECORD_FILE, *new):
            flush_to_disk(scratch / name)
        if path.exists():
            _move_in(scratch, path, old, new)
        else:
            scratch.rename(path.resolve())
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _move_in(scratch: Path, folder: Path, old: frozenset[str], new: frozenset[str]) -> None:
    """The user's files never move. After a kill in here the folder lacks recorded files, and mixes none."""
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
    path = path.resolve()
    scratch = _beside(path)
    try:
        if path.exists():
            scratch.touch(mode=0o600)
            shutil.copymode(path, scratch)
        yield scratch
        flush_to_disk(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial-{secrets.token_hex(4)}")


def flush_to_disk(path: Path) -> None:
    """Before a rename, or a power cut could keep the name and lose the bytes."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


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
