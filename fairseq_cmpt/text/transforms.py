"""Reversible changes to text, made before it is split and tokenised, and undone in its translation.

A tokenizer names the transforms that its model was trained with, so training and translation cannot disagree.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fairseq_cmpt.text.spans import Kind, Span, find_spans, may_hold_spans
from fairseq_cmpt.text.spellings import fold
from fairseq_cmpt.text.stand_ins import STAND_INS

_STAND_IN = re.compile("|".join(map(re.escape, STAND_INS)))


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


class Spellings(Transform):
    """Folds other spellings of a text into the usual one."""

    def apply(self, source: str) -> Transformed:
        return Transformed(fold(source), str)


class StandIns(Transform):
    """Puts `STAND_INS` in place of protected spans, so that a model has only a few short strings to learn to copy."""

    def apply(self, source: str) -> Transformed:
        (text,), originals = _with_stand_ins([source])
        return Transformed(text, lambda output: _STAND_IN.sub(lambda found: originals.get(found[0], found[0]), output))

    def apply_in_training(self, sides: Sequence[str]) -> Sequence[str]:
        return _with_stand_ins(sides)[0] if may_hold_spans(min(sides, key=len)) else sides


TRANSFORMS: dict[str, Transform] = {"stand_ins": StandIns(), "spellings": Spellings()}
USUAL_TRANSFORMS = ("stand_ins", "spellings")  # of a new vocabulary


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


def _with_stand_ins(sides: Sequence[str]) -> tuple[Sequence[str], dict[str, str]]:
    """Each span that all sides have gets the same stand-in in all. Also returns what each stand-in stands for."""
    found = list(map(_numbered_spans, sides))
    shared = [key for key in found[0] if all(key in of_side for of_side in found)][: len(STAND_INS)]
    taken = {text for of_side in found for text, _ in of_side.keys() - shared}
    stand_ins = dict(zip(shared, (one for one in STAND_INS if one not in taken), strict=False))
    changed = []
    for side, of_side in zip(sides, found, strict=True):
        for key, (start, end, _) in reversed(of_side.items()):
            if key in stand_ins:
                side = side[:start] + stand_ins[key] + " " * side[end : end + 1].isdecimal() + side[end:]
        changed.append(side)
    return changed, {stand_in: text for (text, _), stand_in in stand_ins.items()}


def _numbered_spans(text: str) -> dict[tuple[str, int], Span]:
    """By a span's text, and how often that has come before."""
    spans, seen = {}, Counter[str]()
    for span in find_spans(text):
        if span.kind is not Kind.BREAK:
            spelled = text[span.start : span.end]
            spans[spelled, seen[spelled]] = span
            seen[spelled] += 1
    return spans
