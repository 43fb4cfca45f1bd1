"""Reversible changes to text, made before it is split and tokenised, and undone in its translation.

A tokenizer names the transforms that its model was trained with, so training and translation cannot disagree.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Transformed(NamedTuple):
    text: str
    restore: Callable[[str], str]  # undoes the change in a translation of `text`


class Transform:
    """Subclass this, and give an instance a name in `TRANSFORMS`."""

    def apply(self, source: str) -> Transformed:
        raise NotImplementedError

    def apply_in_training(self, sides: Sequence[str]) -> Sequence[str]:
        """For a sentence, or both sides of a pair. Override it where the two sides must change together."""
        return [self.apply(side).text for side in sides]


TRANSFORMS: dict[str, Transform] = {}


def transform_source(text: str, names: Sequence[str]) -> Transformed:
    """Applies the transforms in order. `restore` undoes the last one first."""
    steps = []
    for name in names:
        steps.append(TRANSFORMS[name].apply(text))
        text = steps[-1].text

    def restore(translation: str) -> str:
        for step in reversed(steps):
            translation = step.restore(translation)
        return translation

    return Transformed(text, restore)


def transform_for_training(sides: Sequence[str], names: Sequence[str]) -> Sequence[str]:
    for name in names:
        sides = TRANSFORMS[name].apply_in_training(sides)
    return sides
