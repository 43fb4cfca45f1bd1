"""What the corpus's words and its valid set decide about training."""

import random
import string
from collections import Counter

import pytest

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.rules import Corpus, resolve_recipe
from fairseq_cmpt.tasks.weighting import corpus_weights
from fairseq_cmpt.text.indexed import Sentences
from fairseq_cmpt.text.likeness import most_like_valid
from helpers import build_job, write

TRAINED = [("scripture", 9000), ("news", 1000)]
LATIN, CYRILLIC = string.ascii_lowercase, "абвгдежзиклмнопрстуфхцчшщы"


@pytest.mark.parametrize(
    ("valid", "of_news"),
    [
        ([("scripture", 900), ("news", 100)], 1),
        ([("scripture", 660), ("news", 340)], 3),
        ([("news", 500)], 4),
        ([("news", 5)], 1),
        ([("letters", 500)], 1),
        ([], 1),
    ],
)
def test_a_corpus_counts_for_more_if_valid_has_clearly_more_of_it(valid, of_news):
    assert corpus_weights(TRAINED, valid) == {"scripture": 1, "news": of_news}


def write_corpus(folder, split, lines, words, alphabet=LATIN, target="bzd"):
    """Each word's translation is the word backwards, in `alphabet`."""
    rng, letters = random.Random(f"{folder.name}{split}"), str.maketrans(LATIN, alphabet)
    sources = [rng.sample(words, 5) for _ in range(lines)]
    write(folder / f"{split}.es-{target}.es", map(" ".join, sources))
    write(
        folder / f"{split}.es-{target}.{target}",
        (" ".join(word[::-1] for word in source).translate(letters) for source in sources),
    )
    return folder


def made_up_words(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(LATIN, k=5)) for _ in range(60)]


@pytest.mark.parametrize(("flags", "showings"), [("", 1), ("--follow-valid", 4)])
def test_an_epoch_shows_the_corpus_that_valid_is_from_more_often(tmp_path, flags, showings):
    large = write_corpus(tmp_path / "large", "train", 900, made_up_words(0))
    for split in ("train", "valid", "test"):
        small = write_corpus(tmp_path / "small", split, 200 if split == "valid" else 100, made_up_words(1))
        write_corpus(large, split, 900 if split == "train" else 10, made_up_words(0))
    prepare([large, small], tmp_path / "data", PrepareOptions(vocab_size=500))
    dataset = build_job(tmp_path / "data", f"--lang-pairs es-bzd {flags}").train
    recipe = resolve_recipe(TranslationConfig(preset="quick"), Corpus.of(tmp_path / "data"))
    assert recipe.stages[-1].options["follow_valid"]
    counts = Counter((dataset.ordered_indices() % len(dataset)).tolist())
    assert [counts[row] for row in range(len(dataset))] == [1] * 900 + [showings] * 100


@pytest.mark.parametrize(("valid_words", "showings"), [(made_up_words(1), 4), (made_up_words(0), 1)])
def test_an_epoch_shows_the_pairs_that_are_worded_like_valid_more_often(tmp_path, valid_words, showings):
    """One corpus has two styles, and every fifth pair has the rarer."""
    rng, corpus = random.Random(0), tmp_path / "corpus"
    for split in ("valid", "test"):
        write_corpus(corpus, split, 200, valid_words)
    sources = [" ".join(rng.sample(made_up_words(int(row % 5 == 0)), 5)) for row in range(1000)]
    write(corpus / "train.es-bzd.es", sources)
    write(corpus / "train.es-bzd.bzd", (" ".join(word[::-1] for word in one.split()) for one in sources))
    prepare([corpus], tmp_path / "data", PrepareOptions(vocab_size=600))
    dataset = build_job(tmp_path / "data", "--lang-pairs es-bzd --follow-valid").train
    tokenizer, rare = DataFolder(tmp_path / "data").tokenizer, set(sources[::5])
    read = [tokenizer.decode(ids) for text in dataset.texts for ids in text.source]
    counts = Counter(read[row] for row in dataset.ordered_indices() % len(dataset))
    assert counts == {source: showings if source in rare else 1 for source in sources}


def test_the_topic_of_one_half_of_valid_is_no_style():
    rng = random.Random(0)
    common, topic = ([rng.choices(range(start, start + 50), k=12) for _ in range(1000)] for start in (0, 50))
    targets = Sentences(common[:900] + topic[:100])
    assert most_like_valid(targets, Sentences(topic[-200:]), 100)[900:].all()
    assert not most_like_valid(targets, Sentences(topic[-100:] + common[-100:]), 100).any()


@pytest.mark.parametrize(("alphabet", "glossing"), [(LATIN, 0.2), (CYRILLIC, None)])
def test_the_text_and_not_a_languages_code_says_whether_words_can_be_copied(tmp_path, alphabet, glossing):
    for split, seed in (("train", 0), ("valid", 1), ("test", 2)):
        corpus = write_corpus(tmp_path / "corpus", split, 300, made_up_words(seed), alphabet)
    prepare([corpus], tmp_path / "data", PrepareOptions(vocab_size=500))
    recipe = resolve_recipe(TranslationConfig(preset="quick"), Corpus.of(tmp_path / "data"))
    assert recipe.stages[-1].options.get("glossing") == glossing
    assert recipe.stages[-1].options["follow_valid"]


def test_the_report_says_how_many_rare_words_the_pairs_copy(tmp_path):
    corpus, (own, loans) = write_corpus(tmp_path / "corpus", "train", 300, made_up_words(0)), map(made_up_words, (1, 2))
    write(corpus / "train.more.es-bzd.es", [f"de {word}" for word in (*own, *loans[:20])])
    write(corpus / "train.more.es-bzd.bzd", [f"ed {word}" for word in (*(one[::-1] for one in own), *loans[:20])])
    for split in ("valid", "test"):
        write_corpus(corpus, split, 20, made_up_words(0))
    prepare([corpus], tmp_path / "data", PrepareOptions(vocab_size=500))
    assert Corpus.of(tmp_path / "data").report["directions"]["es-bzd"]["copied_share"] == 0.25


def test_a_corpus_in_a_home_folder_is_not_named_after_its_owner(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := write_corpus(tmp_path / "owner", "train", 50, made_up_words(0))))
    assert [source.corpus for source in find_sources([home], ReadOptions())] == ["home"]
