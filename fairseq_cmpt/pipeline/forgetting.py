"""What fine-tuning cost in the directions that it left out: their valid chrF, before and after."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.formats.base import Row
from fairseq_cmpt.corpus.history import History
from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.pipeline import format1
from fairseq_cmpt.pipeline.fingerprints import model_fingerprint
from fairseq_cmpt.pipeline.run_data import prepared_folder
from fairseq_cmpt.pipeline.run_folder import claim
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.progress import progress_bar
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.translation.loading import Loaded
from fairseq_cmpt.translation.search import SearchOptions

FORGETTING_FILE = "forgetting.json"


def score_left_out(
    run: Path,
    start: Path,
    corpora: Sequence[Path],
    options: PrepareOptions,
    trained: Sequence[Direction],
    device: str | None,
) -> dict[str, dict[str, Any]]:
    """By direction: the lines, and the chrF of `start` and of the run's model. The run keeps them for that model."""
    card, rows = ModelCard.load(start), defaultdict[Direction, list[Row]](list)
    if not card.config.has_decoder:
        return {}
    history = History.load(start) or format1.history_of_model(start) or History()
    for (a, b), pairs in _valid_text(corpora, options):
        unseen = [pair for pair in pairs if "train" not in history.splits_of((a, b), pair)]
        for direction, found in (((a, b), unseen), ((b, a), [pair[::-1] for pair in unseen])):
            if found and direction not in trained and card.reads(direction[0]) and card.writes(direction[1]):
                rows[direction] += found
    if not rows:
        return {}
    claim(run, FORGETTING_FILE)
    path, model = run / FORGETTING_FILE, model_fingerprint(run / "model")
    if path.exists() and (earlier := read_json(path))["model"] == model:
        return earlier["directions"]
    scores = {"-".join(direction): {"lines": len(pairs)} for direction, pairs in rows.items()}
    with progress_bar("scoring the directions that were left out", 2 * len(rows), "sets") as bar:
        for when, folder in (("before", start), ("after", run / "model")):
            for direction, chrf in _chrf(folder, rows, device):
                scores["-".join(direction)][when] = chrf
                bar.update()
    write_json(path, {"model": model, "directions": scores})
    return scores


def describe_forgetting(scores: Mapping[str, dict[str, Any]]) -> list[str]:
    """A sentence for the verdict, if there is anything to say."""
    changes = [f"{name} from {row['before']:.1f} to {row['after']:.1f}" for name, row in scores.items()]
    if not changes:
        return []
    sentence = f"In directions that it was not trained on, valid chrF went: {', '.join(changes)}."
    has_lost = any(row["after"] < row["before"] for row in scores.values())
    return [sentence + " To keep a direction, train on its pairs too." * has_lost]


def _valid_text(corpora: Sequence[Path], options: PrepareOptions) -> Iterator[tuple[Direction, list[Row]]]:
    """Of every pair, whatever --lang-pairs chose."""
    if folder := prepared_folder(corpora):
        from fairseq_cmpt.data.folder import DataFolder

        data = DataFolder(folder)
        for pair in data.pairs("valid"):
            yield pair, [row for row in zip(*data.held_out_text("valid", pair), strict=True) if len(row) == 2]
        return
    for source in find_sources(corpora, options.reading, options.directions):
        if source.split == "valid" and len(source.languages) == 2:
            yield (source.languages[0], source.languages[1]), [row for _, row in source.rows()]


def _chrf(model: Path, rows: dict[Direction, list[Row]], device: str | None) -> Iterator[tuple[Direction, Any]]:
    loaded = Loaded.of(model, device)
    # These are targets that it was not last trained on, of which the translator would warn.
    translator = loaded._replace(card=replace(loaded.card, targets=tuple(to for _, to in rows))).translator()
    for (source, to), pairs in rows.items():
        sources, references = map(list, zip(*pairs, strict=True))
        translations = translator.best(sources, to, SearchOptions(), source)
        yield (source, to), score_translations(translations, references, to)["chrf"]
