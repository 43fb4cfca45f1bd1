"""Splits a text that is too long for a model, at the most natural breaks it has."""

from collections.abc import Callable

import regex

from fairseq_cmpt.text.tokenizer import Tokenizer

_CLOSERS = r"""["'”’»）)」』】]*"""
_SENTENCE_ENDS = regex.compile(
    rf"""[。！？؟۔᠃᠉]+{_CLOSERS}\s*
       | [.!?]+{_CLOSERS}\s+
       | [།༎༏༐༑༔][།༎\s]*     # the shad, which may be doubled across a space
    """,
    regex.VERBOSE,
)
_SMALLER_BREAKS = [
    regex.compile(r"[，、；：،؛᠂᠄᠈]\s*|[,;:]\s+"),
    # Not U+202F or U+00A0, which hold a word together, nor the non-breaking tsheg.
    regex.compile(r"[ \t\u3000]+|་"),
    regex.compile(r"\X"),
    regex.compile(r"(?s)."),
]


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
    ends = [match.end() for match in _SENTENCE_ENDS.finditer(text)]
    sentences = [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]
    return [part for sentence in sentences for part in _halve(sentence.strip(), fits)]


def _halve(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text] if text else []
    cut = _central_break(text)
    return _halve(text[:cut].rstrip(), fits) + _halve(text[cut:].lstrip(), fits)


def _central_break(text: str) -> int:
    cuts_by_kind = ([m.end() for m in kind.finditer(text) if m.end() < len(text)] for kind in _SMALLER_BREAKS)
    return min(next(filter(None, cuts_by_kind)), key=lambda cut: abs(2 * cut - len(text)))
