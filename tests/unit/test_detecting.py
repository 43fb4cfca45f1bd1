from types import SimpleNamespace

import pytest

from fairseq_cmpt.server.languages import Languages
from fairseq_cmpt.support.errors import UserError


@pytest.fixture(scope="module")
def languages():
    codes = ("bo", "ug", "mn", "zh", "ja", "en", "de", "bzd", "chr")
    return Languages(SimpleNamespace(sources=codes), ["zh"])


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("<b>USB</b> %(name)s ཡིག་ཆ།", "bo"),
        ("ياخشى", "ug"),
        ("ᠮᠣᠩᠭᠣᠯ", "mn"),
        ("ᏣᎳᎩ", "chr"),
        ("在 LibreOffice 中打开这个文件", "zh"),
        ("このファイルを開きます", "ja"),
        ("The bridge is closed today.", "en"),
        ("Die Brücke ist heute gesperrt.", "de"),
        ("Ye' ë̀nẽ bua'ë, ìs be' shkẽ̀nã", "bzd"),
    ],
)
def test_the_script_decides_and_then_the_words(languages, text, language):
    assert languages.detect(text)[0].language == language


def test_text_without_letters_gets_no_confidence(languages):
    assert languages.detect("12:30") == [("en", 0)]


def test_mn_is_cyrillic_unless_its_text_says_otherwise():
    both = Languages(SimpleNamespace(sources=("en",)), ["mn", "mn_cyrl"])
    assert [both.target(code) for code in ("mn", "mn-Mong", "mn-Cyrl")] == ["mn_cyrl", "mn", "mn_cyrl"]
    assert [both.source("mn", [text]) for text in ("Файл", "ᠮᠣᠩᠭᠣᠯ")] == ["mn_cyrl", "mn"]
    traditional = Languages(SimpleNamespace(sources=("en",)), ["mn"])
    assert (traditional.source("mn", ["ᠮᠣᠩᠭᠣᠯ"]), traditional.target("mn-Mong")) == ("mn", "mn")
    with pytest.raises(UserError, match=r"Mongolian \(Cyrillic\) \(mn\) is not available.*choose from mn-Mong"):
        traditional.target("mn")
