"""What a stage did, update by update. Following it repeats the stage, whatever the clock or valid says this time."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fairseq_cmpt.schedule.progress import Progress
from fairseq_cmpt.support.storage import read_json, write_json


@dataclass(frozen=True)
class Course:
    """For a field that is None, the timetable decides as it would in any run of this many updates."""

    updates: int
    validations: list[int] | None = None  # the updates after which there was one
    rates: list[float] | None = None  # as in `Progress`
    decay_update: int | None = None

    @classmethod
    def of(cls, progress: Progress) -> "Course":
        validations = [validation.updates for validation in progress.validations]
        return cls(progress.updates, validations, progress.rates or None, progress.decay_update)


def load_courses(path: Path) -> dict[str, Course]:
    """By stage."""
    return {stage: Course(**course) for stage, course in read_json(path)["stages"].items()}


def save_courses(path: Path, courses: Mapping[str, Course]) -> None:
    write_json(path, {"stages": {stage: vars(course) for stage, course in courses.items()}})
