from dataclasses import replace
from types import SimpleNamespace

import pytest

from fairseq_cmpt.runs.choosing import tuned_on_valid
from fairseq_cmpt.saved.card import ModelCard, TunedSearch
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.fairseq_engine import ensemble_card
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions, ranked, search_as_tuned
from scripted import scripted

SHORT, WHOLE, STUTTER = "open the file", "open the file Delete the files", "Wrong password Wrong password"


class BeamEngine:
    """Its likeliest translation is the wrong one."""

    batch_hypotheses, seed, score = 160, None, None

    def __init__(self, tokenizer, beam, blocked_beam=None):
        self.tokenizer, self.beams, self.asked = tokenizer, {False: beam, True: blocked_beam or beam}, []

    def search(self, batches, options):
        self.asked += [(self.tokenizer.decode(ids), options.blocked_run) for one in batches for ids in one.sources]
        beam = [(mean, self.tokenizer.encode(text)) for text, mean in self.beams[options.blocked_run > 0].items()]
        ended = [(mean * (len(ids) + 1), len(ids)) for mean, ids in beam]
        return [
            [Candidate(beam[index][1], score) for index, score in ranked(ended, batch.max_length, options)]
            for batch in batches
            for _ in batch.sources
        ]


class Valid:
    def __init__(self, lines, reference):
        self.text = ["删除文件"] * lines, [reference] * lines

    def has(self, split, direction):
        return split == "valid"

    def held_out_text(self, split, direction):
        assert split == "valid"
        return self.text


def translator_with(beam, blocked_beam=None, **card):
    translator = scripted({}, **card)
    translator.engine = BeamEngine(translator.tokenizer, beam, blocked_beam)
    return translator


@pytest.mark.parametrize(
    ("beams", "lines", "reference", "searches"),
    [
        ([{SHORT: -0.2, WHOLE: -0.21}], 200, WHOLE, {"en": TunedSearch(1.4, 0)}),
        ([{STUTTER: -0.2}, {WHOLE: -0.3}], 200, WHOLE, {"en": TunedSearch(1, 3)}),
        ([{SHORT: -0.2, WHOLE: -0.21}], 200, SHORT, {}),
        ([{SHORT: -0.2, WHOLE: -0.21}], 199, WHOLE, {}),
    ],
)
def test_valid_chooses_the_search_where_it_is_large_enough(beams, lines, reference, searches):
    translator = translator_with(*beams)
    card = tuned_on_valid(translator.card, translator.engine, Valid(lines, reference), [("zh", "en")])
    assert card.searches == searches
    assert len(translator.engine.asked) <= 2 * lines


@pytest.mark.parametrize(("scored", "is_tuned"), [(3, False), (200, True)])
def test_a_large_models_search_is_tuned_only_beside_a_large_test_set(scored, is_tuned):
    translator = translator_with({SHORT: -0.2, WHOLE: -0.21})
    card = replace(translator.card, config=replace(translator.card.config, width=16_384))
    assert bool(tuned_on_valid(card, translator.engine, Valid(500, WHOLE), [("zh", "en")], scored).searches) == is_tuned


@pytest.mark.parametrize("given", [None, 2])
def test_a_penalty_ranks_and_scores_and_leaves_the_confidence_alone(given):
    translator = translator_with({SHORT: -0.6, WHOLE: -0.61}, searches={"en": TunedSearch(2)})
    ((best, second),) = translator.translate(["删除文件"], "en", SearchOptions(nbest=2, length_penalty=given))
    assert (best.text, best.mean, best.doubts[0].kind) == (WHOLE, pytest.approx(-0.61), "unsure")
    assert -0.5 < second.score < best.score
    assert translator.results(["删除文件"], "en", SearchOptions(length_penalty=1))[0].text == SHORT


def test_an_ensemble_takes_the_mildest_of_its_models_searches():
    searches = [{"en": TunedSearch(2), "zh": TunedSearch(2, 3)}, {"zh": TunedSearch(3, 0)}]
    assert ensemble_card([scripted({}, searches=one).card for one in searches]).searches == {"zh": TunedSearch(2, 0)}


@pytest.mark.parametrize(("given", "sizes"), [(None, [3, 0, 0]), (0, [0, 0, 0]), (3, [3, 3, 3])])
def test_tuned_blocking_spares_numbers_and_true_repetition(given, sizes):
    sources = ["删除文件", "删除文件删除文件删除文件", "删除100文件"]
    translator = translator_with({STUTTER: -0.2}, {SHORT: -0.3}, searches={"en": TunedSearch(1, 3)})
    found = translator.results(sources, "en", SearchOptions(no_repeat_ngram=given), Handling(raw=True))
    assert [one.text for one in found] == [SHORT if size else STUTTER for size in sizes]


@pytest.mark.parametrize(("repeated", "size"), [(0, 3), (1, 3), (2, 4), (4, 6), (5, 0)])
def test_tuned_blocking_allows_for_the_sources_own_repeats(repeated, size):
    source = [*range(10), *range(repeated)]
    asked = SimpleNamespace(search=lambda _, options: [[Candidate([options.blocked_run], 0)]])
    batch, tuned = Batch([source], "en", [2], 20), TunedSearch(1, 3)
    ((found,),) = search_as_tuned(asked, [batch], SearchOptions(), tuned, lambda _: "no digit")
    assert found.ids == [size]


def test_a_model_folder_keeps_its_search(tmp_path):
    card = replace(scripted({}).card, searches={"en": TunedSearch(1.4, 3)})
    card.save(tmp_path)
    assert ModelCard.load(tmp_path).searches == card.searches
