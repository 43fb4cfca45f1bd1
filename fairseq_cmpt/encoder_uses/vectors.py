"""Sentence vectors, from the similarity decoder."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fairseq_cmpt.data.padding import padded
from fairseq_cmpt.encoder_uses.batching import in_batches
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.text.splitting import encode_in_parts
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import transform_source


def sentence_vectors(network: Network, tokenizer: Tokenizer, lines: Sequence[str]) -> np.ndarray:
    """A unit vector for each line, or zeros for a blank one.

    A line that is too long for the model is split, and gets the mean of its parts' vectors, weighted by their lengths.
    """
    frame, device = tokenizer.source_frame(), network.shared.weight.device
    room = network.config.encoder.max_positions - frame.size
    texts = [transform_source(line, tokenizer.transforms).text for line in lines]
    parts = [
        (number, part)
        for number, (text, ids) in enumerate(zip(texts, tokenizer.encode_batch(texts), strict=True))
        if text.strip()
        for part in ([ids] if len(ids) <= room else encode_in_parts(text, tokenizer, room))
    ]

    def vectors(batch: list[list[int]]) -> Tensor:
        tokens = padded(list(map(frame.around, batch)), tokenizer.pad).to(device)
        return F.normalize(network.similarity_decoder(network.encode(tokens)).float())

    of_parts = in_batches([ids for _, ids in parts], len, vectors, network.config.width)
    owners = torch.tensor([number for number, _ in parts], dtype=torch.long)
    weights = torch.tensor([max(len(ids), 1) for _, ids in parts]).unsqueeze(1)
    return F.normalize(torch.zeros(len(lines), network.config.width).index_add(0, owners, of_parts * weights)).numpy()
