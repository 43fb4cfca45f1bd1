"""An XML file that is read safely, changed in places, and written back."""

import re

from lxml import etree

from fairseq_cmpt.support.errors import UserError

NOT_IN_XML = re.compile("([\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff])")


class NoOtherFiles(etree.Resolver):
    """A resolver that opens nothing. With `collect_ids` off, libxml2 would open the DTD that a file names."""

    def resolve(self, url: str, public_id: str, context: object) -> object:
        return self.resolve_string("", context)


class XmlFile:
    def __init__(self, content: bytes, name: str, root: str, kind: str) -> None:
        # No other file or address is opened, and libxml2 refuses entities that multiply.
        parser = etree.XMLParser(resolve_entities="internal", no_network=True, strip_cdata=False, collect_ids=False)
        parser.resolvers.add(NoOtherFiles())
        try:
            self.root = etree.fromstring(content.lstrip(b" \t\r\n"), parser)
        except etree.XMLSyntaxError as error:
            cause = " ".join(error.msg.split(", line")[0].split())
            raise UserError(f"{name}, line {error.lineno}: not well-formed {kind} ({cause}); export it again") from None
        if tag_of(self.root) != root:
            raise UserError(f"{name} is not {kind}: it starts with <{tag_of(self.root)}>; give it its right ending")
        self._line_end = "\r\n" if b"\r\n" in content else "\n"
        declaration = re.match(rb'(?i)<\?xml version="1.0" encoding="utf-8"[^>]*>', content)
        self._declaration = declaration[0].decode() if declaration else '<?xml version="1.0" encoding="UTF-8"?>'

    def text(self) -> str:
        body = etree.tostring(self.root.getroottree(), encoding="unicode")
        return f"{self._declaration}\n{body}\n".replace("\n", self._line_end)


def tag_of(element: etree._Element) -> str:
    """Returns an element's tag without its namespace, or "" for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def empty(element: etree._Element) -> None:
    element.text, element[:] = None, []


def append_text(element: etree._Element, text: str) -> None:
    if len(element):
        element[-1].tail = (element[-1].tail or "") + text
    else:
        element.text = (element.text or "") + text


def add_after(sibling: etree._Element, tag: str) -> etree._Element:
    """A new element in the sibling's namespace, indented like it."""
    element = sibling.makeelement(sibling.tag.removesuffix(tag_of(sibling)) + tag)
    parent, previous = sibling.getparent(), sibling.getprevious()
    indent = (parent.text if previous is None else previous.tail) or ""
    parent.insert(parent.index(sibling) + 1, element)
    element.tail, sibling.tail = sibling.tail, indent if indent.isspace() else None
    return element
