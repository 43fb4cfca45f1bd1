import json
import random
import re
from io import StringIO
from xml.etree import ElementTree

import pytest
import yaml
from ruamel.yaml import YAML

from documents import DOCUMENTS, answered, scrambled, through, translated
from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.support.errors import UserError
from scripted import babbling, scripted


@pytest.mark.parametrize("name", ["strings.json", "strings.yml"])
def test_only_string_values_change(name):
    text = (DOCUMENTS / name).read_text()
    expected = re.sub("Open the file|Close the window|Network settings", lambda words: words[0].upper(), text)
    assert translated(text, name)[1] == expected


# Each is a translation into capitals. In small letters it is its own source.
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "a.json",
            '\ufeff{"a\\":" :\t"ONE \\"2\\"\\n",\r\n "b": [1.0e2, null, "TWO", "", {"c": "\\ud800"}], "b": "\\u0031"}',
        ),
        ("a.yml", "# c\nen:  # c\n  é: &x ONE  # c\n  b: *x\n  c: [TWO, 'IT''S', \"A\\tB\"]\n  d: {e: !!str SIX}\n"),
        ("a.yml", "🎉:\tONE\t\n文: TWO\t# c\n"),
        ("a.yml", "a: yes\nb: 1.5\nc: 2021-03-14\nd: !ref name\ne:\n? [f]\n: ~\n---\n- ONE\n- g: ! 'TWO'\n"),
        ("a.yaml", "a: |+  # c\r\n    ONE\r\n\r\n     TWO\r\n\r\nb: >-\r\n  SIX\r\n\r\n  TEN\r\n# c\r\n"),
        (
            "a.yml",
            "c: |2\r\n    ONE\r\n  TWO",
        ),
    ],
)
def test_layout_comments_and_other_values_stay(name, expected):
    assert translated(expected.lower(), name)[1] == expected


@pytest.mark.parametrize("word", ["no", "n", "1e3", "a: b", "a #b", "%s files", "{n}", "a,b]", "null", "- a", "a\x85b"])
def test_a_translation_that_yaml_would_misread_is_quoted(word):
    text = answered("a: one\nb: [two]\nc: 'six'\n", "a.yml", word, word, word).text
    assert yaml.safe_load(text) == YAML(typ="safe", pure=True).load(text) == {"a": word, "b": [word], "c": word}


def test_a_message_with_a_made_up_placeholder_is_left_out_and_listed():
    translator = scripted({"Open %1": "打开%1 %d", "Delete": "删除"}, transforms=("stand_ins",))
    filled = through(translator, '["Open %s", "Delete"]', "a.json")
    assert filled.text == '["Open %s", "删除"]' and "markup" in [doubt.kind for doubt in filled.results[0].doubts]


def resources(body):
    return f'<?xml version="1.0" encoding="utf-8"?>\n<resources xmlns:xliff="urn:x">\n{body}\n</resources>\n'


ANDROID = """\
<!-- <string name="old">old</string> --><string name="e"/><string name='a>b'>ONE</string>
<string name="app" translatable="false">acme</string><string name="r">@string/a</string><color name="c">red</color>
<string-array name="a"><item>TWO</item><!-- <item>c</item> --><item>?attr/b</item></string-array>
<string-array name="k" translatable='false'><item>key</item></string-array><style name="s"><item>wide</item></style>
<plurals name="p">
  <item quantity="one"><xliff:g id="n" example="1">%d x</xliff:g> FILE</item>
  <item quantity="other">
    <b>IT\\'S</b> \\"A\\" &amp; &lt;3\\n\\\\
  </item>
</plurals>
<string name="q">" SIX <xliff:g id="m">%s</xliff:g> "</string><string name="h"><![CDATA[TEN & \\'2\\']]></string>"""


def test_androids_strings_arrays_and_plurals():
    sources, text = translated(resources(ANDROID.lower().replace("cdata", "CDATA")), "strings.xml")
    assert text == resources(ANDROID)
    plain = [re.sub(r"(?<=[gx])\d", "", source) for source in sources]
    assert plain == ["one", "two", "<x/> file", '<g>it\'s</g> "a" & <3\n\\', " six <x/> ", "ten & '2'"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a\n   b", "a b"),
        ('a "  b\'" c', "a   b' c"),
        (r"\u00e9\ud83c\udf89\t\@", "é🎉\t@"),
        ("&lt;b>a&#8230;<![CDATA[</string>]]>", "<b>a…</string>"),
    ],
)
def test_androids_escapes_are_read(written, meant):
    assert translated(resources(f'<string name="a">{written}</string>'), "a.xml")[0] == [meant]


def test_androids_escapes_are_written_and_its_locale_is_set():
    text = '<resources xmlns:tools="t" tools:locale="en"><string name="a">a</string></resources>'
    expected = text.replace('"en"', '"ug"').replace(">a<", r">\@a\'s \u0020&lt;b\u0020<")
    assert answered(text, "a.xml", "@a's  <b ", to="ug").text == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{\n"a": "b",\n}', r"a.json, line \d: not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.yml", "a: b\nc: d: e", "a.yml, line 2: not valid YAML"),
        ("a.yml", "- " * 100_000, "nested too deeply"),
        ("a.xml", "<resources>\n<string>a & b</string></resources>", "a.xml, line 2: not well-formed"),
        ("a.xml", "<layout/>", "unless it is Android's strings"),
    ],
    ids=range(6),
)
def test_refusals(name, text, message):
    with pytest.raises(UserError, match=message):
        open_document(text.encode(), name, "zh")


def random_value(rng, depth=3):
    if not depth or rng.random() < 0.3:
        return rng.choice(["open", "the file's", "Delete\nthe file\n", "open " * 30 + "%s", 1, None, True])
    values = [random_value(rng, depth - 1) for _ in range(3)]
    return rng.choice([values, dict(zip("abc", values, strict=True))])


def random_file(rng, name):
    if name == "a.json":
        return json.dumps(random_value(rng), indent=rng.choice([None, 2]))
    if name == "a.yml":
        styles = {"default_style": rng.choice([None, None, *"'\"|>"]), "default_flow_style": rng.random() < 0.3}
        return yaml.dump({"en": random_value(rng)}, **styles)
    return resources("\n".join(rng.sample(ANDROID.split("\n", 4), k=3)))


def structure(text, name):
    """The keys in order and the types of their values, as another parser finds them."""

    def shape(value):
        if isinstance(value, dict | list):
            return [(key, shape(one)) for key, one in (value.items() if isinstance(value, dict) else enumerate(value))]
        return str if isinstance(value, str) else value

    if name != "a.xml":
        return shape(json.loads(text) if name == "a.json" else YAML(typ="safe", pure=True).load(StringIO(text)))
    root = ElementTree.fromstring(text)
    for string in (*root.iter("string"), *root.iter("item")):  # Android refuses a bare quote or a broken escape
        assert re.fullmatch(
            r"""(?s)(?:\\u[0-9a-f]{4}|\\[^u]|[^\\'"])*""",
            re.sub('^"|(?<!\\\\)"$|(?<=\\\\\\\\)"$', "", "".join(string.itertext())),
        )
    return [(element.tag, element.attrib) for element in root.iter()]


@pytest.mark.parametrize("name", ["a.json", "a.yml", "a.xml"])
def test_a_copy_is_equal_and_any_translation_keeps_the_structure(name):
    rng, copying, junk = random.Random(1), scripted(str, targets=("en",)), babbling()
    for seed in range(100):
        text = random_file(rng, name)
        filled = scrambled(text, name, seed)
        assert structure(filled.text, name) == structure(text, name), filled.text
        if seed < 10:
            assert through(copying, text, name, "en").text == text
            assert structure(through(junk, text, name).text, name) == structure(text, name)
