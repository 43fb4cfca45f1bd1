"""The right result for each page, subtitle and catalogue in inputs/documents. Other files test their kinds."""

import re
import subprocess

import pytest

from documents import DOCUMENTS, answered, translated
from fairseq_cmpt.support.errors import UserError


def sample(name, *arguments, **options):
    return translated((DOCUMENTS / name).read_text(), name, *arguments, **options)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("attributes.html", ["Printer", "Password"]),
        ("omit.html", ["March 14, 2021", "Monday"]),
        ("skipped.html", ["One", "Click here", "Hello", "Open the file", "After"]),
    ],
)
def test_only_these_words_of_a_page_are_translated(name, words):
    assert sample(name)[1] == re.sub("|".join(words), lambda one: one[0].upper(), (DOCUMENTS / name).read_text())


def test_ruby():
    assert sample("ruby.html", to="en")[0] == ["删除文件"] * 2


def test_the_declared_character_set_is_true():
    assert '<meta charset="utf-8"></head><body><p>三月</p>' in sample("latin.html", lambda _: "三月")[1]


def test_marks_of_direction():
    assert "\n- [ھۆججەتنى ئېچىڭ]\n- [ھۆججەتنى ئۆچۈرۈش]\n" in sample("marked_speakers.srt", "[{}]".format)[1]
    text = answered((DOCUMENTS / "into_uyghur.srt").read_text(), "a.srt", "2021-يىلى.", to="ug").text
    assert "900\n\u202b2021-يىلى.\u202c\n" in text


@pytest.mark.parametrize(("to", "forms"), [("ru", "mmm"), ("ar", "mommmm")])
def test_plural_forms(to, forms):
    _, text = sample("plural.pot", "[{}]".format, to)
    assert re.findall(r'msgstr\[\d\] "(.*)"', text) == [{"o": "[One file]", "m": "[%d files]"}[one] for one in forms]
    subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"], input=text.encode(), check=True)


def test_a_cyrillic_catalogue():
    assert sample("cyrillic.po", to="mn_cyrl")[0] == ["café"]
    with pytest.raises(UserError, match="into mn_cyrl, not mn"):
        sample("cyrillic.po", to="mn")


def test_protected_text():
    sources, text = sample("protected.xlf")
    assert sources == ["Use <x1/> now"] and 'USE <sm id="m" translate="no"/>Acme Pro<em startRef="m"/> NOW' in text
