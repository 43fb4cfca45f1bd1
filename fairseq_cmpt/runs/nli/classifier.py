"""Labels sentence pairs with a trained model."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from fairseq_cmpt.corpus.labels import NLI, room_for_text
from fairseq_cmpt.models.encoder_heads import in_batches
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.runs.nli.pairs import nli_labels, refuse_over_long
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.tasks.batches.labelled import pair_batch

logger = logging.getLogger(__name__)

EncodedPair = tuple[list[int], list[int]]


class Prediction(NamedTuple):
    label: str
    probabilities: dict[str, float]


def classify(
    network: Network, card: ModelCard, premises: Sequence[str], hypotheses: Sequence[str], *, over_long: str = "cut"
) -> list[Prediction]:
    """Returns each pair's prediction. An over-long pair has its longer sentence cut, unless `over_long` is "refuse"."""
    labels, tokenizer, positions = nli_labels(card), card.tokenizer, card.config.encoder.max_positions
    pairs = list(zip(tokenizer.encode_batch(premises), tokenizer.encode_batch(hypotheses), strict=True))
    if cut := [number for number, pair in enumerate(pairs, 1) if _length(pair) > room_for_text(tokenizer, positions)]:
        if over_long != "cut":
            refuse_over_long(f"pair {cut[0]}", positions, 'over_long="cut"')
        logger.warning("%d of the inputs are over the model's %d tokens, and are cut", len(cut), positions)

    def probabilities(batch: list[EncodedPair]) -> Tensor:
        tokens, types = (rows.to(network.shared.weight.device) for rows in pair_batch(batch, tokenizer, positions))
        logits = network.classify(NLI, tokens, types)
        # The binary loss trains each class's own sigmoid.
        return (F.logsigmoid(logits) if card.label_loss == "binary" else logits).softmax(1)

    rows = in_batches(pairs, _length, probabilities, len(labels))
    return [Prediction(labels[int(row.argmax())], dict(zip(labels, row.tolist(), strict=True))) for row in rows]


def _length(pair: EncodedPair) -> int:
    return len(pair[0]) + len(pair[1])
