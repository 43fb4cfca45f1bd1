"""Learns a lossless SentencePiece model that is balanced among the languages."""

import io
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations
from math import ceil, log, sqrt
from typing import Any

import regex
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.words import SPACED_WORD

MIN_VOCABULARY_SIZE = 320
_FIXED_PIECES = 256 + 4  # the bytes, and the specials
_ALPHABET_COVERAGE = 0.9995
_MAX_ALPHABET_SHARE = 0.6
_MAX_SYLLABLE_SHARE = 1 / 3
_CANDIDATES_PER_PIECE, _PRUNING_STEP = 1.5, 0.1
_MAX_REPEATS = 4
_LEAST_USES = _MAX_REPEATS + 1  # so that a repeated line makes no piece by itself
_UNUSED_COUNT = 0.5
_MOST_SYLLABLES = 3
_UNSPACED_LETTERS = (f"(?:{tibetan.LETTER}|{tibetan.TSHEG})", "[\u4e00-\u9fff]")
_SPACED_WORD = regex.compile(SPACED_WORD, regex.VERSION1)
_UNSPACED_WORD = re.compile(f"(?:{'|'.join(_UNSPACED_LETTERS)})+")
_GAPS_PER_LETTER = 0.05  # above this, the text is taken to be split into words
_CHARACTERS_PER_PIECE = 200  # text to learn from, per language and piece; more is slower, and finds the same pieces
# The trainer silently skips lines of over 4,192 bytes.
_CHUNK_CHARACTERS = 1000


def train_sentencepiece(samples: Mapping[str, Sequence[str]], size: int, kind: str = "unigram") -> bytes:
    """A model of at most `size` pieces, from sample sentences by language. Little text gives fewer.

    A unigram model takes its pieces from BPE too. SentencePiece's own choice lacks common words, and spells Tibetan
    in letters.
    """
    if size < MIN_VOCABULARY_SIZE:
        raise UserError(f"--vocab-size {size} leaves no room beside the 256 bytes; use {MIN_VOCABULARY_SIZE} or more")
    lines = list(_balanced_text(samples, size))
    if kind == "bpe":
        return _bpe_model(lines, size).SerializeToString()
    text = "\n".join(lines)
    code = tibetan.SyllableCode(text, int((size - _FIXED_PIECES) * _MAX_SYLLABLE_SHARE))
    model = _bpe_model(map(code.packed, lines), int(size * _CANDIDATES_PER_PIECE))
    learnt = [code.unpacked(entry.piece) for entry in model.pieces if entry.type == entry.NORMAL]
    return _pruned(model, _wordlike(learnt, text) | set("".join(learnt)), lines, size - _FIXED_PIECES)


def with_whole_words(model: bytes, entries: Iterable[Sequence[str]], sentences: Iterable[str]) -> bytes:
    """Adds a piece for each word of a dictionary, since a network learns one piece far sooner than a run of them.

    The model at most doubles, and the shortest entries come first. In a script without spaces, a word that the
    training `sentences` have gets none, as it would be found across the ends of their words too.
    """
    scores = {entry.piece: entry.score for entry in ModelProto.FromString(model).pieces if entry.type == entry.NORMAL}
    ordered = sorted(scores.values())
    # A space marks where the first kind begins. The second must outscore the common syllables that spell it.
    rare, commonest, added = ordered[len(ordered) // 10], ordered[-1], dict[str, float]()
    for entry in sorted(entries, key=lambda one: len("".join(one))):
        for word in (word for word in " ".join(entry).split() if scores.keys() >= {*word}):
            if _SPACED_WORD.fullmatch(word):
                added[f"▁{word}"] = rare
            elif _UNSPACED_WORD.fullmatch(word):
                added[word] = commonest
    added = {piece: score for piece, score in added.items() if piece not in scores}
    if unspaced := {piece for piece in added if not piece.startswith("▁")}:
        segmenter = SentencePieceProcessor(model_proto=_with_pieces(model, added.items()))
        used_ids = set(chain.from_iterable(segmenter.encode(list(sentences))))
        for piece in unspaced.intersection(map(segmenter.id_to_piece, used_ids)):
            del added[piece]
    return _with_pieces(model, [*added.items()][: len(scores)])


def _with_pieces(model: bytes, pieces: Iterable[tuple[str, float]]) -> bytes:
    grown = ModelProto.FromString(model)
    for piece, score in pieces:
        grown.pieces.add(piece=piece, score=score)
    grown.trainer_spec.vocab_size = len(grown.pieces)
    return grown.SerializeToString()


def _bpe_model(lines: Iterable[str], size: int) -> Any:
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type="bpe",
        vocab_size=size - 1,  # fairseq adds <pad>
        hard_vocab_limit=False,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        byte_fallback=True,
        character_coverage=1.0,
        split_digits=True,
        minloglevel=2,
    )
    return ModelProto.FromString(model.getvalue())


def _wordlike(pieces: Iterable[str], text: str) -> set[str]:
    """Drops pieces that are whole phrases, and a leading space that would only duplicate a piece at a line's start."""
    kept = {piece for piece in pieces if len(tibetan.SYLLABLE.findall(piece)) <= _MOST_SYLLABLES}
    for letter in _UNSPACED_LETTERS:
        if len(re.findall(f"{letter} (?={letter})", text)) < _GAPS_PER_LETTER * len(re.findall(letter, text)):
            kept = {re.sub(f"^▁(?={letter})", "", piece) for piece in kept}
    return kept


def _pruned(template: Any, candidates: set[str], lines: list[str], room: int) -> bytes:
    """A unigram model with every character, and the longer pieces that the lines use most."""

    def recounted(uses: Mapping[str, int], without: Container[str] = ()) -> dict[str, int]:
        kept = {piece: count for piece, count in uses.items() if piece not in without}
        segmenter = SentencePieceProcessor(model_proto=_unigram_model(template, kept))
        counts = Counter(chain.from_iterable(segmenter.encode(lines)))
        return {piece: counts[segmenter.piece_to_id(piece)] for piece in kept}

    uses = recounted(dict.fromkeys(candidates, 0))
    # The parts of a rare piece take over its uses, so they are judged only after it has gone.
    while rare := {piece for piece, count in uses.items() if len(piece) > 1 and 0 < count < _LEAST_USES}:
        uses = recounted(uses, rare - parts_of(rare))
    parts = parts_of(piece for piece, count in uses.items() if count)  # subword sampling may use these
    uses = {piece: count for piece, count in uses.items() if count or piece in parts or len(piece) == 1}
    while (surplus := len(uses) - room) > 0:
        least_used = sorted((count, piece) for piece, count in uses.items() if len(piece) > 1)
        uses = recounted(uses, {piece for _, piece in least_used[: min(surplus, ceil(room * _PRUNING_STEP))]})
    return _unigram_model(template, uses)


def parts_of(pieces: Iterable[str]) -> set[str]:
    """Returns every proper substring of the pieces."""
    return {
        piece[start:end]
        for piece in pieces
        for start, end in combinations(range(len(piece) + 1), 2)
        if end - start < len(piece)
    }


def _unigram_model(template: Any, uses: Mapping[str, int]) -> bytes:
    model = ModelProto(trainer_spec=template.trainer_spec, normalizer_spec=template.normalizer_spec)
    model.pieces.extend(entry for entry in template.pieces if entry.type != entry.NORMAL)
    total = sum(uses.values()) + _UNUSED_COUNT * len(uses)
    for piece in sorted(uses, key=lambda piece: (-uses[piece], piece)):
        model.pieces.add(piece=piece, score=log((uses[piece] + _UNUSED_COUNT) / total))
    model.trainer_spec.model_type, model.trainer_spec.vocab_size = TrainerSpec.UNIGRAM, len(model.pieces)
    return model.SerializeToString()


def _balanced_text(samples: Mapping[str, Sequence[str]], size: int) -> Iterator[str]:
    counts = [Counter("".join(sentences)) for sentences in samples.values()]
    alphabet = _alphabet(counts, int((size - _FIXED_PIECES) * _MAX_ALPHABET_SHARE))
    # The trainer never sees the other characters, so they fall back to bytes.
    to_breaks = {ord(character): "\n" for count in counts for character in count if character not in alphabet}
    steps = [max(count.total() // (_CHARACTERS_PER_PIECE * size), 1) for count in counts]
    thinned = [sentences[::step] for sentences, step in zip(samples.values(), steps, strict=True)]
    largest = max(map(len, thinned))
    yield from sorted(alphabet - {" "}) if max(steps) > 1 else ()  # the sampled text may lack some of these
    for sentences in thinned:
        repeats = min(round(sqrt(largest / max(len(sentences), 1))), _MAX_REPEATS)
        for text in "\n".join(sentences).translate(to_breaks).split("\n"):
            for start in range(0, len(text), _CHUNK_CHARACTERS):
                yield from [text[start : start + _CHUNK_CHARACTERS]] * repeats


def _alphabet(counts: list[Counter[str]], size: int) -> set[str]:
    """The characters that get a piece. Each is judged within its language, so a rare script keeps its letters."""
    shares: dict[str, float] = {}
    for count in counts:
        covered, total = 0, count.total()
        for character, occurrences in count.most_common():
            if covered >= _ALPHABET_COVERAGE * total:
                break
            shares[character] = max(shares.get(character, 0), occurrences / total)
            covered += occurrences
    # The trainer skips a line with U+2585, and strips a CR from its end.
    usable = [character for character in shares if character not in "\u2585\r\n"]
    return {" ", *sorted(usable, key=shares.__getitem__, reverse=True)[:size]}
