"""Augmentation changes how a pair is shown, and never what it means."""

import random
import re

import numpy as np
import pytest

from fairseq_cmpt.nn.packing import padded
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.batches.augmentation import Augmentation, AugmentationConfig
from fairseq_cmpt.tasks.batches.pairs import Bitext, PairDataset
from fairseq_cmpt.text.indexed import IndexedText, write_sentences
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from fairseq_cmpt.text.word_list import WordList, learn_words
from fairseq_cmpt.text.words import WordSplitter

RNG = random.Random(0)
WORDS = {"".join(RNG.choices("abcdefgh", k=6)): "".join(RNG.choices("qrstuvwx", k=5)) for _ in range(400)}
SOURCES = [" ".join(RNG.sample(sorted(WORDS), RNG.randint(2, 6))) for _ in range(2000)]
SOURCES.append(" ".join(sorted(WORDS)[:10]))  # no example outgrows the longest, and a made-up word has many pieces


def translation(line):
    return " ".join(WORDS.get(word, word) for word in line.split())


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """The first examples of an epoch: their batch, and the text of both sides."""
    folder, sides = tmp_path_factory.mktemp("pairs"), {"es": SOURCES, "gn": list(map(translation, SOURCES))}
    tokenizer = Tokenizer(train_sentencepiece(sides, 1500), tuple(sides))
    for language, lines in sides.items():
        write_sentences(folder / language, tokenizer.encode_batch(lines), tokenizer.eos)

    learnt = learn_words(("es", "gn"), list(zip(*sides.values(), strict=True)), WordSplitter(), 10**7)

    def shown(rows=slice(300), epoch=61, ceiling=1, dictionary=(), **rates):
        texts = IndexedText(folder / "es"), IndexedText(folder / "gn")
        text = Bitext(*texts, ("es", "gn"), words=WordList(("es", "gn"), learnt, WordSplitter(), dictionary))
        dataset = PairDataset(
            [text], tokenizer, mixes_lengths=True, augmentation=Augmentation(tokenizer, AugmentationConfig(**rates))
        )
        dataset.set_epoch(epoch)
        batch = dataset.collater(list(dataset.ordered_indices()[rows]), ceiling)
        ids = batch["net_input"]["src_tokens"], batch["target"]
        return dataset, batch, list(zip(*(map(tokenizer.decode, side.tolist()) for side in ids), strict=True))

    return shown


@pytest.mark.parametrize("side", ["source", "target"])
def test_splitting_changes_one_sides_pieces_and_not_the_text(shown, side):
    (_, plain, texts), (_, split, same_texts) = shown(), shown(**{f"{side}_splitting": 0.5})
    assert same_texts == texts
    added = {
        "source": split["net_input"]["src_lengths"].sum() - plain["net_input"]["src_lengths"].sum(),
        "target": split["ntokens"] - plain["ntokens"],
    }
    assert added.pop(side) > 0
    assert list(added.values()) == [0]


def test_the_decoder_reads_a_split_target_as_it_must_write_it(shown):
    dataset, batch, _ = shown(target_splitting=0.5)
    read, written = batch["net_input"]["prev_output_tokens"][:, 1:], batch["target"][:, :-1]
    assert (read == written)[read != dataset.pad].all()


def test_joined_pairs_are_translations_and_are_counted_in_full(shown):
    dataset, batch, texts = shown(joining=0.5)
    assert all(translation(source) == target for source, target in texts)
    assert 30 < sum(source not in SOURCES for source, _ in texts) < 180
    assert (dataset.num_tokens_vec(batch["examples"]) >= batch["net_input"]["src_lengths"].numpy()).all()


def test_a_made_up_word_takes_the_place_of_a_word_and_its_translation(shown):
    dataset, _, texts = shown(copying=1)
    assert np.mean([translation(source) == target for source, target in texts]) > 0.98
    made_up = [word for source, _ in texts for word in source.split() if word not in WORDS]
    assert len(made_up) > 100
    assert all(any(re.fullmatch(kind, word) for word in made_up) for kind in (r"%\d", r"\d+", "[a-h]+", "[A-H][a-h]+"))
    assert dataset.copied_pieces >= set(dataset.augmentation.tokenizer.encode(f"%1 {SOURCES[0]} 4817"))


def test_swapped_pairs_are_new_and_still_translations(shown):
    _, _, texts = shown(swapping=1)
    assert np.mean([translation(source) == target for source, target in texts]) > 0.98
    assert np.mean([source in SOURCES for source, _ in texts]) < 0.2
    assert np.mean([word in WORDS for source, _ in texts for word in source.split()]) > 0.85


def test_a_dictionarys_words_are_swapped_into_sentences(shown):
    dictionary = [(f"abc{letter}", f"xw{letter} q") for letter in "abcdefgh"] * 20
    pairs = [pair for pair in shown(swapping=1, dictionary=dictionary)[2] if "abcd" in pair[0].split()]
    assert pairs and all("xwd q" in target and source != "abcd" for source, target in pairs)


def test_a_glossed_source_has_unknown_words_which_its_target_copies(shown):
    glossed = [pair for pair in shown(glossing=1)[2] if pair[0] not in SOURCES]
    assert len(glossed) > 100  # the others are too short, or would outgrow the longest example
    assert all(translation(source) == target for source, target in glossed)
    assert all(any(word not in WORDS for word in source.split()) for source, _ in glossed)


def test_shares_of_swapping_that_add_up_to_over_one_are_refused(tokenizer):
    with pytest.raises(UserError, match="add up to 1"):
        Augmentation(tokenizer, AugmentationConfig(swapping=0.6, glossing=0.6))


def test_an_example_is_the_same_in_any_batch_and_never_outgrows_the_longest(shown):
    rates = dict.fromkeys(("joining", "copying", "swapping", "glossing", "source_splitting", "target_splitting"), 0.3)
    (_, whole, texts), (_, _, of_part) = shown(**rates), shown(slice(100, 120), **rates)
    assert of_part == texts[100:120]
    longest = max(shown(slice(None))[1]["net_input"][name].shape[1] for name in ("src_tokens", "prev_output_tokens"))
    assert max(whole["net_input"]["src_tokens"].shape[1], whole["target"].shape[1]) <= longest + 1


def test_splitting_rises_over_the_passes_of_all_stages(shown):
    def added(epoch, **earlier):
        split, whole = (shown(epoch=epoch, source_splitting=rate, **earlier)[1]["net_input"] for rate in (0.5, 0))
        return (split["src_lengths"] - whole["src_lengths"]).sum()

    assert 0 == added(1) < added(4) < added(61) / 2
    assert added(1, earlier_passes=60) == added(1, earlier_passes=90) > added(4)


def test_a_ceiling_holds_down_the_splitting_of_targets_alone(shown):
    batches = [shown(source_splitting=0.5, target_splitting=0.5, ceiling=ceiling)[1] for ceiling in (0, 0.5, 1)]
    assert shown()[1]["ntokens"] == batches[0]["ntokens"] < batches[1]["ntokens"] < batches[2]["ntokens"]
    assert batches[0]["net_input"]["src_tokens"].equal(batches[2]["net_input"]["src_tokens"])


def test_the_pieces_that_split_targets_add_are_listed_for_the_shortlist(shown):
    dataset, batch, _ = shown(slice(None), target_splitting=1)
    ((language, parts),) = dataset.sampled_pieces
    added = set(batch["target"].unique().tolist()) - set(shown(slice(None))[1]["target"].unique().tolist())
    assert language == "gn"
    assert set() < added <= parts
    assert not shown(source_splitting=1)[0].sampled_pieces


def test_a_rate_out_of_range_is_refused(tokenizer):
    with pytest.raises(UserError, match="--source-splitting must be from 0 to 1"):
        Augmentation(tokenizer, AugmentationConfig(source_splitting=2))


@pytest.mark.parametrize(
    ("source", "target", "parts"),
    [
        (
            "Ask Dr. Lin. It is late.",
            "问林医生。 很晚了。",
            [("Ask Dr. Lin.", "问林医生。"), ("It is late.", "很晚了。")],
        ),
        ("Ask Lin. It is late.", "问林医生，很晚了。", [("Ask Lin.", "问林医生"), ("It is late.", "很晚了。")]),
        ("问林医生，很晚了。", "Ask Lin. It is late.", None),
        ("Ask Lin. It is late. Go.", "问林医生。很晚了。", None),
        ("Go. It is late, so ask Lin.", "问林医生，很晚了。走。", None),
    ],
)
def test_only_sentences_that_correspond_are_shown_alone(source, target, parts):
    tokenizer = Tokenizer(train_sentencepiece({"en": [source], "zh": [target]}, 400), ("en", "zh"))
    sides = padded(tokenizer.encode_batch([source, target]), tokenizer.pad).numpy()[:, None].repeat(400, 1)
    is_plain = np.arange(400) < 300
    sides, origins = Augmentation(tokenizer, AugmentationConfig(parting=0.5)).split_sentences(
        sides, np.arange(400, dtype=np.uint64), is_plain
    )
    texts = list(zip(*(map(tokenizer.decode, side.tolist()) for side in sides), strict=True))
    shown = [[texts[row] for row in np.flatnonzero(origins == pair)] for pair in range(400)]
    assert all(rows in ([(source, target)], parts) for rows in shown)
    assert shown[300:] == [[(source, target)]] * 100
    assert not parts or 120 < shown.count(parts) < 180


def test_a_batch_holds_every_sentence_of_its_parted_pairs(tmp_path):
    names = [f"{first}{second}" for first in "ABCDEF" for second in ("an", "ob", "ux")]
    sides = {
        "en": [f"Ask {name}. {name} is in." for name in names],
        "de": [f"Frag {name}. {name} ist da." for name in names],
    }
    tokenizer = Tokenizer(train_sentencepiece(sides, 400), tuple(sides))
    for language, lines in sides.items():
        write_sentences(tmp_path / language, tokenizer.encode_batch(lines), tokenizer.eos)
    text = Bitext(IndexedText(tmp_path / "en"), IndexedText(tmp_path / "de"), ("en", "de"))
    dataset = PairDataset([text], tokenizer, augmentation=Augmentation(tokenizer, AugmentationConfig(parting=1)))
    batch = dataset.collater(list(dataset.ordered_indices()))
    rows = zip(batch["id"].tolist(), batch["net_input"]["src_tokens"].tolist(), batch["target"].tolist(), strict=True)
    assert sorted(
        (names[row], tokenizer.decode(source), tokenizer.decode(target)) for row, source, target in rows
    ) == sorted(
        row for one in names for row in [(one, f"Ask {one}.", f"Frag {one}."), (one, f"{one} is in.", f"{one} ist da.")]
    )
