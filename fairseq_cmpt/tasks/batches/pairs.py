"""The dataset of every CMPT stage. Denoising is translation of a sentence into itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from fairseq_cmpt.nn.packing import framed
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.batches.augmentation import Augmentation
from fairseq_cmpt.tasks.batches.base import IndexDataset
from fairseq_cmpt.tasks.batches.labelled import TaggedSupply
from fairseq_cmpt.tasks.batches.noise import CodeSwitching, SpanNoise
from fairseq_cmpt.tasks.batches.sampling import draw, hash_keys, mostly_short, sampling_rates, unpadded_batches
from fairseq_cmpt.tasks.batches.swapping import WordSwapper
from fairseq_cmpt.text.indexed import IndexedText
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.word_list import WordList


@dataclass(frozen=True)
class Bitext:
    source: IndexedText
    target: IndexedText
    languages: Direction
    rate: float | None = None  # how often an epoch shows each example; by default the temperature decides
    noise: CodeSwitching | None = None  # always applied to the sources
    words: WordList | None = None  # for swapping words
    weight: float = 1  # multiplies the rate that the temperature gives

    @property
    def is_plain(self) -> bool:
        """True for real parallel text, and False for denoising and synthetic pairs."""
        return self.rate is None and self.source is not self.target


class PairDataset(IndexDataset):
    """Texts of any number of directions, mixed in each batch.

    An index is `showing * len(self) + example`, where a showing is one pass within one epoch. So noise
    follows from the seed and the index alone, and a loader's workers hold no state.

    A sample has fairseq's usual keys, with clean sources, and:
      noisy_tokens, hidden_tokens  the sources under noise, and what each mask hides (only with `noise`)
      sentence_keys                [pairs, 2], a hash of each side's text
      translations                 the target sides as the encoder takes them; absent with `both_directions`,
                                   where they are the second half of the sources
      examples                     the indices that it was made from, so that it can be halved
      tagged                       annotated sentences (only with `tagged`)
    """

    def __init__(
        self,
        texts: Sequence[Bitext],
        tokenizer: Tokenizer,
        *,
        noise: SpanNoise | None = None,
        both_directions: bool = False,
        temperature: float = 1.0,
        short_first: int = 0,
        mixes_lengths: bool = False,
        seed: int = 1,
        max_length: int | None = None,
        tagged: TaggedSupply | None = None,
        augmentation: Augmentation | None = None,
    ) -> None:
        self.augmentation = augmentation = augmentation or Augmentation(tokenizer)
        swapper_of = cache(partial(WordSwapper, tokenizer=tokenizer))  # the parts of a text share one
        self.swappers = [text.words and swapper_of(text.words) for text in texts]
        self.tagged, self.short_first, self.mixes_lengths = tagged, short_first, mixes_lengths
        self.texts, self.noise, self.both_directions, self.seed = texts, noise, both_directions, seed
        self.pad, self._framing_size = tokenizer.pad, tokenizer.framing_size
        languages = [language for text in texts for language in text.languages]
        # The ids before and after a sentence that is translated into side s of text t are in row 2t + s.
        others = [language for text in texts for language in text.languages[::-1]]
        self._source_frames, self._target_frames = (
            [np.array(ids, dtype=np.int64) for ids in zip(*frames, strict=True)]
            for frames in (map(tokenizer.source_frame, languages, others), map(tokenizer.target_frame, languages))
        )
        self._starts = np.cumsum([0, *(len(text.source) for text in texts)])
        self._lengths = np.concatenate([np.maximum(t.source.lengths, t.target.lengths) for t in texts])
        self._lengths += self._framing_size
        self._fits = self._lengths <= (max_length or np.inf)
        sizes = [int(part.sum()) for part in np.split(self._fits, self._starts[1:-1])]
        drawn = [size * (text.rate is None) for size, text in zip(sizes, texts, strict=True)]
        rates = sampling_rates(drawn, [text.languages for text in texts], temperature)
        self._rates = [
            rate * text.weight if text.rate is None else text.rate for rate, text in zip(rates, texts, strict=True)
        ]
        self._showings = int(max(self._rates)) + 2  # the most passes over one text in an epoch
        self._longest = int((self._lengths * self._fits).max(initial=0))  # no augmentation makes an example longer
        self.too_long = len(self) - sum(sizes)

    def __len__(self) -> int:
        return len(self._lengths)

    def ordered_indices(self) -> np.ndarray:
        """This epoch's examples, by length and at random within a length; with `mixes_lengths`, all at random."""
        rng = np.random.default_rng([self.seed, self.epoch])
        first_showing = self.epoch * self._showings
        showings = []
        for text, start, end, rate in zip(self.texts, self._starts, self._starts[1:], self._rates, strict=False):
            rate_now = rate * self.augmentation.denoising_strength(self.epoch) if text.noise else rate
            passes = draw(start + np.flatnonzero(self._fits[start:end]), rate_now, rng)
            showings += [rows + number * len(self) for number, rows in enumerate(passes, first_showing)]
        indices = np.concatenate(showings)
        if self.epoch <= self.short_first:
            progress = (self.epoch - 1) / self.short_first
            indices = indices[mostly_short(self._lengths[indices % len(self)], progress, rng)]
        rng.shuffle(indices)
        if self.mixes_lengths:
            return indices
        # NumPy sorts 16-bit keys in linear time.
        lengths = np.minimum(self._concatenated_lengths(indices), 0xFFFF).astype(np.uint16)
        return indices[np.argsort(lengths, kind="stable")]

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self._concatenated_lengths(indices) * (2 if self.both_directions else 1)

    def batch_by_size(self, indices: np.ndarray, max_tokens: int | None = None, **limits: Any) -> list[np.ndarray]:
        if not len(indices):
            raise UserError("every example is longer than the model's positions; raise --max-source-positions")
        if max_tokens and (largest := self._longest * (2 if self.both_directions else 1)) > max_tokens:
            raise UserError(f"one example alone has {largest} tokens; raise --max-tokens from {max_tokens}")
        if self.mixes_lengths:
            return unpadded_batches(indices, self.num_tokens_vec(indices), max_tokens, limits.get("max_sentences"))
        return super().batch_by_size(indices, max_tokens, **limits)

    def target_counts(self, pieces: int) -> np.ndarray:
        """Returns how often each piece is a target, estimated from a sample for a large text."""
        counts = np.zeros(pieces)
        for text, rate in zip(self.texts, self._rates, strict=True):
            counts += rate * sum(side.piece_counts(pieces) for _, side in self._written_sides(text))
        return counts

    @cached_property
    def copied_pieces(self) -> set[int]:
        return set().union(*(swapper.copied_pieces() for swapper in self.swappers if swapper))

    @cached_property
    def synthetic_pieces(self) -> list[tuple[str, set[int]]]:
        """The target pieces of synthetic and denoising texts, by language. The data folder may not have them."""
        return [(text.languages[1], text.target.distinct_ids()) for text in self.texts if text.rate is not None]

    @cached_property
    def sampled_pieces(self) -> list[tuple[str, set[int]]]:
        """The target pieces that subword sampling adds, by language."""
        if not self.augmentation.cfg.target_splitting:
            return []
        targets = chain.from_iterable(map(self._written_sides, self.texts))
        return [(language, self.augmentation.sampler.parts_of(side.distinct_ids())) for language, side in targets]

    def collater(self, samples: list[int], noise_ceiling: float = 1) -> dict[str, Any]:
        """Builds a batch. `noise_ceiling` limits the strength of the targets' subword sampling."""
        if not len(samples):
            return {}
        indices = np.array(samples)
        epoch, room = int(indices[0]) // len(self) // self._showings, self._longest - self._framing_size
        sides, frame_rows, shown = self._augmented_pairs(indices, room)
        if self.both_directions:
            sources, targets, into = np.concatenate(sides), np.concatenate(sides[::-1]), frame_rows[::-1].ravel()
        else:
            sources, targets, into = sides[0].copy(), sides[1], frame_rows[1]
        keys = hash_keys(self.seed, shown, np.arange(2)[:, None]).ravel()[: len(sources)]
        for number, text in enumerate(self.texts):
            if text.noise and (rows := into // 2 == number).any():
                sources[rows] = text.noise(sources[rows], ~keys[rows])
        strength = self.augmentation.sampling_strength(epoch)
        sources = self._as_sources(self.augmentation.sample_source_subwords(sources, keys, strength, room), into)
        targets = self.augmentation.sample_target_subwords(targets, keys, min(strength, noise_ceiling), room)
        start, end = (ids[into] for ids in self._target_frames)
        position_keys = hash_keys(sides, np.arange(sides.shape[2]))
        arrays = {
            "id": np.resize(shown % len(self), len(sources)),
            "target": framed(targets, start[:, 1:], end, self.pad),
            "sentence_keys": (position_keys * (sides != self.pad)).sum(2).T.astype(np.int64),
        }
        if not self.both_directions:
            arrays["translations"] = self._as_sources(targets, frame_rows[0])
        if self.noise:
            arrays["noisy_tokens"], arrays["hidden_tokens"] = self.noise(sources, keys)
        net_input = {
            "src_tokens": sources,
            "src_lengths": (sources != self.pad).sum(1),
            "prev_output_tokens": framed(targets, start, end[:, :-1], self.pad),
        }
        return {
            **{name: torch.from_numpy(array) for name, array in arrays.items()},
            "net_input": {name: torch.from_numpy(array) for name, array in net_input.items()},
            **({"tagged": self.tagged.batch(indices, self._fits)} if self.tagged else {}),
            "examples": indices,
            "nsentences": len(sources),
            "ntokens": int((arrays["target"] != self.pad).sum()),
        }

    def _written_sides(self, text: Bitext) -> list[tuple[str, IndexedText]]:
        """Returns the sides of `text` that the decoder learns to write, with their languages."""
        sides = list(zip(text.languages, (text.source, text.target), strict=True))
        return sides if self.both_directions else sides[1:]

    def _partners(self, indices: np.ndarray) -> np.ndarray:
        """Returns, for each index, the example of the same text that is concatenated to it, or -1."""
        examples = indices % len(self)
        numbers = np.searchsorted(self._starts, examples, side="right") - 1
        rows = self.augmentation.partners(hash_keys(self.seed, indices), np.diff(self._starts)[numbers])
        partners = self._starts[numbers] + rows
        fits = self._lengths[examples] + self._lengths[partners] - self._framing_size <= self._longest
        return np.where((rows >= 0) & fits, partners, -1)

    def _concatenated_lengths(self, indices: np.ndarray) -> np.ndarray:
        lengths = self._lengths[indices % len(self)]
        if not self.augmentation.cfg.joining:
            return lengths
        partners = self._partners(indices)
        return lengths + (self._lengths[partners] - self._framing_size) * (partners >= 0)

    def _augmented_pairs(self, indices: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Like `_read`, after sentence splitting, concatenation and swapping. Also returns each row's index."""
        (sides, frame_rows), partners = self._read(indices % len(self)), self._partners(indices)
        keys, is_plain = hash_keys(self.seed, indices), np.array([text.is_plain for text in self.texts])
        sides, origins = self.augmentation.split_sentences(sides, keys, is_plain[frame_rows[0] // 2])
        frame_rows = frame_rows[:, origins]
        partners = np.pad(partners, (0, len(origins) - len(keys)), constant_values=-1)
        if (has_partner := partners >= 0).any():
            sides = self.augmentation.concatenate(sides, has_partner, self._read(partners[has_partner])[0])
        swappers = [self.swappers[row // 2] for row in frame_rows[0]]
        return self.augmentation.swap_words(sides, keys[origins], swappers, room), frame_rows, indices[origins]

    def _read(self, examples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both sides' ids, [2, pairs, length], and their rows in the tables of frames, [2, pairs]."""
        length = self._lengths[examples].max() - self._framing_size
        sides = np.empty((2, len(examples), length), dtype=np.int64)
        text_numbers = np.searchsorted(self._starts, examples, side="right") - 1
        for number in np.unique(text_numbers):
            text, chosen = self.texts[number], text_numbers == number
            rows = examples[chosen] - self._starts[number]
            sides[:, chosen] = [side.padded(rows, length, self.pad) for side in (text.source, text.target)]
        return sides, 2 * text_numbers + np.arange(2)[:, None]

    def _as_sources(self, sentences: np.ndarray, into: np.ndarray) -> np.ndarray:
        before, after = self._source_frames
        return framed(sentences, before[into], after[into], self.pad)
