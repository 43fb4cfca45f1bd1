"""Splits a text into sentences, and one that is too long for a model at the most natural breaks it has."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import regex

from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.punctuation import CLAUSE_STOPS, CLOSING, PAUSES, SURE_STOPS
from fairseq_cmpt.text.spellings import INVISIBLE, LETTER
from fairseq_cmpt.text.tokenizer import Tokenizer

_CLOSING = re.compile(f"[{CLOSING}]*")
_SMALLER_BREAKS = [
    regex.compile(rf"[{CLAUSE_STOPS}][{CLAUSE_STOPS}\s]*"),  # a shad may be doubled across a space
    regex.compile(rf"[{PAUSES}]\s*|[,;:]\s+"),
    # Not U+202F or U+00A0, which hold a word together, nor the non-breaking tsheg.
    regex.compile(rf"(?<![.\s])[ \t\u3000]+|{tibetan.TSHEG}"),  # a full stop that ends no sentence is an abbreviation's
    regex.compile(r"[ \t\u3000]+"),
    regex.compile(r"\X"),
    regex.compile(r"(?s)."),
]
_SURE_END = re.compile(f"[{SURE_STOPS}]+{_CLOSING.pattern}")
# A writer forgot the space. Only these words tell that from a name like System.Windows.
_UNSPACED_END = re.compile(r"[.!?](?<=[a-z]{2}.)(?=(?:The|This|Please|It|You|We|Do|Are|If|Click|Try)[ ,])")
_MAY_END_INSIDE = re.compile(r"[.!?](?![A-Za-z0-9](?<=\..))[^.!?]*?\w")
# sentencex ends no sentence inside quotation marks, nor at 。 before a digit, so both are hidden from it.
_WITHOUT_QUOTES = str.maketrans(dict.fromkeys(f"\"“”„«»「」『』‘’'{SURE_STOPS}{INVISIBLE}", " "))

_NO_END = re.compile(
    r"""(?<=[?!]["”’»])(?:\ [^\s"“«.?!]+){1,3}\.  # "Why?" Lin asked.
      | (?<=\d\.)\ [\u1820-\u18aa]               # a day's number, in a script with a full stop of its own""",
    re.VERBOSE,
)
_NO_BEGINNINGS = tuple("-(（)）/:：,，")


def sentence_ends(text: str, languages: Sequence[str] = ("en",), doubtful: bool = True) -> list[int]:
    """Where each sentence but the last ends. A full stop after an abbreviation of any of `languages` ends none.

    A shad ends a clause as often as a sentence. Without `doubtful`, it counts only where the word before it tells.
    """
    ends = set(_full_stops(text, languages)) if _MAY_END_INSIDE.search(text) else set()
    ends.update(stop.end() for stop in _SURE_END.finditer(text) if not text.startswith(_NO_BEGINNINGS, stop.end()))
    ends.update(stop.end() for stop in _UNSPACED_END.finditer(text))
    if shads := tibetan.sentence_ends(text, doubtful):
        # A number or a placeholder after a label's shad is no clause of its own.
        words_end = len(text) - last.start() if (last := LETTER.search(text[::-1])) else 0
        ends.update(
            end for end in shads if end < words_end and not text[end : end + 9].lstrip().startswith(_NO_BEGINNINGS)
        )
    return sorted(ends - {len(text.rstrip())}) if ends else []


def split_sentences(text: str, doubtful: bool = True) -> list[str]:
    """Returns the sentences of a text, without the white space between them."""
    ends = [0, *sentence_ends(text, doubtful=doubtful), len(text)]
    return [sentence for start, end in pairwise(ends) if (sentence := text[start:end].strip())]


def _full_stops(text: str, languages: Sequence[str]) -> Iterator[int]:
    from sentencex import get_sentence_boundaries

    plain = text.translate(_WITHOUT_QUOTES)
    found = (get_sentence_boundaries(language, plain)[:-1] for language in languages)
    stops = set.intersection(*({one["start_index"] + len(one["text"].rstrip()) for one in of} for of in found))
    # Where sentences begin with capitals, a small letter shows an unlisted abbreviation.
    has_capitals = not next(filter(str.isalpha, text), "").islower()
    for stop in stops:
        end = closing.end() if (closing := _CLOSING.match(text, stop)) else stop
        goes_on = has_capitals and plain[end : end + 4].lstrip()[:1].islower()
        if not (goes_on or _NO_END.match(text, end)):
            yield end


def encode_in_parts(text: str, tokenizer: Tokenizer, limit: int) -> list[list[int]]:
    """The ids of `text`, in parts of at most `limit` pieces. A blank text has none."""
    if not text.strip():
        return []
    if len(ids := tokenizer.encode(text)) <= limit:
        return [ids]
    parts = split_to_fit(text, lambda part: len(tokenizer.encode(part)) <= limit)
    # Only a single character that normalisation expands can still be too long.
    return [ids[start : start + limit] for ids in map(tokenizer.encode, parts) for start in range(0, len(ids), limit)]


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Parts of `text` that each fit, in order. Only the white space between them is lost."""
    if fits(text):
        return [text]
    return [part for sentence in split_sentences(text) for part in _halve(sentence, fits)]


def _halve(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text] if text else []
    cut = _central_break(text)
    return _halve(text[:cut].rstrip(), fits) + _halve(text[cut:].lstrip(), fits)


def _central_break(text: str) -> int:
    cuts_by_kind = ([m.end() for m in kind.finditer(text) if m.end() < len(text)] for kind in _SMALLER_BREAKS)
    return min(next(filter(None, cuts_by_kind)), key=lambda cut: abs(2 * cut - len(text)))
