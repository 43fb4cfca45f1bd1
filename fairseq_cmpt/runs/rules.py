"""A translator's recipe: the preset, then rules that read the corpus and the starting model, then the user's flags."""

from bisect import bisect
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.nn.config import ARCHITECTURES, NetworkConfig
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.presets import ADAMW, MUON, PRESETS, Preset, for_fine_tuning, wide
from fairseq_cmpt.runs.stages import STAGES
from fairseq_cmpt.runs.state import Recipe, StageRecipe
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.progress import Budget
from fairseq_cmpt.saved.records import read_report
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import Options
from fairseq_cmpt.text.languages import Direction, one_way, parse_direction
from fairseq_cmpt.text.tokenizer import Tokenizer

_PRESETS_BY_SIZE = ("quick", "wide", "small")
# The thresholds at which the next larger preset is chosen.
_PARALLEL_BYTES, _SECONDS, _UPDATES = (1e6, 1e8), (15 * 60, 24 * 3600), (2500, 40_000)
_BYTES_PER_PIECE, _MIN_PIECES = 200, 4000  # Chinese needs about that many for its characters
_USUAL_PIECES, _BYTES_PER_RARE_PIECE = 8000, 1500  # beyond 8,000 pieces, each needs more text to be learnt
_USUAL_PASSES, _MIN_UPDATES = 60, 300
_MIN_POSITIONS = 32
_MONOLINGUAL_LINES_PER_PAIR = 2
_LONG_VALID, _CONCATENATED_FOR_LONG_VALID = 1.5, 0.7
_NOVEL_VALID = 1.5  # in-domain valid sets had up to 1.3, and those of another domain from 1.6
_SWAPPED, _SWAPPED_FOR_A_DICTIONARY, _GLOSSED = 0.2, 0.5, 0.2
_MANY_COPIED = 0.2  # Bribri and Sorbian pairs copy about 5% of their rarest words, and Guarani news a third
_LARGE_MODELS_BATCH = 2048  # tokens, so that it fits a laptop's memory
_FOR_A_QUICK_MUON = {"piece_families": True, "muon_momentum": 0.85}
_PASSES_BETWEEN_CHECKS, _CHECK_INTERVALS = 3, (100, 2000)
_VALID_LINES, _MIN_VALID_LINES = 400, 50  # for all directions together, and the least for each


class Corpus(NamedTuple):
    """The statistics of a data folder that the rules use."""

    report: dict[str, Any]
    framing_size: int

    @classmethod
    def of(cls, data: Path) -> "Corpus":
        return cls(read_report(data), Tokenizer.load(data).framing_size)

    def lines(self, split: str, parallel: bool = True) -> int:
        return sum(lines_in(text, split) for name, text in self.report["texts"].items() if ("-" in name) == parallel)

    @property
    def has_long_valid_pairs(self) -> bool:
        """True if valid pairs are on average over 1.5 times as long as training pairs of the same languages."""
        texts = [text for name, text in self.report["texts"].items() if "-" in name]
        usual = [
            (text["pieces"]["valid"], lines_in(text, "valid") * text["pieces"]["train"] / lines_in(text, "train"))
            for text in texts
            if lines_in(text, "valid") and lines_in(text, "train")
        ]
        return sum(pieces for pieces, _ in usual) > _LONG_VALID * sum(expected for _, expected in usual)

    @property
    def has_several_corpora(self) -> bool:
        """True if some pair's training text is from more than one."""
        texts = (text for name, text in self.report["texts"].items() if "-" in name)
        return any(len(dict(text["splits"].get("train", ()))) > 1 for text in texts)

    def has_novel_valid(self, direction: Direction) -> bool:
        """True if the valid sources have clearly rarer words than new lines of the training text's kind would."""
        return self._words(direction).get("valid_novelty", 0) > _NOVEL_VALID and self.lines("valid") >= _MIN_VALID_LINES

    def gains_by_swapping(self, direction: Direction) -> bool:
        """Within the domain it costs more than it gives. It copies unknown words, so it needs one script."""
        return self.has_novel_valid(direction) and self._words(direction).get("shares_a_script", False)

    def gains_by_glossing(self, direction: Direction) -> bool:
        """Pairs that are full of loanwords teach copying by themselves, and more of it leaves the text untranslated."""
        return self.gains_by_swapping(direction) and self._words(direction).get("copied_share", 0) < _MANY_COPIED

    def gains_by_denoising(self, direction: Direction) -> bool:
        """It takes as many monolingual lines of the target as pairs. Where valid is unlike the pairs, any will do."""
        lines = self.training_lines(direction[1])
        return lines >= (1 if self.has_novel_valid(direction[::-1]) else self.training_lines(*direction))

    def has_dictionary(self, direction: Direction) -> bool:
        return "-".join(sorted(direction)) in self.report.get("dictionaries", {})

    def training_lines(self, *languages: str) -> int:
        """Returns the number of monolingual training lines of one language, or of training pairs of two."""
        texts = (text for name, text in self.report["texts"].items() if {*name.split("-")} == {*languages})
        return sum(lines_in(text, "train") for text in texts)

    @property
    def positions(self) -> int:
        """The positions that the longest sentence needs. Any further ones would stay untrained."""
        longest = max(text["longest"] for text in self.report["languages"].values())
        return max(longest + self.framing_size, _MIN_POSITIONS)

    def updates_per_pass(self, options: Options, processes: int) -> float:
        """Returns the updates in one epoch of the parallel text. A batch counts each pair's longer side."""
        pieces = {code: text["pieces_per_sentence"] for code, text in self.report["languages"].items()}
        pairs = {name: lines_in(text, "train") for name, text in self.report["texts"].items() if "-" in name}
        longer = {name: max(pieces[code] for code in name.split("-")) for name, lines in pairs.items() if lines}
        tokens = sum(pairs[name] * (length + self.framing_size) for name, length in longer.items())
        sizes = ((tokens, options.get("max_tokens")), (self.lines("train"), options.get("batch_size")))
        return max(total / size for total, size in sizes if size) / (processes * options.get("update_freq", 1))

    def _words(self, direction: Direction) -> dict[str, Any]:
        return self.report.get("directions", {}).get("-".join(direction), {})


def fitting_preset(parallel_bytes: int, budget: Budget) -> str:
    """Returns the name of the largest preset that both the text's size and the budget allow."""
    limits = ((_PARALLEL_BYTES, parallel_bytes), (_SECONDS, budget.seconds), (_UPDATES, budget.updates))
    return _PRESETS_BY_SIZE[min(bisect(steps, limit) for steps, limit in limits if limit is not None)]


def fitting_vocab_size(preset: Preset, corpus_bytes: int) -> int:
    if not preset.fitted:
        return preset.vocab_size
    usual = min(max(corpus_bytes // _BYTES_PER_PIECE, _MIN_PIECES), _USUAL_PIECES)
    return min(max(usual, corpus_bytes // _BYTES_PER_RARE_PIECE), preset.vocab_size)


def resolve_recipe(config: TranslationConfig, corpus: Corpus, start: ModelCard | None = None) -> Recipe:
    """Returns each stage's options and share of the budget. `start` is the card of `config.init_from`."""
    assert config.preset
    if not corpus.lines("train"):
        raise UserError("the corpus has no parallel training text; name it like train.bo-zh.bo, or pass --pair")
    preset, user, network = PRESETS[config.preset](), config.flags, start.config if start else None
    shared = _network(preset, corpus, network, user) | {"seed": config.seed}
    if start and start.config.has_decoder and (user.get("lora") or start.imported):
        preset = for_fine_tuning(preset, start.config.width, has_adapters=bool(user.get("lora")))
    else:
        shared |= _options_for_size(preset, shared | user, is_warm=start is not None)
    shared = preset.training | shared
    if shared.get("joining") and corpus.has_long_valid_pairs:  # only then does more concatenation pay
        shared["joining"] = _CONCATENATED_FOR_LONG_VALID

    pre_trained = list(config.preparing.directions) or _all_directions(corpus)
    directions = list(config.fine_tune) or pre_trained
    if absent := [pair for pair in directions if pair not in pre_trained and pair[::-1] not in pre_trained]:
        pairs = ", ".join("-".join(sorted(pair)) for pair in one_way(pre_trained))
        raise UserError(f"cannot --fine-tune {'-'.join(absent[0])}, as the run has pairs only of {pairs}")
    own = _stage_options(preset, config, corpus, directions, is_warm=start is not None)
    has_helpers = len(one_way(pre_trained)) > len(one_way(directions))
    if has_helpers:
        own["stage2"] = _stage_options(preset, config, corpus, pre_trained, is_warm=start is not None)["stage2"]
    shares = config.shares or _shares(preset, corpus, network, has_helpers)
    if has_helpers and not all(shares[1:]):
        raise UserError("--fine-tune needs both stage 2 and fine-tuning; give each a share, like --shares 0,50,50")
    if config.back_translate and not all(shares[1:]):
        raise UserError("--back-translate needs both stage 2 and fine-tuning; give each a share, like --shares 5,45,50")
    stages = [
        StageRecipe(name, share / sum(shares), own[name] | shared | {"lr": min(rate, shared.get("lr", rate))})
        for name, share, rate in zip(STAGES, shares, preset.rates, strict=True)
        if share
    ]
    per_pass, usual = corpus.updates_per_pass(shared | user, config.processes), preset.updates
    if preset.fitted:
        usual = min(max(round(_USUAL_PASSES * per_pass), _MIN_UPDATES), usual)
    interval = min(max(round(_PASSES_BETWEEN_CHECKS * per_pass), _CHECK_INTERVALS[0]), _CHECK_INTERVALS[1])
    return Recipe(stages, directions, usual, interval, config.back_translate or 0).amended(user)


def _all_directions(corpus: Corpus) -> list[Direction]:
    pairs = [name for name, text in corpus.report["texts"].items() if "-" in name and lines_in(text, "train")]
    return [direction for a, b in map(parse_direction, pairs) for direction in ((a, b), (b, a))]


def _shares(
    preset: Preset, corpus: Corpus, start: NetworkConfig | None, has_helpers: bool
) -> tuple[float, float, float]:
    """Returns the stages' shares. Stage 1 is skipped after a translator, or if monolingual text is scarce."""
    has_little_text = corpus.lines("train", parallel=False) < _MONOLINGUAL_LINES_PER_PAIR * corpus.lines("train")
    skips_stage_1 = (start and start.has_decoder) or (preset.fitted and has_little_text)
    first, second, last = preset.shares
    if has_helpers and second < last:  # stage 2 is all the time that the other pairs get
        second = last = (second + last) / 2
    return 0 if skips_stage_1 else first, second, last


def _stage_options(
    preset: Preset, config: TranslationConfig, corpus: Corpus, directions: list[Direction], is_warm: bool
) -> dict[str, Options]:
    """Returns each stage's own options: its task, its losses and its validation."""
    translation: Options = {"task": "cmpt_translation", "lang_pairs": ",".join(map("-".join, directions))}
    validation: Options = {"disable_validation": True}
    if corpus.lines("valid"):
        validation = {"valid_lines": max(_VALID_LINES // len(directions), _MIN_VALID_LINES)}
        translation |= {"score_valid": True, "best_checkpoint_metric": "chrf", "maximize_best_checkpoint_metric": True}
    if any(map(corpus.gains_by_denoising, directions)) and preset.fitted and not (is_warm or config.back_translate):
        translation["denoising_share"] = 1
    if corpus.lines("valid") and (corpus.has_several_corpora or any(map(corpus.has_novel_valid, directions))):
        translation["follow_valid"] = True
    if preset.fitted and not is_warm and any(map(corpus.gains_by_swapping, directions)):
        translation["swapping"] = _SWAPPED
        translation |= {"glossing": _GLOSSED} if any(map(corpus.gains_by_glossing, directions)) else {}
    if any(map(corpus.has_dictionary, directions)):
        translation["swapping"] = _SWAPPED_FOR_A_DICTIONARY
    pre_training = validation | {"mlm_weight": preset.encoder_weight}
    if config.objectives:
        pre_training |= {"objectives": ",".join(config.objectives), "tagging_weight": preset.encoder_weight}
    contrastive = {"both_directions": True, "contrastive_weight": preset.contrastive_weight}
    return {
        "stage1": {"task": "cmpt_denoising"} | pre_training,
        "stage2": translation | pre_training | contrastive,
        "finetune": translation | validation | {"mlm_weight": 0, "contrastive_weight": 0},
    }


def _network(preset: Preset, corpus: Corpus, start: NetworkConfig | None, user: Options) -> Options:
    """Returns the network's size options. A starting model fixes them, except that its positions can grow."""
    options = {} if "arch" in user else dict(preset.network)
    options |= {"max_source_positions": corpus.positions, "max_target_positions": corpus.positions}
    if start is None:
        return options
    options["encoder_embed_dim"] = start.width
    for (name, stack), side in zip(start.stacks.items(), ("source", "target"), strict=False):
        options[f"{name}_layers"] = stack.layers
        options[f"{name}_ffn_embed_dim"] = stack.feed_forward
        options[f"{name}_attention_heads"] = stack.heads
        options[f"max_{side}_positions"] = max(stack.max_positions, corpus.positions)
    return options | ({"no_deepnorm": not start.deepnorm} if start.has_decoder else {})


def _options_for_size(preset: Preset, asked: Options, is_warm: bool) -> Options:
    """Returns the optimiser, its highest safe `lr` and a large model's batch. A trained model needs a lower rate."""
    width, layers = _size(asked)
    is_preset_size = not is_warm and (width, layers) == _size(preset.network)
    is_large = not is_preset_size and (width > _size(wide().network)[0] or layers > 12)
    usual = preset.training.get("optimizer", ADAMW)
    optimizer = asked.get("optimizer", ADAMW if is_large else usual)
    ceilings = (
        (1e-4, is_warm and width >= 512),
        (5e-4, not is_warm and is_large and (width >= 512 or layers > 24)),
        (1e-3, is_large),
        (2e-3, optimizer not in (usual, MUON)),
        (3e-3, is_warm),
    )
    starts_quickly = preset.training.get("quick_start", False) and not is_warm and layers <= 12
    options = {
        "optimizer": optimizer,
        "lr": next((rate for rate, applies in ceilings if applies), max(preset.rates)),
        "weight_decay": 0.1 if optimizer == MUON else 0.01,
        "fp16_no_flatten_grads": optimizer == MUON,  # Muon needs this under --fp16
        "quick_start": starts_quickly,
    }
    options |= {"max_tokens": _LARGE_MODELS_BATCH} if is_large and preset.fitted else {}
    return options | (_FOR_A_QUICK_MUON if starts_quickly and optimizer == MUON else {})


def _size(options: Options) -> tuple[int, int]:
    """Returns the width and the number of encoder layers."""
    if not (usual := ARCHITECTURES.get(options["arch"])):
        raise UserError(f"cmpt train takes --arch {', '.join(ARCHITECTURES)}, and not {options['arch']}")
    return options.get("encoder_embed_dim") or usual.width, options.get("encoder_layers") or usual.layers
