"""Near matches of `--memory`: what is carried over, and what is only shown."""

import csv
import random

import pytest
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from fairseq_cmpt.text.results import Result
from fairseq_cmpt.translation.memory import Match, Memory
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.user_pairs import handling_with
from helpers import write
from scripted import kinds, result_of, scripted


@pytest.mark.parametrize(
    ("to", "source", "translation", "text", "wanted"),
    [
        ("zh", "ཡིག་ཆ་ཁ་ཕྱེ།", "打开文件", "ཡིག་ཆ་ཁ་ཕྱེ", "打开文件"),
        ("zh", "ཡིག་ཆ་ཁ་ཕྱེ", "打开文件。", "ཡིག་ཆ་ཁ་ཕྱེ།", "打开文件。"),
        ("zh", "གསར་ཆང་།", "新酒", "གསར་ཆང", "新酒"),
        ("zh", "ھۆججەت ئېچىلدى.", "文件已打开。", "ھۆججەت ئېچىلدى", "文件已打开"),
        ("zh", "ھۆججەت بارمۇ؟", "有文件吗？", "ھۆججەت بارمۇ?", "有文件吗？"),
        ("zh", "ᠨᠡᠷᠡ", "名称", "ᠨᠡᠷᠡ᠄", "名称："),
        ("mn", "名称", "ᠨᠡᠷᠡ", "名称。", "ᠨᠡᠷᠡ᠃"),
        ("ug", "首先", "ئاۋۋال", "首先，", "ئاۋۋال،"),
        ("bo", "已打开。", "ཁ་ཕྱེས་ཟིན།", "已打开", "ཁ་ཕྱེས་ཟིན།"),
        ("zh", "Save as", "另存为", "Save As…", "另存为…"),
        ("en", "好，走吧。", "Well, let's go.", "好, 走吧!", "Well, let's go!"),
        ("de", "open the file %s", "die Datei %s öffnen", "OPEN THE FILE %s", "DIE DATEI %s ÖFFNEN"),
        ("de", "open the file", "die Datei öffnen", "Open the file", "Die Datei öffnen"),
        ("zh", "Page 3 of 12", "共12页，第3页", "Page 12 of 40", "共40页，第12页"),
        ("zh", "ཤོག་ངོས་ ༣ །", "第3页", "ཤོག་ངོས་ ༢༥", "第25页"),
        ("bo", "第3页", "ཤོག་ངོས་ ༣", "第25页", "ཤོག་ངོས་ ༢༥"),
        ("ru", "Copy 5 files", "Копировать 5 файлов", "Copy 11 files", "Копировать 11 файлов"),
        ("zh", "At most 1.5 MB", "最多 1.5 MB", "At most 20.25 MB", "最多 20.25 MB"),
        ("zh", "Move %1 to %2", "向%2移动%1", "Move {file} to {folder}", "向{folder}移动{file}"),
        ("zh", "Delete %s", "删除%s", "Delete %(name)s.", "删除%(name)s。"),
    ],
)
def test_a_sure_difference_is_carried_over(to, source, translation, text, wanted):
    memory = Memory({source: translation}, to)
    assert memory.translation(f" {text}") == f" {wanted}"
    assert not memory.near_matches(text)


@pytest.mark.parametrize(
    ("to", "source", "translation", "text"),
    [
        ("zh", "It is saved.", "已保存。", "It is saved?"),  # a question needs 吗
        ("zh", "Serial no.", "序号", "Serial no"),  # the stop is no sentence's
        ("zh", "Let us eat, Ann", "吃饭吧，安", "Let us eat Ann"),
        ("zh", "Write to US", "写信给美国", "Write to us"),
        ("de", "Files to copy", "Dateien zum Kopieren", "files to copy"),
        ("en", "共 1 个文件", "1 file in all", "共 5 个文件"),
        ("ru", "Copy 5 files", "Копировать 5 файлов", "Copy 2 files"),
        ("en", "这是第2页", "This is the 2nd page", "这是第3页"),
        ("ug", "把值设为5", "قىممەتنى 5كە تەڭشە", "把值设为6"),
        ("mn", "把值设为5", "5\u202fᠳᠤ ᠲᠣᠬᠢᠷᠠᠭᠤᠯ", "把值设为6"),
        ("zh", "Get 20% off now", "立享八折", "Get 30% off now"),
        ("zh", "Timeout is 2 hours", "超时为 2 小时（120 分钟）", "Timeout is 5 hours"),
        ("zh", "Page 2 of 2", "共2页，第2页", "Page 2 of 5"),
        (
            "zh",
            "Move %1 to %2 right now",
            "立即向%2移动%1",
            "Move %s to %d right now",
        ),  # a program fills these in order
        ("zh", "Delete the 5 files", "删除5个文件", "Delete the %d files"),
        ("zh", "See <b>this page</b> now", "请看<b>此页</b>", "See <i>this page</i> now"),
        ("zh", "ཡིག་ཆ་ཁ་ཕྱེ།", "打开文件", "ཡིག་ཆ་ཁ་ཕྱི།"),  # another vowel
    ],
)
def test_any_other_difference_is_only_shown(to, source, translation, text):
    memory = Memory({source: translation}, to)
    assert memory.translation(text) is None
    assert memory.nearest(text)[1:] == (source, translation)


def test_the_most_similar_entry_is_adapted_unless_two_disagree():
    assert Memory({"Open": "打开", "open": "开放"}, "zh").translation("Open:") == "打开："
    assert Memory({"Open.": "打开。", "Open!": "开门！"}, "zh").translation("Open:") is None


def test_a_near_match_stands_beside_the_models_translation(tmp_path):
    translator = scripted({"Delete the files.": "删除文件。", "Cancel": "取消"})
    memory, line = (
        {"Delete the file.": "删除此文件。", "Wrong password.": "口令有误。"},
        "Wrong password! Delete the files.",
    )
    result = result_of(translator, line, memory=memory)
    assert (result.text, kinds(result)) == ("口令有误！删除文件。", ["near_match"])
    assert not result_of(translator, "Cancel", memory=memory).doubts
    with Review(tmp_path / "review.csv") as review:
        review.add(1, line, result)
    (row,) = csv.DictReader((tmp_path / "review.csv").read_text("utf-8-sig").splitlines())
    assert row["reason"] == "is a 94% match of the memory's “Delete the file.”, which is translated “删除此文件。”"


def test_a_review_list_gives_only_the_rows_that_were_corrected(tmp_path):
    with Review(path := tmp_path / "review.csv", share=1) as review:
        for line, (source, machine) in enumerate({"Open": "关闭", "Cancel": "乱码"}.items()):
            review.add(line, source, Result(machine, -1, mean=-1))
    path.write_text(path.read_text("utf-8").replace("关闭", "打开", 1), "utf-8")
    assert handling_with(scripted({}), "zh", memory=path).memory == {"Open": "打开"}


def test_the_pages_corrections_give_the_rows_of_the_target_language(tmp_path):
    rows = ["source_lang,target_lang,source,translation", "en,zh-Hans,Open,打开", "en,de,Close,Schließen"]
    assert handling_with(scripted({}), "zh", memory=write(tmp_path / "mine.csv", rows)).memory == {"Open": "打开"}


def test_the_index_finds_what_comparing_every_entry_finds():
    rng = random.Random(0)
    words = ["".join(rng.choices("ཀཁགངཅཆཇཉཏཐདན", k=3)) for _ in range(300)]
    lines = [rng.choices(words, k=rng.randint(5, 25)) for _ in range(3000)]
    memory = Memory({"་".join(line): str(number) for number, line in enumerate(lines)}, "zh")
    for line in lines[:50]:
        text = "་".join([*line[:2], "ཕབམ", *line[3:]])
        source, similarity, _ = process.extractOne(text, list(memory), scorer=Levenshtein.normalized_similarity)
        assert memory.nearest(text) == Match(round(100 * similarity), source, memory[source])
    assert memory.nearest("་".join(rng.choices(words, k=12))) is None
