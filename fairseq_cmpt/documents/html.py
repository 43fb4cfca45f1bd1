"""HTML, a block of text at a time. A parser would rewrite the markup, so it is only cut out, and put back unchanged."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from fairseq_cmpt.documents.base import Document, Filled, Segment
from fairseq_cmpt.text.languages import is_right_to_left, standard_tag
from fairseq_cmpt.translation.results import Result

# What is never closed runs to the end, as in a browser, which also keeps the time linear.
_MARKUP = regex.compile(
    r"""(?isx) <!--.*?(?:-->|\Z) | <[!?][^>]*+>?
    | <(?P<raw>script|style|textarea)\b.*?(?:</(?P=raw)\s*>|\Z)
    | <(?P<closes>/?)(?P<name>[a-z][^\s/>]*+)(?:=\s*+(?:"[^"]*+"?|'[^']*+'?)|[^>])*+>?"""
)
_INLINE = re.compile(
    "a|abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|img|input|ins|kbd|mark|math|q|s|samp|small|span|strike"
    "|strong|su[bp]|svg|time|tt|u|var|wbr"
)
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_KEPT = re.compile(r"""(?i)^<(?:code|kbd|math|pre|samp|svg|var)[\s>]|\stranslate\s*=\s*["']?no\b|\bnotranslate\b""")
_STAND_IN = re.compile(r'<[a-z]+ n="(\d+)"/?>')
_SPACES = " \t\r\n\f"


class _Token(NamedTuple):
    original: str
    shown: str | None  # to the translator; None where a block ends
    is_text: bool = False


class Html(Document):
    is_html = True

    def __init__(self, text: str, to: str) -> None:
        self._hidden: list[str] = []  # the markup behind each stand-in
        self._parts: list[str | None] = []  # None for each segment
        self.segments, line = [], 1
        for is_boundary, group in groupby(self._tokens(text, to), lambda token: token.shown is None):
            tokens = list(group)
            original = "".join(token.original for token in tokens)
            if is_boundary or not any(token.is_text and token.original.strip() for token in tokens):
                self._parts.append(original)
            else:
                before = original[: -len(original.lstrip(_SPACES))]
                shown = re.sub(f"[{_SPACES}]+", " ", "".join(token.shown or "" for token in tokens)).strip(" ")
                self.segments.append(Segment(line + before.count("\n"), shown))
                self._parts += [before, None, original[len(original.rstrip(_SPACES)) :]]
            line += original.count("\n")

    def filled(self, results: Sequence[Result]) -> Filled:
        texts = (_STAND_IN.sub(self._original, result.text) for result in results)
        return Filled("".join(next(texts) if part is None else part for part in self._parts), results)

    def _original(self, stand_in: re.Match[str]) -> str:
        return self._hidden[int(stand_in[1])] if int(stand_in[1]) < len(self._hidden) else ""

    def _tokens(self, text: str, to: str) -> Iterator[_Token]:
        found, done = _MARKUP.finditer(text), 0
        for tag in found:
            yield _Token(text[done : tag.start()], text[done : tag.start()], is_text=True)
            name = (tag["name"] or "").lower()
            opens = bool(name) and not (tag["closes"] or _VOID.fullmatch(name) or tag[0].endswith("/>"))
            # On the whole page, the mark is there to keep browsers from offering their own translation.
            is_kept = opens and name not in ("html", "body") and bool(_KEPT.search(tag[0]))
            done = _end_of_element(name, found, len(text)) if is_kept else tag.end()
            original = text[tag.start() : done]
            if not (_INLINE.fullmatch(name) or original.startswith("<!--")):
                yield _Token(_in_language(original, to) if opens and name == "html" else original, None)
            elif tag["closes"] or (opens and original == f"<{name}>"):
                yield _Token(original, f"<{tag['closes']}{name}>")
            else:
                number = len(self._hidden)
                self._hidden.append(original)
                yield _Token(original, f'<{name} n="{number}">' if opens and not is_kept else f'<x n="{number}"/>')
        yield _Token(text[done:], text[done:], is_text=True)


def _end_of_element(name: str, later_tags: Iterator[regex.Match[str]], end_of_text: int) -> int:
    depth = 1
    for tag in later_tags:
        if (tag["name"] or "").lower() == name and not tag[0].endswith("/>"):
            depth += -1 if tag["closes"] else 1
            if not depth:
                return tag.end()
    return end_of_text


def _in_language(html_tag: str, to: str) -> str:
    others = re.sub(r"""(?i)\s(?:xml:lang|lang|dir)\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*)""", "", html_tag[len("<html") :])
    return f'<html lang="{standard_tag(to)}"' + ' dir="rtl"' * is_right_to_left(to) + others
