"""Seeded random documents of each archive and table format, with models that copy or write anything."""

import csv
import io
import random
import re
from collections import Counter, defaultdict

import pytest
from lxml import etree

from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.files import translate_file
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.search import SearchOptions
from office_files import docx, epub, field, odt, pptx, run, shape, shout, translated, unzipped, xlsx
from scripted import babbling, scripted

WORDS = ["open ", "the file ", "network ", "a &amp; b ", "&lt;g1&gt; ", "12 ", "wrong password. ", "delete "]
JUNK = [*"<>&\"'\n\t\r\0\x0b=,;\ufffe 字ئ", "&amp;", "&#0;", "&nbsp;", "]]>", "<!--", "<?", "<g 1>", "ab", "=1+1"]
# The ways to write words, to wrap a sentence's parts, and the things between them. {0} is inside, and {1} a new id.
WORD = (
    [run("{0}"), run("{0}", "<w:b/>"), run("{0}", "<w:i/>")],
    [
        '<w:hyperlink w:anchor="a{1}">{0}</w:hyperlink>',
        '<w:ins w:id="{1}">{0}</w:ins>',
        '<w:sdt><w:sdtPr><w:id w:val="{1}"/></w:sdtPr><w:sdtContent>{0}</w:sdtContent></w:sdt>',
        '<w:bookmarkStart w:id="{1}"/>{0}<w:bookmarkEnd w:id="{1}"/>',
        field("REF a{1}", "{0}"),
        "<w:r><w:pict><w:txbxContent><w:p>{0}</w:p></w:txbxContent></w:pict></w:r>",
        '<w:del w:id="{1}"><w:r><w:delText>{1}</w:delText></w:r></w:del>{0}',
        '{0}<w:r><w:footnoteReference w:id="{1}"/><w:tab/></w:r>',
        field("PAGE", run("{1}")) + "{0}",
    ],
)
SLIDE = (
    ["<a:r><a:rPr/><a:t>{0}</a:t></a:r>", '<a:r><a:rPr b="1"/><a:t>{0}</a:t></a:r>'],
    ["{0}<a:br/>", '<a:fld id="{1}"><a:t>{1}</a:t></a:fld>{0}'],
)
OPEN_DOCUMENT = (
    ["{0}", '<text:span text:style-name="b">{0}</text:span>'],
    [
        '<text:a text:style-name="a{1}">{0}</text:a>',
        '<text:bookmark-start text:name="{1}"/>{0}<text:bookmark-end text:name="{1}"/>',
        '<text:note text:id="{1}"><text:note-body><text:p>{0}</text:p></text:note-body></text:note>',
        "{0}<text:tab/><text:page-number>{1}</text:page-number>",
    ],
)
CHAPTER = (["{0}", "<b>{0}</b>"], ['<a href="{1}">{0}</a>', '<span id="a{1}"/>{0}<br/>', '{0}<img src="{1}"/>'])
CELL = (["<s:r><s:t>{0}</s:t></s:r>", "<s:r><s:rPr><s:b/></s:rPr><s:t>{0}</s:t></s:r>"], ["{0}"])


def paragraphs(rng, markup, form):
    def inside(depth):
        return "".join(
            rng.choice(markup[1]).format(inside(depth - 1), rng.randrange(10**9))
            if depth and rng.random() < 0.4
            else rng.choice(markup[0]).format(rng.choice(WORDS))
            for _ in range(rng.randint(1, 4))
        )

    return [form.format(inside(2)) for _ in range(6)]


def table(rng):
    cells = ["open the file", "a, b", 'say "hi"', "two\nlines", "", "12", "=sum(a1)", " delete "]
    rows = [["id", "text", "note"], *(rng.choices(cells, k=3) for _ in range(8))]
    csv.writer(text := io.StringIO(), quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(rows)
    return text.getvalue().encode()


MAKERS = {
    "a.docx": lambda rng: docx("".join(paragraphs(rng, WORD, "<w:p><w:pPr><w:keepNext/></w:pPr>{}</w:p>"))),
    "a.pptx": lambda rng: pptx(*map(shape, paragraphs(rng, SLIDE, "<a:p>{}<a:endParaRPr/></a:p>"))),
    "a.odt": lambda rng: odt("".join(paragraphs(rng, OPEN_DOCUMENT, "<text:p>{}</text:p>"))),
    "a.epub": lambda rng: epub("".join(paragraphs(rng, CHAPTER, "<p>{}</p>"))),
    "a.xlsx": lambda rng: xlsx([["id", "text"], *enumerate(paragraphs(rng, CELL, "{}"))]),
    "a.csv": table,
}
# What holds text, or declares its language. Their number changes with the words.
OF_TEXT = {"r", "t", "rPr", "b", "i", "lang", "rFonts", "s", "si", "sst", "html", "spine", "text-properties"}
DECLARING = {"styles.xml", "book/package.opf", "book/part 0.xhtml"}  # the parts that must name the language


def trees(content):
    parts = unzipped(content)
    return {name: etree.fromstring(part) if part.startswith(b"<") else part for name, part in parts.items()}


def structure(content):
    """Each part's elements, with their attributes and the paragraph that they are in. For a table, its other cells."""
    if not content.startswith(b"PK"):
        rows = list(csv.reader(io.StringIO(content.decode(), newline=""), strict=True))
        return [(first, text if re.match(r"\s*[=+@]", text) else "", last) for first, text, last in rows]
    found = Counter()
    for name, tree in trees(content).items():
        for element in [] if isinstance(tree, bytes) else tree.iter(etree.Element):
            if (tag := etree.QName(element).localname) not in OF_TEXT and not element.tag.endswith("text:1.0}span"):
                outer = list(element.iterancestors("{*}p"))
                place = outer[-1].getparent().index(outer[-1]) if outer else 0
                found[name, tag, tuple(element.items()), len(outer), place] += 1
        found[name, tree if isinstance(tree, bytes) else ""] += 1
    return found


def letters(content):
    """Each paragraph's letters in order, with their formatting and the link or the change that holds them."""
    found = defaultdict(list)
    for name, tree in trees(content).items():
        for text in tree.xpath("//text()") if re.search("document|slides/|content|part", name) else ():
            element = text.getparent().getparent() if text.is_tail else text.getparent()
            around = [element, *element.iterancestors()]
            marks = [value for one in around[:-2] for key, value in one.items() if not key.endswith("space")]
            for properties in (child for one in around for child in one.iterfind("{*}rPr")):
                marks += [properties.get("b"), *(one.tag for one in properties.iterchildren("{*}b", "{*}i"))]
            paragraph = next((one for one in around if one.tag.endswith("}p")), None)
            found[paragraph] += [(letter, *filter(None, marks)) for letter in text.lower() if letter.isalpha()]
    return sorted(found.values())  # a text box may move within its paragraph


def words(segment):
    return re.findall("[A-Za-z]+", re.sub("<[^>]*>", " ", segment))


def anything(rng):
    """Puts junk in place of the words. Half of the time, it also shuffles, drops or doubles tags."""

    def change(text):
        parts = re.split("(<[^>]*>)", text)
        parts[::2] = ("".join(rng.choices(JUNK, k=rng.randint(0, 4))) for _ in parts[::2])
        return "".join(rng.choice([parts, parts, rng.sample(parts, len(parts)), rng.choices(parts, k=len(parts))]))

    return change


@pytest.fixture(params=MAKERS)
def documents(request):
    return [(request.param, MAKERS[request.param](rng), rng) for rng in map(random.Random, range(15))]


def through(translator, name, content, folder):
    (source := folder / name).write_bytes(content)
    reading, output = FileOptions(columns="text"), folder / f"new-{name}"
    with Review(None) as review:
        translate_file(translator, source, output, "zh", SearchOptions(), Handling(), review, reading, overwrite=True)
    return output.read_bytes()


def test_a_copy_gives_an_equal_document(documents):
    for name, content, _ in documents:
        result = translated(content, name, str, "en", "text")[1].data
        if name == "a.csv":
            assert result == content
            continue
        before, after = unzipped(content), unzipped(result)
        assert {part for part in before if before[part] != after[part]} <= DECLARING
        assert (structure(result), letters(result)) == (structure(content), letters(content))


def test_a_paragraph_that_is_rebuilt_keeps_each_letters_formatting(documents):
    for name, content, _ in documents:
        texts, filled = translated(content, name, shout, "en", "text")
        assert not any(result.doubts for result in filled.results)
        assert structure(filled.data) == structure(content)
        assert name == "a.csv" or letters(filled.data) == letters(content)
        again = translated(filled.data, name, str, "en", "text")[0]
        assert sorted(map(words, again)) == sorted(words(shout(text)) for text in texts)


def test_any_translation_leaves_the_structure(documents):
    for name, content, rng in documents:
        assert structure(translated(content, name, anything(rng), "zh", "text")[1].data) == structure(content)


def test_a_model_that_copies_or_babbles_leaves_the_structure(documents, tmp_path):
    copying, babbler = scripted(str), babbling()
    for name, content, _ in documents[:3]:
        copied = through(copying, name, content, tmp_path)
        assert structure(copied) == structure(through(babbler, name, content, tmp_path)) == structure(content)
        assert name == "a.csv" or letters(copied) == letters(content)
