"""Cleans, splits and segments all the text of one language pair."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from fairseq_cmpt.corpus import sanity_checks
from fairseq_cmpt.corpus.cleaning import Fault, HeldOut, LengthChecks, Limits, TextChecks
from fairseq_cmpt.corpus.history import History, sentence_key
from fairseq_cmpt.corpus.report import Report
from fairseq_cmpt.corpus.source import DOCUMENT, Source
from fairseq_cmpt.formats.rows import Row, Rows
from fairseq_cmpt.text.normalization import RULES
from fairseq_cmpt.text.spellings import spelling_of_corpus
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import transform_for_training

logger = logging.getLogger(__name__)

Batch = list[tuple[int, Row]]
Pieces = Sequence[list[int]]  # the ids of each side of a row
_Entry = tuple[Source, int, int, Row]  # with its index among the source's rows, and its line

_BATCH_ROWS = 2000
_FEWEST_JUDGED, _JUDGED_ROWS = 120, 100_000
_MAX_HELD_OUT, _HELD_OUT_SHARE = 1000, 0.03
_RATIO_SAMPLE_ROWS = 5000
_SLIP = (
    "%s: the sides slip out of step at line %d, so the rows up to line %d are dropped; "
    "add or remove a line there, or pair them anew with cmpt align --lines"
)


def held_out_size(rows: int) -> int:
    return min(_MAX_HELD_OUT, int(_HELD_OUT_SHARE * rows))


class Collection:
    """The text of one language pair, or of one language if it is monolingual.

    Training files are read twice: `screen` picks the rows and a sample, and then the rows are segmented.
    """

    def __init__(
        self, sources: list[Source], limits: Limits, rules: Sequence[str], report: Report, history: History
    ) -> None:
        self.languages = sources[0].languages
        self.name = "-".join(self.languages)
        self.sources, self.limits, self.rules, self.report = sources, limits, rules, report
        self.history = history  # every sentence that is written is added to it
        self.sample: list[Row] = []
        # By split: each corpus's name, with its rows.
        self.evaluation: dict[str, list[tuple[str, list[Row]]]] = {"valid": [], "test": []}
        self._passed: dict[Source, bytearray] = {}
        self._given: list[Source] = []
        self._split_off: set[Row] = set()
        self._synthetic: set[Row] = set()  # the sampled rows that a model wrote
        self._inherited: dict[str, list[Row]] = {"valid": [], "test": []}  # the starting model's held-out rows
        self._drawn: dict[str, list[Row]] = {}  # the automatic valid and test sets
        self._lengths: LengthChecks | None = None
        self._losses: dict[Source, Counter[str]] = {source: Counter() for source in sources}

    def read_evaluation_sets(self, held_out: HeldOut) -> None:
        for source in self.sources:
            if source.split != "train" and (rows := self._unseen_rows(source, held_out)):
                self._given.append(source)
                if "wrong_script" not in self.limits.keep:
                    sanity_checks.refuse_wrong_script(source, self.languages, rows)
                self.evaluation[source.split].append((source.corpus, rows))
                held_out.add(source.split, self.languages, rows)
        if "leak" not in self.limits.keep and self.evaluation["valid"] and self.evaluation["test"]:
            files = {source.split: source for source in self._given}
            sanity_checks.refuse_same_sets(files["valid"], self._set("valid"), files["test"], self._set("test"))

    def screen(self, sample_size: int, rng: random.Random, earlier: History | None, bar: tqdm) -> None:
        """Applies the checks on text, and keeps an even sample of the rows that pass."""
        for passed_so_far, (source, _, _, row) in enumerate(self._matching(self._sound_rows(bar)), start=1):
            if passed_so_far <= sample_size:
                self.sample.append(row)
            elif (slot := int(rng.random() * passed_so_far)) < sample_size:
                self.sample[slot] = row
            if source.is_synthetic and (passed_so_far <= sample_size or slot < sample_size):
                self._synthetic.add(row)
            if earlier and not source.is_synthetic:
                split, *others = set(earlier.splits_of(self.languages, row, exact=True))
                if split in self._inherited and not others:
                    self._inherited[split].append(row)
        rng.shuffle(self.sample)

    def refuse_heavy_losses(self) -> None:
        """Refuses a text that cleaning drops too much of, or a file that is mostly in the wrong script."""
        examples, lost, distinct = self.report.texts[self.name].dropped, Counter[str](), 0
        for source, passed in self._passed.items():
            if source.ending == DOCUMENT and len(self.languages) == 1:
                continue  # what found no partner is often no sentence
            own = Counter(self._losses[source])
            rows = len(passed) - own.pop("duplicate", 0) - own.pop("harmless", 0)
            own.pop("held_out", 0)
            if own["wrong_script"] > self.limits.max_dropped * rows:
                raise sanity_checks.heavy_loss(str(source), Counter(wrong_script=own["wrong_script"]), rows, None)
            lost, distinct = lost + own, distinct + rows
        if lost.total() > self.limits.max_dropped * distinct:
            example = examples[max(lost, key=lost.__getitem__)].examples[0]
            raise sanity_checks.heavy_loss(self.name, lost, distinct, example)

    def split_off_missing_sets(self, held_out: HeldOut) -> None:
        """Makes any missing valid or test set, from the starting model's or else from the sample."""
        real_rows = sum(sum(passed) for source, passed in self._passed.items() if not source.is_synthetic)
        size = held_out_size(real_rows)
        for split in ("valid", "test") if len(self.languages) == 2 else ():
            if self.evaluation[split]:
                continue
            if not (rows := list(self._free_rows(self._inherited[split], split, held_out))):
                rows = self._drawn[split] = list(islice(self._free_rows(self.sample, split, held_out), size))
            if rows:
                self.evaluation[split].append(("held_out", rows))
                self._split_off.update(rows)
                held_out.add(split, self.languages, rows)

    def release_unfit_rows(self, tokenizer: Tokenizer) -> dict[str, int]:
        """Removes from the automatic sets the rows that fail the length checks, and returns how many by split.

        Lengths are in pieces, and the vocabulary can only be learnt once these sets are drawn.
        """
        released = {}
        for split, rows in self._drawn.items():
            fit = list(filter(self._fits(tokenizer), rows))
            released[split] = len(rows) - len(fit)
            self._split_off -= set(rows) - set(fit)
            rows[:] = fit
        return released

    def hold_out_again(self, held_out: HeldOut) -> None:
        for split in self.evaluation:
            held_out.add(split, self.languages, self._set(split))

    def refill(self, released: dict[str, int], tokenizer: Tokenizer, held_out: HeldOut) -> None:
        for split in filter(released.get, released):
            free = self._free_rows([row for row in self.sample if row not in self._split_off], split, held_out)
            rows = list(islice(filter(self._fits(tokenizer), free), released[split]))
            self._drawn[split] += rows
            self._split_off.update(rows)
            held_out.add(split, self.languages, rows)

    def training_sample(self, held_out: HeldOut) -> list[Row]:
        suspects = held_out.suspects(self.languages, _keys(self.sample))
        rows = (row for place, row in enumerate(self.sample) if place not in suspects or not self._leak(row, held_out))
        return list(map(self._respelled, rows))

    def held_out_rows(self) -> list[Row]:
        return self._set("valid") + self._set("test")

    def write_evaluation_sets(self, pieces: Path, plain: Path, tokenizer: Tokenizer) -> None:
        """Writes valid and test as pieces, and as plain text for references, which a reused vocabulary might alter."""
        for split, parts in self.evaluation.items():
            if rows := self._set(split):
                with ExitStack() as stack:
                    self._write(self._open(stack, pieces, split), split, self._encode(rows, tokenizer), tokenizer)
                    for side, file in enumerate(self._open(stack, plain, split)):
                        file.writelines(row[side] + "\n" for row in rows)
                for language, sentences in zip(self.languages, zip(*rows, strict=True), strict=True):
                    self.history.add(split, language, sentences)
                self.report.texts[self.name].splits[split] = [(corpus, len(rows)) for corpus, rows in parts]
        for source in self._given if not tokenizer.is_lossless else ():
            for line, row in self._rows(source):
                self._note_alterations(source, line, row, self._encode([row], tokenizer)[0], tokenizer)

    def write_training_set(self, folder: Path, tokenizer: Tokenizer, held_out: HeldOut, bar: tqdm) -> None:
        with ExitStack() as stack:
            files = self._open(stack, folder, "train")
            for source, passed in self._passed.items():
                written = 0
                for batch in _batches(compress(self._rows(source), passed), bar):
                    kept = self._segment(source, batch, tokenizer, held_out)
                    self._count_pieces(kept, tokenizer)
                    self._write(files, "train", kept, tokenizer)
                    written += len(kept)
                bar.update(passed.count(0))
                self.report.texts[self.name].splits["train"].append((source.corpus, written))

    def _sound_rows(self, bar: tqdm) -> Iterator[_Entry]:
        checks = TextChecks(self.languages, self.limits)
        for source in (source for source in self.sources if source.split == "train"):
            passed = self._passed[source] = bytearray()
            for line, row in chain.from_iterable(_batches(self._rows(source, count=True), bar)):
                if fault := checks.fault(row):
                    # A sheet or a memory that is half translated has lost nothing, and nor has a blank line.
                    is_loss = fault[0] != "empty" or (not source.holds_both and any(map(str.strip, row)))
                    self._drop(fault, source, line, is_loss)
                passed.append(not fault)
                if not fault:
                    yield source, len(passed) - 1, line, row
            self.report.texts[self.name].read += len(passed)

    def _matching(self, entries: Iterator[_Entry]) -> Iterator[_Entry]:
        """Drops the rows that do not translate each other. Blocks are judged apart, so memory does not grow."""
        while (
            len(self.languages) == 2
            and "mismatch" not in self.limits.keep
            and (block := list(islice(entries, _JUDGED_ROWS)))
        ):
            # Aligned documents have been judged, and a model's own pairs teach it whether they are right or not.
            judged = [entry for entry in block if entry[0].ending != DOCUMENT and not entry[0].is_synthetic]
            if len(judged) < _FEWEST_JUDGED:
                yield from block
                continue
            from fairseq_cmpt.corpus.aligning.mismatches import find_mismatches  # Numba is slow to import

            found = find_mismatches([entry[3] for entry in judged], Counter(entry[0] for entry in judged).values())
            for slip in found.slips:
                (source, _, first, _), (_, _, last, _) = judged[slip[0]], judged[slip[-1]]
                logger.warning(_SLIP, " and ".join(map(str, source.paths)), first, last)
            for source, place, line, _ in compress(judged, found.is_wrong):
                self._passed[source][place] = False
                self._drop(("mismatch", None), source, line)
            yield from (entry for entry in block if self._passed[entry[0]][entry[1]])
        yield from entries

    def _set(self, split: str) -> list[Row]:
        return [row for _, of_corpus in self.evaluation[split] for row in of_corpus]

    def _length_checks(self, tokenizer: Tokenizer) -> LengthChecks:
        if self._lengths is None:
            self._lengths = LengthChecks(self.limits, self._encode(self.sample[:_RATIO_SAMPLE_ROWS], tokenizer))
        return self._lengths

    def _fits(self, tokenizer: Tokenizer) -> Callable[[Row], bool]:
        return lambda row: not self._length_checks(tokenizer).fault(self._encode([row], tokenizer)[0])

    def _unseen_rows(self, source: Source, held_out: HeldOut) -> list[Row]:
        """Returns a held-out source's rows, less those that the starting model was trained on."""
        rows = []
        for line, row in self._rows(source, count=True):
            self.report.texts[self.name].read += 1
            if "leak" not in self.limits.keep and held_out.was_trained_on(self.languages, row):
                self._drop(("seen_by_model", None), source, line)
            else:
                rows.append(row)
        if seen := self._losses[source]["seen_by_model"]:
            message = "%s: the starting model was trained on %d of these %d lines, so they are not scored"
            logger.warning(message, source, seen, seen + len(rows))
        return rows

    def _free_rows(self, rows: list[Row], split: str, held_out: HeldOut) -> Iterator[Row]:
        """Yields the rows that may join `split`. It prefers those that are already held out for another pair."""
        real = (row for row in dict.fromkeys(rows) if row not in self._synthetic)
        free = (row for row in real if {*held_out.splits_of(self.languages, row)} <= {split, None})
        if held_out.has(split, self.languages):
            return iter(sorted(free, key=lambda row: split not in held_out.splits_of(self.languages, row)))
        return free

    def _rows(self, source: Source, count: bool = False) -> Rows:
        """The source's rows, normalised and in this collection's order of languages."""
        rows = source.rows()
        if self.rules:
            rows = ((line, self._normalize(row, source, line, count)) for line, row in rows)
        return rows if source.languages == self.languages else ((line, row[::-1]) for line, row in rows)

    def _normalize(self, row: Row, source: Source, line: int, count: bool) -> Row:
        texts = list(row)
        for side, language in enumerate(source.languages):
            for rule in self.rules:
                before, texts[side] = texts[side], RULES[rule](texts[side])
                if count and texts[side] != before:
                    self.report.change(f"normalized_{rule}", source, line, language)
        return tuple(texts)

    def _segment(self, source: Source, batch: Batch, tokenizer: Tokenizer, held_out: HeldOut) -> list[Pieces]:
        lengths = self._length_checks(tokenizer)
        rows, kept, is_kept = [row for _, row in batch], [], []
        suspects = held_out.suspects(self.languages, keys := _keys(rows))
        texts = list(map(self._respelled, rows)) if "spellings" in tokenizer.transforms else rows
        for place, ((line, row), encoded) in enumerate(zip(batch, self._encode(texts, tokenizer), strict=True)):
            fault = (self._leak(row, held_out) if place in suspects else None) or lengths.fault(encoded)
            is_kept.append(not fault)
            if fault:
                self._drop(fault, source, line)
                continue
            if not tokenizer.is_lossless:
                self._note_alterations(source, line, row, encoded, tokenizer)
            for language, ids in zip(self.languages, encoded, strict=True):
                if len(ids) > self.limits.max_length:
                    del ids[self.limits.max_length :]
                    self.report.change("cut", source, line, language)
            kept.append(encoded)
        for language, of_side in zip(self.languages, keys, strict=True):
            self.history.add_keys("train", language, compress(of_side, is_kept))
        return kept

    @cached_property
    def _spellings(self) -> list[Callable[[str], str]]:
        sample = self.sample[:_RATIO_SAMPLE_ROWS]
        return [spelling_of_corpus(code, [row[side] for row in sample]) for side, code in enumerate(self.languages)]

    def _respelled(self, row: Row) -> Row:
        return tuple(spelling(text) for spelling, text in zip(self._spellings, row, strict=True))

    def _encode(self, rows: Sequence[Row], tokenizer: Tokenizer) -> list[Pieces]:
        texts = [transform_for_training(row, tokenizer.transforms) for row in rows] if tokenizer.transforms else rows
        sides = zip(map(tokenizer.for_language, self.languages), zip(*texts, strict=True), strict=False)
        return list(zip(*(segmenter.encode_batch(side) for segmenter, side in sides), strict=True))

    def _note_alterations(self, source: Source, line: int, row: Row, pieces: Pieces, tokenizer: Tokenizer) -> None:
        for language, text, ids in zip(self.languages, row, pieces, strict=True):
            if tokenizer.decode(ids) != text:
                self.report.change("altered_by_vocabulary", source, line, language)

    def _leak(self, row: Row, held_out: HeldOut) -> Fault | None:
        if row in self._split_off:
            return "held_out", None
        return None if "leak" in self.limits.keep else held_out.fault(self.languages, row)

    def _drop(self, fault: Fault, source: Source, line: int, is_loss: bool = True) -> None:
        reason, side = fault
        self._losses[source][reason if is_loss else "harmless"] += 1
        self.report.drop(reason, self.name, source, line, None if side is None else self.languages[side])

    def _write(self, files: list[TextIO], split: str, rows: list[Pieces], tokenizer: Tokenizer) -> None:
        for side, file in enumerate(files):
            file.write("".join([tokenizer.spell(row[side]) + "\n" for row in rows]))
        self.report.texts[self.name].pieces[split] += sum(map(len, chain.from_iterable(rows)))

    def _count_pieces(self, rows: list[Pieces], tokenizer: Tokenizer) -> None:
        is_byte = set(tokenizer.byte_ids).__contains__
        for language, sentences in zip(self.languages, zip(*rows, strict=True), strict=False):
            ids = list(chain.from_iterable(sentences))
            counts = self.report.languages[language]
            counts.sentences += len(sentences)
            counts.pieces += len(ids)
            counts.longest = max(counts.longest, *map(len, sentences))
            counts.byte_pieces += sum(map(is_byte, ids))
            counts.unknown_pieces += ids.count(tokenizer.unk)

    def _open(self, stack: ExitStack, folder: Path, split: str) -> list[TextIO]:
        """Opens a file for each side, under the name that fairseq gives it when binarised."""
        prefix = f"{split}.{self.name}" if len(self.languages) == 2 else split
        paths = [folder / f"{prefix}.{language}" for language in self.languages]
        return [stack.enter_context(path.open("w", encoding="utf-8", newline="\n")) for path in paths]


def _batches(rows: Rows, bar: tqdm) -> Iterator[Batch]:
    while batch := list(islice(rows, _BATCH_ROWS)):
        yield batch
        bar.update(len(batch))


def _keys(rows: Sequence[Row]) -> list[list[str]]:
    return [list(map(sentence_key, side)) for side in zip(*rows, strict=True)]
