import shutil
from itertools import pairwise

import pytest
import torch

import fairseq_cmpt
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.search import Batch, SearchOptions
from helpers import BOS, EOS, PREVIOUS, SOURCES, lines_of, padded, small_network


@pytest.fixture(scope="module", params=["cmpt", "ctranslate2"])
def served(request, model, tmp_path_factory):
    """Both engines give the same guarantees."""
    folder = tmp_path_factory.mktemp(request.param) / "model"
    export(model, folder, request.param)
    return folder


@pytest.fixture(scope="module")
def translator(served):
    return fairseq_cmpt.load(served)


@pytest.mark.parametrize(
    ("pair", "source", "target"), [("bo-zh", "bo", "zh"), ("bo-zh", "zh", "bo"), ("ug-zh", "zh", "ug")]
)
def test_it_translates_unseen_sentences_in_order(translator, corpus, pair, source, target):
    sources, references = (lines_of(corpus / f"test.{pair}.{side}") for side in (source, target))
    output = translator.translate(iter(sources), to=target)
    assert sum(ours == theirs for ours, theirs in zip(output, references, strict=True)) >= 12
    assert [translator.translate(line, to=target) for line in sources[:4]] == output[:4]


def test_blank_stays_blank_and_a_long_line_is_split_and_reported(translator, caplog):
    output = translator.translate(lines_of("generate_empty_long.bo"), to="zh")
    assert [bool(line) for line in output] == [True, False, True, True, True]
    assert output[0] == "甲乙丙"
    assert "line 3 is over the model's 32 tokens" in caplog.text
    assert translator.translate([" \t"], to="zh") == [" \t"]
    assert translator.translate([], to="zh") == []


def test_the_parts_of_a_long_line_are_joined_in_order(translator):
    sentences = ["甲乙丙。", "丁戊己。", "庚辛甲。"] * 5
    assert translator.translate("".join(sentences), to="bo") == " ".join(translator.translate(sentences, to="bo"))


def test_lines_may_come_straight_from_a_file(translator):
    clean, raw = (translator.translate_nbest([line], to="zh") for line in ("ཀ ཁ", "\ufeffཀ ཁ\r\n"))
    assert raw == clean
    for mistake in ("ཀ\nཁ", None):
        with pytest.raises(UserError, match="line 2"):
            translator.translate(["ཀ", mistake], to="zh")


@pytest.mark.parametrize("beam", [2, 5])
def test_a_beam_never_returns_a_stump_in_place_of_the_confident_translation(translator, corpus, beam):
    lines = lines_of(corpus / "train.bo-zh.bo")[:400]
    greedy, wide = (
        [best.score for (best,) in translator.translate_nbest(lines, "zh", beam=n, raw=True)] for n in (1, beam)
    )
    assert min(theirs - ours for ours, theirs in zip(greedy, wide, strict=True) if ours > -0.1) > -1e-3


def test_nbest_is_ranked(translator):
    found, blank = translator.translate_nbest(["ཀ ཁ ག", ""], to="zh", nbest=7, beam=2)
    assert found[0].text == "甲乙丙"
    assert len(found) == len(blank) == 7
    assert 0 >= found[0].score > -0.2
    assert all(better.score >= worse.score for better, worse in pairwise(found))


def test_repetition_can_be_blocked(translator):
    def repeats(**options):
        source = translator.card.tokenizer.encode("甲乙甲乙甲")
        ((best,),) = translator.translator.engine.search(
            [Batch([[BOS, *source, EOS]], "bo", [translator.card.tokenizer.tag("bo")], 20)], SearchOptions(**options)
        )
        return len(best.ids) - 1 - len(set(pairwise(best.ids)))

    assert repeats() > 0
    assert repeats(no_repeat_ngram=2) == 0


def test_sampling_varies_and_follows_its_seed(served):
    def draws(seed, **options):
        translator = fairseq_cmpt.load(served)
        translator.translator.engine.seed(seed)
        return translator.translate(["ཀ ཁ ག"] * 20, to="zh", sampling=True, temperature=3, **options)

    assert draws(1) == draws(1) != draws(2)
    assert set(draws(1, top_k=1)) == {"甲乙丙"}


@pytest.mark.parametrize("format", ["cmpt", "ctranslate2"])
def test_a_model_that_never_stops_meets_the_limit_and_writes_no_banned_id(tokenizer, tmp_path, caplog, format):
    network = small_network(vocabulary_size=len(tokenizer))
    with torch.no_grad():
        network.decoder.layers[-1].final_layer_norm.bias.fill_(3)
        network.shared.weight[tokenizer.banned_ids] = 1
        network.shared.weight[EOS] = -1
    StoredModel(ModelCard(network.config, tokenizer, ("zh",)), network.state_dict()).save(tmp_path / "model")
    export(tmp_path / "model", tmp_path / "served", format)
    translator = fairseq_cmpt.load(tmp_path / "served")
    translator.translate(["", "ཀ"], to="zh", raw=True)
    assert "line 2 was cut off" in caplog.text
    ((best,),) = translator.translator.engine.search(
        [Batch([[BOS, 9, EOS]], "zh", [tokenizer.tag("zh")], max_length=31)], SearchOptions()
    )
    assert len(best.ids) == 31
    assert not set(best.ids) & set(tokenizer.banned_ids)
    assert {tokenizer.byte_ids[ord(character)] for character in "\n\r\0"} < set(tokenizer.banned_ids)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "mn"}, "unknown language 'mn'"),
        ({"to": "zh", "beam": 0}, "--beam"),
        ({"to": "zh", "top_k": 3}, "--sampling"),
    ],
)
def test_mistakes_are_refused(translator, options, message):
    with pytest.raises(UserError, match=message):
        translator.translate(["ཀ"], **options)


def test_the_output_is_the_same_after_save_and_reload(tokenizer, tmp_path):
    network = small_network(vocabulary_size=len(tokenizer)).eval()
    card = ModelCard(network.config, tokenizer, ("zh",))
    StoredModel(card, network.state_dict()).save(tmp_path / "model")
    stored = StoredModel.load(tmp_path / "model")
    before, after = (n.decode(padded(PREVIOUS), n.encode(padded(SOURCES))).states for n in (network, stored.network()))
    assert stored.card == card
    assert len({path.stat().st_mode for path in (tmp_path / "model").iterdir()}) == 1
    assert torch.equal(before, after)


def test_what_is_no_model_is_refused(model, data, checkpoint, tmp_path):
    damaged = shutil.copytree(model, tmp_path / "model")
    (damaged / "model.safetensors").write_bytes(b"cut")
    (tmp_path / "cut.pt").write_bytes(checkpoint.read_bytes()[:5000])
    torch.save([1], tmp_path / "list.pt")
    for path, message in {
        data: r"no cmpt\.json",
        tmp_path: "did you mean",
        damaged: "damaged",
        tmp_path / "cut.pt": "damaged",
        tmp_path / "list.pt": "not written by",
    }.items():
        with pytest.raises(UserError, match=message):
            fairseq_cmpt.load(path)
