"""What `cmpt train` settles from the corpus, the starting model and the user's own flags."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.nn.config import ARCHITECTURES, NetworkConfig
from fairseq_cmpt.pipeline.presets import ADAMW, MUON, Preset
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import Direction

_LADDER = ("quick", "tiny", "small")
# From each of these on, there is enough for the ladder's next model.
_PARALLEL_BYTES, _SECONDS, _UPDATES = (1e6, 1e8), (15 * 60, 24 * 3600), (2500, 40_000)
_BYTES_PER_PIECE, _MIN_PIECES = 200, 4000  # Chinese needs about that many for its characters
_USUAL_PIECES, _BYTES_PER_RARE_PIECE = 8000, 1500  # only a large corpus has enough uses of the pieces beyond those
_USUAL_PASSES, _MIN_UPDATES = 60, 300
_MIN_POSITIONS = 32
_MONOLINGUAL_LINES_PER_PAIR = 2
_LONG_VALID, _JOINING_FOR_LONG_VALID = 1.5, 0.7
_PASSES_BETWEEN_CHECKS, _CHECK_INTERVALS = 3, (100, 2000)


class Corpus(NamedTuple):
    """What the rules know of a data folder."""

    report: dict[str, Any]
    framing_size: int

    def lines(self, split: str, parallel: bool = True) -> int:
        return sum(lines_in(text, split) for name, text in self.report["texts"].items() if ("-" in name) == parallel)

    @property
    def is_mostly_monolingual(self) -> bool:
        return self.lines("train", parallel=False) >= _MONOLINGUAL_LINES_PER_PAIR * self.lines("train")

    @property
    def has_long_valid_pairs(self) -> bool:
        """Beside the training pairs of the same languages. Release 1's reports do not tell."""
        texts = [text for name, text in self.report["texts"].items() if "-" in name and "pieces" in text]
        usual = [
            (text["pieces"]["valid"], lines_in(text, "valid") * text["pieces"]["train"] / lines_in(text, "train"))
            for text in texts
            if lines_in(text, "valid") and lines_in(text, "train")
        ]
        return sum(pieces for pieces, _ in usual) > _LONG_VALID * sum(expected for _, expected in usual)

    def training_lines(self, *languages: str) -> int:
        """Of one language's monolingual text, or of two languages' pairs."""
        texts = (text for name, text in self.report["texts"].items() if {*name.split("-")} == {*languages})
        return sum(lines_in(text, "train") for text in texts)

    @property
    def positions(self) -> int:
        """What its longest sentence needs, and no more: positions that training never reaches stay random."""
        longest = max(text["longest"] for text in self.report["languages"].values())
        return max(longest + self.framing_size, _MIN_POSITIONS)

    def updates_per_pass(self, settings: Settings, processes: int) -> float:
        """Over the parallel text, where a batch counts each pair's longer side."""
        pieces = {code: text["pieces_per_sentence"] for code, text in self.report["languages"].items()}
        pairs = {name: lines_in(text, "train") for name, text in self.report["texts"].items() if "-" in name}
        longer = {name: max(pieces[code] for code in name.split("-")) for name, lines in pairs.items() if lines}
        tokens = sum(pairs[name] * (length + self.framing_size) for name, length in longer.items())
        sizes = ((tokens, settings.max_tokens), (self.lines("train"), settings.batch_size))
        return max(total / size for total, size in sizes if size) / (processes * (settings.update_freq or 1))


def fitting_preset(parallel_bytes: int, budget: Budget) -> str:
    """The largest model for which both the text and the run's first budget suffice."""
    limits = ((_PARALLEL_BYTES, parallel_bytes), (_SECONDS, budget.seconds), (_UPDATES, budget.updates))
    return _LADDER[min(bisect(steps, limit) for steps, limit in limits if limit is not None)]


def fitting_vocab_size(preset: Preset, corpus_bytes: int) -> int:
    if not preset.fitted:
        return preset.vocab_size
    usual = min(max(corpus_bytes // _BYTES_PER_PIECE, _MIN_PIECES), _USUAL_PIECES)
    return min(max(usual, corpus_bytes // _BYTES_PER_RARE_PIECE), preset.vocab_size)


def fitting_shares(preset: Preset, corpus: Corpus) -> tuple[float, float, float]:
    """Without much monolingual text, stage 1 would only take time from translation."""
    return preset.shares if corpus.is_mostly_monolingual or not preset.fitted else (0, *preset.shares[1:])


def fitting_denoising_share(preset: Preset, corpus: Corpus, directions: Sequence[Direction]) -> float | None:
    """Code-switched denoising pays where a target language has at least as many monolingual lines as pairs."""
    pays = any(corpus.training_lines(target) >= corpus.training_lines(source, target) for source, target in directions)
    return 1 if preset.fitted and pays else None


def fitting_joining(preset: Preset, corpus: Corpus) -> float | None:
    """More joined pairs pay only where the text to translate is much longer than the training text."""
    joining = preset.training.joining
    return _JOINING_FOR_LONG_VALID if joining and corpus.has_long_valid_pairs else joining


def usual_updates(preset: Preset, updates_per_pass: float) -> int:
    if not preset.fitted:
        return preset.updates
    return min(max(round(_USUAL_PASSES * updates_per_pass), _MIN_UPDATES), preset.updates)


def check_interval(updates_per_pass: float) -> int:
    """The updates between validations, in a run that goes on until valid stops improving."""
    return min(max(round(_PASSES_BETWEEN_CHECKS * updates_per_pass), _CHECK_INTERVALS[0]), _CHECK_INTERVALS[1])


def fitting_shape(preset: Preset, corpus: Corpus, start: NetworkConfig | None, user: Settings) -> Settings:
    """A starting model is taken whole. Its positions can grow for longer sentences, and never shrink."""
    shape = Settings() if user.arch else preset.shape
    shape |= Settings(max_source_positions=corpus.positions, max_target_positions=corpus.positions)
    if start is None:
        return shape
    shape |= Settings(
        encoder_layers=start.encoder.layers,
        encoder_embed_dim=start.width,
        encoder_ffn_embed_dim=start.encoder.feed_forward,
        encoder_attention_heads=start.encoder.heads,
        max_source_positions=max(start.encoder.max_positions, corpus.positions),
    )
    if not start.has_decoder:
        return shape
    return shape | Settings(
        decoder_layers=start.decoder.layers,
        decoder_ffn_embed_dim=start.decoder.feed_forward,
        decoder_attention_heads=start.decoder.heads,
        max_target_positions=max(start.decoder.max_positions, corpus.positions),
        no_deepnorm=not start.deepnorm,
    )


def fitting_optimizer(preset: Preset, shape: Settings, is_warm: bool, user: Settings) -> Settings:
    """With the highest safe rate as its `lr`. What suits a new tiny model would wreck a trained or a larger one."""
    width, layers = _size(shape | user)
    is_presets = not is_warm and (width, layers) == _size(preset.shape)
    is_large = not is_presets and (width > 128 or layers > 12)
    usual = preset.training.optimizer or ADAMW
    optimizer = user.optimizer or (ADAMW if is_large else usual)
    ceilings = {
        1e-4: is_warm and width >= 512,
        5e-4: not is_warm and is_large and (width >= 512 or layers > 24),
        1e-3: is_large,
        2e-3: optimizer not in (usual, MUON),
        3e-3: is_warm,
        max(preset.rates): True,
    }
    return Settings(
        optimizer=optimizer,
        lr=min(rate for rate, applies in ceilings.items() if applies),
        weight_decay=0.1 if optimizer == MUON else 0.01,
        fp16_no_flatten_grads=optimizer == MUON,  # so that -- --fp16 works
        quick_start=bool(preset.training.quick_start) and not is_warm and layers <= 12,
    )


def yielding_to(user: Settings, ours: Settings) -> Settings:
    """Drops those of our settings that would bend one of the user's."""
    if user.dropout is not None:
        ours = replace(ours, dropout_ramp=None)
    if user.warmup_updates is not None:
        ours = replace(ours, warmup_share=None)
    if user.optimizer not in (None, ADAMW, MUON):
        ours = replace(ours, head_lr_factor=None, rising_lr=None)
    if user.lr_scheduler not in (None, ours.lr_scheduler):
        # Target splitting only pays if it fades out, which takes our schedule.
        ours = replace(ours, warmup_updates=None, warmup_share=None, decay_share=None, target_splitting=None)
    return ours | user


def _size(shape: Settings) -> tuple[int, int]:
    """The width, and the encoder's layers."""
    if shape.arch not in ARCHITECTURES:
        raise UserError(f"cmpt train takes --arch {', '.join(ARCHITECTURES)}, and not {shape.arch}")
    usual = ARCHITECTURES[shape.arch]
    return shape.encoder_embed_dim or usual.width, shape.encoder_layers or usual.layers
