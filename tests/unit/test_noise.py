from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.batches.noise import SpanNoise
from fairseq_cmpt.tasks.batches.sampling import hash_keys, sampling_rates
from helpers import BOS, EOS, PAD

MASK = 99
TOKENIZER = SimpleNamespace(mask=MASK, pad=PAD, is_text=lambda ids: ids >= 4)
TOKENS = np.tile([BOS, *range(10, 40), EOS, PAD, PAD], (5000, 1))
KEYS = hash_keys(np.arange(5000))


def runs(masked):
    return [len(list(run)) for row in masked for is_masked, run in groupby(row) if is_masked]


@pytest.mark.parametrize(("rate", "max_span"), [(0.15, 3), (0.3, 5), (0.15, 1)])
def test_rate_and_span_lengths(rate, max_span):
    noisy, hidden = SpanNoise(TOKENIZER, rate, max_span)(TOKENS, KEYS)
    masked = noisy == MASK
    assert masked[:, 1:31].mean() == pytest.approx(rate, abs=0.005)
    assert masked[:, 1:31].mean(axis=0) == pytest.approx(np.full(30, rate), abs=0.025)
    assert set(runs(masked)) == set(range(1, max_span + 1))
    assert not masked[:, [0, 31, 32, 33]].any()
    assert (np.where(masked, hidden, noisy) == TOKENS).all()
    assert (hidden[~masked] == PAD).all()


def test_noise_depends_on_the_key_alone():
    noise = SpanNoise(TOKENIZER)
    in_batch, _ = noise(TOKENS, KEYS)
    alone, _ = noise(TOKENS[:20, :32], KEYS[100:120])
    assert (alone == in_batch[100:120, :32]).all()
    assert len(np.unique(in_batch, axis=0)) > 3000


def test_infilling_leaves_one_mask_a_span_and_deletion_none():
    masked, infilled, deleted = (
        SpanNoise(TOKENIZER, kind=kind)(TOKENS[:50], KEYS[:50])[0] for kind in ("mask", "infill", "delete")
    )
    for in_place, shorter, shortest in zip(masked, infilled, deleted, strict=True):
        assert np.trim_zeros(shorter - PAD, "b").tolist() == [i - PAD for i, _ in groupby(in_place) if i != PAD]
        assert np.trim_zeros(shortest - PAD, "b").tolist() == [i - PAD for i in in_place if i not in (MASK, PAD)]


def test_an_impossible_rate_is_refused():
    with pytest.raises(UserError, match=r"--mask-rate 0\.9"):
        SpanNoise(TOKENIZER, rate=0.9)


def test_temperature_evens_out_groups():
    assert sampling_rates([900, 100], "ab", temperature=1) == pytest.approx([1, 1])
    # Shares of 30 : 10 in an epoch of 1,000; the two texts of group a count as one.
    assert sampling_rates([600, 300, 100], "aab", temperature=2) == pytest.approx([750 / 900, 750 / 900, 2.5])
