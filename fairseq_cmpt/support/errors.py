"""Errors that the user can fix, and their one-line messages."""

import errno
import importlib
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType, TracebackType

FULL_INSTALL = "in the clone, run `pip install .` (without a GPU, see docs/install.md first)"
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SHORT_NUMPY_WRITE = re.compile(r"\d+ requested and \d+ written|Not enough free space to write")


class UserError(ValueError):
    """An error that the user can fix. Its message is one line that names the cause and the remedy."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(f"{error.name} is not installed; in the clone, run: pip install '.[{extra}]'") from None


@contextmanager
def naming_missing_library() -> Iterator[None]:
    """Says what to install where the light install, which only translates and serves, lacks a library."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not error.name or "." in error.name:  # a part of a package that is there
            raise
        raise UserError(f"{error.name} is not installed; this needs the full install: {FULL_INSTALL}") from None


def is_out_of_gpu_memory(error: BaseException) -> bool:
    """True if GPU memory ran out. It reads the message, as the allocator, driver and cuBLAS differ in type."""
    return isinstance(error, RuntimeError) and any(words in str(error) for words in ("out of memory", "_ALLOC_FAILED"))


def raise_if_disk_full(message: str, name: Path | str) -> None:
    """Raises OSError if `message` reports a full disk. Compiled libraries and child programs give no error number."""
    message = _SHORT_NUMPY_WRITE.sub(os.strerror(errno.ENOSPC), message)
    for code in _OUT_OF_SPACE:
        if os.strerror(code) in message:
            raise OSError(code, os.strerror(code), str(name))


@contextmanager
def naming_full_disk(name: Path | str, scratch: Path | None = None) -> Iterator[None]:
    """Puts the output's `name` into a full disk's error that names no file, or only a `scratch` file."""
    try:
        yield
    except Exception as error:
        named = getattr(error, "filename", None)
        if not isinstance(error, UserError) and (not named or (scratch and str(named).startswith(str(scratch)))):
            raise_if_disk_full(" ".join(map(str, _chain(error))), name)
        raise


def user_message(error: BaseException) -> str | None:
    """Returns one line for an error that the user can fix, or None for a bug, which should show its traceback."""
    if isinstance(error, OSError):
        if error.errno in _OUT_OF_SPACE:
            return f"cannot write {error.filename or 'a file'}: {error.strerror}; free some space, and run it again"
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if is_out_of_gpu_memory(error):
        return "out of GPU memory; end other programs on the GPU, or use smaller batches or the CPU"
    return str(error) if isinstance(error, UserError) else None


def hide_tracebacks_of_user_errors() -> None:
    """Makes fairseq's commands print a user's error as one line, even where fairseq or torch has wrapped it."""
    usual_hook = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        # fairseq handles other OSErrors itself, so one in the chain need not be the cause.
        causes = (one for one in _chain(error) if not isinstance(one, OSError) or one.errno in _OUT_OF_SPACE)
        if line := next(filter(None, map(user_message, causes)), None):
            print(f"error: {line}", file=sys.stderr)
        else:
            usual_hook(kind, error, trace)

    sys.excepthook = hook


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__


@cache
def warn_once(message: str) -> None:
    """Logs a warning only once, as `cmpt train` and its stages look at the same corpus and model several times."""
    logging.getLogger(__name__).warning("%s", message)
