import gzip

import pytest

from fairseq_cmpt.formats import endings as formats
from fairseq_cmpt.formats.documents import BrokenMarkup
from fairseq_cmpt.formats.endings import CATALOGUES, read_catalogue
from fairseq_cmpt.support.errors import UserError

PO = r"""# A header comment
msgid ""
msgstr ""
"Language: zh_CN\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=1; plural=0;\n"

#. For translators
#: a.c:1   b.c:2
msgctxt "menu"
msgid "Op"
"en"
msgstr   "打开"

#, fuzzy
#| msgid "Shut"
msgid "Close"
msgstr "关"

#: a.c:9
#, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] ""

#| msgid "Was"
msgid "\aTwo\nlines \\a"
msgstr ""

#~| msgid "Older"
#~ msgid "Old"
#~ msgstr "旧"

msgid "LastLS"
msgstr ""
# A comment at the end
""".replace("LS", "\u2028one")

TS = """<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE TS>
<TS version="2.1" language="zh_CN" sourcelanguage="en">
<context>
    <name>Main</name>
    <message>
        <source>Don&apos;t</source>
        <translation>不要</translation>
    </message>
    <message>
        <source>Ring<byte value="x7"/></source>
        <comment>it&apos;s a verb</comment>
        <translation type="unfinished"></translation>
    </message>
    <message numerus="yes">
        <source>%n file(s)</source>
        <translation type="unfinished">
            <numerusform></numerusform>
        </translation>
    </message>
    <message>
        <source>Draft</source>
        <translation type="unfinished">草</translation>
    </message>
    <message>
        <source>Gone</source>
        <translation type="vanished">无</translation>
    </message>
</context>
</TS>
"""

XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en" target-language="zh-CN"><body>
<trans-unit id="a"><source>A <x id="1"/> b <ph id="2">%s</ph></source><target><ph id="2">%s</ph>乙<x id="1"/></target>
</trans-unit>
<trans-unit id="b"><source>Press <g id="1">&lt;OK&gt; <x id="2"/></g></source><note>n</note></trans-unit>
<trans-unit id="c"><source>Copy</source><target state="new">Copy</target></trans-unit>
<group translate="no"><trans-unit id="d"><source>Brand</source></trans-unit></group>
<trans-unit id="e"><source>One. Two.</source>
<seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source></trans-unit>
</body></file></xliff>"""

XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"><file id="f"><unit id="u">
<segment state="final"><source>Yes</source><target>是</target></segment>
<ignorable><source> </source></ignorable>
<segment><source><pc id="1">Go</pc> <ph id="2"/></source></segment>
</unit></file></xliff>"""


def opened(text, ending, encoding="utf-8"):
    return CATALOGUES[ending](text.encode(encoding), "x" + ending)


def listed(catalogue):
    return [(entry.source, entry.targets, entry.finished) for entry in catalogue.entries]


def filled(text, ending, target="zh"):
    catalogue = opened(text, ending)
    catalogue.set_target_language(catalogue.target_language or target)
    for entry in catalogue.entries:
        if not any(entry.targets):
            catalogue.fill(entry, ["译" + source for source in catalogue.form_sources(entry)])
    return catalogue.text()


def test_po_entries():
    catalogue = opened("\ufeff" + PO.replace("\n", "\r\n"), ".po")
    assert (catalogue.source_language, catalogue.target_language) == (None, "zh_CN")
    assert listed(catalogue) == [
        ("Open", ("打开",), True),
        ("Close", ("关",), False),
        ("One file", ("",), False),
        ("\aTwo\nlines \\a", ("",), False),
        ("Last\u2028one", ("",), False),
    ]
    first, _, counted, *_ = catalogue.entries
    assert (first.line, first.context, counted.plural) == (11, "menu", "%d files")
    assert listed(opened(PO.replace("UTF-8", "GB18030"), ".po", "gb18030")) == listed(catalogue)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_filling_a_po_file_changes_no_other_byte(line_end):
    expected = (
        PO.replace("#, c-format", "#, fuzzy, c-format")
        .replace('msgstr[0] ""', 'msgstr[0] "译%d files"')
        .replace('#| msgid "Was"', '#, fuzzy\n#| msgid "Was"')
        .replace('a"\nmsgstr ""', 'a"\nmsgstr ""\n"译\aTwo\\n"\n"lines \\\\a"')
        .replace('msgid "Last\u2028one"\nmsgstr ""', '#, fuzzy\nmsgid "Last\u2028one"\nmsgstr "译Last\u2028one"')
    )
    assert filled(PO.replace("\n", line_end), ".po") == expected.replace("\n", line_end)


@pytest.mark.parametrize("header", ["", 'msgid ""\nmsgstr "Content-Type: text/plain; charset=CHARSET\\n"\n\n'])
def test_a_template_gets_its_language_charset_and_plural_forms(header):
    text = filled(header + 'msgid "cat"\nmsgid_plural "cats"\nmsgstr[0] ""\nmsgstr[1] ""\n', ".pot", "ru")
    assert "charset=UTF-8" in text and "nplurals=3" in text
    catalogue = opened(text, ".po")
    assert catalogue.target_language == "ru"
    assert listed(catalogue) == [("cat", ("译cat", "译cats", "译cats"), False)]


def test_qt_entries_are_read_and_filled():
    catalogue = opened(TS, ".ts")
    assert (catalogue.source_language, catalogue.target_language, catalogue.entries[0].context) == (
        "en",
        "zh_CN",
        "Main",
    )
    assert listed(catalogue) == [
        ("Don't", ("不要",), True),
        ("Ring\a", ("",), False),
        ("%n file(s)", ("",), False),
        ("Draft", ("草",), False),
    ]
    expected = TS.replace('"></translation>', '">译Ring<byte value="x7"/></translation>')
    assert filled(TS, ".ts") == expected.replace("<numerusform>", "<numerusform>译%n file(s)")
    assert filled(TS.replace(' language="zh_CN"', ""), ".ts", "ru").count("<numerusform>译") == 3


def test_xliff_keeps_inline_elements_and_segments():
    assert listed(opened(XLIFF_1, ".xlf")) == [
        ("A <x1/> b <x2/>", ("<x2/>乙<x1/>",), True),
        ("Press <g1><OK> <x2/></g1>", ("",), False),
        ("Copy", ("",), False),
        ("One.", ("",), False),
        ("Two.", ("",), False),
    ]
    text, target = filled(XLIFF_1, ".xlf"), '<target state="needs-review-translation">'
    assert f'</source>{target}译Press <g id="1">&lt;OK&gt; <x id="2"/></g></target><note>' in text
    assert f"<source>Copy</source>{target}译Copy</target>" in text and "译Brand" not in text
    assert f'{target}<mrk mtype="seg" mid="1">译One.</mrk> <mrk mtype="seg" mid="2">译Two.</mrk></target>' in text
    assert [entry.finished for entry in opened(text, ".xlf").entries] == [True, False, False, False, False]


def test_xliff_2():
    text = filled(XLIFF_2, ".xliff", "zh_Hans")
    assert 'trgLang="zh-Hans"' in text and '<target>译<pc id="1">Go</pc> <ph id="2"/></target>' in text
    assert listed(opened(text, ".xlf")) == [
        ("Yes", ("是",), True),
        ("<g1>Go</g1> <x2/>", ("译<g1>Go</g1> <x2/>",), False),
    ]


@pytest.mark.parametrize("translation", ["<g1></g1>", "<g1><x2/><x2/></g1>", "</g1><x2/><g1>"])
def test_broken_inline_elements_are_never_written(translation):
    catalogue = opened(XLIFF_1, ".xlf")
    before = catalogue.text()
    with pytest.raises(BrokenMarkup):
        catalogue.fill(catalogue.entries[1], [translation])
    assert catalogue.text() == before


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("text", "ending", "message"),
    [
        ('msgid "a"\nmsgstr "b"\nnonsense\n', ".po", "x.po, line 3: not valid PO"),
        ('msgid "a"\nmsgstr "cut sho', ".po", "x.po, line 2: not valid PO"),
        ("let x = 1;", ".ts", "x.ts, line 1: not well-formed Qt's TS"),
        ("<tmx/>", ".xlf", "x.xlf is not XLIFF"),
        ('<xliff><file target-language="zh"/><file target-language="bo"/></xliff>', ".xlf", "zh and bo"),
        (f'<!DOCTYPE TS [<!ENTITY e0 "ha">{LAUGHS}]><TS>&e9;</TS>', ".ts", "not well-formed"),
    ],
)
def test_refusals(text, ending, message):
    with pytest.raises(UserError, match=message):
        opened(text, ending)


def test_no_other_file_is_read(tmp_path):
    (other := tmp_path / "other.txt").write_text("private")
    with pytest.raises(UserError, match="not well-formed"):
        opened(f'<!DOCTYPE TS [<!ENTITY e SYSTEM "{other.as_uri()}">]><TS>&e;</TS>', ".ts")


def test_a_gzipped_file_is_read_up_to_the_limit(tmp_path, monkeypatch):
    (path := tmp_path / "X.PO.gz").write_bytes(gzip.compress(PO.encode()))
    assert len(read_catalogue(path).entries) == 5
    monkeypatch.setattr(formats, "MAX_BYTES", 100)
    with pytest.raises(UserError, match="holds over"):
        read_catalogue(path)
