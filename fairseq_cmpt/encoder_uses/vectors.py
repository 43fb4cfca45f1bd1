"""Sentence vectors, from the similarity decoder."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from fairseq_cmpt.data.padding import padded
from fairseq_cmpt.encoder_uses.batching import in_batches
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.text.transforms import transform_source
from fairseq_cmpt.text.wordpieces import AnyTokenizer


def sentence_vectors(network: Network, tokenizer: AnyTokenizer, lines: Sequence[str]) -> tuple[np.ndarray, int]:
    """A unit vector for each line, or zeros for a blank one, and how many lines were cut to fit the model."""
    frame, device = tokenizer.source_frame(), network.shared.weight.device
    room = network.config.encoder.max_positions - frame.size
    encoded = tokenizer.encode_batch([transform_source(line, tokenizer.transforms).text for line in lines])

    def vectors(batch: list[list[int]]) -> Tensor:
        tokens = padded([frame.around(ids[:room]) for ids in batch], tokenizer.pad).to(device)
        return F.normalize(network.similarity_decoder(network.encode(tokens)).float())

    has_text = np.array([bool(line.strip()) for line in lines], dtype=np.float32)
    rows = in_batches(encoded, len, vectors, network.config.width).numpy() * has_text[:, None]
    return rows, sum(len(ids) > room for ids in encoded)
