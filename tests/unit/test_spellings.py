"""Text is read as the model learnt it, however people type it."""

import re
import unicodedata
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.server.languages import Languages
from fairseq_cmpt.text.spellings import spelling_of_corpus
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS, transform_for_training, transform_source
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from fairseq_cmpt.translation.translator import Translator
from helpers import needs_torch, run, write
from scripted import ScriptedEngine, kinds, result_of, scripted


def lines_in(name):
    return (Path(__file__).parents[1] / "inputs/documents" / name).read_text(encoding="utf-8").splitlines()


def trained_on(texts):
    """A model that writes English, and whose vocabulary is learnt from these lines of each language."""
    texts = {"en": ["open the file"]} | texts
    model = train_sentencepiece({language: lines * 20 for language, lines in texts.items()}, 420, "bpe")
    tokenizer = Tokenizer(model, tuple(texts), (), USUAL_TRANSFORMS)
    card = replace(scripted({}).card, tokenizer=tokenizer, targets=("en",))
    return Translator(card, ScriptedEngine(tokenizer, lambda _: "open"))


def read_by(translator, lines, **handling):
    translator.engine.seen = []
    for line in lines:
        result_of(translator, line, "en", **handling)
    return translator.engine.seen


def shown(text, **handling):
    """What the model gets to read."""
    numbers = count()
    translator = scripted(lambda source: f"文{chr(0x4E00 + next(numbers))} " + " ".join(re.findall(r"%?\d+", source)))
    result_of(translator, text, **handling)
    return sorted(translator.engine.seen)


@pytest.mark.parametrize(
    ("variant", "usual"),
    [
        ("\u200eNet\u00adwork\u200b\u00a0 settings", "Network settings"),
        ("Ｄｅｌｅｔｅ the ﬁle", "Delete the file"),
        ("DELETE THE USB FILE", "Delete the USB file"),
        ("Don’t", "Don't"),
        (unicodedata.normalize("NFD", "Open café"), "Open café"),
        ("སྤྱི༌ལོ༌༢༠༢༡ ཟླ༌བ", "སྤྱི་ལོ་2021 ཟླ་བ"),
        ("ཡིག་ཆ་ བསུབ་པ །", "ཡིག་ཆ་བསུབ་པ།"),
        ("ཟླ་བ གསུམ་པ འི་ ཚེས", "ཟླ་བ་གསུམ་པའི་ཚེས"),
        ("١٤-ﻣﺎﺭﺕ", "14-مارت"),
    ],
)
def test_other_spellings_are_read_as_the_usual_one(variant, usual):
    assert shown(variant) == shown(usual) == [usual]


def test_wylie_and_latin_uyghur_are_read_in_their_own_scripts():
    assert shown("yig cha {n} bsub pa/", source="bo-Latn") == ["ཡིག་ཆ %1 བསུབ་པ།"]
    assert shown("spyi lo 2021 zla ba", source="bo-Latn") == ["སྤྱི་ལོ་2021 ཟླ་བ"]
    assert shown("Höjjetni ëching USB 1,000", source="ug_latn") == ["ھۆججەتنى ئېچىڭ USB 1,000"]


@pytest.mark.parametrize("line", [*lines_in("menksoft.mn"), "Open \uf300\uf312"])
def test_a_fonts_private_letters_are_listed_as_a_fault(line):
    doubt, *_ = result_of(scripted(lambda _: "打开"), line).doubts
    assert (doubt.kind, doubt.severity.name) == ("unseen_script", "FAULT")
    assert not result_of(scripted(lambda _: "打开"), "Open \uf015").doubts  # an icon


def test_training_gives_both_sides_the_same_stand_ins_and_the_usual_spelling():
    pair = ["Copy %s to {b}, %s5 or a\u00ad.org/x $ONLY", "向{b}复制%s，%s5 ཀ༌ %1"]
    assert transform_for_training(pair, USUAL_TRANSFORMS) == [
        "Copy %2 to %3, %4 5 or a.org/x $ONLY",
        "向%3复制%2，%4 5 ཀ་ %1",
    ]
    text, restore = transform_source("Copy {a} to %1", USUAL_TRANSFORMS)
    assert (text, restore("%2 %1")) == ("Copy %1 to %2", "%1 {a}")


TYPED = ["traditional.zh", "lookalikes.ug", "joiners.mn"]


@pytest.mark.parametrize("name", TYPED)
@pytest.mark.parametrize("is_named", [False, True])
def test_another_way_of_typing_is_read_as_the_one_that_the_model_learnt(name, is_named):
    lines, language = lines_in(name), name[-2:]
    translator = trained_on({language: lines[::2]})
    assert read_by(translator, lines[1::2], source=language if is_named else None) == lines[::2]
    assert read_by(translator, lines[::2]) == lines[::2]


@pytest.mark.parametrize("name", TYPED)
def test_a_model_that_learnt_the_other_spelling_still_reads_it(name):
    others = lines_in(name)[1::2]
    assert read_by(trained_on({name[-2:]: others}), others) == others


def test_mongolian_selectors_that_the_model_learnt_stay_though_it_knows_the_word_without_them():
    lines = ["ᠳᠤᠮᠠ ᠶᠢᠨ"] * 9 + ["ᠳ\u180bᠤᠮᠠ ᠶ\u180bᠢᠨ"]
    assert read_by(trained_on({"mn": lines + lines_in("joiners.mn")[::2]}), lines[-2:]) == lines[-2:]


def test_a_traditional_character_that_the_model_learnt_stays():
    usual = [*lines_in("traditional.zh")[::2], *"打开 文件 关闭 窗口 删除 保存 复制 取消 确定 帮助 然後".split()]  # noqa: SIM905
    assert read_by(trained_on({"zh": usual}), ["然後設置"]) == ["然後设置"]


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        ("هۆججهت شهههر مهرههمهت مههسۇلات", "ھۆججەت شەھەر مەرھەمەت مەھسۇلات"),
        ("ییل دۇنیا کهلمهیدۇ تهییار", "يىل دۇنيا كەلمەيدۇ تەييار"),
        ("كيتاب يېڭي", "كىتاب يېڭى"),
        ("مه\u200cن", "مەن"),
        ("ئۇ الحمد لِلّه", "ئۇ الحمد لِلّه"),
    ],
)
def test_one_arabic_letter_is_a_vowel_or_a_consonant_by_its_neighbours(typed, usual):
    assert read_by(trained_on({"ug": [usual, *lines_in("lookalikes.ug")[::2]]}), [typed]) == [usual]


def test_persian_and_japanese_are_never_folded():
    persian, japanese, uyghur = ["کتاب خانه ایران"], ["設置", "網絡の設置"], lines_in("lookalikes.ug")
    both = trained_on({"ug": uyghur[::2], "fa": persian, "zh": ["网络设置"], "ja": japanese})
    for source, lines in {"fa": persian, "ja": japanese, None: persian + japanese}.items():
        assert read_by(both, lines, source=source) == lines
    assert read_by(both, uyghur[1::2], source="ug") == uyghur[::2]
    assert read_by(trained_on({"zh": ["网络设置", "の"]}), japanese[1:], source="zh")[0].startswith("網絡")


def test_a_term_is_found_in_either_spelling():
    translator = trained_on({"zh": lines_in("traditional.zh")[::2]})
    for term in ("網絡設置", "网络设置"):
        assert result_of(translator, "網絡設置", "en", source="zh-TW", glossary={term: "Network"}).text == "Network"


@pytest.mark.parametrize("name", TYPED[:2])
def test_training_folds_a_few_lines_into_the_spelling_of_the_many(name):
    usual, others, language = lines_in(name)[::2], lines_in(name)[1::2], name[-2:]
    assert list(map(spelling_of_corpus(language, usual + others[:1]), others)) == usual
    assert list(map(spelling_of_corpus(language, usual[:1] + others), others)) == others
    for code in ("zh_tw", "ja", "fa", "ar"):
        assert list(map(spelling_of_corpus(code, usual), others)) == others


def test_training_gives_mongolian_suffixes_the_commoner_joiner_and_keeps_the_selectors():
    old, new = "ᠨᠡᠷ\u180eᠡ\u202fᠶ\u180bᠢ", "ᠨᠡᠷ\u180eᠡ\u180eᠶ\u180bᠢ"
    assert spelling_of_corpus("mn", [old, old, new])(new) == old
    assert spelling_of_corpus("mn", [old, new, new])(old) == new
    spaced = old.replace("\u202f", " ")
    assert spelling_of_corpus("mn", [spaced, new, new])(spaced) == new
    assert spelling_of_corpus("mn", [spaced, spaced, new])(new) == spaced


def test_a_space_before_a_mongolian_suffix_is_folded_unless_the_model_learnt_it():
    joined = ["ᠨᠡᠷ\u180eᠡ\u180eᠶ\u180bᠢᠨ ᠤᠨᠠᠭ", "ᠬᠣᠲᠠ\u180eᠶ\u180bᠢᠨ ᠨᠣᠮ\u180eᠤᠨ"]
    spaced = ["ᠨᠡᠷ\u180eᠡ ᠶ\u180bᠢᠨ ᠤᠨᠠᠭ", "ᠬᠣᠲᠠ ᠶ\u180bᠢᠨ ᠨᠣᠮ ᠤᠨ"]
    assert read_by(trained_on({"mn": joined}), spaced) == joined
    assert read_by(trained_on({"mn": joined + spaced}), spaced) == spaced
    assert read_by(trained_on({"mn": joined}), ["ᠨᠣᠮ https://example.org/a ᠶ\u180bᠢᠨ"]) == ["ᠨᠣᠮ %1\u180eᠶ\u180bᠢᠨ"]


@needs_torch
def test_a_prepared_corpus_is_folded_but_not_its_references(tmp_path):
    usual, others = lines_in("traditional.zh")[::2], lines_in("traditional.zh")[1::2]
    for split, lines in {"train": [*usual, "打开文件", others[0] + "文件"], "test": [others[1] + "吗"]}.items():
        write(tmp_path / f"corpus/{split}.en-zh.zh", lines)
        write(
            tmp_path / f"corpus/{split}.en-zh.en", [f"{split} line {'abcde'[number]}" for number in range(len(lines))]
        )
    assert run(f"cmpt prepare {tmp_path}/corpus --out {tmp_path}/data").returncode == 0
    data = DataFolder(tmp_path / "data")
    assert usual[0] + "文件" in map(data.tokenizer.decode, data.parallel("train", ("en", "zh"))[1])
    assert data.held_out_text("test", ("en", "zh"))[1] == [others[1] + "吗"]


@pytest.mark.parametrize(
    ("to", "expected"), [("zh-Hant", "這裡的網絡"), ("zh-TW", "這裡的網絡"), ("zh-HK", "這裏的網絡")]
)
def test_a_model_of_simplified_chinese_writes_traditional(to, expected):
    translator = scripted({"Network": "这里的网络", "Network %1": "这里的网络%1"}, transforms=USUAL_TRANSFORMS)
    assert result_of(translator, "Network", to).text == result_of(translator, "Network", to, raw=True).text == expected
    assert result_of(translator, "Network {网络}", to).text == expected + "{网络}"
    assert (
        result_of(translator, "这里的网络", to).text
        == result_of(translator, "这里的网络", to, source="zh").text
        == expected
    )
    assert (
        translator.target_language(to) == Languages(translator.card, ["zh"]).target(to) == to.lower().replace("-", "_")
    )


def test_terms_and_tags_hold_in_traditional_chinese():
    translator = scripted({"Network settings": "网络设置", "Network": "网络", "settings": "设置"})
    assert result_of(translator, "Network <b>settings</b>", "zh-Hant").text == "網絡<b>設置</b>"
    result = result_of(translator, "Network settings", "zh-Hant", glossary={"Network": "網絡", "settings": "設定"})
    assert (result.text, kinds(result)) == ("網絡設定", [])
