from pathlib import Path

import pytest

from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.pipeline.fitting import fitting_preset, fitting_updates, fitting_vocab_size, fitting_warm_start
from fairseq_cmpt.pipeline.planning import RunOptions, divide_updates, plan_stages
from fairseq_cmpt.pipeline.presets import PRESETS


def report(**lines):
    """128 Tibetan sentences fill a batch of the quick preset."""
    texts = {name.replace("_", "-"): {"splits": {"train": [("corpus", count)]}} for name, count in lines.items()}
    lengths = {"bo": 14, "zh": 9}
    return {
        "texts": texts,
        "languages": {code: {"pieces_per_sentence": n, "longest": 50} for code, n in lengths.items()},
    }


def stages(data, updates=1000, **options):
    planned = plan_stages(Path("run"), RunOptions(**{"preset": "quick"} | options), [("bo", "zh")], data, updates)
    return {stage.name: " ".join(stage.flags) for stage in planned}


@pytest.mark.parametrize(
    ("megabytes", "minutes", "updates", "preset"),
    [
        (0.5, None, None, "quick"),
        (500, 20, None, "quick"),
        (500, None, 100, "quick"),
        (5, 45, None, "tiny"),
        (5, 10_000, None, "tiny"),
        (500, None, None, "small"),
    ],
)
def test_the_scarcer_of_text_and_time_chooses_the_model(megabytes, minutes, updates, preset):
    assert fitting_preset(megabytes * 1e6, minutes, updates) == preset


def test_pieces_and_length_follow_the_corpus_within_bounds():
    quick, base = PRESETS["quick"], PRESETS["base"]
    assert [fitting_vocab_size(quick, size) for size in (1, 2_000_000, 10**9)] == [4000, 5000, 8000]
    assert [fitting_updates(quick, report(bo_zh=lines)) for lines in (10, 1280, 10**6)] == [300, 600, 5000]
    assert fitting_updates(quick, report(bo_zh=2560), processes=2) == 600
    assert (fitting_vocab_size(base, 1), fitting_updates(base, report(bo_zh=10))) == (64_000, 220_000)


@pytest.mark.parametrize(("updates", "processes", "dropout"), [(70, 1, 0), (70, 2, 0.1), (300, 1, 0.2), (5000, 1, 0.3)])
def test_dropout_follows_the_passes_over_the_pairs(updates, processes, dropout):
    for flags in stages(report(bo_zh=1280, zh=10**6), updates, processes=processes).values():
        assert f"--dropout {dropout} " in flags


def test_stage_1_needs_monolingual_text_or_a_share_from_the_user():
    assert list(stages(report(bo_zh=100))) == ["stage2", "finetune"]
    assert "stage1" in stages(report(bo_zh=100, zh=5))
    assert "stage1" in stages(report(bo_zh=100), shares=(1, 1, 1))


@pytest.mark.parametrize(
    ("width", "layers", "optimizer", "rate"),
    [(128, 4, "muon", 3e-3), (128, 100, "adamw", 1e-3), (256, 6, "adamw", 1e-3), (768, 12, "adamw", 1e-4)],
)
def test_a_trained_model_is_spared_the_rates_of_a_new_one(width, layers, optimizer, rate):
    stack = StackConfig(layers, width, heads=4)
    flags, highest = fitting_warm_start(PRESETS["quick"], NetworkConfig(100, width, stack, stack))
    assert optimizer in flags
    assert highest == rate


@pytest.mark.parametrize("preset", PRESETS)
def test_the_stages_make_as_many_updates_as_were_asked_for(preset):
    shares = RunOptions(preset=preset).share_by_stage(report(bo_zh=100, bo=100))
    for updates in range(3, 200):
        plan = divide_updates(updates, shares)
        assert sum(plan.values()) == updates
        assert all(count >= 1 and abs(count - updates * shares[name]) < 2 for name, count in plan.items())
