"""What `cmpt train` settles from the corpus's size and the time allowed."""

from bisect import bisect
from typing import Any

from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.pipeline.presets import ADAMW, Preset
from fairseq_cmpt.text.tokenizer import ADDED_TO_SOURCE

_LADDER = ("quick", "tiny", "small")
# From each of these on, there is enough for the ladder's next model.
_PARALLEL_BYTES, _MINUTES, _UPDATES = (1e6, 1e8), (45, 24 * 60), (5000, 40_000)
_BYTES_PER_PIECE, _MIN_PIECES = 400, 4000  # Chinese needs about that many for its characters
_DROPOUTS, _PASSES = (0, 0.1, 0.2, 0.3), (8, 30, 100)
_ENOUGH_PASSES, _MIN_UPDATES = 60, 300


def fitting_preset(parallel_bytes: int, minutes: float | None, updates: int | None) -> str:
    """The largest model for which both the text and the time suffice."""
    limits = ((_PARALLEL_BYTES, parallel_bytes), (_MINUTES, minutes), (_UPDATES, updates))
    return _LADDER[min(bisect(steps, limit) for steps, limit in limits if limit is not None)]


def fitting_vocab_size(preset: Preset, corpus_bytes: int) -> int:
    if not preset.fitted:
        return preset.vocab_size
    return min(max(corpus_bytes // _BYTES_PER_PIECE, _MIN_PIECES), preset.vocab_size)


def fitting_updates(preset: Preset, report: dict[str, Any], processes: int = 1) -> int:
    """For a run that names no length."""
    if not preset.fitted:
        return preset.updates
    enough = round(_ENOUGH_PASSES * _updates_per_pass(preset, report) / processes)
    return min(max(enough, _MIN_UPDATES), preset.updates)


def fitting_dropout(preset: Preset, report: dict[str, Any], batches: int) -> float:
    """Dropout only slows a run that ends before it can learn its text by heart."""
    return _DROPOUTS[bisect(_PASSES, batches / _updates_per_pass(preset, report))]


def fitting_shares(preset: Preset, report: dict[str, Any]) -> tuple[float, float, float]:
    """Without monolingual text, stage 1 would only take time from translation."""
    has_monolingual = any(lines_in(text, "train") for name, text in report["texts"].items() if "-" not in name)
    return preset.shares if has_monolingual or not preset.fitted else (0, *preset.shares[1:])


def fitting_warm_start(preset: Preset, model: NetworkConfig) -> tuple[str, float]:
    """The optimiser and the highest rate. What suits a new tiny model would wreck a trained one, or a larger."""
    if model.width >= 512:
        return ADAMW, 1e-4
    if model.width > 128 or model.encoder.layers > 12:
        return ADAMW, 1e-3
    return preset.optimizer, 3e-3


def _updates_per_pass(preset: Preset, report: dict[str, Any]) -> float:
    """Over the parallel text, where a batch counts each pair's longer side."""
    length = {code: text["pieces_per_sentence"] + ADDED_TO_SOURCE for code, text in report["languages"].items()}
    pairs = {name: lines_in(text, "train") for name, text in report["texts"].items() if "-" in name}
    tokens = sum(lines * max(length[code] for code in name.split("-")) for name, lines in pairs.items() if lines)
    assert preset.max_tokens
    return tokens / preset.max_tokens
