"""An encoder's tasks: `cmpt_tagging`, which is linguistically informed pre-training, and `cmpt_nli`."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from fairseq.tasks import register_task

from fairseq_cmpt.corpus.labels import NLI, OBJECTIVES, label_sets, parse_objectives, read_label_sets
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.tasks.base import CMPTTask, TaskConfig
from fairseq_cmpt.tasks.batches.labelled import NLIDataset, TaggedDataset, has_nli_pairs, nli_pairs, tagged_texts
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)


@dataclass
class TaggingConfig(TaskConfig):
    objectives: Optional[str] = flag(None, "any of pos,parent,synset; default: all that the data has")


@register_task("cmpt_tagging", dataclass=TaggingConfig)
class CMPTTaggingTask(CMPTTask):
    def __init__(self, cfg: TaggingConfig) -> None:
        data = Path(cfg.data)
        tokenizer = Tokenizer.load(data, may_be_berts=True)
        objectives = parse_objectives(cfg.objectives) or [name for name in OBJECTIVES if name in read_label_sets(data)]
        if not objectives:
            raise UserError(f"{data} has no annotated text; prepare it with files like train.en.conllu")
        super().__init__(cfg, tokenizer, label_sets(data, objectives))

    def load_dataset(self, split: str, **_: Any) -> None:
        if not (texts := tagged_texts(Path(self.cfg.data), split)):
            self.refuse_or_skip(split, f"{self.cfg.data} has no annotated {split} text")
            return
        assert self.model is not None
        positions, parents = self.model.max_positions(), self.labels.get("parent", ())
        self.datasets[split] = TaggedDataset(texts, self.tokenizer, positions, self.cfg.seed, parents)
        self.datasets[split].limit = self.line_limit(split)
        logger.info("%s: %d annotated sentences", split, len(self.datasets[split]))


@register_task("cmpt_nli", dataclass=TaskConfig)
class CMPTNLITask(CMPTTask):
    def __init__(self, cfg: TaskConfig) -> None:
        data = Path(cfg.data)
        tokenizer = Tokenizer.load(data, may_be_berts=True)
        super().__init__(cfg, tokenizer, label_sets(data, [NLI], "make it with cmpt nli prepare"))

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
