"""Annotated sentences, alone or beside a CMPT stage's batches, and NLI's sentence pairs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairseq_cmpt.corpus.labels import NLI, NO_LABEL, OBJECTIVES, room_for_text
from fairseq_cmpt.nn.packing import padded
from fairseq_cmpt.support.ragged import VALUES_ENDING, Ragged
from fairseq_cmpt.tasks.batches.base import ShuffledDataset
from fairseq_cmpt.tasks.batches.sampling import sampling_rates, uniform
from fairseq_cmpt.text.tokenizer import Tokenizer

_LEADING_NUMBERS = 2  # a stored pair starts with its label and its premise's length


def tagged_texts(folder: Path, split: str) -> dict[str, Ragged]:
    """Returns the annotated sentences of a split, by language."""
    names = sorted(path.name.removesuffix(VALUES_ENDING) for path in folder.glob(f"{split}.*.tags{VALUES_ENDING}"))
    return {name.split(".")[1]: Ragged(folder / name) for name in names}


class TaggedDataset(ShuffledDataset):
    """Sentences are cut to the model's positions. A sample's "tagged" holds:

    tokens       [sentences, length]
    labels       [tokens, objectives], for the tokens that are no padding, in order
    is_parent    [tokens, length], the places in a token's sentence that hold the piece which its parent label names
    language_of  [tokens], an index into `languages`
    """

    def __init__(
        self, texts: Mapping[str, Ragged], tokenizer: Tokenizer, max_length: int, seed: int, parents: Sequence[str]
    ) -> None:
        """`parents` has the labels of the parent objective, if that is trained."""
        ids = {symbol: index for index, symbol in enumerate(tokenizer.symbols)}
        self._parent_ids = torch.tensor([*(ids[symbol] for symbol in parents), -1])
        self.texts, self.languages, self.tokenizer = list(texts.values()), list(texts), tokenizer
        self._frame = tokenizer.source_frame()
        self.starts = np.cumsum([0, *map(len, self.texts)])
        lengths = np.concatenate([text.lengths for text in self.texts]) + self._frame.size
        super().__init__(np.minimum(lengths, max_length), seed)

    def collater(self, samples: list[int]) -> dict[str, Any]:
        if not len(samples):
            return {}
        tagged = self.batch(samples)
        return {
            "tagged": tagged,
            "examples": np.array(samples),
            "nsentences": len(samples),
            "ntokens": len(tagged["labels"]),
        }

    def batch(self, indices: Sequence[int]) -> dict[str, Any]:
        before, after = (np.full((len(ids), len(OBJECTIVES)), NO_LABEL) for ids in self._frame)
        sentences, labels, language_of = [], [before[:0]], []
        for index in indices:
            language = int(np.searchsorted(self.starts, index, side="right")) - 1
            pieces = self.texts[language][index - self.starts[language]][: self.lengths[index] - self._frame.size]
            sentences.append(self._frame.around(pieces[:, 0].tolist()))
            labels += [before, pieces[:, 1:], after]
            language_of += [language] * len(sentences[-1])
        tokens = padded(sentences, self.tokenizer.pad) if sentences else torch.empty(0, 0, dtype=torch.long)
        numbers = torch.from_numpy(np.concatenate(labels).astype(np.int64))
        parents = self._parent_ids[numbers[:, OBJECTIVES.index("parent")].clamp(-1, len(self._parent_ids) - 1)]
        return {
            "tokens": tokens,
            "labels": numbers,
            "is_parent": tokens[(tokens != self.tokenizer.pad).nonzero()[:, 0]] == parents[:, None],
            "language_of": torch.tensor(language_of, dtype=torch.long),
            "languages": self.languages,
        }


class TaggedSupply:
    """Adds annotated sentences to the batches of a CMPT stage.

    In training an example brings one with probability `share`, drawn from its index and the seed alone.
    Without a `share`, one pass over the examples carries each annotated sentence once.
    """

    def __init__(self, tagged: TaggedDataset, share: float | None, temperature: float) -> None:
        self.tagged, self.share = tagged, share
        sizes = np.diff(tagged.starts)
        weights = sizes * sampling_rates(sizes.tolist(), tagged.languages, temperature)
        self._quantiles = np.cumsum([0, *weights]) / weights.sum()

    def batch(self, indices: np.ndarray, is_usable: np.ndarray) -> dict[str, Any]:
        """Returns the annotated sentences for these examples. `is_usable` marks the examples that an epoch includes."""
        if self.share is None:
            ranks, carriers = is_usable.cumsum()[indices % len(is_usable)] - 1, is_usable.sum()
            return self.tagged.batch([row for rank in ranks for row in range(rank, len(self.tagged), carriers)])
        draws = uniform(self.tagged.seed, indices, len(self.tagged)) / self.share
        return self.tagged.batch(np.interp(draws[draws < 1], self._quantiles, self.tagged.starts).astype(int).tolist())


def has_nli_pairs(folder: Path, split: str) -> bool:
    return (folder / f"{split}.{NLI}{VALUES_ENDING}").exists()


def nli_pairs(folder: Path, split: str) -> Ragged:
    return Ragged(folder / f"{split}.{NLI}")


def pair_batch(
    pairs: Sequence[tuple[list[int], list[int]]], tokenizer: Tokenizer, max_length: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Tokens and their types, [pairs, length]. A pair that is too long loses the end of its longer sentence."""
    room, framed = room_for_text(tokenizer, max_length), []
    frames = tokenizer.source_frame(), tokenizer.second_frame()
    for premise, hypothesis in pairs:
        premise = premise[: max(room - len(hypothesis), (room + 1) // 2)]
        framed.append((frames[0].around(premise), frames[1].around(hypothesis[: room - len(premise)])))
    types = padded([[0] * len(first) + [1] * len(second) for first, second in framed], pad=0)
    return padded([first + second for first, second in framed], tokenizer.pad), types


class NLIDataset(ShuffledDataset):
    def __init__(self, pairs: Ragged, tokenizer: Tokenizer, max_length: int, seed: int) -> None:
        self.pairs, self.tokenizer, self.max_length = pairs, tokenizer, max_length
        excess = pairs.lengths - _LEADING_NUMBERS - room_for_text(tokenizer, max_length)
        self.too_long = int((excess > 0).sum())
        super().__init__(max_length + np.minimum(excess, 0), seed)

    def collater(self, samples: list[int]) -> dict[str, Any]:
        if not len(samples):
            return {}
        rows = [self.pairs[index].ravel().tolist() for index in samples]
        sides = [(ids[:length], ids[length:]) for _, length, *ids in rows]
        tokens, types = pair_batch(sides, self.tokenizer, self.max_length)
        return {
            "net_input": {"src_tokens": tokens, "token_types": types},
            "target": torch.tensor([row[0] for row in rows]),
            "examples": np.array(samples),
            "nsentences": len(samples),
            "ntokens": int(self.lengths[samples].sum()),
        }
