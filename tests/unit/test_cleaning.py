"""`cmpt prepare` up to its files of pieces."""

import io
import logging
import random
import tempfile
from pathlib import Path

import pytest
from sentencepiece import SentencePieceTrainer

from fairseq_cmpt.corpus.cleaning import HeldOut, Limits
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.history import sentence_key
from fairseq_cmpt.corpus.prepare import PIECES_FOLDER, PrepareOptions, chosen_sources, write_pieces
from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.runs.run_data import training_bytes
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.spellings import fold
from helpers import INPUTS, lines_of, sentence, write

BO_ZH = ReadOptions(pair=("bo", "zh"))
SPLITS = ("train", "valid", "test")
ANIMALS = list(zip(*(lines_of(f"reading/sidecar/train.en-de.{side}") for side in ("en", "de")), strict=True))


@pytest.fixture
def prepared(tmp_path):
    """Returns the text of each file of pieces, by name, and the report."""

    def prepare(*corpora, **options):
        out = Path(tempfile.mkdtemp(dir=tmp_path))
        settings = PrepareOptions(**options)
        tokenizer, report = write_pieces(chosen_sources(corpora or [tmp_path], settings), out, settings, HeldOut())
        pieces = {path.name: [line.split() for line in read_lines(path)] for path in (out / PIECES_FOLDER).iterdir()}
        decode = lambda line: tokenizer.decode(tokenizer.ids[piece] for piece in line)  # noqa: E731
        return {name: list(map(decode, lines)) for name, lines in pieces.items()}, report

    return prepare


def write_pairs(folder, split, pairs, name="bo-zh"):
    for language, side in zip(name.split("-"), zip(*pairs, strict=True), strict=True):
        write(folder / f"{split}.{name}.{language}", side)


def toy_pairs(count, language="bo"):
    rng = random.Random(0)
    meanings = list(dict.fromkeys(tuple(rng.choices(range(8), k=6)) for _ in range(2 * count)))[:count]
    return [(sentence(numbers, language), sentence(numbers, "zh")) for numbers in meanings]


def dropped(findings):
    return {reason: [Path(example).name for example in found["examples"]] for reason, found in findings.items()}


@pytest.mark.parametrize("name", ["clean", "lone_cr", "specials"])
def test_pairs_come_through_aligned_and_intact(prepared, name):
    texts, _ = prepared(
        INPUTS / f"{name}.bo", INPUTS / f"{name}.zh", reading=BO_ZH, limits=Limits(keep=("wrong_script",))
    )
    assert texts == {f"train.bo-zh.{side}": lines_of(f"{name}.{side}") for side in ("bo", "zh")}


def test_an_empty_side_is_dropped_from_training_and_counted(prepared):
    texts, report = prepared(INPUTS / "empty_side.bo", INPUTS / "empty_side.zh", reading=BO_ZH)
    pairs = list(zip(lines_of("empty_side.bo"), lines_of("empty_side.zh"), strict=True))
    whole = [pair for pair in pairs if all(side.strip() for side in pair)]
    assert list(zip(texts["train.bo-zh.bo"], texts["train.bo-zh.zh"], strict=True)) == whole
    assert report["texts"]["bo-zh"]["dropped"]["empty"]["count"] == len(pairs) - len(whole) > 0


def test_the_pieces_of_each_split_are_counted(prepared, tmp_path):
    write_pairs(tmp_path, "train", toy_pairs(20))
    write_pairs(tmp_path, "valid", [("ཀ ཁ ག " * 9, "甲 乙 丙 " * 9)])
    _, report = prepared()
    for split in ("train", "valid"):
        written = tmp_path.glob(f"*/{PIECES_FOLDER}/{split}.bo-zh.*")
        pieces = sum(len(line.split()) for path in written for line in read_lines(path))
        assert report["texts"]["bo-zh"]["pieces"][split] == pieces > 0


def test_each_fault_is_reported_with_its_line_and_test_sets_lose_nothing(prepared, tmp_path):
    good = toy_pairs(20)
    faulty = [
        (" ", "甲"),
        good[0],
        ("甲乙", "甲乙"),
        ("ཀ", "甲 乙 " * 30),
        ("ཀ ཁ " * 40, "甲 乙 " * 40),
        ("ཉ ཉ", "辛辛 "),
    ]
    test = [*faulty[:1], *faulty[2:5], ("ཇ", "辛辛"), ("ཇ", "辛辛"), ("", "")]
    write_pairs(tmp_path / "news", "train", good + faulty)
    write_pairs(
        tmp_path / "other", "test", [(f"{bo}ཇ" * bool(bo), zh + "丁" * (zh not in ("辛辛", ""))) for bo, zh in test]
    )
    texts, report = prepared(tmp_path / "news", tmp_path / "other", limits=Limits(max_length=70))

    assert texts["train.bo-zh.bo"] == [bo for bo, _ in good]
    assert texts["test.bo-zh.bo"] == lines_of(tmp_path / "other/test.bo-zh.bo")
    assert dropped(report["texts"]["bo-zh"]["dropped"]) == {
        "empty": ["train.bo-zh.bo:21"],
        "duplicate": ["train.bo-zh.bo:22"],
        "wrong_script": ["train.bo-zh.bo:23"],
        "ratio": ["train.bo-zh.bo:24"],
        "too_long": ["train.bo-zh.bo:25"],
        "leak": ["train.bo-zh.zh:26"],
    }
    assert set(report["languages"]["zh"]["dropped"]) == {"duplicate", "ratio", "leak"}
    assert report["languages"]["zh"]["sentences"] == 20


def test_over_long_text_can_be_cut(prepared, tmp_path):
    write(tmp_path / "train.zh", ["甲 乙 丙 丁 戊 己", "甲"])
    texts, report = prepared(limits=Limits(max_length=4, over_long="cut"))
    assert len(texts["train.zh"]) == 2
    assert "甲 乙 丙 丁 戊".startswith(texts["train.zh"][0])
    assert report["languages"]["zh"]["longest"] == 4
    assert dropped(report["languages"]["zh"]["changed"]) == {"cut": ["train.zh:1"]}


def test_ratios_follow_the_pair_and_not_its_characters(prepared, tmp_path):
    write_pairs(tmp_path, "train", [(" ".join([bo] * 8), zh) for bo, zh in toy_pairs(30)])
    assert prepared()[1]["texts"]["bo-zh"]["dropped"] == {}


def test_a_missing_split_is_seeded_and_leaks_into_no_pair(prepared, tmp_path):
    write_pairs(tmp_path, "train", toy_pairs(400))
    write_pairs(tmp_path, "train", [(zh, ug) for ug, zh in toy_pairs(400, "ug")], "zh-ug")
    write(tmp_path / "train.zh", [zh for _, zh in toy_pairs(400)])
    texts, report = prepared()
    chinese = {
        split: {
            line for name, lines in texts.items() if name.startswith(split) and name.endswith("zh") for line in lines
        }
        for split in ("train", "valid", "test")
    }
    assert [len(lines) for lines in chinese.values()] == [376, 12, 12]
    assert len(set.union(*chinese.values())) == 400
    assert set(zip(texts["test.bo-zh.bo"], texts["test.bo-zh.zh"], strict=True)) < set(toy_pairs(400))
    assert report["texts"]["bo-zh"]["dropped"]["held_out"]["count"] == 24
    assert prepared()[0] == texts != prepared(seed=2)[0]


def test_files_of_either_direction_join_and_lang_pairs_chooses(prepared, tmp_path):
    write_pairs(tmp_path, "train", [("ཀ", "甲")])
    write_pairs(tmp_path, "train", [("乙", "ཁ"), ("甲", "ཀ")], "zh-bo")
    write_pairs(tmp_path, "train", [("ب", "甲")], "ug-zh")
    texts, _ = prepared(directions=[("zh", "bo")])
    assert texts == {"train.bo-zh.bo": ["ཀ", "ཁ"], "train.bo-zh.zh": ["甲", "乙"]}
    with pytest.raises(UserError, match="no mn-zh text; the corpus has"):
        prepared(directions=[("mn", "zh")])


def test_spellings_are_folded_and_normalisation_is_opt_in_and_counted(prepared):
    texts, report = prepared(INPUTS / "spm_roundtrip.ug")
    assert texts["train.ug"] == list(map(fold, lines_of("spm_roundtrip.ug"))) != lines_of("spm_roundtrip.ug")
    assert not report["languages"]["ug"]["changed"]
    texts, report = prepared(INPUTS / "spm_roundtrip.ug", normalize=["uyghur"])
    assert texts["train.ug"][3].startswith("مەن")
    assert dropped(report["languages"]["ug"]["changed"]) == {"normalized_uyghur": ["spm_roundtrip.ug:4"]}


def test_a_lossy_vocabulary_of_the_users_is_reported(prepared, tmp_path):
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(["甲,乙"]), model_writer=model, vocab_size=20, hard_vocab_limit=False, minloglevel=2
    )
    (tmp_path / "own.model").write_bytes(model.getvalue())
    texts = write(tmp_path / "train.zh", ["甲乙", "甲，乙", "甲丙"]), write(tmp_path / "valid.zh", ["乙，"])
    _, report = prepared(*texts, vocab=tmp_path / "own.model")
    altered = ["valid.zh:1", "train.zh:2", "train.zh:3"]
    assert dropped(report["languages"]["zh"]["changed"]) == {"altered_by_vocabulary": altered}
    assert lines_of(next(tmp_path.glob("*/held_out/valid.zh"))) == ["乙，"]
    assert report["languages"]["zh"]["unknown_pieces"] == 1


def test_swapped_sides_are_named_as_the_cause(prepared, tmp_path):
    write_pairs(tmp_path, "train", [("甲", "ཀ")])
    with pytest.raises(UserError, match=r"wrong_script.*swapped"):
        prepared()


def test_each_file_is_shown_with_a_pair_before_the_vocabulary_is_learnt(prepared, caplog):
    caplog.set_level(logging.INFO, "fairseq_cmpt")
    _, report = prepared(INPUTS / "reading/id_header")
    taken, *example = caplog.messages[0].splitlines()
    assert "train.en-de.tsv: 40 train pairs; columns English text and German text" in taken
    assert example == ["  en: The dog runs.", "  de: Der Hund rennt."]
    assert report["files"][0]["rows"] == 40


def test_a_test_set_alone_can_be_looked_at_but_not_trained_on(prepared):
    texts, _ = prepared(INPUTS / "reading/flores_layout")
    assert texts["test.en-zh.zh"] == lines_of("reading/story-zh.txt")
    with pytest.raises(UserError, match="no training text"):
        training_bytes([INPUTS / "reading/flores_layout"], PrepareOptions())


def test_an_address_is_in_no_script(prepared):
    texts, report = prepared(INPUTS / "reading/copy_pairs.en-zh.tsv")
    assert "wrong_script" not in report["texts"]["en-zh"]["dropped"]
    assert len(texts["train.en-zh.zh"]) == 7


@pytest.mark.parametrize("split", ["test", "train2"])
@pytest.mark.parametrize("name", ["bo-zh", "en-de"])
def test_one_file_with_swapped_sides_stops_it(prepared, tmp_path, split, name):
    pairs = toy_pairs(40) if name == "bo-zh" else ANIMALS
    write_pairs(tmp_path, "train", pairs[:35], name)
    write_pairs(tmp_path, split, [pair[::-1] for pair in pairs[35:]], name)
    with pytest.raises(UserError, match=f"{split}.{name}.*swapped"):
        prepared()
    assert prepared(limits=Limits(keep=("wrong_script",)))


@pytest.mark.parametrize(
    ("spoil", "reason"), [(lambda bo, zh: (f"{bo} " * 400, zh * 400), "too_long"), (lambda bo, zh: (bo, ""), "empty")]
)
def test_losing_most_lines_stops_it(prepared, tmp_path, spoil, reason):
    write_pairs(tmp_path, "train", [*toy_pairs(10)[:4], *(spoil(*pair) for pair in toy_pairs(10)[4:])])
    with pytest.raises(UserError, match=rf"drops 6 of 10 training lines \({reason} 6\).*--max-dropped 1"):
        prepared()
    assert len(prepared(limits=Limits(max_dropped=1))[0]["train.bo-zh.bo"]) == 4
    write_pairs(tmp_path, "train", [spoil(*pair) for pair in toy_pairs(3)])
    with pytest.raises(UserError, match=f"no training text is left.*{reason}"):
        prepared(limits=Limits(max_dropped=1))


def test_duplicates_and_untranslated_rows_are_no_loss(prepared, tmp_path):
    write(tmp_path / "train.bo-zh.tsv", ["bo\tzh", *map("\t".join, toy_pairs(4) * 5), *["ཀ ཁ\t"] * 9])
    assert len(prepared()[0]["train.bo-zh.bo"]) == 4


def test_a_leak_is_seen_through_case_spacing_and_final_punctuation(prepared, tmp_path):
    variants = ["the café is open", "The  cafe\u0301 is open !", "THE CAFÉ IS\u00a0OPEN...", '"The café is open."']
    rows = [(en, f"第{number}句") for number, en in enumerate(variants)] + [("Come in.", "咖啡馆 开了!")]
    others = [(en, f"第{number}个") for number, (en, _) in enumerate(ANIMALS[:9])] + [("The café is not open.", "没开")]
    write_pairs(tmp_path, "train", rows + others, "en-zh")
    write_pairs(tmp_path, "test", [("The café is open.", "咖啡馆开了。")], "en-zh")
    assert prepared()[0]["train.en-zh.en"] == [en for en, _ in others]
    assert sentence_key("བཀྲ་ཤིས་ །") == sentence_key("བཀྲ་ཤིས") != sentence_key("བཀྲཤིས")


def test_a_valid_set_that_is_the_test_set_stops_it(prepared, tmp_path):
    write_pairs(tmp_path, "train", toy_pairs(9)[:5])
    write_pairs(tmp_path, "valid", toy_pairs(9)[5:])
    write_pairs(tmp_path, "test", toy_pairs(9)[:4:-1])
    with pytest.raises(UserError, match=r"share 4 of 4 rows.*--keep leak"):
        prepared()
    assert prepared(limits=Limits(keep=("leak",)))


def test_automatic_sets_hold_no_misaligned_or_over_long_row(prepared, tmp_path):
    pairs = toy_pairs(400)
    faulty = [(bo, f"{zh} " * 30) for bo, zh in pairs[:80]] + [
        (f"{bo} " * 60, f"{zh} " * 60) for bo, zh in pairs[80:120]
    ]
    write_pairs(tmp_path, "train", faulty + pairs[120:])
    texts, report = prepared(limits=Limits(max_length=50))
    rows = [list(zip(*(texts[f"{split}.bo-zh.{side}"] for side in ("bo", "zh")), strict=True)) for split in SPLITS]
    assert list(map(len, rows)) == [256, 12, 12]
    assert sorted(row for of_split in rows for row in of_split) == sorted(pairs[120:])
    assert report["texts"]["bo-zh"]["dropped"]["held_out"]["count"] == 24
