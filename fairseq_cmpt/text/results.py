"""The translator's input options (`Handling`) and its output (`Result`, with its doubts)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple


@dataclass(frozen=True)
class Handling:
    """The options of a translation other than its search."""

    source: str | None = None  # the source language as users write it, like bo or bo-Latn
    raw: bool = False  # leaves the model's output unrepaired
    html: bool = False  # segments are HTML, and so are their translations
    glossary: Mapping[str, str] = field(default_factory=dict)  # source term: the term to write
    memory: Mapping[str, str] = field(default_factory=dict)  # source text: its approved translation
    via: str | None = None  # a language to translate through; the target itself means directly
    review_below: float | None = None  # a line with a lower estimate is unsure; None is the model's own level
    review_share: float | None = None  # the review list holds this share of the lines
    keeps_searched: bool = False  # in each result, to fit an estimator on


class Severity(IntEnum):
    NOTE = 1  # worth a look
    CHECK = 2  # something differs from the source, or was put back
    FAULT = 3  # something is missing or untranslated


class Doubt(NamedTuple):
    kind: str  # one word for programs, like "number"
    reason: str  # for people, to follow "line 7"
    severity: Severity


MADE_UP = "made_up"  # the kind of doubt about a placeholder or a tag that only the translation has
UNTRAINED = "untrained_direction"  # the kind of doubt about a direction that the model never learnt
UNSURE = Doubt("unsure", "has a translation that the model is unsure of", Severity.NOTE)
CUT_OFF = Doubt("cut_off", "was cut off at the length limit", Severity.FAULT)


class Searched(NamedTuple):
    """A sentence and its translation as the model had them, before any repair."""

    source: list[int]
    ids: list[int]
    text: str
    mean: float


class Result(NamedTuple):
    text: str
    score: float  # the log-probability, over the length to the power of the length penalty; 0 if no model wrote it
    doubts: tuple[Doubt, ...] = ()  # the most severe first
    piece_scores: tuple[float, ...] = ()  # if the engine gives them
    mean: float = 0.0  # the mean log-probability of its pieces, whatever the length penalty
    estimate: float | None = None  # of its chrF, if the model has an estimator and had to translate it
    searched: tuple[Searched, ...] = ()  # its sentences, for the estimate; empty in a translator's answers
    is_reviewed: bool = False  # a person has corrected or approved it

    def with_doubts(self, *more: Doubt) -> "Result":
        """Adds these, and keeps each doubt once, the gravest first."""
        doubts = sorted(dict.fromkeys([*self.doubts, *more]), key=lambda doubt: -doubt.severity)
        return self._replace(doubts=tuple(doubts))


def joined(results: Sequence[Result], separator: str) -> Result:
    """Joins the translations of a text's parts into one result, with their mean score."""
    if len(results) == 1:
        return results[0]
    return Result(
        separator.join(one.text for one in results),
        sum(one.score for one in results) / max(len(results), 1),
        tuple(dict.fromkeys(doubt for one in results for doubt in one.doubts)),
        tuple(score for one in results for score in one.piece_scores),
        sum(one.mean for one in results) / max(len(results), 1),
        searched=tuple(sentence for one in results for sentence in one.searched),
    )


def in_two_steps(first: Result, second: Result) -> Result:
    """The translation of a translation, with the doubts of both. It is as sure as the less sure of the two."""
    # A text may be in the third language already, and the first step writes the user's terms in the target's script.
    doubts = [doubt for doubt in first.doubts if doubt.kind != "in_target"]
    doubts += [doubt for doubt in second.doubts if doubt.kind not in ("in_target", "mixed_scripts")]
    result = second._replace(score=first.score + second.score, mean=min(first.mean, second.mean), doubts=())
    estimates = [one.estimate for one in (first, second) if one.estimate is not None]
    return result._replace(estimate=min(estimates, default=None)).with_doubts(*doubts)


def too_long(positions: int, parts: int) -> Doubt:
    return Doubt("long", f"is over the model's {positions} tokens, and is translated in {parts} parts", Severity.CHECK)
