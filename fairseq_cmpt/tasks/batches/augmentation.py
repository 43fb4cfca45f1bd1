"""Data augmentation for sentence pairs. Each random choice depends only on the example's key."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
from fairseq.dataclass import FairseqDataclass

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag, flag_of
from fairseq_cmpt.tasks.batches.sampling import hash_keys, uniform
from fairseq_cmpt.tasks.batches.subword_sampling import SubwordSampler
from fairseq_cmpt.tasks.batches.swapping import WordSwapper
from fairseq_cmpt.text.punctuation import STOPS
from fairseq_cmpt.text.splitting import split_sentences
from fairseq_cmpt.text.tokenizer import Tokenizer

_MOST_RATIO = 2  # the most by which a sentence's and its translation's shares of their sides may differ
_CHINESE_COMMA = "，"  # it often joins what other languages write as two sentences
_CONCATENATION, _SWAPPING, _SOURCE_SUBWORDS, _SENTENCES, _TARGET_SUBWORDS = range(5)  # separate random streams
_DENOISING_RAMP, _SAMPLING_RAMP = 10, 60  # epochs


class SentenceSplitter:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, every = tokenizer, np.arange(len(tokenizer))
        self._has_stop = tokenizer.is_text(every)
        for index in every[self._has_stop].tolist():
            self._has_stop[index] = not {*STOPS, _CHINESE_COMMA}.isdisjoint(tokenizer.piece_text(index))

    def may_split(self, sides: np.ndarray) -> np.ndarray:
        """Marks the pairs in which both sides continue after a stop. `sides` is [2, pairs, length], right-padded."""
        return (self._has_stop[sides[:, :, :-1]] & (sides[:, :, 1:] != self._tokenizer.pad)).any(2).all(0)

    def __call__(self, source: list[int], target: list[int]) -> list[list[list[int]]]:
        """Splits a pair into sentence pairs. Returns the whole pair if its sentences do not correspond."""
        sources, targets = (split_sentences(self._tokenizer.decode(ids), doubtful=False) for ids in (source, target))
        if len(targets) < len(sources):
            targets = [clause for one in targets for clause in one.split(_CHINESE_COMMA) if clause]
        if not 1 < len(sources) == len(targets):
            return [[source, target]]
        ratios = _shares(sources) / _shares(targets)
        if max(ratios.max(), 1 / ratios.min()) > _MOST_RATIO:
            return [[source, target]]
        parts = [self._tokenizer.encode_batch(pair) for pair in zip(sources, targets, strict=True)]
        is_shorter = all(len(first) <= len(source) and len(second) <= len(target) for first, second in parts)
        return parts if is_shorter else [[source, target]]


def _shares(sentences: list[str]) -> np.ndarray:
    lengths = np.array([len(sentence) for sentence in sentences])
    return lengths / lengths.sum()


@dataclass
class AugmentationConfig(FairseqDataclass):
    joining: float = flag(0.0, "concatenation: the share of the examples that are followed by another")
    parting: float = flag(0.0, "sentence splitting: the share of the longer pairs that are shown sentence by sentence")
    copying: float = flag(0.0, "share of the pairs in which a word and its translation become one made-up word")
    swapping: float = flag(0.0, "share of the pairs in which aligned words become other entries of the lexicon")
    glossing: float = flag(0.0, "share of the pairs whose source gets other words, and is translated word for word")
    source_splitting: float = flag(
        0.0, "subword sampling: the share of source pieces shown as smaller ones by epoch 60"
    )
    target_splitting: float = flag(0.0, "the same for target pieces; it fades out as cmpt_hold ends")
    earlier_passes: int = flag(0, "epochs done by earlier stages; the ramps start from there")


@dataclass(frozen=True)
class Augmentation:
    """Applies the augmentations of `cfg` to arrays of ids, which are padded on the right."""

    tokenizer: Tokenizer
    cfg: AugmentationConfig = field(default_factory=AugmentationConfig)

    def __post_init__(self) -> None:
        for name in (one.name for one in fields(AugmentationConfig) if one.type is float):
            if not 0 <= getattr(self.cfg, name) <= 1:
                raise UserError(f"{flag_of(name)} must be from 0 to 1")
        shares = {"--copying": self.cfg.copying, "--swapping": self.cfg.swapping, "--glossing": self.cfg.glossing}
        if sum(shares.values()) > 1:
            flags = ", ".join(f"{flag} {share:g}" for flag, share in shares.items())
            raise UserError(f"{flags}: these take different pairs, so they may add up to 1 at most; lower one")

    def split_sentences(
        self, sides: np.ndarray, keys: np.ndarray, is_plain: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Splits some of the pairs that `is_plain` marks into sentences. Returns the rows, and each row's original
        pair.

        `sides` is [2, pairs, length]. A pair's first sentence keeps its row, and the others get new ones.
        """
        if not self.cfg.parting:
            return sides, np.arange(len(keys))
        origins, added = list(range(len(keys))), []
        is_drawn = is_plain & (uniform(keys, _SENTENCES) < self.cfg.parting)
        for row in np.flatnonzero(is_drawn & self._splitter.may_split(sides)).tolist():
            first, *others = (self._padded(pair, sides.shape[2]) for pair in self._splitter(*self._pair(sides, row)))
            sides[:, row] = first
            added += [pair[:, None] for pair in others]
            origins += [row] * len(others)
        return np.concatenate([sides, *added], 1), np.array(origins)

    def partners(self, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Draws, for each key, the row to concatenate to its pair: from 0 to its `rows`, or -1 for none."""
        draws = uniform(keys, _CONCATENATION) / max(self.cfg.joining, 1e-12)
        return np.where(draws < 1, draws * rows, -1).astype(np.int64)

    def concatenate(self, sides: np.ndarray, has_partner: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """Appends `partners` to the pairs that `has_partner` marks. Both arrays are [2, pairs, length]."""
        pad, length = self.tokenizer.pad, sides.shape[2]
        sides = self._widened(sides, length + partners.shape[2])
        sides[:, has_partner, length:] = partners
        sides = np.take_along_axis(sides, np.argsort(sides == pad, axis=2, kind="stable"), 2)
        return sides[:, :, : (sides != pad).sum(2).max()]

    def swap_words(
        self, sides: np.ndarray, keys: np.ndarray, swappers: list[WordSwapper | None], longest: int
    ) -> np.ndarray:
        """Rewrites the --copying, --swapping and --glossing shares of the pairs. `swappers` has one for each pair."""
        shares = np.cumsum([self.cfg.copying, self.cfg.swapping, self.cfg.glossing])
        kinds = np.searchsorted(shares, uniform(keys, _SWAPPING), side="right")
        for row in np.flatnonzero(kinds < len(shares)).tolist():
            if swapper := swappers[row]:
                rewrite = (swapper.copy, swapper.swap, swapper.gloss)[kinds[row]]
                pair = rewrite(list(self._pair(sides, row)), random.Random(int(keys[row])))
                if (length := max(map(len, pair))) <= longest:
                    sides = self._widened(sides, length)
                    sides[:, row] = self._padded(pair, sides.shape[2])
        return sides

    def sample_source_subwords(
        self, sources: np.ndarray, keys: np.ndarray, strength: float, longest: int
    ) -> np.ndarray:
        return self._sample(sources, hash_keys(keys, _SOURCE_SUBWORDS), self.cfg.source_splitting * strength, longest)

    def sample_target_subwords(
        self, targets: np.ndarray, keys: np.ndarray, strength: float, longest: int
    ) -> np.ndarray:
        return self._sample(targets, hash_keys(keys, _TARGET_SUBWORDS), self.cfg.target_splitting * strength, longest)

    def sampling_strength(self, epoch: int) -> float:
        """Ramps subword sampling from 0 to 1 over the first 60 epochs, as it only helps against memorising."""
        return self.ramp(epoch, _SAMPLING_RAMP)

    def denoising_strength(self, epoch: int) -> float:
        """Ramps denoising from 0 to 1 over the first 10 epochs, in which parallel text teaches more."""
        return self.ramp(epoch, _DENOISING_RAMP)

    def ramp(self, epoch: int, passes: int) -> float:
        """Rises linearly from 0 in the run's first epoch to 1 after `passes` epochs."""
        return min((self.cfg.earlier_passes + epoch - 1) / passes, 1)

    def _sample(self, sentences: np.ndarray, keys: np.ndarray, rate: float, longest: int) -> np.ndarray:
        return self.sampler(sentences, keys, rate, longest) if rate else sentences

    def _pair(self, sides: np.ndarray, row: int) -> tuple[list[int], list[int]]:
        source, target = (ids[ids != self.tokenizer.pad].tolist() for ids in sides[:, row])
        return source, target

    def _padded(self, pair: Sequence[list[int]], length: int) -> np.ndarray:
        return np.array([ids + [self.tokenizer.pad] * (length - len(ids)) for ids in pair])

    def _widened(self, sides: np.ndarray, length: int) -> np.ndarray:
        added = length - sides.shape[2]
        return np.pad(sides, ((0, 0), (0, 0), (0, added)), constant_values=self.tokenizer.pad) if added > 0 else sides

    @cached_property
    def sampler(self) -> SubwordSampler:
        return SubwordSampler(self.tokenizer)

    @cached_property
    def _splitter(self) -> SentenceSplitter:
        return SentenceSplitter(self.tokenizer)
