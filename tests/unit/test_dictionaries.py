"""`--dictionary`: how its files are read, and what training gets of them."""

import random
from itertools import product

import pytest

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.corpus.dictionaries import dictionary_sources, read_entries
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.prepare import PrepareOptions, all_sources, prepare
from fairseq_cmpt.runs.run_data import corpus_fingerprint
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.senses import senses_of
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece, with_whole_words
from helpers import build_job, write

PAIRS = [("ug", "zh"), ("bo", "zh")]
ENTRIES = [("ཁྱི", "狗"), ("ཁྱི", "犬"), ("རྟ", "马"), ("ཆུ", "水")]


def entries(path, pairs=PAIRS, **flags):
    return read_entries(dictionary_sources([path], pairs, ReadOptions(**flags)))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("words.tsv", ["bo\tzh", "ཁྱི\t狗", "ཁྱི\t犬", "རྟ\t马", "ཆུ\t水"]),
        ("words.tsv", ["ཁྱི།\t狗；犬", "རྟ་\t马（动物）", "ཆུ\t水", "ཆུ\t水"]),
        ("WORDS.CSV", ["\ufeffA word list", "", "Chinese;Tibetan", "狗，犬;ཁྱི", "", "马;རྟ", "水;ཆུ", "火;"]),
        ("words.csv", ["bo,zh", 'ཁྱི,"狗', '犬"', "རྟ,马", "ཆུ,水"]),
        ("words.csv", ["ཁྱི,狗;犬", "རྟ,马;马", "ཆུ,水;水"]),
        ("words.csv", ["狗,犬;ཁྱི", "马,马;རྟ", "水,水;ཆུ"]),
    ],
)
def test_a_dictionary_gives_an_entry_for_each_sense_however_it_is_saved(tmp_path, name, rows):
    assert entries(write(tmp_path / name, rows)) == {("bo", "zh"): ENTRIES}


@pytest.mark.parametrize(
    ("senses", "cells"),
    [
        (
            ["dog", "hound"],
            ["1. dog 2. hound", "1) dog; 2) hound", "dog / hound", "n. dog v. hound", "dog (a (b)), hound"],
        ),
        (["狗", "犬"], ["①狗②犬", "1.狗；2.犬", "1、狗 2、犬", "狗/犬", "【名】狗，〈书〉犬", "n.狗；〔古〕犬（old)"]),
        (["color"], ["colo(u)r", "<n> color"]),
        (["中华人民共和国", "中国"], ["中华人民共和国，中国"]),
        (["dog", "an animal that is kept to guard the house, or to hunt"], None),
        *(([cell], None) for cell in ("km/h", "2.5 litres", "vitamin B1. Rare", "Henry V. of England", "to run")),
    ],
)
def test_senses_are_found_as_dictionaries_write_them(senses, cells):
    for cell in cells or ["; ".join(senses)]:
        assert senses_of(cell) == senses, cell


def test_a_semicolon_between_senses_is_no_separator_in_one_script_either(tmp_path):
    path = write(tmp_path / "words.csv", ["perro,dog; hound", "gato,cat; puss", "oso,bear; bruin"])
    assert entries(path, [("es", "en")])["en", "es"][:3] == [("dog", "perro"), ("hound", "perro"), ("cat", "gato")]


def test_a_dictionary_in_the_corpus_folder_gives_no_sentences(tmp_path):
    text = write(tmp_path / "corpus/text.bo-zh.tsv", ["ཁྱི་འདུག\t有狗。", "རྟ་འདུག\t有马。"])
    words = write(tmp_path / "corpus/words.bo-zh.tsv", map("\t".join, ENTRIES))
    options = PrepareOptions(dictionary=[tmp_path / "corpus/../corpus" / words.name])
    found = all_sources([tmp_path / "corpus"], options)
    assert [(source.paths[0].name, source.split) for source in found] == [
        (text.name, "train"),
        (words.name, "dictionary"),
    ]
    with pytest.raises(UserError, match="no text beside the --dictionary"):
        all_sources([words], options)


def test_the_columns_that_an_error_asks_for_settle_it_and_spoil_no_clear_file(tmp_path):
    rows = ["Word,Meaning,Example", "ئىت,dog,It is a dog", "ئات,horse,It is a horse", "سۇ,water,It is water"]
    unclear, pairs = write(tmp_path / "words.csv", rows), [("ug", "en")]
    with pytest.raises(UserError, match="--columns 'Word,Meaning'"):
        entries(unclear, pairs)
    assert entries(unclear, pairs, columns=["Word", "Meaning"])["en", "ug"][0] == ("dog", "ئىت")
    clear = write(tmp_path / "clear.tsv", map("\t".join, ENTRIES))
    assert entries(clear, columns=["2", "3"]) == {("bo", "zh"): ENTRIES}


def test_a_column_is_not_guessed_to_be_in_two_languages(tmp_path):
    path = write(tmp_path / "words.tsv", ["ئىت\tdog", "ئات\thorse", "سۇ\twater"])
    with pytest.raises(UserError, match="column 2 may be en or fr"):
        entries(path, [("ug", "en"), ("ug", "fr")])


def test_one_pairs_unclear_columns_are_not_passed_over_for_anothers_clear_ones(tmp_path):
    rows = ["Tibetan,Chinese,English 1,English 2", "ཁྱི,狗,dog,hound", "རྟ,马,horse,steed", "ཆུ,水,water,river"]
    path, pairs = write(tmp_path / "words.csv", rows), [("bo", "en"), *PAIRS]
    assert list(entries(path)) == [("bo", "zh")]
    with pytest.raises(UserError, match="both English 1 and English 2 may be en"):
        entries(path, pairs)
    assert entries(path, pairs, columns=["Tibetan", "English 1"])["bo", "en"][0] == ("ཁྱི", "dog")


def test_a_sample_entry_is_shown(tmp_path, caplog):
    with caplog.at_level("INFO"):
        entries(write(tmp_path / "words.tsv", map("\t".join, ENTRIES)))
    assert "bo: ཁྱི\n  zh: 狗" in caplog.text


def test_the_commas_of_a_definition_or_a_number_part_no_senses(tmp_path):
    senses = ["a small bird that lives high in the hills, and sings", "10,000 men"]
    path = write(tmp_path / "words.tsv", ["bo\ten", f"བྱ\t{senses[0]}", f"ཁྲི\t{senses[1]}"])
    assert [english for _, english in entries(path, [("bo", "en")])["bo", "en"]] == senses


def test_a_dictionary_of_other_languages_or_none_at_all_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"words\.tsv"):
        entries(write(tmp_path / "words.tsv", ["ug\ten", "ئىت\tdog", "ئات\thorse"]))
    with pytest.raises(UserError, match="does not exist"):
        entries(tmp_path / "none.tsv")


def test_entries_are_trained_on_alone_and_in_sentences_and_never_held_out(tmp_path):
    syllables = map("".join, product("ཀཁགངཅཆཇཉ", repeat=3))
    names, rng = [(syllable, chr(0x4E00 + n)) for n, syllable in enumerate(syllables)], random.Random(0)
    rows = [rng.sample(names, rng.randint(2, 5)) for _ in range(600)]
    corpus = write(
        tmp_path / "corpus/train.bo-zh.tsv",
        ["bo\tzh", *("་".join(a for a, _ in row) + "\t" + "".join(b for _, b in row) for row in rows)],
    )
    dictionary = write(tmp_path / "words.tsv", ["bo\tzh", *map("\t".join, ENTRIES)])
    options = PrepareOptions(dictionary=[dictionary], vocab_size=1500)
    report = prepare([corpus], tmp_path / "data", options)
    assert report["dictionaries"] == {"bo-zh": 4}
    assert report["texts"]["bo-zh"]["read"] == 600
    assert DataFolder(tmp_path / "data").word_list(("zh", "bo")).translate("水马") == "ཆུ་རྟ"

    job = build_job(tmp_path / "data", "--swapping 1 --mask-rate 0")
    batch = job.train.collater(list(job.train.ordered_indices()))
    decode = job.task.tokenizer.decode
    pairs = list(
        zip(*(map(decode, side.tolist()) for side in (batch["net_input"]["src_tokens"], batch["target"])), strict=True)
    )
    assert set(ENTRIES) <= set(pairs)
    assert any("རྟ" in source and "马" in target and len(target) > 2 for source, target in pairs)

    again = prepare([tmp_path / "data/manifest.yaml"], tmp_path / "again", PrepareOptions(vocab_size=1500))
    assert again["dictionaries"] == report["dictionaries"]
    before = corpus_fingerprint([corpus], options)
    write(dictionary, ["bo\tzh", *map("\t".join, ENTRIES[:3])])
    assert corpus_fingerprint([corpus], options) != before


def test_a_dictionarys_words_are_single_pieces_that_the_lexicon_links(tmp_path):
    rng = random.Random(0)
    known = ["".join(rng.choices("aeiklmnorstu", k=4)) for _ in range(50)]
    rows = [" ".join(rng.sample(known, 4)) for _ in range(400)]
    corpus = write(tmp_path / "corpus/train.es-en.tsv", ["es\ten", *(f"{row}\t{row[::-1]}" for row in rows)])
    dictionary = write(tmp_path / "words.tsv", ["es\ten", "salmonete\tmullet", "ratón\tmouse"])
    prepare([corpus], tmp_path / "data", PrepareOptions(dictionary=[dictionary], vocab_size=400))
    data = DataFolder(tmp_path / "data")
    (source,), (target,) = data.tokenizer.encode_batch(["salmonete", "mullet"])
    lexicon = data.lexicon(("es", "en"))
    assert lexicon.targets[lexicon.sources == source].tolist() == [target]
    assert data.tokenizer.decode(data.tokenizer.encode("salmonetes, ratón")) == "salmonetes, ratón"


def test_a_large_dictionary_at_most_doubles_the_vocabulary():
    model = train_sentencepiece({"en": ["the cat sat on the mat"] * 20}, 400)
    entries = [("".join(letters), "cat") for size in (6, 3) for letters in product("cathe", repeat=size)]
    before, after = (Tokenizer(one) for one in (model, with_whole_words(model, entries, [])))
    assert len(before) < len(after) < 2 * len(before) - 256
    assert len(after.encode("cce")) == 1 < len(after.encode("cccccc"))


@pytest.mark.parametrize(
    ("sentence", "seen", "unseen", "using"),
    [("ཀ་ཁ་ག་ང་ཅ་ཆ།", "ཁ་ག་ང་ཅ", "ཆ་ཀ་ང", "ག་ཆ་ཀ་ང་ཁ།"), ("甲乙丙丁戊己。", "乙丙丁戊", "己甲", "丙己甲丁。")],
)
def test_without_spaces_only_a_word_that_training_lacks_becomes_a_piece(sentence, seen, unseen, using):
    letters = [f"{letter}་" if "་" in sentence else letter for letter in sentence if letter.isalpha()]
    model = train_sentencepiece({"any": [*letters * 9, sentence]}, 400)
    before = Tokenizer(model)
    after = Tokenizer(with_whole_words(model, [(seen,), (unseen,)], [sentence]))
    assert after.encode(sentence) == before.encode(sentence)
    assert len(after) == len(before) + 1
    assert unseen in map(after.piece_text, after.encode(using))
