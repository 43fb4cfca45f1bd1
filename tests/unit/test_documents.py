import re

import pytest

from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Result
from scripted import scripted


def translated(text, name, to="zh", change="[{}]".format):
    document = open_document(text.encode(), name, to)
    return document.segments, document.filled([Result(change(segment.text), 0.0) for segment in document.segments])


SUBTITLES = """\
7
00:00:01,000 --> 00:00:02,500 X1:10 X2:20
{\\an8}<i>Two lines of
one sentence</i>

8
00:00:03,000 --> 00:00:04,000
- Who?
- C:\\new

9
00:00:05,000 --> 00:00:06,000
我们
走

"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_subtitles_keep_numbers_times_positions_and_speakers(line_end):
    segments, filled = translated("\ufeff" + SUBTITLES.replace("\n", line_end), "FILM.SRT")
    assert segments == [(3, "Two lines of one sentence"), (8, "Who?"), (9, "C:\\new"), (13, "我们走")]
    expected = SUBTITLES.replace("<i>Two lines of\none sentence</i>", "<i>[Two lines of one sentence]</i>")
    expected = re.sub("(?m)^- (.*)", r"- [\1]", expected).replace("我们\n走", "[我们走]")
    assert filled.text == "\ufeff" + expected.replace("\n", line_end)


@pytest.mark.parametrize(
    "lines",
    [
        ('<font color="red and long">A subtitle which is</font> too', "wide for one line of it"),
        ("我们春天在山下种了青稞，", "我姐姐养了两只白色山羊。"),
        ("བོད་ཡིག་" * 4, "བོད་ཡིག་" * 4),
    ],
)
def test_a_wide_subtitle_is_broken_between_words(lines):
    text = (" " if lines[1].isascii() else "").join(lines)
    _, filled = translated(f"1\n00:00:01,000 --> 00:00:02,000\n{text}", "a.srt", change=lambda text: f"{text} ")
    assert tuple(filled.text.split("\n")[2:4]) == lines


def test_html_is_translated_by_block_and_its_markup_stays():
    page = """<!doctype html><html lang=en class='x'><title>Tea &amp; cake</title>
<script>if (a<b) write("<p>no</p>")</script>
<P>
  Press <a href="?a>b" title='t'>the <b>red</b>
  key</a>, <code>rm <i>x</i></code> <img src=a.png></P>
<div translate="no"><div>Brand</div> name</div><td>1 < 2<br>Next <!-- <p> --></td>"""
    segments, filled = translated(page, "a.html", "ug")
    assert segments == [
        (4, "t"),
        (1, "Tea &amp; cake"),
        (4, 'Press <a n="0">the <b>red</b> key</a>, <x n="1"/> <x n="2"/>'),
        (6, "1 < 2"),
        (6, 'Next <x n="3"/>'),
    ]
    assert (
        filled.text
        == """<!doctype html><html lang="ug" dir="rtl" class='x'><meta charset="utf-8"/><title>[Tea &amp; cake]</title>
<script>if (a<b) write("<p>no</p>")</script>
<P>
  [Press <a href="?a>b" title='[t]'>the <b>red</b> key</a>, <code>rm <i>x</i></code> <img src=a.png>]</P>
<div translate="no"><div>Brand</div> name</div><td>[1 < 2]<br>[Next <!-- <p> -->]</td>"""
    )


def test_plain_text_keeps_its_line_ends_and_blank_lines():
    segments, filled = translated("a\r\n\n  \nb", "a.txt")
    assert (segments, filled.text) == ([(1, "a"), (4, "b")], "[a]\r\n\n  \n[b]")


PO = """msgid ""
msgstr "Language: de\\nContent-Type: text/plain; charset=UTF-8\\nPlural-Forms: nplurals=2; plural=n != 1;\\n"

#, fuzzy
msgid "Draft"
msgstr "Entwurf"

msgid "cat"
msgid_plural "cats"
msgstr[0] "Katze"
msgstr[1] ""
"""


def test_a_message_that_asks_for_the_translators_names_is_left_to_them():
    assert translated(PO + '\nmsgid "translator-credits"\nmsgstr ""\n', "a.po", "de")[0] == [(8, "cats")]


def test_only_gaps_are_filled():
    segments, filled = translated(PO, "a.po", "de")
    assert segments == [(8, "cats")]
    assert filled.text == PO.replace('msgid "cat"', '#, fuzzy\nmsgid "cat"').replace('[1] ""', '[1] "[cats]"')


def test_a_catalogue_takes_another_language_only_while_it_has_no_translation():
    with pytest.raises(UserError, match="holds translations into de, not zh"):
        translated(PO, "a.po")
    text = translated(re.sub("Entwurf|Katze", "", PO), "a.po")[1].text
    assert "Language: zh\\n" in text and "nplurals=1" in text and text.endswith('msgstr[0] "[cats]"\n')


def test_a_translation_that_breaks_inline_elements_is_left_out_with_a_doubt():
    unit = '<trans-unit id="1"><source>a <x id="1"/></source></trans-unit>'
    _, filled = translated(f"<xliff><file>{unit}</file></xliff>", "a.xlf", change=lambda _: "lost")
    assert unit in filled.text
    assert [doubt.kind for doubt in filled.results[0].doubts] == ["markup"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"Just some words", "a.srt", "a.srt, line 1: not SubRip"),
        (b"\n" + b"1" * 100_000, "a.srt", "not SubRip"),
        ("ok\n中".encode("gb18030"), "a.html", "a.html, line 2: not valid utf-8"),
        (b"\n" + b"a" * 100_001, "a.txt", "a.txt, line 2: longer than"),
    ],
    ids=range(4),
)
def test_refusals(content, name, message):
    with pytest.raises(UserError, match=message):
        open_document(content, name, "zh")


@pytest.mark.parametrize("line", ["\u202b- {}\u202c", "\u200f-\u200f {}", "\u2067- {}\u2069"])
def test_a_mark_of_direction_does_not_merge_two_speakers(line):
    times = "1\n00:00:01,000 --> 00:00:01,900\n"
    _, filled = translated(f"{times}{line.format('ئېچىڭ')}\n{line.format('ئۆچۈرۈش')}\n", "a.srt")
    assert filled.text == f"{times}- [ئېچىڭ]\n- [ئۆچۈرۈش]\n"


def test_each_line_of_a_right_to_left_cue_is_marked():
    lines = translated(SUBTITLES, "a.srt", "ug", lambda _: "2021-يىلى.")[1].text.split("\n")
    assert lines[2] == "{\\an8}\u202b<i>2021-يىلى.</i>\u202c"
    assert lines[6:8] == ["\u202b- 2021-يىلى.\u202c"] * 2


def test_a_message_stays_empty_if_its_translation_has_a_placeholder_that_the_source_lacks():
    document = open_document(b'msgid "Open %s"\nmsgstr ""\n\nmsgid "Delete"\nmsgstr ""\n', "a.po", "zh")
    translator = scripted({"Open %1": "打开%1 %d", "Delete": "删除"}, transforms=("stand_ins",))
    filled = document.filled(translator.results([segment.text for segment in document.segments], "zh"))
    assert re.findall('msgstr "(.*)"', filled.text)[-2:] == ["", "删除"]
    assert [[doubt.kind for doubt in one.doubts] for one in filled.results] == [["markup", "made_up"], []]
