"""The user's glossary and memory, and the list of lines to check."""

import csv

import pytest

import fairseq_cmpt
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.glossary import Glossary
from fairseq_cmpt.translation.user_pairs import handling_with
from helpers import STORED, run, write
from scripted import babbling, result_of, scripted

MODEL = STORED / "format1/model"
TBX_2008 = """<martif type="TBX"><text><body><termEntry>
<langSet xml:lang="en-US"><tig><term>file</term></tig><ntig><termGrp><term>document</term></termGrp></ntig></langSet>
<langSet xml:lang="zh-CN">
<tig><term>文档</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
<tig><term>文本</term></tig>
<tig><term>档案</term><termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></tig>
</langSet></termEntry></body></text></martif>"""
TBX_2019 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2"><text><body><conceptEntry>
<langSec xml:lang="zh"><termSec><term>档案</term></termSec></langSec>
<langSec xml:lang="en"><termSec><term>file</term></termSec><termSec><term>document</term></termSec></langSec>
</conceptEntry></body></text></tbx>"""


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("file", "Files, a FILE, a profile, filed", ["Files", "FILE"]),
        ("US", "the US and us", ["US"]),
        ("文件", "删除文件夹", ["文件"]),
        ("USB", "打开USB设备", ["USB"]),
        ("ཡིག་ཆ།", "ཡིག་ཆ་ཡིག་ཆའི་ཡིག་ཆུང་ཡིག་ཆར།", ["ཡིག་ཆ"] * 3),
        ("ཡིག", "ཡིག ཡིགས་དཡིག", ["ཡིག"]),
        ("ھۆججەت", "ھۆججەتلەرنى ھۆججەتخانا", ["ھۆججەت"]),
        ("ھۆججەت", "ھۆججىتى ھۆججەتلەرنىمۇ", ["ھۆججىت", "ھۆججەت"]),
        ("كۆزەينەك", "كۆزەينىكىم", ["كۆزەينىك"]),
        ("تاش", "تىش", []),
        ("ᠨᠡᠮᠡᠬᠦ", "ᠨᠡᠮᠡᠬᠦ\u180c ᠨᠡᠮᠡᠬᠦ\u180cᠨ", ["ᠨᠡᠮᠡᠬᠦ"]),
        ("directory", "Directories and a directory", ["Directories", "directory"]),
    ],
)
def test_a_term_is_found_in_its_inflections_and_not_inside_other_words(term, text, found):
    assert [text[start:end] for start, end, _ in Glossary({term: "x"}).find(text)] == found


def test_the_longer_of_two_terms_wins():
    glossary = Glossary({"network": "a", "network settings": "b", "settings file": "c"})
    assert [term for _, _, term in glossary.find("network settings file, network")] == ["b", "a"]


@pytest.mark.parametrize(
    "answers",
    [
        {"Delete the file": ["删除文件", "删除档案"]},
        {"Delete the file": "删除文件", "file": "文件"},
        {"Delete the file": "删除它", "file": "文件", "Delete the %1": "删除%1"},
        {"Delete the file": "删除", "file": "文件", "Delete the %1": "删除", "Delete the": "删除"},
    ],
)
def test_a_term_is_written_by_the_least_change(answers):
    assert result_of(scripted(answers), "Delete the file", glossary={"file": "档案"}).text == "删除档案"


@pytest.mark.parametrize(
    ("to", "term", "answer", "expected"),
    [
        ("zh", "档案", "删除 %1 的副本", "删除档案的副本"),
        ("zh", "档案", "删除 %1 。", "删除档案。"),
        ("zh", "档案", "删除 PDF %1", "删除 PDF 档案"),
        ("zh", "Archive", "删除 %1 的副本", "删除 Archive 的副本"),
        ("bo", "ཡིག་ཆ", "འདི་ %1 སུབ།", "འདི་ཡིག་ཆ་སུབ།"),
        ("bo", "ཡིག་ཆ", "འདི%1སུབ།", "འདི་ཡིག་ཆ་སུབ།"),
        ("bo", "ཡིག་ཆ", "%1འི་མིང་།", "ཡིག་ཆའི་མིང་།"),
        ("bo", "ཡིག་ཆ", "འདུག %1 སུབ།", "འདུག ཡིག་ཆ་སུབ།"),
        ("bo", "ཡིག་སྣོད", "%1ས་ཆ།", "ཡིག་སྣོད་ས་ཆ།"),
        ("zh", "档案", "删除“ %1 ”", "删除“档案”"),
        ("bo", "མིང", "འདི་%1།", "འདི་མིང་།"),
    ],
)
def test_a_term_in_place_of_a_stand_in_is_joined_as_its_script_joins_words(to, term, answer, expected):
    translator = scripted({"Delete the file": "删除", "file": "文件", "Delete the %1": answer}, targets=(to,))
    assert result_of(translator, "Delete the file", to, glossary={"file": term}).text == expected


@pytest.mark.parametrize(("rank", "expected"), [(0, "打开档案"), (4, "删除档案")])
def test_a_stand_in_that_throws_the_model_is_not_used_for_a_term(rank, expected):
    beam = ["打开"] * rank + ["打开%1"]  # each rank scores 0.1 less
    translator = scripted({"Delete the file": "删除", "file": "文件", "Delete the %1": beam})
    assert result_of(translator, "Delete the file", glossary={"file": "档案"}).text == expected


def test_one_term_is_swapped_in_where_another_needed_a_stand_in():
    answers = {"Delete network file": "删除 文件", "Delete %1 file": "删除%1 文件", "file": "文件", "network": "网络"}
    result = result_of(scripted(answers), "Delete network file", glossary={"file": "档案", "network": "网路"})
    assert (result.text, result.doubts) == ("删除网路档案", ())


def test_a_term_may_hold_a_name_that_is_otherwise_protected():
    answers = {"open Node.js files": "打开", "Node.js files": "文件", "open %1": "打开%1"}
    translator = scripted(answers, transforms=("stand_ins",))
    glossary = {"Node.js file": "节点档案", "file": "档案"}
    assert result_of(translator, "open Node.js files", glossary=glossary).text == "打开节点档案"
    assert result_of(translator, "open file.js", glossary=glossary).text == "打开file.js"


def test_a_line_that_is_a_term_needs_no_model():
    assert result_of(scripted({}), " File", glossary={"file": "档案"}).text == " 档案"


def test_every_term_appears_whatever_the_model_writes():
    glossary = {"file": "档案", "network": "R&D 2网", "ཡིག་ཆ": "卷宗"}
    translator = babbling()
    for number in range(100):
        text = result_of(translator, f"Delete {number} network files of {{a}} ཡིག་ཆ", glossary=glossary).text
        assert all(term in text for term in glossary.values())


def test_the_memory_is_reused_exactly_for_a_line_or_a_sentence():
    memory = {"Delete %s. Now 5.": "删 <%s>  五", "Wrong password.": "口令有误。"}
    translator = scripted({"Cancel": "取消", "Bad password.": "密码错误"})
    lines = {
        " Delete %s. Now 5.": " 删 <%s>  五",
        "Wrong pass\u00adword. Cancel": "口令有误。取消",
        "Bad password.": "密码错误",
    }
    assert {line: result_of(translator, line, memory=memory).text for line in lines} == lines


@pytest.mark.parametrize(
    "files",
    [
        {"terms.tsv": "file\t档案\ndocument\t档案\n"},
        {"terms.tsv": "档案\tfile\n档案\tdocument\n"},
        {"terms.csv": "\ufeffsource;target\r\nfile;档案\r\n\r\ndocument;档案\r\n"},
        {"terms.csv": "Our terms\nChinese,Note,English\n档案,a noun,file\n档案,the same,document\n"},
        {"terms.tbx": TBX_2008},
        {"terms.xml": TBX_2019},
        {"terms.po": 'msgid "file"\nmsgstr "档案"\n\nmsgid "document"\nmsgstr "档案"\n\nmsgid "open"\nmsgstr ""\n'},
        {"terms.en": "file\ndocument\n", "terms.zh": "档案\n档案\n"},
    ],
)
@pytest.mark.parametrize("source", [None, "en"])
def test_pairs_are_read_from_any_format(files, source, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    path = tmp_path / next(iter(files))
    handling = handling_with(scripted({}), "zh", source, glossary=path, memory=str(path))
    assert handling.glossary == handling.memory == {"file": "档案", "document": "档案"}


def test_a_file_without_the_target_language_is_refused(tmp_path):
    with pytest.raises(UserError, match="not in zh"):
        handling_with(scripted({}), "zh", glossary=write(tmp_path / "terms.csv", ["en,de", "file,Datei"]))


def test_the_command_uses_both_and_lists_the_lines_to_check_worst_first(tmp_path):
    write(tmp_path / "terms.tsv", ["ཁ\t藏文"])
    write(tmp_path / "approved.tsv", ["ཆ ཇ\t好的"])
    lines = ["ཀ ཁ", "ཆ ཇ", "明天", "=Добрый", "ག ཉ ང"]
    command = f"cmpt translate {MODEL} --to zh --glossary terms.tsv --memory approved.tsv --review"
    output = run(f"{command} check.csv", "\n".join(lines), cwd=tmp_path).stdout
    assert output.split() == ["甲藏文", "好的", "明天", "=Добрый", "丙辛丁"]
    with (tmp_path / "check.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["line"], row["severity"], row["translation"]) for row in csv.DictReader(file)]
    assert rows == [("4", "fault", "'=Добрый"), ("3", "note", "明天")]
    assert "would replace the input" in run(f"{command} terms.tsv", cwd=tmp_path, status=1).stderr

    files = {"glossary": tmp_path / "terms.tsv", "memory": tmp_path / "approved.tsv", "review": tmp_path / "again.csv"}
    assert fairseq_cmpt.load(MODEL).translate(lines, "zh", **files) == output.split()
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "check.csv").read_bytes()
