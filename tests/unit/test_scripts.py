"""Languages, normalisation and splitting: what depends on the script."""

import random

import pytest

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_wrong_script, parse_directions
from fairseq_cmpt.text.normalization import RULES, normalize
from fairseq_cmpt.text.splitting import encode_in_parts, split_to_fit


@pytest.mark.parametrize(
    ("text", "language", "wrong"),
    [
        ("打开 LibreOffice Writer", "zh", False),
        ("%1 / 100", "bo", False),
        ("Open file", "zh", True),
        ("打开文件 ཀ", "bo", True),
        ("Монгол хэл", "mn", True),
        ("Монгол хэл", "mn_cyrl", False),
        ("ᠮᠣᠩᠭᠣᠯ", "mn", False),
        ("ﻣﻪﻥ", "ug", False),
        ("这是 an 例子", "en", True),
        ("The word 例 is rare", "en", False),
        ("Größe", "de", False),
        ("ひらがなと漢字", "ja", False),
        ("打开", "bod_tibt", True),
        ("anything ཀ", "src", False),
    ],
)
def test_wrong_script(text, language, wrong):
    assert is_wrong_script(text, language) == wrong


def test_directions_as_users_type_them():
    assert parse_directions("BO-zh, ug-zh,bo-zh,") == [("bo", "zh"), ("ug", "zh")]
    for mistake in ("bo", "zh-zh", "bo-zh-en", "../a-b", ""):
        with pytest.raises(UserError):
            parse_directions(mistake)


@pytest.mark.parametrize(
    ("rule", "text", "expected"),
    [
        ("uyghur", "\ufee3\ufeea\ufee5 \ufeeb\ufe8e ﬁ，", "\u0645\u06d5\u0646 \u06be\u0627 ﬁ，"),
        ("mongolian", "ᠨᠣᠮ ᠤᠨ ᠭᠡᠷ\u180eᠲᠦ", "ᠨᠣᠮ\u202fᠤᠨ ᠭᠡᠷ\u202fᠲᠦ"),
        ("mongolian", "ᠹᠠᠢᠯ\u180eᠤ\u180bᠨ", "ᠹᠠᠢᠯ\u202fᠤ\u180bᠨ"),
        # A vowel separator, and a word that only begins like a suffix.
        ("mongolian", "ᠰᠠᠷ\u180eᠠ ᠤᠨᠠᠭ\u180eᠠ", "ᠰᠠᠷ\u180eᠠ ᠤᠨᠠᠭ\u180eᠠ"),
        ("spaces", " a \t b\u202fc ", "a b\u202fc"),
        ("nfc", "e\u0301，", "é，"),
    ],
)
def test_normalisation(rule, text, expected):
    assert normalize(text, [rule]) == expected
    assert normalize(expected, [rule]) == expected


def test_all_rules_together_need_one_pass():
    assert normalize("ᠨᠣᠮ  ᠤᠨ", RULES) == "ᠨᠣᠮ\u202fᠤᠨ"


@pytest.mark.parametrize(
    "parts",
    [
        ["你好。", "他说：“走！”", "好吗？"],
        ["ཀ་ཁ་ག། །", "ང་ཅ་ཆ།"],
        ["ᠮᠣᠩᠭᠣᠯ᠃", "ᠬᠡᠯᠡ᠃"],
        ["بارامسىز؟", "ھەئە."],
        ["Pi is 3.1.", "Yes."],
        ["ᠮᠣᠩᠭᠣᠯ\u202fᠤᠨ", "ᠬᠡᠯᠡ"],
    ],
)
def test_long_text_is_split_at_its_best_breaks(parts):
    assert split_to_fit(" ".join(parts), lambda text: len(text) <= 10) == parts


def test_without_sentence_ends_it_is_split_at_tsheg():
    assert split_to_fit("བོད་ཡིག་སློབ་སྦྱོང", lambda text: len(text) <= 10) == ["བོད་ཡིག་", "སློབ་སྦྱོང"]


def test_parts_fit_and_lose_only_white_space(tokenizer):
    rng = random.Random(0)
    for _ in range(100):
        text = "".join(rng.choices("ཀཁ་། 我们。，😀\u0301", k=rng.randrange(200)))
        parts = encode_in_parts(text, tokenizer, limit=10)
        assert all(0 < len(ids) <= 10 for ids in parts)
        assert "".join(map(tokenizer.decode, parts)).replace(" ", "") == text.replace(" ", "")
