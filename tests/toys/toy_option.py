"""Two whole training options in one file: the declarations, and the code that uses them."""

from dataclasses import dataclass

from fairseq.optim import register_optimizer

from fairseq_cmpt.models.optimizers import AdamWConfig, FusedAdamW
from fairseq_cmpt.support.flags import flag


@dataclass
class ToyConfig(AdamWConfig):
    freeze_vectors: bool = flag(False, "biases and gains do not learn")
    matrix_factor: float = flag(1.0, "matrices learn this much faster")


@register_optimizer("toy", dataclass=ToyConfig)
class Toy(FusedAdamW):
    def rate_factor(self, weight):
        return self.cfg.matrix_factor if weight.dim() == 2 else float(not self.cfg.freeze_vectors)
