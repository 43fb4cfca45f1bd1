"""The config of a run. A field left as None is chosen at the first start, and kept on resuming."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from typing import ClassVar

from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import Options
from fairseq_cmpt.text.languages import Direction


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    OPEN: ClassVar[tuple[str, ...]]  # the fields that a resumed run takes from its first start, unless they are given

    seed: int = 1  # for training; the data's split has its own seed
    processes: int = 1
    flags: Options = field(default_factory=dict)  # the user's fairseq-train flags, after --
    license: str | None = None


@dataclass(frozen=True)
class TranslationConfig(RunConfig):
    OPEN = ("preset", "vocab_size", "split_seed", "license")

    corpus: Sequence[Path] = ()
    preparing: PrepareOptions = field(default_factory=PrepareOptions)  # receives vocab_size and split_seed
    vocab_size: int | None = None
    split_seed: int | None = None
    preset: str | None = None
    shares: Sequence[float] | None = None
    fine_tune: Sequence[Direction] = ()  # the directions to fine-tune and score, if fewer than are pre-trained
    objectives: Sequence[str] = ()  # tagging objectives, for both pre-training stages
    init_from: Path | None = None  # a model folder
    teacher: Path | None = None
    back_translate: int | None = None  # at most this many monolingual lines of each language
    score_on: str = "test"

    def __post_init__(self) -> None:
        if self.shares and (len(self.shares) != 3 or not all(0 <= share < inf for share in self.shares)):
            raise UserError("--shares takes three numbers, for stage 1, stage 2 and fine-tuning, like 5,45,50")
        if self.shares and not any(self.shares[1:]):
            raise UserError("--shares leaves nothing to translation; give some to stage 2 or to fine-tuning")
        size = self.vocab_size or PrepareOptions.vocab_size
        seed = PrepareOptions.seed if self.split_seed is None else self.split_seed
        object.__setattr__(self, "preparing", replace(self.preparing, vocab_size=size, seed=seed))

    @property
    def vocabulary(self) -> Path | None:
        """The folder whose vocabulary the run reuses, if any."""
        return self.preparing.vocab or self.init_from
