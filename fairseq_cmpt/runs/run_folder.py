"""Locks a run's folder, and records which files in it the run wrote."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fairseq_cmpt.formats.lines import read_aligned
from fairseq_cmpt.runs.settings import SETTINGS_FILE, STATE_FILE
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA, MODEL, RECORD_FILE, RUN, SCORES, record_of, remove_own_files
from fairseq_cmpt.support.storage import write_record

logger = logging.getLogger(__name__)

SCORES_FILE, _LOCK_FILE = "scores.json", ".lock"
CORPUS_FOLDER = "corpus"  # a run may hold its own text there
ENCODER_FOLDER, SYNTHETIC_FOLDER = "encoder", "synthetic"


@contextmanager
def only_writer(run: Path) -> Iterator[None]:
    """Locks the run's folder. Refuses a folder that holds the user's own files, or that another run has locked."""
    others = {path.name for path in run.glob("*")} - {_LOCK_FILE, CORPUS_FOLDER, RECORD_FILE}
    if not _claimed(run) and (run.is_file() or others):
        raise UserError(f"{run} exists and is no run of cmpt; choose another --out")
    run.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run / _LOCK_FILE, timeout=0):
            try:
                claim(run, SETTINGS_FILE, STATE_FILE)
                yield
            finally:  # release unused names, so that a user's later file is not taken for ours
                if unused := {name for name in _claimed(run) if not (run / name).exists()}:
                    write_record(run, RUN, _claimed(run) - unused)
    except KeyboardInterrupt:
        logger.info("\nThe same command resumes this run.")
        raise
    except Timeout:
        raise UserError(f"another run is writing to {run}; wait for it, or choose another --out") from None


def claim(run: Path, *names: str) -> None:
    """Records files and folders as the run's own, before it writes them. Refuses a name that the user has taken."""
    claimed = _claimed(run)
    if taken := [name for name in names if name not in claimed and os.path.lexists(run / name)]:
        raise UserError(f"{run / taken[0]} exists, and this run did not write it; move it away")
    if set(names) - claimed or not (run / RECORD_FILE).exists():
        write_record(run, RUN, claimed | set(names))


def translations_of(run: Path, split: str, direction: str) -> list[list[str]]:
    """Returns the stored sources, translations and references of one direction."""
    return read_aligned([run / split / f"{direction}.{ending}" for ending in ("src", "hyp", "ref")])


def has_saved_work(run: Path) -> bool:
    return any(any((run / name).glob("checkpoint*.pt")) for name in _claimed(run)) or has_model(run)


def has_model(run: Path) -> bool:
    return "model" in _claimed(run) and (run / "model").exists()


def discard_data(run: Path) -> None:
    """Removes all that the run made from its inputs before training."""
    for name, kind in (("data", DATA), (ENCODER_FOLDER, MODEL)):
        if name in _claimed(run) and record_of(run / name):
            remove_own_files(run / name, kind)
    for ending in ("json", "bin", "idx") if SYNTHETIC_FOLDER in _claimed(run) else ():
        for path in (run / SYNTHETIC_FOLDER).glob(f"taught.*{ending}"):
            path.unlink()


def discard_scores(run: Path) -> None:
    for folder in (run / "valid", run / "test"):
        if (record := record_of(folder)) and record.kind == SCORES:
            remove_own_files(folder, SCORES)
    if SCORES_FILE in _claimed(run):
        (run / SCORES_FILE).unlink(missing_ok=True)


def _claimed(run: Path) -> frozenset[str]:
    record = record_of(run)
    return record.files if record and record.kind == RUN else frozenset()
