"""The one reader of text lines. A line ends at LF or CRLF, and at nothing else."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import cast

from fairseq_cmpt.support.errors import UserError

MAX_LINE_CHARACTERS = 100_000
STANDARD_INPUT = Path("-")

_BLOCK_BYTES = 1 << 16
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


def count_aligned_lines(paths: Sequence[Path], encoding: str = "utf-8") -> int:
    """Checks that the files can be read and match line by line."""
    return common_length(paths, [_measure(read_blocks(path, encoding)) for path in paths])


def read_aligned(paths: Sequence[Path], encoding: str = "utf-8") -> list[list[str]]:
    """The lines of files that must match line by line, in memory. One of them may be standard input."""
    sides = [list(read_lines(path, encoding)) for path in paths]
    length = common_length(paths, [_measure(iter([side])) for side in sides])
    return [side[:length] for side in sides]


def common_length(paths: Sequence[Path], measures: Sequence[tuple[int, int]]) -> int:
    """Blank lines at the very end of one file misalign nothing, and are forgiven."""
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
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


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
    """`choices` is an encoding, or a list like `zh=gb18030,bo=utf-16` that goes by the files' endings."""
    items = (item.strip().rpartition("=") for item in choices.lower().split(","))
    by_ending = {ending: encoding for ending, _, encoding in items}
    ending = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    return by_ending.get(ending) or by_ending.get("") or "utf-8"


def _decode(path: Path, encoding: str) -> Iterator[str]:
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        decoder = codecs.getincrementaldecoder(encoding)("cmpt-mark")
        at_start = True
        with open_bytes(path) as stream:
            while block := stream.read1(_BLOCK_BYTES):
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
    faults = {
        _UNDECODABLE: f"not valid {encoding}; name its encoding, like --encoding gb18030, utf-16 or zh=gb18030",
        "\0": "holds a NUL; if the file is UTF-16, pass --encoding utf-16 (or utf-16-le), else remove the NUL",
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
