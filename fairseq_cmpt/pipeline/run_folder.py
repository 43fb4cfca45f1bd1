"""A run's folder has one writer, and remembers its settings, so that running the same command again resumes."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.format1 import release_1_json
from fairseq_cmpt.support.ownership import DATA, MODEL, RECORD_FILE, Record, record_of, remove_own_files
from fairseq_cmpt.support.storage import new_file, read_json, write_json

logger = logging.getLogger(__name__)

SETTINGS_FILE, SCORES_FILE, _LOCK_FILE = "settings.json", "scores.json", ".lock"
CHOICE_FILE, COURSE_FILE = "choice.json", "course.json"  # which weights are the model, and how training led to them
FOLLOWED_FILE = "followed.json"  # the course of the run that this one repeats
CORPUS_FOLDER = "corpus"  # a run may hold its own text there
ENCODER_FOLDER, SYNTHETIC_FOLDER = "encoder", "synthetic"
_RUN = "run folder"
_RELEASE_1_NAMES = (
    *(SETTINGS_FILE, "plan.json", SCORES_FILE, "report.html", "valid.labels", "test.labels", "tensorboard"),
    *("data", ENCODER_FOLDER, "stage1", "stage2", "tagging", "finetune", "model", "valid", "test"),
)
REMEDIES = (
    *("lr", "tagging_lr", "heads_lr", "warmup_updates", "clip_norm", "precision"),  # for a diverged run to change
    *("max_tokens", "batch_size", "update_freq", "checkpoint_activations"),  # and one that is out of memory
)
_CONTENTS = {
    "corpus": "the files or their text changed",
    "vocab": "the vocabulary is another",
    "init_from": "the model of --init-from is another",
    "teacher": "the model of --teacher is another",
    "repeats": "--recipe names another run, or none",
    "encoder": "the encoder is another",
}


def _check_run_folder(run: Path) -> None:
    """Refuses a folder in which a run could overwrite the user's own files."""
    if not _claimed(run) and (
        run.is_file() or {path.name for path in run.glob("*")} - {_LOCK_FILE, CORPUS_FOLDER, RECORD_FILE}
    ):
        raise UserError(f"{run} exists and is no run of cmpt; choose another --out")


@contextmanager
def only_writer(run: Path) -> Iterator[None]:
    _check_run_folder(run)
    run.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run / _LOCK_FILE, timeout=0):
            try:
                claim(run, SETTINGS_FILE)
                yield
            finally:  # whatever comes later under a name that we left unused is the user's
                if unused := {name for name in _claimed(run) if not (run / name).exists()}:
                    _record(run, _claimed(run) - unused)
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
        _record(run, claimed | set(names))


def has_saved_work(run: Path) -> bool:
    claimed = _claimed(run)
    return any(any((run / name).glob("checkpoint*.pt")) for name in claimed) or _has_model(run)


def stored_settings(run: Path) -> dict[str, Any]:
    return read_json(run / SETTINGS_FILE) if (run / SETTINGS_FILE).exists() else {}


def remember_settings(run: Path, settings: dict[str, Any], flags: Settings, notes: dict[str, Any]) -> None:
    """Refuses settings and flags that differ from those of the work already saved. `notes` may differ."""
    earlier, settings, given = stored_settings(run), flattened(settings), flattened(replace(flags, cpu=None).given())
    changes = {name: (earlier[name], new) for name, new in settings.items() if earlier.get(name, new) != new}
    remakes_data, old_flags = bool(changes), earlier.get("flags", given)
    for name in sorted(old_flags.keys() | given.keys()):
        if old_flags.get(name) != given.get(name):
            changes[name] = old_flags.get(name), given.get(name)
    if has_saved_work(run):
        remedies = {name for name in changes if name in REMEDIES and not _has_model(run)}
        if refused := "; ".join(_difference(name, *values) for name, values in changes.items() if name not in remedies):
            raise UserError(f"{run} was started with other settings ({refused}); repeat them, or use a new --out")
        for name in sorted(remedies):
            logger.warning("%s, from here on", _difference(name, *changes[name], word="and is"))
            earlier["changed_midway"] = sorted({name, *earlier.get("changed_midway", ())})
    elif remakes_data:
        for name, kind in (("data", DATA), (ENCODER_FOLDER, MODEL)):
            if name in _claimed(run) and record_of(run / name):
                remove_own_files(run / name, kind)
        for ending in ("json", "bin", "idx") if SYNTHETIC_FOLDER in _claimed(run) else ():
            for path in (run / SYNTHETIC_FOLDER).glob(f"taught.*{ending}"):
                path.unlink()
    write_json(run / SETTINGS_FILE, earlier | settings | {"flags": given} | notes)


def seen_from(run: Path, path: Path | None) -> str | None:
    """How a run stores a path, so that it holds from any working folder, and when both are moved together."""
    return os.path.relpath(path.resolve(), run.resolve()) if path else None


def _has_model(run: Path) -> bool:
    return "model" in _claimed(run) and (run / "model").exists()


def _claimed(run: Path) -> frozenset[str]:
    if record := record_of(run):
        return record.files if record.kind == _RUN else frozenset()
    is_of_release_1 = release_1_json(run / SETTINGS_FILE, "fairseq_flags")
    return frozenset(name for name in _RELEASE_1_NAMES if is_of_release_1 and (run / name).exists())


def _record(run: Path, names: frozenset[str]) -> None:
    with new_file(run / RECORD_FILE) as scratch:
        Record(_RUN, names).save(scratch)


def _difference(name: str, old: object, new: object, word: str = "not") -> str:
    label = {"others": "the other flags after --", "directions": "--lang-pairs"}.get(name, name)
    return _CONTENTS.get(name) or f"{label} was {_as_typed(old)}, {word} {_as_typed(new)}"


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return " ".join("-".join(part) if isinstance(part, list) else str(part) for part in value) or "unset"
    return "unset" if value is None else str(value)


def flattened(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= flattened(value) if isinstance(value, dict) else {name: json.loads(json.dumps(value, default=str))}
    return flat
