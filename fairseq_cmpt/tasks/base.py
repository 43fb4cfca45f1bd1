"""The base of all our tasks: warm starts, precision, the model card in checkpoints, and the training guard."""

import logging
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Optional

import torch
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.optim import AMPOptimizer
from fairseq.tasks import FairseqTask
from omegaconf import II, MISSING

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.corpus.labels import LabelSets
from fairseq_cmpt.criterions.weighted import Sample, WeightedCriterion, mean_losses, summed_logs
from fairseq_cmpt.models.cmpt import NetworkModel
from fairseq_cmpt.nn.hardware import avoid_cudnn_attention, keep_freed_memory, limit_threads
from fairseq_cmpt.nn.linear import chosen_precision, products_in
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.adapters import Adaptation
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT, load_pickled_tensors
from fairseq_cmpt.saved.stored_model import StoredModel, read_checkpoint
from fairseq_cmpt.saved.warm_start import warm_start
from fairseq_cmpt.support.errors import UserError, is_out_of_gpu_memory
from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.tasks.guard import BatchTooLarge, TrainingGuard, refuse_non_finite
from fairseq_cmpt.tasks.ignored_flags import (
    command_flag,
    refuse_flags_without_hooks,
    warn_of_ignored_flags,
    warn_of_shards,
)
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

Precision: Any = ChoiceEnum(["auto", "int16", "bf16", "fp32"])


@dataclass
class TaskConfig(FairseqDataclass):
    data: str = flag(MISSING, "a folder from `cmpt prepare` or `cmpt nli prepare`")
    init_from: Optional[str] = flag(None, "start from this checkpoint or model folder; a resumed run overrides it")
    lora: Optional[int] = flag(None, "freeze the model of --init-from, and train adapters of this rank")
    precision: Precision = flag("auto", "the number format of matrix products; auto is the fastest available")
    valid_lines: Optional[int] = flag(None, "validate on this many lines of each text, always the same")
    max_seconds: Optional[float] = flag(None, "end training by the clock; a resumed run counts its earlier time too")
    check_interval: Optional[int] = flag(None, "validate after this many updates, and less often as the run grows")
    follow: Optional[str] = flag(None, "a stage's trace.json: repeat its learning rates and validations")
    save_dir: str = II("checkpoint.save_dir")
    seed: int = II("common.seed")
    train_subset: str = II("dataset.train_subset")
    disable_validation: bool = II("dataset.disable_validation")


class CMPTTask(FairseqTask):
    guard: TrainingGuard | None = None
    folder: DataFolder | None = None  # set only by tasks that train on plain text

    def __init__(self, cfg: TaskConfig, tokenizer: Tokenizer, labels: LabelSets) -> None:
        super().__init__(cfg)
        warn_of_ignored_flags(cfg)
        limit_threads()
        avoid_cudnn_attention()
        self.tokenizer, self.labels = tokenizer, labels
        self.start: ModelCard | None = None  # the card of the checkpoint or model that will be loaded
        self._adaptation: Adaptation | None = None
        self.model: NetworkModel | None = None
        self.label_loss: str | None = None
        self._last_batch: dict[str, Any] | None = None

    def guard_training(self, cfg: Any) -> TrainingGuard:
        """The mended `fairseq-train` calls this first, and keeps the result as `self.guard`."""
        return TrainingGuard(cfg)

    def has_sharded_data(self, split: str) -> bool:
        return False  # so a colon in the folder's name does not separate shards

    def target_languages(self) -> tuple[str, ...]:
        return ()

    def build_model(self, cfg: FairseqDataclass, from_checkpoint: bool = False) -> NetworkModel:
        keep_freed_memory()
        if not from_checkpoint:
            refuse_flags_without_hooks(self.cfg)
        last, stored = Path(self.cfg.save_dir, LAST_CHECKPOINT), None
        resumes = not from_checkpoint and last.exists()
        if resumes:
            self.start, self._adaptation, _ = read_checkpoint(last)
            if (rank := self._adaptation and self._adaptation.rank) != self.cfg.lora:
                trained = f"with --lora {rank}" if rank else "without --lora"
                raise UserError(f"{last} was trained {trained}; repeat that, or use a new --save-dir")
            if self.start.labels != self.labels:
                raise UserError(f"{last} has other objectives or labels; use a new --save-dir, and --init-from it")
        elif not from_checkpoint and self.cfg.init_from:
            stored = StoredModel.load(Path(self.cfg.init_from))
            self.start = stored.card
            if Path(self.cfg.init_from).is_dir():  # a finished model, and not an earlier stage of this run
                known = dict.fromkeys((*stored.card.earlier_targets, *stored.card.targets))
                self.start = replace(stored.card, earlier_targets=tuple(known))
        elif not from_checkpoint and self.cfg.lora is not None:
            raise UserError("--lora adapts a trained model; name one with --init-from")
        self.model = super().build_model(cfg, from_checkpoint)
        if not isinstance(self.model, NetworkModel):
            raise UserError("the cmpt tasks need --arch cmpt_tiny, cmpt_small, cmpt_base or cmpt_encoder")
        if resumes and self.start and (changes := self.start.config.differences(self.model.model.config)):
            raise UserError(
                f"{last} is another network ({'; '.join(changes)}); repeat its flags, or use a new --save-dir"
            )
        if stored:
            self._start_from(stored, self.model.model)
        elif self._adaptation:
            self._adaptation.resume(self.model.model, last if resumes else self._adapters_to_read(self._adaptation))
        return self.model

    def build_criterion(self, cfg: FairseqDataclass) -> torch.nn.Module:
        warn_of_shards(self.cfg)
        criterion = super().build_criterion(cfg)
        self.label_loss = str(cfg.label_loss) if self.labels and hasattr(cfg, "label_loss") else None
        if isinstance(criterion, WeightedCriterion) and self.model is not None:
            # An unused head is frozen, so that it does not decay, and no rank waits for its gradient.
            for part in criterion.unused_parts(self.model.model):
                part.requires_grad_(False)
        return criterion

    def get_batch_iterator(self, dataset: Any, **options: Any) -> Any:
        # A signal to all of a job's processes would kill a validation's loaders before the run could save.
        is_training_set = dataset is self.datasets.get(self.cfg.train_subset)
        return super().get_batch_iterator(dataset, **options | ({} if is_training_set else {"num_workers": 0}))

    def refuse_or_skip(self, split: str, missing: str) -> None:
        """Raises the error `missing` for an absent split, unless it is valid under --disable-validation."""
        if self.is_training(split):
            raise UserError(missing)
        if not self.cfg.disable_validation:
            raise UserError(f"{missing}; add some, or pass --disable-validation")

    def is_training(self, split: str) -> bool:
        return split == self.cfg.train_subset

    def line_limit(self, split: str) -> int | None:
        return None if self.is_training(split) else self.cfg.valid_lines

    def begin_update(self, samples: list[Sample], noise_ceiling: float) -> list[Sample]:
        """Sets the noise for the next update, and returns its batches."""
        return samples

    def training_batch(self, examples: list[int]) -> Sample:
        return self.dataset(self.cfg.train_subset).collater(examples)

    def train_step(
        self,
        sample: dict[str, Any],
        model: torch.nn.Module,
        criterion: torch.nn.Module,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> tuple[torch.Tensor, int, dict[str, Any]]:
        # A rank that has run out of batches may get a valid batch, which lacks losses that other ranks wait for.
        sample = self._last_batch = (self._last_batch or sample) if ignore_grad else sample
        try:
            with products_in(str(self.cfg.precision), weight := next(model.parameters())):
                with self._autocast(weight, isinstance(optimizer, AMPOptimizer)):
                    loss, sample_size, logs = criterion(model, {**sample, "is_dummy": ignore_grad})
                optimizer.backward(loss * 0 if ignore_grad else loss)
        except RuntimeError as error:
            if is_out_of_gpu_memory(error):
                raise BatchTooLarge(sample) from None
            raise
        # Overflows are normal under a loss scaler, which skips those updates.
        if getattr(optimizer, "scaler", None) is None and not isinstance(optimizer, AMPOptimizer):
            refuse_non_finite(loss, logs, update_num + 1)
        return loss, sample_size, logs

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: torch.nn.Module) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        if self.guard and self.guard.pacer and criterion.training:
            self.guard.pacer.note_losses(mean_losses(summed_logs(logging_outputs)))

    def post_validate(self, model: torch.nn.Module, stats: dict[str, Any], _meters: Any) -> None:
        if self.guard and self.guard.pacer:
            self.guard.pacer.note_validation(stats)

    def state_dict(self) -> dict[str, Any]:
        progress = {"progress": asdict(self.guard.pacer.progress)} if self.guard and self.guard.pacer else {}
        return self.card().task_state() | progress | (self._adaptation.task_state() if self._adaptation else {})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Reads a checkpoint's task state, before `build_model`. Refuses a foreign or newer checkpoint."""
        self.start = ModelCard.from_task_state(state_dict, "the checkpoint")
        self.labels, self._adaptation = self.start.labels, Adaptation.of(state_dict)

    def card(self) -> ModelCard:
        assert self.model is not None
        parts = self.model.model.config, self.tokenizer, self.target_languages(), self.labels, self.label_loss
        if self.start is None:
            return ModelCard(*parts)
        inherited = {name: getattr(self.start, name) for name in ("imported", "earlier_targets", "directions")}
        return ModelCard(*parts, **inherited)

    def _start_from(self, stored: StoredModel, network: Network) -> None:
        path = Path(self.cfg.init_from)
        start = warm_start(network, self.card(), stored, path, self.folder)
        logger.info(start.account)
        if self.cfg.lora is None:
            return
        if self.cfg.lora < 1 or start.has_new_layers:
            raise UserError(f"--lora needs a rank above 0, and no layer that {path} lacks; repeat its size flags")
        rows = start.new_rows
        if path.is_file() and (earlier := Adaptation.of(load_pickled_tensors(path)["task_state"])):
            # Rows that an earlier stage added stay trainable.
            rows = rows | {name: sorted({*ids, *rows.get(name, ())}) for name, ids in earlier.rows.items()}
        folder = Path(self.cfg.save_dir) if self.guard and self.guard.writes else None
        self._adaptation = Adaptation.begin(network, self.cfg.lora, rows, folder)

    def _adapters_to_read(self, adaptation: Adaptation) -> Path:
        """Finds the checkpoint being loaded, which fairseq does not pass: one of --path, or --save-dir's."""
        named = (command_flag(self.cfg, "common_eval.path") or "").split(os.pathsep)
        paths = [*map(Path, filter(None, named)), Path(self.cfg.save_dir, LAST_CHECKPOINT)]
        return next((path for path in paths if path.with_name(adaptation.frozen_file).exists()), paths[0])

    def _autocast(self, weight: torch.Tensor, fairseq_amp: bool) -> torch.autocast:
        """Returns the autocast for --precision. fairseq's --fp16 and --bf16 convert the weights instead."""
        device, precision = weight.device.type, str(self.cfg.precision)
        if fairseq_amp and device == "cuda":
            return torch.autocast(device, torch.float16)
        wanted = chosen_precision(precision, device) == "bf16"
        # The cache would hold a copy of every weight, which activation checkpointing exists to avoid.
        return torch.autocast(device, torch.bfloat16, wanted and weight.dtype == torch.float32, cache_enabled=False)
