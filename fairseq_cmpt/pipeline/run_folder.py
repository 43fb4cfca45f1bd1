"""A run's folder has one writer, and remembers its settings, so that running the same command again resumes."""

import hashlib
import json
import logging
import os
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.format1 import release_1_json
from fairseq_cmpt.support.ownership import DATA, MODEL, RECORD_FILE, Record, record_of, remove_own_files
from fairseq_cmpt.support.storage import new_file, read_json, write_json

logger = logging.getLogger(__name__)

SETTINGS_FILE, PLAN_FILE, SCORES_FILE, _LOCK_FILE = "settings.json", "plan.json", "scores.json", ".lock"
CORPUS_FOLDER = "corpus"  # a run may hold its own text there
ENCODER_FOLDER = "encoder"
RUN = "run folder"
_RELEASE_1_FILES = (
    *(SETTINGS_FILE, PLAN_FILE, SCORES_FILE, "report.html", "valid.labels", "test.labels"),
    *("stage1", "stage2", "tagging", "finetune", "tensorboard", "data", ENCODER_FOLDER, "model", "valid", "test"),
)


def check_run_folder(run: Path) -> None:
    """Refuses a folder in which a run could overwrite the user's own files."""
    if not _is_run(run) and (run.is_file() or {path.name for path in run.glob("*")} - {_LOCK_FILE, CORPUS_FOLDER}):
        raise UserError(f"{run} exists and is no run of cmpt; choose another --out")


def _is_run(run: Path) -> bool:
    record = record_of(run)
    return record.kind == RUN if record else bool(release_1_json(run / SETTINGS_FILE, "fairseq_flags"))


def claim(run: Path, *names: str) -> None:
    """Records files and folders of the run as its own, before it writes them. One that the user made is refused."""
    record = record_of(run) or Record(RUN, frozenset(_RELEASE_1_FILES if _is_run(run) else ()))
    if taken := [name for name in names if name not in record.files and os.path.lexists(run / name)]:
        raise UserError(f"{run / taken[0]} exists, and this run did not write it; move it away")
    with new_file(run / RECORD_FILE) as scratch:
        Record(RUN, record.files | set(names)).save(scratch)


@contextmanager
def only_writer(run: Path) -> Iterator[None]:
    check_run_folder(run)
    run.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run / _LOCK_FILE, timeout=0):
            claim(run, SETTINGS_FILE)
            yield
    except KeyboardInterrupt:
        logger.info("\nThe same command resumes this run.")
        raise
    except Timeout:
        raise UserError(f"another run is writing to {run}; wait for it, or choose another --out") from None


def remember_settings(run: Path, settings: dict[str, Any], notes: dict[str, Any]) -> None:
    """Refuses settings that differ from those of the work already saved. `notes` are stored, and may differ."""
    settings = _flattened(settings)
    earlier = read_json(run / SETTINGS_FILE) if (run / SETTINGS_FILE).exists() else {}
    changed = {name: earlier[name] for name in settings if earlier.get(name, settings[name]) != settings[name]}
    for name in [name for name, old in changed.items() if _is_remedy(name, old, settings[name])]:
        if not (run / "model").exists():
            logger.warning("%s was %s; the remaining updates take %s", name, changed.pop(name), settings[name])
    # Until a stage has saved something, new settings lose no work.
    if changed and (any(run.glob("*/checkpoint*.pt")) or (run / "model").exists()):
        differences = "; ".join(
            "the files or their text changed" if name == "corpus" else f"{name} was {old}, not {settings[name]}"
            for name, old in changed.items()
        )
        raise UserError(f"{run} was started with other settings ({differences}); repeat them, or use a new --out")
    if changed:
        (run / PLAN_FILE).unlink(missing_ok=True)
        claimed = (record_of(run) or Record(RUN, frozenset())).files
        for name, kind in (("data", DATA), (ENCODER_FOLDER, MODEL)):
            if name in claimed and record_of(run / name):
                remove_own_files(run / name, kind)
    write_json(run / SETTINGS_FILE, settings | notes)


def fingerprint(files: Iterable[tuple[Path, object]]) -> str:
    """Changes with the files' bytes and with what each is for, but not with their place."""
    digest = hashlib.sha256()
    for path, purpose in files:
        digest.update(repr((purpose, path.stat().st_size)).encode())
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:16]


def _is_remedy(name: str, old: Any, new: Any) -> bool:
    """Whether this is a change that a diverged run is told to make."""
    if name != "fairseq_flags":
        return name in ("lr", "tagging_lr")
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--lr", "--warmup-updates", "--clip-norm", "--precision"):
        parser.add_argument(flag, nargs="?")
    return parser.parse_known_args(old)[1] == parser.parse_known_args(new)[1]


def _flattened(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flattened(value) if isinstance(value, dict) else {name: json.loads(json.dumps(value, default=str))}
    return flat
