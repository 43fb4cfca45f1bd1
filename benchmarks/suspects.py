"""Why linguistic pre-training helps or hurts NLI: one trial of one suspect, for `experiments/suspects.sh`.

    python -m benchmarks.suspects ENCODER DATA RESULT.json [--FIELD VALUE...]

DATA is from `cmpt nli prepare --objectives pos,parent,synset`. The loop is apart from fairseq's, so that a way of
training can be tried before the product has it. It trains the product's network, with its losses and its optimiser.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.recording import write_result
from fairseq_cmpt.annotation.alignment import OBJECTIVES
from fairseq_cmpt.corpus.labels import read_label_sets
from fairseq_cmpt.criterions.tagging import LabelLossConfig, tagging_terms
from fairseq_cmpt.data.labelled_folder import tagged_texts
from fairseq_cmpt.data.tagged import TaggedDataset
from fairseq_cmpt.nli.dataset import NLIDataset, nli_pairs
from fairseq_cmpt.nli.pairs import NLI
from fairseq_cmpt.nn.hardware import keep_freed_memory
from fairseq_cmpt.nn.losses import label_loss
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.nn.precision import products_in
from fairseq_cmpt.saved.stored_model import StoredModel

_BATCH, _PROBED_PAIRS, _TAGGED_SENTENCES, _MASK_EVERY = 32, 96, 200, 7


@dataclass(frozen=True)
class Trial:
    layers: int = 4
    pairs: int = 2000  # drawn from the training set, always the same
    scored: int = 2000  # dev pairs
    seed: int = 1
    updates: int = 125  # of fine-tuning
    lr: float = 1e-4
    objectives: str = "pos,synset"
    tagging_updates: int = 0
    tagging_lr: float = 1e-4
    tagging_loss: str = "binary"
    head_factor: float = 1.0  # of the tagging heads' rate
    heads_first: int = 0  # updates in which the encoder stands still
    parent_head: str = "pieces"
    shown: str = "alone"  # or "paired", as fine-tuning shows them
    tagging_weight: float = 0.0  # during fine-tuning


class Experiment:
    def __init__(self, encoder: Path, data: Path, trial: Trial) -> None:
        torch.manual_seed(trial.seed)
        stored, labels = StoredModel.load(encoder), read_label_sets(data)
        self.trial, self.tokenizer, self.objectives = trial, stored.card.tokenizer, trial.objectives.split(",")
        self.network = _first_layers(stored, trial, {name: len(labels[name]) for name in (*self.objectives, NLI)})
        positions = self.network.config.encoder.max_positions
        self.train, self.dev = (
            NLIDataset(nli_pairs(data, split), self.tokenizer, positions, 0) for split in ("train", "valid")
        )
        self.tagged, self.tagged_dev = (
            TaggedDataset(tagged_texts(data, split), self.tokenizer, positions, 0, labels["parent"])
            for split in ("train", "valid")
        )
        self.pairs = self.train.ordered_indices()[: trial.pairs].tolist()
        text = self.tagged.texts[0]
        place_of = {tuple(text[place][:, 0].tolist()): place for place in range(len(text))}
        rows = {pair: self.train.pairs[pair].ravel().tolist() for pair in self.pairs}
        self.sentences_of = {
            pair: (place_of[tuple(ids[:length])], place_of[tuple(ids[length:])])
            for pair, (_, length, *ids) in rows.items()
        }

    def run(self) -> dict[str, float]:
        trial, figures, start = self.trial, dict[str, float](), time.process_time()
        if trial.tagging_updates:
            before = self._probe()
            figures |= self._pretrain() | self._head_accuracies()
            first, others, recovered = self._probe()
            figures |= {"first_kept": _likeness(first, before[0]), "others_kept": _likeness(others, before[1])}
            figures |= {"masked_before": before[2], "masked_after": recovered}
        if trial.updates:
            self._fit(self._nli_loss, self._batches(self.pairs, _BATCH), trial.updates, trial.lr)
            figures["accuracy"] = self._accuracy()
        return figures | {"seconds": time.process_time() - start}

    def _pretrain(self) -> dict[str, float]:
        trial = self.trial
        if trial.shown == "paired":  # as many sentences to an update
            loss, batches = lambda pairs: self._paired_losses(pairs)[1], self._batches(self.pairs, _BATCH // 2)
        else:
            sentences = sorted({place for places in self.sentences_of.values() for place in places})
            loss, batches = self._tagging_loss, self._batches(sentences, _BATCH)
        if trial.heads_first:
            for name, weight in self.network.named_parameters():
                weight.requires_grad_(name.startswith("heads."))
            self._fit(loss, batches, trial.heads_first, trial.tagging_lr)
        frozen = self._head_accuracies() if trial.heads_first else {}
        self.network.requires_grad_(True)
        norm = self._fit(loss, batches, trial.tagging_updates, trial.tagging_lr)
        return {"gradient_norm": norm} | {f"{name}_when_frozen": figure for name, figure in frozen.items()}

    def _batches(self, examples: Sequence[int], size: int) -> Iterator[list[int]]:
        stream = (
            one for epoch in count() for one in np.random.default_rng([self.trial.seed, epoch]).permutation(examples)
        )
        return (list(islice(stream, size)) for _ in count())

    def _fit(self, loss: Callable[[list[int]], Tensor], batches: Iterator[list[int]], updates: int, lr: float) -> float:
        """With the product's schedule and clipping. Gives the median norm of the gradient."""
        network, norms = self.network.train(), []
        heads = [weight for name in self.objectives for weight in network.heads[name].parameters()]
        others = [weight for weight in network.parameters() if all(weight is not one for one in heads)]
        groups = [{"params": others, "lr": lr}, {"params": heads, "lr": lr * self.trial.head_factor}]
        optimizer, warm_up = torch.optim.AdamW(groups, weight_decay=0.01, fused=True), max(updates // 8, 1)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda done: min((done + 1) / warm_up, (updates - done) / (updates - warm_up))
        )
        for batch in islice(batches, updates):
            with products_in("auto", network.shared.weight):
                loss(batch).backward()
            gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
            norms.append(float(norm := torch.nn.utils.get_total_norm(gradients, foreach=True)))
            optimizer.grad_scale = norm.clamp(min=1)  # type: ignore[attr-defined]
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        return float(np.median(norms))

    def _tagging_terms(self, dataset: TaggedDataset, sentences: Sequence[int]) -> dict:
        classifier = self.network.heads.pop(NLI)
        terms = tagging_terms(
            self.network, dataset.batch(sentences), LabelLossConfig(label_loss=self.trial.tagging_loss), False
        )
        self.network.heads[NLI] = classifier
        return terms

    def _tagging_loss(self, sentences: list[int]) -> Tensor:
        terms = self._tagging_terms(self.tagged, sentences).values()
        return torch.stack([term.total / term.targets for term in terms]).sum()

    def _paired_losses(self, pairs: list[int]) -> tuple[Tensor, Tensor]:
        """Of NLI and of tagging, from one pass over the pairs."""
        batch = self.train.collater(pairs)
        encoded = self.network.encode(*batch["net_input"].values())
        tags = self.tagged.batch([place for pair in pairs for place in self.sentences_of[pair]])["labels"]
        tokens = encoded.layout.pack(batch["net_input"]["src_tokens"])
        frame = self.tokenizer.source_frame()
        is_piece = ~torch.isin(tokens, torch.tensor([*frame[0], *frame[1]]))
        states, tags = encoded.states[is_piece], tags[tags[:, 0] >= 0]
        is_binary = self.trial.tagging_loss == "binary"
        tagging = [
            label_loss(self.network.heads[name](states), tags[:, OBJECTIVES.index(name)], is_binary)
            for name in self.objectives
        ]
        nli = label_loss(self.network.heads[NLI](encoded.first_states()), batch["target"], binary=True)
        return nli / len(pairs), torch.stack(tagging).sum() / len(states)

    def _nli_loss(self, pairs: list[int]) -> Tensor:
        if self.trial.tagging_weight:
            nli, tagging = self._paired_losses(pairs)
            return nli + self.trial.tagging_weight * tagging
        batch = self.train.collater(pairs)
        return label_loss(self.network.classify(NLI, *batch["net_input"].values()), batch["target"], True) / len(pairs)

    @torch.no_grad()
    def _accuracy(self) -> float:
        network, right = self.network.eval(), 0
        by_length = sorted(range(self.trial.scored), key=self.dev.lengths.__getitem__)
        for start in range(0, len(by_length), 2 * _BATCH):
            batch = self.dev.collater(by_length[start : start + 2 * _BATCH])
            with products_in("auto", network.shared.weight):
                right += int((network.classify(NLI, *batch["net_input"].values()).argmax(1) == batch["target"]).sum())
        return 100 * right / len(by_length)

    @torch.no_grad()
    def _head_accuracies(self) -> dict[str, float]:
        self.network.eval()
        logs = {
            name: term.extra_logs
            for name, term in self._tagging_terms(self.tagged_dev, range(_TAGGED_SENTENCES)).items()
        }
        return {
            name: float(100 * of[f"right/{name}_accuracy"] / of[f"of/{name}_accuracy"]) for name, of in logs.items()
        }

    @torch.no_grad()
    def _probe(self) -> tuple[Tensor, Tensor, float]:
        """On dev pairs: the first position's states, the others', and the share of masked pieces recovered."""
        network = self.network.eval()
        tokens, types = self.dev.collater(list(range(0, 3 * _PROBED_PAIRS, 3)))["net_input"].values()
        is_token = tokens != self.tokenizer.pad
        is_masked = is_token & (torch.arange(tokens.shape[1]) % _MASK_EVERY == 2)
        encoded = network.encode(tokens.masked_fill(is_masked, self.tokenizer.mask), types)
        guesses = network.mask_logits(encoded.states[is_masked[is_token]]).argmax(1)
        recovered = float(100 * (guesses == tokens[is_masked]).float().mean())
        return encoded.first_states(), encoded.states[encoded.layout.positions > 0], recovered


def _first_layers(stored: StoredModel, trial: Trial, classes: dict[str, int]) -> Network:
    config = stored.card.config
    encoder = replace(config.encoder, layers=trial.layers)
    network = Network(
        replace(config, encoder=encoder, classes=classes, points_at_parents=trial.parent_head == "pointer")
    )
    network.load_state_dict(stored.weights, strict=False)
    return network


def _likeness(states: Tensor, earlier: Tensor) -> float:
    """The mean cosine, without what all states share."""
    return float(F.cosine_similarity(states - states.mean(0), earlier - earlier.mean(0)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("encoder", "data", "result"):
        parser.add_argument(name, type=Path)
    for field in fields(Trial):
        parser.add_argument("--" + field.name.replace("_", "-"), type=type(field.default), default=field.default)
    args = parser.parse_args()
    keep_freed_memory()
    trial = Trial(**{field.name: getattr(args, field.name) for field in fields(Trial)})
    figures = Experiment(args.encoder, args.data, trial).run()
    print(args.result.stem, json.dumps({name: round(figure, 2) for name, figure in figures.items()}))
    write_result(args.result, {"settings": asdict(trial), **figures})


if __name__ == "__main__":
    main()
