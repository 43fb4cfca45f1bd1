"""The noise under which target-language text is denoised beside translation."""

from collections import Counter

import numpy as np
import pytest

from fairseq_cmpt.tasks.batches.noise import CodeSwitching
from fairseq_cmpt.text.lexicon import Lexicon

ROWS = 4000


@pytest.fixture(scope="module")
def words(tokenizer):
    return [index for index in range(len(tokenizer)) if tokenizer.piece_text(index).isalpha()]


def switched(tokenizer, entries, sentence, padding=0, keys=range(ROWS)):
    noise = CodeSwitching(tokenizer, Lexicon(*map(np.array, zip(*sorted(entries), strict=True))))
    rows = noise(np.array([sentence + [tokenizer.pad] * padding] * len(keys)), np.array(keys, np.uint64)).tolist()
    texts = [[piece for piece in row if piece != tokenizer.pad] for row in rows]
    assert all(row[: len(text)] == text for row, text in zip(rows, texts, strict=True))
    return texts


def test_a_piece_becomes_its_translations_by_their_squared_probabilities(tokenizer, words):
    other, word, last, likely, unlikely, foreign = words[:6]
    entries = [(other, foreign, 1), (word, likely, 2 / 3), (word, unlikely, 1 / 3), (last, foreign, 1)]
    shares = {piece: n / ROWS for (piece,), n in Counter(map(tuple, switched(tokenizer, entries, [word]))).items()}
    assert shares == pytest.approx({likely: 0.72, unlikely: 0.18, word: 0.1}, abs=0.025)


def test_pieces_are_dropped_and_moved_a_little(tokenizer, words):
    sentence, translation = words[:20], words[20:40]
    rows = switched(tokenizer, [(a, b, 1) for a, b in zip(sentence, translation, strict=True)], sentence)
    orders = [[words.index(piece) % 20 for piece in row] for row in rows]
    assert np.mean([len(order) for order in orders]) == pytest.approx(1 + 19 * 0.9, abs=0.1)
    assert max((np.maximum.accumulate(order) - order).max() for order in orders) == 3


def test_numbers_unknown_pieces_and_those_that_translate_as_themselves_stay_whole(tokenizer, words):
    before, after, foreign, shared, unknown = words[:5]
    number = [piece for piece in tokenizer.encode("4817") if tokenizer.piece_text(piece).strip()]
    entries = [(piece, foreign, 1) for piece in {before, after, *number}] + [(shared, shared, 1)]
    # Between digits, any piece may be a decimal point.
    kept = [*number, before, *number, unknown, shared]
    for row in switched(tokenizer, entries, [before, *kept, after], padding=2, keys=range(300)):
        assert row[row.index(kept[0]) :][: len(kept)] == kept


def test_the_noise_follows_from_the_key_whatever_the_batch(tokenizer, words):
    entries = [(a, b, 0.5) for a in words[:9] for b in words[9:11]]
    (alone,), others = (
        switched(tokenizer, entries, words[:9], padding, keys) for padding, keys in ((0, [7]), (5, [6, 7]))
    )
    assert alone == others[1] != others[0]
