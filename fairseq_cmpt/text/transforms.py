"""Reversible changes to text, made before it is tokenised, and undone in its translation.

A tokenizer names the transforms that its model was trained with, so training and translation cannot disagree.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fairseq_cmpt.text.spans import Kind, find_spans, may_hold_spans
from fairseq_cmpt.text.spellings import fold
from fairseq_cmpt.text.stand_ins import StandIns


class Transformed(NamedTuple):
    text: str
    restore: Callable[[str], str]  # undoes the change in a translation of `text`


class Transform:
    """Subclass this, and give an instance a name in `TRANSFORMS`."""

    def apply(self, source: str) -> Transformed:
        raise NotImplementedError

    def apply_in_training(self, sides: Sequence[str]) -> Sequence[str]:
        """Transforms a sentence, or both sides of a pair. Override it where the two sides must change together."""
        return [self.apply(side).text for side in sides]


class Spellings(Transform):
    """Folds other spellings of a text into the usual one."""

    def apply(self, source: str) -> Transformed:
        return Transformed(fold(source), str)


class HiddenSpans(Transform):
    """Puts stand-ins in place of protected spans, so that a model has only a few short strings to learn to copy."""

    def apply(self, source: str) -> Transformed:
        stand_ins = self._stand_ins([source])
        return Transformed(stand_ins.sides[0], stand_ins.restore)

    def apply_in_training(self, sides: Sequence[str]) -> Sequence[str]:
        return self._stand_ins(sides).sides if may_hold_spans(min(sides, key=len)) else sides

    def _stand_ins(self, sides: Sequence[str]) -> StandIns:
        spans = [[(start, end) for start, end, kind in find_spans(side) if kind is not Kind.BREAK] for side in sides]
        return StandIns(sides, spans)


TRANSFORMS: dict[str, Transform] = {"stand_ins": HiddenSpans(), "spellings": Spellings()}
USUAL_TRANSFORMS = ("stand_ins", "spellings")  # those that a new vocabulary gets


def transform_source(text: str, names: Sequence[str]) -> Transformed:
    """Applies the transforms in order. `restore` undoes the last one first."""
    if not names:
        return Transformed(text, str)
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
