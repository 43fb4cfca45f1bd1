"""`cmpt align`, folders of documents as a corpus, and pairs that do not translate each other."""

import csv
import json
import logging
import random
import re
from contextlib import suppress
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from lxml import etree

from fairseq_cmpt import align
from fairseq_cmpt.cli.main import main
from fairseq_cmpt.corpus.aligning.clauses import Break, clauses_of
from fairseq_cmpt.corpus.aligning.evidence import Evidence
from fairseq_cmpt.corpus.aligning.mismatches import find_mismatches
from fairseq_cmpt.corpus.cleaning import Limits
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.formats.documents import Segment
from fairseq_cmpt.support.errors import UserError, warn_once
from fairseq_cmpt.text.words import words_of
from helpers import WORDS, lines_of, write
from office_files import docx, paragraph, run
from stories import CHARACTERS, SYLLABLES, story

BO_ZH = ("bo", "zh")


def text_of(pairs, side):
    return (" ", "")[side].join(pair[side] for pair in pairs)


def aligned(tmp_path, first, second, **options):
    paths = write(tmp_path / "a.txt", [text_of(first, 0)]), write(tmp_path / "b.txt", [text_of(second, 1)])
    (alignment,) = align(*paths, "bo-zh", tmp_path / "pairs.tsv", overwrite=True, **options)
    return [pair.row for pair in alignment.pairs]


def write_books(folder, count, size=40, name="{language}/book {number}.docx"):
    books = [story(size, seed) for seed in range(count)]
    for number, pairs in enumerate(books):
        for side, language in enumerate(BO_ZH):
            texts = [text_of(pairs[start : start + 4], side) for start in range(0, size, 4)]
            path = write(folder / name.format(language=language, number=number), texts)
            if path.suffix == ".docx":
                path.write_bytes(docx("".join(paragraph(run(text)) for text in texts)))
    return books


@pytest.fixture(autouse=True)
def warnings(caplog, monkeypatch):
    warn_once.cache_clear()
    monkeypatch.setattr(logging.getLogger("fairseq_cmpt"), "handlers", [])  # or `main`'s would outlive its test
    caplog.set_level(logging.INFO, "fairseq_cmpt")
    return caplog


@pytest.mark.parametrize(
    ("language", "parts"),
    [
        ("zh", {"他说：": Break.COLON, "「走吧，": Break.COMMA, "天黑了。」": Break.SENTENCE, "第二章": Break.LINE}),
        ("en", {"Dr. ": Break.COLON, "Li paid 1,000.50; ": Break.SEMICOLON, "we left. ": Break.PARAGRAPH}),
        ("en", {"A (cat sat. ": Break.SENTENCE, "It ate (two) fish. ": Break.PARAGRAPH}),
        ("bo", {"༄༅། །ཁོ་ཡོང་ནས། ": Break.COLON, "ཇ་བཏུངས་སོ། །": Break.SENTENCE, "ང་ཕྱིན། ": Break.PARAGRAPH}),
    ],
)
def test_a_paragraph_is_cut_at_each_pause(language, parts):
    clauses = clauses_of([Segment(3, "".join(parts))], language)
    assert [(clause.text, clause.end) for clause in clauses] == list(parts.items())


def test_each_words_length_in_translation_is_learnt_from_other_pairs():
    rng, lengths = random.Random(0), {"a": 9, "b": -4, "c": 0}
    rows = [rng.choices("abc", k=rng.randint(2, 8)) for _ in range(300)]
    rows[7] = ["c", "unseen"]
    amounts = np.array([sum(lengths.get(word, 500) for word in row) for row in rows])
    evidence, beads = Evidence([list(map(" ".join, rows))] * 2), np.arange(300)[:, None] + [0, 1, 0, 1]
    evidence.learn(beads, 100_000)
    predicted = evidence.predict(0, beads, amounts)
    assert abs(predicted[7]) < 2 and np.median(abs(predicted - amounts)) < 4


def test_running_text_with_a_tenth_missing_from_each_side(tmp_path):
    pairs, rng = story(300), random.Random(0)
    first, second = ([pair for pair in pairs if rng.random() > 0.1] for _ in range(2))
    found, right = aligned(tmp_path, first, second), set(first) & set(second)
    assert len(right & set(found)) >= max(0.95 * len(found), 0.9 * len(right))


@pytest.mark.parametrize(
    "kept", [(range(300), range(100, 400)), (range(400), range(170)), ([*range(100), *range(220, 300)], range(300))]
)
def test_a_preface_or_a_missing_part_throws_nothing_off(tmp_path, kept):
    pairs = story(400)
    first, second = ([pairs[place] for place in side] for side in kept)
    found, right = aligned(tmp_path, first, second), set(first) & set(second)
    assert len(right & set(found)) >= max(0.95 * len(found), 0.9 * len(right))


def test_a_long_document_on_one_line_may_lack_a_chapter(tmp_path):
    pairs = story(2800)
    assert len(text_of(pairs, 0)) > 100_000
    found = aligned(tmp_path, pairs, pairs[:1000] + pairs[1500:])
    assert len(set(pairs) & set(found)) >= 0.98 * max(len(found), 2300)


@pytest.mark.parametrize("aid", ["dictionary", "model"])
def test_a_dictionary_or_a_model_aligns_what_is_too_short_to_learn_from(tmp_path, monkeypatch, aid):
    pairs, words = story(14, lengths=(6, 6)), dict(zip(SYLLABLES, CHARACTERS, strict=True))
    first, second = pairs[:3] + pairs[5:], pairs[:9] + pairs[11:]

    def translate(lines, *_, **__):
        return ["".join(map(words.get, words_of(line))) for line in lines]

    monkeypatch.setattr("fairseq_cmpt.cli.align.Model", lambda *_: SimpleNamespace(translate=translate))
    table = write(tmp_path / "words.tsv", ["zh\tbo", *(f"{other}\t{one}" for one, other in words.items())])
    with_aid, without = set(aligned(tmp_path, first, second, **{aid: table})) & set(pairs), set()
    with suppress(UserError):  # their lengths are all alike, so there may be no sure pair
        without = set(aligned(tmp_path, first, second)) & set(pairs)
    assert len(with_aid) >= 8 > len(without) + 2


def test_folders_are_matched_by_name_and_wrong_documents_are_named(tmp_path, warnings):
    books = write_books(tmp_path, 4, name="{language}/2024/Book {number}.{language}.docx")
    write(tmp_path / "bo/other.txt", [text_of(story(40, 8), 0)])
    write(tmp_path / "zh/OTHER.md", [text_of(story(40, 9), 1)])
    write(tmp_path / "bo/copy.txt", [text_of(books[0], 1)])
    write(tmp_path / "zh/copy.txt", [text_of(books[0], 1)])
    for name in ("bo/alone.txt", "bo/scan.pdf", "zh/~$ook 1.docx", "zh/Thumbs.db"):
        write(tmp_path / name, ["x"])
    align(tmp_path / "bo", tmp_path / "zh", "bo-zh", tmp_path / "pairs.tsv")
    rows = list(csv.DictReader(lines_of(tmp_path / "pairs.tsv"), delimiter="\t"))
    places = {(row["bo"], row["zh"]): [row["document"], row["place_a"], row["place_b"]] for row in rows}
    assert len(places.keys() & {pair for book in books for pair in book}) >= 0.9 * max(len(rows), 160)
    assert places[books[1][6]] == ["2024/Book 1.bo.docx", "2", "2"]
    for words in ("OTHER.md do not seem to translate", "copy.txt is not in the script", "alone.txt", "scan.pdf"):
        assert words in warnings.text
    assert "~$" not in warnings.text and "Thumbs" not in warnings.text


def test_hard_wrapped_text_with_a_byte_order_mark_in_one_folder(tmp_path):
    pairs = story(150)
    chinese = text_of(pairs, 1)
    write(tmp_path / "a.BO.TXT", re.findall(".{60,}?[་ ](?!།)|.+", "\ufeff" + text_of(pairs, 0)))
    write(tmp_path / "a.ZH.TXT", [chinese[start : start + 30] + "\r" for start in range(0, len(chinese), 30)])
    (alignment,) = align(tmp_path, tmp_path, "bo-zh", tmp_path / "pairs.tsv")
    assert [pair.row for pair in alignment.pairs] == aligned(tmp_path, pairs, pairs)


def test_two_unrelated_documents_give_nothing(tmp_path):
    with pytest.raises(UserError, match="gave no pairs"):
        aligned(tmp_path, story(150, 1), story(150, 2))
    assert not list(tmp_path.glob("pairs.*"))


NOTICE = [
    ("=1+1 is a sum of 2 numbers.", "=1+1 ist eine Summe aus 2 Zahlen."),
    ('"Stop <script>alert(7)</script> & go," said Anna.', "„Halt <script>alert(7)</script> & los“, sagte Anna."),
    ("- Berlin has 3 airports, or had.", "- Berlin hat 3 Flughäfen, oder hatte."),
    ("@Tom arrives in 1999 by train from Paris with 40 friends.", "@Tom kommt 1999 mit 40 Freunden im Zug aus Paris."),
]


@pytest.mark.parametrize("ending", ["tsv", "csv", "tmx"])
def test_text_stays_text_and_trains_as_it_is(tmp_path, ending):
    first, second = (write(tmp_path / name, side) for name, side in zip("ab", zip(*NOTICE, strict=True), strict=True))
    out = tmp_path / f"pairs.{ending}"
    assert main(["align", str(first), str(second), "--pair", "en-de", "--lines", "--out", str(out)]) == 0
    (source,) = find_sources([out], ReadOptions())
    assert [row[:: 1 if source.languages == ("en", "de") else -1] for _, row in source.rows()] == NOTICE
    if ending == "tmx":
        assert etree.parse(out).xpath("/tmx/body/tu[3]/prop[@type='x-place_b']/text()") == ["3"]
    else:
        cells = [cell for row in csv.reader(lines_of(out), delimiter="," if ending == "csv" else "\t") for cell in row]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    page = etree.HTML((tmp_path / "pairs.html").read_bytes())
    assert not page.xpath("//script") and page.xpath("//td/div/text()") == [text for row in NOTICE for text in row]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.txt b.txt --pair bo-zh --out pairs.xlsx", "end its name in .tsv"),
        ("a.txt b.txt --pair zh-bo --out pairs.tsv", "in the order of --pair"),
        ("a.txt . --pair bo-zh --out pairs.tsv", "not two documents or two folders"),
        ("a.txt a.txt --pair bo-zh --out pairs.tsv", "not two documents or two folders"),
        ("a.txt copy.txt --pair l1-l2 --out pairs.tsv", "have the same text"),
        ("a.txt c.txt --pair bo-zh --out pairs.tsv", "c.txt does not exist"),
        ("a.txt empty.txt --pair bo-zh --out pairs.tsv", "empty.txt has no text"),
        ("a.txt b.txt --pair bo-zh --out old.tsv", "old.html exists"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name, lines in {
        "a.txt": [text_of(story(5), 0)],
        "b.txt": [text_of(story(5), 1)],
        "copy.txt": [text_of(story(5), 0)],
        "empty.txt": [],
        "old.html": [],
    }.items():
        write(tmp_path / name, lines)
    assert main(["align", *arguments.split()]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("{language}/book {number}.docx", ["."]),
        ("{language}/{number}.txt", ["bo", "zh"]),
        ("{language}_docs/{number}.docx", ["bo_docs", "zh_docs"]),
        ("report{number}.{language}.docx", ["."]),
        ("story{number}-{language}.txt", ["."]),
        ("train/{language}/test results {number}.md", ["."]),
    ],
)
def test_documents_are_found_by_their_names(tmp_path, name, given):
    write_books(tmp_path, 2, size=8, name=name)
    write(tmp_path / "README.zh.md", ["x"])
    write(tmp_path / "README.bo.md", ["x"])
    sources = find_sources([tmp_path / part for part in given], ReadOptions())
    assert [(one.split, one.languages, one.needs_aligning) for one in sources] == [("train", BO_ZH, True)] * 2


def test_with_a_pair_the_two_sides_may_have_any_names(tmp_path, warnings):
    write_books(tmp_path, 3, size=8)
    (tmp_path / "bo/book 2.docx").unlink()
    write(tmp_path / "bo/~$ook 1.docx", ["x"])
    folders = (tmp_path / "bo").rename(tmp_path / "original"), (tmp_path / "zh").rename(tmp_path / "done")
    assert [one.languages for one in find_sources(folders, ReadOptions(pair=BO_ZH))] == [BO_ZH, BO_ZH, ("zh",)]
    assert len(warnings.records) == 1 and "book 2.docx has no translation" in warnings.text
    files = folders[0] / "book 0.docx", (folders[1] / "book 0.docx").rename(tmp_path / "译文.docx")
    assert [one.paths for one in find_sources(files, ReadOptions(pair=BO_ZH))] == [files]
    with pytest.raises(UserError, match="give the two sides with --pair"):
        find_sources(folders, ReadOptions())


def test_plain_files_with_a_sentence_on_each_line_are_taken_as_they_are(tmp_path):
    for side, language in enumerate(BO_ZH):
        write(tmp_path / f"story.{language}.txt", [pair[side] for pair in story(50)])
    assert [one.needs_aligning for one in find_sources([tmp_path], ReadOptions())] == [False]


def held_out(data, split):
    return "".join(lines_of(data / f"held_out/{split}.bo-zh.zh"))


def test_valid_and_test_are_whole_documents_and_the_rest_is_monolingual(tmp_path):
    books = write_books(tmp_path / "corpus", 10)
    write(tmp_path / "corpus/zh/untranslated.txt", [text_of(story(7, 20), 1)])
    write(tmp_path / "corpus/bo/other.txt", [text_of(story(30, 21), 0)])
    write(tmp_path / "corpus/zh/other.txt", [text_of(story(30, 22), 1)])
    report = prepare([tmp_path / "corpus"], tmp_path / "data", PrepareOptions())
    valid, test = (held_out(tmp_path / "data", split) for split in ("valid", "test"))
    assert len({valid, test} & {text_of(book, 1) for book in books}) == 2
    assert 300 < sum(lines for _, lines in report["texts"]["bo-zh"]["splits"]["train"]) <= 320
    assert sum(lines for _, lines in report["texts"]["zh"]["splits"]["train"]) == 37

    again = prepare([tmp_path / "data/manifest.yaml"], tmp_path / "again", PrepareOptions())
    assert json.dumps(again) == json.dumps(report)


def test_one_document_gives_only_its_end_to_valid_and_test(tmp_path):
    (book,) = write_books(tmp_path / "corpus", 1, size=200)
    prepare([tmp_path / "corpus"], tmp_path / "data", PrepareOptions())
    valid, test = (held_out(tmp_path / "data", split) for split in ("valid", "test"))
    assert valid and test and text_of(book[-15:], 1).endswith(test + valid)


def test_mismatched_pairs_are_found_and_right_ones_stay():
    pairs = story(1000)
    assert not find_mismatches(pairs, [1000]).is_wrong.any()
    noisy = [(pair[0], pairs[place - 500][1]) if place % 5 == 0 else pair for place, pair in enumerate(pairs)]
    found = find_mismatches(noisy, [1000])
    assert found.is_wrong[::5].sum() >= 190 and found.is_wrong.sum() - found.is_wrong[::5].sum() < 8
    assert not found.slips


def test_a_sample_of_a_large_corpus_shows_a_slip_near_a_files_end(monkeypatch):
    monkeypatch.setattr("fairseq_cmpt.corpus.aligning.mismatches._SAMPLED_ROWS", 400)
    first, second = map(list, zip(*story(2000), strict=True))
    second.insert(999, second.pop(940))
    assert find_mismatches(list(zip(first, second, strict=True)), [1000, 1000]).slips == [range(940, 1000)]


def test_where_words_tell_nothing_no_pair_is_dropped():
    pairs = [(one[0], other[1]) for one, other in zip(story(600, 1), story(600, 2), strict=True)]
    assert not find_mismatches(pairs, [600]).is_wrong.any()


def test_a_sorted_list_of_similar_rows_has_no_slip():
    rows = list(zip(*(map("".join, product(WORDS[language], repeat=3)) for language in BO_ZH), strict=True))[:300]
    assert not find_mismatches(rows, [300]).is_wrong.any()


@pytest.mark.parametrize("keep", [(), ("mismatch",)])
def test_a_file_that_slips_is_named_with_its_line(tmp_path, warnings, keep):
    for name, seed in (("train", 0), ("train.more", 1)):
        first, second = map(list, zip(*story(400, seed), strict=True))
        if seed:
            second.insert(350, second.pop(250))
        write(tmp_path / f"corpus/{name}.bo-zh.bo", ["", *first])
        write(tmp_path / f"corpus/{name}.bo-zh.zh", ["", *second])
    report = prepare([tmp_path / "corpus"], tmp_path / "data", PrepareOptions(limits=Limits(keep=keep)))
    assert report["texts"]["bo-zh"]["dropped"].get("mismatch", {}).get("count") == (None if keep else 101)
    assert ("train.more.bo-zh.zh: the sides slip out of step at line 252," in warnings.text) != bool(keep)
