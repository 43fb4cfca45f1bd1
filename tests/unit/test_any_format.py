"""One corpus, saved in every format in many ways, is read back as it was, or refused if the way is not ordinary."""

import csv
import gzip
import io
import json
import random
from html import escape

import pytest
from openpyxl import Workbook

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.support.errors import UserError

WORDS = {
    "en": "the river road school barley goat opens dry today we planted my sister N/A null 12",
    "de": "der Fluss Weg Schule Gerste Ziege öffnet trocken heute wir säten meine Schwester 12",
    "zh": "河 路 学校 青稞 山羊 开门 今天 我们 姐姐",
    "bo": "ཆུ་ ལམ་ སློབ་གྲྭ་ ནས་ ར་ དེ་རིང་ ང་ཚོ་",
}
ENDS = {"en": ".", "de": "!", "zh": "。", "bo": "།"}
HEADINGS = {
    "en": ["en", "EN", "en-US", "eng_Latn", "English", "English text", "English (en)", "text_en", "英文", "enText"],
    "de": ["de", "de_DE", "deu", "German", "German (de)", "Deutsch", "de_sentence", "German translation"],
    "zh": [
        "zh",
        "zh-CN",
        "zho_Hans",
        "Chinese",
        "Chinese (Simplified)",
        "中文",
        "汉语",
        "简体中文",
        "sentence_zh",
        "中文译文",
    ],
    "bo": ["bo", "bod_Tibt", "Tibetan", "TIBETAN", "藏文", "藏语原文", "བོད་ཡིག"],
}
ROLES = [("source", "target"), ("Src", "Tgt"), ("text", "translation"), ("Original", "Translation"), ("原文", "译文")]
UNKNOWN = [("Foo", "Bar"), ("col1", "col2"), ("Vorlage", "Fassung"), ("A", "B"), ("left", "right"), ("甲方", "乙方")]
TITLES = [
    "My corpus",
    "Parallel text, version 2",
    "English and Chinese; checked",
    "# exported on 2024-05-01",
    "平行语料",
]


def sentence(rng, language):
    words = rng.choices(WORDS[language].split(), k=rng.randint(4, 9))
    for form in ("{},", "{};", '"{}"', '"{}', "{} |", "<{}> &", "{}'s"):
        if rng.random() < 0.12:
            place = rng.randrange(len(words))
            words[place] = form.format(words[place])
    return ("" if language in ("zh", "bo") else " ").join(words) + ENDS[language]


def extra_columns(rng, size, has_header):
    """Each is a heading with its cells."""
    columns = [
        (rng.choice(["id", "No.", "#", "", "序号"]), [str(number + 1) for number in range(size)]),
        ("source" if rng.random() < 0.3 else "doc", [f"book-{number // 2}" for number in range(size)]),
        ("score", [f"{rng.random():.2f}" for _ in range(size)]),
        ("updated", [f"2024-05-{rng.randint(10, 28)} 10:00" for _ in range(size)]),
        ("url", [f"https://example.org/page/{number}" for number in range(size)]),
        ("domain", ["news"] * size),
        ("notes", ["check this" * (number == 1) for number in range(size)]),
        *[("comment", [sentence(rng, "en") for _ in range(size)])] * has_header,
    ]
    return rng.sample(columns, rng.choice([0, 0, 1, 2, 3]))


def table(rng, pair, rows, needs_header):
    """Its headings or None, its rows, and whether people often make such a table."""
    kind = rng.choice(["languages", "languages", "roles", "unknown", *["none"] * (not needs_header)])
    names = {"roles": rng.choice(ROLES), "unknown": rng.choice(UNKNOWN)}.get(kind)
    names = names or [rng.choice(HEADINGS[language]) for language in pair]
    sides = [(name, [row[side] for row in rows]) for side, name in enumerate(names)]
    # Only a heading or a script can tell that the columns are in the other order.
    if (kind in ("languages", "roles") or pair != ("en", "de")) and rng.random() < 0.5:
        sides.reverse()
    for extra in extra_columns(rng, len(rows), kind in ("languages", "roles")):
        if extra[0] not in names:
            sides.insert(rng.randint(0, len(sides)), extra)
    headings, columns = zip(*sides, strict=True)
    return None if kind == "none" else list(headings), list(map(list, zip(*columns, strict=True))), kind != "unknown"


def grid(rng, pair, rows):
    headings, body, is_ordinary = table(rng, pair, rows, needs_header=False)
    width, body = len(body[0]), [headings] * bool(headings) + body
    for _ in range(rng.choice([0, 0, 1, 3])):
        body.insert(rng.randint(0, len(body)), rng.choice([[], [""] * width]))
    titles = [[title] + [""] * rng.choice([0, width - 1]) for title in rng.sample(TITLES, rng.choice([0, 0, 1, 2]))]
    return titles + body, is_ordinary


def as_separated(rng, pair, rows):
    cells, is_ordinary = grid(rng, pair, rows)
    separator, quoting = rng.choice(",,;\t\t|"), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL, None])
    ending = rng.choice(["tsv", "txt", "csv"] if separator == "\t" else ["csv", "csv", "txt"])
    if quoting is None and separator == "\t":  # as a script writes it
        return {ending: "".join("\t".join(row) + "\n" for row in cells)}, is_ordinary
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting or csv.QUOTE_MINIMAL)
    writer.writerows(cells)
    return {ending: text.getvalue()}, is_ordinary


def as_workbook(rng, pair, rows):
    cells, is_ordinary = grid(rng, pair, rows)
    book, margin = Workbook(), [None] * rng.randrange(2)
    for row in cells:
        book.active.append(margin + [int(cell) if cell.isdecimal() else cell or None for cell in row])
    book.save(content := io.BytesIO())
    return {"xlsx": content.getvalue()}, is_ordinary


def as_json(rng, pair, rows):
    headings, body, is_ordinary = table(rng, pair, rows, needs_header=True)
    records = [dict(zip(headings, row, strict=True)) for row in body]
    records[1:] = [dict(rng.sample(list(record.items()), len(record))) for record in records[1:]]
    if rng.random() < 0.3:
        records, is_ordinary = [{"id": "7", "translation": dict(zip(pair, row, strict=True))} for row in rows], True
    escapes = rng.random() < 0.5
    if rng.random() < 0.6:
        lines = (json.dumps(record, ensure_ascii=escapes) + "\n" * rng.choice([1, 1, 2]) for record in records)
        return {rng.choice(["jsonl", "json"]): "".join(lines)}, is_ordinary
    value = rng.choice([records, {"version": 1, "data": records}])
    return {"json": json.dumps(value, ensure_ascii=escapes, indent=rng.choice([None, 1]))}, is_ordinary


def as_markup(rng, pair, rows):
    spellings = {"en": ["en", "en-US", "EN-GB"], "zh": ["zh", "zh-CN", "zh-Hans"]}
    a, b = (rng.choice(spellings.get(code, [code])) for code in pair)
    gap = rng.choice(["", "\n   "])
    texts = [[gap + escape(text, rng.random() < 0.5) + gap for text in row] for row in rows]

    def each(form, rows=texts):
        return "".join(form.format(*row, a=a, b=b, n=number) + "\n" for number, row in enumerate(rows))

    variants = ['<tuv xml:lang="{a}"><seg>{0}</seg></tuv>', '<tuv xml:lang="{b}"><seg>{1}</seg></tuv>']
    units = each(f"<tu><note>x</note>{''.join(rng.sample(variants, 2))}</tu>")
    entries = each("msgid {}\nmsgstr {}\n", [[json.dumps(text, ensure_ascii=False) for text in row] for row in rows])
    messages = each("<message><source>{}</source><translation>{}</translation></message>")
    messages += '<message><source>a</source><translation type="unfinished">b</translation></message>'
    both = "<source>{}</source><target>{}</target>"
    xliff_1 = f'<file source-language="{a}" target-language="{b}">{each(f"<trans-unit>{both}</trans-unit>")}</file>'
    xliff_2 = f"<file>{each(f'<unit><segment>{both}</segment></unit>')}</file>"
    sources, targets = each('<seg id="{n}">{0}</seg>'), each('<seg id="{n}">{1}</seg>')
    forms = [
        {"tmx": f"<tmx><header/><body>{units}</body></tmx>"},
        {"po": f'msgid ""\nmsgstr "Language: {b}\\n"\n\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n\n{entries}'},
        {"ts": f'<TS language="{b}"><context>{messages}</context></TS>'},
        {rng.choice(["xlf", "xml"]): f'<xliff version="1.2">{xliff_1}</xliff>'},
        {"xliff": f'<xliff version="2.0" srcLang="{a}" trgLang="{b}">{xliff_2}</xliff>'},
        {"xml": f'<dataset><doc><src lang="{a}">{sources}</src><ref lang="{b}">{targets}</ref></doc></dataset>'},
        {f"{pair[0]}.sgm": f"<doc>{sources}</doc>", f"{pair[1]}.sgm": f"<doc>{targets}</doc>"},
        {pair[0]: each("{0}", rows), pair[1]: each("{1}", rows)},
    ]
    return rng.choice(forms), True


def check(seed, save, folder):
    """Returns whether the corpus was read."""
    rng = random.Random(seed)
    pair = rng.choice([("en", "zh"), ("bo", "zh"), ("zh", "en"), ("en", "de")])
    rows = [tuple(sentence(rng, language) for language in pair) for _ in range(rng.choice([4, 12, 12, 40]))]
    files, is_ordinary = save(rng, pair, rows)
    is_named, packs = rng.random() < 0.6, rng.random() < 0.1
    folder.mkdir()
    for ending, content in files.items():
        content = content if isinstance(content, bytes) else ("\ufeff" * (rng.random() < 0.2) + content).encode()
        name = f"train.{'-'.join(pair)}.{ending}" if is_named else f"train.{ending}"
        (folder / (name + ".gz" * packs)).write_bytes(gzip.compress(content) if packs else content)
    try:
        (source,) = find_sources([folder], ReadOptions(pair=None if is_named else pair))
        found = [row for _, row in source.rows()]
    except UserError as error:
        assert not is_ordinary, f"seed {seed}: {error}"
        assert "--columns" in str(error), f"seed {seed}: {error}"
        return False
    assert (source.languages, found) == (pair, rows), f"seed {seed}"
    return True


@pytest.mark.parametrize(("save", "ways"), [(as_separated, 400), (as_workbook, 40), (as_json, 100), (as_markup, 80)])
def test_the_corpus_comes_back_or_is_refused(tmp_path, save, ways):
    read = sum(check(seed, save, tmp_path / str(seed)) for seed in range(ways))
    assert read > 0.85 * ways
