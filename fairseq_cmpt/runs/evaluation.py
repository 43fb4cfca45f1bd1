"""Scores a run's model beside three baselines."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.metrics.names import TRANSLATION_METRICS
from fairseq_cmpt.metrics.nearest import nearest_lines
from fairseq_cmpt.metrics.significance import FEWEST_LINES, Measure, difference
from fairseq_cmpt.metrics.translation import count, score_in_full, score_translations
from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.runs.run_folder import SCORES_FILE, claim
from fairseq_cmpt.saved.records import read_report, read_scores
from fairseq_cmpt.support.ownership import SCORES
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.support.storage import new_folder, write_json
from fairseq_cmpt.text.indexed import IndexedText
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.text.transforms import transform_source
from fairseq_cmpt.translation.engines import Loaded
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

_TRAINING_LINES = 100  # training lines to translate, which shows memorisation
_WORK = 4e9  # the compute for extra checks, in lines times weights: seconds on a CPU
_MOST_NEAREST_LINES = 200_000
_METRICS = [metric for metric in TRANSLATION_METRICS if metric != "ter"]  # TER is slow on long lines


class Gain(NamedTuple):
    before: float
    after: float
    interval: float  # half the 95% interval of the difference, over test lines


def chrf_gain(ours: list[str], theirs: list[str], references: list[str], language: str) -> Gain:
    before, after = (Measure.of(count("chrf", lines, [references], language)) for lines in (theirs, ours))
    return Gain(before.score, after.score, difference([after], [before]).interval)


def affordable_lines(config: NetworkConfig, scored_lines: int) -> int:
    """Returns how many lines an extra check may translate: `scored_lines`, or more within a fixed compute budget."""
    width, weights = config.width, config.vocabulary_size * config.width
    for attentions, stack in enumerate(config.stacks.values(), 1):
        weights += stack.layers * width * (4 * attentions * width + 2 * stack.feed_forward)
    return max(scored_lines, int(_WORK / weights), 1)


def score_once(run: Path, directions: Sequence[Direction], split: str, device: str | None) -> dict[str, Any]:
    """Translates and scores `split` into `run/split`, unless that is done. Returns the scores by direction."""
    claim(run, split)
    if (scores := read_scores(run / split)) is not None:
        return scores
    report = read_report(run / "data")
    data, translator, scores = DataFolder(run / "data"), Loaded.of(run / "model", device).translator(), {}
    tested = [direction for direction in directions if data.has(split, direction)]
    with (
        new_folder(run / split, SCORES, overwrite=True) as out,
        progress_bar(f"translating the {split} sets", len(tested), "directions") as bar,
    ):
        for direction in tested:
            name, (sources, references) = "-".join(direction), data.held_out_text(split, direction)
            translations = translator.best(sources, direction[1], SearchOptions(), direction[0])
            for ending, lines in (("src", sources), ("ref", references), ("hyp", translations)):
                text = "".join(line + "\n" for line in lines)
                (out / f"{name}.{ending}").write_text(text, encoding="utf-8", newline="\n")
            parts = (report["texts"].get(name) or report["texts"]["-".join(direction[::-1])])["splits"][split]
            scores[name] = _scores(translator, data, direction, (sources, translations, references), parts)
            bar.update()
        write_json(out / SCORES_FILE, scores)
    return scores


def nearest_translations(data: DataFolder, direction: Direction, sources: list[str]) -> list[str]:
    """Returns the nearest-neighbour baseline: for each source, the target of the most similar training source."""
    given, translated = _training_pairs(data, direction, _MOST_NEAREST_LINES)
    rows = nearest_lines(sources, list(map(data.tokenizer.decode, given)))
    restoring = (transform_source(source, data.tokenizer.transforms).restore for source in sources)
    return [restore(data.tokenizer.decode(translated[row])) for row, restore in zip(rows, restoring, strict=True)]


def _scores(
    translator: Translator,
    data: DataFolder,
    direction: Direction,
    texts: tuple[list[str], list[str], list[str]],
    parts: list[tuple[str, int]],
) -> dict[str, Any]:
    (sources, translations, references), language = texts, direction[1]
    words, transforms = data.word_list(direction), data.tokenizer.transforms
    shown = [transform_source(source, transforms) for source in sources]
    baselines = {
        "copy": sources,
        "nearest": nearest_translations(data, direction, sources),
        "words": [one.restore(words.translate(one.text)) for one in shown],
    }

    def of_part(rows: Sequence[int]) -> dict[str, Any]:
        ours, wanted = ([lines[row] for row in rows] for lines in (translations, references))
        found = {}
        for name, output in baselines.items():
            scores = score_translations(theirs := [output[row] for row in rows], wanted, language)
            gain = chrf_gain(ours, theirs, wanted, language)
            found[name] = {"chrf": scores["chrf"], "bleu": scores["bleu"], "interval": gain.interval}
        return score_translations(ours, wanted, language) | {"baselines": found}

    most = min(affordable_lines(translator.card.config, len(sources)), _TRAINING_LINES)
    seen, wanted = (list(map(data.tokenizer.decode, side)) for side in _training_pairs(data, direction, most))
    whole = of_part(range(len(sources)))
    by_novelty = sorted(range(len(sources)), key=lambda row: -words.novelty(shown[row].text))
    unfamiliar = by_novelty[: len(sources) // 5]
    unrepaired = translator.results(sources, language, SearchOptions(), Handling(direction[0], raw=True))
    raw = score_translations([result.text for result in unrepaired], references, language)
    return score_in_full(translations, references, language, _METRICS) | {
        "output": "repaired",
        "raw": {"chrf": raw["chrf"], "bleu": raw["bleu"]},  # the scores under `cmpt translate --raw`
        "baselines": whole["baselines"],
        "unfamiliar": of_part(unfamiliar) if len(unfamiliar) >= FEWEST_LINES else None,
        "training_chrf": score_translations(
            translator.best(seen, language, SearchOptions(), direction[0]), wanted, language
        )["chrf"],
        "by_corpus": [
            {"corpus": corpus} | (of_part(rows) if len(parts) > 1 else whole) for corpus, rows in _rows(parts)
        ],
    }


def _training_pairs(data: DataFolder, direction: Direction, most: int) -> tuple[IndexedText, IndexedText]:
    sources, targets = data.parallel("train", direction)
    assert targets is not None
    return sources.evenly_spaced(most), targets.evenly_spaced(most)


def _rows(parts: list[tuple[str, int]]) -> Iterator[tuple[str, range]]:
    start = 0
    for corpus, lines in parts:
        if lines:
            yield corpus, range(start, start + lines)
        start += lines
