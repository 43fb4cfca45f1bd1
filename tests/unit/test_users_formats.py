"""What is inside users' tables, workbooks, TMX and catalogues: each is read as meant, or refused with a remedy."""

import shutil

import pytest
from openpyxl import Workbook

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.sources import find_sources, sources_into
from fairseq_cmpt.support.errors import UserError
from helpers import write
from reading import ANIMALS, EN, READING, STORY, TABBED, ZH, read


def workbook(path, sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def tmx(path, *units):
    tus = ("".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit) for unit in units)
    return write(
        path, ['<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><body>', *(f"<tu>{tu}</tu>" for tu in tus), "</body></tmx>"]
    )


@pytest.mark.parametrize("name", ["id_header", "swapped_header", "source_col", "ragged", "csv"])
def test_the_text_columns_are_found(name):
    assert read(READING / name) == {"train.en-de": ANIMALS}


@pytest.mark.parametrize(
    "names",
    [
        "train.en-zh.jsonl",
        "messages.po",
        "messages.ts",
        "messages.xlf",
        "wmt_layout.xml",
        "repeated_id.en-zh.tmx",
        "story-en.txt story-zh.txt",
    ],
)
def test_each_format_gives_the_four_pairs(names):
    paths = [READING / name for name in names.split()]
    assert read(*paths, pair="en-zh") == {"train.en-zh": STORY}
    assert read(*paths, pair="zh-en").popitem()[1] in (STORY, [row[::-1] for row in STORY])
    if names != "messages.po":  # which does not say what it is
        assert read(*paths) == {"train.en-zh": STORY}


def test_each_sheet_of_a_workbook_is_read_or_named(tmp_path, caplog):
    sheets = {
        "About": [["Made by us"]],
        "One": [["No.", "中文", "英文"], *((1, zh, en) for en, zh in STORY[:2])],
        "Two": STORY[2:],
    }
    path = workbook(tmp_path / "train.en-zh.xlsx", sheets)
    assert read(path) == {"train.en-zh": STORY}
    assert "passed over, as they hold no en-zh pairs: sheets About" in caplog.text
    with pytest.raises(UserError, match="sheet test seems to be held-out"):
        read(workbook(tmp_path / "all.en-zh.xlsx", {"train": STORY, "test": STORY}))


@pytest.mark.parametrize("title", ["test_set", "Dev2", "开发集", "测试句对"])
def test_a_held_out_sheet_never_joins_the_training_text(tmp_path, title):
    with pytest.raises(UserError, match=f"sheet {title} seems to be held-out"):
        read(workbook(tmp_path / "all.en-zh.xlsx", {"训练集": STORY, title: STORY}))


def test_sheets_of_notes_and_of_other_pairs_are_passed_over(tmp_path):
    notes = [["项目", "语料整理"], ["负责人", "扎西"], ["说明", "请勿修改表头。"]]
    sheets = {"英汉": [["英文", "汉文"], *STORY], "藏汉": [["བོད་སྐད།", "རྒྱ་སྐད།"], ["ཆུ་གྲང་མོ།", "水很冷。"]], "说明": notes}
    texts = read(workbook(tmp_path / "all.xlsx", sheets), directions="en-zh,bo-zh")
    assert texts == {"train.en-zh": STORY, "train.bo-zh": [("ཆུ་གྲང་མོ།", "水很冷。")]}


@pytest.mark.parametrize(
    "header",
    [
        ["EN\tCH"],
        ["description_en\tdescription_zh"],
        ["Source\tTarget", "English\t中文"],
        ["en\tzh", "英文\t汉文"],
    ],
)
def test_headers_as_people_type_them(tmp_path, header):
    assert read(write(tmp_path / "train.en-zh.tsv", [*header, *TABBED])) == {"train.en-zh": STORY}


def test_a_list_of_words_loses_none_to_a_false_header(tmp_path):
    words = [("water", "水"), ("fire", "火"), ("English", "中文课"), ("road", "路")]
    assert read(write(tmp_path / "train.en-zh.csv", map(",".join, words))) == {"train.en-zh": words}


@pytest.mark.parametrize(
    ("header", "translations"),
    [("英文\t译文\t中文标题", ZH), ("原文\t译文\t中文标题", ZH), ("英文\t译文\t负责人", [""] * 4)],
)
def test_another_column_never_takes_the_place_of_the_translation(tmp_path, header, translations):
    rows = map("\t".join, zip(EN, translations, ["扎西", "卓玛", "王明", "李华"], strict=True))
    path = write(tmp_path / "train.en-zh.tsv", [header, *rows])
    with pytest.raises(UserError, match=f"both 译文 and .* may be zh.*--columns '{header[:2]},译文'"):
        read(path)
    assert read(path, columns=(header[:2], "译文")) == {"train.en-zh": list(zip(EN, translations, strict=True))}


def test_an_empty_cell_of_pandas_is_no_word(tmp_path):
    path = write(tmp_path / "train.jsonl", ['{"en": "Hi.", "zh": "嗨。"}', '{"en": "Go.", "zh": NaN}'])
    assert read(path) == {"train.en-zh": [("Hi.", "嗨。"), ("Go.", "")]}


def test_a_doubtful_table_is_read_as_its_refusal_says(tmp_path):
    rows = list(map("\t".join, ANIMALS))
    path = write(tmp_path / "train.en-de.tsv", ["Vorlage\tFassung", *rows])
    with pytest.raises(UserError, match=r"may be a header.*--columns 'Vorlage,Fassung'.*--columns 1,2"):
        read(path)
    assert read(path, columns=("Vorlage", "Fassung")) == {"train.en-de": ANIMALS}
    assert read(path, columns=("1", "2")) == {"train.en-de": [("Vorlage", "Fassung"), *ANIMALS]}
    write(path, [f"Checked: {en}\t{de}\t{en}" for en, de in ANIMALS])
    with pytest.raises(UserError, match="more than two columns hold text"):
        read(path)
    assert read(path, columns=("3", "2")) == {"train.en-de": ANIMALS}


def test_quotation_marks_go_by_what_the_file_shows(tmp_path):
    def rows(*lines, **options):
        return read(write(tmp_path / "train.en-zh.tsv", lines), **options)["train.en-zh"]

    assert rows('"Hi."\t嗨', '"""Go,"" he said."\t走', '"Two', 'lines."\t两行') == [
        ("Hi.", "嗨"),
        ('"Go," he said.', "走"),
        ("Two lines.", "两行"),
    ]
    assert rows('"Hi."\t嗨', '"Go," he said.\t走') == [('"Hi."', "嗨"), ('"Go," he said.', "走")]
    assert rows('"A speech.\t甲', 'Its end."\t乙') == [('"A speech.', "甲"), ('Its end."', "乙")]
    with pytest.raises(UserError, match=r"line 2: .*--quotes"):
        rows("Go.\t走", '"Hi."\t嗨')
    assert rows('"Hi."\t嗨', quotes="syntax") == [("Hi.", "嗨")]
    assert rows('"Hi."\t嗨', quotes="text") == [('"Hi."', "嗨")]


def test_rows_that_name_their_own_languages(tmp_path):
    rows = [f"en,zh-CN,{en},{zh}" for en, zh in STORY[:3]] + [f"zh-CN,en,{ZH[3]},{EN[3]}", "en,en,Yes.,No."]
    path = write(tmp_path / "memory.csv", ["source_lang,target_lang,source,target", *rows])
    assert read(path) == {"train.en-zh": STORY}


def test_tmx_keeps_words_apart_and_loses_no_variant(tmp_path):
    assert read(READING / "indented")["test.en-zh"] == [("The road is dry.", "路是干的。")]
    assert read(READING / "line_break")["train.en-de"][0] == ("The dog runs. Yes", "Der Hund rennt.")
    path = tmx(
        tmp_path / "memory.tmx",
        [("en", "Press<ph>&lt;img/></ph>to open <ph>%s</ph><ph/>."), ("zh", "按<ph/>打开<ph>%s</ph>。")],
        [("en", "<bpt>&lt;b></bpt>H<ept>&lt;/b></ept>i"), ("zh", "你好"), ("zh", "嗨")],
    )
    assert read(path) == {"train.en-zh": [("Press to open %s.", "按打开%s。"), ("Hi", "你好"), ("Hi", "嗨")]}
    notes = find_sources([path], ReadOptions())[0].survey().remarks
    assert notes == ["inline codes removed: 5", "further variants, as pairs of their own: 1"]


def test_xml_opens_no_other_file(tmp_path):
    own = write(tmp_path / "own.dtd", ['<!ENTITY word "secret">'])
    for root, ending in (("tmx", "tmx"), ("TS", "ts")):
        path = write(tmp_path / f"train.en-zh.{ending}", [f'<!DOCTYPE {root} SYSTEM "{own}"><{root}>&word;</{root}>'])
        with pytest.raises(UserError, match="'word' not defined"):
            read(path)


def test_a_catalogue_gives_only_finished_messages(tmp_path):
    entries = [
        'msgid ""\nmsgstr "Language: zh_CN\\n"',
        'msgid "Two\\nlines"\nmsgstr "两行"',
        '#, fuzzy\nmsgid "Draft"\nmsgstr "草稿"',
        'msgid "Empty"\nmsgstr ""',
        'msgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] "%d 个文件"',
        '#~ msgid "Old"\n#~ msgstr "旧"',
    ]
    path = write(tmp_path / "messages.po", [entry + "\n" for entry in entries])
    assert read(path) == {"train.en-zh": [("Two lines", "两行"), ("%d files", "%d 个文件")]}
    (backwards,) = sources_into(path, "zh", "en", ReadOptions())
    assert list(backwards.rows()) == [(4, ("两行", "Two lines")), (14, ("%d 个文件", "%d files"))]


def test_a_file_named_by_its_ending_alone_is_read_as_that_format(tmp_path):
    shutil.copy(READING / "messages.po", tmp_path / ".po")
    assert read(tmp_path / ".po", pair="en-zh") == read(READING / "messages.po", pair="en-zh")
