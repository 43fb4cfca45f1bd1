"""Hides each protected span of a segment behind a mark: one private-use character, which no later step can cut."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.spans import Kind, find_spans, is_filled_by_position, may_hold_spans
from fairseq_cmpt.text.spellings import LETTER
from fairseq_cmpt.translation.glossary import Glossary
from fairseq_cmpt.translation.repair.choices import CHOICE, QUOTED, branches_of

_FIRST_MARK, _MOST_MARKS = 0xF0000, 0x20000
MARKS = "\U000f0000-\U0010ffff"
MARK = re.compile(f"[{MARKS}]")

_TAG_NAME = re.compile(r"[<\[](/?)([\w:.-]*)")
_BLOCKS = re.compile(
    "(?i)address|article|aside|blockquote|body|br|button|caption|d[dlt]|details|div|fig(?:caption|ure)|footer|form|h[1-6r]|"
    "head(?:er)?|html|label|li|link|main|meta|nav|[ou]l|option|p|qt|section|select|summary|table|t(?:body|d|foot|h|head|r)|title|"
    r"v|v\..*"  # WebVTT's speakers
)
_JOINS_A_SPAN = re.compile(r"(?<=[!#-&*-~])")
_CONTINUES_A_SPAN = re.compile(r"""[.,;:!?"')]*[#-&(*+/-9<->@-~-]""")
_MOST_OPEN_TAGS = 50
_APOSTROPHE_AND_MARK = re.compile(f"(?<!')'([{MARKS}])")
_JOINING, _JOINERS = (Kind.PLACEHOLDER, Kind.BRACES, Kind.ADDRESS, Kind.NAME), ("", *"/\\:.-+@=")
# reStructuredText reads its markup only where no letter touches it.
_OPENS_APART, _CLOSES_APART = re.compile("``|:.*`|`$|`.*`_"), re.compile("``|:.*`|.*`_")
_SHORTEST_WRAPPED_LINE = 30


class Role(Enum):
    WORD = auto()  # goes where the model puts it
    TERM = auto()  # a word that is joined to its neighbours as its script joins words
    BREAK = auto()  # stays where it is, so the text on each side is translated apart
    WRAP = auto()  # a line break inside a sentence
    CHARACTER = auto()  # an HTML entity that the model reads as its character
    OPENING = auto()  # one of a pair of tags, which the model does not read
    CLOSING = auto()


@dataclass
class Hidden:
    text: str  # may hold earlier marks
    role: Role = Role.WORD
    keeps_order: bool = False  # among the others that do
    inner: str = ""  # a choice's branches, which are translated by themselves
    words: str = ""  # what `inner` was before it was translated
    example: str = ""  # a number that the model reads in place of a count


class Marked:
    """A segment with its spans hidden."""

    def __init__(self, segment: str, to: str, is_html: bool = False, glossary: Glossary | None = None) -> None:
        """A name inside a term of the `glossary`, like Node.js, is left for the glossary."""
        self.is_html, self._to, self._glossary = is_html, to, glossary
        self.is_icu = self.has_tags = False
        self.hidden: dict[str, Hidden] = {}
        self.placeholders: Counter[str] = Counter()
        self.text = self._hide(segment) if may_hold_spans(segment) else segment

    @cached_property
    def has_words(self) -> bool:
        """Whether there is anything to translate. A segment without words is copied whole."""
        return bool(LETTER.search(self.text)) or any(hidden.inner for hidden in self.hidden.values())

    def mark(self, text: str, role: Role = Role.WORD, keeps_order: bool = False) -> str:
        """Hides one more text."""
        if len(self.hidden) == _MOST_MARKS:
            raise UserError(f"a text holds over {_MOST_MARKS:,} tags, placeholders and numbers; split it")
        mark = chr(_FIRST_MARK + len(self.hidden))
        self.hidden[mark] = Hidden(text, role, keeps_order)
        return mark

    def shown(self, text: str) -> str:
        """`text` with what its marks hide."""
        return MARK.sub(self._shown, text) if self.hidden else text

    def original(self, text: str) -> str:
        """As `shown`, but with the source's words in each choice."""
        found = (self.hidden[mark] for mark in MARK.findall(text))
        return MARK.sub(lambda _: self._original(next(found)), text)

    def _original(self, hidden: Hidden) -> str:
        return self.original(hidden.words or hidden.inner) if hidden.inner else hidden.text

    def is_reusable(self, mark: str) -> bool:
        """True of a placeholder like {name} or %1, which a translation may hold more than once."""
        hidden = self.hidden[mark]
        return not hidden.keeps_order and (hidden.text == "#" or hidden.text[:1] in ("%", "$", "{"))

    def restore(self, translation: str) -> tuple[str, bool]:
        """As `shown`, but no neighbour changes a placeholder. Also tells if that took a space, as in "%1 5"."""
        if translation == self.text and not self.is_icu:
            return self.shown(translation), False
        translation = MARK.sub(self._spaced, translation)
        restored = self.shown(self._throughout(translation, _APOSTROPHE_AND_MARK, self._unquoted))
        if not self.placeholders or not self.placeholders - Marked(restored, "", self.is_html).placeholders:
            return restored, False
        set_apart = self.shown(self._throughout(translation, MARK, self._set_apart))
        return set_apart, set_apart != restored

    def _throughout(self, text: str, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]) -> str:
        """Replaces in the choices' branches too."""
        for hidden in self.hidden.values():
            hidden.inner = pattern.sub(replacement, hidden.inner)
        return pattern.sub(replacement, text)

    def _unquoted(self, found: re.Match[str]) -> str:
        """To ICU, the apostrophe of l'{item} makes the braces plain text. A curly one is right in any format."""
        span, is_elision = self.shown(found[1]), found.string[found.start() - 1 : found.start()].isalpha()
        if span[:1] not in "{}#":
            return found[0]
        if self.is_icu:
            return f"'{found[0]}"
        return f"’{found[1]}" if is_elision else found[0]

    def _spaced(self, mark: re.Match[str]) -> str:
        hidden, (start, end) = self.hidden[mark[0]].text, mark.span()
        before = mark.string[start - 1 : start].isalnum() and _OPENS_APART.match(hidden)
        after = mark.string[end : end + 1].isalnum() and _CLOSES_APART.match(hidden)
        return " " * bool(before) + mark[0] + " " * bool(after)

    def _set_apart(self, mark: re.Match[str]) -> str:
        if self.hidden[mark[0]].role is not Role.WORD:
            return mark[0]
        before, after = _JOINS_A_SPAN.match(mark.string, mark.start()), _CONTINUES_A_SPAN.match(mark.string, mark.end())
        following = self.hidden.get(mark.string[mark.end() : mark.end() + 1])
        is_touched = after or (following and not following.text[:1].isspace())
        return " " * bool(before) + mark[0] + " " * bool(is_touched)

    def _shown(self, mark: re.Match[str]) -> str:
        hidden = self.hidden[mark[0]]
        return self.shown(hidden.inner) if hidden.inner else hidden.text

    def _hide(self, text: str) -> str:
        parts: list[str] = []
        opened: list[tuple[str, int]] = []  # each open tag's name, and its place in `parts`
        done, previous = 0, None
        terms = self._glossary.find(text) if self._glossary else ()
        term_ends = {place: end for start, end, _ in terms for place in range(start, end)}
        for start, end, kind in find_spans(text):
            if kind in (Kind.NAME, Kind.ADDRESS) and term_ends.get(start, 0) >= end:
                continue
            span, before, done = text[start:end], text[done:start], end
            is_joined, previous = kind in _JOINING and previous in _JOINING and before in _JOINERS, kind
            if is_joined and not (self.hidden[parts[-1]].inner or CHOICE.match(span)):  # as in %1/%2
                self.placeholders[span] += 1
                self.hidden[parts[-1]].text += before + span
                self.hidden[parts[-1]].keeps_order |= is_filled_by_position(span)
                continue
            parts.append(before)
            if kind is Kind.TAG:
                self._hide_tag(span, parts, opened)
            elif kind is Kind.BREAK:
                parts.append(self._hide_break(span, text, start))
            elif kind is Kind.BRACES and (choice := CHOICE.match(span)):
                parts.append(self._hide_choice(span, choice["name"]))
            else:
                parts.append(self._hide_span(span, kind))
        return "".join(parts) + text[done:]

    def _hide_span(self, span: str, kind: Kind) -> str:
        if kind is Kind.ENTITY and self.is_html and unicodedata.category(html.unescape(span)[-1])[0] in "LPZ":
            return self.mark(span, Role.CHARACTER if html.unescape(span) != span else Role.WORD)
        if kind is Kind.MARKUP and re.match("(?i)<(?:[!?]|script|style|pre|textarea)", span):
            return self.mark(span, Role.BREAK)
        if kind in _JOINING:
            self.placeholders[span] += 1
        return self.mark(span, keeps_order=is_filled_by_position(span))

    def _hide_break(self, span: str, text: str, start: int) -> str:
        if self.is_html and span.isspace() and span.count("\n") < 2:
            return self.mark(span, Role.CHARACTER)
        line, following = text[max(start - _SHORTEST_WRAPPED_LINE, 0) : start], text[start + len(span) :][:1]
        is_full = len(line) == _SHORTEST_WRAPPED_LINE and "\n" not in line
        is_wrap = span in ("\n", "\r\n") and is_full and (line[-1].isalnum() or line[-1] == ",") and following.islower()
        return self.mark(span, Role.WRAP if is_wrap else Role.BREAK)

    def _hide_tag(self, tag: str, parts: list[str], opened: list[tuple[str, int]]) -> None:
        """A tag without its partner is a placeholder, like <name>. So is an empty element, or a raised number."""
        named = None if tag.endswith("_") else _TAG_NAME.match(tag)
        closes, name = (bool(named[1]), named[2].lower()) if named else (tag.endswith((")", "_", "}")), "")
        if tag == "**":  # Markdown's
            closes, name = any(name == tag for name, _ in opened[-3:]), tag
        is_block = bool(_BLOCKS.fullmatch(name))
        if name == "a" and not closes and self._follows_a_link(parts):
            parts.append(self.mark("", Role.BREAK))
        parts.append(self.mark(tag, Role.BREAK if closes or is_block else Role.WORD, keeps_order=True))
        if not closes:
            if not (is_block or tag.endswith("/>")):
                opened.append((name, len(parts) - 1))
                del opened[:-_MOST_OPEN_TAGS]
            return
        if (depth := max((depth for depth, one in enumerate(opened) if one[0] == name), default=None)) is None:
            return
        first = opened[depth][1]
        del opened[depth:]
        inner = parts[first + 1] if len(parts) == first + 3 else None
        if inner == "" or (inner and name in ("sub", "sup") and not LETTER.search(inner)):
            parts[first:] = [self.mark(self.shown("".join(parts[first:])))]
        else:
            self.hidden[parts[first]].role, self.hidden[parts[-1]].role = Role.OPENING, Role.CLOSING
            self.has_tags = True

    def _follows_a_link(self, parts: list[str]) -> bool:
        """Links with nothing between them are a menu's labels, and no sentence."""
        return len(parts) > 1 and not parts[-1].strip() and self.shown(parts[-2]).lower() == "</a>"

    def _hide_choice(self, span: str, name: str) -> str:
        """In {n, plural, one {# file} other {# files}}, only "file" and "files" are for translating."""
        self.is_icu, parts = True, []
        branches, closing = branches_of(span, self._to)
        for branch in branches:
            parts.append(self.mark(branch.opening, Role.BREAK))
            pieces = QUOTED.split(branch.text)
            text = "".join(self.mark(one) if odd % 2 else self._hide(one) for odd, one in enumerate(pieces))
            text = re.sub("#", lambda _: self.mark("#"), text)
            for hidden in map(self.hidden.__getitem__, MARK.findall(text)):
                hidden.example = branch.example if hidden.text in ("#", f"{{{name}}}") else ""
            parts.append(text)
        choice = self.mark("")
        self.hidden[choice].inner = "".join(parts) + self.mark(closing, Role.BREAK)
        return choice
