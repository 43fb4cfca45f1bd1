import csv
import random
from dataclasses import replace
from itertools import chain
from statistics import correlation, fmean
from types import SimpleNamespace

import pytest
from sacrebleu.metrics import CHRF

from fairseq_cmpt.runs.choosing import tuned_on_valid
from fairseq_cmpt.runs.estimating import fitted_estimator, shareable_lexicon
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.indexed import Sentences
from fairseq_cmpt.text.lexicon import learn_lexicon
from fairseq_cmpt.text.results import UNSURE, Doubt, Handling, Result, Searched, Severity
from fairseq_cmpt.translation.estimates import Judge, judged
from fairseq_cmpt.translation.fairseq_engine import ensemble_card
from fairseq_cmpt.translation.folders import translate_folder
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.search import Candidate, SearchOptions
from fairseq_cmpt.translation.translator import Translator
from fairseq_cmpt.translation.user_pairs import handling_with
from scripted import kinds, result_of, scripted

RIGHT, WRONG = ["Delete", "the", "network", "settings"], ["USB", "May", "Wrong", "Cancel"]


class Guessing:
    """The more words it gets wrong, the less sure it is. Yet it is never as sure as the constant threshold asks."""

    batch_hypotheses, seed, score = 160, None, None

    def __init__(self, tokenizer):
        self.tokenizer = tokenizer

    def search(self, batches, options):
        return [[self.guess(source, options.length_power)] for batch in batches for source in batch.sources]

    def guess(self, source, penalty):
        rng = random.Random(str(source))
        wrong = rng.sample(range(4), rng.randrange(5))
        ids = self.tokenizer.encode(" ".join((WRONG if place in wrong else RIGHT)[place] for place in range(4)))
        mean = -0.6 - 0.2 * len(wrong) - rng.random() / 10
        return Candidate(ids, mean * (len(ids) + 1) ** (1 - penalty))


class Valid:
    def __init__(self, lines):
        self.lines = lines

    def has(self, split, direction):
        return split == "valid"

    def held_out_text(self, split, direction):
        assert split == "valid"
        return sources(self.lines, seed=1), [" ".join(RIGHT)] * self.lines


def sources(count, seed=2, length=5):
    rng = random.Random(seed)
    return ["".join(rng.sample("删除文件网络设置密码错误打开全部" * 9, length)) for _ in range(count)]


def fitted(lines):
    card = scripted({}).card
    engine = Guessing(card.tokenizer)
    return Translator(tuned_on_valid(card, engine, Valid(lines), [("zh", "en")]), engine)


@pytest.fixture(scope="module")
def translator():
    return fitted(150)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_estimate_foretells_chrf_on_new_lines(translator):
    results = translator.results(sources(200), "en")
    estimates = [one.estimate for one in results]
    truth = [CHRF().sentence_score(one.text, [" ".join(RIGHT)]).score for one in results]
    assert correlation(estimates, truth) > 0.9
    assert fmean(estimates) == pytest.approx(fmean(truth), abs=3)
    assert 0.15 < fmean(UNSURE in one.doubts for one in results) < 0.45
    (_, top_level, best), *_, (share, _, mean) = translator.card.estimators["en"].best_lines
    assert (share, best) == (1, 100) and top_level > 80 and mean == pytest.approx(fmean(truth), abs=8)


def test_a_paragraph_is_judged_by_its_sentences(translator):
    def mean(lines):
        return fmean(one.estimate for one in translator.results(lines, "en"))

    paragraphs = [[line + "。" for line in sources(8, seed)] for seed in range(9)]
    assert mean(list(map("".join, paragraphs))) == pytest.approx(mean(list(chain(*paragraphs))), abs=8)


def test_a_confident_translation_of_unknown_words_gets_a_low_estimate():
    """The search is as sure of every line, so only the lexicon can tell. Piece 100 + n translates piece n."""
    rng, lexicon = random.Random(0), {str(100 + piece): f"{piece} 90" for piece in range(10, 20)}

    def decode(ids):
        return "".join(chr(0x4E00 + index) for index in ids)

    def line(unknown):
        meaning = rng.sample(range(10, 20), 6)
        source = [piece + 10 * (place < unknown) for place, piece in enumerate(meaning)]
        written = [piece + 100 for piece in meaning]
        result = Result(decode(written), -0.2, mean=-0.2, searched=(Searched(source, written, decode(written), -0.2),))
        return result, decode(piece + 100 for piece in source)

    results, references = zip(*(line(rng.randrange(4)) for _ in range(100)), strict=True)
    judge = Judge(fitted_estimator(results, references, "zh", lexicon, decode), decode)
    known, unknown = (judged(line(count)[0], judge, None) for count in (0, 6))
    assert known.estimate > 75 and not known.doubts
    assert unknown.estimate < 35 and unknown.doubts == (UNSURE,)


def test_the_lexicon_holds_nothing_that_only_one_sentence_has():
    """Even if that sentence comes many times, or with several translations."""
    pairs = [([1, 10 + line], [101, 110 + line]) for line in range(3)]
    pairs += [([7, 8, 9], [107, 108, 109])] * 5 + [([7, 8, 9], [107, 108, 120 + line]) for line in range(5)]
    sides = [Sentences(side) for side in zip(*pairs, strict=True)]
    reverse = learn_lexicon(*sides[::-1], pieces=200, most_links=10**6)
    data = SimpleNamespace(has=lambda *_: True, parallel=lambda *_: sides, lexicon={("en", "zh"): reverse}.get)
    assert {107, 108, 109} < set(reverse.sources)
    assert {target: row.split()[::2] for target, row in shareable_lexicon(data, [("zh", "en")]).items()} == {
        "101": ["1"]
    }


def test_a_small_valid_set_leaves_the_constant_threshold():
    result = result_of(small := fitted(49), "删除文件", "en")
    assert (result.estimate, kinds(result)) == (None, ["unsure"])
    with pytest.raises(UserError, match="no estimate of its chrF into en"):
        handling_with(small, "en", review_below=40)


def test_what_the_model_did_not_write(translator):
    assert result_of(translator, "删除文件", "en", memory={"删除文件": "Delete"}).estimate is None
    assert result_of(translator, "Привет", "en").estimate == 0
    untrained = Translator(replace(translator.card, directions=(("bo", "en"),)), translator.engine)
    assert result_of(untrained, "删除文件", "en", source="zh").estimate is None


def test_the_user_sets_a_level(translator):
    results = translator.results(sources(40), "en", handling=handling_with(translator, "en", review_below=70))
    assert {(one.estimate < 70, UNSURE in one.doubts) for one in results} == {(True, True), (False, False)}


@pytest.mark.parametrize(
    "limits",
    [{"review_below": 101}, {"review_share": 20}, {"review_share": 0}, {"review_below": 9, "review_share": 0.1}],
)
def test_a_limit_that_makes_no_sense_is_refused(translator, limits):
    with pytest.raises(UserError, match="--review-share"):
        handling_with(translator, "en", **limits)


@pytest.mark.parametrize(("share", "lines"), [(0.1, [1, 10]), (0.5, [1, 2, 3, 4, 5, 10])])
def test_a_share_lists_the_worst_lines_and_every_other_doubt(tmp_path, share, lines):
    doubts = {1: (UNSURE,), 2: (UNSURE,), 10: (Doubt("number", "has 5", Severity.CHECK),)}
    with Review(tmp_path / "list.csv", share=share) as review:
        for line in range(10, 0, -1):
            review.add(line, "source", Result("text", -1, doubts.get(line, ()), mean=-1, estimate=10.0 * line))
    listed = [(int(row["line"]), int(row["estimate"])) for row in rows_of(tmp_path / "list.csv")]
    assert listed == [(line, 10 * line) for line in lines]


def test_a_folder_has_one_share_for_all_its_files(translator, tmp_path):
    (tmp_path / "in").mkdir()
    for seed in (3, 4):
        (tmp_path / f"in/{seed}.txt").write_text("\n".join(sources(10, seed)), encoding="utf-8")
    task = tmp_path / "in", tmp_path / "out", "en", SearchOptions(), Handling(review_share=0.8)
    translate_folder(translator, [], *task, tmp_path / "list.csv")
    estimates = [int(row["estimate"]) for row in rows_of(tmp_path / "list.csv")]
    assert len(estimates) == 16 and estimates == sorted(estimates)


def test_a_model_folder_keeps_its_estimator_and_an_ensemble_has_none(translator, tmp_path):
    translator.card.save(tmp_path)
    assert ModelCard.load(tmp_path).estimators == translator.card.estimators != {}
    assert ensemble_card([translator.card] * 2).estimators == {}
