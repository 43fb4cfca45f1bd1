"""Records how a model was trained and scored. Exports keep the record, so it has no corpus text or absolute path."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_cmpt import __version__
from fairseq_cmpt.saved.card import CARD_FILE
from fairseq_cmpt.support.ownership import record_of
from fairseq_cmpt.support.storage import read_json, write_json, write_record

ORIGIN_FILE = "origin.json"
_FOLDERS = re.compile(r"""(^|[\s=,:'"])(?:~|\.\.|[A-Za-z]:)?[/\\](?:[^=,]*[/\\])?""")


@dataclass(frozen=True)
class Origin:
    """`origin.json`: the facts about a run from which a model's README is written."""

    command: str
    seed: int
    texts: list[tuple[str, str, dict[str, int]]]  # a pair or a language, a corpus, and its lines by split
    stages: list[tuple[str, int, str]]  # a title, the updates, and the flags of fairseq-train
    scores: dict[str, dict[str, Any]]  # by split, as in a run's scores.json
    directions: list[str] = field(default_factory=list)
    started_from: str | None = None
    license: str | None = None
    version: str = __version__
    teacher: str | None = None
    teacher_license: str | None = None

    @classmethod
    def load(cls, folder: Path) -> "Origin | None":
        """Returns the folder's origin, or None for a checkpoint or a model that no run trained."""
        return cls(**read_json(folder / ORIGIN_FILE)) if _is_ours(folder) else None

    def save(self, folder: Path) -> None:
        """Writes origin.json into a model folder or an export, unless the user has a file of that name there."""
        if _is_ours(folder) or not (folder / ORIGIN_FILE).exists():
            write_json(folder / ORIGIN_FILE, asdict(self))
            if record := record_of(folder):
                write_record(folder, record.kind, record.files | {ORIGIN_FILE})


def license_of(model: Path) -> str | None:
    """Returns a model folder's licence: the imported model's, or else the one given with --license."""
    card, origin = read_json(model / CARD_FILE) if (model / CARD_FILE).is_file() else {}, Origin.load(model)
    return (card.get("imported") or {}).get("license") or (origin.license if origin else None)


def without_folders(words: Sequence[str]) -> str:
    """Joins a command line, shortening each path outside the working folder to its last name."""
    return shlex.join(
        _FOLDERS.sub(r"\1", Path(word).name if Path(word).is_absolute() else word) or "." for word in words
    )


def _is_ours(folder: Path) -> bool:
    record = record_of(folder) if folder.is_dir() else None
    # A download from a hub may lack the hidden record.
    return (folder / ORIGIN_FILE).is_file() and (record is None or ORIGIN_FILE in record.files)
