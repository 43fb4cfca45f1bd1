"""Parses HTML as the standard says, and updates a translated page's declared language and encoding."""

import re
from contextlib import suppress

import turbohtml
from turbohtml import Doctype, Element, Node

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_right_to_left, public_tag

# The attributes that name a character set, each with its selector and its value for UTF-8.
_CHARSETS = {
    "charset": ("meta[charset]", "utf-8"),
    "content": ('meta[http-equiv="content-type" i][content*="charset" i]', "text/html; charset=utf-8"),
}
_XML_ENCODING = re.compile(r"""\A(\s*<\?xml\s[^>]*?\bencoding\s*=\s*["'])(?!(?i:utf-8))[^"'>]*""")


def parse(text: str) -> Node:
    """The tree, with each tag's place in `text`. Only a whole page becomes a `turbohtml.Document`."""
    text = text.replace("\r", " ")  # the parser would count \r\n as one character
    page = turbohtml.parse(text, source_locations=True)
    is_whole = any(element.source_location for element in page.select("html, head, body, head > title"))
    if is_whole or any(isinstance(node, Doctype) for node in page.children):
        return page
    return turbohtml.parse_fragment(text, "template", source_locations=True)  # where table cells may stand alone


def page_encoding(content: bytes) -> str:
    """Returns UTF-8 if the page is valid as that, or else its declared encoding. Declarations are often stale."""
    with suppress(UnicodeError):
        content.decode()
        return "utf-8"
    page = turbohtml.parse(content)
    return page.encoding if page.encoding and page.encoding_confidence == "certain" else "utf-8"


def declared(text: str, language: str) -> str:
    """Returns `text` with its declarations set to UTF-8 and to `language`. A fragment gains none."""
    text = _XML_ENCODING.sub(r"\1UTF-8", text)
    tree, edits = parse(text), list[tuple[int, int, str]]()
    for name, (selector, true) in _CHARSETS.items():
        for meta in tree.select(selector):
            span = meta.source_location and meta.source_location.attrs.get(name)
            if span and not (meta.attr(name) or "").lower().endswith("utf-8"):
                edits.append((span.start_offset, span.end_offset, f'{name}="{true}"'))
    if isinstance(tree, turbohtml.Document):
        html, head = tree.select("html, head")[:2]
        starts = (one.source_location.start_tag.start_offset for one in tree.select("*") if one.source_location)
        first = next(starts, len(text))
        attributes = f' lang="{public_tag(language)}"' + (' dir="rtl"' if is_right_to_left(language) else "")
        edits += _language_edits(html, attributes, text) or [(first, first, f"<html{attributes}>")]
        if not any(tree.select_one(selector) for selector, _ in _CHARSETS.values()):
            place = head.source_location or html.source_location
            end = place.start_tag.end_offset if place else first
            edits.append((end, end, '<meta charset="utf-8"/>'))
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _language_edits(html: Element, attributes: str, text: str) -> list[tuple[int, int, str]]:
    """Puts `attributes` first in the `<html>` tag, in place of the old ones. No edits if that tag is omitted."""
    if not (place := html.source_location):
        return []
    name_end = place.start_tag.start_offset + len("<html")
    old = (span for name, span in place.attrs.items() if name in ("lang", "xml:lang", "dir"))
    removals = ((len(text[: span.start_offset].removesuffix(" ")), span.end_offset, "") for span in old)
    return [(name_end, name_end, attributes), *removals]


def refuse_other_syntax(page: str, name: str) -> None:
    """Refuses PHP and XHTML. An HTML parser would end PHP at its first >, and never end a <script/>."""
    if found := re.search(
        r"(?i)<\?(?:php\b|=)[^>]{0,2000}(?<!\?)>|<(script|textarea|iframe)\b[^<>]*/>(?!\s*</\1)", page
    ):
        line = page.count("\n", 0, found.start()) + 1
        remedy = f"write <{found[1]}></{found[1]}>" if found[1] else "translate the page that it makes, or a PO file"
        raise UserError(f"{name}, line {line}: this is {'XHTML' if found[1] else 'PHP'}, not HTML; {remedy}")
