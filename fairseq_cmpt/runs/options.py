"""Parses the user's fairseq-train flags after `--`, and applies them on top of the default options."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from importlib import resources
from typing import Any, get_args

from fairseq_cmpt.runs.presets import ADAMW, MUON
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import Options, flag_of, options_of

_POSITIVE = ("max_tokens", "batch_size", "update_freq", "lora")  # rules.py assumes that these are above 0


def parse_flags(words: Sequence[str]) -> Options:
    """Parses and type-checks flags. `--no-X` turns off `--X`. Unknown flags are left for fairseq to check."""
    kinds, options = _declared_types() if words else {}, {}
    for name, value in options_of(words).items():
        opposite = name.removeprefix("no_") if name.startswith("no_") else f"no_{name}"
        if name not in kinds and kinds.get(opposite) is bool:
            options[opposite] = False
            continue
        kind = kinds.get(name)
        if kind in (bool, int, float) and type(value) not in (kind, int if kind is float else kind):
            raise UserError(f"after --: {flag_of(name)}: invalid {kind.__name__} value: {value!r}")
        if name in _POSITIVE and value < 1:
            raise UserError(f"{flag_of(name)} must be above 0")
        options[name] = value
    options.pop("cpu", None)  # the device may change when a run resumes, so it is not stored
    return options


def apply_user_overrides(ours: Options, user: Options) -> Options:
    """Returns `ours` with the user's options on top, without the defaults that conflict with them."""
    dropped = set()
    if "dropout" in user:
        dropped |= {"dropout_ramp"}
    if "warmup_updates" in user:
        dropped |= {"warmup_share"}
    if user.get("optimizer") not in (None, ADAMW, MUON):
        dropped |= {"head_lr_factor", "rising_lr"}
    if user.get("optimizer") not in (None, MUON):
        dropped |= {"muon_momentum", "piece_families"}
    if user.get("lr_scheduler") not in (None, ours.get("lr_scheduler")):
        # Subword sampling on the target only helps if it fades out, which needs cmpt_hold.
        dropped |= {"warmup_updates", "warmup_share", "decay_share", "target_splitting"}
    return {name: value for name, value in ours.items() if name not in dropped and value is not None} | user


def _declared_types() -> dict[str, Any]:
    """Returns the type of each of fairseq's general flags, and of each flag that a --user-dir component declares."""
    from fairseq import models, registry, tasks, utils
    from fairseq.dataclass.configs import FairseqConfig

    # By its path: in a clone, the bare name would mean the clone's copy, and not the installed one.
    utils.import_user_module(Namespace(user_dir=str(resources.files("fairseq_cmpt"))))
    registries = [tasks.TASK_DATACLASS_REGISTRY, models.MODEL_DATACLASS_REGISTRY]
    registries += [one["dataclass_registry"] for one in registry.REGISTRIES.values()]
    ours = [config for one in registries for config in one.values() if not config.__module__.startswith("fairseq.")]
    general = filter(is_dataclass, vars(FairseqConfig()).values())
    # Optional[int] and List[int] both take one number.
    return {one.name: (*get_args(one.type), one.type)[0] for config in (*general, *ours) for one in fields(config)}
