"""`--task cmpt_nli`: fine-tunes a classifier of sentence pairs."""

import logging
from pathlib import Path
from typing import Any

from fairseq.tasks import register_task

import fairseq_cmpt.nli.criterion  # noqa: F401
from fairseq_cmpt.data.labelled_folder import label_sets
from fairseq_cmpt.nli.dataset import NLIDataset, has_nli_pairs, nli_pairs
from fairseq_cmpt.nli.pairs import NLI
from fairseq_cmpt.tasks.base import CMPTTask, TaskConfig
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)


@register_task("cmpt_nli", dataclass=TaskConfig)
class CMPTNLITask(CMPTTask):
    def __init__(self, cfg: TaskConfig) -> None:
        super().__init__(
            cfg,
            Tokenizer.load(Path(cfg.data), may_be_berts=True),
            label_sets(Path(cfg.data), [NLI], "make it with cmpt nli prepare"),
        )

    def load_dataset(self, split: str, **_: Any) -> None:
        if not has_nli_pairs(Path(self.cfg.data), split):
            self.refuse_or_skip(split, f"{self.cfg.data} has no {split} pairs")
            return
        assert self.model is not None
        pairs = nli_pairs(Path(self.cfg.data), split)
        dataset = self.datasets[split] = NLIDataset(pairs, self.tokenizer, self.model.max_positions(), self.cfg.seed)
        dataset.limit = self.line_limit(split)
        logger.info("%s: %d pairs", split, len(dataset))
        if dataset.too_long:
            logger.warning("%s: cutting %d pairs that are longer than the model's positions", split, dataset.too_long)
