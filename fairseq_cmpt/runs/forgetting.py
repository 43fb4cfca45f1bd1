"""Measures forgetting: compares a fine-tuned model with its starting model, on lines that neither was trained on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.data_folder import NEW_CORRECTIONS, DataFolder
from fairseq_cmpt.corpus.history import History
from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.formats.rows import Row
from fairseq_cmpt.metrics.significance import FEWEST_LINES
from fairseq_cmpt.runs.evaluation import affordable_lines, chrf_gain
from fairseq_cmpt.runs.run_data import prepared_folder
from fairseq_cmpt.runs.run_folder import claim
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.records import history_of_model, read_history, training_data_of
from fairseq_cmpt.support.fingerprints import model_fingerprint
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.indexed import evenly_spaced_rows
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.translation.engines import Loaded
from fairseq_cmpt.translation.search import SearchOptions

FORGETTING_FILE = "forgetting.json"
_MOST_LINES, _MOST_CORRECTIONS = 1000, 200  # per set

Sets = dict[tuple[str, Direction], list[Row]]  # by kind and direction


def compare_with_start(
    run: Path,
    start: Path,
    corpora: Sequence[Path],
    options: PrepareOptions,
    trained: Sequence[Direction],
    split: str,
    device: str | None,
) -> dict[str, Any]:
    """Returns the chrF before and after fine-tuning, with its interval, by direction, for three kinds of text.

    "new" is the run's own `split`, and "own" the starting model's. "directions" has the corpus's valid text in
    directions that the run left out.
    """
    card, history = ModelCard.load(start), history_of_model(start)
    if not card.config.has_decoder:
        return {}
    claim(run, FORGETTING_FILE)
    path, identity = run / FORGETTING_FILE, {"model": model_fingerprint(run / "model"), "split": split}
    if path.exists() and identity.items() <= (earlier := read_json(path)).items():
        return earlier

    new, earlier_data = dict(_held_out(run / "data", split)), training_data_of(start)
    own = _unseen(_held_out(earlier_data, split) if earlier_data else (), read_history(run / "data"))
    left_out = _unseen(_valid_text(corpora, options), history or History())
    sets = {("new", pair): rows for pair, rows in new.items() if pair in trained}
    sets |= {("own", pair): rows for pair, rows in own.items()}
    sets |= {("directions", pair): rows for pair, rows in left_out.items() if pair not in trained}
    sets = {(kind, (a, b)): rows for (kind, (a, b)), rows in sets.items() if card.reads(a) and card.writes(b)}

    scores = _scores(sets, start, run / "model", max(map(len, new.values()), default=0), device)
    write_json(path, found := identity | {"knows_history": history is not None, "new": {}, "directions": {}} | scores)
    return found


def compare_with_old(
    run: Path, old: Path, trained: Sequence[Direction], split: str, device: str | None
) -> dict[str, Any]:
    """The same for an update: "own" is the held-out lines, of the other split if need be, and "corrected" its pairs."""
    data = DataFolder(run / "data")
    split = next((one for one in (split, "test", "valid") if data.pairs(one)), split)
    sets = {("own", pair): rows for pair, rows in _held_out(run / "data", split) if pair in trained}
    scored_lines = max(map(len, sets.values()), default=0)
    sets |= {("corrected", pair): rows for pair, rows in new_corrections(data, trained, _MOST_CORRECTIONS).items()}
    return {"split": split, "corrected": {}} | _scores(sets, old, run / "model", scored_lines, device)


def new_corrections(data: DataFolder, directions: Sequence[Direction], most: int) -> dict[Direction, list[Row]]:
    found = {}
    for direction in directions:
        if sides := data.training_parts(direction).get(NEW_CORRECTIONS):
            rows = zip(*(side.evenly_spaced(most) for side in sides), strict=True)
            found[direction] = [tuple(map(data.tokenizer.decode, row)) for row in rows]
    return found


def _scores(sets: Sets, start: Path, model: Path, scored_lines: int, device: str | None) -> dict[str, Any]:
    lines = affordable_lines(ModelCard.load(start).config, scored_lines)
    search = SearchOptions(beam=1) if lines < FEWEST_LINES else SearchOptions()
    most = min(max(lines, FEWEST_LINES), _MOST_LINES)
    sets = {name: [rows[row] for row in evenly_spaced_rows(len(rows), most)] for name, rows in sets.items()}
    scores: dict[str, Any] = {"own": {}}
    before, after = (_translated(sets, folder, search, device) for folder in (start, model))
    for (kind, direction), rows in sets.items():
        references = [reference for _, reference in rows]
        found = chrf_gain(after[kind, direction], before[kind, direction], references, direction[1])
        scores.setdefault(kind, {})["-".join(direction)] = {"lines": len(rows), **found._asdict()}
    return scores


def _translated(
    sets: Sets, model: Path, search: SearchOptions, device: str | None
) -> dict[tuple[str, Direction], list[str]]:
    if not sets:
        return {}
    loaded, translations = Loaded.of(model, device), {}
    # List every target on the card, or the translator would warn of those that it was not last trained on.
    translator = loaded._replace(card=replace(loaded.card, targets=tuple(to for _, (_, to) in sets))).translator()
    with progress_bar(f"scoring {model}", len(sets), "sets") as bar:
        for (kind, (source, to)), rows in sets.items():
            translations[kind, (source, to)] = translator.best([line for line, _ in rows], to, search, source)
            bar.update()
    return translations


def _unseen(texts: Iterable[tuple[Direction, list[Row]]], history: History) -> dict[Direction, list[Row]]:
    unseen = defaultdict(list)
    for direction, rows in texts:
        for row in rows:
            if "train" not in history.splits_of(direction, row):
                unseen[direction].append(row)
    return unseen


def _held_out(folder: Path, split: str) -> Iterator[tuple[Direction, list[Row]]]:
    data = DataFolder(folder)
    for pair in data.pairs(split):
        yield from _both_ways(
            pair, [row for row in zip(*data.held_out_text(split, pair), strict=True) if len(row) == 2]
        )


def _valid_text(corpora: Sequence[Path], options: PrepareOptions) -> Iterator[tuple[Direction, list[Row]]]:
    """Yields the valid text of every language pair in the corpus, including those outside --lang-pairs."""
    if folder := prepared_folder(corpora):
        yield from _held_out(folder, "valid")
        return
    for source in find_sources(corpora, options.reading, options.directions):
        if source.split == "valid" and len(source.languages) == 2:
            yield from _both_ways((source.languages[0], source.languages[1]), [row for _, row in source.rows()])


def _both_ways(pair: Direction, rows: list[Row]) -> Iterator[tuple[Direction, list[Row]]]:
    if rows:
        yield pair, rows
        yield pair[::-1], [row[::-1] for row in rows]
