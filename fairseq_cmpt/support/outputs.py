"""The files that users name with --output. Text never replaces binary data, nor an array text."""

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import check_output_file
from fairseq_cmpt.support.storage import new_file

_ARRAY_MARK = b"\x93NUMPY"


@contextmanager
def text_output(path: Path | None) -> Iterator[TextIO]:
    """A file, written whole or not at all, and gzipped if named so. Without a path, standard output."""
    if path is None:
        yield sys.stdout
        return
    check_output_file(path)
    if _is_stream(path):
        with path.open("a", encoding="utf-8", newline="\n") as file:
            yield file
        return
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    if b"\0" in _beginning(path, opener):
        raise UserError(f"{path} is no text file, and may be a model; name another file")
    with new_file(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="\n") as file:
        yield file


@contextmanager
def array_output(path: Path) -> Iterator[Path]:
    """Yields the name of a scratch file for NumPy, which becomes `path` on success."""
    check_output_file(path)
    if _is_stream(path) or _beginning(path, open)[: len(_ARRAY_MARK)] not in (b"", _ARRAY_MARK):
        raise UserError(f"{path} exists and is no NumPy array; name another file, like vectors.npy")
    with new_file(path) as scratch:
        yield scratch


def _is_stream(path: Path) -> bool:
    """A pipe, a terminal, or a file that the shell has opened for us, as in `--output /dev/stdout >> FILE`."""
    if path.is_char_device() or path.is_fifo() or path.parent.resolve() == Path("/dev/fd").resolve():
        return True
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(descriptor)) for descriptor in (1, 2))
    return False


def _beginning(path: Path, opener: Any) -> bytes:
    try:
        with opener(path, "rb") as file:
            return file.read(4096)
    except FileNotFoundError:
        return b""
    except (gzip.BadGzipFile, EOFError):
        return _beginning(path, open)
