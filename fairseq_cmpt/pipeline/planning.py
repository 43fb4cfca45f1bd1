"""The three stages of `cmpt train`, from its options and what the data holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.pipeline.fitting import fitting_dropout, fitting_shares, fitting_warm_start
from fairseq_cmpt.pipeline.presets import PRESETS
from fairseq_cmpt.pipeline.stages import SHARED_FLAGS, Stage
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.tokenizer import ADDED_TO_SOURCE

# Each one's folder, title and number of checkpoints.
STAGES = (("stage1", "stage 1, denoising", 1), ("stage2", "stage 2, translation", 2), ("finetune", "fine-tuning", 4))
_VALID_LINES, _MIN_VALID_LINES = 400, 50  # of all directions together, and of each
_MIN_POSITIONS = 32
_MIN_UPDATES_BETWEEN_VALIDATIONS = 400  # one takes as long as 15 to 45 updates


@dataclass(frozen=True)
class RunOptions:
    preparing: PrepareOptions = field(default_factory=PrepareOptions)
    preset: str = "tiny"
    minutes: float | None = None
    updates: int | None = None
    fairseq_flags: Sequence[str] = ()
    init_from: Path | None = None  # a model folder
    objectives: Sequence[str] = ()  # of tagging, in both pre-training stages
    processes: int = 1
    shares: Sequence[float] | None = None  # in place of the preset's
    scored_split: str = "test"
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if self.shares and (len(self.shares) != len(STAGES) or not all(0 <= share < inf for share in self.shares)):
            raise UserError("--shares takes three numbers, for stage 1, stage 2 and fine-tuning, like 5,45,50")
        if self.shares and not any(self.shares[1:]):
            raise UserError("--shares leaves nothing to translation; give some to stage 2 or to fine-tuning")

    def share_by_stage(self, report: dict[str, Any]) -> dict[str, float]:
        """Of the updates or the time. A stage without any is left out."""
        shares = self.shares or fitting_shares(PRESETS[self.preset], report)
        return {name: share / sum(shares) for (name, *_), share in zip(STAGES, shares, strict=True) if share}


def divide_updates(updates: int, shares: dict[str, float]) -> dict[str, int]:
    """Each stage gets at least one, and the longest makes up the sum."""
    plan = {name: max(round(updates * share), 1) for name, share in shares.items()}
    longest = max(plan, key=plan.__getitem__)
    return plan | {longest: max(plan[longest] + updates - sum(plan.values()), 1)}


def plan_stages(
    run: Path, options: RunOptions, directions: Sequence[Direction], report: dict[str, Any], updates: int
) -> list[Stage]:
    """`updates` is of all stages together."""
    preset = PRESETS[options.preset]
    has_valid = any(lines_in(text, "valid") for name, text in report["texts"].items() if "-" in name)
    translation = f"--task cmpt_translation --lang-pairs {','.join(map('-'.join, directions))}"
    if has_valid:
        translation += " --score-valid --best-checkpoint-metric chrf --maximize-best-checkpoint-metric"
    tagging = f"--objectives {','.join(options.objectives)}" if options.objectives else ""
    own_flags = (
        f"--task cmpt_denoising {tagging}",
        f"{translation} --both-directions --contrastive-weight {preset.contrastive_weight} {tagging}",
        f"{translation} --mlm-weight 0 --contrastive-weight 0",
    )

    model, optimizer, rates = preset.flags, preset.optimizer, list(preset.rates)
    if preset.max_tokens:
        model += f" --max-tokens {preset.max_tokens}"
    if preset.fitted:
        model += f" --dropout {fitting_dropout(preset, report, updates * options.processes)}"
    if options.init_from:
        config = ModelCard.load(options.init_from).config
        model += f" {_size_flags(config)}"
        optimizer, max_rate = fitting_warm_start(preset, config)
        rates = [min(rate, max_rate) for rate in rates]
    # Positions that training never reaches stay random, so longer input is better split.
    positions = max(_MIN_POSITIONS, *(texts["longest"] + ADDED_TO_SOURCE for texts in report["languages"].values()))
    valid_lines = max(_VALID_LINES // len(directions), _MIN_VALID_LINES)
    shared = (
        f"{model} --max-source-positions {positions} --max-target-positions {positions} "
        f"--criterion cmpt_joint --label-smoothing 0.1 {optimizer} {SHARED_FLAGS} --seed {options.preparing.seed} "
        + (f"--valid-lines {valid_lines}" if has_valid else "--disable-validation")
    )

    stages, start, shares = [], options.init_from, options.share_by_stage(report)
    for (name, title, checkpoints), own, rate in zip(STAGES, own_flags, rates, strict=True):
        if name not in shares:
            continue
        if preset.fitted:
            checkpoints = min(checkpoints, ceil(updates * shares[name] / _MIN_UPDATES_BETWEEN_VALIDATIONS))
        flags = [str(run / "data"), *f"{own} {shared} --lr {rate}".split()]
        flags += ["--tensorboard-logdir", str(run / "tensorboard" / name)] if options.tensorboard else []
        stages.append(Stage(title, run / name, flags, options.fairseq_flags, start, checkpoints, options.processes))
        start = run / name / LAST_CHECKPOINT
    return stages


def _size_flags(config: NetworkConfig) -> str:
    stacks = (
        f"--{name}-layers {stack.layers} --{name}-ffn-embed-dim {stack.feed_forward} "
        f"--{name}-attention-heads {stack.heads}"
        for name, stack in config.stacks.items()
    )
    return " ".join([f"--encoder-embed-dim {config.width}", *stacks])
