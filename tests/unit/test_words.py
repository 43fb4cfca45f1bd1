import random
import string
from itertools import permutations, product

import pytest

from fairseq_cmpt.metrics.error_analysis import ErrorAnalysis
from fairseq_cmpt.text.word_list import WordList, learn_words
from fairseq_cmpt.text.words import WordSplitter, words_of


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


def word_list(direction, pairs, dictionary=(), compounds=()):
    split = WordSplitter(compounds)
    return WordList(direction, learn_words(direction, pairs, split, 10**6), split, dictionary)


ANIMALS = [("perro", "dog"), ("gato", "cat"), ("oso", "bear"), ("Ana", "Ann")]
SEEING = [(f"{a} ve {b}", f"{x} sees {y}") for (a, x), (b, y) in permutations(ANIMALS, 2)] + [("perro", "dog")]


def test_a_compound_stays_whole_and_no_text_is_lost():
    split = WordSplitter(["文件", "文件夹", "ཡིག་ཆ་", "give up"])
    assert split("打开文件夹，文件。")[1::2] == ["打", "开", "文件夹", "文件"]
    assert split("ཡིག་ཆ་སུབ།") == ["", "ཡིག་ཆ", "་", "སུབ", "།"]
    assert split("give up") == ["", "give", " ", "up", ""]


def test_word_for_word_keeps_capitals_and_signs_and_copies_the_unknown():
    words = word_list(("es", "en"), SEEING)
    assert words.translate("Gato ve Ana, 12 lobos (oso).") == "Cat sees Ann, 12 lobos (bear)."
    assert words.translate("") == ""


def test_word_for_word_writes_each_scripts_own_spacing_and_stops():
    pairs = [("ཡིག་ཆ་སུབ།", "删除文件。"), ("ཡིག་ཆ།", "文件。"), ("སུབ།", "删除。")]
    compounds = ["ཡིག་ཆ", "文件", "删除"]
    assert word_list(("bo", "zh"), pairs, (), compounds).translate("ཡིག་ཆ་སུབ། PDF་སུབ།") == "文件删除。PDF删除。"
    turned = [pair[::-1] for pair in pairs]
    assert word_list(("zh", "bo"), turned, (), compounds).translate("删除文件") == "སུབ་ཡིག་ཆ"
    assert word_list(("zh", "bo"), turned, (), compounds).translate("删除。文件。") == "སུབ། ཡིག་ཆ།"
    english = word_list(("en", "zh"), [("file", "文件"), ("delete", "删除")], (), compounds)
    assert english.translate("delete file, 3.5 file.") == "删除文件，3.5文件。"


def test_a_dictionary_gives_the_words_that_the_pairs_lack_by_their_first_sense():
    words = word_list(("es", "en"), SEEING, [("lobo", "wolf"), ("lobo", "wolves"), ("perro", "hound")])
    assert words.translate("lobo ve perro") == "wolf sees dog"


def test_dropped_and_unsupported_words_are_counted():
    rng = random.Random(1)
    known = {f"s{a}{b}": f"t{a}{b}" for a, b in product(string.ascii_lowercase, repeat=2)}
    sources = [rng.sample(sorted(known), 4) for _ in range(2000)]
    pairs = [(" ".join(one), " ".join(map(known.get, one))) for one in sources]
    words = word_list(("es", "en"), pairs)
    assert words.unmatched("saa sbb scc new", "tcc taa tbb") == (0, 0)
    assert words.unmatched("saa sbb scc", "taa tzz") == (2, 1)
    assert words.unmatched("saa sbb scc", "saa sbb scc") == (3, 0)
    assert word_list(("es", "en"), pairs, [("saa", "tzz")]).unmatched("saa sbb", "tzz tbb") == (0, 0)
    systems = {"A": [["taa tzz"], ["taa tbb tcc"]]}
    page = ErrorAnalysis("", ("es", "en"), ["saa sbb scc"], [["taa tbb"]], systems, words=words)
    assert list(page.unmatched_words().values()) == [(1, [1]), (0, [0.5])]
    assert words.novelty("saa sbb") < 0.2 < words.novelty("saa new") < words.novelty("new") == 1
