"""Markdown, a paragraph, heading or cell at a time. The parser gives each part's position, so all else stays."""

import html
import re
from array import array
from bisect import bisect
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, product
from typing import Any, NamedTuple

import pyromark
import regex
from pyromark import Options

from fairseq_cmpt.formats.documents import BrokenMarkup, InputFile
from fairseq_cmpt.formats.html import Html, still_protected
from fairseq_cmpt.formats.splicing import Inline, Place, Spliced, declarations
from fairseq_cmpt.formats.strings import yaml_strings
from fairseq_cmpt.formats.wrapped import unwrapped
from fairseq_cmpt.text.languages import is_right_to_left, public_tag
from fairseq_cmpt.text.punctuation import PAUSES, STOPS
from fairseq_cmpt.text.results import Result
from fairseq_cmpt.text.scripts import characters_of

_EXTENSIONS = "TABLES FOOTNOTES STRIKETHROUGH TASKLISTS HEADING_ATTRIBUTES MATH GFM"
_OPTIONS = Options(sum(Options[f"ENABLE_{name}"] for name in _EXTENSIONS.split()))
_PAIRED = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_INLINE = (*_PAIRED, "Text", "SoftBreak", "Code", "InlineMath", "Html", "InlineHtml", "FootnoteReference")
_FRONT_MATTER = re.compile(
    r"(?s)\s*(---|\+\+\+)[ \t]*[\r\n]+(?=#|[^\r\n]*[:=]).*?(?<=[\r\n])(?=(?:\1|\.\.\.)[ \t]*(?![^\r\n]))"
)
_READ_KEYS = ("title", "subtitle", "description", "summary", "excerpt", "abstract", "sidebar_label", "linkTitle")
# What site generators add to Markdown: lines of their own, and marks within a line.
_DIRECTIVE = re.compile(r"(?m)^[ \t>]*(?::::|-   !!|--8<--|\[TOC\]|\*\[.+\]:|\{(?:%|:|\{[<%])(?=.*\}\s*?$)).*")
_NOTE = re.compile(r'(?m)^([ \t>]*)(?:(?:!!!|\?\?\?)[ +].|=== ").')  # or a tab, in MkDocs
_DEFINITION = re.compile(r"(?m)^([ \t>]*):(?= +\S)")
_ATTRIBUTES = re.compile(r"(</g\d+>|<x\d+/>)(\{:? *(?:[.#]|[\w-]+=)[^{}<>]*\})")  # as in ![a](b){ width=50% }
_TAG_WITH_ATTRIBUTES = re.compile(r"<[A-Za-z][^<>]*=[^<>]*>")
_LITERAL = re.compile(r"\[\^[^][]+\]|\[\[[^][]+\]\]|\[[^][]+\]\[[^][]*\]|(?<!\w):[a-z_+-][\w+-]*:|^\[![A-Za-z]+\]")
_KEPT = '<x translate="no">{}</x>'
_SPECIAL = regex.compile(r"[\\`*_~\[\]<|&${]|^[-+>#=(:]|(?<=^\d+)[.)]|[!#]$")
_SIGN = re.compile(r"[`*_~|\[\]]|&lt;")  # a new one could find its partner beyond a line break
_TOUCHES_NEIGHBOURS = re.compile(r"^[-=:|][^\w<]*$|^\||[\\|]$")
_CLOSING_PUNCTUATION = re.compile(rf"([,:{STOPS}{PAUSES}{characters_of('joiners')}]{{1,9}})((?:</g\d+>)+)(?=\w)")
# Emphasis between a letter outside and punctuation inside. Our parser is laxer about ~~ there than others are.
_UNFLANKED = regex.compile(r"(?<=[^\s\p{P}\p{S}])<g\d+>(?=[\p{P}\p{S}])|(?<=[\p{P}\p{S}])</g\d+>(?=[^\s\p{P}\p{S}])")
_ELEMENTS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~": "del", "~~": "del"}


class _Event(NamedTuple):
    kind: str  # an element's end is like /Link
    start: int
    end: int
    value: Any = None


class Markdown(Spliced):
    is_html = True

    def __init__(self, file: InputFile) -> None:
        text = file.text()
        front = found[0] if (found := _FRONT_MATTER.match(text)) else ""
        skipped = len(front) + len("---") if front else 0
        body = "\n" * skipped + re.sub("\r(?!\n)", "\n", text[skipped:])
        self._labels = {_label(name) for name in re.findall(r"\[([^][]+)\]:", body)}
        places = [*_front_matter(front, file)] if front.lstrip().startswith("---") else []
        self._to, around = file.to, ""  # the open elements of HTML, if one of them is not translated
        for block, events in _runs(_as_list_items(body)):
            if block.kind == "HtmlBlock":
                places += _html_block(body, events, around, file.to)
            elif block.kind != "CodeBlock" and (not around or Html(around + "text", file.to).segments):
                places.append(self._paragraph(body, block, events))
            if around or block.kind == "HtmlBlock":
                around = still_protected(around + "".join(one.value for one in events if one.kind.endswith("Html")))
        super().__init__(file, text, places)

    def _paragraph(self, text: str, block: _Event, events: list[_Event]) -> Place:
        inline, context = Inline(), "- {}"
        if block.kind == "TableCell":
            context = "|{}|\n|-|"
        elif block.kind == "Heading":
            context = "# {}" if text.startswith("#", block.start) else "{}\n==="
        source = _LITERAL.sub(lambda found: _KEPT.format(found[0]), _shown(text, events, inline))
        written = [event for event in events if event.kind != "SoftBreak"] or events
        tags = {tag: page for tag in _TAG_WITH_ATTRIBUTES.findall(source) if (page := Html(tag, self._to)).segments}

        def write(translation: str, *attributes: str) -> str:
            own_source, remaining = source, iter(attributes)
            for tag, page in tags.items():
                values = (_tidied(next(remaining)).replace("|", "&#124;") for _ in page.segments)
                new = page.filled([Result(value, 0.0) for value in values]).text
                inline[new], own_source, translation = new, own_source.replace(tag, new), translation.replace(tag, new)
            return self._write(inline, context, own_source, translation)

        texts = [source, *(segment.text for page in tags.values() for segment in page.segments)]
        return Place(written[0].start, written[-1].end, texts, write)

    def _write(self, inline: Inline, context: str, source: str, translation: str) -> str:
        """Returns the plainest spelling that is read back as the translation.

        Emphasis cannot begin or end everywhere, least of all in a script without spaces. HTML is the last resort.
        """
        inline.check(source, translation)
        text = _tidied(re.sub(_KEPT.format("(.*?)"), r"\1", translation))
        starred, as_html = Inline(inline), Inline(inline)
        for tag in (tag for tag in inline if inline[tag] in _ELEMENTS):
            starred[tag], as_html[tag] = inline[tag].replace("_", "*"), re.sub(r"g\d+", _ELEMENTS[inline[tag]], tag)
        spellings = (inline, text), (starred, _CLOSING_PUNCTUATION.sub(r"\2\1", text)), (as_html, text)
        may_be_plain = {*_SIGN.findall(text)} <= {*_SIGN.findall(source)} and not _TOUCHES_NEIGHBOURS.search(text)
        escapes = [html.unescape, _escaped] if may_be_plain else [_escaped]
        for escape, (markup, shown) in product(escapes, spellings):
            if any(markup.get(tag) in _ELEMENTS for tag in _UNFLANKED.findall(shown)):
                continue
            written = markup.written(shown, escape)
            labels = self._labels.intersection(map(_label, re.findall(r"\[([^][]+)\]", written)))
            page = context.format(written) + "".join(f"\n\n[{label}]: ." for label in sorted(labels, reverse=True))
            _, events = next(_runs(page), (None, []))
            if _shape(_shown(page, events, Inline())) == _shape(shown):
                return written
        raise BrokenMarkup


def _as_list_items(text: str) -> str:
    """Notes and definitions indent their text, which CommonMark would take for code. Positions stay the same."""
    return _DEFINITION.sub(r"\1-", _NOTE.sub(r"\1-   !!", text))


def _events(text: str) -> Iterator[_Event]:
    def named(event: Any) -> tuple[str, Any]:
        return (event, None) if isinstance(event, str) else next(iter(event.items()))

    characters = array("L", accumulate((byte & 0xC0 != 0x80 for byte in text.encode()), initial=0))  # before each byte
    collapsed = set()  # where links like [label][] start; the parser leaves out their last brackets
    for event, span in pyromark.events_with_range(text, options=_OPTIONS):
        (kind, value), start, end = named(event), characters[span["start"]], characters[span["end"]]
        if kind in ("Start", "End"):
            name, value = named(value)
            kind = name if kind == "Start" else f"/{name}"
        if kind in ("Link", "Image") and value["link_type"] == "Collapsed":
            collapsed.add(start)
        elif kind in ("/Link", "/Image") and start in collapsed:
            end += len("[]")
        yield _Event(kind, start, end, value)


def _runs(text: str) -> Iterator[tuple[_Event, list[_Event]]]:
    """Yields each run of inline events, after the event that began it. A hard line break ends a run."""
    block, run, depth, done = _Event("", 0, 0), list[_Event](), 0, 0
    directives = [edge for line in _DIRECTIVE.finditer(text) for edge in line.span()]
    for event in _events(text):
        if event.kind == "Text":
            if event.start > done and text[event.start - 1] == "\\":  # the parser leaves out an escape's backslash
                event = event._replace(start=event.start - 1)
            done = event.end
        is_inline = event.kind in _INLINE or (event.kind == "DisplayMath" and "\n" not in event.value)
        is_directive = block.kind not in ("CodeBlock", "HtmlBlock") and bisect(directives, event.start) % 2
        if depth or (is_inline and not is_directive):
            run.append(event)
            depth += (event.kind in _PAIRED) - (event.kind[1:] in _PAIRED)
        else:
            if run:
                yield block, run
            block, run = event, []


def _shown(text: str, events: list[_Event], inline: Inline) -> str:
    """A run as HTML, with short tags for Markdown's own markup."""
    parts, opened, done = list[str](), list[tuple[_Event, int, int]](), 0
    for number, event in enumerate(events):
        raw = text[event.start : event.end]
        if event.kind in _PAIRED:
            opened.append((event, len(parts), number))
            parts.append("")
        elif event.kind.startswith("/"):
            first, place, first_number = opened.pop()
            link_type = first.value["link_type"] if first.value else ""
            if link_type in ("Autolink", "Email") or first_number == number - 1:
                parts[place:] = [inline.single(_on_one_line(raw))]
            else:
                opening, closing = text[first.start : events[first_number + 1].start], text[done : event.end]
                if link_type in ("Shortcut", "Collapsed"):  # the words were the label too
                    closing = "]" + raw.removeprefix("!").removesuffix("[]")
                parts[place], tag = inline.pair(opening.strip(), _on_one_line(closing).lstrip())
                parts.append(tag)
        elif event.kind == "Text":
            parts.append(html.escape(raw[:1] + event.value if raw.startswith((r"\(", r"\)")) else event.value, False))
        elif event.kind == "SoftBreak":
            parts.append("\n")
        elif event.kind == "HardBreak" or re.fullmatch(r"</?(?![gx]\d)[A-Za-z][^<>]*>", raw):
            tag = _on_one_line(raw) if event.kind == "InlineHtml" else "<br>"
            parts.append(inline.setdefault(tag, tag))
        else:
            parts.append(inline.single(_on_one_line(raw)))
        done = event.end

    def with_attributes(found: re.Match[str]) -> str:
        if inline[found[1]] in _ELEMENTS:
            return found[0]
        inline[found[1]] += html.unescape(found[2])
        return found[1]

    return _ATTRIBUTES.sub(with_attributes, _tidied("".join(parts)))


def _front_matter(front: str, file: InputFile) -> Iterator[Place]:
    for key, place in yaml_strings(front, file.name):
        if key in _READ_KEYS:
            write = partial(lambda write, text: write(html.unescape(text)), place.write)
            yield place._replace(texts=[html.escape(place.texts[0], False)], write=write)
    yield from declarations(r"""(?m)^lang(?:uage)?: *["']?([a-z]{2,3}(?:[-_]\w+)*)\b""", front, public_tag(file.to))
    yield from declarations(r"""(?m)^dir: *["']?(ltr|rtl)\b""", front, "rtl" if is_right_to_left(file.to) else "ltr")


def _html_block(text: str, events: list[_Event], around: str, to: str) -> Iterator[Place]:
    """In a quotation or a list, each line has a prefix, which HTML must not take for text."""
    lines = [event for event in events if event.value.strip()]
    start, last = lines[0].start, lines[-1]
    block = text[start : last.end].rstrip()
    prefix = text[text.rfind("\n", start, last.start) : last.start] if lines[1:] else "\n"
    page = Html(around + block.replace(prefix, "\n"), to)

    def write(*translations: str) -> str:
        filled = page.filled([Result(unwrapped(one), 0.0) for one in translations])
        return filled.text.replace(around, "", 1).replace("\n", prefix)

    if page.segments:
        yield Place(start, start + len(block), [segment.text for segment in page.segments], write)


def _on_one_line(markup: str) -> str:
    return re.sub(r"[\r\n][\s>]*", " ", markup)


def _tidied(text: str) -> str:
    """On one line, with single spaces, and none just inside a pair of tags."""
    text = re.sub(r"((?:<g\d+>){1,9})(\s+)", r"\2\1", re.sub(r"[^\S\xa0\u202f\u3000]+", " ", unwrapped(text)))
    return re.sub(" +", " ", re.sub(r"(?<!\s)(\s+)((?:</g\d+>)+)", r"\2\1", text)).strip(" ")


def _escaped(text: str) -> str:
    """Parsers differ on an escaped bar or backslash near a table, so those become entities."""
    return _SPECIAL.sub(lambda sign: f"&#{ord(sign[0])};" if sign[0] in "|\\" else f"\\{sign[0]}", html.unescape(text))


def _shape(text: str) -> list[str]:
    """A text's words and kinds of tags, by which two spellings are compared."""
    text = re.sub(r"<x\d+/>", "<x/>", re.sub(r"<(/?)(?:g\d+|em|strong|del)>", r"<\1g>", text))
    return [re.sub(r"\\+(?=[()])", "", html.unescape(part)) for part in re.split("(<[^<>]*>)", text)]


def _label(name: str) -> str:
    return " ".join(_on_one_line(name).casefold().split())
