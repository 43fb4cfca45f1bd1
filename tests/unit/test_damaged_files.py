"""Damaged files and odd names, seeded. The readers of corpora must read each or refuse it, with no traceback."""

import gzip
import io
import os
import random
import re
import zipfile
from collections import Counter
from contextlib import suppress

from openpyxl import Workbook

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.formats.conllu import read_conllu_blocks, rows_with_synsets
from fairseq_cmpt.runs.nli.pairs import PairFormat, read_labelled_pairs, read_pairs
from fairseq_cmpt.support.errors import UserError
from reading import READING

CASES = int(os.environ.get("CMPT_DAMAGED_FILES", 300))
INSERTS = [
    *(word.encode() for word in '" "" , ; | ||| [ ] { } : < > & &#0; &x; <![CDATA[ <!-- \\ \\ud800 \\u0000'.split(" ")),  # noqa: SIM905
    *(word.encode() for word in "null 1e999 ² # sep=; en zh_TW source lang id 甲 ཀ - _ . 0 1-2 1.1".split(" ")),  # noqa: SIM905
    *(b"\t", b"\n", b"\r", b"\n\n", b" ", b"\0", b"\xff", b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"\t" * 40, b"[" * 2000),
    *(b"<ph/>", b"<seg>", b"</seg>", b"<tu/>", b"<g>", b'msgstr[1] ""', b"msgid_plural", b"#~", b"9" * 5000),
]
NAME_PARTS = "train dev test en zh de zh-CN en-zh en_zh src ref txt tsv csv jsonl xml po ts gz conllu ids 2 甲 ~$ "


def test_each_is_read_or_refused_in_one_line(tmp_path):
    corpora = samples()
    outcomes = Counter(try_case(random.Random(seed), corpora, tmp_path / str(seed)) for seed in range(CASES))
    assert min(outcomes["read"], outcomes["refused"]) > CASES / 10


def samples():
    """Each is a corpus folder."""
    corpora = []
    for path in sorted([*READING.iterdir(), *READING.glob("nli/*")]):
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        corpora.append({file.name: b"".join(file.read_bytes().splitlines(True)[:12]) for file in files})
    book = Workbook()
    for row in (["Title"], ["id", "en", "zh"], [1, "A dog.", "狗。"], [2.5, "=A1", None]):
        book.active.append(row)
    book.save(workbook := io.BytesIO())
    written = {
        "test-src.en.sgm test-ref.zh.sgm": '<doc>\n<seg id="1">A &amp; b.</seg>\n<seg id="2"/>\n</doc>',
        "train.en.conllu": "# text = du a\n1-2\tdu" + "\t_" * 8 + "\n" + "".join(
            f"{n}\t{word}\t_\tX\t_\t_\t0\troot\t_\tSynset=a\n" for n, word in enumerate(["de", "le", "a"], start=1)
        ),
        "train.en-zh.csv": 'Title\n"id";"Foo";"Bar"\n1;"A ""b""\nc.";"甲。"\n2;Long enough to be a sentence.;乙。\n',
        "train.en-zh.tsv": '"A ""b"""\t甲\n"c\nd"\t乙\tnote\n',
        "train.csv": "src_lang,tgt_lang,source,target\nen,zh,A b.,甲。\nzh,en,乙。,C d.\n",
        "train.json": '{"data": [{"en": "A b.", "zh": "甲"}, {"en": null, "zh": ["乙"]}]}',
        "train.en-zh.json": '[["A b.", "甲"], ["C d.", "乙"]]',
        "zh_CN.po": 'msgid ""\nmsgstr "Language: zh\\n"\n\nmsgid "a"\nmsgid_plural "%d"\nmsgstr[0] "甲"\n',
    }  # fmt: skip
    corpora += [dict.fromkeys(names.split(), text.encode()) for names, text in written.items()]
    return [*corpora, {"train.en-zh.xlsx": workbook.getvalue()}]


def try_case(rng, corpora, folder):
    folder.mkdir()
    for name, content in rng.choice(corpora).items():
        content = damaged_workbook(rng, content) if name.endswith(".xlsx") else damaged(rng, content)
        if rng.random() < 0.05:
            content = damaged(rng, gzip.compress(content, mtime=0))
        if rng.random() < 0.2:
            parts = rng.choices(NAME_PARTS.split(" "), k=rng.randint(1, 4))
            name = "".join(part + rng.choice("...-_") for part in parts) + rng.choice([name, *NAME_PARTS.split()])
        (folder / name).write_bytes(content)
    paths, quotes = sorted(folder.iterdir()), rng.choice([None, None, None, "text", "syntax"])
    columns = rng.choice([(), (), (), (), ("1", "2"), ("3", "1"), ("en", "zh")])
    with suppress(UserError):
        list(read_pairs(paths[0], PairFormat(columns, quotes=quotes)))
    with suppress(UserError):
        read_labelled_pairs(paths[0], PairFormat(quotes=quotes))
    with suppress(UserError):
        for rows, sentence in read_conllu_blocks(paths[0]):
            rows_with_synsets(rows, sentence.words if sentence else ())
    options = ReadOptions("utf-8", rng.choice([None, ("en", "zh")]), quotes, columns)
    try:
        for source in find_sources(rng.choice([paths, [folder]]), options):
            source.summary(source.survey()).encode()
            for _, row in source.rows():
                assert len(row) == len(source.languages) and not re.search("[\n\0\ud800-\udfff]", "".join(row))
    except UserError as error:
        assert str(error) and "\n" not in str(error), repr(error)
        return "refused"
    return "read"


def damaged(rng, content):
    """Most changes fall between characters, so that they get past the decoding."""
    for _ in range(rng.choice([0, 1, 1, 2, 3, 8])):
        starts = [place for place, byte in enumerate(content + b" ") if not 0x80 <= byte < 0xC0]
        first = rng.randrange(len(starts))
        start, end = starts[first], starts[min(first + rng.choice([0, 1, 3, 10, 60]), len(starts) - 1)]
        middle = rng.choice([b"", rng.choice(INSERTS), rng.choice(INSERTS), content[start:end] * rng.randint(2, 5)])
        content = content[:start] + middle + (content[end:] if rng.random() < 0.97 else b"")
    return content


def damaged_workbook(rng, content):
    with zipfile.ZipFile(io.BytesIO(content)) as whole, zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, damaged(rng, whole.read(name)) if "sheet" in name else whole.read(name))
    return packed.getvalue() if rng.random() < 0.8 else damaged(rng, content)
