import random
import unicodedata

import numpy as np
import pytest
import sacrebleu
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu.metrics.lib_ter import translation_edit_rate
from sacrebleu.significance import PairedTest

from fairseq_cmpt.metrics import blocks
from fairseq_cmpt.metrics import significance as bootstrap
from fairseq_cmpt.metrics.edit_rate import count_edits
from fairseq_cmpt.metrics.nearest import retrieval_accuracy
from fairseq_cmpt.metrics.segmentation import Segmentation
from fairseq_cmpt.metrics.translation import count, count_all, score_in_full, score_translations
from helpers import lines_of

WORDS = {
    "zh": [*"我们今天去学校，。", "USB"],
    "bo": ["ང་", "ཚོས་", "བོད་", "ཡིག་", "ཡིན།", " "],
    "ug": ["مەن ", "بۈگۈن، ", "ھاۋا ", "ياخشى؟ "],
    "en": ["the ", "cat, ", "sat ", "on ", "mats. "],
}


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CHARACTERS", 900)


def paired_bootstrap(hypotheses, baseline, references, language):
    metrics = ["bleu", "chrf"]
    counts = (count_all(metrics, lines, [references], language, by_line=metrics) for lines in (hypotheses, baseline))
    return bootstrap.paired_bootstrap(*counts)


def noisy_copies(language, seed, noise=0.25):
    rng, words = random.Random(seed), WORDS[language]
    references = [rng.choices(words, k=rng.randrange(1, 25)) for _ in range(60)]
    hypotheses = [[rng.choice([*words, ""]) if rng.random() < noise else w for w in line] for line in references]
    hypotheses[0], hypotheses[1], references[1] = [], [], []
    return ["".join(line) for line in hypotheses], ["".join(line) for line in references]


@pytest.mark.parametrize(
    ("hypothesis", "reference", "language", "bleu", "chrf"),
    [
        ("bleu_hyp.zh", "bleu_ref.zh", "zh", 76.2, 65.9),
        ("bleu_hyp.bo", "bleu_ref.bo", "bo", 62.5, 80.0),
        ("bleu_unrelated.bo", "bleu_ref.bo", "bo", 2.3, 20.7),
        ("bleu_ref.bo", "bleu_ref.bo", "bo", 100, 100),
        # Scores cannot see a lost U+202F, which is why round trips are tested.
        ("bleu_hyp_nnbsp_lost.mn", "bleu_ref.mn", "mn", 100, 100),
    ],
)
def test_golden_scores(hypothesis, reference, language, bleu, chrf):
    scores = score_translations(lines_of(hypothesis), lines_of(reference), language)
    assert (scores["bleu"], scores["chrf"]) == pytest.approx((bleu, chrf), abs=0.05)


def test_nfkc_would_spoil_a_perfect_translation():
    scores = score_translations(lines_of("bleu_nfkc_hyp.zh"), lines_of("bleu_nfkc_ref.zh"), "zh")
    assert scores["bleu"] == pytest.approx(43.4, abs=0.05)


@pytest.mark.parametrize(("language", "tokenizer"), [("zh", "zh"), ("en", "13a"), ("ug", "intl")])
def test_bleu_and_chrf_are_sacrebleus(language, tokenizer):
    hypotheses, references = noisy_copies(language, seed=0)
    scores = score_translations(hypotheses, references, language)
    assert scores["bleu"] == sacrebleu.corpus_bleu(hypotheses, [references], tokenize=tokenizer).score
    assert scores["chrf"] == sacrebleu.corpus_chrf(hypotheses, [references]).score
    assert f"tok:{tokenizer}" in scores["signature"]


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize(("language", "tokenizer"), [("zh", "zh"), ("en", "13a")])
def test_scores_of_files_and_lines_are_sacrebleus_with_any_number_of_references(language, tokenizer, number):
    hypotheses, first = (lines[:15] for lines in noisy_copies(language, seed=0))
    references = [first, noisy_copies(language, seed=0, noise=0.4)[0][:15]][:number]
    chinese = dict.fromkeys(("normalized", "asian_support"), language == "zh")
    theirs = {"bleu": {"tokenize": tokenizer}, "chrf": {}, "chrf++": {"word_order": 2}, "ter": chinese}
    for metric, options in theirs.items():
        counts, name = count(metric, hypotheses, references, language), metric.rstrip("+")
        assert counts.score() == getattr(sacrebleu, f"corpus_{name}")(hypotheses, references, **options).score
        of_line = getattr(sacrebleu, f"sentence_{name}")
        rows = zip(hypotheses, *references, strict=True)
        assert counts.by_line() == [of_line(line, wanted, **options).score for line, *wanted in rows]
        assert f"nrefs:{number}" in counts.signature


@pytest.mark.parametrize(
    ("language", "hypothesis", "reference"), [("bo", "ང་ཚོས་ཡིན།", "ང་ཚོ་ཡིན།"), ("th", "กขคง", "กขคจ")]
)
def test_ter_counts_syllables_or_characters_where_there_are_no_spaces(language, hypothesis, reference):
    assert count("ter", [hypothesis], [[reference]], language).score() == 25


@pytest.mark.parametrize(("seed", "number"), [(0, 1), (1, 1), (2, 2)])
@pytest.mark.parametrize("language", WORDS)
def test_table_2_equals_pycocoevalcap(language, seed, number):
    hypotheses, first = noisy_copies(language, seed)
    references = [first, [line[len(line) // 3 :] for line in first]][:number]
    written, *wanted = (map(" ".join, Segmentation.of(language).words(lines)) for lines in (hypotheses, *references))
    coco = [dict(enumerate(map(list, zip(*sides, strict=True)))) for sides in (wanted, [written])]
    expected = [*Bleu(4).compute_score(*coco, verbose=0)[0], *(m.compute_score(*coco)[0] for m in (Rouge(), Cider()))]
    names = ["bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "cider"]
    assert [count(name, hypotheses, references, language).score() for name in names] == pytest.approx(
        expected, abs=1e-8
    )


def test_meteor_has_english_stems_but_no_synonyms():
    # Two of three words match, in one chunk: 2/3, less the penalty 0.5 * (1/2)^3.
    scores = score_in_full(["cats sat large"], ["cat sat big"], "en")
    assert scores["meteor"] == pytest.approx(2 / 3 * (1 - 0.5 / 8))
    assert "nltk" in scores["signature"]
    assert score_in_full(["cats"], ["cat"], "de")["meteor"] == 0


def test_wrong_script_spares_lines_whose_reference_has_none_of_it():
    assert score_translations(["ཀ", "USB", "甲", ""], ["甲", "USB", "甲", "甲"], "zh")["wrong_script"] == 25


def test_bootstrap_tells_a_real_difference_from_none():
    good, references = noisy_copies("zh", seed=0, noise=0.1)
    bad, _ = noisy_copies("zh", seed=0, noise=0.5)
    result = paired_bootstrap(good, bad, references, "zh")["chrf"]
    assert result["score"] == score_translations(good, references, "zh")["chrf"]
    assert result["score"] - result["baseline"] > result["interval"] > 0
    assert result["p_value"] < 0.01
    assert paired_bootstrap(good, good, references, "zh")["bleu"]["p_value"] == 1


def test_bootstrap_draws_as_sacrebleu_does(monkeypatch):
    monkeypatch.setattr(bootstrap, "_HELD_DRAWS", 20_000)
    monkeypatch.setattr(bootstrap, "_LINES_AT_ONCE", 16)
    ours, references = (lines[:59] for lines in noisy_copies("en", seed=0))
    baseline = noisy_copies("en", seed=0, noise=0.26)[0][:59]
    found = paired_bootstrap(ours, baseline, references, "en")["chrf"]
    test = PairedTest([("baseline", baseline), ("ours", ours)], {"": sacrebleu.CHRF()}, [references], test_type="bs")
    theirs, wanted = test()[1]["chrF2"]
    assert list(found.values()) == pytest.approx(
        [wanted.score, wanted.ci, theirs.score, theirs.ci, wanted.p_value], 1e-4
    )
    assert 0.01 < found["p_value"] < 1


def test_ter_finds_sacrebleus_edits_outside_its_band_and_past_its_limit_of_shifts():
    rng = random.Random(0)
    for _ in range(40):
        letters = "abcdefghijklmnopqrstuvwxyz"[: rng.choice([3, 9, 26])]
        reference = "".join(rng.choices(letters, k=rng.choice([1, 6, 12, 20, 36 if len(letters) > 3 else 9])))
        cut, junk = rng.randrange(len(reference)), "".join(rng.choices("XYZa", k=rng.choice([0, 2, 60])))
        pair = [rng.choice([junk + reference, reference[cut:] + junk + reference[:cut], junk]), reference]
        rng.shuffle(pair)
        assert count_edits(*pair) == translation_edit_rate(*map(list, pair))[0], pair
    pair = ["".join(rng.choices("ab", k=32)) for _ in range(2)]
    assert count_edits(*pair) == translation_edit_rate(*map(list, pair))[0]


@pytest.mark.parametrize("language", ["zh", "en"])
def test_words_are_sacrebleus(language):
    rng, segmentation = random.Random(0), Segmentation.of(language)
    pieces = [*"..,,--  15a'&;é\t\u00a0\u3000\u2003我。—𠀀", "&amp;", "&lt;", "<skipped>"]
    lines = ["".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(3000)]
    tokenize = segmentation.bleu().tokenizer
    assert segmentation.words(lines) == [tokenize(line.rstrip()).split() for line in lines]


def test_retrieval_counts_an_identical_sentence():
    candidates = np.eye(4)
    assert retrieval_accuracy(candidates[[0, 2, 2, 0]], candidates, ["a", "b", "b", "c"]) == 75


def test_two_unicode_forms_of_one_text_score_as_equal():
    composed = "Le café est fermé cet été à Orléans"
    scores = score_in_full([unicodedata.normalize("NFD", composed)], [composed], "fr")
    assert (scores["chrf"], scores["bleu"], scores["ter"]) == pytest.approx((100, 100, 0))
    assert "unicode:nfc" in scores["signature"]
