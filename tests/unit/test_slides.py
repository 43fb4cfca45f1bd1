from fairseq_cmpt.formats.endings import open_document
from office_files import pptx, select, shape, translated

FIRST = "ppt/slides/slide1.xml"


def text(words, properties=""):
    return f"<a:r><a:rPr {properties}/><a:t>{words}</a:t></a:r>"


def box(*content, placeholder=""):
    return shape(f"<a:p>{''.join(content)}</a:p>", placeholder)


def test_slides_come_in_their_order_with_notes_and_the_masters_own_text():
    master = box(text("Click to edit"), placeholder='<p:ph type="title"/>') + box(text("Draft"))
    table = f"<a:tbl><a:tr><a:tc><a:txBody><a:p>{text('A cell')}</a:p></a:txBody></a:tc></a:tr></a:tbl>"
    content = pptx(box(text("Welcome")), table, notes=box(text("Smile")), master=master)
    assert open_document(content, "a.pptx", "zh").segments == [
        (1, "Welcome"),
        (1, "Smile"),
        (2, "A cell"),
        (1, "Draft"),
    ]
    assert select(translated(content, "a.pptx")[1], "ppt/notes.xml", "//a:t/text()") == ["SMILE"]


def test_runs_are_joined_and_formatting_follows_its_words():
    number = '<a:fld id="{1}" type="slidenum"><a:t>1</a:t></a:fld>'
    runs = text("Op", 'lang="en-US" dirty="0"'), text("en the ", 'err="1"'), text("file", 'b="1"')
    content = pptx(box(*runs, "<a:br/>", text("Slide "), number, "<a:endParaRPr/>"))
    texts, filled = translated(content, "a.pptx", ['<g1>文件</g1>打开<br n="2"/>第<x3/>页'], "zh")
    assert texts == ['Open the <g1>file</g1><br n="2"/>Slide <x3/>']
    assert select(filled, FIRST, "//a:t/text()") == ["文件", "打开", "第", "1", "页"]
    assert select(filled, FIRST, "//a:r[a:rPr/@b=1]/a:t/text()") == ["文件"]
    assert select(filled, FIRST, "//a:rPr/@lang") == ["zh-CN"] * 4
    assert select(filled, FIRST, "name(//a:p/*[last()])") == "a:endParaRPr"


def test_uyghur_starts_at_the_right():
    master = '<p:bodyStyle><a:lvl1pPr algn="l" rtl="0"/><a:lvl2pPr algn="ctr"/></p:bodyStyle>'
    _, filled = translated(pptx(box(text("Open")), master=master), "a.pptx", ["ئېچىڭ"], "ug")
    assert select(filled, FIRST, "//a:p/a:pPr/@rtl | //a:rPr/@lang") == ["1", "ug-CN"]
    assert select(filled, "ppt/master.xml", "//p:bodyStyle/*/@*") == ["r", "1", "ctr", "1"]
    _, filled = translated(pptx(box(text("Open"))), "a.pptx", ["ئېچىڭ"], "ug")  # nothing says that it is at the left
    assert select(filled, FIRST, "//a:pPr/@algn") == ["r"]
