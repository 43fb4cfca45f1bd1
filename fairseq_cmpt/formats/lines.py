"""The one reader of text lines. A line ends at LF or CRLF, and at nothing else."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from fairseq_cmpt.support.errors import UserError

MAX_LINE_CHARACTERS = 100_000
STANDARD_INPUT = Path("-")

# Text compresses to a tenth at best, so a file that unpacks to more than both limits is refused.
MAX_EXPANSION, FREE_EXPANSION_BYTES = 200, 32_000_000

_BLOCK_BYTES = 1 << 16
_NO_TEXT = {
    rb"PK\x03\x04": "a zip archive or an Office file; unpack it, or end a workbook's name in .xlsx",
    rb"BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "an archive; unpack it",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file; save it as .xlsx without a password, or as text",
    rb"PAR1\x15": "Parquet; save it as JSON lines, as Dataset.to_json does",
    rb"%PDF-\d": "a PDF; save its text, a sentence a line",
}
# Bytes that do not decode become a lone surrogate, which no valid text holds, so their line can be named.
_UNDECODABLE = "\udfff"
codecs.register_error("cmpt-mark", lambda error: (_UNDECODABLE, cast(UnicodeDecodeError, error).end))


def read_lines(path: Path, encoding: str = "utf-8", max_characters: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
    return chain.from_iterable(read_blocks(path, encoding, max_characters))


def read_blocks(path: Path, encoding: str = "utf-8", max_characters: int = MAX_LINE_CHARACTERS) -> Iterator[list[str]]:
    """Yields lines as they arrive: many at once from a file, one by one from a terminal."""
    encoding = encoding_of(path, encoding)
    lines_done, first_line, unfinished = 0, "", ""
    for piece in _decode(path, encoding):
        text = unfinished + piece
        _refuse_damage(text, path, lines_done + 1, encoding)
        *lines, unfinished = text.split("\n")
        if len(text) > max_characters:
            _refuse_long_lines([*lines, unfinished], path, lines_done, max_characters)
        if lines:
            if "\r" in text:
                lines = [line.removesuffix("\r") for line in lines]
            if lines_done == 0:
                first_line = lines[0]
            lines_done += len(lines)
            yield lines
    last_line = unfinished.removesuffix("\r")
    if lines_done + bool(unfinished) == 1:
        _refuse_cr_line_ends(first_line + last_line, path)
    if unfinished:
        yield [last_line]


def read_text(path: Path, encoding: str, max_characters: int) -> str:
    """Reads a whole file, for formats that have no lines."""
    pieces, length, encoding = [], 0, encoding_of(path, encoding)
    for piece in _decode(path, encoding):
        pieces.append(piece)
        if (length := length + len(piece)) > max_characters:
            raise UserError(f"{name_of(path)} holds over {max_characters:,} characters; split it into smaller files")
    _refuse_damage(text := "".join(pieces), path, 1, encoding)
    return text


def count_aligned_lines(paths: Sequence[Path], encoding: str = "utf-8") -> int:
    """Checks that the files can be read and match line by line."""
    return common_length(paths, [_measure(read_blocks(path, encoding)) for path in paths])


def read_aligned(paths: Sequence[Path], encoding: str = "utf-8") -> list[list[str]]:
    """The lines of files that must match line by line, in memory. One of them may be standard input."""
    return list(map(list, hold_aligned(paths, encoding)))


def hold_aligned(paths: Sequence[Path], encoding: str = "utf-8") -> list["HeldLines"]:
    """Like `read_aligned`, in less memory, for files that are only read from start to end."""
    sides = [["\n".join(lines).encode() for lines in read_blocks(path, encoding)] for path in paths]
    length = common_length(paths, [_measure(block.decode().split("\n") for block in side) for side in sides])
    return [HeldLines(side, length) for side in sides]


class HeldLines(Collection[str]):
    def __init__(self, blocks: list[bytes], length: int) -> None:
        self._blocks, self._length = blocks, length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return islice(chain.from_iterable(block.decode().split("\n") for block in self._blocks), self._length)

    def __contains__(self, line: object) -> bool:
        return any(line == held for held in self)


def common_length(paths: Sequence[Path], measures: Sequence[tuple[int, int]]) -> int:
    """Returns the number of lines that the files share. Refuses a mismatch, unless it is only trailing blank lines."""
    shortest = min(total for total, _ in measures)
    if any(last_with_text > shortest for _, last_with_text in measures):
        counts = " but ".join(
            f"{name_of(path)} has {total:,} lines" for path, (total, _) in zip(paths, measures, strict=True)
        )
        raise UserError(f"{counts}; they must match line by line, so add or remove the odd lines")
    return shortest


def as_line(number: int, text: object) -> str:
    """Checks a string from Python, and drops what the reader would: a byte-order mark and the line's end."""
    if not isinstance(text, str):
        raise UserError(f"line {number} is {text!r:.40}, and no string")
    line = text.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
    if "\n" in line or len(line) > MAX_LINE_CHARACTERS:
        raise UserError(f"line {number} holds a line break or over {MAX_LINE_CHARACTERS:,} characters; split it")
    return line


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def open_bytes(path: Path) -> io.BufferedIOBase:
    """Opens a file or standard input for bytes. A gzipped file is unpacked, whatever its name."""
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    stream = path.open("rb")
    return _Unpacking(stream) if path.suffix.lower() == ".gz" or stream.peek(2).startswith(b"\x1f\x8b") else stream


def refuse_expansion(name: object, packed: int, unpacked: int) -> None:
    if unpacked > max(MAX_EXPANSION * packed, FREE_EXPANSION_BYTES):
        raise UserError(
            f"{name} unpacks to over {MAX_EXPANSION} times its size and over {FREE_EXPANSION_BYTES // 10**6} MB, "
            "as no real text does; if it is yours, save it as plain text"
        )


def binary_kind(start: bytes) -> str | None:
    """Returns the kind of binary file that starts with these bytes, with a remedy, or None for text."""
    return next((kind for magic, kind in _NO_TEXT.items() if re.match(magic, start, re.DOTALL)), None)


class _Unpacking(gzip.GzipFile):
    """A gzip reader that refuses a file which unpacks to far more than text would."""

    def __init__(self, packed: io.BufferedReader) -> None:
        super().__init__(fileobj=packed)
        self._packed, self._looked_ahead = packed, False

    def read(self, size: Any = -1) -> bytes:
        self._check()
        return super().read(size)

    def read1(self, size: int = -1) -> bytes:
        self._check()
        return super().read1(size)

    def close(self) -> None:
        super().close()
        self._packed.close()

    def _check(self) -> None:
        if not self._packed.seekable():
            return
        if not self._looked_ahead:  # unpacking is far quicker than parsing, so the refusal comes at once
            self._looked_ahead = True
            while self._packed.tell() < FREE_EXPANSION_BYTES // MAX_EXPANSION and self.read(_BLOCK_BYTES):
                pass
            self.seek(0)
        refuse_expansion(self._packed.name, self._packed.tell(), self.tell())


def _measure(blocks: Iterator[list[str]]) -> tuple[int, int]:
    """The number of lines, and the number of the last one that has text."""
    total = last_with_text = 0
    for block in blocks:
        total += len(block)
        blank_tail = next((count for count, line in enumerate(reversed(block)) if line.strip()), None)
        if blank_tail is not None:
            last_with_text = total - blank_tail
    return total, last_with_text


def encoding_of(path: Path, choices: str) -> str:
    """Returns the file's encoding from `choices`: one encoding, or a list like `zh=gb18030,terms.csv=utf-16`."""
    items = (item.strip().rpartition("=") for item in choices.lower().split(","))
    by_ending = {ending: encoding for ending, _, encoding in items}
    name = path.name.lower().removesuffix(".gz")
    endings = (_key_of(path), name.rpartition(".")[2], re.split("[-_.]", name.removesuffix(".txt"))[-1], "")
    return next(filter(None, map(by_ending.get, endings)), "utf-8")


def refuse_garbling(content: bytes, path: Path, encoding: str) -> None:
    """Refuses UTF-8 content under another encoding, which would garble it. `content` may end inside a character."""
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(content)
    except UnicodeDecodeError:
        return
    if not text.isascii() and not codecs.lookup(encoding).name.startswith("utf-8"):
        raise UserError(
            f"{name_of(path)} is UTF-8, and would be garbled as {encoding}; leave out --encoding, or if other files "
            f"need it, pass --encoding {encoding},{_key_of(path)}=utf-8"
        )


def _key_of(path: Path) -> str:
    """Returns the name by which `--encoding` refers to this file."""
    return "stdin" if name_of(path) == name_of(STANDARD_INPUT) else path.name.lower()


def _decode(path: Path, encoding: str) -> Iterator[str]:
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        decoder = codecs.getincrementaldecoder(encoding)("cmpt-mark")
        at_start = is_ascii = True
        with open_bytes(path) as stream:
            while block := stream.read1(_BLOCK_BYTES):
                if at_start and (kind := binary_kind(block)):
                    raise UserError(f"{name_of(path)} is no text, but {kind}")
                if is_ascii and not (is_ascii := block.isascii()):
                    refuse_garbling(block, path, encoding)
                if text := decoder.decode(block):
                    yield text.removeprefix("\ufeff") if at_start else text
                    at_start = False
            yield decoder.decode(b"", final=True)
    except LookupError:
        raise UserError(f"unknown --encoding {encoding}; try utf-8, gb18030 or utf-16") from None
    except UnicodeError:
        raise UserError(
            f"{name_of(path)}, line 1: {encoding} needs a byte-order mark; "
            "pass --encoding utf-16-le, utf-16-be or the file's real encoding"
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}); copy it again, or drop the .gz") from None


def _refuse_damage(text: str, path: Path, first_line: int, encoding: str) -> None:
    remedy = f"save it as UTF-8, or name its encoding, like --encoding {_key_of(path)}="
    faults = {
        _UNDECODABLE: f"not valid {encoding}; {remedy}gb18030 (without the name, for every file)",
        "\0": f"holds a NUL; remove that, or if the file is UTF-16, {remedy}utf-16 (or utf-16-le)",
    }
    found = [(text.find(mark), fault) for mark, fault in faults.items() if mark in text]
    if found:
        position, fault = min(found)
        line = first_line + text.count("\n", 0, position)
        raise UserError(f"{name_of(path)}, line {line}: {fault}")


def _refuse_long_lines(lines: list[str], path: Path, lines_done: int, max_characters: int) -> None:
    for number, line in enumerate(lines, start=lines_done + 1):
        if len(line.removesuffix("\r")) > max_characters:
            if number == 1:
                _refuse_cr_line_ends(line, path)
            raise UserError(
                f"{name_of(path)}, line {number}: longer than {max_characters:,} characters; "
                "put one sentence or paragraph on each line"
            )


def _refuse_cr_line_ends(only_line: str, path: Path) -> None:
    if "\r" in only_line:
        raise UserError(
            f"{name_of(path)}, line 1: the lines end in CR alone; convert them to LF, as with: tr '\\r' '\\n'"
        )
