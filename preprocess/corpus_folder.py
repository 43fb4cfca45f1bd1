#!/usr/bin/env python3
"""Turns a public corpus, as it is published, into a corpus folder. docs/results.md says where to get each."""

import argparse
import gzip
import json
import re
import sys
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from zlib import crc32

import polib
from lxml import etree

Files = dict[str, list[str]]  # the lines of a corpus folder's files, by name


def chren(source: Path) -> Files:
    """With the in-domain valid and test sets, and the smallest English monolingual text."""
    files = {
        "train.chr": _lines(source / "data/monolingual/chr"),
        "train.en": _lines(source / "data/monolingual/en5000"),
    }
    for split, name in (("train", "train"), ("valid", "dev"), ("test", "test")):
        for language in ("chr", "en"):
            files[f"{split}.chr-en.{language}"] = _lines(source / f"data/parallel/{name}.{language}")
    return files


def americas(source: Path) -> Files:
    files = {}
    for language, folder in (("bzd", "bribri-spanish"), ("gn", "guarani-spanish")):
        for split, name in (("train", "train"), ("valid", "dev")):
            for side in ("es", language):
                files[f"{split}.es-{language}.{side}"] = _lines(source / f"data/{folder}/{name}.{side}")
        # Both test sets translate the same Spanish. Their references were added after the contest.
        files[f"test.es-{language}.es"] = _lines(source / "data/bribri-spanish/test.es")
        files[f"test.es-{language}.{language}"] = _lines(source / f"test_data/test.{language}")
    return files


def sorbian(source: Path) -> Files:
    """WMT20's Upper Sorbian. Its devel_test serves as the test set."""
    files = {f"train.hsb-de.{side}": _lines(source / f"train.hsb-de.{side}.gz") for side in ("hsb", "de")}
    with tarfile.open(source / "devtest.tar.gz") as archive:
        packed = {Path(one.name).name: file.read() for one in archive if (file := archive.extractfile(one))}
    for split, name in (("valid", "devel"), ("test", "devel_test")):
        for side in ("hsb", "de"):
            if (member := f"{name}.hsb-de.{side}") not in packed:
                sys.exit(f"{source / 'devtest.tar.gz'} lacks {member}; take the archive of 2020")
            files[f"{split}.hsb-de.{side}"] = _split(packed[member])
    return files


def multi30k(source: Path) -> Files:
    """Cased and untokenised. There is one file a language, and the English serves both pairs."""
    return {
        f"{split}.en-{other}.{side}": _lines(source / f"data/task1/raw/{name}.{side}.gz")
        for split, name in (("train", "train"), ("valid", "val"), ("test", "test_2016_flickr"))
        for other in ("de", "fr")
        for side in ("en", other)
    }


def kangyur(source: Path) -> Files:
    """The units that people aligned or corrected, of up to 60 English words. Whole works are held out."""
    rows = []
    for path in sorted(source.glob("*.tmx")):
        work = re.match(r"toh_?(\d+)", path.name, re.IGNORECASE)
        if not work or re.search(r"-v\.?3\b", path.name):  # a trial file, or aligned by machine
            continue
        memory = etree.parse(path, etree.XMLParser(collect_ids=False))  # so that a repeated xml:id is no error
        etree.strip_elements(memory, "{*}note", "{*}ref", "{*}milestone", with_tail=False)
        for unit in memory.iterfind(".//{*}tu"):
            sides = {one.xpath("string(@xml:lang)")[:2]: _text(one.find("{*}seg")) for one in unit.iterfind("{*}tuv")}
            if sides.get("bo") and 0 < len(sides.get("en", "").split()) <= 60:
                rows.append((work[1], sides["bo"], sides["en"]))
    files = _drawn_splits("bo-en", rows, one_in=25)
    for name, lines in files.items():
        size = min(len(lines), 80_000 if name.startswith("train") else 1000)
        files[name] = [lines[place * len(lines) // size] for place in range(size)]
    return files


def ntrex(source: Path) -> Files:
    """News beside its Chinese. Whole documents are held out."""
    documents, chinese = _lines(source / "DOCUMENT_IDS.tsv"), _lines(source / "NTREX-128/newstest2019-ref.zho-CN.txt")
    files = {}
    for code, name in (("bo", "ref.bod"), ("ug", "ref.uig"), ("en", "src.eng")):
        lines = _lines(path := source / f"NTREX-128/newstest2019-{name}.txt")
        if not len(documents) == len(lines) == len(chinese):
            sys.exit(
                f"{path}, the Chinese and DOCUMENT_IDS.tsv differ in their number of lines; fetch the corpus again"
            )
        files |= _drawn_splits(f"{code}-zh", zip(documents, lines, chinese, strict=True), one_in=10)
    return files


def quran(source: Path) -> Files:
    """Tanzil's rows of chapter|verse|text. Whole chapters are held out."""
    uyghur, chinese = (
        {
            (row[1], row[2]): row[3]
            for line in _lines(source / name)
            if (row := re.fullmatch(r"(\d+)\|(\d+)\|(.+)", line))
        }
        for name in ("ug.saleh.txt", "zh.jian.txt")
    )
    rows = ((place[0], text, chinese[place]) for place, text in uyghur.items() if place in chinese)
    return _drawn_splits("ug-zh", rows, one_in=20)


def messages(source: Path) -> Files:
    """Software messages beside their Chinese, from all the catalogues under `source`."""
    translations: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)  # of each message, by language
    for path in sorted(source.rglob("*")):
        if (found := _CATALOGUE.fullmatch(path.as_posix())) and path.is_file():
            catalogue, language = (found["before"], found["after"]), found["language"]
            for key, texts in _CATALOGUE_READERS[path.suffix](path, language):
                translations[(*catalogue, *key)].update(texts)
    rows = defaultdict(list)
    for texts in translations.values():
        plain = _without_access_keys(texts)
        usable = {code: text for code, text in plain.items() if re.search(_LETTERS[code], text) and "{{" not in text}
        if chinese := usable.pop("zh", None):
            for code, text in usable.items():
                rows[code].append((chinese, text, chinese))
    files = {}
    for code, of_language in rows.items():
        # By the Chinese, so that no folder trains on what another holds out.
        files |= _drawn_splits(f"{code}-zh", of_language, one_in=40)
    return files


# Like peony_bo_CN.ts, zh_CN/LC_MESSAGES/sw.mo and i18n/ug-arab.json.
_CATALOGUE = re.compile(
    r"(?P<before>.*?[/_])(?P<language>bo|ug|mn|zh(?=_CN|-hans)|en(?=\.json))(?:_CN|_MN|-arab|-hans)?"
    r"(?P<after>\.ts|\.json|/LC_MESSAGES/[^/]+\.mo)"
)
# A catalogue may hold untranslated English, or Mongolian in Cyrillic.
_LETTERS = {
    "bo": "[\u0f40-\u0f6c]",
    "ug": "[\u0620-\u06d5]",
    "mn": "[\u1820-\u1878]",
    "zh": "[\u4e00-\u9fff]",
    "en": "[A-Za-z]",
}

Messages = Iterator[tuple[tuple[str, ...], dict[str, str]]]  # each one's key, and its texts by language


def _without_access_keys(texts: dict[str, str]) -> dict[str, str]:
    """Like &Open, ~Open and 打开(_O). An underscore within a word counts only if the Chinese has such a key."""
    underscore = "_" if re.search(r"[(（]_\w[)）]", texts.get("zh", "")) else r"(?<![\w%$])_"
    key = re.compile(rf" ?[(（][&~_]\w[)）]|(?:~|&(?!\w+;)|{underscore})(?=\w)")
    return {code: " ".join(key.sub("", text).split()) for code, text in texts.items()}


def _qt_messages(path: Path, language: str) -> Messages:
    """The finished ones, without plurals."""
    for message in etree.parse(path).xpath("//message[not(@numerus='yes')][translation[not(@type)]]"):
        english = message.findtext("source", "")
        key = message.getparent().findtext("name", ""), message.findtext("comment", ""), english
        yield key, {"en": english, language: message.findtext("translation")}


def _gettext_messages(path: Path, language: str) -> Messages:
    for entry in polib.mofile(str(path)):
        yield (entry.msgctxt or "", entry.msgid), {"en": entry.msgid, language: entry.msgstr}


def _mediawiki_messages(path: Path, language: str) -> Messages:
    for key, text in json.loads(path.read_bytes()).items():
        if isinstance(text, str):  # and not @metadata
            yield (key,), {language: text}


_CATALOGUE_READERS = {".ts": _qt_messages, ".mo": _gettext_messages, ".json": _mediawiki_messages}
CORPORA: dict[str, Callable[[Path], Files]] = {
    convert.__name__: convert for convert in (americas, chren, kangyur, messages, multi30k, ntrex, quran, sorbian)
}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("source", type=Path, help="the clone of its repository, or the unpacked packages")
    parser.add_argument("out", type=Path, help="the corpus folder to make")
    args = parser.parse_args(arguments)
    if args.out.exists():
        sys.exit(f"{args.out} exists; name a new folder")
    try:
        files = CORPORA[args.corpus](args.source.absolute())
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} does not exist; name the top folder of {args.corpus} as it is published")
    except (etree.XMLSyntaxError, tarfile.TarError, gzip.BadGzipFile, EOFError, ValueError) as error:
        sys.exit(f"a file under {args.source} is damaged ({error}); fetch it again")
    if not any(files.values()):
        sys.exit(f"{args.source} holds no text of {args.corpus}; name its top folder as it is published")
    _write(files, args.out)


def _write(files: Files, out: Path) -> None:
    """Whole or not at all."""
    sizes: dict[str, int] = {}
    for name, lines in files.items():
        if (pair := re.match(r"\w+\.\w+-\w+", name)) and sizes.setdefault(pair[0], len(lines)) != len(lines):
            sys.exit(f"the sides of {pair[0]} have {sizes[pair[0]]} and {len(lines)} lines; fetch the corpus again")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.partial-", dir=out.parent) as scratch:
        (folder := Path(scratch, "corpus")).mkdir()
        for name, lines in sorted(files.items()):
            if lines:
                (folder / name).write_text("".join(line + "\n" for line in lines), encoding="utf-8", newline="\n")
                print(f"{out / name}: {len(lines):,} lines", file=sys.stderr)
        folder.rename(out)


def _lines(path: Path) -> list[str]:
    return _split(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


def _split(content: bytes) -> list[str]:
    """At line feeds only, as `wc -l` counts."""
    return [line.removesuffix("\r") for line in content.decode("utf-8-sig").removesuffix("\n").split("\n")]


def _text(element: etree._Element | None) -> str:
    return "" if element is None else " ".join(element.xpath("string()").split())


def _drawn_splits(pair: str, rows: Iterable[tuple[str, str, str]], one_in: int) -> Files:
    """Each row is a key and two sentences. Of the keys, one in so many goes to valid, and as many to test."""
    files, seen = defaultdict(list), set()
    for key, *sentences in rows:
        if tuple(sentences) not in seen:
            seen.add(tuple(sentences))
            split = {0: "valid", 1: "test"}.get(crc32(key.encode()) % one_in, "train")
            for code, sentence in zip(pair.split("-"), sentences, strict=True):
                files[f"{split}.{pair}.{code}"].append(sentence)
    return dict(files)


if __name__ == "__main__":
    main(sys.argv[1:])
