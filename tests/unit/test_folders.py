import base64
import csv
import gzip
import json
import logging
import os

import pytest

from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.endings import read_whole
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.folders import JOURNAL, translate_folder
from fairseq_cmpt.translation.search import SearchOptions
from office_files import docx, paragraph, run, unzipped
from scripted import scripted

ANSWERS = {"Delete": "删除", "Network": "网络", "open": "打开"}
FILES = {"a.md": "# Delete\n\nПривет\n", "app/b.json": '["Network"]', "app/deep/c.txt": "open\n"}
TRANSLATED = {"a.md": "# 删除\n\nПривет\n", "app/b.json": '["网络"]', "app/deep/c.txt": "打开\n"}


def made(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def found(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != JOURNAL)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def translate(source, output, answers=ANSWERS, review=None, overwrite=False, reading=FileOptions(), **handling):
    """Returns what the model was asked."""
    translator = scripted(answers)
    with protecting([source]):
        task = source, output, "zh", SearchOptions(), Handling(**handling)
        translate_folder(translator, [], *task, review, reading, overwrite)
    return translator.engine.seen


@pytest.fixture
def source(tmp_path):
    return made(tmp_path / "en", FILES)


def test_the_shape_stays_and_the_rest_is_counted(source, tmp_path, caplog):
    made(source, {"p.png": "", "q.png": "", "app/layout.xml": "<a/>", ".git/x.md": "open", "~$lock.md": ""})
    (source / "loop").symlink_to(source)
    with caplog.at_level(logging.INFO):
        translate(source, tmp_path / "new/zh")
    assert found(tmp_path / "new/zh") == TRANSLATED
    assert "files translated: 3, passed over: 6 (2 .png" in caplog.text
    assert "a.md, line 3 is in a script" in caplog.text


def test_a_bad_file_fails_alone(source, tmp_path, caplog):
    made(source, {"app/a.json": "{"})
    with pytest.raises(UserError, match="1 of the files"):
        translate(source, tmp_path / "zh", review=tmp_path / "r.csv")
    assert found(tmp_path / "zh") == TRANSLATED and (tmp_path / "r.csv").exists()
    assert "a.json, line 1: not valid JSON" in caplog.text
    assert translate(made(source, {"app/a.json": '"open"'}), tmp_path / "zh") == ["open"]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_stopped_run_goes_on_and_its_review_list_is_whole(source, tmp_path, overwrite):
    def stopping(text):
        if text == "Network":
            raise KeyboardInterrupt
        return ANSWERS[text]

    output, review = tmp_path / "zh", tmp_path / "zh/check.csv"
    with pytest.raises(KeyboardInterrupt):
        translate(source, output, stopping, review, overwrite)
    assert [*found(output)] == ["a.md"]
    with (output / JOURNAL).open("a") as journal:
        journal.write('\n{"file": "app/b')
    assert translate(source, output, review=review, overwrite=overwrite) == ["Network", "open"]
    (row,) = csv.DictReader(review.open(encoding="utf-8-sig"))
    assert (row["file"], row["line"], row["severity"], row["source"]) == ("a.md", "3", "fault", "Привет")
    assert translate(source, output) == []


def test_the_output_holds_no_source_text_and_the_list_is_whole_after_any_run(tmp_path):
    source, output = made(tmp_path / "en", {"salaries.txt": "Ελένη Delete\n"}), tmp_path / "zh"
    translate(source, output, lambda text: "删除 77", tmp_path / "first.csv")
    (entry, _) = map(json.loads, (journal := (output / JOURNAL).read_bytes()).strip().splitlines())
    for text in (b"Delete", b"salaries", b"u5220", b"translation"):
        assert text not in journal + base64.b64decode(entry["lines"])
    assert translate(source, output.rename(tmp_path / "moved"), review=tmp_path / "second.csv") == []
    assert "Ελένη Delete" in (tmp_path / "second.csv").read_text() == (tmp_path / "first.csv").read_text()


@pytest.mark.parametrize("name", ["check.csv", "en/check.csv", "zh/check.csv.gz"])
def test_the_same_command_renews_its_review_list_unless_that_was_edited(source, tmp_path, name):
    review = tmp_path / name
    translate(source, tmp_path / "zh", review=review)
    translate(made(source, {"new.txt": "Привет"}), tmp_path / "zh", review=review)
    assert read_whole(review).decode().count("fault") == 2
    review.write_bytes(edited := gzip.compress(b"mine") if name.endswith(".gz") else b"mine")
    with pytest.raises(UserError, match=r"check\.csv"):
        translate(source, tmp_path / "zh", review=review)
    assert review.read_bytes() == edited


def test_the_list_keeps_the_lines_of_a_translation_that_other_options_leave_in_place(source, tmp_path):
    translate(source, tmp_path / "zh", review=tmp_path / "r.csv")
    with pytest.raises(UserError, match="3 of the files"):
        translate(source, tmp_path / "zh", review=tmp_path / "r.csv", memory={"Network": "网"})
    assert "a.md,3,fault" in (tmp_path / "r.csv").read_text()


def test_a_table_waits_for_its_columns_and_the_other_files_stay_done(source, tmp_path, caplog):
    made(source, {"t.csv": "id,text\na,open\n", "ragged.csv": "id,size\n1,2,3\n"})
    with caplog.at_level(logging.INFO):
        translate(source, tmp_path / "zh")
        assert "t.csv has 2 columns; give --columns" in caplog.text and "passed over: 2 (2 .csv)" in caplog.text
        assert translate(source, tmp_path / "zh", reading=FileOptions("t.csv=gbk", "text")) == ["open"]
    assert "translated: 1, done earlier: 3, passed over: 1 (1 .csv)" in caplog.text
    assert found(tmp_path / "zh") == TRANSLATED | {"t.csv": "id,text\na,打开\n"}


def test_nothing_is_replaced_without_overwrite(source, tmp_path):
    output = made(tmp_path / "zh", {"a.md": "mine"})
    with pytest.raises(UserError, match="1 of the files"):
        translate(source, output)
    made(output, {"app/b.json": "edited"})
    made(source, {"app/deep/c.txt": "Delete\n"})
    with pytest.raises(UserError, match="2 of the files"):
        translate(source, output)
    assert found(output) == TRANSLATED | {"a.md": "mine", "app/b.json": "edited"}
    translate(source, output, overwrite=True)
    assert found(output) == TRANSLATED | {"app/deep/c.txt": "删除\n"}
    translate(source, output, overwrite=True, memory={"Network": "网"})
    assert found(output)["app/b.json"] == '["网"]'


def test_outputs_inside_the_input_are_not_read(source):
    for name in ("zh", "zh", "other"):
        translate(source, source / name)
        assert found(source / name) == TRANSLATED


def test_no_input_is_ever_replaced(source, tmp_path):
    made(source, {"app/a.md": "Network", "en/a.md": "open", "app/deep/list.csv": "mine"})
    (made(tmp_path / "linked", {"x": ""}) / "a.md").symlink_to(source / "a.md")
    before = found(source)
    with pytest.raises(UserError, match="would replace the input"):
        translate(source, tmp_path / "zh", review=source / "app/deep/list.csv", overwrite=True)
    for output in (source, source / "app", tmp_path, tmp_path / "linked", source / "a.md", None):
        with pytest.raises(UserError):
            translate(source, output, overwrite=True)
    assert before.items() <= found(source).items()


def test_a_name_in_another_encoding_is_kept_and_listed(tmp_path):
    name = os.fsdecode("文件.txt".encode("gbk"))
    translate(made(tmp_path / "en", {name: "Привет"}), tmp_path / "zh", review=tmp_path / "r.csv")
    assert [*found(tmp_path / "zh")] == [name] and ".txt,1,fault" in (tmp_path / "r.csv").read_text()


def test_traditional_chinese_is_declared_though_the_model_writes_simplified(tmp_path):
    source, output = made(tmp_path / "en", {"a.html": "<html>Network"}), tmp_path / "zh"
    (source / "a.docx").write_bytes(docx(paragraph(run("Network"))))
    translate_folder(scripted(ANSWERS), [], source, output, "zh-Hant", SearchOptions(), Handling(), None)
    assert (output / "a.html").read_text() == '<html lang="zh-Hant"><meta charset="utf-8"/>網絡'
    assert b'w:eastAsia="zh-TW"' in unzipped((output / "a.docx").read_bytes())["word/document.xml"]
