"""Warns of the flags that fairseq's commands accept, and that do nothing under our tasks."""

import logging
from operator import attrgetter
from typing import Any

from fairseq.dataclass.configs import FairseqConfig
from fairseq.tasks import FairseqTask
from omegaconf import DictConfig, OmegaConf

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag_of

logger = logging.getLogger(__name__)

_NEED_TRAINING_HOOKS = ("lora", "max_seconds", "check_interval", "follow", "dropout_ramp")
_SHARDS = ("dataset.num_shards", "dataset.shard_id")
_REASONS = {
    "dataset.required_seq_len_multiple": "cmpt tasks pad a batch only to its longest sentence",
    "dataset.dataset_impl": "cmpt tasks read the memory-mapped files of cmpt prepare",
    "dataset.combine_valid_subsets": "list the splits in --valid-subset",
    "optimization.sentence_avg": "each cmpt loss is the mean over its own targets",
    "generation.unkpen": "cmpt models never write <unk>",
    "generation.sacrebleu": "scores are always sacreBLEU's",
    "generation.no_early_stop": "the search always goes on while an open hypothesis can win",
    "generation.no_beamable_mm": "cmpt models have no such layer",
    "generation.retain_dropout": "for varied translations, pass --sampling",
    "generation.retain_dropout_modules": "for varied translations, pass --sampling",
    "generation.eos_token": "the model's vocabulary fixes the end token",
    "generation.decoding_format": "cmpt models have no such formats",
    **{
        f"generation.iter_decode_{name}": "cmpt models decode from left to right"
        for name in ("eos_penalty", "max_iter", "force_max_iter", "with_beam", "with_external_reranker")
    },
}


def command_flag(task_cfg: Any, name: str, default: Any = None) -> Any:
    """Returns a flag outside the task's own config, such as "dataset.num_shards"."""
    is_of_a_command = isinstance(task_cfg, DictConfig) and task_cfg._get_parent() is not None
    return OmegaConf.select(task_cfg, f"..{name}", default=default) if is_of_a_command else default


def warn_of_ignored_flags(task_cfg: Any, reasons: dict[str, str] = _REASONS) -> None:
    defaults = FairseqConfig()
    for name, reason in reasons.items():
        if command_flag(task_cfg, name) not in (attrgetter(name)(defaults), None):
            logger.warning("%s has no effect: %s", flag_of(name.partition(".")[2]), reason)


def warn_of_shards(task_cfg: Any) -> None:
    warn_of_ignored_flags(task_cfg, dict.fromkeys(_SHARDS, "only fairseq-generate takes a share of the text"))


def refuse_flags_without_hooks(task_cfg: Any) -> None:
    """Refuses the flags that need the training hooks, which an unmended fairseq lacks."""
    if hasattr(FairseqTask, "guard_training"):
        return
    for name in _NEED_TRAINING_HOOKS:
        if getattr(task_cfg, name, None):
            flag = flag_of(name)
            raise UserError(f"{flag} needs the fairseq that comes with fairseq_cmpt; install that, or drop the flag")
