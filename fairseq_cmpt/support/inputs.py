"""Knows which files a command reads, so that no output replaces one.

Python reports every `open` to an audit hook, so each reader is recorded, also one in a library.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.support.errors import UserError

_STANDARD_INPUT = 0


class _Files(NamedTuple):
    named: frozenset[Path]
    opened: set[Path]
    replaced: frozenset[Path]


_files: ContextVar[_Files | None] = ContextVar("files", default=None)


@contextmanager
def protecting(named: Iterable[Path] = (), replaced: Iterable[Path] = ()) -> Iterator[set[Path]]:
    """In this context, the `named` files and folders are inputs, and so is each file that is opened.

    Yields the opened files. Opening a file that is about to be `replaced` is refused.
    """
    _watch_opens()
    outer = _current()
    files = _Files(
        outer.named.union(map(Path.absolute, named)),
        set(outer.opened),
        outer.replaced.union(map(Path.resolve, replaced)),
    )
    token = _files.set(files)
    try:
        yield files.opened
    finally:
        _files.reset(token)


def is_named_input(*paths: Path) -> bool:
    return bool(_identities(paths) & _identities([*_current().named, _STANDARD_INPUT]))


def is_input(path: Path) -> bool:
    """True if the command reads `path`. All files of a named folder count, as the hook misses compiled code's."""
    files = _current()
    in_folders = (file for folder in files.named for file in folder.glob("*"))
    return is_named_input(path) or bool(_identities([path]) & _identities([*files.opened, *in_folders]))


def _current() -> _Files:
    return _files.get() or _Files(frozenset(), set(), frozenset())


@cache
def _watch_opens() -> None:
    sys.addaudithook(_record_open)


def _record_open(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (files := _files.get()) is None:
        return
    name, mode, _ = arguments
    if isinstance(name, int) or "r" not in (mode or ""):
        return
    path = Path(os.fsdecode(name)).absolute()
    if files.replaced and path.resolve() in files.replaced:
        raise UserError(f"the output would replace the input, {path.resolve()}; choose another --out")
    files.opened.add(path)


def _identities(files: Iterable[Path | int]) -> set[tuple[int, int]]:
    """Returns the files' devices and inodes, which are the same through any link or spelling of a path."""
    found = (os.stat(file) for file in files if os.path.exists(file))  # noqa: PTH110, PTH116, as one may be a descriptor
    return {(status.st_dev, status.st_ino) for status in found}
