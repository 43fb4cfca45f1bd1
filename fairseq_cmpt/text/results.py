"""What a translator is told besides the search, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple


@dataclass(frozen=True)
class Handling:
    """How text is treated on its way to the model and back."""

    source: str | None = None  # its language as users write it, like bo or bo-Latn
    raw: bool = False  # leaves the model's output unrepaired
    html: bool = False  # segments are HTML, and so are their translations
    glossary: Mapping[str, str] = field(default_factory=dict)  # source term: the term to write
    memory: Mapping[str, str] = field(default_factory=dict)  # source text: its approved translation


class Severity(IntEnum):
    NOTE = 1  # worth a look
    CHECK = 2  # something differs from the source, or was put back
    FAULT = 3  # something is missing or untranslated


class Doubt(NamedTuple):
    kind: str  # one word for programs, like "number"
    reason: str  # for people, to follow "line 7"
    severity: Severity


MADE_UP = "made_up"  # the kind of doubt about a placeholder or a tag that only the translation has
CUT_OFF = Doubt("cut_off", "was cut off at the length limit", Severity.FAULT)


class Result(NamedTuple):
    text: str
    score: float  # the log-probability, over the length to the power of the length penalty; 0 if no model wrote it
    doubts: tuple[Doubt, ...] = ()  # the gravest first
    piece_scores: tuple[float, ...] = ()  # if the engine gives them
    mean: float = 0.0  # of its pieces' log-probabilities, whatever the length penalty

    def with_doubts(self, *more: Doubt) -> "Result":
        """Adds these, and keeps each doubt once, the gravest first."""
        doubts = sorted(dict.fromkeys([*self.doubts, *more]), key=lambda doubt: -doubt.severity)
        return self._replace(doubts=tuple(doubts))


def joined(results: Sequence[Result], separator: str) -> Result:
    """The translations of a text's parts as one, with their mean score."""
    if len(results) == 1:
        return results[0]
    return Result(
        separator.join(one.text for one in results),
        sum(one.score for one in results) / max(len(results), 1),
        tuple(dict.fromkeys(doubt for one in results for doubt in one.doubts)),
        tuple(score for one in results for score in one.piece_scores),
        sum(one.mean for one in results) / max(len(results), 1),
    )


def too_long(positions: int, parts: int) -> Doubt:
    return Doubt("long", f"is over the model's {positions} tokens, and is translated in {parts} parts", Severity.CHECK)
