import pytest

from fairseq_cmpt.text.words import words_of


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ye' tö 25 kã̀ne, Sir.", ["ye'", "tö", "25", "kã̀ne", "sir"]),
        ("打开ext4分区。", ["打", "开", "ext", "4", "分", "区"]),
        ("བཀྲ་ཤིས་བདེ་ལེགས། ༢༠", ["བཀྲ", "ཤིས", "བདེ", "ལེགས", "༢༠"]),
        ("ياخشى، دوستۇم؟", ["ياخشى", "دوستۇم"]),
        ("ᠰᠠᠶ\u180eᠠ\u202fᠶᠢᠨ᠃", ["ᠰᠠᠶ\u180eᠠ", "ᠶᠢᠨ"]),
    ],
)
def test_words_are_found_in_each_script(text, words):
    assert words_of(text) == words
