"""The manifest says how a corpus was read, and an edited one is followed to the letter."""

import re
import shutil

import pytest
import yaml
from openpyxl import Workbook

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.manifest import write_manifest
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.runs.run_data import corpus_fingerprint
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.user_pairs import handling_with
from helpers import INPUTS, write
from reading import ANIMALS, EN, READING, STORY, TABBED, ZH, read
from scripted import scripted


def manifest(folder, *entries):
    return write(folder / "mine.yaml", ["files:", *(f"- {{{entry}}}" for entry in entries)])


def test_prepare_writes_its_guesses_and_they_give_the_same_data(tmp_path):
    table = tmp_path / "corpus/train.csv"
    rows = [f"{number};{de};{en}" for number, (en, de) in enumerate(ANIMALS)]
    write(table, []).write_text("\n".join(["Animals", "", "id;German;English", *rows]), encoding="utf-16")
    options = PrepareOptions(ReadOptions("utf-16"), directions=[("en", "de")], vocab_size=400)
    prepare([table.parent], tmp_path / "first", options)
    copy = shutil.copy(tmp_path / "first/manifest.yaml", tmp_path / "mine.yaml")
    assert yaml.safe_load(copy.read_bytes())["files"] == [
        {
            "path": str(table),
            "split": "train",
            "languages": ["en", "de"],
            "format": "csv",
            "encoding": "utf-16",
            "separator": ";",
            "quotes": "syntax",
            "header_rows": 3,
            "width": 3,
            "columns": ["English", "German"],
        }
    ]
    prepare([copy], tmp_path / "second", PrepareOptions(vocab_size=400))
    for name in ("train.en-de.en.bin", "train.en-de.de.bin", "dict.txt", "report.json", "manifest.yaml"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()


def test_names_headings_and_scripts_count_for_nothing(tmp_path):
    write(tmp_path / "test.bo-ug.tsv", ["en\tzh", *TABBED])
    write(tmp_path / "a.dat", EN)
    (tmp_path / "synthetic.en").write_text("\n".join(ZH), encoding="gb18030")
    mine = manifest(
        tmp_path,
        "path: test.bo-ug.tsv, split: train, languages: [no, zh-TW], columns: [2, 1]",
        "path: [a.dat, synthetic.en], split: valid, languages: [en, zh], encoding: [utf-8, gb18030]",
    )
    assert read(mine) == {"train.no-zh_tw": [("zh", "en"), *(row[::-1] for row in STORY)], "valid.en-zh": STORY}
    assert not any(source.is_synthetic for source in find_sources([mine], ReadOptions()))


def test_an_entry_settles_an_ambiguous_file_and_the_rest_is_guessed(tmp_path, caplog):
    write(tmp_path / "train.en-zh.tsv", TABBED)
    book = Workbook()
    for sheet, rows in ((book.active, STORY[:3]), (book.create_sheet("test"), STORY[3:])):
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "train.en-zh.xlsx")
    with pytest.raises(UserError, match=r"sheet test seems.*manifest"):
        read(tmp_path)
    entry = "path: train.en-zh.xlsx, languages: [en, zh], sheet: {}, split: {}"
    mine = manifest(tmp_path, entry.format("Sheet", "train"), entry.format("test", "test"))
    assert read(tmp_path, mine) == {"train.en-zh": STORY[:3] + STORY, "test.en-zh": STORY[3:]}
    assert not caplog.text


@pytest.mark.parametrize(
    "files",
    [
        {"train.tsv": TABBED},
        {"train.en-de.tsv": ["Vorlage\tFassung", *map("\t".join, ANIMALS)]},
        {"train.en-de.tsv": [f"Checked: {en}\t{de}\t{en}" for en, de in ANIMALS]},
        {"train.en": EN, "train.zh": ZH, "train.bo": ZH},
        {"train_test.en-zh.tsv": TABBED},
    ],
)
def test_a_message_about_an_ambiguous_file_points_to_the_manifest(tmp_path, files):
    for name, lines in files.items():
        write(tmp_path / name, lines)
    with pytest.raises(UserError, match="describe the file in a manifest"):
        read(tmp_path)


def test_an_ambiguous_table_of_another_pair_stops_nothing(tmp_path):
    write(tmp_path / "train.en-zh.tsv", TABBED)
    write(tmp_path / "train.en-de.tsv", ["Vorlage\tFassung", *map("\t".join, ANIMALS)])
    assert read(tmp_path, directions="zh-en") == {"train.en-zh": STORY}


def test_a_glossary_may_be_a_manifest(tmp_path):
    mine = manifest(tmp_path, f"path: {INPUTS}/tables/rows_lost.tsv, split: train, languages: [en, zh]")
    terms = handling_with(scripted({}), "zh", glossary=mine).glossary
    assert list(terms) == ["Cancel", "Open", "English", "Quit", "Help"]


def test_the_manuals_example_is_a_manifest(tmp_path):
    manual = (INPUTS.parents[1] / "docs/data.md").read_text(encoding="utf-8")
    for name in ("old/story.txt", "old/故事.txt", "checked.xlsx"):
        write(tmp_path / name, [])
    sides, sheet = find_sources([write(tmp_path / "a.yml", re.findall("(?s)```yaml(.*?)```", manual))], ReadOptions())
    assert (sides.encodings, sheet.layout.columns) == (("utf-8", "gb18030"), ("原文", "5"))


GOOD = "path: a.tsv, split: train, languages: [en, zh]"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (f"{GOOD}, colums: [1, 2]", "line 3: unknown key 'colums'"),
        (f"{GOOD}, split: test", "line 3: repeated key 'split'"),
        (f"{GOOD}, columns: 1", "line 3: cannot use this columns"),
        (f"{GOOD}, columns: [1, 1]", "line 3: cannot use this columns"),
        (f"{GOOD}, columns: [{{a: b}}, 2]", "line 3: cannot use this columns"),
        (f"{GOOD}, header_rows: -1", "line 3: cannot use this header_rows"),
        (f"{GOOD}, separator: tab", "line 3: cannot use this separator"),
        (f"{GOOD}, sheet: One", "line 3: sheet does not apply"),
        (f"{GOOD}, format: po, encoding: gbk", "line 3: encoding does not apply"),
        (f"{GOOD}, format: doc", "line 3: give its format as one of tsv"),
        (f"{GOOD}, encoding: [utf-8, gbk]", "line 3: .*more encodings than files"),
        (f"{GOOD}, width: [", "line 3: not valid YAML"),
        ("path: a.tsv, languages: [en, zh]", "line 3: this entry has no split"),
        ("path: a.tsv, split: dev, languages: [en, zh]", "line 3: cannot use this split; give train, valid, test or"),
        ("path: b.tsv, split: train, languages: [en, zh]", r"line 3: .*b\.tsv is no file"),
        ("path: [a.tsv, a.tsv], split: train, languages: en", "line 3: a pair needs two different languages"),
        (f"{GOOD}, header_rows: 1, columns: [en, de]", r"a\.tsv has no column de, but en, zh"),
        (f"{GOOD}, columns: [1, 3]", r"a\.tsv has 2 columns"),
    ],
)
def test_a_mistake_in_a_manifest_is_named(tmp_path, entry, message):
    write(tmp_path / "a.tsv", ["en\tzh", *TABBED])
    with pytest.raises(UserError, match=message):
        read(manifest(tmp_path, GOOD, entry))


@pytest.mark.parametrize("lines", [[], ["files:"], ["- a"], ["files: [a]"], ["title: Strings"], ["a: \x01"]])
def test_other_yaml_is_refused(tmp_path, lines):
    with pytest.raises(UserError, match=r"a\.yaml"):
        read(write(tmp_path / "a.yaml", lines))


def test_flags_for_reading_are_not_ignored_in_silence(tmp_path, caplog):
    write(tmp_path / "a.tsv", TABBED)
    assert read(manifest(tmp_path, GOOD), columns=("2", "1")) == {"train.en-zh": STORY}
    assert "change nothing that" in caplog.text


def test_a_run_notices_an_edited_manifest_but_not_a_moved_one(tmp_path):
    def fingerprint(folder, old="", new=""):
        sources = find_sources([shutil.copytree(READING / "csv", tmp_path / folder)], ReadOptions())
        write_manifest(sources, path := tmp_path / folder / "mine.yaml")
        path.write_text(path.read_text().replace(old, new))
        return corpus_fingerprint([path], PrepareOptions())

    assert fingerprint("here") == fingerprint("there") != fingerprint("edited", "quotes: syntax", "quotes: text")
