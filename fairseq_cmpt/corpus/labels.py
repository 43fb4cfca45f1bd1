"""Gives each piece its word's labels, and stores a data folder's labels."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.formats.conllu import AnnotatedSentence, locate
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.support.ragged import RaggedBuilder
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.segmenters import Piece
from fairseq_cmpt.text.tokenizer import Tokenizer

OBJECTIVES = ("pos", "parent", "synset")
NO_SYNSET = "no_syn"
LABELS_FILE = "labels.json"
NLI = "nli"  # the name of its head, its label set and its files
NO_LABEL, UNSEEN = -1, -2  # no loss reaches either, but an unseen label counts as a miss
MAX_ANNOTATED_WORDS = 1000

LabelSets = dict[str, tuple[str, ...]]


class LabelledPiece(NamedTuple):
    id: int
    pos: str | None = None
    parent: str | None = None  # the symbol of the parent word's middle piece
    synset: str | None = None


def parse_objectives(text: str | None) -> tuple[str, ...]:
    named = set((text or "").lower().replace(",", " ").replace("+", " ").split())
    if named != {"none"} and (unknown := named - set(OBJECTIVES)):
        raise UserError(f"unknown objective {min(unknown)!r}; use any of {','.join(OBJECTIVES)}, or none alone")
    return tuple(objective for objective in OBJECTIVES if objective in named)


def label_pieces(sentence: AnnotatedSentence, tokenizer: Tokenizer) -> list[LabelledPiece]:
    """Returns a sentence's pieces, each with the labels of its word.

    A piece belongs to the first word that it shares most characters with. One that shares none, such as a bare space,
    belongs to the next word.
    """
    rules, words = tokenizer.normalization, sentence.words
    text = normalize(sentence.text, rules)
    forms = [w._replace(form=normalize(w.form, rules), token=w.token and normalize(w.token, rules)) for w in words]
    pieces = tokenizer.encode_with_offsets(text)
    # Normalising can join two words' characters into one.
    if (spans := locate(text, forms)) is None:
        return [LabelledPiece(piece.id) for piece in pieces]

    owners, touching = list[int | None](), [list[int]() for _ in words]
    for place, piece in enumerate(pieces):
        shared = _shared_characters(piece, spans)
        following = bisect_left(spans, (piece.start,))
        owners.append(max(shared, key=shared.__getitem__, default=following if following < len(spans) else None))
        for word in shared:
            touching[word].append(place)
    middles = [_middle_piece(word, places, pieces, owners) for word, places in enumerate(touching)]
    parents = [None if word.parent is None else middles[word.parent] for word in words]
    symbols = [None if parent is None else tokenizer.symbols[parent] for parent in parents]
    return [
        LabelledPiece(piece.id)
        if owner is None
        else LabelledPiece(piece.id, words[owner].pos, symbols[owner], words[owner].synset or NO_SYNSET)
        for piece, owner in zip(pieces, owners, strict=True)
    ]


def _middle_piece(word: int, touching: list[int], pieces: Sequence[Piece], owners: Sequence[int | None]) -> int | None:
    """The id of the middle one of the word's pieces. A word that owns no piece gets the one that it lies within."""
    own = [place for place in touching if owners[place] == word] or touching
    return pieces[own[len(own) // 2]].id if own else None


def _shared_characters(piece: Piece, spans: Sequence[tuple[int, int]]) -> dict[int, int]:
    """For each word that overlaps the piece, the number of characters that they share. `spans` are in order."""
    # All but the last byte piece of a character have an empty span at its start.
    end = max(piece.end, piece.start + 1)
    words = range(bisect_right(spans, piece.start, key=itemgetter(1)), bisect_left(spans, (end,)))
    shared = {word: min(end, spans[word][1]) - max(piece.start, spans[word][0]) for word in words}
    return {word: count for word, count in shared.items() if count > 0}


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
    """Writes a data folder's labels. The training split defines the label sets, so it must be written first."""

    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        self.folder, self.tokenizer = folder, tokenizer
        self.numbers: dict[str, dict[str, int]] = {objective: {} for objective in OBJECTIVES}

    def write_sentences(
        self, split: str, language: str, files: Iterable[Iterable[AnnotatedSentence]]
    ) -> dict[str, Any]:
        """Writes `{split}.{language}.tags`: for each piece its id, and then its label for each objective."""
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
    """Yields each sentence, and whether its file has synsets. Only then is a word without one labelled `no_syn`."""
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
