"""The engines choose alike, on a random network, whose many close calls show any difference in their rules."""

import os
import shutil
import signal
import sys
from collections import Counter
from dataclasses import replace
from math import exp
from types import SimpleNamespace

import ctranslate2
import numpy as np
import pytest
import torch

import fairseq_cmpt
import toy_framing  # noqa: F401
from fairseq_cmpt.saved.arrays import in_float32
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation import ctranslate2_engine
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator
from helpers import EOS, run
from random_model import SHORTLIST, agreed, batch_of, engines_of, save_both, stored_model
from storing import STORED


@pytest.fixture(scope="module")
def folder(tokenizer, tmp_path_factory):
    return save_both(stored_model(tokenizer), tmp_path_factory.mktemp("engines"))


@pytest.fixture(scope="module")
def engines(folder):
    return engines_of(folder)


@pytest.mark.parametrize(
    ("language", "options"),
    [
        ("zh", {"beam": 1}),
        ("zh", {"beam": 5, "nbest": 5}),
        ("zh", {"beam": 2, "length_penalty": 2}),
        ("zh", {"beam": 3, "no_repeat_ngram": 2}),
        ("bo", {"beam": 4, "nbest": 2, "length_penalty": 0.5}),
    ],
)
def test_every_engine_finds_the_same(engines, tokenizer, language, options):
    found = agreed(engines, batch_of(tokenizer, language), SearchOptions(**options))
    lengths, written = {len(best.ids) for best, *_ in found}, {index for best, *_ in found for index in best.ids}
    assert language == "bo" or (len(lengths) > 3 and 9 in lengths)  # some end, and some are cut off
    assert (written <= {*SHORTLIST}) == (language == "zh")


def test_they_agree_on_a_forced_tag_token_types_and_a_beam_wider_than_the_shortlist(tokenizer, tmp_path):
    tokenizer = replace(tokenizer, framing="tagged")
    stored = stored_model(tokenizer, token_types=2)
    stored = replace(stored, card=replace(stored.card, shortlists={"zh": SHORTLIST, "bo": (300, 301)}))
    engines = engines_of(save_both(stored, tmp_path))
    for language in ("zh", "bo"):
        agreed(engines, batch_of(tokenizer, language, 20, max_length=5), SearchOptions(beam=4, nbest=2))


def test_scores_are_the_networks_log_probabilities_among_the_writable_pieces(folder, engines, tokenizer):
    batch, network = batch_of(tokenizer, "zh", 12), StoredModel.load(folder / "model").network().requires_grad_(False)
    writable = [EOS, *SHORTLIST]
    for source, (best,) in zip(batch.sources, engines["fairseq"].search([batch], SearchOptions()), strict=True):
        states = network.decode(torch.tensor([batch.target_start + best.ids]), network.encode(torch.tensor([source])))
        logits, written = network.logits(states.states)[:, writable], [*best.ids, EOS][: batch.max_length]
        logits[0, 0] = -torch.inf  # no translation is empty
        expected = logits.log_softmax(1)[range(len(written)), list(map(writable.index, written))]
        assert best.piece_scores == pytest.approx(expected.tolist(), abs=1e-3)
        assert best.score == pytest.approx(expected.mean().item(), abs=1e-4)


@pytest.mark.parametrize("options", [{"temperature": 2}, {"top_k": 3}, {"top_p": 0.6}])
def test_each_piece_is_drawn_as_often_as_it_should(engines, tokenizer, options):
    engine, batch = engines["model folder"], batch_of(tokenizer, "zh", 1, max_length=1)
    (all_pieces,) = engine.search([batch], SearchOptions(beam=40, nbest=40))
    chances = np.array([exp(one.score / options.get("temperature", 1)) for one in all_pieces])
    chances[options.get("top_k", 40) :] = 0
    chances[chances.cumsum() - chances > options.get("top_p", 1) * chances.sum()] = 0
    engine.seed(0)
    draws = engine.search(
        [batch._replace(sources=batch.sources * 40)], SearchOptions(sampling=True, nbest=50, **options)
    )
    counts = Counter(one.ids[0] for of_source in draws for one in of_source)
    shares = np.array([counts[one.ids[0]] for one in all_pieces]) / 2000
    assert shares == pytest.approx(chances / chances.sum(), abs=0.04)
    assert not shares[chances == 0].any()


@pytest.mark.parametrize("sampling", [False, True])
def test_threads_change_nothing(folder, tokenizer, monkeypatch, sampling):
    def found(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        engine = engines_of(folder)["model folder"]
        engine.seed(1)
        batches = [batch_of(tokenizer, "zh", count) for count in (100, 1, 50)]
        return [[one.ids for one in of] for of in engine.search(batches, SearchOptions(sampling=sampling))]

    assert found("1") == found("3")


def test_outside_linux_a_process_that_has_torch_searches_with_it(folder, monkeypatch):
    def translated():
        model = fairseq_cmpt.load(folder / "model", "cpu")
        return type(model.translator.engine), model.translate(["ཀ ཁ", "ག"], "zh")

    engine, texts = translated()
    assert engine is CTranslate2Engine
    monkeypatch.setattr("fairseq_cmpt.translation.engines.sys", SimpleNamespace(platform="win32", modules=sys.modules))
    assert translated() == (FairseqEngine, texts)


def test_a_model_that_diverged_gives_blank_lines_in_validation(folder):
    stored = StoredModel.load(folder / "model")
    weights = {name: weight * np.nan for name, weight in in_float32(stored.weights).items()}
    translator = Translator(stored.card, CTranslate2Engine(stored.card, weights, "cpu"))
    assert translator.best(["ཀ", "ཁ ག"], "zh", SearchOptions(beam=1)) == ["", ""]
    assert translator.best(["ཀ", "ཁ ག"], "zh", SearchOptions()) == ["", ""]


def test_half_precision_weights_translate(folder, tmp_path):
    stored = StoredModel.load(folder / "model")
    for kind in (torch.float16, torch.bfloat16):
        rounded = {name: weight.to(kind) for name, weight in stored.weights.items()}
        replace(stored, weights=rounded).save(tmp_path / "half", overwrite=True)
        replace(stored, weights={name: w.float() for name, w in rounded.items()}).save(
            tmp_path / "full", overwrite=True
        )
        half, full = (fairseq_cmpt.load(tmp_path / name).translate_nbest("ཀ ཁ", "zh") for name in ("half", "full"))
        assert half == full


@pytest.mark.parametrize("name", ["model", "export"])
def test_translating_on_a_cpu_imports_no_torch_and_writes_no_file(folder, monkeypatch, name):
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = run(f"cmpt translate {folder / name} --to zh --device cpu", "ཀ ཁ\n", installed=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "sentencepiece" in imported
    assert not imported & {"torch", "fairseq", "transformers", "numba"}
    assert done.stdout == fairseq_cmpt.load(folder / "model", "cpu").translate("ཀ ཁ", "zh") + "\n"
    assert before == {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_an_export_that_is_replaced_in_use_is_refused(folder, tmp_path):
    served = fairseq_cmpt.load(shutil.copytree(folder / "export", tmp_path / "export"))
    served.translate("ཀ", "zh")
    export(folder / "model", tmp_path / "export", "ctranslate2", overwrite=True)
    with pytest.raises(UserError, match="was replaced"):
        served.translate("甲", "bo")


@pytest.fixture
def two_gpus(monkeypatch):
    """A CTranslate2 that sees two GPUs, computes on the CPU, and notes where each batch would have run."""
    seen = SimpleNamespace(devices=[], error=None)

    def translator(path, device, device_index, **options):
        real = ctranslate2.Translator(path, **options)

        def translate_batch(*arguments, **search):
            if device == "cuda" and seen.error:
                raise RuntimeError(seen.error)
            seen.devices.append((device, device_index))
            return real.translate_batch(*arguments, **search)

        return SimpleNamespace(translate_batch=translate_batch)

    library = SimpleNamespace(Translator=translator, get_cuda_device_count=lambda: 2)
    monkeypatch.setitem(sys.modules, "ctranslate2", library)
    return seen


@pytest.mark.parametrize(
    ("name", "device"), [(None, ("cuda", 0)), ("cuda:0", ("cuda", 0)), ("cuda:1", ("cuda", 1)), ("cpu", ("cpu", 0))]
)
def test_an_export_runs_on_the_named_device(folder, two_gpus, name, device):
    fairseq_cmpt.load(folder / "export", name).translate("ཀ", "zh")
    assert set(two_gpus.devices) == {device}
    with pytest.raises(UserError, match="no device 'cuda:2' here; use cpu or cuda:0 or cuda:1"):
        fairseq_cmpt.load(folder / "export", "cuda:2").translate("ཀ", "zh")


def test_without_cublas_an_export_takes_the_cpu_unless_it_was_told_not_to(folder, two_gpus, caplog):
    two_gpus.error = "Library libcublas.so.12 is not found or cannot be loaded"
    assert fairseq_cmpt.load(folder / "export").translate("ཀ", "zh")
    assert "pip install nvidia-cublas-cu12); using the CPU" in caplog.text
    with pytest.raises(UserError, match=r"nvidia-cublas-cu12.*--device cpu"):
        fairseq_cmpt.load(folder / "export", "cuda").translate("ཀ", "zh")


def test_top_p_over_more_pieces_than_a_gpu_sorts_runs_on_the_cpu(folder, two_gpus, monkeypatch):
    monkeypatch.setattr(ctranslate2_engine, "_MAX_TOP_P_PIECES_ON_GPU", 100)
    for language, device in (("zh", "cuda"), ("bo", "cpu")):
        fairseq_cmpt.load(folder / "export", "cuda").translate("ཀ", language, sampling=True, top_p=0.9)
        assert two_gpus.devices[-1] == (device, 0)


@pytest.mark.parametrize("options", [{"length_penalty": 400}, {"sampling": True, "temperature": float("nan")}])
def test_a_search_value_that_would_overflow_is_refused(options):
    with pytest.raises(UserError, match="must be from"):
        SearchOptions(**options).checked()


def test_an_export_still_translates_after_a_fork():
    model = fairseq_cmpt.load(STORED / "format2/ctranslate2")
    expected = model.translate("ཀ ཁ", to="zh")
    if (child := os.fork()) == 0:
        signal.alarm(10)
        os._exit(model.translate("ཀ ཁ", to="zh") != expected)
    assert os.waitpid(child, 0)[1] == 0
