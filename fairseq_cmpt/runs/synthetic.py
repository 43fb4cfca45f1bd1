"""Writes synthetic training pairs: a teacher's translations, or back-translations by the run's own stage 2.

Only text in the run's data folder is translated, so no valid or test sentence is. Work is saved block by block.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.data_folder import BACK_TRANSLATED, TAUGHT, DataFolder
from fairseq_cmpt.corpus.history import History
from fairseq_cmpt.saved.readme import license_of
from fairseq_cmpt.saved.records import read_history
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.indexed import IndexedText, write_sentences
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.results import Handling, Severity
from fairseq_cmpt.text.transforms import transform_for_training
from fairseq_cmpt.translation.engines import Loaded
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

logger = logging.getLogger(__name__)

_BLOCK_LINES = 1000
# Sampled sources teach more than the beam's best, which are all alike (Edunov et al., 2018).
_SEARCHES = {TAUGHT: SearchOptions(), BACK_TRANSLATED: SearchOptions(sampling=True, top_k=10, temperature=0.7)}


class InputText(NamedTuple):
    """Text to translate. The pairs are for training in `direction`."""

    kind: str  # TAUGHT has real sources, and BACK_TRANSLATED real targets
    direction: Direction
    lines: list[str]

    @property
    def languages(self) -> Direction:
        """The language of `lines`, and that of their translations."""
        return self.direction if self.kind == TAUGHT else self.direction[::-1]


@dataclass(frozen=True)
class Writer:
    """Writes synthetic pairs to `out`. Each public method skips finished work, and returns the seconds that it took."""

    model: Path
    device: str | None
    data: Path
    out: Path
    directions: Sequence[Direction]
    seed: int

    def teach(self) -> float:
        """Translates all training text in each source language, monolingual text included, for distillation."""
        if not (self.out / f"{TAUGHT}.json").exists():
            folder, translator = DataFolder(self.data), Loaded.of(self.model, self.device).translator()
            texts = folder.all_text("train")
            inputs = [InputText(TAUGHT, pair, _lines(folder, texts, pair[0])) for pair in self._known_to(translator)]
            if license := license_of(self.model):
                logger.info("the teacher's licence is %s; check its terms before you share the student", license)
            self._run(inputs, translator, folder, "the teacher translates")
        return read_json(self.out / f"{TAUGHT}.json")["seconds"]

    def back_translate(self, most_lines: int) -> float:
        """Back-translates up to `most_lines` monolingual lines of each target language."""
        if not (self.out / f"{BACK_TRANSLATED}.json").exists():
            folder, translator = DataFolder(self.data), Loaded.of(self.model, self.device).translator()
            texts = [(language, text.evenly_spaced(most_lines)) for language, text in folder.monolingual("train")]
            inputs = [InputText(BACK_TRANSLATED, pair, _lines(folder, texts, pair[1])) for pair in self.directions]
            self._run(inputs, translator, folder, "back-translating")
        return read_json(self.out / f"{BACK_TRANSLATED}.json")["seconds"]

    def _known_to(self, teacher: Translator) -> list[Direction]:
        card, names_none = teacher.card, not teacher.tokenizer.languages
        known = [
            (source, to) for source, to in self.directions if card.reads(source) and (names_none or card.writes(to))
        ]
        if not known:
            wanted = " or ".join(map("-".join, self.directions))
            raise UserError(f"{self.model} does not translate {wanted}; fine-tune it first, with --init-from")
        if unknown := ["-".join(pair) for pair in self.directions if pair not in known]:
            logger.warning("the teacher cannot teach %s", ", ".join(unknown))
        return known

    def _run(self, inputs: list[InputText], translator: Translator, data: DataFolder, title: str) -> None:
        self.out.mkdir(exist_ok=True)
        history, started, kept = read_history(data.path), time.monotonic(), 0
        with progress_bar(title, total := sum(len(given.lines) for given in inputs), "lines") as bar:
            for given in inputs:
                name, translations = f"{given.kind}.{'-'.join(given.direction)}", []
                for start in range(0, len(given.lines), _BLOCK_LINES):
                    if not (block := self.out / f"{name}.{start}.json").exists():
                        translator.engine.seed(self.seed + start)
                        write_json(block, {"lines": _translated(given, start, translator)})
                    translations += read_json(block)["lines"]
                    bar.update(len(translations) - start)
                pairs = zip(given.lines, translations, strict=True)
                usable = [pair for pair in pairs if _is_usable(pair[1], given.languages[1], history)]
                _write_pairs(usable, given, data, self.out / name)
                kept += len(usable)
        logger.info("%s of the %s translations are kept for training", f"{kept:,}", f"{total:,}")
        write_json(self.out / f"{inputs[0].kind}.json", {"pairs": kept, "seconds": time.monotonic() - started})
        for block in self.out.glob(f"{inputs[0].kind}.*.*.json"):
            block.unlink()


def _lines(folder: DataFolder, texts: Sequence[tuple[str, IndexedText]], language: str) -> list[str]:
    lines = (folder.tokenizer.decode(ids) for code, text in texts if code == language for ids in text)
    return list(dict.fromkeys(lines))


def _translated(given: InputText, start: int, translator: Translator) -> list[str]:
    """Translates one block of lines. A translation with a known fault is left blank."""
    source, target = given.languages
    handling = Handling(source, raw=given.kind == BACK_TRANSLATED)
    results = translator.results(given.lines[start : start + _BLOCK_LINES], target, _SEARCHES[given.kind], handling)
    return ["" if any(doubt.severity == Severity.FAULT for doubt in one.doubts) else one.text for one in results]


def _is_usable(translation: str, language: str, history: History) -> bool:
    """True unless the translation is empty, or is a valid or test sentence that the model may have memorised."""
    return bool(translation.strip()) and history.splits_of([language], [translation])[0] in (None, "train")


def _write_pairs(pairs: list[tuple[str, str]], given: InputText, data: DataFolder, prefix: Path) -> None:
    tokenizer, rows = data.tokenizer, [transform_for_training(pair, data.tokenizer.transforms) for pair in pairs]
    for side, language in enumerate(given.languages if rows else ()):
        sentences = tokenizer.for_language(language).encode_batch([row[side] for row in rows])
        if given.kind == BACK_TRANSLATED and side == 1:  # tagged back-translation: mark the source as synthetic
            sentences = [[tokenizer.tag(language), *ids] for ids in sentences]
        write_sentences(Path(f"{prefix}.{language}"), sentences, tokenizer.eos)
