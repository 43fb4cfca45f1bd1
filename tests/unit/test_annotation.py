"""With the real spaCy pipeline and WordNet."""

import json

import pytest

from fairseq_cmpt.corpus.annotation import Parser, with_synsets
from fairseq_cmpt.corpus.labels import NO_LABEL, UNSEEN, label_pieces, parse_objectives
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.formats.conllu import (
    AnnotatedSentence,
    Word,
    as_conllu,
    locate,
    read_conllu,
    read_conllu_blocks,
    rows_with_synsets,
)
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ragged import Ragged
from fairseq_cmpt.support.storage import FORMAT_VERSION
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from foreign import WORDPIECES
from helpers import lines_of, write

BERT = Tokenizer.of_wordpieces("\n".join(WORDPIECES), {"lowercase": False})


def table(text):
    return ["\t".join(row.split()) if row[:1].isdigit() else row for row in text.split("\n")]


TREEBANK = table("""# text = Il vient du  café, don't
1 Il il PRON _ _ 2 nsubj _ _
2 vient venir VERB _ _ 0 root _ _
2.1 va aller VERB _ _ _ _ 2:conj _
3-4 du _ _ _ _ _ _ _ _
3 de de ADP _ _ 5 case _ _
4 le le DET _ _ 5 det _ _
5 café café NOUN _ _ 2 obl _ SpaceAfter=No|Synset=cafe.n.01
6 , , PUNCT _ _ 2 punct _ _
7-8 don't _ _ _ _ _ _ _ _
7 do do AUX _ _ 2 aux _ _
8 n't not PART _ _ 7 advmod _ _
""")


@pytest.fixture(scope="module")
def annotate():
    parser = Parser()
    return lambda *texts: list(with_synsets(parser.parse(texts)))


def test_the_papers_examples(annotate):
    horse, lady = annotate("A person on a horse jumps over a broken down airplane.", "The lady is weeding her garden.")
    tags = [word.pos for word in horse.words]
    assert " ".join(tags) == "DET NOUN ADP DET NOUN VERB ADP DET VERB ADP NOUN PUNCT"
    assert [word.synset for word in lady.words] == [
        None,
        "lady.n.01",
        "be.v.01",
        "weed.v.01",
        None,
        "garden.n.01",
        None,
    ]
    assert [word.parent for word in lady.words] == [1, 3, 3, 3, 5, 3, 3]

    pieces = {BERT.symbols[piece.id]: piece[1:] for piece in label_pieces(lady, BERT)}
    assert pieces["we"] == pieces["##ed"] == pieces["##ing"] == ("VERB", "##ed", "weed.v.01")
    assert pieces["."] == ("PUNCT", "##ed", "no_syn")


def test_synsets_go_by_lemma_and_part_of_speech(annotate):
    (sentence,) = annotate("He was sure that the town has men.")
    synsets = {word.form: word.synset for word in sentence.words}
    assert (synsets["was"], synsets["has"], synsets["men"]) == ("be.v.01", "have.v.01", "man.n.01")


@pytest.mark.parametrize("kind", ["wordpiece", "lossless", "bytes"])
def test_each_piece_gets_its_words_label(annotate, tokenizer, kind):
    lines = lines_of("nli_align.txt")
    lossless = Tokenizer(train_sentencepiece({"en": lines * 3}, 400))
    tokenizer = {"wordpiece": BERT, "lossless": lossless, "bytes": tokenizer}[kind]
    for line, sentence in zip(lines, annotate(*lines), strict=True):
        numbered = [word._replace(pos=str(index)) for index, word in enumerate(sentence.words)]
        pieces = label_pieces(sentence._replace(words=numbered), tokenizer)
        assert [piece.id for piece in pieces] == tokenizer.encode(line)
        assert [int(piece.pos) for piece in pieces] == sorted(int(piece.pos) for piece in pieces)
        for index, word in enumerate(sentence.words):
            spelled = tokenizer.decode(piece.id for piece in pieces if piece.pos == str(index)).replace(" ", "")
            # Only "can't" and "cannot" have a piece that may span two words.
            if word.form not in ("ca", "n't", "can", "not"):
                assert spelled == (word.form if word.form.isascii() or kind != "wordpiece" else "[UNK]")


def test_a_piece_across_two_words_goes_to_the_one_that_it_holds_more_of():
    words = [Word("w", pos="ONE", parent=0), Word("eed", pos="TWO", parent=0), Word("ca", pos="A"), Word("n", pos="B")]
    pieces = label_pieces(AnnotatedSentence("weed can", words), BERT)
    expected = [("we", "ONE", "we"), ("##ed", "TWO", "we"), ("can", "A", None)]
    assert [(BERT.symbols[piece.id], piece.pos, piece.parent) for piece in pieces] == expected


@pytest.mark.parametrize("has_text", [True, False])
def test_multiword_tokens_and_empty_nodes(tmp_path, has_text):
    (sentence,) = read_conllu(write(tmp_path / "in", TREEBANK[not has_text :]))
    covered = [sentence.text[slice(*span)] for span in locate(sentence.text, sentence.words)]
    assert covered == ["Il", "vient", "du", "du", "café", ",", "do", "n't"]
    assert [word.parent for word in sentence.words] == [1, 1, 4, 4, 1, 1, 1, 6]
    assert sentence.words[4].synset == "cafe.n.01"
    ((rows, _),) = read_conllu_blocks(tmp_path / "in")
    assert list(read_conllu(write(tmp_path / "out", rows_with_synsets(rows, sentence.words).split("\n")))) == [sentence]


def test_an_empty_last_column_and_two_spaces_shift_no_column(tmp_path):
    (sentence,) = read_conllu(write(tmp_path / "in", ["1\ta\ta  b\tX\t_\t_\t0\troot\t_\t"]))
    assert sentence.words == [Word("a", "a b", "X", 0, "root")]


def test_what_spacy_gives_is_read_back(annotate, tmp_path):
    sentences = annotate(*lines_of("nli_align.txt"), "# text = a | b_c _ \t 1.5\u2028x", "  ")
    text = "".join(as_conllu(sentence, 1) for sentence in sentences)
    read = list(read_conllu(write(tmp_path / "out", text.split("\n"))))
    assert [(s.text, [(w.form, w.pos, w.parent, w.synset) for w in s.words]) for s in read] == [
        (s.text, [(w.form, w.pos, w.parent, w.synset) for w in s.words]) for s in sentences
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["1 a a X _ _ 0 root _ _"], "line 1: CoNLL-U needs 10"),
        (table("# text = b\n1 a a X _ _ 0 root _ _"), "line 1: the words do not follow"),
        (table("\n1 a a X _ _ 7 root _ _"), "line 2: a word's head"),
        (table("1 a a X _ _ 0 root _ _\n1 b b X _ _ 0 root _ _"), "blank line"),
        (table("1 a a X _ _ x root _ _"), "no CoNLL-U"),
        ([*table("1 a a X _ _ 0 root _ _"), "_\tb" + "\t_" * 8], "numbered from 1"),
    ],
)
def test_broken_conllu_is_refused_with_its_line(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        list(read_conllu(write(tmp_path / "in", rows)))


def test_labels_are_binarised_and_unseen_ones_marked(tmp_path):
    (tmp_path / "bert").mkdir()
    BERT.save(tmp_path / "bert")
    dog, cat = table("1 dog _ NOUN _ _ 0 root _ _\n"), table("1 cat _ NOUN _ _ 0 root _ _\n2 runs _ VERB _ _ _ _ _ _\n")
    write(tmp_path / "ud/en_ewt-ud-train.conllu", dog + cat)
    write(tmp_path / "ud/valid.en.conllu", cat)
    report = prepare([tmp_path / "ud"], tmp_path / "data", PrepareOptions(vocab=tmp_path / "bert"))
    assert report["annotation"]["train.en"] == {"sentences": 1, "pieces": 1, "leak": 1}
    assert json.loads((tmp_path / "data/labels.json").read_bytes()) == {
        "format": FORMAT_VERSION,
        "pos": ["NOUN"],
        "parent": ["dog"],
    }
    expected = [[BERT.ids["cat"], 0, UNSEEN, NO_LABEL], [BERT.ids["runs"], UNSEEN, NO_LABEL, NO_LABEL]]
    assert Ragged(tmp_path / "data/valid.en.tags")[0].tolist() == expected


def test_what_is_missing_is_named_with_its_command():
    with pytest.raises(UserError, match="python -m spacy download xx_none"):
        Parser("xx_none")
    with pytest.raises(UserError, match="unknown objective 'lemma'"):
        parse_objectives("POS+lemma")
    with pytest.raises(UserError, match="none alone"):
        parse_objectives("none,pos")
