from io import BytesIO
from zipfile import ZIP_STORED, ZipFile

from office_files import epub, select, translated

CHAPTER = "book/part 0.xhtml"


def test_a_book_is_translated_in_order_with_its_title_and_contents():
    first = '<p><a id="top"/>Tea&nbsp;is <em class="a">hot</em>.<br/><img src="cover.png" alt="a cup"/></p>'
    texts, filled = translated(epub(first, "<p>The end</p><pre>a code</pre>"), "a.epub")
    assert [text.partition("<")[0] for text in texts] == ["Tea &amp; salt", "First chapter", "a cup", "", "The end"]
    assert select(filled, CHAPTER, "//h:body//text() | //@alt") == ["TEA\xa0IS ", "HOT", ".", "A CUP"]
    assert select(filled, CHAPTER, "//h:head/*/@* | //h:head//text() | //h:p/*/@id") == ["a.js", "p > b {}", "top"]
    assert select(filled, "book/package.opf", "//dc:*/text()") == ["TEA & SALT", "Ann Lee", "de"]
    assert select(filled, "book/toc.ncx", "//text()") == ["FIRST CHAPTER"]
    start = ZipFile(BytesIO(filled.data)).infolist()[0]
    assert (start.filename, start.compress_type, start.extra) == ("mimetype", ZIP_STORED, b"")


def test_an_uyghur_book_turns_its_pages_the_other_way():
    _, filled = translated(epub('<p lang="en-GB">Tea <i lang="la">thea</i></p>'), "a.epub", to="ug")
    assert select(filled, CHAPTER, "//@lang | //@xml:lang | //@dir") == ["ug", "ug", "rtl", "ug", "la"]
    assert select(filled, "book/package.opf", "//@page-progression-direction") == ["rtl"]
