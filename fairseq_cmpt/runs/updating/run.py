"""What each step of a run does for an update, and `update`, which `cmpt update` calls."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import hypot
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.data_folder import EARLIER_CORRECTIONS, NEW_CORRECTIONS
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.history import HISTORY_FILE
from fairseq_cmpt.runs import settings
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.forgetting import FORGETTING_FILE, compare_with_old
from fairseq_cmpt.runs.html_report import write_report
from fairseq_cmpt.runs.run_folder import SYNTHETIC_FOLDER, claim, discard_scores
from fairseq_cmpt.runs.stages import Launch, how_it_ended
from fairseq_cmpt.runs.state import Recipe, StageRecipe
from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.runs.updating.blending import blended
from fairseq_cmpt.runs.updating.corrections import Correction, read_corrections
from fairseq_cmpt.runs.updating.data import write_corrected
from fairseq_cmpt.runs.verdict import Command, Verdict, changes_in_words
from fairseq_cmpt.saved.progress import Budget
from fairseq_cmpt.saved.readme import README_FILE
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.fingerprints import model_fingerprint, text_fingerprint
from fairseq_cmpt.support.flags import Options
from fairseq_cmpt.support.ownership import DATA, MODEL, is_complete, record_of
from fairseq_cmpt.support.storage import new_folder, read_json, write_json
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.engines import Loaded
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

_LENGTH, _RATE = 0.08, 0.3  # as shares of the first run's updates, and of its peak learning rate
_HIGHEST_RATE, _SPEEDUP = 1e-3, 40  # the corrections' own pieces learn so much faster
_FEWEST_UPDATES = 150  # unless the first run had fewer
_WELL_LEARNT = 70  # chrF on the corrections
# How often an update shows each correction at that rate, and the largest share of its examples that they may be.
# Shown more often, a few corrections turn up in the translations of other sentences.
_SHOWINGS = {NEW_CORRECTIONS: (40, 0.07), EARLIER_CORRECTIONS: (15, 0.07)}
_MOST_SHOWINGS = 500
_LEAST_LOSS = 0.5  # in chrF; a smaller loss is worth the corrections
_AMONG_MANY = 1.5  # widens one direction's interval, as the more there are, the likelier one loses by chance
# These options of the old run set its length, its start or its validation.
_NOT_INHERITED = (
    *("max_update", "max_epoch", "max_seconds", "stop_time_hours", "stop_min_lr", "patience", "total_num_update"),
    *("quick_start", "short_first", "score_valid", "best_checkpoint_metric", "maximize_best_checkpoint_metric"),
    "piece_families",  # or each correction would move the relatives of its pieces too, and the model would forget more
)


def update(
    run: Path,
    corrections: Sequence[Path],
    out: Path,
    budget: Budget | None = None,
    *,
    reading: ReadOptions | None = None,
    launch: Launch | None = None,
    seed: int = 1,
    processes: int = 1,
    score_on: str = "test",
    flags: Options | None = None,
) -> "UpdateRun":
    """Teaches the model of `run` the corrections, in the new run `out`. Calling it again resumes."""
    old = finished_translator(run)
    config = TranslationConfig(
        corpus=corrections,
        preparing=replace(old.config.preparing, reading=reading or ReadOptions(), vocab=None, dictionary=()),
        vocab_size=old.config.vocab_size,
        split_seed=old.config.split_seed,
        preset=old.config.preset,
        init_from=run / "model",
        score_on=score_on,
        seed=seed,
        processes=processes,
        flags=flags or {},
    )
    new = UpdateRun(out, config, budget or Budget(), launch or Launch())
    new.train()
    return new


def finished_translator(folder: Path) -> TranslationRun:
    """Returns the finished run of `cmpt train` or `cmpt update` in `folder`."""
    is_update = settings.read(folder).get("command") == UpdateRun.COMMAND
    return (UpdateRun if is_update else TranslationRun).finished(folder)


@dataclass
class UpdateRun(TranslationRun):
    """Its config's corpus is the corrections, and it starts from the model of the old run."""

    COMMAND = "cmpt update"

    @cached_property
    def old(self) -> TranslationRun:
        assert self.start
        return finished_translator(self.start.parent)

    @cached_property
    def corrections(self) -> list[Correction]:
        reading, directions = self.config.preparing.reading, self.old.state.recipe.directions
        return read_corrections(self.config.corpus, reading, directions, self._old_translation)

    @property
    def is_worse(self) -> bool:
        """True if the new weights lost on the held-out lines, so that `model/` is a copy of the old model."""
        if not (comparison := self._stored_comparison()):
            raise UserError(f"{self.folder} is not finished; run its command again, which resumes it")
        return comparison["is_worse"]

    def check(self) -> None:
        old = self.old.folder
        if self.folder.resolve().is_relative_to(old.resolve()):
            raise UserError(f"an update never changes {old}; choose an --out outside it")
        for name, kind in (("data", DATA), ("model", MODEL)):
            if not is_complete(old / name, kind):
                raise UserError(f"{old / name} lacks some of its files, and an update needs them; restore them")
        super().check()
        assert self.corrections  # a mistake in them must show before anything is written

    def resolve_config(self) -> dict[str, str | None]:
        if self.budget.is_open:
            self.budget = Budget(self._usual_updates)
        rows = (text for one in self.corrections for text in (*one.direction, *one.row))
        return {"corpus": text_fingerprint(*rows), "old_run": model_fingerprint(self.old.folder / "model")}

    def prepare_data(self) -> None:
        claim(self.folder, "data")
        if not is_complete(self.folder / "data", DATA):
            old, longest = self.old.folder, self.config.preparing.limits.max_length
            is_learnt = not (isinstance(self.old, UpdateRun) and self.old.is_worse)
            synthetic = old / SYNTHETIC_FOLDER
            write_corrected(old / "data", self.folder / "data", self.corrections, longest, synthetic, is_learnt)

    def new_recipe(self) -> Recipe:
        """Goes on with the options of the old run's last stage, at a lower rate, and weights the corrections."""
        old, updates = self.old.state, self.budget.updates or self._usual_updates
        options = {name: value for name, value in old.recipe.stages[-1].options.items() if name not in _NOT_INHERITED}
        if not isinstance(self.old, UpdateRun):
            options["lr"] = min(_RATE * options["lr"], _HIGHEST_RATE)
        # Under --fp16, flat gradients would hide the embeddings from the optimiser.
        options |= {"correction_speedup": _SPEEDUP, "fp16_no_flatten_grads": True}
        options |= {"lr_scheduler": "cmpt_hold", "warmup_updates": updates, "warmup_share": 0.1, "decay_share": 0.7}
        options |= {"seed": self.config.seed, "earlier_passes": old.passes - 1, "disable_validation": True}
        for name in ("max_source_positions", "max_target_positions"):
            options[name] = max(options.get(name, 0), self.corpus.positions)
        options |= self._weights(updates, options | self.config.flags)
        stage = StageRecipe("finetune", 1, options)
        return Recipe([stage], old.recipe.directions, self._usual_updates).amended(self.config.flags)

    def before_stage(self, *_: object) -> tuple[Options, float]:
        return {"synthetic": self.folder / "data"}, 0  # any pairs that a model wrote were copied there

    def keep_best_model(self, *_: object) -> None:
        """Writes `model/`: the new weights blended with the old, or the old model if they are worse."""
        assert self.start
        super().keep_best_model(partial(blended, self.start, self.folder / "data", self.launch.device))
        assert self.state.choice
        if not (comparison := self._stored_comparison()):
            claim(self.folder, FORGETTING_FILE)
            asked = self.state.recipe.directions, self.config.score_on, self.launch.device
            comparison = self.call_on_device(compare_with_old, self.folder, self.start, *asked)
            comparison |= {"end": self.state.choice.end, "is_worse": is_worse(list(comparison["own"].values()))}
            write_json(self.folder / FORGETTING_FILE, comparison)
        self.against_start = comparison
        if comparison["is_worse"] and model_fingerprint(self.folder / "model") != model_fingerprint(self.start):
            discard_scores(self.folder)
            record = record_of(self.start)
            with new_folder(self.folder / "model", MODEL, overwrite=True) as copy:
                for name in record.files - {HISTORY_FILE} if record else ():
                    shutil.copyfile(self.start / name, copy / name)
            for readme in self.start.glob(README_FILE):  # which is on no record, as users may edit it
                shutil.copyfile(readme, self.folder / "model" / readme.name)

    def compare_with_start(self) -> None:
        """That was done when the model was chosen."""

    def report(self) -> None:
        if self.is_worse:  # the copy keeps its own README
            write_report(self, self.corpus.report, self.verdict())
        else:
            super().report()

    def verdict(self) -> Verdict:
        found, command = self.against_start, self.command or Command("cmpt", (), self.folder, self.budget)
        findings = [f"The update {how_it_ended(self.state.progress['finetune'])}."]
        places = {"corrected": "On the corrections", "own": f"On the {found['split']} lines, which stay the same"}
        findings += [
            f"{place}, it took chrF: {changes_in_words(found[kind])}." for kind, place in places.items() if found[kind]
        ]
        if not found["own"]:
            findings.append("There are no held-out lines, so nothing says whether it kept what it knew.")
        again = partial(command.again, ["update", str(self.old.folder), *map(str, self.config.corpus)], command.new_run)
        if self.is_worse:
            findings.append(f"The new model is worse, so the old one stays: {self.folder / 'model'} is a copy of it.")
            rate = ["--lr", f"{self.state.recipe.stages[-1].options['lr'] / 3:.1g}"]
            advice = "Look for mistakes in the corrections, or try a lower rate:"
            return Verdict(findings, advice, again(flags=rate))
        if any(row["after"] < _WELL_LEARNT for row in found["corrected"].values()):
            longer = again(["--updates", str(3 * self.state.progress["finetune"].updates)])
            return Verdict(findings, "It has learnt the corrections only in part. Give it longer:", longer)
        following = [command.program, "update", str(self.folder), "CORRECTIONS", "--out", str(command.new_run)]
        return Verdict(findings, "The next corrections go on from here:", shlex.join(following))

    @property
    def _usual_updates(self) -> int:
        old = self.old.state
        assert old.choice
        if isinstance(self.old, UpdateRun):
            return old.recipe.usual_updates
        return min(max(round(_LENGTH * old.choice.plan.updates), _FEWEST_UPDATES), old.choice.plan.updates)

    def _weights(self, updates: int, options: Options) -> Options:
        """Returns how often an epoch shows each correction, so that the whole update shows it often enough.

        A lower rate needs more showings, and a longer update than usual asks for them.
        """
        passes = updates / self.corpus.updates_per_pass(options, self.config.processes)
        parts = [part for text in self.corpus.report["texts"].values() for part in text["splits"].get("train", ())]
        weights, rate = [], min(options["lr"] or _HIGHEST_RATE, _HIGHEST_RATE)
        effort = max(updates / self._usual_updates, 1) * _HIGHEST_RATE / rate
        for kind, (usual, share) in _SHOWINGS.items():
            showings = min(effort * usual, _MOST_SHOWINGS)
            most = (
                share / (1 - share) * self.corpus.lines("train") / max(sum(n for part, n in parts if part == kind), 1)
            )
            weights.append(round(max(min(showings / passes, most), 1), 1))
        return dict(zip(("correction_weight", "earlier_correction_weight"), weights, strict=True))

    def _stored_comparison(self) -> dict[str, Any]:
        stored = read_json(path) if (path := self.folder / FORGETTING_FILE).exists() else {}
        return stored if self.state.choice and stored.get("end") == list(self.state.choice.end) else {}

    @cached_property
    def _old_translator(self) -> Translator:
        return Loaded.of(self.old.folder / "model", "cpu").translator()

    def _old_translation(self, text: str, direction: Direction) -> str:
        return self._old_translator.translate([text], direction[1], SearchOptions(), Handling(direction[0]))[0][0].text


def is_worse(rows: list[dict[str, float]]) -> bool:
    """True if all directions together, or one alone, lost more chrF than chance explains. See forgetting.json."""
    lines = sum(row["lines"] for row in rows)
    loss = sum(row["lines"] / lines * (row["before"] - row["after"]) for row in rows)
    interval = hypot(*(row["lines"] / lines * row["interval"] for row in rows))
    alone = ((row["before"] - row["after"], _AMONG_MANY * row["interval"]) for row in rows)
    return any(lost > max(chance, _LEAST_LOSS) for lost, chance in [(loss, interval), *alone])
