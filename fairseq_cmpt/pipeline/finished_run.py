"""Reads what a finished run of `cmpt train` was asked, and what it did. It changes nothing in the run."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from fairseq_cmpt.pipeline import format1
from fairseq_cmpt.pipeline.recipe import RECIPE_FILE, Recipe
from fairseq_cmpt.pipeline.run_folder import CHOICE_FILE, COURSE_FILE, SETTINGS_FILE, stored_settings
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.schedule.course import Course, load_courses
from fairseq_cmpt.schedule.progress import Progress, Status
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import read_json


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    settings: dict[str, Any]  # as in its settings.json
    recipe: Recipe
    budget: Budget  # the one that it last trained under
    progress: dict[str, Progress]  # by stage, where the stage's folder is still there
    courses: dict[str, Course]  # by stage: those that led to its model

    @classmethod
    def load(cls, folder: Path) -> "FinishedRun":
        if not (folder / SETTINGS_FILE).is_file():
            inside = next(iter(runs_inside(folder)), None)
            raise UserError(f"{folder} is no run of cmpt train; name {inside or 'the folder that was its --out'}")
        settings = stored_settings(folder)
        if "preset" not in settings:
            raise UserError(f"{folder} is a run of cmpt nli train; its own command repeats it")
        if not (folder / "model").is_dir() and not (folder / CHOICE_FILE).exists():
            raise UserError(f"{folder} is not finished; run its command again, which resumes it")
        if "fairseq_flags" in settings:
            settings, recipe, progress = format1.read_finished_run(folder)
        else:
            recipe = Recipe.load(folder)
            found = {stage.name: Status.read(folder / stage.name) for stage in recipe.stages}
            progress = {name: status.progress for name, status in found.items() if status}
        choice = read_json(folder / CHOICE_FILE) if (folder / CHOICE_FILE).exists() else {}
        counts = {name: Course(stage.updates) for name, stage in progress.items()}
        courses = load_courses(folder / COURSE_FILE) if (folder / COURSE_FILE).exists() else counts
        if missing := [stage.name for stage in recipe.stages if stage.name not in courses]:
            raise UserError(f"{folder / missing[0]} is gone, and {RECIPE_FILE} has no lengths; run its command again")
        return cls(folder, settings, recipe, Budget(**choice.get("budget", settings["budget"])), progress, courses)

    @property
    def updates(self) -> int:
        return sum(course.updates for course in self.courses.values())

    @property
    def fingerprint(self) -> str:
        """Of its settings and its seed. Taking it further changes neither."""
        settings = [(stage.name, sorted(stage.settings.by_flag().items())) for stage in self.recipe.stages]
        return sha256(repr(settings).encode()).hexdigest()[:16]

    def path(self, name: str) -> Path | None:
        """One that its command named, such as "init_from". It is stored relative to the run."""
        stored = self.settings.get(f"{name}_path")
        return (self.folder.resolve() / stored).resolve() if stored else None

    @property
    def corpora(self) -> list[Path]:
        return [(self.folder.resolve() / stored).resolve() for stored in self.settings["corpus_paths"]]


def runs_inside(folder: Path) -> list[Path]:
    """As `--seeds` leaves them, in the order of their numbers."""
    runs = (path.parent for path in folder.glob(f"*/{SETTINGS_FILE}"))
    return sorted(runs, key=lambda run: (run.name.rstrip("0123456789"), len(run.name), run.name))
