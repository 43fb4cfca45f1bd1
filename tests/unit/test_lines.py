import gzip

import pytest

from fairseq_cmpt.formats.lines import MAX_LINE_CHARACTERS, count_aligned_lines, read_aligned, read_lines
from fairseq_cmpt.support.errors import UserError
from helpers import INPUTS, lines_of, write


def read(tmp_path, content, name="text", encoding="utf-8"):
    (tmp_path / name).write_bytes(content)
    return list(read_lines(tmp_path / name, encoding))


@pytest.mark.parametrize("side", ["bo", "zh"])
@pytest.mark.parametrize(
    ("name", "encoding"), [("bom", "utf-8"), ("crlf", "utf-8"), ("gb18030", "gb18030"), ("utf16_bom", "utf-16")]
)
def test_every_way_of_saving_reads_the_same(name, encoding, side):
    expected = (INPUTS / f"clean.{side}").read_text(encoding="utf-8").splitlines()
    assert list(read_lines(INPUTS / f"{name}.{side}", encoding)) == expected


def test_an_encoding_can_be_for_one_ending():
    sides = read_aligned([INPUTS / "clean.bo", INPUTS / "gb18030.zh"], "ZH=gb18030")
    assert sides == [lines_of("clean.bo"), lines_of("clean.zh")]


def test_gzip_and_a_missing_last_newline(tmp_path):
    assert read(tmp_path, gzip.compress("甲\r\n\r\n乙".encode()), "text.GZ") == ["甲", "", "乙"]
    assert read(tmp_path, b"") == []


def test_only_lf_ends_a_line(tmp_path):
    assert len(lines_of("lone_cr.bo")) == len(lines_of("lone_cr.zh")) == 4
    line = "a\rb\x0bc\x0cd\x1ce\x85f\u2028g\u2029h"
    assert read(tmp_path, f"{line}\nz".encode()) == [line, "z"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_characters_and_line_ends_that_straddle_blocks(tmp_path, encoding):
    lines = ["ཀ😀" * (number % 5) for number in range(40_000)]
    assert read(tmp_path, "\r\n".join(lines).encode(encoding), encoding=encoding) == lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\n" * 50_000 + b"\xff\n", r"text, line 50001: not valid utf-8.*--encoding"),
        ("a\n甲".encode()[:-1], "line 2: not valid utf-8"),
        (b"a\nb\0c\n", "line 2: holds a NUL"),
        ("a\nb\n".encode("utf-16-le"), "line 1: .*--encoding text=utf-16"),
        (b"a\rb\rc\r", "CR alone"),
        (b"a\rb\rc\r\n", "CR alone"),
        (b"a\r" * MAX_LINE_CHARACTERS, "CR alone"),
        (b"a\n" + b"x" * (MAX_LINE_CHARACTERS + 1) + b"\nb\n", "line 2: longer than 100,000"),
        ((INPUTS / "gb18030.zh").read_bytes(), "line 1: .*--encoding"),
        ((INPUTS / "utf16_bom.zh").read_bytes(), "line 1: .*--encoding"),
    ],
    ids=range(10),
)
def test_damage_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_line_at_the_limit_is_read(tmp_path):
    assert read(tmp_path, b"x" * MAX_LINE_CHARACTERS + b"\r\n") == ["x" * MAX_LINE_CHARACTERS]


def test_a_cut_gzip_file_and_wrong_encodings_are_refused(tmp_path):
    with pytest.raises(UserError, match="not a whole gzip"):
        read(tmp_path, gzip.compress(b"a\n" * 1000)[:-12], "text.gz")
    for encoding in ("klingon", "base64"):
        with pytest.raises(UserError, match=f"unknown --encoding {encoding}"):
            read(tmp_path, b"a", encoding=encoding)
    with pytest.raises(UserError, match="byte-order mark"):
        read(tmp_path, b"ab\n\n", encoding="utf-16")


def test_unequal_sides_are_refused_with_both_counts():
    with pytest.raises(UserError, match=r"unequal\.bo has 4 lines but .*unequal\.zh has 3"):
        count_aligned_lines([INPUTS / "unequal.bo", INPUTS / "unequal.zh"])


def test_blank_lines_at_the_end_misalign_nothing(tmp_path):
    paths = [write(tmp_path / "a", ["1", "", "", " "]), write(tmp_path / "b", ["x", "y"])]
    assert read_aligned(paths) == [["1", ""], ["x", "y"]]
