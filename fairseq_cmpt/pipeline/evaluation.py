"""Keeps the weights that were best on valid, and scores them beside two baselines."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.data.sentences import Sentences
from fairseq_cmpt.metrics.names import TRANSLATION_METRICS
from fairseq_cmpt.metrics.nearest import nearest_lines
from fairseq_cmpt.metrics.translation import score_in_full, score_translations
from fairseq_cmpt.pipeline.format1 import history_of_data
from fairseq_cmpt.pipeline.run_folder import CHOICE_FILE, COURSE_FILE, SCORES_FILE, claim, stored_settings
from fairseq_cmpt.saved.checkpoints import BEST_CHECKPOINT, LAST_CHECKPOINT, whole_ones
from fairseq_cmpt.saved.stored_model import StoredModel, load_pickled_tensors, progress_in
from fairseq_cmpt.schedule.course import Course, save_courses
from fairseq_cmpt.schedule.progress import Progress
from fairseq_cmpt.support.ownership import MODEL, SCORES, is_complete, record_of, remove_own_files
from fairseq_cmpt.support.progress import progress_bar
from fairseq_cmpt.support.storage import new_folder, read_json, write_json
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.translation.engines import fastest_engine
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

logger = logging.getLogger(__name__)

_TRAINING_LINES = 100  # that the model translates, to show whether it has them by heart
_MOST_NEAREST_LINES = 200_000
_METRICS = [metric for metric in TRANSLATION_METRICS if metric != "ter"]  # which is slow on long lines


def keep_best_model(run: Path, stages: dict[str, Progress]) -> None:
    """Writes `run/model` once for each end of training. A run taken further keeps its old model if that is better."""
    claim(run, "model", CHOICE_FILE, COURSE_FILE)
    stage, progress = list(stages.items())[-1]
    end, has_model = [progress.updates, progress.seconds], is_complete(run / "model", MODEL)
    if (run / CHOICE_FILE).exists():
        earlier = read_json(run / CHOICE_FILE)
    else:  # release 1 kept no such file, and a kill may have come just before it
        is_as_planned = stored_settings(run).get("release_1_budget") == stored_settings(run)["budget"]
        earlier = {"end": end if is_as_planned else None, "valid": None}
    if has_model and earlier["end"] == end:
        return
    last = run / stage / LAST_CHECKPOINT
    checkpoint = next(whole_ones([run / stage / BEST_CHECKPOINT]), last)
    stored = StoredModel.load(checkpoint)
    is_scored = any(validation.score is not None for validation in progress.validations)
    valid = load_pickled_tensors(checkpoint)["extra_state"]["val_loss"] if is_scored else None
    if has_model and valid is not None and (earlier["valid"] or 0) > valid:
        logger.info(
            "\nvalid chrF is %.1f, under the earlier model's %.1f, so that model stays", valid, earlier["valid"]
        )
        valid = earlier["valid"]
    else:
        for folder in (run / "valid", run / "test"):
            if (record := record_of(folder)) and record.kind == SCORES:
                remove_own_files(folder, SCORES)
        save_courses(run / COURSE_FILE, _courses(run, stages, checkpoint))
        stored.save(run / "model", overwrite=True, history=history_of_data(run / "data"))
    write_json(run / CHOICE_FILE, {"end": end, "valid": valid, "budget": stored_settings(run)["budget"]})


def _courses(run: Path, stages: dict[str, Progress], chosen: Path) -> dict[str, Course]:
    """By stage. A run that was taken further may have its best weights in a decay that it then went back on."""
    saved = {name: progress_in(run / name / LAST_CHECKPOINT) for name in stages}
    last, best = saved[chosen.parent.name], progress_in(chosen)
    if best and last and best.validations != last.validations[: len(best.validations)]:
        saved[chosen.parent.name] = best
    return {name: Course.of(found) if (found := saved[name]) else Course(stages[name].updates) for name in stages}


def score_once(
    run: Path, directions: Sequence[Direction], report: dict[str, Any], split: str, device: str | None
) -> dict[str, Any]:
    """Scores by direction and by corpus. `run/split` gets them, with the sources, references and translations."""
    claim(run, split)
    scores = read_json(run / split / SCORES_FILE) if is_complete(run / split, SCORES) else None
    if scores is not None and all("baselines" in of_direction for of_direction in scores.values()):
        return scores
    data, stored, scores = DataFolder(run / "data"), StoredModel.load(run / "model"), {}
    translator = Translator(stored.card, fastest_engine(stored.card, stored.weights, device))
    tested = [direction for direction in directions if data.has(split, direction)]
    with (
        new_folder(run / split, SCORES, overwrite=True) as out,
        progress_bar(f"translating the {split} sets", len(tested), "directions") as bar,
    ):
        for direction in tested:
            name, (sources, references) = "-".join(direction), data.held_out_text(split, direction)
            translations = translator.best(sources, direction[1], SearchOptions())
            for ending, lines in (("src", sources), ("ref", references), ("hyp", translations)):
                text = "".join(line + "\n" for line in lines)
                (out / f"{name}.{ending}").write_text(text, encoding="utf-8", newline="\n")
            parts = (report["texts"].get(name) or report["texts"]["-".join(direction[::-1])])["splits"][split]
            scores[name] = _scores(translator, data, direction, (sources, translations, references), parts)
            bar.update()
        write_json(out / SCORES_FILE, scores)
    return scores


def nearest_translations(data: DataFolder, direction: Direction, sources: list[str]) -> list[str]:
    """For each source, the translation of the training source that is most like it."""
    given, translated = _training_pairs(data, direction, _MOST_NEAREST_LINES)
    rows = nearest_lines(sources, list(map(data.tokenizer.decode, given)))
    return [data.tokenizer.decode(translated[row]) for row in rows]


def _scores(
    translator: Translator,
    data: DataFolder,
    direction: Direction,
    texts: tuple[list[str], list[str], list[str]],
    parts: list[tuple[str, int]],
) -> dict[str, Any]:
    (sources, translations, references), language = texts, direction[1]
    baselines = {"copy": sources, "nearest": nearest_translations(data, direction, sources)}

    def of_baselines(lines: slice) -> dict[str, Any]:
        found = {
            name: score_translations(output[lines], references[lines], language) for name, output in baselines.items()
        }
        return {"baselines": {name: {"chrf": one["chrf"], "bleu": one["bleu"]} for name, one in found.items()}}

    seen, wanted = (
        list(map(data.tokenizer.decode, side)) for side in _training_pairs(data, direction, _TRAINING_LINES)
    )
    whole = of_baselines(slice(None))
    return score_in_full(translations, references, language, _METRICS) | {
        **whole,
        "training_chrf": score_translations(translator.best(seen, language, SearchOptions()), wanted, language)["chrf"],
        "by_corpus": [
            {"corpus": corpus, **score_translations(translations[lines], references[lines], language)}
            | (of_baselines(lines) if len(parts) > 1 else whole)
            for corpus, lines in _slices(parts)
        ],
    }


def _training_pairs(data: DataFolder, direction: Direction, most: int) -> tuple[Sentences, Sentences]:
    sources, targets = data.parallel("train", direction)
    assert targets is not None
    return sources.evenly_spaced(most), targets.evenly_spaced(most)


def _slices(parts: list[tuple[str, int]]) -> Iterator[tuple[str, slice]]:
    start = 0
    for corpus, lines in parts:
        if lines:
            yield corpus, slice(start, start + lines)
        start += lines
