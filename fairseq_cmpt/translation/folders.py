"""Translates a folder into one of the same shape. A journal in the output lets a stopped run go on."""

import json
import logging
import os
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256, shake_256
from operator import xor
from pathlib import Path

from fairseq_cmpt.formats.documents import FileOptions, Unsupported
from fairseq_cmpt.formats.endings import ENDINGS, TABLES, ending_of, read_whole
from fairseq_cmpt.formats.lines import encoding_of
from fairseq_cmpt.support.errors import UserError, raise_if_disk_full, user_message
from fairseq_cmpt.support.fingerprints import fingerprint, model_fingerprint, text_fingerprint
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.support.outputs import binary_output, check_outputs
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.text.results import Doubt, Handling, Result, Severity
from fairseq_cmpt.translation.files import document_ending, fill, open_source
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

logger = logging.getLogger(__name__)

JOURNAL = ".cmpt-translated.jsonl"


def translate_folder(
    translator: Translator,
    models: Sequence[Path],
    source: Path,
    output: Path | None,
    to: str,
    options: SearchOptions,
    handling: Handling,
    review: Path | None,
    reading: FileOptions = FileOptions(),
    overwrite: bool = False,
) -> None:
    """Files that fail are reported as they come, and make it raise once the others are written."""
    if not output or output.is_file() or output.resolve() == source.resolve():
        raise UserError(f"{source} is a folder; give --output another folder for its translation")
    journal, languages = _Journal(output), translator.tokenizer.languages
    if (
        review
        and review.is_file()
        and not review.is_symlink()
        and journal.get(review).get("list") == _list_hash(review)
    ):
        review.unlink()  # an earlier run's, which nobody has edited; its lines are in the journal
    paths, endings = list(_paths(source, output.resolve())), (*ENDINGS, *(f".{one}" for one in languages))
    files = [one for one in paths if one.is_file() and ending_of(one.name) in endings and one.name[0] not in ".~"]
    if not files:
        raise UserError(f"{source} holds no file to translate; their endings are {', '.join(ENDINGS)}")
    passed_over, taken = set(paths) - set(files), {one.resolve() for one in [*paths, review or source]}
    settings = text_fingerprint(repr([*map(model_fingerprint, models), to, options, handling]))

    def translate(file: Path, target: Path) -> None:
        """Translates the file, unless that was done earlier."""
        entry, ending = journal.get(target), document_ending(file, target, languages)
        is_users = not entry and target.exists() and target.resolve().is_relative_to(source.resolve())
        if is_users or target.resolve() in taken:
            raise UserError(f"its translation would replace {target}, an input or the review list; name another output")
        columns = reading.columns if ending in TABLES else ()
        own = FileOptions(encoding_of(file, reading.encoding), columns, reading.reflow and not ending)
        key, stamp = _hash(file), text_fingerprint(settings, repr(own))
        is_done = entry.get("source") == text_fingerprint(key) and entry["settings"] == stamp and target.is_file()
        if is_done and (not overwrite or _hash(target) == entry["output"]):
            counts["done earlier"] += 1
            return
        document = open_source(translator, file, target, to, options, handling, own)
        target.parent.mkdir(parents=True, exist_ok=True)
        with binary_output(target, overwrite) as written:
            filled = fill(translator, document, to, options, handling)
            written.write(data := filled.data)
            rows = zip(document.segments, filled.results, strict=True)
            lines = [
                (*segment, one.text, one.mean, one.estimate, one.doubts)
                for segment, one in rows
                if one.doubts or handling.review_share
            ]
            digest = sha256(data).hexdigest()
            sealed = b64encode(_cipher(json.dumps(lines).encode(), key + stamp + digest)).decode()
            # This comes before the output appears, so that no kill leaves an output without its entry.
            journal.add(target, source=text_fingerprint(key), settings=stamp, output=digest, lines=sealed)
        counts["translated"] += 1

    output.mkdir(parents=True, exist_ok=True)
    counts = Counter({"translated": 0})
    with protecting(paths):
        check_outputs(review, overwrite=overwrite)
    with (
        Review(review, overwrite, names_files=True, share=handling.review_share) as to_check,
        progress_bar("translating", len(files), "files") as bar,
    ):
        for file in files:
            name = os.fsencode(file.relative_to(source).as_posix()).decode(errors="backslashreplace")
            target = output / file.relative_to(source)
            try:
                with protecting():  # each file's inputs are its own, or checking them all would take quadratic time
                    translate(file, target)
            except Unsupported as error:
                passed_over.add(file)
                if ending_of(name) in TABLES:  # another --columns would translate it
                    logger.info("passed over: %s", error)
            except (UserError, OSError) as error:
                raise_if_disk_full(str(error), output)
                logger.warning("%s was not translated: %s", name, user_message(error))
                counts["failed"] += 1
            for line, text, result in journal.listed_lines(file, target):
                to_check.add(line, text, result, name)
            bar.update()
    if review and review.is_file():
        journal.add(review, list=_list_hash(review))
    kinds = Counter(ending_of(path.name) or "other" for path in passed_over).most_common(8)
    shown = ", ".join(f"{what}: {count:,}" for what, count in [*counts.items(), ("passed over", len(passed_over))])
    logger.info("files %s%s", shown, f" ({', '.join(f'{count:,} {kind}' for kind, count in kinds)})" if kinds else "")
    if counts["failed"]:
        raise UserError(f"{counts['failed']:,} of the files in {source} failed; mend them, and run this again")


def _paths(folder: Path, output: Path) -> Iterator[Path]:
    """Yields the files, and the folders that are not entered: hidden or linked ones, and earlier translations."""
    for path in sorted(folder.iterdir()):
        is_shut = path.name[0] == "." or path.is_symlink() or not os.access(path, os.R_OK | os.X_OK)
        if is_shut or not path.is_dir() or (path / JOURNAL).exists():
            yield from [path] if path.resolve() != output else []
        elif path.resolve() != output:
            yield from _paths(path, output)


class _Journal:
    """An entry for each file that was written. People hand the folder on, so no name or text can be read in it.

    Names, sources and outputs are hashes. The lines for the review list are encrypted with a hash of their source file.
    """

    def __init__(self, folder: Path) -> None:
        self._path, self._entries = folder / JOURNAL, dict[str, dict[str, str]]()
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError):  # a kill may have cut a line
                entry = json.loads(line)
                self._entries[entry["file"]] = entry

    def get(self, file: Path) -> dict[str, str]:
        return self._entries.get(self._key(file), {})

    def listed_lines(self, source: Path, target: Path) -> Iterator[tuple[int, str, Result]]:
        """Those of the translation at `target`, whichever run wrote it. There are none if its source has changed."""
        entry, lines = self.get(target), []
        with suppress(UserError, OSError):  # a source that cannot be read has been reported
            if entry and target.is_file() and entry.get("source") == text_fingerprint(key := _hash(source)):
                lines = json.loads(_cipher(b64decode(entry["lines"]), key + entry["settings"] + entry["output"]))
        for line, text, translation, mean, estimate, rows in lines:
            doubts = tuple(Doubt(kind, reason, Severity(severity)) for kind, reason, severity in rows)
            yield line, text, Result(translation, 0.0, doubts, mean=mean, estimate=estimate)

    def add(self, file: Path, **entry: str) -> None:
        self._entries[self._key(file)] = entry
        with self._path.open("a") as lines:
            lines.write("\n" + json.dumps({"file": self._key(file), **entry}))

    def _key(self, file: Path) -> str:
        return sha256(os.fsencode(os.path.relpath(file, self._path.parent))).hexdigest()


def _cipher(data: bytes, key: str) -> bytes:
    """Encrypts or decrypts, with SHAKE-256 as the key stream."""
    return bytes(map(xor, data, shake_256(key.encode()).digest(len(data))))


def _list_hash(review: Path) -> str:
    with protecting():
        return fingerprint([(review, "")])


def _hash(file: Path) -> str:
    with protecting():  # reading it here does not make it an input
        return sha256(read_whole(file)).hexdigest()
