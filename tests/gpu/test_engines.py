"""On a GPU, the engines choose as they do on the CPU."""

import ctypes

import pytest

import fairseq_cmpt
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.translation.ctranslate2_engine import CUBLAS_REMEDY, load_pips_cublas
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.search import SearchOptions
from random_model import agreed, batch_of, engines_of, save_both, stored_model

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def folder(tokenizer, tmp_path_factory):
    return save_both(stored_model(tokenizer), tmp_path_factory.mktemp("engines"))


@pytest.fixture
def cublas():
    """torch may bring another version than CTranslate2 needs."""
    load_pips_cublas()
    try:
        ctypes.CDLL("libcublas.so.12")
    except OSError:
        pytest.skip(CUBLAS_REMEDY)


def test_beside_a_gpu_an_export_translates_with_or_without_cublas(folder):
    by_default, on_cpu = (fairseq_cmpt.load(folder / "export", device).translate("ཀ", "zh") for device in (None, "cpu"))
    assert by_default == on_cpu


@pytest.mark.parametrize("language", ["zh", "bo"])
def test_on_a_gpu_fairseq_finds_what_the_cpu_does(folder, tokenizer, language):
    on_gpu = FairseqEngine.of(StoredModel.load(folder / "model"), "cuda:0")
    agreed(engines_of(folder) | {"fairseq": on_gpu}, batch_of(tokenizer, language), SearchOptions())


@pytest.mark.usefixtures("cublas")
@pytest.mark.parametrize("language", ["zh", "bo"])
def test_on_a_gpu_every_engine_finds_the_same(folder, tokenizer, language):
    agreed(engines_of(folder, "cuda:0"), batch_of(tokenizer, language), SearchOptions())


@pytest.mark.usefixtures("cublas")
def test_on_a_gpu_an_export_samples_with_top_p_from_any_vocabulary(tokenizer, tmp_path):
    wide = tokenizer.with_languages(f"x{number}" for number in range(9000))
    served = fairseq_cmpt.load(save_both(stored_model(wide), tmp_path) / "export", "cuda:0")
    for language in ("zh", "bo"):
        assert served.translate("ཀ", language, sampling=True, top_p=0.9)
