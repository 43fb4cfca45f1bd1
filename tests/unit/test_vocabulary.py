import io
import pickle
import random
from dataclasses import replace

import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import MODEL_FILE, TOKENIZER_FILE, Tokenizer
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from helpers import UNK, lines_of

AWKWARD = [
    *" \t\n\r\0▁▅\ufeff\ufffd\u202f\u3000\u180e\u2028\x85\x1c<>",
    *("<s>", "<pad>", "</s>", "<unk>"),
    "<mask>",
    "<lang:zh>",
    "<0x41>",
    "<U+0009>",
]


def arbitrary_text(rng):
    def part():
        code = rng.choice([rng.randrange(0x80), rng.randrange(0xD800), rng.randrange(0xE000, 0x110000)])
        return rng.choice([chr(code), rng.choice(AWKWARD), rng.choice("ཀ་ང།ᠮᠣمەن我们")])

    return "".join(part() for _ in range(rng.randrange(12)))


@pytest.mark.parametrize("trained_on_awkward_text", [False, True])
def test_any_text_survives_ids_and_fairseqs_split(tokenizer, trained_on_awkward_text):
    rng = random.Random(1)
    if trained_on_awkward_text:
        tokenizer = Tokenizer(train_sentencepiece({"x": [arbitrary_text(rng) for _ in range(3000)]}, 900), ("zh",))
    texts = [arbitrary_text(rng) for _ in range(5000)] + lines_of("spm_edge.txt") + lines_of("specials.bo")
    assert tokenizer.is_lossless
    assert len(tokenizer.ids) == len(tokenizer)
    for text, ids in zip(texts, tokenizer.encode_batch(texts), strict=True):
        assert all(UNK + 1 <= index < tokenizer.mask for index in ids), ascii(text)
        assert tokenizer.decode(tokenizer.ids[piece] for piece in tokenizer.spell(ids).split()) == text


def test_a_rare_script_keeps_its_letters_and_long_lines_count():
    rng = random.Random(0)
    letters = [chr(code) for code in range(0x1820, 0x1843)]
    samples = {
        "en": ["".join(rng.choices("abcdefgh ", k=40)) for _ in range(3000)],
        "mn": ["".join(letters)],
        "bo": ["".join(rng.choices(["བོད་", "ཡིག་"], k=1000))],
    }
    tokenizer = Tokenizer(train_sentencepiece(samples, 500))
    assert len(tokenizer) <= 501
    assert not set(tokenizer.encode("".join(letters) + "བོད་ཡིག་")) & set(tokenizer.byte_ids)


def learnt_cutter(samples, size):
    tokenizer = Tokenizer(train_sentencepiece(samples, size))
    return lambda text: list(map(tokenizer.piece_text, tokenizer.encode(text)))


def lines_from(words, gap, rng):
    return [gap.join(rng.choices(words, k=rng.randint(2, 9))) for _ in range(600)]


def test_tibetan_pieces_are_one_to_three_whole_syllables():
    words = ["ཆོས་", "ཀྱི་", "རྣམ་གྲངས་", "དགེ་སློང་", "བདུན་", "བརྒྱ་", "བྱང་ཆུབ་སེམས་དཔའ་ཆེན་པོ་", "ལས་", "སེམས་"]
    lines = lines_from(words, "", random.Random(0))
    cut = learnt_cutter({"bo": lines}, 360)
    pieces = {piece for line in lines for piece in cut(line)} - {" "}
    syllables = set("".join(words).split("་"))
    assert all(piece.endswith("་") and set(piece.split("་")) <= syllables for piece in pieces)
    assert {piece.count("་") for piece in pieces} == {1, 2, 3}


@pytest.mark.parametrize(("words", "word"), [("文件 打开 保存 设置", "文件"), ("ཡིག་ཆ་ ཁ་ཕྱེ་ ཉར་ སྒྲིག་", "ཡིག་ཆ་")])
def test_a_word_without_spaces_is_the_same_piece_at_a_lines_start(words, word):
    cut = learnt_cutter({"x": lines_from(words.split(), "", random.Random(0))}, 400)
    assert cut(word) == [" ", word]


def test_chinese_that_was_split_into_words_keeps_the_space_in_its_pieces():
    cut = learnt_cutter({"zh": lines_from(["文件", "打开", "保存", "设置"], " ", random.Random(0))}, 400)
    assert cut("打开 文件") == [" 打开", " 文件"]


def test_common_words_are_pieces_and_a_word_seen_once_is_none():
    words = ["please", "explain", "until", "the", "end", "of", "why", "you", "are", "smiling"]
    cut = learnt_cutter({"en": [*lines_from(words, " ", random.Random(0)), "the passphrase"]}, 1000)
    assert cut(" ".join(words)) == [f" {word}" for word in words]
    assert len(cut("passphrase")) > 6


@pytest.mark.parametrize("size", [1000, 8000])
def test_a_common_syllable_outlives_the_rare_phrases_that_hold_it(size):
    rng, syllables = random.Random(0), [f"{first}{vowel}{last}་" for first in "ཀགདབ" for vowel in "ིེོ" for last in "ངནས"]
    cut = learnt_cutter({"bo": ["".join(rng.choices(syllables, k=5)) + "%" for _ in range(200)]}, size)
    assert [cut(f"{syllable}%")[1:] for syllable in syllables] == [[syllable, "%"] for syllable in syllables]


def test_tangut_characters_are_not_taken_for_syllables():
    cut = learnt_cutter({"bo": ["བོད་ཡིག་ \U00017000\U00017001"] * 20}, 400)
    assert cut("བོད་ཡིག་ \U00017000\U00017001") == [" ", "བོད་ཡིག་", " \U00017000\U00017001"]


def test_an_alphabet_larger_than_the_vocabulary_falls_back_to_bytes():
    text = "".join(map(chr, range(0x4E00, 0x5200)))
    tokenizer = Tokenizer(train_sentencepiece({"zh": [text]}, 320))
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_a_new_language_moves_no_id(tokenizer):
    grown = tokenizer.with_languages(["aa", "zh"])
    assert grown.symbols == [*tokenizer.symbols, "<lang:aa>"]
    assert grown.fingerprint == tokenizer.fingerprint
    with pytest.raises(UserError, match="unknown language 'aa'; the vocabulary has bo, mn, ug, zh"):
        tokenizer.tag("aa")


def test_normalisation_is_stored_and_applied(tokenizer, tmp_path):
    replace(tokenizer, normalization=("uyghur",)).save(tmp_path)
    loaded = pickle.loads(pickle.dumps(Tokenizer.load(tmp_path)))
    assert loaded.fingerprint != tokenizer.fingerprint
    assert loaded.decode(loaded.encode("ﻣﻪﻥ")) == "مەن"


def test_a_swapped_model_and_a_newer_format_are_refused(tokenizer, tmp_path):
    tokenizer.save(tmp_path)
    (tmp_path / MODEL_FILE).write_bytes(b"other")
    with pytest.raises(UserError, match="does not match"):
        Tokenizer.load(tmp_path)
    (tmp_path / TOKENIZER_FILE).write_text('{"format": 99}')
    with pytest.raises(UserError, match=r"format 99.*upgrade"):
        Tokenizer.load(tmp_path)


def test_a_stock_model_gets_xlm_rs_ids_and_its_special_strings_stay_text():
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(lines_of("spm_roundtrip.ug")), model_writer=model, vocab_size=60,
        hard_vocab_limit=False, user_defined_symbols=["<mask>", "<pad>"], minloglevel=2,
    )  # fmt: skip
    stock, ours = SentencePieceProcessor(model_proto=model.getvalue()), Tokenizer(model.getvalue())
    text = "مەن 我 <mask> <pad>"
    assert ours.encode(text) == [index + 1 if index else UNK for index in stock.encode(text)]
    assert ours.mask == len(stock) + 1
    assert len(ours.ids) == len(ours)
    assert not ours.is_lossless
