import pytest

from fairseq_cmpt.metrics.counts import Counts
from fairseq_cmpt.metrics.error_analysis import Bucket, by_length, by_rarity, right_phrases
from fairseq_cmpt.metrics.faults import faults_of


@pytest.mark.parametrize(
    ("language", "source", "hypothesis", "reference", "faults"),
    [
        ("en", None, "of the of the of the", "one of the others", ["loop"]),
        ("en", None, "holy, holy, holy, Lord", "holy, holy, holy, God", []),
        ("zh", None, "文件文件文件", "打开文件", ["loop"]),
        ("zh", None, "有1000000个……", "有1,000,000个……", []),
        ("bo", None, "ཡིག་ཡིག་ཡིག་", "ཡིག་ཆ་", ["loop"]),
        ("bo", None, "ང་ཚོས་བོད་ཡིག་", "ང་ཚོས་བོད་ཡིག་སློབ།", ["cut_off"]),
        ("ug", None, "مەن بۈگۈن", "مەن بۈگۈن باردىم.", ["cut_off"]),
        ("en", None, "He left.", "He left the house before anyone woke.", ["cut_off"]),
        ("zh", "ལོ་༢༠༢༡", "2021年", "2021年", []),
        ("zh", "ᠣᠨ ᠒᠐᠒᠑", "2012年", "2021年", ["numbers"]),
        ("zh", "3 days", "三天", "三天", []),
        ("zh", "3 days", "3天", "三天", []),
        ("zh", "3 days", "几天", "3天", ["numbers"]),
        ("zh", "days", "5天", "几天", ["numbers"]),
        ("en", None, "It weighs 15 kg", "It weighs 1.5 kg", ["numbers"]),
        ("zh", "1.5 kg", "15公斤", "1.5公斤", ["numbers"]),
        ("zh", None, "有2万人", "有20000人", []),
        ("zh", "20,000 people", "有20000人", "有2万人", []),
        ("zh", "3 days", "三天", "3天", []),
        ("en", "三天", "three days", "3 days", []),
        ("zh", "a dozen in 3 days", "三天一打", "3天12个", []),
        ("en", None, "hahaha", "ha ha", []),
        ("en", None, "No, no. No!", "Certainly not!", ["loop"]),
        ("en", "Non, non. Non !", "No, no. No!", "Certainly not!", []),
        ("zh", None, "ཀ", "甲", ["wrong_script"]),
        ("zh", None, " ", "甲", ["empty"]),
    ],
)
def test_faults(language, source, hypothesis, reference, faults):
    assert faults_of(hypothesis, reference, language, source) == faults


@pytest.mark.parametrize(
    ("source_language", "faults"), [("de", ["numbers"]), ("en", []), ("und", []), ("und_mong", [])]
)
def test_the_source_language_tells_what_a_separator_means(source_language, faults):
    assert faults_of("1250公斤", "1.25公斤", "zh", "1,250 kg", [source_language]) == faults


def test_breakdowns():
    references, output = [["a", "rare", "new"], ["a"] * 5], [["a", "rare", "rare"], ["a"] * 5]
    assert by_rarity(references, [["a"] * 10, ["rare"]], [output]) == [
        Bucket("0", 1, [0]),
        Bucket("1–2", 1, [pytest.approx(200 / 3)]),
        Bucket("10–99", 6, [100]),
    ]
    assert by_length(references, [Counts.of_mean([7, 9])]) == [Bucket("0–4", 1, [7]), Bucket("5–9", 1, [9])]
    right = right_phrases(references, [output, references])
    assert (right["a", "rare"], right["rare", "new"], right["rare", "rare"]) == (2, 1, 0)
