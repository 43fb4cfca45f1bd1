import random
import re

import pytest
import turbohtml

from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Handling, Result
from fairseq_cmpt.translation.search import SearchOptions
from scripted import scripted


def translated(page, to="zh", change="[{}]".format, encoding="utf-8"):
    document = open_document(page.encode(encoding), "a.html", to)
    return document.filled([Result(change(segment.text), 0.0) for segment in document.segments]).text


# Each is a translation, with brackets around what was translated. Without them it is its own source.
@pytest.mark.parametrize(
    "expected",
    [
        '<ul><li translate="no">Acme<li>[March 14, 2021]</ul><p>[Monday]</p>',
        "<p class='a notranslate'>Acme<p>[One]<dl><dt translate=NO>Acme<dd>[Two]</dl>[Three]",
        "<td translate=no>Acme<td>[One]<tr><td>[Two]",
        "<div><span translate=no>Acme</div>[One]",
        "<select><option translate=no>Acme<option>[One]</select>",
        '<p>[One]</p>[<a href="/notranslate/x">Click here</a><style-guide>Hello</style-guide>]',
        '<p class="notranslate-not" data-x=" translate=no">[One]</p><p>[Press <my-key>OK</my-key> now]</p>',
        '<div translate="no">Acme <p translate="yes">[Open the file]</p> Inc.</div><p>[After]</p>',
        '<div translate="no"><p translate="maybe">Acme<p translate>[One]</p><p translate=yes>[Two <code>a</code>]',
        '<p>[<span translate="no">Acme <b translate="yes">tools</b></span>]</p>',
        "<p>[One <svg><title/><style/><text>a</text></svg> two]</p><p>[Three]</p>",
        "<script><!-- <script></script> a --></script>[One]<textarea><p>a</textarea><xmp><p>a</xmp>",
        "<template><p>[One]</p></template><noscript><p>[Two]</p></noscript>",
        "<table>[{% for row in rows %}]<tr><td>[One]</td></tr></table><?php echo 1 ?>\r\n<p\r\nid=a>\r\n[Two]\r\n</p>",
        '<p><img src="p.png" alt="[Printer]"><input name="pw" placeholder="[Password]"></p>',
        "<p title='[One]'>[See <img alt=\"[Two]\"> <a title = '[Three]'>it</a>]",
        "<textarea placeholder='[Four]'>a</textarea><h1 translate=no>Acme</h2>[One]",
        '<input type=submit value="[Send]"><input type=submit name=do value=Send><input value=Bob><img alt="">',
        '<p translate=no title=Acme><img alt=Acme></p><img translate=no alt=Acme><img alt="{% trans "a" %}">',
    ],
)
def test_what_is_translated_follows_the_standard_and_the_markup_stays(expected):
    assert translated(re.sub(r"[\[\]]", "", expected)) == expected


def test_a_kept_element_is_one_word():
    (segment,) = open_document(
        b"See <svg>\n<g> <path/></g>\n</svg> <code>a<br> <b>b</b></code>", "a.htm", "zh"
    ).segments
    assert segment.text == 'See <x n="0"/> <x n="1"/>'


def test_a_translation_cannot_end_its_attribute():
    assert translated("<img alt=a title='b'>", change=lambda _: "\"c' d") == (
        "<img alt=\"&#34;c' d\" title='\"c&#39; d'>"
    )


def test_rubys_base_text_is_one_sentence():
    page = "<p><ruby>删<rp>(</rp><rt>shān</rt><rp>)</rp><rb>除<rt>chú</ruby>文件</p>"
    assert translated(page, "en") == "<p>[删除文件]</p>"


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('<html><head><meta charset="iso-8859-1"></head>', '<html lang="zh"><head><meta charset="utf-8"></head>'),
        ("<html lang=ar dir=rtl><META CHARSET=UTF-8>", '<html lang="zh"><META CHARSET=UTF-8>'),
        (
            "<html><meta content='text/html; charset=gb2312' http-equiv=Content-Type>",
            '<html lang="zh"><meta content="text/html; charset=utf-8" http-equiv=Content-Type>',
        ),
        (
            "<?xml version='1.0' encoding='ISO-8859-1'?>\n<html><head>",
            "<?xml version='1.0' encoding='UTF-8'?>\n<html lang=\"zh\"><head><meta charset=\"utf-8\"/>",
        ),
        ("<!doctype html>\n", '<!doctype html>\n<html lang="zh"><meta charset="utf-8"/>'),
        ("<meta charset=gbk>", '<meta charset="utf-8">'),
        ("<head></head>", '<html lang="zh"><head><meta charset="utf-8"/></head>'),
    ],
)
def test_a_page_declares_its_true_character_set(page, expected):
    assert translated(page + "<p>Monday", change=lambda _: "周一") == expected + "<p>周一"


@pytest.mark.parametrize(("declared", "encoding"), [("gb2312", "gbk"), ("iso-8859-1", "utf-8"), ("utf-16", "utf-16")])
def test_a_page_is_read_in_its_own_encoding(declared, encoding):
    assert translated(f"<meta charset={declared}><p>文件", encoding=encoding).endswith("<p>[文件]")


def test_traditional_mongolian_is_named_as_browsers_know_it():
    assert translated("<html>", "mn").startswith('<html lang="mn-Mong">')


def test_tags_and_attributes_come_through_a_translator():
    translator = scripted(lambda source: source.replace("Cancel", "全部").replace("Network", "网络"))
    document = open_document(b'<p>Cancel <my-key title="Network &amp; USB">Network</my-key></p>', "a.html", "zh")
    results = translator.results([text for _, text in document.segments], "zh", SearchOptions(), Handling(html=True))
    filled = document.filled(results).text.replace(" ", "")
    assert filled == '<p>全部<my-keytitle="网络&amp;USB">网络</my-key></p>'


def test_no_tag_soup_loses_markup_or_has_the_wrong_words_translated():
    names = ["p", "div", "li", "ul", "b", "a", "span", "table", "tr", "td", "h1", "h2", "code", "my-tag", "svg", "pre"]
    tags = [
        *(form.format(name) for name in names for form in ("<{}>", "</{}>", "<{} translate=no>")),
        "<br>",
        "<!---->",
    ]
    rng = random.Random(1)
    for _ in range(2000):
        page = "".join(rng.choice(tags) + rng.choice(["", f"w{number};"]) for number in range(8))
        assert translated(page, change=str) == page
        tree = turbohtml.parse_fragment(page, "template")
        for kept in tree.select("[translate], code, svg, pre"):
            kept.clear()
        changed = translated(page, change=lambda text: text.replace("w", "W"))
        assert set(re.findall(r"W(\d)", changed)) == set(re.findall(r"w(\d)", tree.text)), page


@pytest.mark.parametrize(
    ("page", "cause"), [('\n<script src="a.js"/><p>Open', "line 2: this is XHTML"), ("<p><?php $a->b ?> Open", "PHP")]
)
def test_syntax_that_html_would_misread_is_refused(page, cause):
    with pytest.raises(UserError, match=cause):
        open_document(page.encode(), "a.html", "zh")
