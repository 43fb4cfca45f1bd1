"""What the encoder does with one of its heads: sentence vectors, filling masks, and NLI."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.data.generation import padded
from fairseq_cmpt.nli.dataset import pair_batch, room_for_text
from fairseq_cmpt.nn.hardware import chosen_device
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.masks import MASK, encode_with_masks
from fairseq_cmpt.text.tokenizer import ADDED_TO_SOURCE

logger = logging.getLogger(__name__)

Example = TypeVar("Example")
_BATCH_SENTENCES = 64


class Guess(NamedTuple):
    text: str
    probability: float


class Prediction(NamedTuple):
    label: str
    probabilities: dict[str, float]


class EncoderUses:
    def __init__(self, stored: StoredModel, device: str | None = None) -> None:
        self.card, self.tokenizer = stored.card, stored.card.tokenizer
        self.device = chosen_device(device)
        self.network = stored.network().to(self.device)
        self.max_length = self.card.config.encoder.max_positions
        self._warned_of: set[str] = set()

    def embed(self, lines: Sequence[str]) -> np.ndarray:
        if not self.card.config.has_decoder:
            raise UserError("this model has no similarity decoder; name one from cmpt train")
        self._warn_if_untrained("similarity decoder", self.network.similarity_decoder.dense)
        encoded, room = self.tokenizer.encode_batch(lines), self.max_length - ADDED_TO_SOURCE
        self._warn_of_cuts(sum(len(ids) > room for ids in encoded))

        def vectors(batch: list[list[int]]) -> Tensor:
            tokens = self._framed([ids[:room] for ids in batch])
            return F.normalize(self.network.similarity_decoder(self.network.encode(tokens)))

        has_text = np.array([bool(line.strip()) for line in lines], dtype=np.float32)
        return self._in_batches(encoded, len, vectors, self.card.config.width).numpy() * has_text[:, None]

    @torch.inference_mode()
    def fill_mask(self, line: str, top: int, mask: str = MASK) -> list[list[Guess]]:
        if not self.card.config.mask_decoder:
            raise UserError("this model has no mask decoder; name one from cmpt train or cmpt import")
        if top < 1 or not mask:
            raise UserError("--top must be at least 1, and --mask not empty")
        if mask not in line:
            return []
        tokens = self._framed([encode_with_masks(line, self.tokenizer, mask)])
        if tokens.shape[1] > self.max_length:
            raise UserError(f"the text has {tokens.shape[1]} tokens, over the model's {self.max_length}; split it")
        head = self.network.mask_decoder
        self._warn_if_untrained("mask decoder", head.dense)
        logits = self.network.logits(head(self.network.encode(tokens).states[tokens[0] == self.tokenizer.mask]))
        probabilities = (logits + head.bias).softmax(1)
        probabilities[:, self.tokenizer.banned_ids] = 0
        best = probabilities.topk(min(top, len(self.tokenizer) - len(self.tokenizer.banned_ids)))
        return [
            [Guess(self.tokenizer.piece_text(index), chance) for index, chance in zip(ids, chances, strict=True)]
            for ids, chances in zip(best.indices.tolist(), best.values.tolist(), strict=True)
        ]

    def classify(self, premises: Sequence[str], hypotheses: Sequence[str]) -> list[Prediction]:
        labels, room = self.card.nli_labels(), room_for_text(self.tokenizer, self.max_length)
        pairs = list(zip(*map(self.tokenizer.encode_batch, (premises, hypotheses)), strict=True))
        self._warn_of_cuts(sum(_pair_length(pair) > room for pair in pairs))

        def probabilities(batch: list[tuple[list[int], ...]]) -> Tensor:
            tokens, types = pair_batch([(first, second) for first, second in batch], self.tokenizer, self.max_length)
            logits = self.network.classify(tokens.to(self.device), types.to(self.device))
            # The binary loss trains each class's own sigmoid.
            return (F.logsigmoid(logits) if self.card.label_loss == "binary" else logits).softmax(1)

        rows = self._in_batches(pairs, _pair_length, probabilities, len(labels))
        return [Prediction(labels[int(row.argmax())], dict(zip(labels, row.tolist(), strict=True))) for row in rows]

    def _framed(self, sentences: list[list[int]]) -> Tensor:
        return padded([self.tokenizer.frame(ids)[0] for ids in sentences], self.tokenizer.pad).to(self.device)

    @torch.inference_mode()
    def _in_batches(
        self,
        examples: list[Example],
        length: Callable[[Example], int],
        compute: Callable[[list[Example]], Tensor],
        width: int,
    ) -> Tensor:
        """A row for each example, in order, from batches of like length."""
        by_length = sorted(range(len(examples)), key=lambda index: length(examples[index]))
        rows = torch.empty(len(examples), width)
        for start in range(0, len(examples), _BATCH_SENTENCES):
            chosen = by_length[start : start + _BATCH_SENTENCES]
            rows[chosen] = compute([examples[index] for index in chosen]).cpu()
        return rows

    def _warn_if_untrained(self, name: str, dense: nn.Linear) -> None:
        """Its bias starts at zero, and only its own loss moves it."""
        if name not in self._warned_of and not dense.bias.any():
            self._warned_of.add(name)
            logger.warning("this model's %s was never trained, so its output means little; train with stage 2", name)

    def _warn_of_cuts(self, count: int) -> None:
        if count:
            logger.warning("%d of the inputs are over the model's %d tokens, and are cut", count, self.max_length)


def _pair_length(pair: tuple[list[int], ...]) -> int:
    return sum(map(len, pair))
