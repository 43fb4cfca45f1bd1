"""Checkpoints that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import torch


def save(state: Any, filename: str) -> None:
    with _replacing(Path(filename)) as file:
        torch.save(state, file)


def copy(source: str, filename: str) -> None:
    with Path(source).open("rb") as original, _replacing(Path(filename)) as file:
        shutil.copyfileobj(original, file, 1 << 24)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    scratch = path.with_name(path.name + ".tmp")
    try:
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # or a power cut could keep the name and lose the bytes
        scratch.replace(path)
    except Exception as error:
        for cause in (error, error.__context__):  # torch wraps a full disk's error, which names no file
            if isinstance(cause, OSError):
                cause.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)
