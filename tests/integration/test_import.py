import logging

import pytest
import torch
import transformers
from torch.testing import assert_close

import fairseq_cmpt
from fairseq_cmpt.nn.config import deepnorm_constants
from fairseq_cmpt.saved.interop.importing import import_model, trimmed
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.batches.labelled import pair_batch
from foreign import write_authors_model, write_bert, write_multilingual_minilm, write_xlm_roberta
from helpers import EOS, SOURCES, lines_of, padded, write
from reference import Reference

WRITERS = {"bert": write_bert, "xlm-roberta": write_xlm_roberta}
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
HUB = ["google-bert/bert-base-cased", "FacebookAI/xlm-roberta-base"]


@pytest.mark.parametrize("source", [*WRITERS, *(pytest.param(name, marks=pytest.mark.hub) for name in HUB)])
@torch.no_grad()
def test_ids_and_states_equal_those_of_transformers_on_padded_pairs(source, tmp_path):
    premises, hypotheses = lines_of("nli_align.txt"), ["A dog runs.", "the cat sleeps", "Yes", "Red, red!"]
    if source in WRITERS:
        WRITERS[source](tmp_path / "source")
        source = str(tmp_path / "source")
    else:
        premises, hypotheses = premises + lines_of("spm_roundtrip.ug"), hypotheses + lines_of("spm_roundtrip.zh")
    import_model(source).save(tmp_path / "model")
    stored = StoredModel.load(tmp_path / "model")
    tokenizer, network = stored.card.tokenizer, stored.network()

    batch = transformers.AutoTokenizer.from_pretrained(source)(premises, hypotheses, padding=True, return_tensors="pt")
    pairs = list(zip(*map(tokenizer.encode_batch, (premises, hypotheses)), strict=True))
    tokens, types = pair_batch(pairs, tokenizer, 512)
    assert torch.equal(tokens, batch.input_ids)

    theirs = transformers.AutoModelForMaskedLM.from_pretrained(source)(**batch, output_hidden_states=True)
    states, is_token = network.encode(tokens, types).states, batch.attention_mask.bool()
    print("largest difference:", (states - theirs.hidden_states[-1][is_token]).abs().max())
    assert_close(states, theirs.hidden_states[-1][is_token], atol=1e-4, rtol=0)
    logits = network.logits(network.mask_decoder(states)) + network.mask_decoder.bias
    assert_close(logits, theirs.logits[is_token], atol=1e-3, rtol=1e-4)


def test_bert_says_what_it_left_and_keeps_text_as_text(tmp_path, caplog):
    write_bert(tmp_path / "source")
    with caplog.at_level(logging.INFO):
        import_model(str(tmp_path / "source")).save(tmp_path / "model")
    assert "not used: bert.pooler.dense.bias, bert.pooler.dense.weight, cls.seq_relationship.bias" in caplog.text
    model = fairseq_cmpt.load(tmp_path / "model")
    assert not set(model.card.tokenizer.encode("[SEP] [MASK] [PAD]")) & set(model.card.tokenizer.control_ids)
    assert [len(guesses) for guesses in model.fill_mask("the <mask> runs <mask>", top=3)] == [3, 3]
    for use, message in ((model.translate, "cannot translate"), (lambda *_: model.classify([]), "no classifier")):
        with pytest.raises(UserError, match=message):
            use("dog", "zh")


@torch.no_grad()
def test_the_authors_layout_gets_its_alpha_and_language_tags(tmp_path, caplog):
    bart = write_authors_model(tmp_path)
    with caplog.at_level(logging.INFO):
        stored = import_model(str(tmp_path))
    assert "not used: final_logits_bias, sim_head.weight" in caplog.text
    assert "at random: mask_decoder.bias" in caplog.text

    alphas = {f"{s}.alpha": c.alpha for s, c in zip(("encoder", "decoder"), deepnorm_constants(3, 3), strict=True)}
    reference = Reference(bart.model.state_dict() | {name: torch.tensor(a) for name, a in alphas.items()}, heads=4)
    expected = reference.log_probs([EOS, 9, 10], reference.encode(SOURCES[0]))
    network, tag = stored.network(), stored.card.tokenizer.tag("bo")
    states, _ = network.decode(padded([[tag, 9, 10]]), network.encode(padded(SOURCES[:1])))
    assert_close(network.logits(states)[:, :-5].log_softmax(1), expected.float(), atol=1e-5, rtol=0)


@torch.no_grad()
def test_a_stock_bart_with_a_sentencepiece_model_is_not_taken_for_deepnorm(tmp_path, caplog):
    bart = write_authors_model(tmp_path)
    bart.save_pretrained(tmp_path)  # without the authors' heads
    stored = import_model(str(tmp_path))
    assert "is read as a stock BART" in caplog.text
    network, source, previous = stored.network(), padded(SOURCES[:1]), padded([[EOS, 9, 10]])
    states, _ = network.decode(previous, network.encode(source))
    assert_close(network.logits(states), bart(source, decoder_input_ids=previous).logits[0], atol=1e-5, rtol=0)
    assert import_model(str(tmp_path), deepnorm=True).card.config.deepnorm


@pytest.mark.parametrize("source", ["sentencepiece", "json", pytest.param(MINILM, marks=pytest.mark.hub)])
@torch.no_grad()
def test_a_bert_may_have_xlm_rs_tokenizer(source, tmp_path):
    if source != MINILM:
        write_multilingual_minilm(tmp_path, keeps_sentencepiece=source == "sentencepiece")
        source = str(tmp_path)
    stored, lines = import_model(source), [*lines_of("nli_align.txt"), *lines_of("spm_roundtrip.zh")[:2]]
    tokenizer, batch = (
        stored.card.tokenizer,
        transformers.AutoTokenizer.from_pretrained(source)(lines, padding=True, return_tensors="pt"),
    )
    tokens = padded([tokenizer.source_frame().around(ids) for ids in tokenizer.encode_batch(lines)])
    assert torch.equal(tokens, batch.input_ids)
    expected = transformers.AutoModel.from_pretrained(source)(**batch).last_hidden_state[batch.attention_mask.bool()]
    assert_close(stored.network().encode(tokens).states, expected, atol=1e-4, rtol=0)


def test_trimming_keeps_the_embeddings_and_makes_the_vocabulary_lossless(tmp_path):
    write_xlm_roberta(tmp_path)
    whole, english = import_model(str(tmp_path)), "the dog runs, the cat sleeps"
    lines = [english, *lines_of("spm_roundtrip.bo"), "，，"]
    small = trimmed(whole, lines)
    old, new = whole.card.tokenizer, small.card.tokenizer
    assert new.is_lossless
    assert not old.is_lossless
    assert [new.decode(new.encode(line)) for line in [*lines, " ﬁ😀"]] == [*lines, " ﬁ😀"]
    assert set(new.byte_ids).isdisjoint(new.encode("，བོད"))
    assert "Z" in old.ids.keys() - new.ids.keys()
    encodings = [
        m.network().encode(padded([v.source_frame().around(v.encode(english))]))
        for m, v in ((whole, old), (small, new))
    ]
    assert_close(encodings[0].states, encodings[1].states)
    assert torch.equal(small.weights["shared.weight"][new.ids["，"]], whole.weights["shared.weight"][old.ids[","]])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: write(folder / "config.json", ['{"model_type": "gpt2"}']), "of type gpt2"),
        (lambda folder: write(folder / "config.json", ['{"model_type": "bert"}']), "lacks 'num_hidden_layers'"),
        (lambda folder: write(folder / "model.safetensors", ["cut"]), "damaged"),
        (lambda folder: write(folder / "vocab.txt", ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]), "has shape"),
    ],
)
def test_a_damaged_source_is_refused_by_name(tmp_path, damage, message):
    write_bert(tmp_path)
    damage(tmp_path)
    with pytest.raises(UserError, match=message):
        import_model(str(tmp_path))
