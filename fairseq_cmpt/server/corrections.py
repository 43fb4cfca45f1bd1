"""Corrections as a table that `cmpt update` takes, to download or to keep in the file of `--corrections`."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from fairseq_cmpt.formats.rows import one_segment
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import check_outputs
from fairseq_cmpt.support.text_tables import csv_of

MAX_MEGABYTES = 100  # of the server's file, so that no caller can fill the disk


class Correction(NamedTuple):
    source_lang: str
    target_lang: str
    source: str
    translation: str


HEADER = ("\ufeff" + csv_of([Correction._fields])).encode()  # Excel needs the byte-order mark to read UTF-8


def rows_of(corrections: Iterable[Correction]) -> bytes:
    return csv_of(map(one_segment, correction) for correction in corrections).encode()


class CorrectionsFile:
    """It is opened for each addition, so its owner may move it away at any time, and a new one begins."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".csv":
            raise UserError(f"corrections are kept in a CSV file; name {path.with_suffix('.csv')}")
        if not path.is_file():
            check_outputs(path, overwrite=False)
        self._path = path
        try:
            self._append(b"")
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}; name another file") from None

    def add(self, corrections: Iterable[Correction]) -> None:
        try:
            self._append(rows_of(corrections))
        except (OSError, UserError):  # their messages name the file, which is not for callers to know
            raise HTTPException(507, "The server cannot add to its file of corrections; tell its operator") from None

    def _append(self, rows: bytes) -> None:
        with self._path.open("a+b") as file:
            size = file.tell()
            file.seek(0)
            if size and file.readline(200).decode("utf-8-sig", "replace").strip() != ",".join(Correction._fields):
                raise UserError(f"{self._path} is not a table of corrections that a server began; name a new file")
            if size + len(rows) > MAX_MEGABYTES * 10**6:
                raise UserError(f"{self._path} holds {MAX_MEGABYTES} MB; name a new file")
            file.seek(max(size - 1, 0))
            start = {b"": HEADER, b"\n": b""}.get(file.read(1), b"\r\n")  # an editor may drop the last line's end
            file.write(start + rows)
