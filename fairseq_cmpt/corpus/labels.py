"""Binarises annotated sentences, and numbers their labels."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fairseq_cmpt.annotation.alignment import NO_SYNSET, OBJECTIVES, label_pieces
from fairseq_cmpt.annotation.words import AnnotatedSentence
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.progress import progress_bar
from fairseq_cmpt.support.ragged import RaggedBuilder
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.tokenizer import Tokenizer

LABELS_FILE = "labels.json"
NLI = "nli"  # the name of its head, its label set and its files
NO_LABEL, UNSEEN = -1, -2  # no loss reaches either, but an unseen label counts as a miss
MAX_ANNOTATED_WORDS = 1000

LabelSets = dict[str, tuple[str, ...]]


def read_label_sets(folder: Path) -> LabelSets:
    path = folder / LABELS_FILE
    return {name: tuple(labels) for name, labels in read_json(path).items()} if path.exists() else {}


def label_sets(folder: Path, names: Sequence[str], remedy: str = "prepare it with CoNLL-U that has them") -> LabelSets:
    stored = read_label_sets(folder)
    for name in names:
        if name not in stored:
            raise UserError(f"{folder} has no {name} labels; {remedy}")
    return {name: stored[name] for name in names}


def room_for_text(tokenizer: Tokenizer, max_length: int) -> int:
    """The pieces that both sentences of an NLI pair may have together."""
    return max_length - tokenizer.source_frame().size - tokenizer.second_frame().size


class LabelWriter:
    """Training text gives the label sets, so it must be written first."""

    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        self.folder, self.tokenizer = folder, tokenizer
        self.numbers: dict[str, dict[str, int]] = {objective: {} for objective in OBJECTIVES}

    def write_sentences(
        self, split: str, language: str, files: Iterable[Iterable[AnnotatedSentence]]
    ) -> dict[str, Any]:
        """Leaves `{split}.{language}.tags`: for each piece its id, then its label for each objective."""
        rows, counts = RaggedBuilder(1 + len(OBJECTIVES)), Counter[str]()
        with progress_bar(f"labelling {split}.{language}", None, "sentences") as bar:
            for sentence, has_synsets in _with_synset_flags(files):
                bar.update()
                if len(sentence.words) > MAX_ANNOTATED_WORDS:
                    counts["too_long"] += 1
                    continue
                pieces = label_pieces(sentence, self.tokenizer)
                if not has_synsets:
                    pieces = [piece._replace(synset=None) for piece in pieces]
                rows.append([[index, *self._number(split, labels, counts)] for index, *labels in pieces])
                counts["pieces"] += len(pieces)
        if rows:
            rows.save(self.folder / f"{split}.{language}.tags")
        return {"sentences": len(rows), **counts}

    def finish(self) -> None:
        if label_sets := {name: list(numbers) for name, numbers in self.numbers.items() if numbers}:
            write_json(self.folder / LABELS_FILE, label_sets)

    def _number(self, split: str, labels: Sequence[Any], counts: Counter[str]) -> Iterator[int]:
        for objective, label in zip(OBJECTIVES, labels, strict=True):
            known = self.numbers[objective]
            if label is None:
                yield NO_LABEL
            elif split == "train" or label in known:
                yield known.setdefault(label, len(known))
            else:
                counts[f"unseen_{objective}"] += 1
                yield UNSEEN


def _with_synset_flags(files: Iterable[Iterable[AnnotatedSentence]]) -> Iterator[tuple[AnnotatedSentence, bool]]:
    """A word without a synset is `no_syn` only in a file that has synsets, so sentences wait for its first one."""
    for file in files:
        waiting: list[AnnotatedSentence] = []
        has_synsets = False
        for sentence in file:
            waiting.append(sentence)
            has_synsets = has_synsets or any(word.synset not in (None, NO_SYNSET) for word in sentence.words)
            if has_synsets:
                yield from ((ready, True) for ready in waiting)
                waiting.clear()
        yield from ((sentence, False) for sentence in waiting)
