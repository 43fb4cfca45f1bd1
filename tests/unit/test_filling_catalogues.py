import subprocess

import pytest

from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Result
from reading import read


def translated(text, name, to="zh", encoding="utf-8"):
    document = open_document(text.encode(encoding), name, to)
    sources = [segment.text for segment in document.segments]
    return sources, document.filled([Result(f"[{source}]", 0.0) for source in sources]).text


def po(body, language="", charset="UTF-8", more=""):
    return f'msgid ""\nmsgstr "Language: {language}\\nContent-Type: text/plain; charset={charset}\\n{more}"\n\n{body}'


def forms(texts):
    return "".join(f'msgstr[{form}] "{text}"\n' for form, text in enumerate(texts))


ONE, MANY = "One file", "%d files"


@pytest.mark.parametrize(
    ("to", "singular", "sources"),
    [
        ("de", ONE, [ONE, MANY]),
        ("zh", ONE, [MANY]),
        ("ru", ONE, [MANY] * 3),
        ("rus_cyrl", "%d file", ["%d file", MANY, MANY]),
        ("pl", ONE, [ONE, MANY, MANY]),
        ("ar", ONE, [MANY, ONE, MANY, MANY, MANY, MANY]),
    ],
)
def test_each_plural_form_comes_from_the_right_source(to, singular, sources):
    template = po(f'#, c-format\nmsgid "{singular}"\nmsgid_plural "{MANY}"\n{forms(["", ""])}', charset="CHARSET")
    _, text = translated(template, "a.pot", to)
    assert text.endswith(forms(f"[{source}]" for source in sources))
    subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"], input=text.encode(), check=True)


def test_a_catalogues_own_plural_rule_decides(tmp_path):
    rule, message = "Plural-Forms: nplurals=2; plural=n == 1;\\n", f'msgid "{ONE}"\nmsgid_plural "{MANY}"\n'
    _, text = translated(po(message + forms(["", ""]), "de", more=rule), "a.po", "de")
    assert text.endswith(forms([f"[{MANY}]", f"[{ONE}]"]))
    (path := tmp_path / "a.po").write_text(po(message + forms(["%d Dateien", "Eine Datei"]), "de", more=rule))
    assert read(path) == {"train.en-de": [(ONE, "Eine Datei")]}


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(("to", "count"), [("ru", 3), ("ar", 6), ("fr", 2), ("tr", 1), ("ug", 2), ("bo", 1)])
def test_qt_gets_as_many_forms_as_lupdate_makes(to, count, stated):
    places = '<translation type="unfinished"><numerusform/><numerusform/></translation>'
    message = f'<context><message numerus="yes"><source>%n file(s)</source>{places}</message></context>'
    _, text = translated(f'<TS language="{to if stated else ""}">{message}</TS>', "a.ts", to)
    assert text.count("<numerusform>[%n file(s)]") == text.count("<numerusform") == count


@pytest.mark.parametrize(
    ("stated", "word", "right", "wrong"),
    [("mn", "Файл", "mn_cyrl", "mn"), ("mn", "ᠹᠠᠶᠢᠯ", "mn", "mn_cyrl"), ("mn_MN", "ᠹᠠᠶᠢᠯ", "mn", "khk_cyrl")],
)
def test_mongolian_is_in_the_script_of_the_catalogues_text(tmp_path, stated, word, right, wrong):
    text = po(f'msgid "File"\nmsgstr "{word}"\n\nmsgid "Open"\nmsgstr ""\n', stated)
    assert f"Language: {stated}\\n" in translated(text, "a.po", right)[1]
    with pytest.raises(UserError, match=f"into {right}, not {wrong}"):
        translated(text, "a.po", wrong)
    (path := tmp_path / "a.po").write_text(text, encoding="utf-8")
    assert read(path).keys() == {f"train.en-{right}"}


@pytest.mark.parametrize(("stated", "to", "written"), [("mn", "mn_cyrl", "mn"), ("mn", "mn", "mn_Mong")])
def test_plain_mn_is_cyrillic_in_an_empty_catalogue(stated, to, written):
    assert f"Language: {written}\\n" in translated(po('msgid "Open"\nmsgstr ""\n', stated), "a.po", to)[1]


@pytest.mark.parametrize(
    ("written", "charset", "source", "kept"),
    [
        (r"caf\303\251", "UTF-8", "café", r"caf\303\251"),
        (r"\xe4\xb8\xad \101\42\\303", "UTF-8", '中 A"\\303', r"\xe4\xb8\xad \101\42\\303"),
        (r"caf\351", "ISO-8859-1", "café", "café"),
    ],
)
def test_escapes_are_bytes_in_the_files_encoding(written, charset, source, kept):
    sources, text = translated(po(f'msgid "{written}"\nmsgstr ""\n', charset=charset), "a.po")
    assert sources == [source] and f'msgid "{kept}"' in text


START, END = '<sm id="m" translate="no"/>', '<em startRef="m"/>'


@pytest.mark.parametrize(
    ("sources", "shown"),
    [
        ([f"Use {START}Acme Pro{END} now"], ["Use <x1/> now"]),
        ([f'<pc id="1">Use {START}Acme <ph id="2"/> Pro{END}</pc> now'], ["<g1>Use <x2/></g1> now"]),
        ([f'Use <pc id="1">{START}Acme</pc> Pro{END} now'], ["Use <x1/> now"]),
        ([f"Use {START}Acme.", "Pro.", f"Max{END} now", "Go"], ["Use <x1/>", "<x1/>", "<x1/> now", "Go"]),
        ([f'Use <sm id="m" type="term"/>tools{END}'], ["Use <x1/>tools<x2/>"]),
        (['Use <mrk id="m" translate="no">Acme</mrk>'], ["Use <x1/>"]),
    ],
)
def test_protected_text_is_kept_from_the_model(sources, shown):
    unit = "".join(f"<segment><source>{source}</source></segment>" for source in sources)
    start = '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en">'
    seen, text = translated(f'{start}<file id="f">\n<unit id="u">{unit}</unit></file></xliff>', "a.xlf")
    assert seen == list(dict.fromkeys(shown))
    assert all(f"<source>{source}</source><target>[{source}]</target>" in text for source in sources)


def test_locked_segments_are_left_alone():
    text = """<xliff version="1.2" xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff"><file><body>
<trans-unit id="a"><source>One. Two. Three.</source>
<seg-source><mrk mtype="seg" mid="1">One.</mrk>
<mrk mtype="seg" mid="2_x0020_a">Two <mrk mtype="protected">b</mrk></mrk>
<mrk mtype="seg" mid="2_x0020_b">Three.</mrk>
<mrk mtype="protected"><mrk mtype="seg" mid="3">Acme</mrk></mrk></seg-source>
<sdl:seg-defs><sdl:seg id="1" locked="true"/><sdl:seg id="2 a"/><sdl:seg id="2 b" locked="true"/></sdl:seg-defs>
</trans-unit><trans-unit id="b" mq:locked="locked"><source>Four</source></trans-unit></body></file></xliff>"""
    sources, filled = translated(text, "a.sdlxliff")
    assert sources == ["Two <x1/>"]
    assert filled.count(">Acme<") == 2
