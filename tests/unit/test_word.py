import pytest
from lxml import etree

from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.text.results import Severity
from office_files import docx, field, paragraph, run, select, shout, translated, unzipped, zipped

BODY, BOLD = "word/document.xml", "<w:b/>"
NOTE = '<w:r><w:footnoteReference w:id="2"/></w:r>'


def shown(*content):
    return translated(docx(paragraph(*content)), "a.docx")[0]


def runs_of(filled):
    """Each run's text, and the names of its properties."""
    return [
        ("".join(one.itertext()), " ".join(etree.QName(child).localname for child in one.iterfind("{*}rPr/*")))
        for one in select(filled, BODY, "//w:r")
    ]


@pytest.mark.parametrize(
    ("content", "segment"),
    [
        (
            [run("Open th"), '<w:proofErr w:type="spellStart"/>', run("e fi", '<w:lang w:val="fr"/>'), run("le")],
            "Open the file",
        ),
        (
            [run("Op"), '<w:bookmarkStart w:id="0" w:name="_GoBack"/><w:bookmarkEnd w:id="0"/>', run("en it")],
            "Open it",
        ),
        ([run("打开", '<w:rFonts w:hint="eastAsia"/>'), run("USB"), run("设备", "<w:noProof/>")], "打开USB设备"),
        ([run("Open "), run("the ", BOLD), run("file", BOLD), run(" now")], "Open <g1>the file</g1> now"),
        ([run("Open ", BOLD), run("it", BOLD)], "Open it"),
        ([run("O", BOLD), run("pen the file")], "<g1>Open</g1> the file"),
        ([run("The V"), run("max", '<w:vertAlign w:val="subscript"/>'), run(" is low")], "The V<s1>max</s1> is low"),
        ([run("Open it"), run(".", BOLD)], "Open it."),
        ([run("Name:"), "<w:r><w:tab/><w:t>a &lt; b</w:t></w:r>"], 'Name:<br n="1"/>a &lt; b'),
        (
            [run('Type &lt;name&gt;&amp;nbsp;&lt;a href="b"&gt; &lt;no name&gt;')],
            "Type <x1/><x2/><x3/> &lt;no name&gt;",
        ),
        ([run("Green "), field('XE "tea"', ""), run("tea")], "Green tea"),
        ([run("Name     Date")], 'Name<br n="1"/>Date'),
        ([run("Tea"), NOTE, run(" is hot."), NOTE, run(" Wait.")], 'Tea<x1/> is hot.<br n="2"/> Wait.'),
        ([run("Page "), field(" PAGE ", run("iv")), run(" of it")], "Page <x1/> of it"),
        ([run("To "), '<w:fldSimple w:instr="MERGEFIELD a">', run("Name"), "</w:fldSimple>"], "To <x1/>"),
        ([run("See "), field(' HYPERLINK "http://a.org" ', run("our site"))], "See <g1>our site</g1>"),
        ([run("See "), '<w:hyperlink w:anchor="a">', run("this", BOLD), "</w:hyperlink>"], "See <g1>this</g1>"),
        (["<w:sdt><w:sdtPr/><w:sdtContent>", run("A title"), "</w:sdtContent></w:sdt>"], "A title"),
        ([run("Let "), "<m:oMath><m:r><m:t>x</m:t></m:r></m:oMath>", run(" grow")], "Let <x1/> grow"),
        (
            [f"<w:r><w:ruby><w:rt>{run('chá')}</w:rt><w:rubyBase>{run('茶')}</w:rubyBase></w:ruby></w:r>", run("叶")],
            "茶叶",
        ),
    ],
)
def test_a_paragraph_is_one_segment(content, segment):
    assert shown(*content) == [segment]


def test_formatting_and_links_follow_their_words():
    link = f'<w:hyperlink r:id="rId9">{run("the guide", "<w:u/>")}</w:hyperlink>'
    content = docx(
        paragraph('<w:pPr><w:jc w:val="center"/></w:pPr>', run("Read "), link, run(" first", BOLD), run(" now"))
    )
    texts, filled = translated(content, "a.docx", ["<g2>Zuerst</g2> lies <g1>das Buch</g1> &amp; geh"])
    assert texts == ["Read <g1>the guide</g1><g2> first</g2> now"]
    assert runs_of(filled) == [("Zuerst", "b lang"), (" lies ", "lang"), ("das Buch", "u lang"), (" & geh", "lang")]
    assert select(filled, BODY, "//w:hyperlink[@r:id='rId9']//text()") == ["das Buch"]
    assert select(filled, BODY, "//w:p/*[1]/w:jc/@w:val") == ["center"]


def test_text_beside_a_link_that_had_none_gets_a_run():
    content = docx(paragraph(f'<w:hyperlink w:anchor="a">{run("Tea", "<w:u/>")}</w:hyperlink>', NOTE))
    assert runs_of(translated(content, "a.docx", ["Der <g1>Tee</g1><x2/>"])[1])[:2] == [
        ("Der ", "lang"),
        ("Tee", "u lang"),
    ]


def test_every_part_with_text_is_translated_and_the_rest_keeps_its_bytes():
    content = docx(
        f"<w:tbl><w:tr><w:tc>{paragraph(run('a cell'))}</w:tc><w:tc>{paragraph(run('12'))}</w:tc></w:tr></w:tbl>",
        comments=f'<w:comment w:id="1" w:author="Ann">{paragraph(run("a comment"))}</w:comment>',
        endnotes=f'<w:endnote w:id="2">{paragraph(run("an endnote"))}</w:endnote>',
        footer=paragraph(run("a footer")),
        footnotes=f'<w:footnote w:id="2">{paragraph("<w:r><w:footnoteRef/></w:r>", run("a note"))}</w:footnote>',
        header=paragraph(run("a header")),
        numbering='<w:lvlText w:val="part %1"/>',
    )
    texts, filled = translated(content, "a.docx")
    assert texts == ["a cell", "a comment", "an endnote", "a footer", "a note", "a header"]
    before, after = unzipped(content), unzipped(filled.data)
    changed = [name for name in before if before[name] != after[name]]
    assert [select(filled, name, "string(//w:t)") for name in changed] == list(map(shout, texts))
    assert list(before) == list(after)
    assert select(filled, "word/footnotes.xml", "count(//w:r[1]/w:footnoteRef)") == 1


def test_a_text_box_and_its_fallback_get_one_translation():
    box = f"<w:txbxContent>{paragraph(run('in the '), run('box', BOLD))}</w:txbxContent>"
    choice = f'<mc:Choice Requires="wps"><w:drawing><wp:anchor>{box}</wp:anchor></w:drawing></mc:Choice>'
    fallback = f"<mc:Fallback><w:pict>{box}</w:pict></mc:Fallback>"
    shape = f"<w:r><mc:AlternateContent>{choice}{fallback}</mc:AlternateContent></w:r>"
    texts, filled = translated(docx(paragraph(run("around "), shape, run("it"))), "a.docx")
    assert texts == ["around it", "in the <g1>box</g1>"]
    assert select(filled, BODY, "//w:t/text()") == ["AROUND IT", "IN THE ", "BOX", "IN THE ", "BOX"]


def test_tracked_changes_and_a_comments_range_stay_with_their_words():
    deleted = '<w:del w:id="1" w:author="Ann"><w:r><w:delText>cold</w:delText></w:r></w:del>'
    inserted = f'<w:ins w:id="2" w:author="Ann">{run("hot")}</w:ins>'
    commented = f'<w:commentRangeStart w:id="3"/>{run("tea")}<w:commentRangeEnd w:id="3"/>'
    reference = '<w:r><w:commentReference w:id="3"/></w:r>'
    content = docx(paragraph(run("Drink "), deleted, inserted, run(" "), commented, reference, run(" now")))
    texts, filled = translated(content, "a.docx", ["Bois du <g2>thé</g2> <g1>chaud</g1>"])
    assert texts == ["Drink <g1>hot</g1> <g2>tea</g2> now"]
    assert [(etree.QName(one).localname, "".join(one.itertext())) for one in select(filled, BODY, "//w:p/*")] == [
        *[("r", "Bois du "), ("commentRangeStart", ""), ("r", "thé"), ("commentRangeEnd", ""), ("r", "")],
        *[("r", " "), ("del", "cold"), ("ins", "chaud")],
    ]


def test_a_table_of_contents_keeps_its_fields():
    opening, closing = field(r"TOC \o", "|").split("|")
    entry = f'<w:hyperlink w:anchor="a">{run("Tea")}<w:r><w:tab/></w:r>{field("PAGEREF a", run("ii"))}</w:hyperlink>'
    _, filled = translated(docx(paragraph(opening, entry) + paragraph(entry, closing)), "a.docx")
    one = ["TEA", "begin", "PAGEREF a", "separate", "ii", "end"]
    assert select(filled, BODY, "//text() | //@w:fldCharType") == ["begin", r"TOC \o", "separate", *one, *one, "end"]


def test_a_field_that_starts_inside_a_paragraph_stays_in_order():
    opening, closing = field("TOC", "|").split("|")
    _, filled = translated(
        docx(paragraph(run("a"), opening, run("b")) + paragraph(run("c"), closing, run("d"))), "a.docx"
    )
    assert " ".join(select(filled, BODY, "//text() | //@w:fldCharType")) == "A begin TOC separate B C end D"


def test_a_translated_control_is_no_longer_filled_from_the_documents_properties():
    control = '<w:sdt><w:sdtPr><w:dataBinding w:xpath="{}"/></w:sdtPr><w:sdtContent>{}</w:sdtContent></w:sdt>'
    body = control.format("title", paragraph(run("tea"))) + control.format("year", paragraph(run("2020")))
    assert select(translated(docx(body), "a.docx")[1], BODY, "//@w:xpath") == ["year"]


def test_uyghur_runs_from_right_to_left():
    properties = '<w:pPr><w:keepNext/><w:jc w:val="left"/></w:pPr>'
    cell = paragraph(properties, run("Open USB", '<w:b/><w:iCs/><w:sz w:val="40"/><w:szCs w:val="20"/>'))
    table = (
        f'<w:tbl><w:tblPr><w:tblStyle w:val="a"/><w:tblW w:w="0"/></w:tblPr><w:tr><w:tc>{cell}</w:tc></w:tr></w:tbl>'
    )
    content = docx(f"{table}<w:sectPr><w:cols/><w:docGrid/></w:sectPr>", settings='<w:themeFontLang w:val="en-US"/>')
    _, filled = translated(content, "a.docx", ["USB 3 نى ئېچىڭ"], "ug")
    assert runs_of(filled) == [("USB 3", "b bCs sz szCs"), (" نى ئېچىڭ", "b bCs sz szCs rtl lang")]
    assert select(filled, BODY, "//w:szCs/@w:val | //w:lang/@w:bidi") == ["40", "40", "ug-CN"]
    names = [etree.QName(one).localname for one in select(filled, BODY, "//w:tblPr/* | //w:pPr/* | //w:sectPr/*")]
    assert " ".join(names) == "tblStyle bidiVisual tblW keepNext bidi jc cols bidi docGrid"
    assert select(filled, "word/settings.xml", "//@w:bidi") == ["ug-CN"]

    _, back = translated(filled.data, "a.docx", ["打开USB"], "zh")
    assert not select(back, BODY, "//w:bidi | //w:bidiVisual | //w:rtl")


@pytest.mark.parametrize(
    ("to", "text", "properties", "slot", "tag"),
    [
        ("bo", "ཡིག་ཆ།", "cs lang", "bidi", "bo-CN"),
        ("mn", "ᠮᠣᠩᠭᠣᠯ", "cs lang", "bidi", "mn-Mong-CN"),
        ("mn_cyrl", "файл", "lang", "val", "mn-MN"),
        ("zh", "“文件”", "rFonts lang", "eastAsia", "zh-CN"),
        ("zh_hant", "檔案", "rFonts lang", "eastAsia", "zh-TW"),
        ("en", "a file", "lang", "val", "en-US"),
    ],
)
def test_each_script_gets_its_font_slot_and_language(to, text, properties, slot, tag):
    _, filled = translated(docx(paragraph(run("Datei"))), "a.docx", [text], to)
    assert runs_of(filled) == [(text, properties)]
    assert select(filled, BODY, f"//w:lang/@w:{slot}") == [tag]


def test_tibetans_own_bold_and_size_carry_over_to_chinese():
    content = docx(paragraph(run("ཡིག་ཆ་", "<w:cs/>"), run("བསུབ", '<w:bCs/><w:szCs w:val="36"/><w:cs/>')))
    texts, filled = translated(content, "a.docx", ["<g1>删除</g1>文件"], "zh")
    assert texts == ["ཡིག་ཆ་<g1>བསུབ</g1>"]
    assert select(filled, BODY, "//w:r[w:rPr[w:b][w:sz/@w:val=36][not(w:cs)]]//text()") == ["删除"]


@pytest.mark.parametrize("text", ["a b", "a <g1>b", "</g1>a<g1>", "<g1>a</g1><g1>b</g1>", "<g1>a</g1><x7/>"])
def test_a_translation_with_broken_tags_is_left_out_and_listed(text):
    _, filled = translated(docx(paragraph(run("Open the "), run("file", BOLD))), "a.docx", [text])
    assert runs_of(filled) == [("Open the ", ""), ("file", "b")]
    assert [doubt.severity for doubt in filled.results[0].doubts] == [Severity.FAULT]


def test_a_strict_document_is_read_too():
    transitional = b"http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    parts = unzipped(docx(paragraph(run("Open "), run("it", BOLD))))
    parts[BODY] = parts[BODY].replace(transitional, b"http://purl.oclc.org/ooxml/wordprocessingml/main")
    texts, filled = translated(zipped(parts), "a.docx")
    assert texts == ["Open <g1>it</g1>"]
    assert transitional not in unzipped(filled.data)[BODY]


def test_paragraphs_are_plain_text_in_order():
    body = (
        paragraph(run("Tea &amp; "), run("salt", BOLD), "<w:r><w:tab/></w:r>", run("here")) + paragraph(run("Yes")) * 2
    )
    assert open_document(docx(body), "a.docx", "zh").paragraphs() == [(1, "Tea & salt here"), (2, "Yes"), (3, "Yes")]
