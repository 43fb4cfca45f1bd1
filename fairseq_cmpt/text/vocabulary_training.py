"""Learns a lossless SentencePiece model in which every language has its say."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import sqrt

from sentencepiece import SentencePieceTrainer

from fairseq_cmpt.support.errors import UserError

MIN_VOCABULARY_SIZE = 320
_FIXED_PIECES = 256 + 4  # the bytes, and the specials
_ALPHABET_COVERAGE = 0.9995
_MAX_ALPHABET_SHARE = 0.6
_MAX_REPEATS = 4
_CHARACTERS_PER_PIECE = 200  # of a language. More finds the same pieces, and a script without spaces is slow to learn.
# The trainer silently skips lines of over 4,192 bytes.
_CHUNK_CHARACTERS = 1000


def train_sentencepiece(samples: Mapping[str, Sequence[str]], size: int, kind: str = "unigram") -> bytes:
    """A model of at most `size` pieces, from sample sentences by language. Little text gives fewer."""
    if size < MIN_VOCABULARY_SIZE:
        raise UserError(f"--vocab-size {size} leaves no room beside the 256 bytes; use {MIN_VOCABULARY_SIZE} or more")
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=_balanced_text(samples, size),
        model_writer=model,
        model_type=kind,
        vocab_size=size - 1,  # fairseq adds <pad>
        hard_vocab_limit=False,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        byte_fallback=True,
        character_coverage=1.0,
        split_digits=True,
        minloglevel=2,
    )
    return model.getvalue()


def _balanced_text(samples: Mapping[str, Sequence[str]], size: int) -> Iterator[str]:
    counts = [Counter("".join(sentences)) for sentences in samples.values()]
    alphabet = _alphabet(counts, int((size - _FIXED_PIECES) * _MAX_ALPHABET_SHARE))
    # The trainer never sees the other characters, so they fall back to bytes.
    to_breaks = {ord(character): "\n" for count in counts for character in count if character not in alphabet}
    steps = [max(count.total() // (_CHARACTERS_PER_PIECE * size), 1) for count in counts]
    thinned = [sentences[::step] for sentences, step in zip(samples.values(), steps, strict=True)]
    largest = max(map(len, thinned))
    yield from sorted(alphabet - {" "}) if max(steps) > 1 else ()  # which the thinned text may lack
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
