"""The special tokens around a sentence. Each family of models is one row of `FRAMINGS`."""

from collections.abc import Sequence
from typing import NamedTuple

TEXT, TARGET_TAG = "{text}", "{to}"


class Framing(NamedTuple):
    """Each field lists symbols. `TEXT` stands for the sentence, and `TARGET_TAG` for the target language's tag."""

    source: tuple[str, ...]
    target_start: tuple[str, ...]  # the decoder starts on the first, and is made to write the others
    second_sentence: tuple[str, ...] = ("</s>", TEXT, "</s>")  # where the encoder reads a pair


class Frame(NamedTuple):
    """The ids that go before a sentence, and after it."""

    before: list[int]
    after: list[int]

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after)

    def around(self, ids: Sequence[int]) -> list[int]:
        return [*self.before, *ids, *self.after]


FRAMINGS = {"cmpt": Framing(source=("<s>", TEXT, "</s>"), target_start=(TARGET_TAG,))}
