"""`cmpt prepare`: clean, learn or reuse a vocabulary, binarise, report."""

import gc
import logging
import random
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus import sanity_checks
from fairseq_cmpt.corpus.binarize import binarize
from fairseq_cmpt.corpus.cleaning import HeldOut, Limits
from fairseq_cmpt.corpus.collection import Collection
from fairseq_cmpt.corpus.data_folder import DICTIONARY, DataFolder
from fairseq_cmpt.corpus.dictionaries import dictionary_sources, read_entries, write_entries
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.history import History
from fairseq_cmpt.corpus.labels import LabelWriter
from fairseq_cmpt.corpus.manifest import MANIFEST_FILE, write_manifest
from fairseq_cmpt.corpus.report import REPORT_FILE, TEXT_FOLDER, Report
from fairseq_cmpt.corpus.source import DOCUMENT, Source
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.formats.conllu import AnnotatedSentence, read_conllu
from fairseq_cmpt.formats.rows import Languages, Row
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.support.storage import new_folder, write_json
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.normalization import normalize, ordered_rules
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS, transform_for_training
from fairseq_cmpt.text.vocabulary_growth import grow
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece, with_whole_words

logger = logging.getLogger(__name__)

PIECES_FOLDER = "pieces.tmp"
_BYTE_FALLBACK_TO_WARN_OF = 0.1
_MIN_SAMPLE_ROWS = 20_000
_SAMPLE_CHARACTERS_PER_SENTENCE = 100


@dataclass(frozen=True)
class PrepareOptions:
    reading: ReadOptions = field(default_factory=ReadOptions)
    limits: Limits = field(default_factory=Limits)
    directions: Sequence[Direction] = ()  # if given, only these pairs' text is used
    dictionary: Sequence[Path] = ()
    vocab_size: int = 8000
    vocab: Path | None = None
    vocab_sample: int = 200_000  # sentences, shared evenly among the languages
    normalize: Sequence[str] = ()
    seed: int = 1


def prepare(
    corpora: Sequence[Path],
    out: Path,
    options: PrepareOptions,
    overwrite: bool = False,
    history: History | None = None,
    grows: bool = False,
) -> dict[str, Any]:
    """Writes the data folder `out` atomically, and returns its report.

    `history` is the starting model's: its valid and test lines stay out of training, and its training lines out of
    valid and test. With `grows`, a reused vocabulary gains the pieces that the text needs.
    """
    with new_folder(out, DATA, overwrite) as folder:
        sources = chosen_sources(corpora, options)
        write_manifest(sources, folder / MANIFEST_FILE)
        if any(source.needs_aligning for source in sources):
            from fairseq_cmpt.corpus.aligned_documents import with_documents_aligned  # Numba is slow to import

            sources = with_documents_aligned(sources, options.seed)
        annotated = [source for source in sources if source.is_annotated]
        held_out = HeldOut(history)
        tokenizer: Tokenizer
        if plain := [source for source in sources if not source.is_annotated]:
            tokenizer, report = write_pieces(plain, folder, options, held_out, grows)
            tokenizer.save(folder)
            tokens = sum(language["pieces"] + language["sentences"] for language in report["languages"].values())
            binarize(folder / PIECES_FOLDER, folder, expected_bytes=tokens * (2 if len(tokenizer) < 65_500 else 4))
            shutil.rmtree(folder / PIECES_FOLDER)
            data = DataFolder(folder)
            data.save_lexicons()
            report["directions"] = _compare_words(data)
        elif options.vocab and options.vocab.is_dir():
            tokenizer, report = Tokenizer.load(options.vocab, may_be_berts=True), Report().to_dict()
            tokenizer.save(folder)
        else:
            raise UserError("the corpus has only CoNLL-U; add plain text, or name a model folder with --vocab")
        report["vocabulary"] = {"size": len(tokenizer), "fingerprint": tokenizer.fingerprint}
        report["annotation"] = _write_annotation(annotated, folder, tokenizer, held_out, "leak" in options.limits.keep)
        write_json(folder / REPORT_FILE, report)
    return report


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pauses the garbage collector. Rows form no cycles, and each full collection would walk millions of them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def write_pieces(
    sources: list[Source], folder: Path, options: PrepareOptions, held_out: HeldOut, grows: bool = False
) -> tuple[Tokenizer, dict[str, Any]]:
    """Cleans and segments the sources into a file of pieces for each side of each split, ready to binarise."""
    reused = _reused_tokenizer(options)
    rules = reused.normalization if reused else ordered_rules(options.normalize)
    report, history = Report(), History()
    entries = read_entries([source for source in sources if source.split == DICTIONARY], rules)
    sources = [source for source in sources if source.split != DICTIONARY]
    training_rows = _survey(sources, options.limits, report)

    collections = [Collection(group, options.limits, rules, report, history) for group in _by_languages(sources)]
    languages = sorted({language for source in sources for language in source.languages})
    sample_size = max(options.vocab_sample // len(languages), _MIN_SAMPLE_ROWS)
    with progress_bar("cleaning", training_rows, "lines") as bar:
        for collection in collections:
            collection.read_evaluation_sets(held_out)
            collection.screen(sample_size, random.Random(options.seed), held_out.earlier, bar)
            collection.refuse_heavy_losses()
    for collection in collections:
        collection.split_off_missing_sets(held_out)

    if reused is None:
        if not training_rows and any(collection.held_out_rows() for collection in collections):
            logger.warning("there is no training text, so this folder only shows what was read; add train files")
        rows = {one: one.training_sample(held_out) if training_rows else one.held_out_rows() for one in collections}
        samples = _vocabulary_samples(rows, entries, options)
        if not any(samples.values()):
            raise _nothing_left(report.to_dict(), leaks=any(collection.sample for collection in collections))
        logger.info("learning a vocabulary from %s sentences", f"{sum(map(len, samples.values())):,}")
        for lines in samples.values():
            lines[:] = (transform_for_training([line], USUAL_TRANSFORMS)[0] for line in lines)
        model = train_sentencepiece(samples, options.vocab_size)
        if entries:
            sentences = (text for sample in rows.values() for row in sample for text in row)
            model = with_whole_words(model, chain.from_iterable(entries.values()), sentences)
        reused = Tokenizer(model, (), rules, USUAL_TRANSFORMS)
    elif grows:
        rows = {one: one.training_sample(held_out) for one in collections}
        reused = grow(reused, _vocabulary_samples(rows, entries, options))
    tokenizer = reused.with_languages(languages)

    released = {collection: collection.release_unfit_rows(tokenizer) for collection in collections}
    held_out.forget_own()
    for collection in collections:
        collection.hold_out_again(held_out)
    for collection in collections:
        collection.refill(released[collection], tokenizer, held_out)

    for name in (PIECES_FOLDER, TEXT_FOLDER):
        (folder / name).mkdir()
    with progress_bar("segmenting", training_rows, "lines") as bar:
        for collection in collections:
            collection.write_evaluation_sets(folder / PIECES_FOLDER, folder / TEXT_FOLDER, tokenizer)
            collection.write_training_set(folder / PIECES_FOLDER, tokenizer, held_out, bar)
            collection.refuse_heavy_losses()
    if training_rows and not any(language.sentences for language in report.languages.values()):
        raise _nothing_left(report.to_dict(), leaks=False)
    if held_out.earlier:
        history.include(held_out.earlier)
    history.save(folder)
    summary = report.to_dict()
    if entries:
        summary["dictionaries"] = write_entries(entries, folder, tokenizer, held_out)
    for code, language in summary["languages"].items():
        if language["byte_fallback_rate"] > _BYTE_FALLBACK_TO_WARN_OF:
            rate = 100 * language["byte_fallback_rate"]
            logger.warning("%s: %.0f%% of the pieces are bare bytes; a larger or a new vocabulary suits it", code, rate)
    return tokenizer, summary


def _compare_words(data: DataFolder) -> dict[str, dict[str, Any]]:
    """Returns what the rules of `cmpt train` need to know of each direction's words."""
    lists = (data.word_list(way) for pair in data.pairs("train") for way in (pair, pair[::-1]))
    return {
        "-".join(words.direction): {
            "valid_novelty": round(data.valid_novelty(words), 2),
            "shares_a_script": bool(words.shared_scripts),
            "copied_share": round(words.copied_share, 2),
        }
        for words in lists
    }


def _write_annotation(
    sources: Sequence[Source], folder: Path, tokenizer: Tokenizer, held_out: HeldOut, keep_leaks: bool
) -> dict[str, Any]:
    """Writes the annotation's labels, less any valid or test sentence. Returns the counts by split and language."""
    groups: dict[tuple[str, str], list[Source]] = defaultdict(list)
    for source in sorted(sources, key=lambda source: source.split != "train"):
        groups[source.split, source.languages[0]].append(source)
        if source.split != "train":
            rows = ((normalize(text, tokenizer.normalization),) for _, (text,) in source.rows())
            held_out.add(source.split, source.languages, rows)

    def sentences(source: Source, dropped: Counter[str]) -> Iterator[AnnotatedSentence]:
        for sentence in read_conllu(source.paths[0], source.encodings[0]):
            row = (normalize(sentence.text, tokenizer.normalization),)
            if source.split == "train" and not keep_leaks and held_out.fault(source.languages, row):
                dropped["leak"] += 1
            else:
                yield sentence

    writer, report = LabelWriter(folder, tokenizer), {}
    for (split, language), files in groups.items():
        dropped = Counter[str]()
        counts = writer.write_sentences(split, language, [sentences(source, dropped) for source in files])
        report[f"{split}.{language}"] = counts | dropped
    writer.finish()
    return report


def _survey(sources: list[Source], limits: Limits, report: Report) -> int:
    """Reads every file, shows what is taken from it, and returns the number of training rows."""
    surveys = {}
    for source in sources:
        surveys[source] = source.survey()
        report.add_file(source, surveys[source])
        if source.ending != DOCUMENT:  # there may be thousands, and aligning has said what they gave
            logger.info("%s", source.summary(surveys[source]))
    for group in _by_languages(sources) if "wrong_script" not in limits.keep else ():
        sanity_checks.refuse_swapped_sides({source: surveys[source] for source in group})
    return sum(survey.size for source, survey in surveys.items() if source.split == "train")


def _reused_tokenizer(options: PrepareOptions) -> Tokenizer | None:
    if options.vocab is None:
        return None
    rules = ordered_rules(options.normalize)
    if options.vocab.is_dir():
        tokenizer = Tokenizer.load(options.vocab)
        if rules and rules != tokenizer.normalization:
            raise UserError(f"{options.vocab} fixes its own normalisation; leave out --normalize")
        return tokenizer
    return Tokenizer.of_sentencepiece(options.vocab, rules)


def all_sources(corpora: Sequence[Path], options: PrepareOptions) -> list[Source]:
    """Returns the corpus's sources, and then the dictionaries'. A dictionary among the corpus's files is no corpus."""
    sources = find_sources(corpora, options.reading, options.directions)
    pairs = {frozenset(source.languages): source.languages for source in sources if len(source.languages) == 2}
    dictionaries = dictionary_sources(options.dictionary, list(pairs.values()), options.reading)
    taken = {path.resolve() for source in dictionaries for path in source.paths}
    sentences = [source for source in sources if source.paths[0].resolve() not in taken]
    if not sentences:
        raise UserError("the corpus has no text beside the --dictionary; add translated sentences")
    return sentences + dictionaries


def chosen_sources(corpora: Sequence[Path], options: PrepareOptions) -> list[Source]:
    sources, directions = all_sources(corpora, options), options.directions
    if not directions:
        return sources
    available = {frozenset(s.languages): "-".join(s.languages) for s in sources if not s.is_annotated}
    for direction in directions:
        if frozenset(direction) not in available:
            name = "-".join(direction)
            hint = (
                f"; if those are its two sides, pass --pair {name}" if set(direction) <= {*available.values()} else ""
            )
            raise UserError(f"no {name} text; the corpus has {', '.join(available.values())}{hint}")
    return [source for source in sources if any(set(source.languages) <= set(pair) for pair in directions)]


def _by_languages(sources: list[Source]) -> list[list[Source]]:
    """Groups sources by their languages, with bo-zh and zh-bo together."""
    groups = defaultdict(list)
    for source in sources:
        groups[tuple(sorted(source.languages))].append(source)
    return [groups[languages] for languages in sorted(groups)]


def _vocabulary_samples(
    rows: dict[Collection, list[Row]], entries: dict[Languages, list[Row]], options: PrepareOptions
) -> dict[str, list[str]]:
    """Distinct training sentences and dictionary entries, with the same allowance for every language."""
    pools: dict[str, dict[str, None]] = defaultdict(dict)
    for languages, sample in (*((one.languages, sample) for one, sample in rows.items()), *entries.items()):
        for row in sample:
            for language, text in zip(languages, row, strict=True):
                pools[language][text] = None
    samples: dict[str, list[str]] = {}
    for language, pool in sorted(pools.items()):
        quota = max(options.vocab_sample // len(pools), 1)
        sentences = random.Random(options.seed).sample(list(pool), min(quota, len(pool)))
        # The trainer's memory grows with characters, so paragraphs use up the allowance sooner.
        room = quota * _SAMPLE_CHARACTERS_PER_SENTENCE
        samples[language] = []
        while sentences and room > 0:
            samples[language].append(sentences.pop())
            room -= len(samples[language][-1])
    return samples


def _nothing_left(report: dict[str, Any], leaks: bool) -> UserError:
    reasons = {reason for text in report["texts"].values() for reason in text["dropped"]}
    reasons |= {"leak"} if leaks else set()
    if not reasons:
        return UserError("the corpus has no training text; add train files, or reuse a vocabulary with --vocab")
    remedy = sanity_checks.remedy(max(reasons, key=lambda reason: (reason not in ("duplicate", "held_out"), reason)))
    return UserError(f"no training text is left after cleaning ({', '.join(sorted(reasons))}); {remedy}")
