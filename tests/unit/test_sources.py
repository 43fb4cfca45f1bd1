import pytest

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.support.errors import UserError
from helpers import write

PAIRS = [("Hello", "你好"), ('"Go," he said', "走")]
TMX = """<?xml version="1.0" encoding="UTF-16"?>
<tmx version="1.4"><header/><body>
<tu><tuv xml:lang="ZH-CN"><seg>你好</seg></tuv>
<tuv xml:lang="en-US"><seg><bpt>&lt;b></bpt>Hel<hi>lo</hi></seg></tuv></tu>
<tu><tuv lang="en"><seg>"Go,"
   he said</seg></tuv><tuv lang="zh"><seg>走</seg></tuv></tu>
<tu><tuv lang="en"><seg>Alone</seg></tuv></tu>
</body></tmx>"""


def rows(path, **options):
    (source,) = find_sources([path], ReadOptions(**options))
    return [row for _, row in source.rows()]


def test_names_say_what_files_hold(tmp_path, caplog):
    names = (
        "train.bo-zh.bo TRAIN.BO-ZH.ZH.GZ dev.zh-ug.tsv newstest2016.en-zh.tmx train.zh train.sh README.md .DS_Store"
    )
    for name in names.split():
        (tmp_path / name).touch()
    found = {(source.split, source.languages) for source in find_sources([tmp_path], ReadOptions())}
    assert found == {("train", ("bo", "zh")), ("valid", ("zh", "ug")), ("test", ("en", "zh")), ("train", ("zh",))}
    assert "README.md" in caplog.text


@pytest.mark.parametrize(
    ("name", "split"),
    [("validation", "valid"), ("news.val", "valid"), ("devtest", "test"), ("testset", "test"), ("testament", "train")],
)
def test_a_file_named_for_evaluation_is_never_training_text(tmp_path, name, split):
    assert find_sources([write(tmp_path / f"{name}.zh", [])], ReadOptions())[0].split == split


def test_pair_joins_files_that_name_no_pair(tmp_path):
    paths = [write(tmp_path / "news.zh", ["甲"]), write(tmp_path / "news.bo", ["ཀ"])]
    (source,) = find_sources(paths, ReadOptions(pair=("bo", "zh")))
    assert list(source.rows()) == [(1, ("ཀ", "甲"))]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train.bo-zh.bo", "has no zh side"),
        ("train.bo-zh.en", "en is not one side of bo-zh"),
        ("train.zh train.zh.gz", "name the same text"),
        ("train.tsv", "--pair"),
        ("train.bo-zh.xls", "save it as .xlsx or CSV"),
        ("notes.txt", "holds no train, valid or test file"),
    ],
)
def test_unclear_names_are_refused(tmp_path, names, message):
    for name in names.split():
        (tmp_path / name).touch()
    with pytest.raises(UserError, match=message):
        find_sources([tmp_path], ReadOptions())


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello\t你好", '"Go," he said\t走'],
        ["", "Hello\t你好\tCC-BY", "\t\t", '"Go," he said\t走\tCC-BY', ""],
        ["My corpus", "", "id\tZH \tEnglish", "1\t你好\tHello", '2\t走\t"Go," he said'],
        ["zh-CN\ten_US", "你好\tHello", '走\t"Go," he said'],
        ["汉语\t英文", "你好\tHello", '走\t"Go," he said'],
        ["Source\tTarget", "Hello\t你好", '"Go," he said\t走'],
    ],
)
def test_tables_as_users_save_them(tmp_path, lines):
    assert rows(write(tmp_path / "train.en-zh.tsv", lines)) == PAIRS


def test_tmx(tmp_path):
    path = tmp_path / "memory.tmx"
    path.write_text(TMX, encoding="utf-16")
    assert rows(path, pair=("en", "zh")) == [*PAIRS, ("Alone", "")]
    with pytest.raises(UserError, match="has no bo text, but en"):
        rows(path, pair=("bo", "zh"))
    path.write_text(TMX.replace("en-US", "zh-TW"), encoding="utf-16")
    with pytest.raises(UserError, match="line 3: both zh_cn and zh_tw"):
        rows(path, pair=("en", "zh"))
    assert rows(path, pair=("zh_cn", "zh_tw"))[0] == ("你好", "Hello")
    path.write_text(TMX[:-20], encoding="utf-16")
    with pytest.raises(UserError, match="not well-formed"):
        rows(path, pair=("en", "zh"))
