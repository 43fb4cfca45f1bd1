"""A run's state: its recipe, the progress of its stages, and which weights are its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fairseq_cmpt.runs.options import apply_user_overrides
from fairseq_cmpt.saved.progress import Budget, Progress, Trace
from fairseq_cmpt.support.flags import Options
from fairseq_cmpt.text.languages import Direction


@dataclass(frozen=True)
class StageRecipe:
    name: str
    share: float  # the stage's share of the budget
    options: Options


@dataclass(frozen=True)
class Recipe:
    """Each stage's options and share of the budget. The stages' lengths come from the budget."""

    stages: list[StageRecipe] = field(default_factory=list)
    directions: list[Direction] = field(default_factory=list)
    usual_updates: int = 0  # the total for all stages, if the budget is open
    flat_interval: int = 0  # the updates between validations, while waiting for valid to stop improving
    back_translated_lines: int = 0  # the most monolingual lines to back-translate, per target language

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
        """Returns the stage's share of the remaining budget. Only the last stage may have an open one."""
        remaining = self.stages[self.stages.index(stage) :]
        if budget.is_open and (len(remaining) > 1 or stage.options.get("disable_validation")):
            budget = Budget(self.usual_updates)
        own = budget.part(stage.share / sum(later.share for later in remaining), updates_done, seconds_done)
        if own.updates and budget.updates:  # leave at least one update for each later stage
            return replace(own, updates=max(min(own.updates, budget.updates - updates_done - len(remaining) + 1), 1))
        return own

    def shared_out(self, updates: int) -> dict[str, int]:
        """Returns how many of `updates` each stage gets."""
        parts: dict[str, int] = {}
        for stage in self.stages:
            parts[stage.name] = self.budget_of(stage, Budget(updates), sum(parts.values()), 0).updates or 1
        return parts


@dataclass(frozen=True)
class Plan:
    """A fixed learning-rate trace for each stage. It applies only under `budget`; any other is split by shares."""

    budget: Budget
    traces: dict[str, Trace]

    @property
    def updates(self) -> int:
        return sum(trace.updates for trace in self.traces.values())


@dataclass(frozen=True)
class Choice:
    """Which weights are the run's model."""

    end: tuple[int, float]  # the last stage's updates and seconds when they were chosen
    plan: Plan  # the budget and traces that produced the weights
    valid: float | None = None  # their validation score
    is_earlier: bool = False  # True if training further gave no better model


@dataclass
class State:
    inputs: dict[str, str | None] = field(default_factory=dict)  # fingerprints of its text and its models
    data: str | None = None  # the fingerprint of its data folder
    # Fingerprints of NLI's scored pairs by split, independent of the encoder.
    sets: dict[str, str] = field(default_factory=dict)
    threads: int | None = None
    irregularities: list[str] = field(default_factory=list)  # why a repeat may give other weights
    recipe: Recipe = field(default_factory=Recipe)
    plan: Plan | None = None
    choice: Choice | None = None
    progress: dict[str, Progress] = field(default_factory=dict)  # the finished stages, in order

    @property
    def passes(self) -> int:
        """The epoch in which training ended, as --dropout-ramp counts it."""
        *earlier, last = self.progress
        counted = epochs_to_continue({name: self.progress[name] for name in earlier}) or 0
        return self.progress[last].epoch + self.recipe.stages[-1].options.get("earlier_passes", counted)


def epochs_to_continue(done: Mapping[str, Progress]) -> int | None:
    """Returns the epochs that stage 2 completed. Fine-tuning continues its ramps from there."""
    return done["stage2"].epoch - 1 if "stage2" in done else None
