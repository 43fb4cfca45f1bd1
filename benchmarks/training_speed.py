"""Training speed and memory through the real `fairseq-train`. The systems take turns, on the same sentences."""

import json
import os
import random
import re
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from benchmarks import stock
from benchmarks.bench import Bench, Figures, Measurement, read_pairs

_STOCK_TRAINING = "--criterion label_smoothed_cross_entropy --optimizer adam"
STOCK = f"{stock.TRANSFORMER} --share-all-embeddings {_STOCK_TRAINING}"
BART = f"--user-dir benchmarks/bart --task translation --arch transformers_bart {_STOCK_TRAINING}"
ALL_LOSSES = (
    "--user-dir fairseq_cmpt --task cmpt_translation --arch cmpt_base --criterion cmpt_joint --optimizer cmpt_adamw"
)
OURS = f"{ALL_LOSSES} --mlm-weight 0 --contrastive-weight 0"
AS_THE_PRESETS = f"{OURS} --optimizer cmpt_muon --sampled-softmax 512"

_SHARED = (
    "--label-smoothing 0.1 --dropout 0.1 --clip-norm 1 --lr 1e-4 --max-epoch 2 --no-save --disable-validation "
    "--required-batch-size-multiple 1 --num-workers 0 --log-format json --log-interval 1 --distributed-world-size 1"
)
_SECOND_EPOCHS_UPDATE = re.compile(r'\{"epoch": 2, "update": .*\}')


def environment_and_flags(system: str) -> tuple[dict[str, str], str]:
    variables, dashes, flags = system.partition("--")
    return dict(variable.split("=") for variable in variables.split()), dashes + flags


@dataclass(frozen=True, kw_only=True)
class TrainingSpeed(Measurement):
    """Each system makes two epochs, and the second is timed."""

    layers: int  # in each stack
    width: int
    feed_forward: int
    heads: int
    pieces: int
    batch_pairs: int
    updates: int  # in an epoch
    systems: dict[str, str]  # each one's flags, after any NAME=value for its environment; the first is the baseline
    rounds: int = 3
    direction: str = "en-de"
    lengths: tuple[int, int] | None = None  # in place of a corpus: random pieces, from so many to so many a sentence

    def measure(self, bench: Bench) -> Figures:
        with bench.scratch() as scratch:
            pairs = self._random_pairs(*self.lengths) if self.lengths else self._real_pairs(bench, scratch)
            stock.write_dictionaries(data := scratch / "data", self.direction, self.pieces)
            for side, language in enumerate(self.direction.split("-")):
                for split, rows in (("train", pairs), ("valid", pairs[:1])):
                    stock.write_sentences(data / f"{split}.{self.direction}.{language}", (row[side] for row in rows))
            rounds = [
                {name: self._timed(bench, data, flags) for name, flags in self.systems.items()}
                for _ in range(self.rounds)
            ]
        return {name: {key: [one[name][key] for one in rounds] for key in rounds[0][name]} for name in self.systems}

    def _real_pairs(self, bench: Bench, scratch: Path) -> list[tuple[stock.Ids, ...]]:
        """Whole batches of the corpus, sorted as fairseq sorts it. A random sample would need more padding."""
        (corpus,), vocabulary = bench.folders(self), scratch / "vocabulary"
        # Tags and <mask> come on top of --vocab-size. The rest of `pieces` is never used, and costs the same.
        options = f"--lang-pairs {self.direction} --vocab-size {min(self.pieces, 8000) - 3}"
        bench.run("cmpt prepare {} --out {}", corpus, vocabulary, flags=options)
        sides = zip(*read_pairs(corpus, "train", self.direction), strict=True)
        pairs = list(zip(*(stock.encode(bench, vocabulary, lines) for lines in sides), strict=True))
        pairs.sort(key=lambda pair: (len(pair[0]), len(pair[1])))
        step = len(pairs) // self.updates
        starts = range((step - self.batch_pairs) // 2, step * self.updates, step)
        return [pair for start in starts for pair in pairs[start : start + self.batch_pairs]]

    def _random_pairs(self, least: int, most: int) -> list[tuple[stock.Ids, ...]]:
        rng, ids = random.Random(0), range(len(stock.SPECIALS), self.pieces)
        lengths = [rng.randint(least, most) for _ in range(self.updates * self.batch_pairs)]
        return [tuple(rng.choices(ids, k=max(one - rng.randint(0, 3), least)) for _ in range(2)) for one in lengths]

    def _timed(self, bench: Bench, data: Path, system: str) -> dict[str, float]:
        environment, flags = environment_and_flags(system)
        stacks = {"encoder": self.layers, "decoder": self.layers}
        flags += f" {stock.shape_flags(stacks, self.width, self.feed_forward, self.heads)} {_SHARED}"
        flags += f" --batch-size {self.batch_pairs}" + (" --cpu" if self.device == "cpu" else "")
        with mock.patch.dict(os.environ, environment):
            output, _, peak_gb = bench.run("fairseq-train {} --save-dir {}", data, data / "unused", flags=flags)
        updates = list(map(json.loads, _SECOND_EPOCHS_UPDATE.findall(output)))
        tokens = sum(float(update["wpb"]) for update in updates)
        seconds = sum(float(update["wpb"]) / float(update["wps"]) for update in updates)
        if self.device != "cpu":
            import torch

            least_free = 2**30 * min(float(update["gb_free"]) for update in updates)
            peak_gb = (torch.cuda.get_device_properties(0).total_memory - least_free) / 1e9
        return {
            "tokens": tokens,
            "tokens_per_second": tokens / seconds,
            "seconds_per_update": seconds / len(updates),
            "peak_gb": peak_gb,
        }
