"""Tables and file names that are easily misread: each gives its right text, or a message whose advice works."""

import re
import shutil

import pytest

from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.user_pairs import handling_with
from helpers import INPUTS, lines_of, write
from reading import ANIMALS, EN, STORY, TABBED, ZH, read
from scripted import scripted

TABLES = INPUTS / "tables"


def glossary(path, source=None, **options):
    return handling_with(scripted({}), "zh", source, glossary=path, **options).glossary


def test_an_unquoted_comma_beside_notes_is_refused_with_its_line():
    with pytest.raises(UserError, match="line 3: the ',' after 'If it rains'"):
        read(TABLES / "notes.en-zh.csv")
    with pytest.raises(UserError, match="line 2: the ',' after 'March'"):
        glossary(TABLES / "terms.csv")


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "row",
    [
        "下雨就不去。,If it rains, we stay.",
        "下雨就不去。,If it rains,we stay.",
        "下雨就不去。,If it rains, we stay.,",
        '"下雨，不去",If it rains, we stay',
        '他说走,He said, "Go"',
        "一千元,It costs 1,000 yuan",
        "下雨, 就不去。,We stay if it rains.",
    ],
)
def test_a_separator_inside_a_sentence_never_cuts_it(tmp_path, row, separator):
    lines = ["zh,en,notes", "门开着。,The door is open.,checked", row, "火车晚点了。,The train is late."]
    with pytest.raises(UserError, match=r"line 3: the '.' after"):
        read(write(tmp_path / "train.en-zh.csv", [line.replace(",", separator) for line in lines]))


@pytest.mark.parametrize(
    "rows",
    [
        ['三月,"March, the third month"', "四月,April,checked"],
        ['三月, "March, the third month", new', "四月, April, checked"],
        ['三月,"March, the third month",', "四月,April, checked"],
    ],
)
def test_quoted_commas_and_spaced_columns_are_read(tmp_path, rows):
    path = write(tmp_path / "terms.csv", ["zh,en,notes", *rows])
    assert glossary(path) == {"March, the third month": "三月", "April": "四月"}


def test_a_long_header_is_a_question_whose_answer_gives_four_pairs():
    with pytest.raises(UserError, match="line 1: this row may be a header") as refusal:
        read(TABLES / "long_header.en-zh.csv")
    columns = re.search("--columns '(.*)'", str(refusal.value))[1].split(",")
    pairs = read(TABLES / "long_header.en-zh.csv", columns=columns)["train.en-zh"]
    assert (len(pairs), pairs[0]) == (4, ("The door is open.", "门开着。"))


@pytest.mark.parametrize(
    "lines",
    [
        ["What the elder said to us\t志愿者们后来记下来的那些话", *TABBED],
        ["Term as the book prints it\t志愿者翻译并审校过的说法", "water\t水", "fire\t火", "road\t路"],
        ["The sentence as it was printed\t志愿者翻译并审校过的说法", *TABBED, "A road to the hills\t山路"],
    ],
)
def test_a_wordy_header_never_becomes_a_pair(tmp_path, lines):
    with pytest.raises(UserError, match="line 1: this row may be a header"):
        read(write(tmp_path / "train.en-zh.tsv", lines))


@pytest.mark.parametrize("source", [None, "en"])
def test_terms_above_one_that_looks_like_a_header_are_not_lost(tmp_path, source):
    with pytest.raises(UserError, match=r"line 3: this row may be a header.*a header of en and zh"):
        glossary(TABLES / "rows_lost.tsv", source)
    lines = lines_of("tables/rows_lost.tsv")
    terms = dict(line.split("\t") for line in lines)
    assert glossary(write(tmp_path / "terms.tsv", ["en\tzh", *lines]), source) == terms
    assert dict(read(TABLES / "rows_lost.tsv", pair="en-zh", columns=("1", "2"))["train.en-zh"]) == terms


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("en-de", ["Cancel\tAbbrechen", "English\tDeutsch", "Quit\tBeenden"]),
        ("en-zh", ["Cancel\t取消", "Input\t翻译", "Quit\t退出"]),
        ("en-zh", ["cancel\t取消", "close\t关闭", "en\tzh", "quit\t退出"]),
    ],
)
def test_pairs_above_a_header_are_no_title(tmp_path, name, lines):
    with pytest.raises(UserError, match="may be a header or a pair"):
        read(write(tmp_path / f"train.{name}.tsv", lines))


def test_a_title_in_two_languages_is_no_pair(tmp_path):
    assert read(write(tmp_path / "train.tsv", ["Our story\t故事", "en\tzh", *TABBED])) == {"train.en-zh": STORY}


def test_the_advised_encoding_reads_the_glossary_and_the_input(tmp_path):
    def advice(refusal):
        return re.findall(r"--encoding (\S+=\S+)", str(refusal.value))[0]

    text = write(tmp_path / "input.ug", ["ياخشىمۇسىز"])
    with pytest.raises(UserError, match="line 2: not valid utf-8") as undecodable:
        glossary(TABLES / "terms_gbk.csv")
    with pytest.raises(UserError, match=r"input\.ug is UTF-8") as garbled:
        list(read_lines(text, "gb18030"))
    for encoding in map(advice, (undecodable, garbled)):
        assert glossary(TABLES / "terms_gbk.csv", encoding=encoding) == {"OK": "确定"}
        assert list(read_lines(text, encoding)) == ["ياخشىمۇسىز"]


@pytest.mark.parametrize("encoding", ["gbk", "big5", "latin-1", "utf-16-le", "zh=gb18030"])
def test_utf8_is_never_read_as_something_else(tmp_path, encoding):
    with pytest.raises(UserError, match="is UTF-8"):
        list(read_lines(write(tmp_path / "text.zh", ["plain"] * 20_000 + ["你好吗"]), encoding))
    with pytest.raises(UserError, match="is UTF-8"):
        open_document("<p>你好吗</p>".encode(), "page.html", "en", FileOptions(encoding.removeprefix("zh=")))


@pytest.mark.parametrize(("folder", "name"), [("verse_ranges", "train.en-de"), ("verse_names", "train.de-en")])
def test_ebible_gives_one_pair_with_its_ranges_joined(folder, name):
    ((found, rows),) = read(TABLES / folder).items()
    german = [line for line in lines_of("tables/verse_ranges/train.en-de.de") if line != "<range>"]
    sides = dict(zip(name[-5:].split("-"), zip(*rows, strict=True), strict=True))
    assert (found, list(sides["de"])) == (name, german)
    assert sides["en"][2] == "The farmer sees a horse. The farmer sees the mountain behind the town."


def test_ranges_on_both_sides_and_missing_verses(tmp_path):
    write(tmp_path / "eng-eng-kjv2006.txt", ["One.", "Two. Three.", "<range>", "Four.", "", "Six."])
    write(tmp_path / "cmn-cmnfeb.txt", ["一。二。", "<range>", "三。", "四。五。", "<range>", "六。"])
    write(tmp_path / "vref.txt", [f"GEN 1:{verse}" for verse in range(1, 7)])
    assert read(tmp_path) == {"train.zh-en": [("一。二。三。", "One. Two. Three."), ("四。五。", ""), ("六。", "Six.")]}
    assert read(tmp_path / "cmn-cmnfeb.txt")["train.zh"] == [("一。二。",), ("三。",), ("四。五。",), ("六。",)]
    (tmp_path / "cmn-cmnfeb.txt").rename(tmp_path / "aai-aai.txt")
    assert read(tmp_path).keys() == {"train.aai-en"}


@pytest.mark.parametrize("name", ["corpus_mt", "data_hr", "it_terms", "the_war", "notes_my", "story_mt", "zh_mt"])
def test_a_word_of_a_name_is_not_taken_for_a_language(tmp_path, name, caplog):
    for file, lines in {"story_en": EN, "story_zh": ZH, name: EN}.items():
        write(tmp_path / f"{file}.txt", lines)
    assert read(tmp_path) == {"train.en-zh": STORY}
    assert f"{name}.txt" in caplog.text


def test_a_code_in_a_name_counts_where_something_bears_it_out(tmp_path):
    table = write(tmp_path / "corpus_mt.txt", ["en,zh", *map(",".join, STORY)])
    assert read(table) == {"train.en-zh": STORY}
    assert read(write(tmp_path / "news_zh.txt", ZH)).keys() == {"train.zh"}
    sides = write(tmp_path / "a_en.txt", EN), write(tmp_path / "a_mt.txt", EN)
    assert read(*sides, pair="en-mt").keys() == {"train.en-mt"}
    pairs = write(tmp_path / "all.tsv", ["en\tde", *map("\t".join, ANIMALS)])
    assert read(pairs, write(tmp_path / "news_de.txt", ["Guten Tag."])).keys() == {"train.en-de", "train.de"}


def test_a_subfolder_that_is_not_read_is_named(tmp_path, caplog):
    write(tmp_path / "batch 2/more.en-zh.tsv", TABBED)
    with pytest.raises(UserError, match="name the subfolders to read, of batch 2"):
        read(tmp_path)
    shutil.copy(tmp_path / "batch 2/more.en-zh.tsv", tmp_path / "train.en-zh.tsv")
    assert read(tmp_path, tmp_path / "batch 2") == {"train.en-zh": STORY * 2}
    assert not caplog.text
    assert read(tmp_path) == {"train.en-zh": STORY}
    assert "batch 2 is a subfolder" in caplog.text
