"""The words for train, valid and test, as they stand in the names of files, folders and sheets."""

import re

_SPLITS = {
    "train": re.compile("train(ing)?(set|data)?|训练集?|訓練集?"),
    "valid": re.compile("(news|wmt)?(val|valid|validation|dev|eval)(set|data)?|验证集?|驗證集?|开发集|開發集"),
    "test": re.compile("(news|wmt|dev)?(test|tst)(ing|set|data|[ab])?|测试集?|測試集?"),
}
_WORD = re.compile("[a-z]+|训练|訓練|验证|驗證|开发集|開發集|测试|測試")  # Chinese has no spaces between words


def split_of_word(word: str) -> str | None:
    """The split that one word in small letters names, if any."""
    return next((split for split, words in _SPLITS.items() if words.fullmatch(word)), None)


def splits_in(name: str) -> list[str]:
    """The splits that the words of a name give, as in `test_set` and `藏汉测试集`."""
    return list(dict.fromkeys(filter(None, map(split_of_word, _WORD.findall(name.lower())))))
