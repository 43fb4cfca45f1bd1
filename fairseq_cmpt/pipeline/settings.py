"""The flags of `fairseq-train` as typed values, which can be laid over one another."""

import re
from argparse import ArgumentError, ArgumentParser
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

from fairseq_cmpt.support.errors import UserError

_ALIASES = {"arch": "-a", "lr": "--learning-rate", "weight_decay": "--wd", "batch_size": "--max-sentences"}


@dataclass(frozen=True)
class Settings:
    """Each field is the flag of that name, and None leaves the flag out. `a | b` is `a`, overridden by `b`."""

    task: str | None = None
    lang_pairs: tuple[str, ...] | None = None
    both_directions: bool | None = None
    objectives: tuple[str, ...] | None = None

    arch: str | None = None
    encoder_layers: int | None = None
    decoder_layers: int | None = None
    encoder_embed_dim: int | None = None
    encoder_ffn_embed_dim: int | None = None
    decoder_ffn_embed_dim: int | None = None
    encoder_attention_heads: int | None = None
    decoder_attention_heads: int | None = None
    max_source_positions: int | None = None
    max_target_positions: int | None = None
    no_deepnorm: bool | None = None
    lora: int | None = None
    checkpoint_activations: bool | None = None
    quick_start: bool | None = None
    dropout: float | None = None
    dropout_ramp: int | None = None
    earlier_passes: int | None = None
    joining: float | None = None
    copying: float | None = None
    parting: float | None = None
    source_splitting: float | None = None
    target_splitting: float | None = None
    denoising_share: float | None = None

    criterion: str | None = None
    label_smoothing: float | None = None
    sampled_softmax: int | None = None
    label_loss: str | None = None
    mlm_weight: float | None = None
    contrastive_weight: float | None = None
    tagging_weight: float | None = None

    max_tokens: int | None = None
    batch_size: int | None = None
    update_freq: int | None = None
    short_first: int | None = None
    mixed_batches: bool | None = None
    seed: int | None = None

    optimizer: str | None = None
    adam_betas: tuple[float, ...] | None = None
    weight_decay: float | None = None
    head_lr_factor: float | None = None
    rising_lr: bool | None = None
    fp16_no_flatten_grads: bool | None = None
    clip_norm: float | None = None
    precision: str | None = None
    lr: float | None = None
    lr_scheduler: str | None = None
    warmup_updates: int | None = None
    warmup_share: float | None = None
    decay_share: float | None = None

    disable_validation: bool | None = None
    score_valid: bool | None = None
    valid_lines: int | None = None
    check_interval: int | None = None
    best_checkpoint_metric: str | None = None
    maximize_best_checkpoint_metric: bool | None = None

    cpu: bool | None = None
    others: tuple[str, ...] | None = None  # the user's flags that no rule needs. fairseq gets them as typed, last.

    @classmethod
    def parse(cls, flags: Sequence[str]) -> "Settings":
        """From what the user put after `--`."""
        parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        for field in fields(cls):
            kind, names = get_args(field.type)[0], filter(None, [_flag(field.name), _ALIASES.get(field.name)])
            if kind is bool:
                parser.add_argument(*names, action="store_true", default=None)
                parser.add_argument(_opposite(field.name), dest=field.name, action="store_false", default=None)
            elif kind in (int, float, str):
                parser.add_argument(*names, type=kind)
        try:
            known, others = parser.parse_known_args(flags)
        except ArgumentError as error:
            raise UserError(f"after --: {error}") from None
        return cls(**vars(known), others=tuple(others) or None)

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Settings":
        """From what `given` gave, after a trip through JSON."""
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
        }
        return cls(**values)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def __or__(self, other: "Settings") -> "Settings":
        return replace(self, **other.given())

    def extended(self, other: "Settings") -> "Settings":
        """As `|`, but of our `others` only those go that `other` names too."""
        others = _by_flag(self.others or ()) | _by_flag(other.others or ())
        return replace(self | other, others=tuple(word for words in others.values() for word in words) or None)

    def by_flag(self) -> dict[str, str]:
        """What fairseq is told, like {"--dropout": "0.1", "--quick-start": "on"}. The device is no setting."""
        found = _by_flag(replace(self, cpu=None).arguments())
        values = {flag: " ".join(words[1:]) or words[0].partition("=")[2] or "on" for flag, words in found.items()}
        return {flag: re.sub(r"^(\d+)\.0$", r"\1", value) for flag, value in values.items()}

    def arguments(self) -> list[str]:
        words = []
        for name, value in replace(self, others=None).given().items():
            if isinstance(value, bool):
                words += [_flag(name)] * value
            else:
                words += [_flag(name), ",".join(map(str, value)) if isinstance(value, tuple) else str(value)]
        return [*words, *(self.others or ())]


def _by_flag(words: Sequence[str]) -> dict[str, list[str]]:
    """The words of each flag, with its values. As in fairseq, the last of two counts."""
    found: dict[str, list[str]] = {}
    own = found[""] = []
    for word in words:
        if re.match("--?[a-zA-Z]", word):
            own = found[word.partition("=")[0]] = []
        own.append(word)
    return {flag: own for flag, own in found.items() if own}


def _opposite(name: str) -> str:
    """The flag that turns off a switch which a preset, or the run of --recipe, has on."""
    return _flag(name.removeprefix("no_") if name.startswith("no_") else f"no_{name}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
