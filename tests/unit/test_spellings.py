"""Text is read as the model learnt it, however people type it."""

import re
import unicodedata
from itertools import count

import pytest

from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS, transform_for_training, transform_source
from scripted import result_of, scripted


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


@pytest.mark.parametrize("line", ["\ue32d\ue26c\ue27e\ue2f9 \ue2b1\ue276", "Open \uf300\uf312"])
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
