"""`cmpt train --recipe RUN`: that run's data, recipe and course, with only the changes that the user names."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.pipeline import rules
from fairseq_cmpt.pipeline.fingerprints import model_fingerprint
from fairseq_cmpt.pipeline.finished_run import FinishedRun
from fairseq_cmpt.pipeline.recipe import Recipe, Request, resolve_recipe
from fairseq_cmpt.pipeline.run_data import corpus_fingerprint, preparing_settings
from fairseq_cmpt.pipeline.run_folder import has_saved_work, stored_settings
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.schedule.course import Course
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA, is_complete

logger = logging.getLogger(__name__)

_OF_THE_RATE = ("lr_scheduler", "warmup_updates", "warmup_share", "decay_share")
# Options that each stand for several settings.
_OF_THE_RECIPE = ("preset", "shares", "objectives", "init_from", "back_translate")


@dataclass(frozen=True)
class Repeat:
    original: FinishedRun
    asked: Request  # its flags are only those that the user gave this time
    named: Collection[str]  # the fields of `asked`, at any depth, that the user gave

    def request(self) -> Request:
        """The original's, but for what is named."""
        request = self._inherited(self.asked, self.named)
        original, start = self.original, None if "init_from" in self.named else request.init_from
        if start and not (start.exists() and model_fingerprint(start) == original.settings["init_from"]):
            raise UserError(f"{original.folder} started from {start}, which has moved or changed; pass --init-from")
        return replace(request, flags=self._earlier_flags.extended(self.asked.flags))

    def corpora(self, request: Request) -> list[Path]:
        """Where the user names none: the original's data folder, or its text if that must be prepared otherwise."""
        earlier, data = self._inherited(self.asked, ()), self.original.folder / "data"
        directions = earlier.preparing.directions or self.original.recipe.directions
        is_the_same = (
            _cleaning_and_pieces(request) == _cleaning_and_pieces(earlier)
            and {*map(frozenset, request.preparing.directions)} <= {*map(frozenset, directions)}
            and (request.init_from and model_fingerprint(request.init_from)) == self.original.settings["init_from"]
            and (request.teacher and model_fingerprint(request.teacher)) == self.original.settings.get("teacher")
        )
        if is_the_same and is_complete(data, DATA):
            return [data]
        corpora = self.original.corpora
        is_there = bool(corpora) and all(map(Path.exists, corpora))
        if not is_there or corpus_fingerprint(corpora, earlier.preparing) != self.original.settings["text"]:
            raise UserError(f"this needs the text of {self.original.folder}, which has moved or changed; name it")
        return corpora

    def budget(self, run: Path) -> Budget:
        """The budget that the original had when `run` began. Only under it does `run` copy the original's updates."""
        stored = stored_settings(run).get("followed_budget") if has_saved_work(run) else None
        return Budget(**stored) if stored else self.original.budget

    def recipe(self, request: Request, corpus: rules.Corpus, start: NetworkConfig | None) -> Recipe:
        """No rule is asked again, so that one flag moves one setting."""
        recipe, changes = self._after_options(request, corpus, start), self.asked.flags
        of_the_rate = Settings.of({name: value for name, value in changes.given().items() if name in _OF_THE_RATE})
        seed = Settings(seed=request.seed if "seed" in self.named else None)

        def changed(ours: Settings) -> Settings:
            positions = {
                name: max(getattr(ours, name) or 0, corpus.positions)
                for name in ("max_source_positions", "max_target_positions")
                if not getattr(request.flags, name)
            }
            ours = rules.yielding_to(of_the_rate, replace(ours, cpu=None)) | Settings.of(positions) | seed
            return ours.extended(changes)

        return replace(recipe, stages=[replace(stage, settings=changed(stage.settings)) for stage in recipe.stages])

    def courses(self, recipe: Recipe) -> dict[str, Course]:
        """By stage. Under other shares, only the total of the updates is kept."""
        original = self.original
        if _shares(recipe) == _shares(original.recipe):
            return original.courses
        courses: dict[str, Course] = {}
        for stage in recipe.stages:
            done = sum(course.updates for course in courses.values())
            courses[stage.name] = Course(recipe.budget_of(stage, Budget(original.updates), done, 0).updates or 1)
        return courses

    def yielding(self, course: Course) -> Course:
        """Without the rates or the validations, where a flag asks for others."""
        earlier = self._earlier_flags.given()
        changed = {name for name, value in self.asked.flags.given().items() if earlier.get(name) != value}
        if changed.intersection(_OF_THE_RATE):
            course = replace(course, rates=None, decay_update=None)
        return replace(course, validations=None) if "check_interval" in changed else course

    def announce(self, run: Path, recipe: Recipe, is_followed: bool) -> None:
        original = self.original
        length = f"and its {original.updates:,} updates" if is_followed else "for another length"
        has_other_data = original.settings.get("data") not in (None, stored_settings(run).get("data"))
        changes = ", ".join(["the data"] * has_other_data + _changes(original.recipe, recipe))
        logger.info("\nthe recipe of %s, %s%s", original.folder, length, changes and f"; changed: {changes}")
        ramp, epochs = (
            recipe.stages[-1].settings.dropout_ramp,
            {name: one.epoch for name, one in original.progress.items()},
        )
        passes = recipe.ramp_passes(epochs) if epochs else 0
        if is_followed and self.asked.flags.dropout and ramp and 0 < passes <= ramp:
            logger.warning(
                "dropout rises over %d passes, and the run ends in pass %d, short of --dropout; "
                "for all of it from the start, add --dropout-ramp 0",
                ramp,
                passes,
            )
        if changes or not is_followed:
            return
        if remedies := original.settings.get("changed_midway"):
            logger.warning("%s changed %s midway, so the weights will differ", original.folder, ", ".join(remedies))
        elif "release_1_budget" in original.settings:
            logger.warning("%s was started by release 1, so the weights may differ", original.folder)
        elif (threads := original.settings.get("threads")) not in (None, usable_cores()):
            logger.warning("for the very same weights on a CPU, set OMP_NUM_THREADS=%d", threads)

    @property
    def _earlier_flags(self) -> Settings:
        flags = Settings.of(self.original.settings["flags"])
        return replace(flags, seed=None) if "seed" in self.named else flags

    def _inherited(self, options: Any, named: Collection[str]) -> Any:
        """`options` is a `Request`, or a part of one. A run stores their fields under one name each."""
        values, stored = {}, self.original.settings
        for name in (field.name for field in fields(options) if field.name != "flags"):
            key = "split_seed" if name == "seed" and not isinstance(options, Request) else name
            if is_dataclass(getattr(options, name)):
                values[name] = self._inherited(getattr(options, name), named)
            elif key not in named and name in ("init_from", "vocab", "teacher"):
                values[name] = self.original.path(name)
            elif key not in named and key in stored:
                values[name] = _with_tuples(stored[key])
        return replace(options, **values)

    def _after_options(self, request: Request, corpus: rules.Corpus, start: NetworkConfig | None) -> Recipe:
        """The original's recipe, with whatever another preset, start, shares, objectives or directions would change."""
        recipe, earlier = self.original.recipe, replace(self._inherited(self.asked, ()), flags=request.flags)
        if not {*_OF_THE_RECIPE, "directions"}.intersection(self.named):
            return recipe
        path, trained = earlier.init_from, replace(earlier.preparing, directions=recipe.directions)
        earlier_start = (ModelCard.load(path).config if path.exists() else start) if path else None
        old = resolve_recipe(replace(earlier, seed=request.seed, preparing=trained), corpus, earlier_start)
        request = request if "directions" in self.named else replace(request, preparing=trained)
        new = resolve_recipe(request, corpus, start)
        ours, olds = ({stage.name: stage for stage in one.stages} for one in (recipe, old))
        if _shares(new) == _shares(old):
            news = {stage.name: stage for stage in new.stages}
            stages = [replace(news.get(name, stage), share=stage.share) for name, stage in ours.items()]
        else:
            stages = new.stages
        for place, stage in enumerate(stages):
            if stage.name in ours.keys() & olds.keys():
                moved = dict(vars(stage.settings).items() - vars(olds[stage.name].settings).items())
                stages[place] = replace(stage, settings=replace(ours[stage.name].settings, **moved))
        lines = (recipe if new.back_translated_lines == old.back_translated_lines else new).back_translated_lines
        return replace(recipe, directions=new.directions, stages=stages, back_translated_lines=lines)


def _cleaning_and_pieces(request: Request) -> object:
    options = replace(request.preparing, directions=())
    return preparing_settings(options), options.vocab and options.vocab.resolve()


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _shares(recipe: Recipe) -> dict[str, float]:
    return {stage.name: stage.share for stage in recipe.stages}


def _changes(old: Recipe, new: Recipe) -> list[str]:
    earlier, changes = {stage.name: stage for stage in old.stages}, ["--shares"] * (_shares(old) != _shares(new))
    for stage in (stage for stage in new.stages if stage.name in earlier):
        before, after = earlier[stage.name].settings.by_flag(), stage.settings.by_flag()
        changes += [
            f"{flag} from {before.get(flag, 'unset')} to {after.get(flag, 'unset')}"
            for flag in before | after
            if before.get(flag) != after.get(flag)
        ]
    return list(dict.fromkeys(changes))
