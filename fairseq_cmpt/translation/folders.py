"""Translates a folder into one of the same shape. A journal in the output lets a stopped run go on."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from fairseq_cmpt.formats.documents import FileOptions, Unsupported
from fairseq_cmpt.formats.endings import ENDINGS, ending_of, read_whole
from fairseq_cmpt.support.errors import UserError, raise_if_disk_full, user_message
from fairseq_cmpt.support.fingerprints import fingerprint, model_fingerprint
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.support.outputs import binary_output, check_outputs
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.text.results import Doubt, Handling, Result, Severity
from fairseq_cmpt.translation.files import fill, open_source
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

logger = logging.getLogger(__name__)

JOURNAL = ".cmpt-translated.jsonl"  # a line for each file: hashes of its source and its output, and its doubts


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
    paths, journal = list(_paths(source, output.resolve())), _read_journal(output)
    endings = (*ENDINGS, *(f".{language}" for language in translator.tokenizer.languages))
    files = [one for one in paths if one.is_file() and ending_of(one.name) in endings and one.name[0] not in ".~"]
    if not files:
        raise UserError(f"{source} holds no file to translate; their endings are {', '.join(ENDINGS)}")
    passed_over, taken = set(paths) - set(files), {one.resolve() for one in [*paths, review or source]}
    settings = [*map(model_fingerprint, models), to, options, handling, reading]
    stamp = sha256(repr(settings).encode()).hexdigest()

    def entry_for(file: Path, name: str) -> dict[str, Any]:
        target, entry, key = output / file.relative_to(source), journal.get(name, {}), fingerprint([(file, stamp)])
        is_users = not entry and target.exists() and target.resolve().is_relative_to(source.resolve())
        if is_users or target.resolve() in taken:
            raise UserError(f"its translation would replace {target}, an input or the review list; name another output")
        if entry.get("source") == key and target.is_file() and (not overwrite or _hash(target) == entry["output"]):
            counts["done earlier"] += 1
            return entry
        document = open_source(translator, file, target, to, options, handling, reading)
        target.parent.mkdir(parents=True, exist_ok=True)
        with binary_output(target, overwrite) as written:
            filled = fill(translator, document, to, options, handling)
            written.write(filled.data)
            rows = zip(document.segments, filled.results, strict=True)
            doubts = [(*segment, one.text, one.mean, one.doubts) for segment, one in rows if one.doubts]
            entry = {"file": name, "source": key, "output": sha256(filled.data).hexdigest(), "doubts": doubts}
            with (output / JOURNAL).open("a") as lines:  # before the output appears, so that no kill comes between
                lines.write("\n" + json.dumps(entry))
        counts["translated"] += 1
        return entry

    output.mkdir(parents=True, exist_ok=True)
    counts = Counter({"translated": 0})
    with protecting(paths):
        check_outputs(review, overwrite=overwrite)
    with (
        Review(review, overwrite, names_files=True) as to_check,
        progress_bar("translating", len(files), "files") as bar,
    ):
        for file in files:
            name = os.fsencode(file.relative_to(source).as_posix()).decode(errors="backslashreplace")
            try:
                with protecting():  # each file's inputs are its own, or checking them all would take quadratic time
                    entry = entry_for(file, name)
                for line, text, translation, mean, rows in entry["doubts"]:
                    doubts = tuple(Doubt(kind, reason, Severity(severity)) for kind, reason, severity in rows)
                    to_check.add(line, text, Result(translation, 0.0, doubts, mean=mean), name)
            except Unsupported:
                passed_over.add(file)
            except (UserError, OSError) as error:
                raise_if_disk_full(str(error), output)
                logger.warning("%s was not translated: %s", name, user_message(error))
                counts["failed"] += 1
            bar.update()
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


def _read_journal(output: Path) -> dict[str, dict[str, Any]]:
    entries = {}
    for line in (output / JOURNAL).read_bytes().splitlines() if (output / JOURNAL).exists() else ():
        with suppress(ValueError):  # a kill may have cut a line
            entry = json.loads(line)
            entries[entry["file"]] = entry
    return entries


def _hash(output: Path) -> str:
    with protecting():  # reading it here does not make it an input
        return sha256(read_whole(output)).hexdigest()
