"""Each imported family against `transformers`, on small models that it builds and saves."""

import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file
from torch.testing import assert_close

import fairseq_cmpt
import foreign
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.interop.importing import import_model, trimmed
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.scoring import score_validation
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.translation.engines import Loaded
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.search import Batch, SearchOptions
from families import FAMILIES, SOURCES, TARGETS, theirs
from helpers import ROOT, build_job, lines_of, run, write

LENGTH = 8


def framed(tokenizer):
    return [tokenizer.source_frame("zh", "en").around(ids) for ids in tokenizer.encode_batch(SOURCES)]


@torch.no_grad()
def assert_computes_as(stored, folder, family):
    (model, their_tokenizer), tokenizer, network = theirs(folder, family), stored.card.tokenizer, stored.network()
    lines = [family.prefix + line for line in SOURCES]
    assert framed(tokenizer) == their_tokenizer(lines).input_ids
    targets = tokenizer.for_language("zh").encode_batch(TARGETS)
    assert targets == their_tokenizer(text_target=TARGETS, add_special_tokens=False).input_ids
    assert [tokenizer.decode(ids) for ids in targets] == their_tokenizer.batch_decode(targets)
    start = tokenizer.target_frame("zh").before
    assert start == their_tokenizer.convert_tokens_to_ids(family.start)

    batch = their_tokenizer(lines, padding=True, return_tensors="pt")
    previous = torch.tensor([start + (ids * 3)[:3] for ids in targets])
    states, _ = network.decode(previous, network.encode(batch.input_ids))
    expected = model(**batch, decoder_input_ids=previous).logits.flatten(0, 1).log_softmax(1)
    assert_close(network.logits(states).log_softmax(1), expected, atol=1e-4, rtol=0)


def greedy_ids(engine, tokenizer):
    batch = Batch(framed(tokenizer), "zh", tokenizer.target_frame("zh").before, max_length=LENGTH)
    return [best.ids for (best,) in engine.search([batch], SearchOptions(beam=1, no_repeat_ngram=2))]


def their_greedy_ids(folder, family, tokenizer):
    """With the tokens suppressed that a trained model would not write, and a random one would. It would also loop."""
    model, their_tokenizer = theirs(folder, family)
    batch = their_tokenizer([family.prefix + line for line in SOURCES], padding=True, return_tensors="pt")
    start = their_tokenizer.convert_tokens_to_ids(family.start)
    model.generation_config.forced_bos_token_id = None  # it is in `start`
    output = model.generate(
        **batch,
        decoder_input_ids=torch.tensor([start] * len(SOURCES)),
        decoder_start_token_id=start[0],
        generation_config=transformers.GenerationConfig(
            num_beams=1,
            min_length=0,
            min_new_tokens=1,
            max_new_tokens=LENGTH + 1,
            no_repeat_ngram_size=2,
            suppress_tokens=tokenizer.banned_ids,
        ),
    )
    return [ids[: [*ids, tokenizer.eos].index(tokenizer.eos)][:LENGTH] for ids in output[:, len(start) :].tolist()]


@pytest.mark.parametrize("name", FAMILIES)
def test_ids_and_log_probabilities_are_those_of_transformers_and_again_after_export(imported, name, tmp_path, caplog):
    stored = StoredModel.load(imported(name) / "model")
    assert_computes_as(stored, imported(name) / "source", FAMILIES[name])
    export(imported(name) / "model", tmp_path / "out", "huggingface")
    assert_computes_as(stored, tmp_path / "out", FAMILIES[name])
    assert "otherwise" not in caplog.text


@pytest.mark.parametrize("name", FAMILIES)
def test_every_engine_writes_the_greedy_text_of_transformers(imported, name, tmp_path):
    stored = StoredModel.load(imported(name) / "model")
    expected = their_greedy_ids(imported(name) / "source", FAMILIES[name], stored.card.tokenizer)
    assert len({tuple(ids) for ids in expected}) > 1
    export(imported(name) / "model", tmp_path / "out", "ctranslate2")
    loaded = Loaded.of(imported(name) / "model")
    for engine in (
        loaded.translator().engine,
        FairseqEngine.of(stored, "cpu"),
        Loaded.of(tmp_path / "out").translator().engine,
    ):
        assert greedy_ids(engine, stored.card.tokenizer) == expected, engine


@pytest.mark.parametrize("name", ["nllb", "m2m100", "mbart50", "marian", "bart"])
def test_a_trimmed_model_reads_its_corpus_as_before_and_exports(imported, name, tmp_path):
    whole = StoredModel.load(imported(name) / "model")
    small = trimmed(whole, [*SOURCES, *TARGETS])
    old, new = whole.card.tokenizer, small.card.tokenizer
    assert len(new) < len(old) - 10
    for cutters, lines in (((old, new), SOURCES), ((old.for_language("zh"), new.for_language("zh")), TARGETS)):
        assert len({tuple(one.spell(ids) for ids in one.encode_batch(lines)) for one in cutters}) == 1
    assert new.unk not in new.encode("Quartz, 7?")
    rows = [old.ids[symbol] for symbol in new.symbols]
    assert torch.equal(small.weights["shared.weight"], whole.weights["shared.weight"][rows])
    small.save(tmp_path / "small")
    export(tmp_path / "small", tmp_path / "out", "huggingface")
    assert_computes_as(small, tmp_path / "out", FAMILIES[name])


def test_shards_in_either_format_give_the_same_weights(imported, tmp_path):
    whole = StoredModel.load(imported("nllb") / "model").weights
    folder = shutil.copytree(imported("nllb") / "source", tmp_path / "source")
    model, _ = theirs(folder, FAMILIES["nllb"])
    (folder / "model.safetensors").unlink()
    model.save_pretrained(folder, max_shard_size="60KB")
    assert_close(import_model(str(folder)).weights, whole)

    index = (folder / "model.safetensors.index.json").rename(folder / "pytorch_model.bin.index.json")
    index.write_text(index.read_text().replace(".safetensors", ".bin"))
    for shard in folder.glob("*.safetensors"):
        torch.save(load_file(shard), last := shard.with_suffix(".bin"))
    assert_close(import_model(str(folder)).weights, whole)
    last.unlink()
    with pytest.raises(UserError, match=f"lacks the shard {last.name}"):
        import_model(str(folder))


@pytest.mark.parametrize("name", ["nllb", "mbart25", "mbart50", "marian"])
def test_training_and_validation_frame_a_pair_as_translation_does(imported, name, tmp_path, monkeypatch):
    model, family = imported(name) / "model", FAMILIES[name]
    for split, part in (("train", slice(1, None)), ("valid", slice(1))):
        write(tmp_path / f"corpus/{split}.en-zh.en", SOURCES[part])
        write(tmp_path / f"corpus/{split}.en-zh.zh", TARGETS[part])
    run(f"cmpt prepare {tmp_path}/corpus --vocab {model} --out {tmp_path}/data")
    shape = "--encoder-embed-dim 32 --encoder-ffn-embed-dim 48 --encoder-attention-heads 2 --max-source-positions 128"
    job = build_job(tmp_path / "data", f"{shape} --max-target-positions 128 --init-from {model}")
    batch, (_, their_tokenizer) = job.valid.collater([0]), theirs(imported(name) / "source", family)
    expected = their_tokenizer(SOURCES[0], text_target=TARGETS[0])
    start, text = (
        their_tokenizer.convert_tokens_to_ids(family.start),
        job.task.tokenizer.for_language("zh").encode(TARGETS[0]),
    )
    assert batch["net_input"]["src_tokens"].tolist() == [expected.input_ids]
    assert batch["net_input"]["prev_output_tokens"].tolist() == [start + text]
    # mBART-25's labels end in a tag, which no search waits for.
    assert batch["target"].tolist() == [expected.labels[: -1 if name == "mbart25" else None]]

    searched, search = [], CTranslate2Engine.search
    monkeypatch.setattr(CTranslate2Engine, "search", lambda *given: searched.append(given[1][0]) or search(*given))
    score_validation(job.task.card(), job.model, {("en", "zh"): (SOURCES[3:], TARGETS[3:])})
    assert (searched[0].sources, searched[0].target_start) == ([their_tokenizer(SOURCES[3]).input_ids], start)


@pytest.mark.parametrize("raw", [True, False])
def test_what_the_tokenizer_keeps_from_the_model_is_reported(imported, raw, caplog):
    model, known = fairseq_cmpt.load(imported("nllb") / "model"), TARGETS[0][:2]
    lines = [known, f"{known}龘{known}", f"{known}\u200c{known}", f"{known}\u202f{known}", f"{known}，{known}"]
    found = model.results(lines, "en", source="zh", beam=1, raw=raw)
    reasons = [
        [doubt.reason.rpartition(": ")[2] for doubt in best.doubts if doubt.kind == "unread"] for (best,) in found
    ]
    assert reasons == [[], ["龘"], ["U+200C"], ["U+202F"], []]
    assert caplog.text.count("characters like ， in their plain form") == 1
    with pytest.raises(UserError, match="--from"):
        model.translate(known, "en")


def test_a_tag_in_both_of_marians_vocabularies_is_no_piece(tmp_path):
    foreign.write_marian(tmp_path, tags=[">>cmn<<"], separate=True)
    assert ">>cmn<<" not in import_model(str(tmp_path)).card.tokenizer.pieces_by_id.values()


@torch.no_grad()
def test_marians_separate_vocabularies_become_one(tmp_path):
    model, their_tokenizer = foreign.write_marian(tmp_path, separate=True)
    stored, batch = (
        import_model(str(tmp_path)),
        their_tokenizer(SOURCES[:1], text_target=TARGETS[:1], return_tensors="pt"),
    )
    tokenizer, network = stored.card.tokenizer, stored.network()
    assert framed(tokenizer)[:1] == batch.input_ids.tolist()
    target = torch.tensor(tokenizer.target_frame("zh").around(tokenizer.for_language("zh").encode(TARGETS[0])))
    logits = network.logits(network.decode(target[None, :-1], network.encode(batch.input_ids)).states)
    previous = torch.cat([torch.tensor([[model.config.decoder_start_token_id]]), batch.labels[:, :-1]], 1)
    expected = model(batch.input_ids, decoder_input_ids=previous).logits[0]
    assert_close(logits[:, target[1:]], expected[:, batch.labels[0]], atol=1e-4, rtol=0)
    writable = {tokenizer.pieces_by_id.get(index, "</s>") for index in stored.card.writable_ids("zh")}
    assert writable == their_tokenizer.target_encoder.keys() - {"<unk>", "<pad>"}


@pytest.mark.hub
@torch.no_grad()
def test_the_real_bart_is_that_of_transformers(tmp_path):
    name, family = "facebook/bart-large-cnn", FAMILIES["bart"]
    stored = import_model(name)
    tokenizer, (_, their_tokenizer) = stored.card.tokenizer, theirs(name, family)
    texts = [line for code in ("bo", "mn", "ug", "zh") for line in lines_of(f"spm_roundtrip.{code}")]
    texts += [line for line in (ROOT / "README.md").read_text().split("\n") if line]
    assert tokenizer.encode_batch(texts) == their_tokenizer(texts, add_special_tokens=False).input_ids
    assert [tokenizer.decode(ids) for ids in tokenizer.encode_batch(texts)] == texts
    assert stored.card.imported.license == "mit"
    assert_computes_as(stored, name, family)
    stored.save(tmp_path / "model")
    expected = their_greedy_ids(name, family, tokenizer)
    assert greedy_ids(Loaded.of(tmp_path / "model").translator().engine, tokenizer) == expected
    export(tmp_path / "model", tmp_path / "out", "huggingface")
    assert_computes_as(stored, tmp_path / "out", family)
    export(tmp_path / "model", tmp_path / "fast", "ctranslate2")
    assert greedy_ids(Loaded.of(tmp_path / "fast").translator().engine, tokenizer) == expected
