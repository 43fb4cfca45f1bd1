"""Writes the files that users name as outputs. An existing file is replaced only on request, and an input never."""

import gzip
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from fairseq_cmpt.support.errors import UserError, naming_full_disk
from fairseq_cmpt.support.inputs import is_input
from fairseq_cmpt.support.ownership import RECORD_FILE, record_of
from fairseq_cmpt.support.storage import new_file


def check_outputs(*paths: Path | None, overwrite: bool) -> None:
    """Refuses outputs that cannot be written. Call it before slow work; writing checks again."""
    files = [path for path in paths if path]
    for path in files:
        _check_output(path, overwrite)
    if len({path.resolve() for path in files}) < len(files) and not _is_stream(files[0]):
        raise UserError(f"two outputs name {files[0]}; give each its own file")


@contextmanager
def output_file(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yields the path to append to: a stream itself, or a scratch file that becomes `path` on success."""
    _check_output(path, overwrite)
    if _is_stream(path):
        with naming_full_disk(path):
            yield path
        return
    with new_file(path) as scratch:
        yield scratch
        _check_absent(path, overwrite)  # it may have appeared meanwhile


@contextmanager
def text_output(path: Path | None, overwrite: bool = False) -> Iterator[TextIO]:
    """Opens `path` for atomic writing, gzipped if it ends in .gz. Without a path, it yields standard output."""
    if path is None:
        with naming_full_disk("standard output"):
            yield sys.stdout
        return
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with output_file(path, overwrite) as name, opener(name, "at", encoding="utf-8", newline="\n") as file:
        yield file


@contextmanager
def binary_output(path: Path | None, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Like `text_output`, for bytes."""
    with text_output(path, overwrite) as file:
        yield file.buffer


def _check_output(path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir() or path.is_dir():
        raise UserError(f"cannot write {path}; name an ordinary file in a folder that exists")
    if not path.is_file():
        return
    if is_input(path):
        raise UserError(f"the output would replace the input, {path}; name another file")
    if _is_stream(path):
        return
    if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise UserError(f"{path} is read-only; name another file")
    for real in (path, path.resolve()):
        for folder in real.parents[:2]:
            record = record_of(folder)
            if record and real.relative_to(folder).as_posix() in {*record.files, RECORD_FILE}:
                raise UserError(f"{path} is part of a {record.kind}; name another file")
    _check_absent(path, overwrite)


def _check_absent(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists; name another file, or pass --overwrite (in Python, overwrite=True)")


def _is_stream(path: Path) -> bool:
    """True for a pipe, a terminal, or a file that the shell opened, as in `--output /dev/stdout >> FILE`."""
    if path.is_char_device() or path.is_fifo() or path.parent.resolve() == Path("/dev/fd").resolve():
        return True
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(descriptor)) for descriptor in (1, 2))
    return False
