"""Refuses a corpus with swapped sides, one set given twice, or heavy losses in cleaning."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from fairseq_cmpt.corpus.cleaning import OPTIONAL_CHECKS
from fairseq_cmpt.corpus.history import sentence_key
from fairseq_cmpt.corpus.source import Source, Survey
from fairseq_cmpt.formats.rows import Languages, Row
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_wrong_script

_WORD = re.compile(r"[^\W\d_]+")
_MIN_TELLING_WORDS = 3  # on each side
_WRONG_SCRIPT = "check that the sides are not swapped, put the script in the code (mn_cyrl), or --keep wrong_script"


def refuse_wrong_script(source: Source, languages: Languages, rows: Sequence[Row]) -> None:
    for language, texts in zip(languages, zip(*rows, strict=True), strict=True):
        if sum(is_wrong_script(text, language) for text in texts) > sum(map(bool, texts)) / 2:
            raise UserError(f"{source}: most of its {language} side is in another script; {_WRONG_SCRIPT}")


def refuse_swapped_sides(surveys: Mapping[Source, Survey]) -> None:
    """Refuses a file of one pair whose sides are swapped, judged by the words of the pair's largest text."""
    largest = max(surveys, key=lambda source: (source.split == "train", surveys[source].size))
    if len(largest.languages) < 2 or len(surveys) < 2:
        return
    usual = _words(largest, surveys[largest])
    own = {
        language: {word for word, count in usual[language].items() if count > 4 * usual[other][word]}
        for language, other in (largest.languages, largest.languages[::-1])
    }
    for source, survey in surveys.items():
        words = _words(source, survey)
        votes = [
            [sum(words[language][word] for word in own[code]) for code in (language, other)]
            for language, other in (largest.languages, largest.languages[::-1])
        ]
        if all(crossed >= max(_MIN_TELLING_WORDS, 3 * straight) for straight, crossed in votes):
            first, second = source.languages
            raise UserError(
                f"{source}: the sides are swapped, as its {first} side has the words of the {second} side of "
                f"{largest}; swap the names or columns of whichever is wrong, or pass --keep wrong_script"
            )


def refuse_same_sets(valid: object, valid_rows: Sequence[Row], test: object, test_rows: Sequence[Row]) -> None:
    """Refuses valid and test sets that are mostly the same, as the model is chosen on valid."""
    first, second = ({tuple(map(sentence_key, row)) for row in rows if any(row)} for rows in (valid_rows, test_rows))
    if len(first & second) > min(len(first), len(second)) / 2:
        raise UserError(
            f"{valid} and {test} share {len(first & second):,} of {min(len(first), len(second)):,} rows, so the test "
            "score would be too high; leave one of them out, or pass --keep leak"
        )


def heavy_loss(name: str, lost: Counter[str], rows: int, example: str | None) -> UserError:
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in lost.most_common())
    such_as = f", such as {example}" if example else ""
    otherwise = "; to train on the rest, pass --max-dropped 1" if lost.total() < rows else ""
    return UserError(
        f"{name}: cleaning drops {lost.total():,} of {rows:,} training lines ({reasons}){such_as}; "
        f"{remedy(lost.most_common()[0][0])}{otherwise}"
    )


def remedy(reason: str) -> str:
    if reason == "wrong_script":
        return _WRONG_SCRIPT
    if reason == "too_long":
        return "put a sentence on each line, as cmpt align does, raise --max-length, or pass --over-long cut"
    if reason in OPTIONAL_CHECKS:
        return f"check that the files are the right ones and match line by line, or pass --keep {reason}"
    return "check that the sides are whole"


def _words(source: Source, survey: Survey) -> dict[str, Counter[str]]:
    texts = (" ".join(row[side] for row in survey.first_rows) for side in range(2))
    return {code: Counter(_WORD.findall(text.lower())) for code, text in zip(source.languages, texts, strict=True)}
