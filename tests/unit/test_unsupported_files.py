from pathlib import Path

import pytest

from fairseq_cmpt.formats.lines import STANDARD_INPUT
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.files import document_ending, refuse_before_loading, translate_file
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.search import SearchOptions
from helpers import run
from scripted import scripted


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        *(
            (name, "PO or XLIFF")
            for name in ("strings.json5", "en.INI", "a.toml.gz", "a.toml", "a.properties", "a.xml", "a.cfg", "a.php")
        ),
        *((name, "a .txt file") for name in ("a.jsonl", "a.tmx", "a.pdf")),
        *(("a.doc", "as .docx"), ("a.xls", "as .xlsx"), ("a.ppt", "as .pptx")),
        *((name, "HTML") for name in ("page.mdx", "a.rst", "a.tex")),
        *((name, ".srt") for name in ("a.sbv", "a.ttml")),
        *((name, "unpack it") for name in ("a.zip", "a.tar.gz")),
    ],
)
def test_a_format_that_lines_would_ruin_is_refused(tmp_path, name, remedy):
    (source := tmp_path / name).write_text("open")
    with pytest.raises(UserError, match=f"{name}: the .* format is not supported; .*{remedy}"):
        translate_file(scripted(str), source, tmp_path / "out", "zh", SearchOptions(), Handling(), Review(None))
    assert not (tmp_path / "out").exists()


def test_the_command_refuses_before_it_loads_a_model(tmp_path):
    (tmp_path / "vocabulary.json").write_text('{"format": 2, "languages": ["en", "zh"]}')
    (tmp_path / "a.doc").write_bytes(b"\xd0\xcf\x11\xe0")
    done = run("cmpt translate . --to zh --input a.doc", cwd=tmp_path, status=1)
    assert "a.doc: the .doc format is not supported; save it as .docx" in done.stderr


def test_an_ending_that_is_a_language_of_the_model_is_lines(tmp_path):
    (tmp_path / "vocabulary.json").write_text('{"format": 2, "languages": ["ts", "tex"]}')
    (tmp_path / "checkpoint.pt").touch()
    for name in ("test.ts", "test.tex"):
        for model in (tmp_path, tmp_path / "checkpoint.pt"):
            refuse_before_loading(Path(name), None, model)
        assert document_ending(Path(name), None, ["ts", "tex"]) is None


def test_piped_text_goes_by_the_outputs_name(tmp_path):
    assert document_ending(STANDARD_INPUT, Path("nbest.tsv"), ()) is None
    with pytest.raises(UserError, match=r"\.toml format is not supported"):
        refuse_before_loading(STANDARD_INPUT, Path("zh.toml"), tmp_path / "model")
