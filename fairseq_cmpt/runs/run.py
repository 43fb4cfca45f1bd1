"""A run is a config, a budget and a state. `Run.train` has its steps, for translation and NLI alike."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from fairseq_cmpt.runs import settings
from fairseq_cmpt.runs.config import RunConfig
from fairseq_cmpt.runs.run_folder import claim, discard_data, has_model, has_saved_work, only_writer
from fairseq_cmpt.runs.stages import STAGE_TITLES, Launch, Stage
from fairseq_cmpt.runs.state import State
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT
from fairseq_cmpt.saved.migrations.runs import upgrade_run
from fairseq_cmpt.saved.progress import Budget, Progress
from fairseq_cmpt.saved.readme import Origin, without_folders, write_readme
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import Options, as_arguments
from fairseq_cmpt.support.programs import in_own_process

logger = logging.getLogger(__name__)

Config = TypeVar("Config", bound=RunConfig)
AnyRun = TypeVar("AnyRun", bound="Run[Any]")

_CHECK_INTERVAL = 1000  # under a fixed budget, validation only reports progress


@dataclass
class Run(ABC, Generic[Config]):
    COMMAND: ClassVar[str]
    CONFIG: ClassVar[type]

    folder: Path
    config: Config
    budget: Budget = field(default_factory=Budget)
    launch: Launch = field(default_factory=Launch)
    state: State = field(default_factory=State)
    scores: dict[str, Any] = field(default_factory=dict)

    def train(self) -> None:
        """Runs every step. A step whose output is already in the folder is skipped, so calling this again resumes."""
        self.check()
        with only_writer(self.folder):
            self.resume()
            self.prepare_data()
            self.plan_stages()
            self.train_stages()
            self.keep_best_model()
            self.score()
            self.report()

    @abstractmethod
    def check(self) -> None:
        """Checks the config for mistakes, before anything is written."""

    def resume(self) -> None:
        """Loads the folder's saved state, if any, and refuses a config that differs from the saved one."""
        upgrade_run(self.folder)
        earlier, is_begun = settings.read(self.folder, self.COMMAND), has_saved_work(self.folder)
        if earlier and is_begun:
            config, _, self.state = settings.parsed(earlier, self.CONFIG, self.folder)
            left_open = (name for name in config.OPEN if getattr(self.config, name) is None)
            self.config = replace(self.config, **{name: getattr(config, name) for name in left_open})
        self.state.inputs = self.resolve_config()
        if earlier:
            of_run, of_flags = settings.changes(earlier, self.config, self.state.inputs)
            if is_begun:
                changed = settings.check_changes(self.folder, of_run | of_flags, has_model(self.folder))
                self.state.irregularities += [f"changed {name} midway" for name in changed]
            elif of_run:
                discard_data(self.folder)
        self.save()

    @abstractmethod
    def resolve_config(self) -> dict[str, str | None]:
        """Chooses the open config fields that preparing the data needs. Returns the fingerprints of the inputs."""

    @abstractmethod
    def prepare_data(self) -> None:
        """Writes `data/`."""

    @abstractmethod
    def plan_stages(self) -> None:
        """Saves the recipe in the state, with a plan if the stages' lengths are fixed."""

    def train_stages(self) -> None:
        """Trains each stage in turn, into a checkpoint folder of its own."""
        recipe, plan, start, done = self.state.recipe, self.state.plan, self.start, dict[str, Progress]()
        traces = plan.traces if plan and plan.budget == self.budget else {}
        for part in recipe.stages:
            added, seconds = self.before_stage(part.name, done)
            if trace := traces.get(part.name):
                budget = Budget(trace.updates)
            else:
                seconds += sum(one.seconds for one in done.values())
                budget = recipe.budget_of(part, self.budget, sum(one.updates for one in done.values()), seconds)
            interval = recipe.flat_interval if budget.is_open else _CHECK_INTERVAL
            options = {"init_from": start, "check_interval": interval} | added | part.options
            stage = Stage(self.folder / part.name, options, self.launch, self.config.processes, trace)
            done[part.name] = stage.run(budget, may_go_further=part is recipe.stages[-1])
            start = stage.folder / LAST_CHECKPOINT
        self.state.progress = done

    @property
    @abstractmethod
    def start(self) -> Path | None:
        """The model from which the first stage starts."""

    def before_stage(self, name: str, done: Mapping[str, Progress]) -> tuple[Options, float]:
        """Runs before a stage. Returns its extra options, and the seconds of the budget that this step used."""
        return {}, 0

    def keep_best_model(self, revise: Callable[..., Any] | None = None) -> None:
        """Writes the best checkpoint to `model/`, as `revise` returns it."""
        from fairseq_cmpt.runs.choosing import keep_best_model

        claim(self.folder, "model")
        self.state.choice = self.call_on_device(
            keep_best_model, self.folder, self.state, self.budget, self.launch.device, revise
        )
        self.save()

    @abstractmethod
    def score(self) -> None:
        """Writes a `scores.json`, and sets `scores`."""

    @abstractmethod
    def report(self) -> None:
        """Writes the model's README, and any HTML report."""

    def describe_model(self, **facts: Any) -> None:
        """Writes the model's README. The original command, and a licence that was given earlier, are kept."""
        assert self.state.choice
        model, stages, traces = self.folder / "model", self.state.recipe.stages, self.state.choice.plan.traces
        trained = [
            (STAGE_TITLES[stage.name], traces[stage.name].updates, without_folders(as_arguments(stage.options)))
            for stage in stages
        ]
        origin = Origin(without_folders(self.launch.command), stages[-1].options["seed"], stages=trained, **facts)
        if earlier := Origin.load(model):
            license = origin.license or earlier.license
            origin = replace(origin, command=earlier.command, version=earlier.version, license=license)
        write_readme(model, ModelCard.load(model), origin)

    def call_on_device(self, work: Callable[..., Any], *arguments: object) -> Any:
        """Calls `work`, in a child process if it may use a GPU, so that its GPU memory is freed afterwards."""
        return work(*arguments) if self.launch.device == "cpu" else in_own_process(work, *arguments)

    def save(self) -> None:
        settings.write(self.folder, self.COMMAND, self.config, self.budget, self.state)

    @classmethod
    def load(cls: type[AnyRun], folder: Path) -> AnyRun | None:
        """Returns the run in `folder`, or None if there is none. Writes nothing."""
        if not (stored := settings.read(folder, cls.COMMAND)):
            return None
        config, budget, state = settings.parsed(stored, cls.CONFIG, folder)
        return cls(folder, config, budget, state=state)

    @classmethod
    def finished(cls: type[AnyRun], folder: Path) -> AnyRun:
        """Returns the finished run in `folder`, with the budget that it last trained under."""
        if not (run := cls.load(folder)):
            is_inside_one = folder.name == "model" and (folder.parent / settings.SETTINGS_FILE).exists()
            nearby = [folder.parent] if is_inside_one else settings.runs_inside(folder)
            meant = next(iter(nearby), "the folder that was its --out")
            raise UserError(f"{folder} is no run of {cls.COMMAND}; name {meant}")
        if not run.state.choice:
            raise UserError(f"{folder} is not finished; run its command again, which resumes it")
        return replace(run, budget=run.state.choice.plan.budget)
