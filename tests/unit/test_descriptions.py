"""The alternative text of pictures, and the text on a sheet that is in no cell."""

from io import BytesIO

from openpyxl import Workbook
from openpyxl.chart import BarChart

from office_files import docx, odt, paragraph, pptx, run, select, translated


def test_word_gives_both_copies_of_a_description_one_translation():
    words = 'descr="a &quot;map&quot; &amp; a key&#10;&#10;drawn by hand"'
    picture = f'<w:r><w:drawing><wp:inline><wp:docPr name="a" title="map" {words}/><a:cNvPr {words}/></wp:inline>'
    texts, filled = translated(docx(paragraph(run("see "), picture + "</w:drawing></w:r>")), "a.docx")
    assert len(texts) == 3
    assert select(filled, "word/document.xml", "//@descr") == ['A "MAP" & A KEY\n\nDRAWN BY HAND'] * 2
    assert select(filled, "word/document.xml", "//@name | //@title") == ["a", "MAP"]


def test_a_file_name_is_no_description():
    _, filled = translated(pptx('<p:cNvPr descr="a flag."/><p:cNvPr descr="my flag.png"/>'), "a.pptx")
    assert select(filled, "ppt/slides/slide1.xml", "//@descr") == ["A FLAG.", "my flag.png"]


def test_opendocument_describes_a_frame():
    description = '<desc xmlns="urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0">a map</desc>'
    _, filled = translated(odt(f"<text:p>see <draw:frame>{description}</draw:frame></text:p>"), "a.odt")
    assert select(filled, "content.xml", "//draw:frame//text()") == ["A MAP"]


def test_a_workbook_that_is_translated_whole_includes_its_charts():
    book, chart = Workbook(), BarChart()
    book.active["A1"], chart.title = "tea", "sales"
    book.active.add_chart(chart)
    book.save(content := BytesIO())
    assert select(translated(content.getvalue(), "a.xlsx")[1], "xl/charts/chart1.xml", "//a:t/text()") == ["SALES"]
    assert translated(content.getvalue(), "a.xlsx", columns="A")[0] == ["tea"]
