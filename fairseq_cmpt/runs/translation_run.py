"""`cmpt train`: what each step of a run does for a translator."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from fairseq_cmpt.runs import rules, run_data, settings
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.html_report import write_report
from fairseq_cmpt.runs.presets import PRESETS
from fairseq_cmpt.runs.repeating import Repeat
from fairseq_cmpt.runs.run import Run
from fairseq_cmpt.runs.run_folder import SYNTHETIC_FOLDER, claim, has_saved_work
from fairseq_cmpt.runs.stages import STAGE_TITLES
from fairseq_cmpt.runs.state import Recipe, epochs_to_continue
from fairseq_cmpt.runs.verdict import Command, Verdict, judge
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT
from fairseq_cmpt.saved.progress import Progress
from fairseq_cmpt.saved.readme import license_of
from fairseq_cmpt.saved.records import read_scores
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.support.flags import Options

logger = logging.getLogger(__name__)


@dataclass
class TranslationRun(Run[TranslationConfig]):
    COMMAND, CONFIG = "cmpt train", TranslationConfig

    repeat: Repeat | None = None  # --recipe
    siblings: Sequence[Path] = ()  # runs that may have prepared the same data
    command: Command | None = None  # the user's command, from which the verdict suggests the next
    against_start: dict[str, Any] = field(default_factory=dict)  # as in forgetting.json

    @property
    def start(self) -> Path | None:
        return self.config.init_from

    @cached_property
    def sources(self) -> Sequence[Path]:
        """The corpus paths, or the prepared folder, from which the run's data is made."""
        return self.repeat.sources(self.config) if self.repeat else self.config.corpus

    @cached_property
    def corpus(self) -> rules.Corpus:
        return rules.Corpus.of(self.folder / "data")

    def check(self) -> None:
        if self.launch.tensorboard:
            import_extra("tensorboard", "tensorboard")
        start = ModelCard.load(self.start) if self.start else None
        if self.config.flags.get("lora") and start is None:
            raise UserError("--lora adapts a trained model; name one with --init-from")
        if self.config.flags.get("lora") and start and not start.config.has_decoder:
            raise UserError("--lora cannot train the decoder that this model lacks; leave it out")

    def resolve_config(self) -> dict[str, str | None]:
        config, repeat = self.config, self.repeat
        followed_budget = repeat and (self.state.plan or repeat.plan).budget
        if followed_budget and self.budget.is_open:
            self.budget = followed_budget
        has_length = self.budget.updates or self.budget == followed_budget
        if config.flags.get("lr_scheduler") == "polynomial_decay" and not has_length:
            raise UserError("--lr-scheduler polynomial_decay needs to know the run's length; pass --updates")

        parallel_bytes, all_bytes = run_data.training_bytes(self.sources, config.preparing)
        preset = config.preset or rules.fitting_preset(parallel_bytes, self.budget)
        size = config.vocab_size or rules.fitting_vocab_size(PRESETS[preset](), all_bytes)
        self.config = replace(config, preset=preset, vocab_size=size, split_seed=config.preparing.seed)

        inputs = run_data.input_fingerprints(self.sources, self.config)
        inputs["repeats"] = repeat.fingerprint if repeat else None
        # Record the original's corpus, so that this run can be repeated too.
        if repeat and list(self.sources) == [repeat.original.folder / "data"]:
            self.config = replace(self.config, corpus=repeat.original.config.corpus)
            inputs |= {name: one for name, one in repeat.original.state.inputs.items() if name in ("corpus", "vocab")}
        return inputs

    def prepare_data(self) -> None:
        others = [*filter(None, map(self.load, self.siblings)), *([self.repeat.original] if self.repeat else [])]
        alike = (other.folder / "data" for other in others if _data_settings(other) == _data_settings(self))
        run_data.make_data_once(self.sources, self.folder, self.config, alike)

    def plan_stages(self) -> None:
        """Fixes the recipe at the first start. On resuming, applies only the flags that may change."""
        config, state, repeat = self.config, self.state, self.repeat
        if has_saved_work(self.folder):
            changeable = {name: value for name, value in config.flags.items() if name in settings.CHANGEABLE_ON_RESUME}
            state.recipe = state.recipe.amended(changeable)
        else:
            state.recipe = self.new_recipe()
            state.data, state.threads = run_data.data_fingerprint(self.folder / "data"), usable_cores()
        if repeat:
            state.plan = repeat.plan_for(state)
            repeat.announce(state, is_followed=state.plan.budget == self.budget)
        self.save()
        titles = (STAGE_TITLES[stage.name].split(",")[0] for stage in state.recipe.stages)
        logger.info("\npreset %s: %s", config.preset, ", then ".join(titles))
        is_used = state.recipe.uses_monolingual_text or config.teacher or config.shares
        if self.corpus.lines("train", parallel=False) and not is_used:
            logger.info("the monolingual text is not trained on; --shares can give stage 1 a part")

    def new_recipe(self) -> Recipe:
        start = ModelCard.load(self.start) if self.start else None
        return (self.repeat.recipe if self.repeat else rules.resolve_recipe)(self.config, self.corpus, start)

    def before_stage(self, name: str, done: Mapping[str, Progress]) -> tuple[Options, float]:
        teacher, seconds = self.config.teacher, 0.0
        if teacher and not done:
            self._write_pairs(teacher)
        if lines := "stage2" in done and self.state.recipe.back_translated_lines:
            seconds = self._write_pairs(self.folder / "stage2" / LAST_CHECKPOINT, back_translated_lines=lines)
        synthetic = self.folder / SYNTHETIC_FOLDER if lines or (teacher and name != "stage1") else None
        return {"synthetic": synthetic, "earlier_passes": epochs_to_continue(done)}, seconds

    def score(self) -> None:
        from fairseq_cmpt.runs.evaluation import score_once

        asked = self.state.recipe.directions, self.config.score_on, self.launch.device
        self.scores = self.call_on_device(score_once, self.folder, *asked)
        self.compare_with_start()

    def compare_with_start(self) -> None:
        from fairseq_cmpt.runs.forgetting import compare_with_start

        if self.start:
            asked = self.state.recipe.directions, self.config.score_on, self.launch.device
            text = self.sources, self.config.preparing
            self.against_start = self.call_on_device(compare_with_start, self.folder, self.start, *text, *asked)

    def report(self) -> None:
        lines = defaultdict[tuple[str, str], Counter[str]](Counter)
        for name, text in self.corpus.report["texts"].items():
            for split, parts in text["splits"].items():
                for corpus, count in parts:
                    lines[name, corpus][split] += count
        license, teacher, inherited = self.config.license, self.config.teacher, self.start and license_of(self.start)
        if license and inherited and license.lower() != inherited.lower():
            logger.warning("the starting model's licence, %s, binds this one too, whatever --license says", inherited)
        self.describe_model(
            texts=[(name, corpus, dict(by_split)) for (name, corpus), by_split in lines.items()],
            scores={split: found for split in ("test", "valid") if (found := read_scores(self.folder / split))},
            directions=list(map("-".join, self.state.recipe.directions)),
            started_from=self.start and _short_name(self.start),
            license=license or inherited,
            teacher=teacher and _short_name(teacher),
            teacher_license=teacher and license_of(teacher),
        )
        write_report(self, self.corpus.report, self.verdict())

    def verdict(self) -> Verdict:
        return judge(self, self.corpus.lines("train"), self.against_start, self._command())

    def translating_command(self, ensemble: Sequence[Path] = ()) -> str:
        """The command that translates the first direction, with this run's model or those of the `ensemble`'s runs."""
        source, target = self.state.recipe.directions[0]
        return f"{self._command().translate(target, source, ensemble)} < FILE"

    def _command(self) -> Command:
        return self.command or Command("cmpt", self.sources, self.folder, self.budget)

    def _write_pairs(self, model: Path, back_translated_lines: int = 0) -> float:
        """Has `model` translate the run's text, unless that is done. Returns the seconds that it took."""
        from fairseq_cmpt.runs.synthetic import Writer

        claim(self.folder, SYNTHETIC_FOLDER)
        folders = self.folder / "data", self.folder / SYNTHETIC_FOLDER
        writer = Writer(model, self.launch.device, *folders, self.state.recipe.directions, self.config.seed)
        if back_translated_lines:
            return self.call_on_device(partial(writer.back_translate, back_translated_lines))
        return self.call_on_device(writer.teach)


def _data_settings(run: Run[TranslationConfig]) -> dict[str, Any]:
    """Returns all the settings and inputs that decide a run's data."""
    return settings.flattened(asdict(run.config.preparing)) | run.state.inputs | {"repeats": None}


def _short_name(model: Path) -> str:
    model = model.resolve()
    return "/".join(model.parts[-1 - (model.name == "model") :])
