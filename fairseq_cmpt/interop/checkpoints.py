"""Finds the checkpoint from which a run can resume. It needs no torch."""

import logging
import shutil
import zipfile
import zlib
from pathlib import Path

from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

LAST_CHECKPOINT, BEST_CHECKPOINT = "checkpoint_last.pt", "checkpoint_best.pt"


def recover_last_checkpoint(folder: Path) -> None:
    """Sets a damaged last checkpoint aside, and puts the newest whole one in its place."""
    for scratch in folder.glob("checkpoint*.pt.tmp"):  # of a save that was killed
        scratch.unlink()
    last = folder / LAST_CHECKPOINT
    if not last.exists() or is_whole(last):
        return
    others = sorted(set(folder.glob("checkpoint*.pt")) - {last}, key=lambda path: -path.stat().st_mtime_ns)
    if (good := next(filter(is_whole, others), None)) is None:
        raise UserError(f"{last} is damaged, and no other checkpoint is whole; restore it, or delete it to start anew")
    # Both are copies, so that a kill at any point leaves a last checkpoint, and never a fresh start.
    shutil.copyfile(last, last.with_suffix(".damaged"))
    shutil.copyfile(good, last.with_suffix(".pt.tmp")).replace(last)
    logger.warning("%s is damaged, and is kept as %s; resuming from %s", last, last.with_suffix(".damaged").name, good)


def is_whole(checkpoint: Path) -> bool:
    """A checkpoint is a zip file, whose checksums `torch.load` does not check."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except PermissionError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError):
        return False
