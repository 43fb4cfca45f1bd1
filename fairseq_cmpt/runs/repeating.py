"""`cmpt train --recipe RUN`: repeats that run's data, options and learning rates, changing only what the user names."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.options import apply_user_overrides
from fairseq_cmpt.runs.rules import Corpus, resolve_recipe
from fairseq_cmpt.runs.run import Run
from fairseq_cmpt.runs.run_data import corpus_fingerprint, model_fingerprints
from fairseq_cmpt.runs.settings import flattened
from fairseq_cmpt.runs.state import Plan, Recipe, StageRecipe, State
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.progress import Trace
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.fingerprints import model_fingerprint, text_fingerprint
from fairseq_cmpt.support.flags import Options, by_flag
from fairseq_cmpt.support.ownership import DATA, is_complete

logger = logging.getLogger(__name__)

_SCHEDULE_OPTIONS = ("lr_scheduler", "warmup_updates", "warmup_share", "decay_share")
# Each of these config fields decides several options.
_RECIPE_FIELDS = {"preset", "shares", "objectives", "init_from", "back_translate", "directions", "fine_tune"}


@dataclass(frozen=True)
class Repeat:
    original: Run[TranslationConfig]  # a finished run
    named: Collection[str]  # the config's fields, at any depth, that the user gave this time
    flags: Options  # the flags after -- that the user gave this time

    @property
    def plan(self) -> Plan:
        assert self.original.state.choice
        return self.original.state.choice.plan

    @property
    def fingerprint(self) -> str:
        """A hash of the original's options and seed. Training the original for longer does not change it."""
        options = [(stage.name, sorted(by_flag(stage.options).items())) for stage in self.original.state.recipe.stages]
        return text_fingerprint(repr(options))

    def config(self, asked: TranslationConfig) -> TranslationConfig:
        """Returns the original's config, with the fields that the user gave taken from `asked`."""
        original, config = self.original, self._merged(self.original.config, asked)
        start = None if "init_from" in self.named else config.init_from
        if start and not (start.exists() and model_fingerprint(start) == original.state.inputs.get("init_from")):
            raise UserError(f"{original.folder} started from {start}, which has moved or changed; pass --init-from")
        flags = {name: value for name, value in config.flags.items() if not (name == "seed" and name in self.named)}
        return replace(config, flags=flags | self.flags, license=asked.license)

    def sources(self, config: TranslationConfig) -> Sequence[Path]:
        """Returns the user's corpus, or else the original's data folder, or its text if that must be prepared again."""
        if "corpus" in self.named:
            return config.corpus
        earlier, state, data = self.original.config, self.original.state, self.original.folder / "data"
        is_the_same = (
            _cleaning_and_pieces(config) == _cleaning_and_pieces(earlier)
            and {*map(frozenset, config.preparing.directions)} <= {*map(frozenset, state.recipe.directions)}
            and all(found == state.inputs.get(name) for name, found in model_fingerprints(config).items())
        )
        if is_the_same and is_complete(data, DATA):
            return [data]
        is_there = bool(earlier.corpus) and all(map(Path.exists, earlier.corpus))
        if not is_there or corpus_fingerprint(earlier.corpus, earlier.preparing) != state.inputs["corpus"]:
            raise UserError(f"this needs the text of {self.original.folder}, which has moved or changed; name it")
        return earlier.corpus

    def recipe(self, config: TranslationConfig, corpus: Corpus, start: ModelCard | None) -> Recipe:
        """Copies the original's options and applies only the new flags, so that one flag changes one option."""
        recipe = self.original.state.recipe
        if _RECIPE_FIELDS.intersection(self.named):
            recipe = self._with_named_parts(recipe, config, corpus, start)
        schedule = {name: value for name, value in self.flags.items() if name in _SCHEDULE_OPTIONS}

        def changed(stage: StageRecipe) -> StageRecipe:
            options = apply_user_overrides(stage.options, schedule)
            for name in {"max_source_positions", "max_target_positions"} - config.flags.keys():
                options[name] = max(options.get(name, 0), corpus.positions)
            if "seed" in self.named:
                options["seed"] = config.seed
            return replace(stage, options=options | self.flags)

        return replace(recipe, stages=list(map(changed, recipe.stages)))

    def plan_for(self, state: State) -> Plan:
        """Returns the run's own copy of the original's traces. A learning-rate flag discards their rates."""
        plan, earlier = state.plan or self.plan, self.original.config.flags
        traces = plan.traces
        if not state.plan and state.recipe.shares != self.original.state.recipe.shares:
            traces = {name: Trace(updates) for name, updates in state.recipe.shared_out(plan.updates).items()}
        changed = {name for name, value in self.flags.items() if earlier.get(name) != value}
        if changed.intersection(_SCHEDULE_OPTIONS):
            traces = {name: replace(trace, rates=None, decay_update=None) for name, trace in traces.items()}
        if "check_interval" in changed:
            traces = {name: replace(trace, validations=None) for name, trace in traces.items()}
        return Plan(plan.budget, traces)

    def announce(self, state: State, is_followed: bool) -> None:
        folder, earlier = self.original.folder, self.original.state
        length = f"and its {self.plan.updates:,} updates" if is_followed else "for another length"
        changes = ["the data"] if earlier.data not in (None, state.data) else []
        changes += _changes(earlier.recipe, state.recipe)
        logger.info("\nthe recipe of %s, %s%s", folder, length, f"; changed: {', '.join(changes)}" if changes else "")
        if not is_followed:
            return
        ramp, passes = state.recipe.stages[-1].options.get("dropout_ramp"), earlier.progress and earlier.passes
        if self.flags.get("dropout") and ramp and passes and passes <= ramp:
            logger.warning(
                "dropout rises over %d passes, and the run ends in pass %d, short of --dropout; "
                "for all of it from the start, add --dropout-ramp 0",
                *(ramp, passes),
            )
        if not changes and earlier.irregularities:
            logger.warning("%s %s, so the weights may differ", folder, " and ".join(earlier.irregularities))
        elif not changes and earlier.threads not in (None, state.threads):
            logger.warning("for the very same weights on a CPU, set OMP_NUM_THREADS=%d", earlier.threads)

    def _merged(self, earlier: Any, asked: Any) -> Any:
        """Returns the dataclass `earlier` with the fields that the user gave taken from `asked`, at any depth."""
        values = {}
        for name in (field.name for field in fields(asked)):
            if is_dataclass(getattr(asked, name)):
                values[name] = self._merged(getattr(earlier, name), getattr(asked, name))
            elif name in self.named:
                values[name] = getattr(asked, name)
        return replace(earlier, **values)

    def _with_named_parts(
        self, recipe: Recipe, config: TranslationConfig, corpus: Corpus, start: ModelCard | None
    ) -> Recipe:
        """Applies the options that the rules change under a new preset, start, shares, objectives or directions."""
        earlier = self.original.config
        trained = earlier.preparing if earlier.fine_tune else replace(earlier.preparing, directions=recipe.directions)
        path = earlier.init_from
        earlier_start = (ModelCard.load(path) if path.exists() else start) if path else None
        earlier = replace(earlier, flags=config.flags, seed=config.seed, preparing=trained)
        old = resolve_recipe(earlier, corpus, earlier_start)
        new = resolve_recipe(
            config if "directions" in self.named else replace(config, preparing=trained), corpus, start
        )
        ours, olds, news = ({stage.name: stage.options for stage in one.stages} for one in (recipe, old, new))
        stages = []
        for name, share in (recipe if new.shares == old.shares else new).shares.items():
            options = news.get(name) or ours[name]
            if name in ours and name in olds:
                moved = (key for key in olds[name] | options if olds[name].get(key) != options.get(key))
                options = ours[name] | {key: options.get(key) for key in moved}
            stages.append(StageRecipe(name, share, options))
        lines = (recipe if new.back_translated_lines == old.back_translated_lines else new).back_translated_lines
        return replace(recipe, directions=new.directions, stages=stages, back_translated_lines=lines)


def _cleaning_and_pieces(config: TranslationConfig) -> object:
    options = replace(config.preparing, directions=())
    return flattened(asdict(options)), [path.resolve() for path in (options.vocab, *options.dictionary) if path]


def _changes(old: Recipe, new: Recipe) -> list[str]:
    earlier = {stage.name: by_flag(stage.options) for stage in old.stages}
    changes = ["--shares"] if old.shares != new.shares else []
    for stage in (stage for stage in new.stages if stage.name in earlier):
        before, after = earlier[stage.name], by_flag(stage.options)
        changes += [
            f"{flag} from {before.get(flag, 'unset')} to {after.get(flag, 'unset')}"
            for flag in before | after
            if before.get(flag) != after.get(flag)
        ]
    return list(dict.fromkeys(changes))
