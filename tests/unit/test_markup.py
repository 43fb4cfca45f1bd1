"""What is no text comes through: LaTeX, reStructuredText, folio marks, list numbers and quotation marks."""

import re
from pathlib import Path

import polib
import pytest

from fairseq_cmpt.text.spans import find_spans
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS
from scripted import kinds, result_of, scripted

INPUTS = Path(__file__).parents[1] / "inputs/documents"


def lines_in(name):
    return (INPUTS / name).read_text(encoding="utf-8").splitlines()


def translated(lines, to="zh"):
    """By a model that writes one word for each run of words, and keeps only stand-ins."""
    word = {"zh": "文", "en": "word"}[to]
    translator = scripted(
        lambda text: "".join(one if one[0] == "%" else word for one in re.findall(r"%\d|[^%]+", text)),
        transforms=USUAL_TRANSFORMS,
    )
    return [result_of(translator, line, to).text for line in lines]


def test_restructured_text_comes_through_with_the_spaces_that_it_needs():
    sources = [entry.msgid for entry in polib.pofile(str(INPUTS / "sphinx.pot"))]
    assert translated(sources) == ["文 :command:`backup` 文", "文 ``cache`` 文::", "`文 <https://example.org/guide>`_"]
    answers = {"Open the guide now": "打开指南吧", "guide": "指南", "Open the now": "打开吧"}
    assert result_of(scripted(answers), "Open the `guide <a.html>`_ now").text == "打开 `指南 <a.html>`_ 吧"


def test_latex_comes_through():
    formulas = [r"文$\alpha = \sin \theta$文", r"文\(\frac{a}{b}\)文", r"$$ area = \pi r^2 $$"]
    assert translated(lines_in("formulas.en")) == formulas
    lines = [r"See \ref{fig:a} and \cite[p. 2]{lin}", r"\section{Open the file}", r"Use \LaTeX or \[ x \]"]
    assert translated(lines) == [r"文\ref{fig:a}文\cite[p. 2]{lin}", r"\section{文}", r"文\LaTeX文\[ x \]"]


@pytest.mark.parametrize("text", ["From $5.50 to $20 a day", "Pay US$30 or 40$ now", "It is $10,or$20"])
def test_prices_are_no_formula(text):
    assert not list(find_spans(text))


def test_folio_marks_come_through_and_the_model_does_not_read_those_at_an_edge():
    lines = lines_in("folios.bo")
    assert [text[:6] for text in translated(lines)] == [line[:6] for line in lines]
    assert translated(["[F.12.b] ཡིག་ཆ", "ཡིག་ཆ་[3a]བསུབ་པ"]) == ["[F.12.b] 文", "文[3a]文"]
    assert result_of(scripted({"ཡིག་ཆ": "文件"}), "[1b.4]ཡིག་ཆ").text == "[1b.4]文件"


def test_weblates_placeholders_and_a_speaker_come_through():
    assert translated(lines_in("spans.en")) == ["[X0X]文", "[X0X]文[X6X]", "<v Bob>文"]


def test_each_line_keeps_its_list_number():
    assert translated(lines_in("numbered.zh"), "en") == ["一、word", "（三）word", "② word"]
    assert translated(["十二、文件", "(一)文件", "3、文件", "（1）文件", "三、四个文件"], "en") == [
        "十二、word",
        "(一)word",
        "3、word",
        "（1）word",
        "word",
    ]
    assert translated(["༼༢༽ ཡིག་ཆ", "ཀ༽ཡིག་ཆ"]) == ["༼༢༽ 文", "ཀ༽文"]


def test_a_quoted_line_is_opened_and_closed_or_listed():
    assert translated(lines_in("quotes.en")) == ['"文。文"', "“文。文”"]
    for answer, doubts in {"他说“打开": ["quote"], "他说“打开”": [], "他说打开": []}.items():
        result = result_of(scripted(lambda _, answer=answer: answer), 'He said "Open"')
        assert (result.text, kinds(result)) == (answer, doubts)


@pytest.mark.parametrize(
    ("line", "right"), list(zip(lines_in("magnitudes.zh"), ["30,000", "50,000", "800 million"], strict=True))
)
def test_a_dropped_power_of_ten_loses_or_is_listed(line, right):
    wrong = f"{right[0]} files"
    assert result_of(scripted(lambda _: [wrong, f"{right} files"]), line, "en").text == f"{right} files"
    assert kinds(result_of(scripted(lambda _: wrong), line, "en")) == ["number"]
