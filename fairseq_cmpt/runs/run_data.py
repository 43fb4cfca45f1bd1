"""A run's data folder: prepared from text, or shared with a folder that is prepared already."""

import logging
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from fairseq_cmpt.corpus.history import HISTORY_FILE, History
from fairseq_cmpt.corpus.manifest import is_manifest
from fairseq_cmpt.corpus.prepare import PrepareOptions, all_sources, chosen_sources, prepare
from fairseq_cmpt.corpus.report import REPORT_FILE, TEXT_FOLDER, lines_in, summarize
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.run_folder import claim
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.records import history_of_model, read_history, read_report
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.fingerprints import fingerprint, model_fingerprint
from fairseq_cmpt.support.ownership import DATA, is_complete, record_of
from fairseq_cmpt.support.storage import new_folder, write_json
from fairseq_cmpt.text.languages import Direction, parse_direction
from fairseq_cmpt.text.tokenizer import TOKENIZER_FILE

logger = logging.getLogger(__name__)

_SPLITS = ("train", "valid", "test")
_MEASURED_LINES = 500
_NO_HISTORY = (
    "%s does not say what it was trained on; if it has seen the valid or test lines, scores are too high. "
    "Name a model that is still in its run's folder, or give sets that it cannot have seen"
)


def prepared_folder(corpora: Sequence[Path]) -> Path | None:
    """Returns the corpus's path if it is a folder from `cmpt prepare`, and otherwise None."""
    folder = next((path for path in corpora if (record := record_of(path)) and record.kind == DATA), None)
    if folder and len(corpora) > 1:
        raise UserError(f"{folder} is already prepared, and takes no more text; name the folders of its text")
    if folder and not is_complete(folder, DATA):
        raise UserError(f"{folder} lacks some of its files; run cmpt prepare again")
    if folder and "texts" not in read_report(folder):
        raise UserError(f"{folder} holds NLI pairs; give it to fairseq-train, or name a corpus of translations")
    return folder


def training_bytes(corpora: Sequence[Path], options: PrepareOptions) -> tuple[int, int]:
    """Returns the bytes of parallel training text, and of all training text."""
    if folder := prepared_folder(corpora):
        sizes = _estimated_bytes(folder, options.directions)
        has_text = any(lines_in(text, "train") for text in read_report(folder)["texts"].values())
    else:
        training = (one for one in chosen_sources(corpora, options) if one.split == "train" and not one.is_annotated)
        sizes = [(len(source.languages), _stored_bytes(source)) for source in training]
        has_text = bool(sizes)
    if not has_text:
        raise UserError("the corpus has no training text; add train files, or name their folder too")
    return sum(size for sides, size in sizes if sides == 2), sum(size for _, size in sizes)


def input_fingerprints(corpora: Sequence[Path], config: TranslationConfig) -> dict[str, str | None]:
    """Returns the fingerprints of a run's inputs. There is a "vocab" only if the run prepares its own data."""
    found = {"corpus": corpus_fingerprint(corpora, config.preparing), **model_fingerprints(config)}
    if not prepared_folder(corpora):
        found["vocab"] = model_fingerprint(config.vocabulary, [TOKENIZER_FILE]) if config.vocabulary else None
    return found


def model_fingerprints(config: TranslationConfig) -> dict[str, str | None]:
    models = {"init_from": config.init_from, "teacher": config.teacher}
    return {name: model_fingerprint(path) if path else None for name, path in models.items()}


def corpus_fingerprint(corpora: Sequence[Path], options: PrepareOptions) -> str:
    if folder := prepared_folder(corpora):
        return data_fingerprint(folder)
    sources = all_sources(corpora, options)
    if any(map(is_manifest, corpora)):  # a manifest's entries replace the reading flags, so they count too
        return fingerprint((path, source._replace(paths=())) for source in sources for path in source.paths)
    return fingerprint(dict.fromkeys((path, (one.split, one.languages)) for one in sources for path in one.paths))


def data_fingerprint(folder: Path) -> str:
    """Returns a hash of the binarised data, which is equal for the same text, cleaning and vocabulary."""
    return model_fingerprint(folder, ("*.bin", "*.npy", "dict.txt"))


def make_data_once(corpora: Sequence[Path], run: Path, config: TranslationConfig, alike: Iterable[Path]) -> None:
    """Writes `run/data` unless it exists. `alike` has other runs' data folders with the same settings, to share."""
    claim(run, "data")
    if is_complete(run / "data", DATA):
        return
    start, options = config.init_from, replace(config.preparing, vocab=config.vocabulary)
    history = history_of_model(start) if start else None
    if start and not history:
        logger.warning(_NO_HISTORY, start)
    if taught := config.teacher and history_of_model(config.teacher):  # the teacher's training lines must not be scored
        taught.include(history or History())
        history = taught
    if folder := prepared_folder(corpora) or next((data for data in alike if is_complete(data, DATA)), None):
        if start and ModelCard.load(start).config.has_decoder:
            _refuse_unknown_pieces(folder, options.directions)
        report = _share(folder, run / "data", options.directions, history)
        logger.info("the data is that of %s", folder)
    else:
        report = prepare(corpora, run / "data", options, overwrite=True, history=history, grows=bool(start))
        logger.info("%s", "\n".join(summarize(report)))


def _refuse_unknown_pieces(folder: Path, directions: Sequence[Direction]) -> None:
    """Refuses data with <unk> pieces, as fine-tuning on it would teach the model to drop those characters."""
    languages = _report_for(folder, directions)["languages"]
    if codes := [code for code, language in languages.items() if language["unknown_pieces"]]:
        raise UserError(
            f"{folder} has unknown pieces in {', '.join(codes)}; name its text instead, and --init-from will add them"
        )


def _share(folder: Path, out: Path, directions: Sequence[Direction], earlier: History | None) -> dict[str, Any]:
    """Hard-links the files of `folder` that `directions` need into `out`, and returns their report."""
    report = _report_for(folder, directions)
    record = record_of(folder)
    assert record
    added = (path for pattern in ("*.bin", "*.idx", f"{TEXT_FOLDER}/*") for path in folder.glob(pattern))
    with new_folder(out, DATA, overwrite=True) as scratch:
        for path in {*map(folder.joinpath, record.files - {REPORT_FILE, HISTORY_FILE}), *added}:
            split, _, rest = path.name.partition(".")
            if path.is_file() and (split not in _SPLITS or _is_needed(rest.partition(".")[0], directions)):
                _link(path, scratch / path.relative_to(folder))
        history = read_history(folder)
        if earlier:
            _warn_of_seen_lines(scratch, earlier)
            history.include(earlier)
        history.save(scratch)
        write_json(scratch / REPORT_FILE, report)
    return report


def _report_for(folder: Path, directions: Sequence[Direction]) -> dict[str, Any]:
    report = read_report(folder)
    for direction in directions:
        if not {"-".join(direction), "-".join(direction[::-1])} & report["texts"].keys():
            raise UserError(f"no {'-'.join(direction)} text; {folder} has {', '.join(report['texts'])}")
    for part in ("texts", "languages", "annotation"):
        report[part] = {name: one for name, one in report[part].items() if _is_needed(name.split(".")[-1], directions)}
    return report


def _is_needed(text: str, directions: Sequence[Direction]) -> bool:
    """True if `directions` use `text`, which is a language or a pair."""
    return not directions or any(set(text.split("-")) <= set(direction) for direction in directions)


def _link(path: Path, link: Path) -> None:
    link.parent.mkdir(exist_ok=True)
    try:
        path.open("ab").close()  # a read-only file could not be flushed
        os.link(path, link)
    except OSError:  # the file is read-only, or on another disk
        shutil.copyfile(path, link)


def _warn_of_seen_lines(data: Path, earlier: History) -> None:
    seen = sum(
        earlier.splits_of([path.suffix[1:]], [line]) == ["train"]
        for path in data.glob(f"{TEXT_FOLDER}/*")
        for line in read_lines(path)
    )
    if seen:
        logger.warning(
            "the starting model was trained on %s of the valid and test sentences, so scores are too high; "
            "name the corpus's text in place of a prepared folder",
            f"{seen:,}",
        )


def _stored_bytes(source: Source) -> int:
    """Returns the size of a source's text. A file with markup or compression is measured by reading its rows."""
    if source.ending in (".txt", ".tsv") and not any(path.suffix.lower() == ".gz" for path in source.paths):
        return sum(path.stat().st_size for path in source.paths)
    return sum(len(text.encode()) + 1 for _, row in source.rows() for text in row)


def _estimated_bytes(folder: Path, directions: Sequence[Direction]) -> list[tuple[int, int]]:
    """Returns the number of sides and the bytes of each parallel text, estimated from a sample of its lines."""
    from fairseq_cmpt.corpus.data_folder import DataFolder

    data, sizes = DataFolder(folder), []
    for name, text in _report_for(folder, directions)["texts"].items():
        for side in data.parallel("train", parse_direction(name)) if "-" in name and lines_in(text, "train") else ():
            assert side is not None
            lines = map(data.tokenizer.decode, side.evenly_spaced(_MEASURED_LINES))
            sizes.append((2, round(len(side) * fmean(len(line.encode()) + 1 for line in lines))))
    return sizes
