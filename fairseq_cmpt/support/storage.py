"""Files and folders that appear whole or not at all, and carry a format version."""

import gzip
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from fairseq_cmpt.support.errors import UserError

FORMAT_VERSION = 1


@contextmanager
def new_folder(
    path: Path, markers: Sequence[str] = (), overwrite: bool = False, stale: Sequence[str] = ()
) -> Iterator[Path]:
    """Yields a scratch folder that becomes `path` on success.

    `overwrite` replaces only a folder of the same kind, known by the files `markers` in it. Whatever else
    the user kept there stays, unless it matches a `stale` pattern.
    """
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        if not markers or not all((path / name).exists() for name in markers):
            raise UserError(f"{path} exists and holds other files; choose another --out")
        if not overwrite:
            raise UserError(f"{path} exists; choose another --out, or pass --overwrite")
    path = path.resolve()
    scratch, old = _beside(path, "partial"), _beside(path, "old")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for file in filter(Path.is_file, scratch.rglob("*")):
            _flush_to_disk(file)
        if path.exists():
            path.rename(old)
        scratch.rename(path)
        for kept in list(old.glob("*")):
            if not (path / kept.name).exists() and not any(map(kept.match, stale)):
                kept.rename(path / kept.name)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields the name of a scratch file that replaces `path` on success."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise UserError(f"cannot write {path}; name an ordinary file in a folder that exists")
    path = path.resolve()
    scratch = _beside(path, "partial")
    try:
        yield scratch
        _flush_to_disk(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def new_text_file(path: Path) -> Iterator[TextIO]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with new_file(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="\n") as file:
        yield file


def _beside(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}-{secrets.token_hex(4)}")


def _flush_to_disk(path: Path) -> None:
    """Before a rename, or a power cut could keep the name and lose the bytes."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def write_json(path: Path, content: dict[str, Any]) -> None:
    with new_text_file(path) as file:
        print(json.dumps({"format": FORMAT_VERSION, **content}, ensure_ascii=False, indent=2), file=file)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}); restore it from a copy, or make it again") from None
    check_format(content.pop("format", None), path)
    return content


def check_format(version: int | None, origin: object) -> None:
    if version is None:
        raise UserError(f"{origin} was not written by fairseq_cmpt")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{origin} has format {version}, and this fairseq_cmpt reads up to {FORMAT_VERSION}; upgrade it"
        )
