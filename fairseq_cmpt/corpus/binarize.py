"""Turns files of pieces into fairseq's memory-mapped format, with the real `fairseq-preprocess`."""

import os
from contextlib import suppress
from importlib import resources
from pathlib import Path

from fairseq_cmpt.support.programs import is_running, running
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.text.tokenizer import DICTIONARY_FILE

_BYTES_WORTH_WORKERS = 8_000_000


def binarize(pieces: Path, data: Path, expected_bytes: int) -> None:
    """Writes `data/NAME.bin` and `.idx` for each non-empty `pieces/NAME`."""
    names = sorted(path.name for path in pieces.iterdir() if path.stat().st_size)
    # fairseq binarises its first share only after the others, so many small shares keep all cores busy.
    workers = min(8 * (os.cpu_count() or 1), 1 + expected_bytes // _BYTES_WORTH_WORKERS, 64)
    package = str(resources.files("fairseq_cmpt"))  # a path, as an unmended fairseq's --user-dir takes no package name
    command = [
        *("fairseq-preprocess", "--user-dir", package, "--task", "cmpt_translation", "--only-source"),
        *("--srcdict", str((data / DICTIONARY_FILE).absolute()), "--destdir", "out", "--workers", str(workers)),
        # Only valid and test take a list of files, and one call for all saves fairseq's start-up for each.
        *("--validpref", ",".join(names)),
    ]
    out = pieces / "out"
    with (
        progress_bar("binarising", expected_bytes, "bytes") as bar,
        running(command, pieces / "log", cwd=pieces) as process,
    ):
        while is_running(process):
            with suppress(FileNotFoundError):  # a worker's file may be merged and removed meanwhile
                written = sum(path.stat().st_size for path in out.glob("*.bin"))
                bar.update(max(min(written, expected_bytes) - bar.n, 0))
        bar.update(expected_bytes - bar.n)
    for number, name in enumerate(names):
        for ending in ("bin", "idx"):
            (out / f"valid{number or ''}.{ending}").rename(data / f"{name}.{ending}")
