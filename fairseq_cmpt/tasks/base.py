"""What both CMPT stages share: the data folder, noise, sampling, precision and the warm start."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Optional

import torch
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.optim import AMPOptimizer
from fairseq.tasks import FairseqTask
from omegaconf import II, MISSING

from fairseq_cmpt.criterions.joint import JointCriterion
from fairseq_cmpt.data.dictionaries import PieceDictionary, TextDictionary
from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.data.noise import SpanNoise
from fairseq_cmpt.data.pairs import Bitext, PairDataset
from fairseq_cmpt.interop.card import ModelCard
from fairseq_cmpt.interop.warm_start import warm_start
from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.flags import flag
from fairseq_cmpt.nn.hardware import has_fast_bf16, keep_freed_memory
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

Precision: Any = ChoiceEnum(["auto", "bf16", "fp32"])


@dataclass
class StageConfig(FairseqDataclass):
    data: str = flag(MISSING, "a folder from `cmpt prepare`")
    init_from: Optional[str] = flag(None, "start from this checkpoint or model folder; a resumed run overrides it")
    sampling_temperature: float = flag(1.5, "1 follows the corpus sizes; higher evens out the languages")
    mask_rate: float = flag(0.15, "share of source tokens under noise")
    max_span: int = flag(3, "longest run of masked tokens")
    precision: Precision = flag("auto", "of training's matrix products; auto is bf16 where the hardware has it")
    valid_lines: Optional[int] = flag(None, "validate on this many lines of each text, evenly spaced")
    save_dir: str = II("checkpoint.save_dir")
    seed: int = II("common.seed")
    train_subset: str = II("dataset.train_subset")
    disable_validation: bool = II("dataset.disable_validation")


class StageTask(FairseqTask):
    decoder_loss: ClassVar[str]

    def __init__(self, cfg: StageConfig) -> None:
        super().__init__(cfg)
        if cfg.sampling_temperature <= 0:
            raise UserError("--sampling-temperature must be above 0")
        self.folder = DataFolder(Path(cfg.data))
        self.vocabulary = self.folder.vocabulary
        self.dictionary = TextDictionary(self.vocabulary)
        self.model: CMPTModel | None = None

    @classmethod
    def load_dictionary(cls, filename: str) -> PieceDictionary:
        return PieceDictionary.load(filename)

    @property
    def source_dictionary(self) -> TextDictionary:
        return self.dictionary

    @property
    def target_dictionary(self) -> TextDictionary:
        return self.dictionary

    def has_sharded_data(self, split: str) -> bool:
        return False  # so a colon in the folder's name is only a colon

    def target_languages(self) -> tuple[str, ...]:
        return ()

    def build_model(self, cfg: FairseqDataclass, from_checkpoint: bool = False) -> CMPTModel:
        keep_freed_memory()
        self.model = super().build_model(cfg, from_checkpoint)
        if not isinstance(self.model, CMPTModel):
            raise UserError("the cmpt tasks need --arch cmpt_tiny, cmpt_small or cmpt_base")
        is_resumed = Path(self.cfg.save_dir, "checkpoint_last.pt").exists()
        if self.cfg.init_from and not from_checkpoint and not is_resumed:
            logger.info(warm_start(self.model.model, self.vocabulary, Path(self.cfg.init_from)))
        return self.model

    def build_criterion(self, cfg: FairseqDataclass) -> torch.nn.Module:
        criterion = super().build_criterion(cfg)
        if isinstance(criterion, JointCriterion) and self.model is not None:
            # Frozen, a head that no loss reaches neither decays nor keeps other ranks waiting for its gradient.
            for part in criterion.unused_parts(self.model.model):
                part.requires_grad_(False)
        return criterion

    def pair_dataset(
        self, split: str, texts: Sequence[Bitext], noise: SpanNoise | None, both_directions: bool = False
    ) -> PairDataset:
        dataset = PairDataset(
            texts,
            noise=noise,
            both_directions=both_directions,
            temperature=self.cfg.sampling_temperature if self.is_training(split) else 1.0,
            seed=self.cfg.seed,
            max_length=self.model and min(self.model.max_positions()),
        )
        logger.info("%s: %d examples from %d texts", split, len(dataset), len(texts))
        if dataset.too_long:
            logger.warning("%s: skipping %d examples longer than the model's positions", split, dataset.too_long)
        return dataset

    def refuse_or_skip(self, split: str, missing: str) -> None:
        """fairseq loads the valid split even under --disable-validation."""
        if self.is_training(split):
            raise UserError(missing)
        if not self.cfg.disable_validation:
            raise UserError(f"{missing}; add some, or pass --disable-validation")

    def is_training(self, split: str) -> bool:
        return split == self.cfg.train_subset

    def line_limit(self, split: str) -> int | None:
        return None if self.is_training(split) else self.cfg.valid_lines

    def span_noise(self, kind: str = "mask") -> SpanNoise:
        return SpanNoise(self.vocabulary.mask, self.cfg.mask_rate, self.cfg.max_span, kind)

    def train_step(
        self,
        sample: dict[str, Any],
        model: torch.nn.Module,
        criterion: torch.nn.Module,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> tuple[torch.Tensor, int, dict[str, Any]]:
        with self._autocast(next(model.parameters()), isinstance(optimizer, AMPOptimizer)):
            loss, sample_size, logs = criterion(model, {**sample, "is_dummy": ignore_grad})
        optimizer.backward(loss * 0 if ignore_grad else loss)
        return loss, sample_size, logs

    def state_dict(self) -> dict[str, Any]:
        assert self.model is not None
        return ModelCard(self.model.model.config, self.vocabulary, self.target_languages()).task_state()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Refuses a foreign or newer checkpoint. The weights check the vocabulary for themselves."""
        ModelCard.from_task_state(state_dict, "the checkpoint")

    def _autocast(self, weight: torch.Tensor, fairseq_amp: bool) -> torch.autocast:
        """fairseq's own --fp16 and --bf16 convert the weights, and need no autocast."""
        device, precision = weight.device.type, str(self.cfg.precision)
        if fairseq_amp and device == "cuda":
            return torch.autocast(device, torch.float16)
        wanted = precision == "bf16" or (precision == "auto" and has_fast_bf16(device))
        return torch.autocast(device, torch.bfloat16, enabled=wanted and weight.dtype == torch.float32)
