from dataclasses import replace

import pytest

from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.nn.config import NO_DECODER, NetworkConfig, StackConfig
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.options import parse_flags
from fairseq_cmpt.runs.presets import PRESETS
from fairseq_cmpt.runs.rules import Corpus, fitting_preset, fitting_vocab_size, resolve_recipe
from fairseq_cmpt.saved.card import Imported, ModelCard
from fairseq_cmpt.saved.progress import Budget
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import as_arguments


def recipe(flags="", start=None, pairs=1280, monolingual=0, valid=10, valid_length=23, imported=None, **config):
    """128 Tibetan sentences fill a batch of the quick preset."""
    texts = {"bo-zh": {"splits": {"train": [("corpus", pairs)], "valid": [("corpus", valid)]}}}
    texts["bo-zh"]["pieces"] = {"train": 23 * pairs, "valid": valid_length * valid}
    texts["zh"] = {"splits": {"train": [("corpus", monolingual)]}}
    languages = {code: {"pieces_per_sentence": n, "longest": 50} for code, n in {"bo": 14, "zh": 9}.items()}
    asked = TranslationConfig(**{"preset": "quick", "flags": parse_flags(flags.split())} | config)
    start = start and ModelCard(start, None, imported=imported)
    return resolve_recipe(asked, Corpus({"texts": texts, "languages": languages}, framing_size=2), start)


def fine_tuning(*arguments, **options):
    return recipe(*arguments, **options).stages[-1].options


def network(width, layers, positions=256, **settings):
    stack = StackConfig(layers, 3 * width, heads=2, max_positions=positions)
    return NetworkConfig(100, width, stack, stack, pad=1, **settings)


@pytest.mark.parametrize(
    ("megabytes", "budget", "preset"),
    [
        (0.5, Budget(), "quick"),
        (500, Budget(seconds=14 * 60), "quick"),
        (500, Budget(updates=100), "quick"),
        (5, Budget(seconds=15 * 60), "wide"),
        (5, Budget(seconds=1e6), "wide"),
        (500, Budget(), "small"),
    ],
)
def test_the_scarcer_of_text_and_time_chooses_the_model(megabytes, budget, preset):
    assert fitting_preset(megabytes * 1e6, budget) == preset


def test_pieces_and_the_usual_length_follow_the_corpus_within_bounds():
    assert [fitting_vocab_size(PRESETS["quick"](), size) for size in (1, 1_000_000, 10**9)] == [4000, 5000, 8000]
    assert [fitting_vocab_size(PRESETS["tiny"](), size * 10**6) for size in (5, 15, 99)] == [8000, 10_000, 16_000]
    assert [recipe("--max-tokens 2048", pairs=lines).usual_updates for lines in (10, 1280, 10**6)] == [300, 600, 5000]
    assert (fitting_vocab_size(PRESETS["base"](), 1), recipe(preset="base").usual_updates) == (64_000, 220_000)


@pytest.mark.parametrize(
    ("flags", "processes"),
    [("--max-tokens 2048", 2), ("--max-tokens 4096", 1), ("--max-tokens 1024 --update-freq 4", 1)],
)
def test_rules_count_the_batch_that_the_user_asked_for(flags, processes):
    assert recipe(flags, pairs=2560, processes=processes).usual_updates == 600


@pytest.mark.parametrize(
    ("given", "share"),
    [
        ({"monolingual": 1280}, 1),
        ({"monolingual": 1279}, None),
        ({"monolingual": 9999, "preparing": PrepareOptions(directions=[("zh", "bo")])}, None),
        ({"monolingual": 9999, "preset": "base"}, None),
        ({"monolingual": 9999, "start": network(128, 2)}, None),
        ({"monolingual": 9999, "back_translate": 10}, None),
        ({"monolingual": 9999, "flags": "--denoising-share 0"}, 0),
    ],
)
def test_a_new_small_model_denoises_beside_translation_where_the_target_has_much_text(given, share):
    assert [stage.options.get("denoising_share") for stage in recipe(**given).stages[-2:]] == [share, share]


def test_a_recipe_knows_whether_it_uses_monolingual_text():
    assert not recipe(monolingual=1279).uses_monolingual_text
    assert recipe(monolingual=1280).uses_monolingual_text
    assert recipe("--denoising-share 0", monolingual=2560).uses_monolingual_text
    assert recipe(monolingual=9, back_translate=9).uses_monolingual_text


def test_stage_1_needs_monolingual_text_or_a_share_from_the_user():
    assert [stage.name for stage in recipe().stages] == ["stage2", "finetune"]
    assert recipe(monolingual=2560).stages[0].name == recipe(shares=(1, 1, 1)).stages[0].name == "stage1"


@pytest.mark.parametrize("flags", ["--optimizer adam", "--optimizer=cmpt_adamw"])
def test_an_optimiser_of_ones_own_inherits_nothing_from_muon(flags):
    assert fine_tuning().get("optimizer") == "cmpt_muon"
    for stage in recipe(flags).stages:
        assert (stage.options.get("lr"), stage.options.get("weight_decay")) == (2e-3, 0.01)
    assert fine_tuning(f"{flags} --learning-rate 0.5").get("lr") == 0.5


def test_an_architecture_of_ones_own_inherits_neither_layers_nor_rates():
    small, deep = fine_tuning("--arch cmpt_small"), fine_tuning("--encoder-layers 100")
    assert (small.get("encoder_layers"), small.get("optimizer"), small.get("lr")) == (None, "cmpt_adamw", 1e-3)
    assert (deep.get("optimizer"), deep.get("lr"), deep.get("quick_start")) == ("cmpt_adamw", 5e-4, False)
    assert not deep.get("piece_families") and not deep.get("muon_momentum")
    with pytest.raises(UserError, match="takes --arch cmpt_tiny"):
        recipe("--arch transformer")


@pytest.mark.parametrize(
    ("flags", "start", "expected"),
    [
        ("", None, ("cmpt_muon", 7e-3, 4096)),
        ("--encoder-layers 6", None, ("cmpt_muon", 7e-3, 4096)),
        ("", network(192, 3), ("cmpt_muon", 3e-3, 4096)),
        ("--arch cmpt_small", None, ("cmpt_adamw", 1e-3, 2048)),
        ("", replace(network(768, 12), decoder=NO_DECODER), ("cmpt_adamw", 1e-4, 2048)),
    ],
)
def test_only_a_model_as_narrow_as_the_wide_presets_gets_its_optimiser_and_its_batch(flags, start, expected):
    options = fine_tuning(flags, start, preset="wide")
    assert (options["optimizer"], options["lr"], options["max_tokens"]) == expected


def test_the_users_flags_hold_as_typed():
    options = fine_tuning("--dropout 0.25 --warmup-updates 7 --mask-rate 0.3 --fp16")
    assert (
        options.get("dropout"),
        options.get("dropout_ramp"),
        options.get("warmup_updates"),
        options.get("warmup_share"),
    ) == (
        0.25,
        None,
        7,
        None,
    )
    assert as_arguments(options)[-3:] == ["--mask-rate", "0.3", "--fp16"]
    of_our_schedule = {"--decay-share", "--warmup-share", "--target-splitting"}
    assert of_our_schedule <= set(as_arguments(fine_tuning("")))
    assert not of_our_schedule & set(as_arguments(fine_tuning("--lr-scheduler inverse_sqrt")))
    with pytest.raises(UserError, match="--dropout: invalid float"):
        parse_flags(["--dropout", "much"])


@pytest.mark.parametrize(
    ("width", "layers", "optimizer", "rate"),
    [(128, 4, "muon", 3e-3), (128, 100, "adamw", 1e-3), (256, 6, "adamw", 1e-3), (768, 12, "adamw", 1e-4)],
)
def test_a_trained_model_is_spared_the_rates_of_a_new_one(width, layers, optimizer, rate):
    options = fine_tuning(start=network(width, layers))
    assert (options.get("optimizer"), options.get("lr")) == (f"cmpt_{optimizer}", rate)


def test_a_warm_start_takes_the_network_whole():
    options = fine_tuning(start=network(64, 5, positions=200, deepnorm=False))
    assert (options.get("max_source_positions"), options.get("max_target_positions"), options.get("no_deepnorm")) == (
        200,
        200,
        True,
    )
    assert (
        options.get("decoder_layers"),
        options.get("decoder_ffn_embed_dim"),
        options.get("decoder_attention_heads"),
    ) == (5, 192, 2)
    assert fine_tuning(start=network(64, 5, positions=16)).get("max_source_positions") == 52
    assert not fine_tuning(start=replace(network(64, 5, deepnorm=False), decoder=NO_DECODER)).get("no_deepnorm")


@pytest.mark.parametrize(
    ("preset", "flags", "weight"),
    [("quick", "", 0.1), ("tiny", "", 0.1), ("tiny", "--tagging-weight 1", 1), ("base", "", None)],
)
def test_tagging_weighs_little_beside_translation_in_short_runs(preset, flags, weight):
    *pre_training, _ = recipe(flags, preset=preset, objectives=("pos",), monolingual=9999).stages
    assert [stage.options.get("tagging_weight") for stage in pre_training] == [weight, weight]


@pytest.mark.parametrize("preset", PRESETS)
def test_the_stages_make_as_many_updates_as_were_asked_for(preset):
    planned = recipe(preset=preset, monolingual=100)
    for updates in range(3, 200):
        done = 0
        for stage in planned.stages:
            own = planned.budget_of(stage, Budget(updates), done, 0).updates
            assert own >= 1 and abs(own - updates * stage.share) < 2
            done += own
        assert done == updates


def test_only_the_last_stage_waits_for_valid_and_only_if_there_is_one():
    scored, unscored = recipe(), recipe(valid=0)
    assert [scored.budget_of(stage, Budget(), 0, 0).is_open for stage in scored.stages] == [False, True]
    assert unscored.budget_of(unscored.stages[-1], Budget(), 100, 0) == Budget(unscored.usual_updates - 100)
    assert scored.budget_of(scored.stages[-1], Budget(seconds=180), 0, 51) == Budget(seconds=129)


def test_an_imported_translator_and_adapters_are_only_fine_tuned_and_gently():
    nllb = {"start": network(1024, 12, deepnorm=False), "imported": Imported("nllb", "NLLB")}
    (whole,), (adapted,) = (recipe(flags, monolingual=500, **nllb).stages for flags in ("", "--lora 16"))
    assert (whole.name, whole.options["optimizer"], whole.options["lr"]) == ("finetune", "cmpt_adamw", 1e-4)
    assert not {"sampled_softmax", "quick_start", "dropout_ramp"} & whole.options.keys()
    assert adapted.options == whole.options | {"lr": 5e-4, "lora": 16}
    assert fine_tuning("--lr 2e-5 --max-tokens 64", **nllb) == whole.options | {"lr": 2e-5, "max_tokens": 64}
    assert [stage.name for stage in recipe("", network(128, 2), monolingual=500).stages] == ["stage2", "finetune"]


@pytest.mark.parametrize(
    ("given", "share"),
    [
        ({"valid_length": 35}, 0.7),
        ({"valid_length": 34}, 0.2),
        ({"valid_length": 35, "valid": 0}, 0.2),
        ({"valid_length": 35, "preset": "base"}, None),
        ({"valid_length": 35, "flags": "--joining 0.1"}, 0.1),
    ],
)
def test_more_pairs_are_joined_where_valid_is_much_longer_than_the_training_text(given, share):
    assert fine_tuning(**given).get("joining") == share


def test_flags_are_parsed_beside_another_copy_of_the_package(tmp_path, monkeypatch):
    (tmp_path / "fairseq_cmpt").mkdir()
    (tmp_path / "fairseq_cmpt/__init__.py").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="--joining: invalid float"):
        parse_flags(["--joining", "half"])


@pytest.mark.parametrize(
    ("pair", "reported", "valid", "shares"),
    [
        ("es-bzd", {"directions": {"es-bzd": {"valid_novelty": 1.2, "shares_a_script": True}}}, 500, (None, None)),
        ("es-bzd", {"directions": {"es-bzd": {"valid_novelty": 2.4, "shares_a_script": True}}}, 500, (0.2, 0.2)),
        ("es-bzd", {"directions": {"es-bzd": {"valid_novelty": 2.4, "shares_a_script": True}}}, 10, (None, None)),
        (
            "es-gn",
            {"directions": {"es-gn": {"valid_novelty": 2.4, "shares_a_script": True, "copied_share": 0.3}}},
            500,
            (0.2, None),
        ),
        ("bo-zh", {"directions": {"bo-zh": {"valid_novelty": 2.4, "shares_a_script": False}}}, 500, (None, None)),
        ("ug-en", {"dictionaries": {"en-ug": 900}}, 500, (0.5, None)),
    ],
)
def test_words_are_swapped_for_a_dictionary_or_for_a_valid_set_of_another_domain(pair, reported, valid, shares):
    splits = {"train": [("corpus", 5000)], "valid": [("corpus", valid)]}
    languages = {code: {"pieces_per_sentence": 10, "longest": 50} for code in pair.split("-")}
    report = {"texts": {pair: {"splits": splits, "pieces": {"train": 1, "valid": 0}}}, "languages": languages}
    options = resolve_recipe(TranslationConfig(preset="quick"), Corpus(report | reported, 2)).stages[-1].options
    assert (options.get("swapping"), options.get("glossing")) == shares


@pytest.mark.parametrize(("lines", "novelty", "share"), [(5000, 1, 1), (2000, 1, None), (2000, 2, 1), (0, 2, None)])
def test_fewer_monolingual_lines_than_pairs_are_denoised_only_for_a_valid_set_of_another_domain(lines, novelty, share):
    pairs = {"splits": {"train": [("corpus", 5000)], "valid": [("corpus", 500)]}, "pieces": {"train": 1, "valid": 0}}
    report = {
        "texts": {"ug-en": pairs, "en": {"splits": {"train": [("corpus", lines)]}}},
        "languages": {code: {"pieces_per_sentence": 10, "longest": 50} for code in ("ug", "en")},
        "directions": {"en-ug": {"valid_novelty": novelty}},
    }
    config = TranslationConfig(preset="quick", preparing=PrepareOptions(directions=[("ug", "en")]))
    assert resolve_recipe(config, Corpus(report, 2)).stages[-1].options.get("denoising_share") == share


def test_fine_tune_pre_trains_on_every_pair_and_keeps_only_the_named_directions():
    text = {"splits": {"train": [("corpus", 5000)]}}
    languages = {code: {"pieces_per_sentence": 10, "longest": 50} for code in ("bo", "ug", "zh")}
    texts = {name: text | {"pieces": {}} for name in ("bo-zh", "ug-zh")}
    corpus, config = Corpus({"texts": texts, "languages": languages}, 2), TranslationConfig(preset="quick")
    found = resolve_recipe(replace(config, fine_tune=[("zh", "bo")]), corpus)
    assert [stage.options["lang_pairs"] for stage in found.stages] == ["bo-zh,zh-bo,ug-zh,zh-ug", "zh-bo"]
    assert (found.directions, found.shares) == ([("zh", "bo")], {"stage2": 0.5, "finetune": 0.5})
    with pytest.raises(UserError, match="cannot --fine-tune bo-ug, as the run has pairs only of bo-zh, ug-zh"):
        resolve_recipe(replace(config, fine_tune=[("bo", "ug")]), corpus)
    with pytest.raises(UserError, match="needs both stage 2 and fine-tuning"):
        resolve_recipe(replace(config, fine_tune=[("bo", "zh")], shares=(0, 0, 1)), corpus)
