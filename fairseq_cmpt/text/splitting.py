"""Splits a text into sentences, and one that is too long for a model at the most natural breaks it has."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import regex

from fairseq_cmpt.text.spellings import INVISIBLE, LETTER
from fairseq_cmpt.text.tokenizer import Tokenizer

_CLOSING = re.compile(r"""["'”’»）)」』】]*""")
_SMALLER_BREAKS = [
    regex.compile(r"[།༎༏༐༑༔][།༎\s]*"),  # the shad, which may be doubled across a space
    regex.compile(r"[，、；：،؛᠂᠄᠈]\s*|[,;:]\s+"),
    # Not U+202F or U+00A0, which hold a word together, nor the non-breaking tsheg.
    regex.compile(r"(?<![.\s])[ \t\u3000]+|་"),  # a full stop that ends no sentence is an abbreviation's
    regex.compile(r"[ \t\u3000]+"),
    regex.compile(r"\X"),
    regex.compile(r"(?s)."),
]


_SURE_STOPS, _SHADS = "。！？؟۔᠃᠉।॥።။។", "།༎༏༐༑༔"
STOPS = f".!?{_SURE_STOPS}{_SHADS}"
_SURE_END = re.compile(f"[{_SURE_STOPS}]+{_CLOSING.pattern}")
# A writer forgot the space. Only these words tell that from a name like System.Windows.
_UNSPACED_END = re.compile(r"[.!?](?<=[a-z]{2}.)(?=(?:The|This|Please|It|You|We|Do|Are|If|Click|Try)[ ,])")
_MAY_END_INSIDE = re.compile(r"[.!?](?![A-Za-z0-9](?<=\..))[^.!?]*?\w")
# sentencex ends no sentence inside quotation marks, nor at 。 before a digit, so it is shown neither.
_WITHOUT_QUOTES = str.maketrans(dict.fromkeys(f"\"“”„«»「」『』‘’'{_SURE_STOPS}{INVISIBLE}", " "))

_NO_END = re.compile(
    r"""(?<=[?!]["”’»])(?:\ [^\s"“«.?!]+){1,3}\.  # "Why?" Lin asked.
      | (?<=\d\.)\ [\u1820-\u18aa]               # a day's number, in a script with a full stop of its own""",
    re.VERBOSE,
)
_SHAD_INSIDE = re.compile(f"[{_SHADS}].|ག ")
_SHAD = re.compile(
    r"""(?<![\u0f40-\u0fbc])([\u0f40-\u0fbc]{0,12})(?:[་༌]|[^\s།-༔\u0f40-\u0fbc])?\ ?
        (?: ([།༎༏༐༑༔])[།༎\s]* | (?:(?<=འདུག)|(?<=ཤོག))\ [།\s]* )  # no shad is written after ག
        (?:(?<!\s)[”’»」』]+)?""",
    re.VERBOSE,
)
_FINAL_PARTICLE = re.compile(r"(?:འོ|[་༌]ཏོ|([གངདནབམརལས])[་༌]\1ོ)[་༌]? ?[།༎༔]")
_FINAL_VERB = re.compile("ཡིན|རེད|འདུག|སོང|རོགས|ཤོག")
_NO_BEGINNINGS = tuple("-(（)）/:：,，")
_CONNECTIVE = re.compile("དང|ནས|ལས|ཏེ|སྟེ|ཞིང|ཅིང|ཤིང|ལ|ན|ནི|ཀྱང|ཡང|པས|བས|གིས|ཀྱིས|གྱིས|ཡིས|འམ|སྐབས|མོད")


def sentence_ends(text: str, languages: Sequence[str] = ("en",), doubtful: bool = True) -> list[int]:
    """Where each sentence but the last ends. A full stop after an abbreviation of any of `languages` ends none.

    A shad ends a clause as often as a sentence. Without `doubtful`, it counts only where the word before it tells.
    """
    ends = set(_full_stops(text, languages)) if _MAY_END_INSIDE.search(text) else set()
    ends.update(stop.end() for stop in _SURE_END.finditer(text) if not text.startswith(_NO_BEGINNINGS, stop.end()))
    ends.update(stop.end() for stop in _UNSPACED_END.finditer(text))
    if _SHAD_INSIDE.search(text):
        ends.update(_shads(text, doubtful))
    return sorted(ends - {len(text.rstrip())}) if ends else []


def split_sentences(text: str, doubtful: bool = True) -> list[str]:
    """Without the white space between them."""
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


def _shads(text: str, doubtful: bool) -> list[int]:
    # A number or a placeholder after a label's shad is no clause of its own.
    words_end = len(text) - last.start() if (last := LETTER.search(text[::-1])) else 0
    shads = [
        shad
        for shad in _SHAD.finditer(text)
        if shad.end() < words_end and not text.startswith(_NO_BEGINNINGS, shad.end())
    ]
    if finals := {final.end() for final in _FINAL_PARTICLE.finditer(text)}:  # classical text has one for each sentence
        shads = [shad for shad in shads if shad.end(2) in finals]
    elif _is_verse(text):
        return []
    elif doubtful:
        shads = [shad for shad in shads if not _CONNECTIVE.fullmatch(shad[1])]
    else:
        shads = [shad for shad in shads if _FINAL_VERB.fullmatch(shad[1])]
    return [shad.start() + len(shad[0].rstrip()) for shad in shads]


def _is_verse(text: str) -> bool:
    """Its lines have one length, and end in a double shad."""
    lengths = [len(re.findall("[\u0f40-\u0fbc]+", line)) for line in re.split("[།༎] +།|(?<=ག) +།", text)]
    return any(one == following >= 7 for one, following in pairwise(lengths))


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
