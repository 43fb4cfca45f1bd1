"""Small office files, written from ECMA-376, OpenDocument 1.3 and EPUB 3.3. The tests use them too."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

Cell = str | int | None

_OOXML, _ODF = "http://schemas.openxmlformats.org", "urn:oasis:names:tc:opendocument:xmlns"
NAMESPACES = {
    "w": f"{_OOXML}/wordprocessingml/2006/main",
    "a": f"{_OOXML}/drawingml/2006/main",
    "p": f"{_OOXML}/presentationml/2006/main",
    "s": f"{_OOXML}/spreadsheetml/2006/main",
    "r": f"{_OOXML}/officeDocument/2006/relationships",
    "m": f"{_OOXML}/officeDocument/2006/math",
    "mc": f"{_OOXML}/markup-compatibility/2006",
    "wp": f"{_OOXML}/drawingml/2006/wordprocessingDrawing",
    **{name: f"{_ODF}:{name}:1.0" for name in ("office", "text", "style", "table")},
    "draw": f"{_ODF}:drawing:1.0",
    "fo": f"{_ODF}:xsl-fo-compatible:1.0",
    "h": "http://www.w3.org/1999/xhtml",
    "dc": "http://purl.org/dc/elements/1.1/",
}
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def xml(root: str, inside: str, attributes: str = "") -> str:
    declared = " ".join(f'xmlns:{prefix}="{address}"' for prefix, address in NAMESPACES.items())
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<{root} {declared} {attributes}>{inside}</{root}>'


def zipped(parts: Mapping[str, str | bytes]) -> bytes:
    with ZipFile(output := BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content, ZIP_STORED if name == "mimetype" else ZIP_DEFLATED)
    return output.getvalue()


def relationships(*links: tuple[str, str]) -> str:
    """Each link is a kind and a target. Their ids count from rId1."""
    rows = "".join(
        f'<Relationship Id="rId{number}" Type="{NAMESPACES["r"]}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(links, 1)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{rows}</Relationships>'


def _package(main: str, parts: Mapping[str, str | bytes], types: Mapping[str, str]) -> bytes:
    overrides = "".join(
        f'<Override PartName="/{name}" ContentType="application/vnd.openxmlformats-officedocument.{kind}+xml"/>'
        for name, kind in types.items()
    )
    defaults = (
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/><Default Extension="png" ContentType="image/png"/>'
    )
    listing = f'<Types xmlns="{_OOXML}/package/2006/content-types">{defaults}{overrides}</Types>'
    return zipped({"[Content_Types].xml": listing, "_rels/.rels": relationships(("officeDocument", main)), **parts})


def run(text: str, properties: str = "") -> str:
    """A run of Word's."""
    return f'<w:r>{properties and f"<w:rPr>{properties}</w:rPr>"}<w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*content: str) -> str:
    return f"<w:p>{''.join(content)}</w:p>"


def field(code: str, result: str) -> str:
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{one}"/></w:r>' for one in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{separate}{result}{end}"


def docx(body: str, **others: str) -> bytes:
    """`others` are the insides of other parts, by their kind, like `footnotes`."""
    roots = {"header": "hdr", "footer": "ftr"}
    parts: dict[str, str | bytes] = {
        "word/document.xml": xml("w:document", f"<w:body>{body}</w:body>"),
        "word/_rels/document.xml.rels": relationships(*((kind, f"{kind}.xml") for kind in others)),
        **{f"word/{kind}.xml": xml(f"w:{roots.get(kind, kind)}", inside) for kind, inside in others.items()},
        "word/media/image1.png": PICTURE,
    }
    types = {f"word/{kind}.xml": f"wordprocessingml.{kind}" for kind in others}
    return _package("word/document.xml", parts, {"word/document.xml": "wordprocessingml.document.main", **types})


def shape(paragraphs: str, placeholder: str = "") -> str:
    names = f'<p:nvSpPr><p:cNvPr id="2" name="Text"/><p:cNvSpPr/><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>'
    return f"<p:sp>{names}<p:spPr/><p:txBody><a:bodyPr/>{paragraphs}</p:txBody></p:sp>"


def pptx(*slides: str, notes: str = "", master: str = "") -> bytes:
    """Each slide is its shapes. The files are numbered backwards, as after slides were moved. The first has notes."""

    def page(root: str, shapes: str) -> str:
        return xml(f"p:{root}", f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>")

    count = len(slides)
    ids = "".join(f'<p:sldId id="{256 + n}" r:id="rId{count - n}"/>' for n in range(count))
    links = [*(("slide", f"slides/slide{n + 1}.xml") for n in range(count)), ("slideMaster", "/ppt/master.xml")]
    parts: dict[str, str | bytes] = {
        "ppt/presentation.xml": xml("p:presentation", f"<p:sldIdLst>{ids}</p:sldIdLst>"),
        "ppt/_rels/presentation.xml.rels": relationships(*links),
        **{f"ppt/slides/slide{count - n}.xml": page("sld", shapes) for n, shapes in enumerate(slides)},
        f"ppt/slides/_rels/slide{count}.xml.rels": relationships(("notesSlide", "../notes.xml")),
        "ppt/notes.xml": page("notes", notes),
        "ppt/master.xml": page("sldMaster", master),
    }
    return _package("ppt/presentation.xml", parts, {"ppt/presentation.xml": "presentationml.presentation.main"})


def odt(body: str, automatic: str = "", header: str = "") -> bytes:
    default = '<style:default-style style:family="paragraph"><style:text-properties fo:font-size="12pt"/>'
    page = f'<style:master-page style:name="Standard"><style:header>{header}</style:header></style:master-page>'
    styles = f"<office:styles>{default}</style:default-style></office:styles>"
    content = f"<office:automatic-styles>{automatic}</office:automatic-styles>"
    content += f"<office:body><office:text>{body}</office:text></office:body>"
    parts: dict[str, str | bytes] = {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "content.xml": xml("office:document-content", content),
        "styles.xml": xml("office:document-styles", f"{styles}<office:master-styles>{page}</office:master-styles>"),
        "Pictures/1.png": PICTURE,
    }
    return zipped(parts)


def epub(*chapters: str) -> bytes:
    """Each chapter is its body. The manifest lists them backwards, and the spine in order."""
    numbers = range(len(chapters))
    items = "".join(
        f'<item id="c{n}" href="part%20{n}.xhtml" media-type="application/xhtml+xml"/>' for n in numbers[::-1]
    )
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    package = (
        f'<package xmlns="http://www.idpf.org/2007/opf" version="3.0"><metadata xmlns:dc="{NAMESPACES["dc"]}">'
        "<dc:title>Tea &amp; salt</dc:title><dc:creator>Ann Lee</dc:creator><dc:language>en-GB</dc:language></metadata>"
        f'<manifest>{items}<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/></manifest>'
        f'<spine toc="ncx">{spine}</spine></package>'
    )
    start = f'<?xml version="1.0"?>\n<!DOCTYPE html>\n<html xmlns="{NAMESPACES["h"]}" lang="en" xml:lang="en">'
    head = '<head><title/><script src="a.js"/><style>p &gt; b {}</style></head>'
    parts: dict[str, str | bytes] = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container" version="1.0">'
        '<rootfiles><rootfile full-path="book/package.opf"/></rootfiles></container>',
        "book/package.opf": package,
        "book/toc.ncx": '<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap><navPoint id="one">'
        '<navLabel><text>First chapter</text></navLabel><content src="part%200.xhtml"/></navPoint></navMap></ncx>',
        **{f"book/part {n}.xhtml": f"{start}{head}<body>{body}</body></html>" for n, body in enumerate(chapters)},
        "book/cover.png": PICTURE,
    }
    return zipped(parts)


def xlsx(*sheets: Sequence[Sequence[Cell]], table: str = "") -> bytes:
    """Each sheet is rows of cells: a text, a number, None, or XML that starts with `<s:c` or, if shared, `<s:r`."""
    strings, parts = dict[str, int](), dict[str, str]()

    def cell(value: Cell, place: str) -> str:
        if not isinstance(value, str):
            return "" if value is None else f'<s:c r="{place}" s="0"><s:v>{value}</s:v></s:c>'
        if value.startswith("<s:c"):
            return value.replace("<s:c", f'<s:c r="{place}"', 1)
        index = strings.setdefault(value if value.startswith("<s:r") else f"<s:t>{value}</s:t>", len(strings))
        return f'<s:c r="{place}" t="s"><s:v>{index}</s:v></s:c>'

    def row(values: Sequence[Cell], number: int) -> str:
        cells = (cell(value, f"{chr(ord('A') + column)}{number}") for column, value in enumerate(values))
        return f'<s:row r="{number}">{"".join(cells)}</s:row>'

    for number, rows in enumerate(sheets, 1):
        data = "".join(row(values, n) for n, values in enumerate(rows, 1))
        views = '<s:sheetViews><s:sheetView workbookViewId="0"/></s:sheetViews>'
        parts[f"xl/sheet{number}.xml"] = xml("s:worksheet", f"{views}<s:sheetData>{data}</s:sheetData>")
    listed = "".join(f'<s:sheet name="Sheet{n}" sheetId="{n}" r:id="rId{n}"/>' for n in range(1, len(sheets) + 1))
    links = [*(("worksheet", name.removeprefix("xl/")) for name in parts), ("sharedStrings", "sharedStrings.xml")]
    parts |= {
        "xl/workbook.xml": xml("s:workbook", f"<s:sheets>{listed}</s:sheets>"),
        "xl/_rels/workbook.xml.rels": relationships(*links),
        "xl/sharedStrings.xml": xml("s:sst", "".join(f"<s:si>{one}</s:si>" for one in strings)),
    }
    if table:
        parts["xl/_rels/sheet1.xml.rels"] = relationships(("table", "table1.xml"))
        parts["xl/table1.xml"] = xml("s:table", "", f'ref="{table}"')
    types = {"xl/workbook.xml": "spreadsheetml.sheet.main", "xl/sharedStrings.xml": "spreadsheetml.sharedStrings"}
    return _package("xl/workbook.xml", parts, types)
