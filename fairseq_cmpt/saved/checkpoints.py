"""Reads checkpoints safely, and finds the one from which a run can resume."""

import logging
import pickle
import re
import shutil
import zipfile
import zlib
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fairseq_cmpt.saved.progress import Progress
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import new_file

logger = logging.getLogger(__name__)

LAST_CHECKPOINT = "checkpoint_last.pt"
BEFORE_DECAY_CHECKPOINT = "checkpoint_before_decay.pt"  # a finished run is extended from this one
# Classes in which stock fairseq's checkpoints keep statistics: --eval-bleu's counts, and old versions' meters.
_STATISTICS = (
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")),
    *("numpy.ndarray", "numpy.dtype"),
    *(f"fairseq.meters.{kind}Meter" for kind in ("Average", "Time", "Stopwatch")),
)


class _Skipped:
    """Stands in for a pickled object that nothing here needs, so that none of its code runs."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def load_pickled_tensors(path: Path) -> Any:
    """Loads a checkpoint safely: only tensors and plain containers are admitted, and no pickled code runs."""
    import torch

    try:
        # fairseq stores its flags as a `Namespace`.
        with torch.serialization.safe_globals([Namespace, *((_Skipped, name) for name in _STATISTICS)]):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except PermissionError:
        raise
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError) as error:
        if foreign := re.search(r"GLOBAL (\S+)", str(error)):
            raise UserError(f"{path} holds {foreign[1]}, which loading would run; it is refused") from None
        raise UserError(f"{path} is damaged, or no checkpoint; restore it from a copy, or use another") from None


def progress_in(checkpoint: Path) -> Progress | None:
    """Returns the progress stored in a checkpoint, or None if the file is missing or has none."""
    stored = load_pickled_tensors(checkpoint).get("task_state", {}).get("progress") if checkpoint.exists() else None
    return stored and Progress.of(stored)


def recover_last_checkpoint(folder: Path) -> None:
    """Replaces a missing or damaged checkpoint_last.pt with the newest intact checkpoint."""
    for scratch in folder.glob("checkpoint*.pt.tmp"):  # left by a save that was killed
        scratch.unlink()
    last = folder / LAST_CHECKPOINT
    if is_intact(last):
        return
    others = sorted(set(folder.glob("checkpoint*.pt")) - {last}, key=lambda path: -path.stat().st_mtime_ns)
    good, fault = next(filter(is_intact, others), None), "is missing"
    if last.exists():
        if good is None:
            raise UserError(
                f"{last} is damaged, and no other checkpoint is whole; restore it, or delete it to start anew"
            )
        # A copy, so that a kill at any point leaves a last checkpoint.
        fault = f"is damaged, and is kept as {shutil.copyfile(last, last.with_suffix('.damaged')).name}"
    if good:
        copy_atomically(good, last)
        logger.warning("%s %s; resuming from %s", last, fault, good)


def copy_atomically(checkpoint: Path, copy: Path) -> None:
    """Copies a checkpoint atomically."""
    with new_file(copy) as scratch:
        shutil.copyfile(checkpoint, scratch)


def intact_checkpoints(checkpoints: Iterable[Path]) -> Iterator[Path]:
    """Yields the checkpoints that exist and are intact, and warns of the damaged ones."""
    for path in filter(Path.exists, checkpoints):
        if is_intact(path):
            yield path
        else:
            logger.warning("%s is damaged, and is left out", path)


def is_intact(checkpoint: Path) -> bool:
    """True if the checkpoint's zip checksums are right. `torch.load` does not check them."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except PermissionError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError):
        return False
