"""What a run has settled, and what it has done."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fairseq_cmpt.runs.options import apply_user_overrides
from fairseq_cmpt.saved.progress import Budget, Progress, Trace
from fairseq_cmpt.support.flags import Options
from fairseq_cmpt.text.languages import Direction


@dataclass(frozen=True)
class StageRecipe:
    name: str
    share: float  # of the budget
    options: Options


@dataclass(frozen=True)
class Recipe:
    """What each stage trains. How long it trains is the budget's business."""

    stages: list[StageRecipe] = field(default_factory=list)
    directions: list[Direction] = field(default_factory=list)
    usual_updates: int = 0  # of all stages together, where the budget gives them no length
    flat_interval: int = 0  # the updates between validations, while waiting for valid to stop improving
    back_translated_lines: int = 0  # of each target language at most, between stage 2 and fine-tuning

    def amended(self, user: Options) -> "Recipe":
        stages = [replace(stage, options=apply_user_overrides(stage.options, user)) for stage in self.stages]
        return replace(self, stages=stages)

    @property
    def shares(self) -> dict[str, float]:
        return {stage.name: stage.share for stage in self.stages}

    @property
    def uses_monolingual_text(self) -> bool:
        denoises = any(stage.name == "stage1" or stage.options.get("denoising_share") for stage in self.stages)
        return denoises or bool(self.back_translated_lines)

    def budget_of(self, stage: StageRecipe, budget: Budget, updates_done: int, seconds_done: float) -> Budget:
        """The stage's part of what the earlier ones have left. Only the last can wait for valid to stop improving."""
        remaining = self.stages[self.stages.index(stage) :]
        if budget.is_open and (len(remaining) > 1 or stage.options.get("disable_validation")):
            budget = Budget(self.usual_updates)
        own = budget.part(stage.share / sum(later.share for later in remaining), updates_done, seconds_done)
        if own.updates and budget.updates:  # each later stage needs one too
            return replace(own, updates=max(min(own.updates, budget.updates - updates_done - len(remaining) + 1), 1))
        return own

    def shared_out(self, updates: int) -> dict[str, int]:
        """By stage."""
        parts: dict[str, int] = {}
        for stage in self.stages:
            parts[stage.name] = self.budget_of(stage, Budget(updates), sum(parts.values()), 0).updates or 1
        return parts


@dataclass(frozen=True)
class Plan:
    """Under this budget, each stage follows its trace. Under another, the stages get their shares."""

    budget: Budget
    traces: dict[str, Trace]

    @property
    def updates(self) -> int:
        return sum(trace.updates for trace in self.traces.values())


@dataclass(frozen=True)
class Choice:
    """Which weights are the run's model."""

    end: tuple[int, float]  # the last stage's updates and seconds when they were chosen
    plan: Plan  # that leads to them
    valid: float | None = None  # their score
    is_earlier: bool = False  # going further gave no better model


@dataclass
class State:
    inputs: dict[str, str | None] = field(default_factory=dict)  # fingerprints of its text and its models
    data: str | None = None  # the fingerprint of its data folder
    sets: dict[str, str] = field(default_factory=dict)  # by split: those of NLI's pairs, whatever the encoder
    threads: int | None = None
    irregularities: list[str] = field(default_factory=list)  # why a repeat may give other weights
    recipe: Recipe = field(default_factory=Recipe)
    plan: Plan | None = None
    choice: Choice | None = None
    progress: dict[str, Progress] = field(default_factory=dict)  # of each stage that has ended, in order

    @property
    def passes(self) -> int:
        """The epoch in which training ended, as --dropout-ramp counts it."""
        *earlier, last = self.progress
        counted = epochs_to_continue({name: self.progress[name] for name in earlier}) or 0
        return self.progress[last].epoch + self.recipe.stages[-1].options.get("earlier_passes", counted)


def epochs_to_continue(done: Mapping[str, Progress]) -> int | None:
    """Fine-tuning continues stage 2's epoch count, and so its dropout and its lengths."""
    return done["stage2"].epoch - 1 if "stage2" in done else None
