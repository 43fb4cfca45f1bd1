"""`--dictionary`: how its files are read, and what training gets of them."""

import random
from itertools import product

import pytest

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.corpus.dictionaries import dictionary_sources, read_entries
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.runs.run_data import corpus_fingerprint
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece, with_whole_words
from helpers import build_job, write

PAIRS = [("ug", "zh"), ("bo", "zh")]
ENTRIES = [("ཁྱི", "狗"), ("ཁྱི", "犬"), ("རྟ", "马"), ("ཆུ", "水")]


def entries(path, pairs=PAIRS):
    return read_entries(dictionary_sources([path], pairs, "utf-8"))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("words.tsv", ["bo\tzh", "ཁྱི\t狗", "ཁྱི\t犬", "རྟ\t马", "ཆུ\t水"]),
        ("words.tsv", ["ཁྱི།\t狗；犬", "རྟ་\t马（动物）", "ཆུ\t水", "ཆུ\t水"]),
        ("WORDS.CSV", ["\ufeffA word list", "", "Chinese;Tibetan", "狗，犬;ཁྱི", "", "马;རྟ", "水;ཆུ", "火;"]),
    ],
)
def test_a_dictionary_gives_an_entry_for_each_sense_however_it_is_saved(tmp_path, name, rows):
    assert entries(write(tmp_path / name, rows)) == {("bo", "zh"): ENTRIES}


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
