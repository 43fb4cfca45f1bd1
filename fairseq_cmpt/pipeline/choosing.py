"""Makes a run's model from the weights that were best on valid."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.pipeline.run_folder import CHOICE_FILE, COURSE_FILE, claim, stored_settings
from fairseq_cmpt.pipeline.search_tuning import tuned_searches
from fairseq_cmpt.saved.checkpoints import BEST_CHECKPOINT, LAST_CHECKPOINT, whole_ones
from fairseq_cmpt.saved.stored_model import StoredModel, load_pickled_tensors, progress_in
from fairseq_cmpt.schedule.course import Course, save_courses
from fairseq_cmpt.schedule.progress import Progress
from fairseq_cmpt.support.ownership import MODEL, SCORES, is_complete, record_of, remove_own_files
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.translation.engines import fastest_engine


def keep_best_model(
    run: Path, stages: dict[str, Progress], directions: Sequence[Direction], device: str | None
) -> bool:
    """Writes `run/model` once for each end of training. True if it stays an earlier end's, which was better."""
    claim(run, "model", CHOICE_FILE, COURSE_FILE)
    stage, progress = list(stages.items())[-1]
    end, has_model = [progress.updates, progress.seconds], is_complete(run / "model", MODEL)
    if (run / CHOICE_FILE).exists():
        earlier = read_json(run / CHOICE_FILE)
    else:  # release 1 kept no such file, and a kill may have come just before it
        is_as_planned = stored_settings(run).get("release_1_budget") == stored_settings(run)["budget"]
        earlier = {"end": end if is_as_planned else None, "valid": None}
    if has_model and earlier["end"] == end:
        return earlier.get("is_earlier", False)
    last = run / stage / LAST_CHECKPOINT
    checkpoint = next(whole_ones([run / stage / BEST_CHECKPOINT]), last)
    stored = StoredModel.load(checkpoint)
    is_scored = any(validation.score is not None for validation in progress.validations)
    valid = load_pickled_tensors(checkpoint)["extra_state"]["val_loss"] if is_scored else None
    if is_earlier := has_model and valid is not None and (earlier["valid"] or 0) > valid:
        valid = earlier["valid"]
    else:
        for folder in (run / "valid", run / "test"):
            if (record := record_of(folder)) and record.kind == SCORES:
                remove_own_files(folder, SCORES)
        save_courses(run / COURSE_FILE, _courses(run, stages, checkpoint))
        earlier_stages = whole_ones([run / name / LAST_CHECKPOINT for name in reversed(list(stages)[:-1])])
        pretrained = next(map(StoredModel.load, earlier_stages), None)
        if not stored.card.imported:  # such a model is slow, and its search was tuned on far more text
            engine, data = fastest_engine(stored.card, stored.weights, device), DataFolder(run / "data")
            lines = sum(len(data.parallel("test", pair)[0]) for pair in data.pairs("test"))
            stored = replace(stored, card=tuned_searches(stored.card, engine, data, directions, lines))
        stored.save(run / "model", overwrite=True, pretrained=pretrained)
    choice = {"end": end, "valid": valid, "is_earlier": is_earlier}
    write_json(run / CHOICE_FILE, choice | {"budget": stored_settings(run)["budget"]})
    return is_earlier


def _courses(run: Path, stages: dict[str, Progress], chosen: Path) -> dict[str, Course]:
    """By stage. Going further restarts before the decay, so the best checkpoint may not lie on the last one's path."""
    saved = {name: progress_in(run / name / LAST_CHECKPOINT) for name in stages}
    last, best = saved[chosen.parent.name], progress_in(chosen)
    if best and last and best.validations != last.validations[: len(best.validations)]:
        saved[chosen.parent.name] = best
    return {name: Course.of(found) if (found := saved[name]) else Course(stages[name].updates) for name in stages}
