"""What a run trains: defaults, then a preset, then the corpus's rules, then the user's flags.

A recipe is settled when its run first starts, and then stays as it is. How long it trains is the budget's business.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from math import inf
from pathlib import Path

from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.pipeline import fine_tuning, rules
from fairseq_cmpt.pipeline.presets import PRESETS
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.languages import Direction, parse_direction

RECIPE_FILE = "recipe.json"
STAGE_TITLES = {"stage1": "stage 1, denoising", "stage2": "stage 2, translation", "finetune": "fine-tuning"}
_DEFAULTS = Settings(
    criterion="cmpt_joint",
    label_smoothing=0.1,
    clip_norm=1,
    lr_scheduler="cmpt_hold",
    warmup_share=0.125,
    decay_share=0.4,
)
_SCORED = Settings(score_valid=True, best_checkpoint_metric="chrf", maximize_best_checkpoint_metric=True)
_VALID_LINES, _MIN_VALID_LINES = 400, 50  # of all directions together, and of each


@dataclass(frozen=True)
class Request:
    """What the user asked for. None leaves the choice to the rules."""

    preparing: PrepareOptions = field(default_factory=PrepareOptions)
    vocab_size: int | None = None
    preset: str | None = None
    shares: Sequence[float] | None = None
    objectives: Sequence[str] = ()  # of tagging, in both pre-training stages
    init_from: Path | None = None  # a model folder
    teacher: Path | None = None
    back_translate: int | None = None  # at most this many monolingual lines of each language
    processes: int = 1
    flags: Settings = field(default_factory=Settings)
    seed: int = 1  # of training alone
    split_seed: int | None = None

    def __post_init__(self) -> None:
        if self.shares and (
            len(self.shares) != len(STAGE_TITLES) or not all(0 <= share < inf for share in self.shares)
        ):
            raise UserError("--shares takes three numbers, for stage 1, stage 2 and fine-tuning, like 5,45,50")
        if self.shares and not any(self.shares[1:]):
            raise UserError("--shares leaves nothing to translation; give some to stage 2 or to fine-tuning")
        if any(
            size is not None and size < 1
            for size in (self.flags.max_tokens, self.flags.batch_size, self.flags.update_freq)
        ):
            raise UserError("--max-tokens, --batch-size and --update-freq must be above 0")


@dataclass(frozen=True)
class StageRecipe:
    name: str
    share: float  # of the budget
    settings: Settings


@dataclass(frozen=True)
class Recipe:
    directions: list[Direction]
    stages: list[StageRecipe]
    usual_updates: int  # of all stages together, where the budget gives them no length
    flat_interval: int  # the updates between validations, while waiting for valid to stop improving
    back_translated_lines: int = 0  # of each target language at most, between stage 2 and fine-tuning
    counts_on: bool = False  # fine-tuning goes on from stage 2's dropout and lengths; in release 1 it began anew

    @classmethod
    def load(cls, run: Path) -> "Recipe":
        stored = read_json(run / RECIPE_FILE)
        stages = [StageRecipe(**stage | {"settings": Settings.of(stage["settings"])}) for stage in stored["stages"]]
        return replace(cls(**stored), stages=stages, directions=[(a, b) for a, b in stored["directions"]])

    def save(self, run: Path) -> None:
        stages = [vars(stage) | {"settings": stage.settings.given()} for stage in self.stages]
        write_json(run / RECIPE_FILE, asdict(self) | {"stages": stages})

    def amended(self, user: Settings) -> "Recipe":
        stages = [replace(stage, settings=rules.yielding_to(user, stage.settings)) for stage in self.stages]
        return replace(self, stages=stages)

    @property
    def uses_monolingual_text(self) -> bool:
        denoises = any(stage.name == "stage1" or stage.settings.denoising_share for stage in self.stages)
        return denoises or bool(self.back_translated_lines)

    def ramp_passes(self, epochs: Mapping[str, int]) -> int:
        """How far --dropout-ramp has come, from the epoch in which each stage ended."""
        *earlier, last = epochs
        return epochs[last] + (epochs["stage2"] - 1 if self.counts_on and "stage2" in earlier else 0)

    def budget_of(self, stage: StageRecipe, budget: Budget, updates_done: int, seconds_done: float) -> Budget:
        """The stage's part of what the earlier ones have left. Only the last can wait for valid to stop improving."""
        remaining = self.stages[self.stages.index(stage) :]
        if budget.is_open and (len(remaining) > 1 or stage.settings.disable_validation):
            budget = Budget(self.usual_updates)
        own = budget.part(stage.share / sum(later.share for later in remaining), updates_done, seconds_done)
        if own.updates and budget.updates:  # each later stage needs one too
            return replace(own, updates=max(min(own.updates, budget.updates - updates_done - len(remaining) + 1), 1))
        return own


def linear_decay(updates: int) -> Settings:
    """A warm-up of an eighth, then straight down to 0: for NLI, and for runs that release 1 started."""
    warm_up = min(updates // 8, 4000)
    return Settings(lr_scheduler="cmpt_hold", warmup_updates=warm_up, decay_share=1 - warm_up / updates, clip_norm=1)


def resolve_recipe(request: Request, corpus: rules.Corpus, start: NetworkConfig | None = None) -> Recipe:
    """`start` is the network of `request.init_from`."""
    assert request.preset
    preset, user, directions = PRESETS[request.preset], request.flags, trained_directions(request, corpus)
    is_gentle = fine_tuning.is_gentle(request.init_from, start, user)
    preset = fine_tuning.tuning_preset(preset, start, user, is_gentle)
    shape = rules.fitting_shape(preset, corpus, start, user)
    optimizer = Settings() if is_gentle else rules.fitting_optimizer(preset, shape, start is not None, user)
    shared = _DEFAULTS | preset.training | shape | optimizer | Settings(seed=request.seed)
    shared |= Settings(joining=rules.fitting_joining(preset, corpus))
    own = stage_settings(request, corpus, directions, preset.contrastive_weight, preset.encoder_weight)
    if start is None and not request.back_translate:
        denoising = Settings(denoising_share=rules.fitting_denoising_share(preset, corpus, directions))
        own |= {name: own[name] | denoising for name in ("stage2", "finetune")}

    shares = request.shares or rules.fitting_shares(preset, corpus)
    stages = [
        StageRecipe(name, share / sum(shares), shared | own[name] | Settings(lr=min(rate, optimizer.lr or rate)))
        for name, share, rate in zip(STAGE_TITLES, shares, preset.rates, strict=True)
        if share
    ]
    per_pass = corpus.updates_per_pass(shared | user, request.processes)
    usual, interval = rules.usual_updates(preset, per_pass), rules.check_interval(per_pass)
    lines = request.back_translate or 0
    if lines and not all(shares[1:]):
        raise UserError("--back-translate needs both stage 2 and fine-tuning; give each a share, like --shares 5,45,50")
    return Recipe(directions, stages, usual, interval, lines, counts_on=True).amended(user)


def stage_settings(
    request: Request,
    corpus: rules.Corpus,
    directions: Sequence[Direction],
    contrastive_weight: float,
    encoder_weight: float | None = None,
) -> dict[str, Settings]:
    """What makes each stage what it is: its task, its losses and its validation."""
    validation = Settings(valid_lines=max(_VALID_LINES // len(directions), _MIN_VALID_LINES))
    translation = Settings(task="cmpt_translation", lang_pairs=tuple(map("-".join, directions)))
    if corpus.lines("valid"):
        translation |= _SCORED
    else:
        validation = Settings(disable_validation=True)
    pre_training = validation | Settings(mlm_weight=encoder_weight)
    if request.objectives:
        pre_training |= Settings(objectives=tuple(request.objectives), tagging_weight=encoder_weight)
    return {
        "stage1": pre_training | Settings(task="cmpt_denoising"),
        "stage2": pre_training | translation | Settings(both_directions=True, contrastive_weight=contrastive_weight),
        "finetune": validation | translation | Settings(mlm_weight=0, contrastive_weight=0),
    }


def trained_directions(request: Request, corpus: rules.Corpus) -> list[Direction]:
    pairs = [name for name, text in corpus.report["texts"].items() if "-" in name and lines_in(text, "train")]
    if not pairs:
        raise UserError("the corpus has no parallel training text; name it like train.bo-zh.bo, or pass --pair")
    both_ways = [direction for a, b in map(parse_direction, pairs) for direction in ((a, b), (b, a))]
    return list(request.preparing.directions) or both_ways
