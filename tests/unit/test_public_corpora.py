"""`preprocess/corpus_folder.py`, on made-up text in each corpus's published layout."""

import gzip
import json
import runpy
import subprocess
import tarfile

import pytest

from helpers import ROOT, lines_of, write

main = runpy.run_path(str(ROOT / "preprocess/corpus_folder.py"))["main"]


def publish(folder, names):
    """Each file has two lines, which name it."""
    for name in names.split():
        path = write(folder / name, [f"{name} 1\r", f"{name} 2"])
        if name.endswith(".gz"):
            path.write_bytes(gzip.compress(path.read_bytes()))


def converted(corpus, folder):
    main([corpus, str(folder), str(folder / "out")])
    return {path.name: lines_of(path) for path in (folder / "out").iterdir()}


def origins(corpus, folder):
    """For each file of the corpus folder, the published one that it repeats."""
    files = converted(corpus, folder)
    assert all(lines == [f"{lines[0][:-2]} {number}" for number in (1, 2)] for lines in files.values())
    return {name: lines[0][:-2] for name, lines in files.items()}


def test_chren(tmp_path):
    publish(tmp_path / "data/parallel", "train.chr train.en dev.chr dev.en test.chr test.en out_dev.chr out_dev.en")
    publish(tmp_path / "data/monolingual", "chr en5000 en10000")
    assert origins("chren", tmp_path) == {
        "train.chr-en.chr": "train.chr", "train.chr-en.en": "train.en", "train.chr": "chr", "train.en": "en5000",
        "valid.chr-en.chr": "dev.chr", "valid.chr-en.en": "dev.en",
        "test.chr-en.chr": "test.chr", "test.chr-en.en": "test.en",
    }  # fmt: skip


def test_americas(tmp_path):
    for folder, code in (("data/bribri-spanish", "bzd"), ("data/guarani-spanish", "gn")):
        names = ("train.es", f"train.{code}", "dev.es", f"dev.{code}", "test.es")
        publish(tmp_path, " ".join(f"{folder}/{name}" for name in names) + f" test_data/test.{code}")
    found = origins("americas", tmp_path)
    assert len(found) == 12
    assert found["train.es-gn.es"] == "data/guarani-spanish/train.es"
    assert found["valid.es-bzd.bzd"] == "data/bribri-spanish/dev.bzd"
    assert found["test.es-gn.gn"] == "test_data/test.gn"


def test_sorbian(tmp_path):
    publish(tmp_path, "train.hsb-de.hsb.gz train.hsb-de.de.gz train2021.hsb-de.de.gz")
    publish(tmp_path / "devtest", "devel.hsb-de.hsb devel.hsb-de.de devel_test.hsb-de.hsb devel_test.hsb-de.de")
    with tarfile.open(tmp_path / "devtest.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "devtest", "devtest")
    assert origins("sorbian", tmp_path) == {
        "train.hsb-de.hsb": "train.hsb-de.hsb.gz", "train.hsb-de.de": "train.hsb-de.de.gz",
        "valid.hsb-de.hsb": "devel.hsb-de.hsb", "valid.hsb-de.de": "devel.hsb-de.de",
        "test.hsb-de.hsb": "devel_test.hsb-de.hsb", "test.hsb-de.de": "devel_test.hsb-de.de",
    }  # fmt: skip


def test_multi30k(tmp_path):
    for name in ("train", "val", "test_2016_flickr", "test_2017_flickr"):
        publish(tmp_path / "data/task1/raw", f"{name}.en.gz {name}.de.gz {name}.fr.gz {name}.cs.gz")
    found = origins("multi30k", tmp_path)
    assert len(found) == 12
    assert (found["valid.en-fr.en"], found["test.en-de.de"]) == ("val.en.gz", "test_2016_flickr.de.gz")


def memory(*pairs):
    units = (
        f'<tu><prop name="folio">F.1.b</prop><tuv xml:lang="bo"><seg>{bo}</seg></tuv>'
        f'<tuv xml:lang="en">\n<seg>{en}</seg></tuv></tu>'
        for bo, en in pairs
    )
    spaces = 'xmlns="http://www.lisa.org/tmx14" xmlns:tei="http://www.tei-c.org/ns/1.0"'
    return [f'<tmx {spaces} version="1.4b"><header srclang="bo"/><body>', *units, "</body></tmx>"]


def test_the_kangyur_loses_its_marks_and_is_split_by_work(tmp_path):
    marked = 'ཀ་<tei:ref folio="F.2.a"/>ཁ། ', '\n  <tei:milestone xml:id="a"/>One\n  two.<tei:note xml:id="b"/>'
    write(tmp_path / "Toh_1-1-Marked-v2.tmx", memory(marked, marked, ("ག", ""), ("ང", "long " * 61)))
    write(tmp_path / "Toh_1-2-By_machine-v3.tmx", memory(("ཅ", "Three.")))
    write(tmp_path / "Modular_Passages-TM-Test.tmx", memory(("ཆ", "Four.")))
    for work in range(2, 100):
        write(tmp_path / f"Toh_{work}-Title-v4.tmx", memory(("ཇ", f"{work} begins"), ("ཉ", f"{work} ends")))
    files = converted("kangyur", tmp_path)
    assert (files["train.bo-en.bo"][:2], files["train.bo-en.en"][0]) == (["ཀ་ཁ།", "ཇ"], "One two.")
    works = [{line.split()[0] for line in files[f"{split}.bo-en.en"]} for split in ("train", "valid", "test")]
    assert sum(map(len, works)) == len(set().union(*works)) == 99


def groups_by_split(files, pair):
    """The sides must still be parallel, and a line's first word is its document or chapter."""
    first, second = (
        [files[f"{split}.{pair}.{code}"] for split in ("train", "valid", "test")] for code in pair.split("-")
    )
    assert [[line.split()[:2] for line in lines] for lines in first] == [
        [line.split()[:2] for line in lines] for lines in second
    ]
    groups = [{line.split()[0] for line in lines} for lines in first]
    assert sum(map(len, groups)) == len(set().union(*groups))
    return groups


def test_ntrex_is_split_by_document(tmp_path):
    places = [(f"bbc.{document}", line) for document in range(40) for line in (1, 2)]
    write(tmp_path / "DOCUMENT_IDS.tsv", [document for document, _ in places])
    for name in ("src.eng", "ref.bod", "ref.uig", "ref.zho-CN", "ref.zho-TW"):
        write(tmp_path / f"NTREX-128/newstest2019-{name}.txt", [f"{one} {line} {name}\r" for one, line in places])
    files = converted("ntrex", tmp_path)
    assert groups_by_split(files, "bo-zh") == groups_by_split(files, "ug-zh") == groups_by_split(files, "en-zh")
    assert {(name[-2:], line.split()[2]) for name, lines in files.items() for line in lines} == {
        ("en", "src.eng"), ("bo", "ref.bod"), ("ug", "ref.uig"), ("zh", "ref.zho-CN"),
    }  # fmt: skip


def test_the_quran_is_joined_by_verse_and_split_by_chapter(tmp_path):
    for name, verses in (("ug.saleh", (1, 2, 3)), ("zh.jian", (1, 3))):
        rows = [f"{chapter}|{verse}|{chapter} {verse} {name}" for chapter in range(1, 115) for verse in verses]
        write(tmp_path / f"{name}.txt", [*rows, "", "# ----", f"#  ID: {name}"])
    files = converted("quran", tmp_path)
    assert sum(map(len, groups_by_split(files, "ug-zh"))) == 114
    assert sum(map(len, files.values())) == 114 * 2 * 2


def qt(*messages):
    rows = (
        f"<message><source>{text}</source><translation{kind}>{to}</translation></message>"
        for text, to, kind in messages
    )
    return ['<!DOCTYPE TS><TS version="2.1"><context><name>Window</name>', *rows, "</context></TS>"]


def test_messages_are_joined_on_their_english(tmp_path):
    chinese = qt(("&amp;Open", "打开(&amp;O)", ""), ("Close", "关闭", ""), ("Save", "保存", ""))
    write(tmp_path / "translations/editor_zh_CN.ts", chinese)
    write(tmp_path / "translations/editor_zh_HK.ts", qt(("&amp;Open", "開啟", "")))
    tibetan = qt(("Save", "Save", ""), ("Close", "ཁ", ' type="unfinished"'), ("&amp;Open", "ཀ", ""))
    write(tmp_path / "translations/editor_bo_CN.ts", tibetan)
    write(tmp_path / "translations/editor_mn.ts", qt(("Close", "ᠠ", ""), ("Save", "Хадгалах", "")))
    write(tmp_path / "translations/viewer_ug.ts", qt(("Close", "ب", "")))
    for locale, text in (("zh_CN", "页(_A)"), ("ug", "بەت")):
        header = ['msgid ""', r'msgstr "Content-Type: text/plain; charset=UTF-8\n"']
        po = write(
            tmp_path / f"resource/{locale}/LC_MESSAGES/sw.po",
            [*header, 'msgctxt "a"', 'msgid "P_age"', f'msgstr "{text}"'],
        )
        subprocess.run(["msgfmt", po, "-o", po.with_suffix(".mo")], check=True)
    for code, text in {"en": "Search\nhere", "zh-hans": "搜索", "ug-arab": "ئىزدە", "ug-latn": "izde"}.items():
        rows = {"@metadata": {"authors": []}, "search": text, "count": text + " {{PLURAL:$1|a|b}}"}
        write(tmp_path / f"languages/i18n/{code}.json", [json.dumps(rows)])

    files = converted("messages", tmp_path)
    found = {
        pair
        for name, lines in files.items()
        if not name.endswith(".zh")
        for pair in zip(lines, files[name.rsplit(".", 1)[0] + ".zh"], strict=True)
    }
    assert found == {
        ("Open", "打开"), ("Close", "关闭"), ("Save", "保存"), ("ཀ", "打开"), ("ᠠ", "关闭"),
        ("Page", "页"), ("بەت", "页"), ("Search here", "搜索"), ("ئىزدە", "搜索"),
    }  # fmt: skip


@pytest.mark.parametrize(
    ("corpus", "change", "cause"),
    [
        ("chren", "out/mine", "out exists"),
        ("chren", "data/parallel/dev.en", "valid.chr-en have 2 and 1 lines"),
        ("multi30k", "other", "train.en.gz does not exist"),
        ("kangyur", "Toh_1-v2.tmx", "is damaged .*Toh_1-v2.tmx, line 1"),
        ("kangyur", "other", "holds no text of kangyur"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, corpus, change, cause):
    publish(tmp_path / "data/parallel", "train.chr train.en dev.chr dev.en test.chr test.en")
    publish(tmp_path / "data/monolingual", "chr en5000")
    write(tmp_path / change, ["one line"])
    before = set(tmp_path.rglob("*"))
    with pytest.raises(SystemExit, match=cause):
        converted(corpus, tmp_path)
    assert set(tmp_path.rglob("*")) == before
