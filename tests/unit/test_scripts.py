"""Languages, normalisation and splitting: what depends on the script."""

import os
import random
import subprocess
import sys

import pytest

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import (
    find_language,
    is_wrong_script,
    parse_directions,
    parse_language,
    same_language,
    shortest_code,
)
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
        ("打开", "bod", True),
        ("Монгол хэл", "khk", False),
        ("ཀ", "src", False),
        ("https://example.org/help", "zh", False),
        ("help@example.org: %s {name}", "zh", False),
        ("See www.example.org", "zh", True),
    ],
)
def test_wrong_script(text, language, wrong):
    assert is_wrong_script(text, language) == wrong


def test_codes_agree_by_language_and_script():
    groups = [
        "zh zh-CN zho_Hans cmn zh_hans_cn zho_simpl",
        "zh-TW zho_Hant",
        "mn mn_Mong mn-CN mvf",
        "khk_Cyrl mn_cyrl mn-MN khk",
        "bo bod_Tibt tib",
        "bo-Latn",
        "bo_classical",
        "bzd bzd_Latn",
    ]
    codes = [(code, group) for group in groups for code in group.split()]
    for code, group in codes:
        assert [other for other, _ in codes if same_language(code, other)] == group.split()
    assert list(map(shortest_code, ["eng_Latn", "zh_CN", "zh-TW", "khk_Cyrl"])) == ["en", "zh", "zh_tw", "mn_cyrl"]
    assert find_language("zh", ["zho_Hant", "zho_Hans"]) == "zho_Hans"
    assert find_language("en", ["en_us", "en_gb"]) is find_language("mn", ["khk_Cyrl"]) is None
    assert find_language("en-GB", ["en", "en_gb"]) == "en_gb"


def test_directions_as_users_type_them():
    assert parse_directions("BO-zh, ug-zh,bo-zh,") == [("bo", "zh"), ("ug", "zh")]
    assert parse_directions("en-zh-TW bo-Latn-zh zh-cn-en pt-br") == [
        ("en", "zh_tw"),
        ("bo_latn", "zh"),
        ("zh_cn", "en"),
        ("pt", "br"),
    ]
    assert list(map(parse_language, ["ug-Latn", "zh-Hans-CN", "pt-BR"])) == ["ug_latn", "zh_hans_cn", "pt_br"]
    with pytest.raises(UserError, match="no language code"):
        parse_language("bo-zh")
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


@pytest.mark.parametrize("has_profile", [False, True])
def test_a_new_script_is_one_profile(has_profile):
    program = """
from fairseq_cmpt.text.numbers import compare_numbers
from fairseq_cmpt.text.punctuation import own_sign
from fairseq_cmpt.text.spellings import fold
from fairseq_cmpt.text.splitting import split_to_fit
from fairseq_cmpt.translation.glossary import Glossary
print(
    split_to_fit("ա բ գ դ՝ ե", lambda part: len(part) < 9) == ["ա բ գ դ՝", "ե"],
    own_sign("。", "hy") == "։",
    fold("և") == "եւ",
    not any(compare_numbers("2 միլիոն", "200万", (), "zh")),
    [*Glossary({"գիրք": "书"}).find("գիրքը")] == [(0, 4, "书")],
)"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.check_output([sys.executable, "-c", "import toy_script" * has_profile + program], env=environment)
    assert done.decode().split() == [str(has_profile)] * 5
