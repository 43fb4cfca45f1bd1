"""Android's string resources: strings, arrays and plurals."""

import html
import re
from collections.abc import Iterator
from functools import partial

import regex

from fairseq_cmpt.formats.documents import InputFile, Unsupported
from fairseq_cmpt.formats.splicing import Inline, Place, Spliced, declarations
from fairseq_cmpt.formats.xml_file import XmlFile
from fairseq_cmpt.text.languages import public_tag

_CDATA = r"<!\[CDATA\[((?:(?!\]\]>).)*+)\]\]>"
_ATTRIBUTES = r"""(?:\s(?:[^>"']|"[^"]*"|'[^']*')*+)?(?<!/)"""
_CONTENT = rf"\s*+(?P<content>(?>{_CDATA}|<!--.*?-->|\s+|.)*?)\s*+"
_ELEMENT = rf"<!--.*?-->|<(?P<name>NAMES)(?P<attributes>{_ATTRIBUTES})>{_CONTENT}</(?P=name)\s*>"
_RESOURCE, _ITEM = (
    regex.compile(_ELEMENT.replace("NAMES", names), regex.DOTALL) for names in ("string|string-array|plurals", "item")
)
_MARKUP = regex.compile(
    rf"""(?s)<(?P<kept>\w+:g){_ATTRIBUTES}>.*?</(?P=kept)\s*>|<!--.*?-->|&(?!#|(?:lt|gt|amp|quot|apos);)[\w.-]+;"""
    rf"""|</(?P<closes>[\w:-]+)\s*>|<(?P<opens>[\w:-]+){_ATTRIBUTES}>|<[^<>]*>"""
)
_QUOTED = r'"((?:\\.|[^"\\])*+)"'
_REFERENCE = re.compile(r"[@?]\S+$")
_LETTER_ESCAPES = {"n": "\n", "t": "\t"}


class AndroidStrings(Spliced):
    holds_messages = True

    def __init__(self, file: InputFile) -> None:
        if "<resources" not in (text := file.text()):
            remedy = "unless it is Android's strings, convert it to PO or XLIFF"
            raise Unsupported(f"{file.name}: the .xml format is not supported; {remedy}")
        text = re.sub(r"""\A(\s*<\?xml[^>]*encoding=["'])(?!(?i:utf-8))[\w-]*""", r"\1utf-8", text)
        XmlFile(text.encode(), file.name, "resources", "Android's strings")
        locale = declarations(r"""<resources\s[^>]*:locale=["']([^"']*)""", text, public_tag(file.to))
        strings = (one for one in _strings(text) if not _REFERENCE.match(one["content"]))
        super().__init__(file, text, [*locale, *(_place(one["content"], *one.span("content")) for one in strings)])


def _strings(text: str, element: regex.Pattern[str] = _RESOURCE, *span: int) -> Iterator[regex.Match[str]]:
    for found in element.finditer(text, *span):
        if found["name"] and not re.search(r"""\stranslat(?:abl)?e\s*=\s*["']false""", found["attributes"]):
            yield from [found] if found["name"] in ("string", "item") else _strings(text, _ITEM, *found.span("content"))


def _place(content: str, start: int, end: int) -> Place:
    """A string that is all in CDATA, or all in quotes, stays so."""
    if is_cdata := bool(regex.fullmatch(_CDATA, content, regex.DOTALL)):
        start, end, content = start + len("<![CDATA["), end - len("]]>"), content[len("<![CDATA[") : -len("]]>")]
        content = html.escape(content, quote=False)
    else:
        content = regex.sub(_CDATA, lambda found: html.escape(found[1], quote=False), content, flags=regex.DOTALL)
    if is_quoted := content[:1] == content[-1:] == '"' and bool(regex.fullmatch(_QUOTED, _MARKUP.sub("", content))):
        start, end, content = start + 1, end - 1, content[1:-1]
    inline = Inline()
    source = inline.shown(content if is_quoted else content.strip(), _MARKUP, partial(_unescaped, is_quoted))

    def write(translation: str) -> str:
        inline.check(source, translation)
        text = inline.written(translation, _escaped if is_cdata else lambda part: html.escape(_escaped(part), False))
        text = re.sub("^[@?]", r"\\\g<0>", text.replace("]]>", r"]]\u003e"))
        return text if is_quoted else re.sub("^ | $", r"\\u0020", text)

    return Place(start, end, [source], write)


def _unescaped(is_quoted: bool, text: str) -> str:
    """Reads text as Android does: white space collapses unless it is in quotes, which are then dropped."""

    def meaning(found: regex.Match[str]) -> str:
        code, escaped, quoted, spaces = found.groups()
        if code:
            return chr(int(code, 16))
        if spaces:
            return spaces if is_quoted else " "
        return _unescaped(True, html.escape(quoted)) if quoted else _LETTER_ESCAPES.get(escaped, escaped or "")

    text = regex.sub(rf'(?s)\\u([0-9a-fA-F]{{4}})|\\(.)|{_QUOTED}|([ \t\r\n]+)|"', meaning, html.unescape(text))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")  # joins the halves of an emoji


def _escaped(text: str) -> str:
    text = re.sub(r"""[\\'"]""", r"\\\g<0>", text).replace("\n", r"\n").replace("\t", r"\t")
    return re.sub(r"(?<= ) |[^\S ]|[\0-\x1f\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text)
