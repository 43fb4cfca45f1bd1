"""The checks that drop training rows. Valid and test rows are never cleaned."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from fairseq_cmpt.corpus.history import History, sentence_key
from fairseq_cmpt.formats.rows import Languages, Row
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_wrong_script

Fault = tuple[str, int | None]  # the reason, and the side at fault unless it is the whole row

OPTIONAL_CHECKS = ("duplicate", "wrong_script", "ratio", "leak", "mismatch")
# Added to both lengths, so that one piece may still be paired with five.
_RATIO_SLACK = 5


@dataclass(frozen=True)
class Limits:
    max_length: int = 254
    over_long: str = "drop"  # or "cut"
    max_ratio: float = 3.0
    keep: tuple[str, ...] = ()  # the OPTIONAL_CHECKS to leave out
    max_dropped: float = 0.5  # the largest share of a text's distinct rows that cleaning may drop

    def __post_init__(self) -> None:
        if unknown := set(self.keep) - set(OPTIONAL_CHECKS):
            raise UserError(f"cannot --keep {unknown.pop()}; choose from {', '.join(OPTIONAL_CHECKS)}")
        if self.max_ratio <= 1:
            raise UserError(f"--max-ratio {self.max_ratio} would drop every pair; use more than 1")
        if not 0 <= self.max_dropped <= 1:
            raise UserError(f"--max-dropped {self.max_dropped} is no share; use a number from 0 to 1")


class TextChecks:
    """The checks that need no vocabulary, for one language pair."""

    def __init__(self, languages: Languages, limits: Limits) -> None:
        self.languages = languages
        self.check_script = "wrong_script" not in limits.keep
        self.check_duplicates = "duplicate" not in limits.keep
        self.seen: set[int] = set()

    def fault(self, row: Row) -> Fault | None:
        for side, (text, language) in enumerate(zip(row, self.languages, strict=True)):
            if not text or text.isspace():
                return "empty", side
            if self.check_script and is_wrong_script(text, language):
                return "wrong_script", side
        if self.check_duplicates:
            # 64 bits stand in for the row, so that ten million rows take under a gigabyte.
            if (digest := hash(row)) in self.seen:
                return "duplicate", None
            self.seen.add(digest)
        return None


class LengthChecks:
    """The checks on length in pieces. A row's length ratio is judged against the language pair's median.

    Characters would not do: Tibetan has several times as many as its Chinese, yet a URL has the same in both.
    """

    def __init__(self, limits: Limits, sample: Sequence[Sequence[list[int]]]) -> None:
        self.limits = limits
        pairs = [row for row in sample if len(row) == 2 and "ratio" not in limits.keep]
        self.usual_ratio = median(max(len(a), 1) / max(len(b), 1) for a, b in pairs) if pairs else None

    def fault(self, row: Sequence[list[int]]) -> Fault | None:
        if self.usual_ratio is not None:
            ratio = (len(row[0]) / self.usual_ratio + _RATIO_SLACK) / (len(row[1]) + _RATIO_SLACK)
            if not 1 / self.limits.max_ratio <= ratio <= self.limits.max_ratio:
                return "ratio", None
        for side, ids in enumerate(row):
            if len(ids) > self.limits.max_length and self.limits.over_long == "drop":
                return "too_long", side
        return None


class HeldOut:
    """The valid and test sentences of every language, whichever pair they came with.

    Those of the model that training starts from count too. Sentences are compared by their `sentence_key`.
    """

    def __init__(self, earlier: History | None = None) -> None:
        self.earlier = earlier
        self._splits: dict[str, dict[str, str]] = defaultdict(dict)

    def add(self, split: str, languages: Languages, rows: Iterable[Row]) -> None:
        for row in rows:
            for language, text in zip(languages, row, strict=True):
                self._splits[language].setdefault(sentence_key(text), split)

    def forget_own(self) -> None:
        self._splits.clear()

    def splits_of(self, languages: Languages, row: Row) -> list[str | None]:
        """Returns, for each side, the split that has its sentence, or None. The starting model's "train" counts too."""
        ours = [self._splits[code].get(sentence_key(text)) for code, text in zip(languages, row, strict=True)]
        if self.earlier is None:
            return ours
        return [own or old for own, old in zip(ours, self.earlier.splits_of(languages, row), strict=True)]

    def has(self, split: str, languages: Languages) -> bool:
        return self.earlier is not None or any(split in self._splits[language].values() for language in languages)

    def was_trained_on(self, languages: Languages, row: Row) -> bool:
        return self.earlier is not None and "train" in self.earlier.splits_of(languages, row)

    def suspects(self, languages: Languages, keys: Sequence[Sequence[str]]) -> Container[int]:
        """Returns the indices of the rows that may be held out. Other rows need no `fault` call."""
        if self.earlier is not None:
            return range(len(keys[0]) if keys else 0)
        sides = zip(keys, map(self._splits.__getitem__, languages), strict=False)
        return {place for side, held in sides for place, key in enumerate(side) if key in held}

    def fault(self, languages: Languages, row: Row) -> Fault | None:
        splits = self.splits_of(languages, row)
        return next((("leak", side) for side, split in enumerate(splits) if split in ("valid", "test")), None)
