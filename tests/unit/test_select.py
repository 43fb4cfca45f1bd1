"""`cmpt select`: which sentences of a pool it chooses."""

import pytest

import fairseq_cmpt
from fairseq_cmpt.cli.main import main
from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.support.errors import UserError
from helpers import STORED, write
from scripted import scripted

KNOWN = ["Delete the file", "open the network settings", "Wrong password"]
RARE = ["quixotic zephyr vex", "jackdaws love sphinx"]
COMMON = ["Merge the cells", "Split these cells", "cells of a spreadsheet", "Protect all cells"]


@pytest.fixture
def model(tmp_path):
    """Its vocabulary knows the words of `KNOWN`."""
    (tmp_path / "model").mkdir()
    scripted({}, sources=("en",), targets=("zh",)).card.save(tmp_path / "model")
    return tmp_path / "model"


def test_common_unknown_words_come_first_and_known_ones_last(model):
    chosen = fairseq_cmpt.select(model, KNOWN + RARE + COMMON, 9)
    assert chosen[0] in COMMON and set(chosen[-3:]) == set(KNOWN)


def test_a_word_is_worth_less_once_it_is_chosen(model):
    pool = [f"{word} {other}" for word in ("aa", "bb") for other in ("cdefgh", "ijklmn", "opqrst", "uvwxyz")]
    first, second = fairseq_cmpt.select(model, [*pool, "aa hgfedc"], 2)
    assert (first[:2], second[:2]) == ("aa", "bb")


def test_near_duplicates_and_useless_lines_are_never_chosen(model, caplog):
    alike = ["Merge 2 cells", "merge 3 cells!", "Merge 2 cell", "Merge 2 cells"]
    chosen = fairseq_cmpt.select(model, [*alike, "", "1234", "合并单元格", "cells " * 300, *RARE], 10)
    assert len(chosen) == 3 and {*chosen} - {*alike} == {*RARE}
    assert "the pool has no more" in caplog.text


def test_a_budget_in_words_is_kept(model):
    assert sum(len(line.split()) for line in fairseq_cmpt.select(model, COMMON + RARE, words=8)) in (6, 7)
    with pytest.raises(UserError, match="give a budget"):
        fairseq_cmpt.select(model, COMMON)
    with pytest.raises(UserError, match="no new sentence in en"):
        fairseq_cmpt.select(model, ["合并单元格"], 1)


def test_a_model_in_its_run_knows_its_own_sentences():
    data = DataFolder(STORED / "format2/finished/data")
    own = [data.tokenizer.decode(data.parallel(split, ("bo", "zh"))[0][0]) for split in ("train", "test")]
    seen_words, new_words = "ཀ ཁ ག ང ཅ ཆ ཇ", "ཏ ཐ ད"
    chosen = fairseq_cmpt.select(STORED / "format2/finished/model", [*own, seen_words, new_words], 4)
    assert chosen == [new_words, seen_words]


def test_a_document_gives_sentences_and_the_pool_is_never_replaced(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    page = write(tmp_path / "pool.html", ["<p>Merge <b>the</b> cells. Protect this sheet.</p>"])
    command = ["select", str(model), str(page), "--count", "2"]
    assert main(command) == 0
    assert sorted(capsys.readouterr().out.splitlines()) == ["Merge the cells.", "Protect this sheet."]
    assert main([*command, "--output", str(page), "--overwrite"]) == 1
    assert page.read_text().startswith("<p>")
