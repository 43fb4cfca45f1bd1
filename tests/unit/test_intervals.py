"""The interval of a difference, on simulated runs."""

from statistics import fmean

import numpy as np
import pytest

from fairseq_cmpt.metrics.counts import Counts, ratio
from fairseq_cmpt.metrics.significance import BLOCKS, Measure, difference, students_t

LINES, TRIALS = BLOCKS, 500


def measure(scores):
    """`Measure.of` for a mean with a line in each block, but quick."""
    return Measure(scores.mean(), len(scores), (scores.mean() - scores) / (len(scores) - 1))


def trials(gain=0.0, seeds=(3, 3), of_seed=0.5, of_setting=1.0, of_run=3.0):
    """Lines differ in how hard they are, in how well each setting suits them, and by each run's luck on them."""
    rng = np.random.default_rng(0)
    for _ in range(TRIALS):
        hardness, sides = rng.normal(30, 15, LINES), []
        for count, lead in zip(seeds, (gain, 0), strict=True):
            usual = hardness + lead + rng.normal(0, of_setting, LINES)
            runs = usual + rng.normal(0, of_seed, (count, 1)) + rng.normal(0, of_run, (count, LINES))
            sides.append(list(map(measure, runs)))
        yield difference(*sides)


def coverage(**noise):
    return fmean(abs(found.gain) <= found.interval for found in trials(**noise))


@pytest.mark.parametrize(
    "noise",
    [{}, {"of_setting": 0, "of_run": 0}, {"of_seed": 0.05, "of_setting": 10}, {"seeds": (1, 3)}],
    ids=["both", "seeds", "sentences", "one seed against three"],
)
def test_with_no_true_difference_the_interval_holds_zero(noise):
    assert 0.92 <= coverage(**noise) <= 0.99


def test_a_difference_of_three_times_the_noise_is_found_in_most_trials():
    noise = (0.5**2 + 3**2 / LINES) ** 0.5  # the spread of one setting's scores
    assert fmean(found.is_clear for found in trials(gain=3 * noise)) > 0.6


def test_sentences_alone_would_often_claim_a_difference_between_two_seeds():
    found = list(trials(seeds=(1, 1)))
    assert fmean(abs(one.gain) <= one.interval for one in found) < 0.7
    assert not any(one.counts_seeds or one.is_clear for one in found)


def test_the_jackknife_of_a_mean_is_its_standard_error():
    scores = np.random.default_rng(0).normal(30, 15, 10 * LINES)
    assert Measure.of(Counts.of_mean(scores[:LINES])).shifts == pytest.approx(measure(scores[:LINES]).shifts, abs=1e-6)
    shifts = Measure.of(Counts(np.stack([scores, np.ones_like(scores)], 1), ratio)).shifts
    assert np.linalg.norm(shifts) == pytest.approx(scores.std() / len(scores) ** 0.5, rel=0.15)


@pytest.mark.parametrize(("freedom", "point"), [(1, 12.706), (2, 4.303), (4, 2.776), (30, 2.042), (199, 1.972)])
def test_students_t_is_the_tables(freedom, point):
    assert students_t(freedom) == pytest.approx(point, abs=1e-3)
