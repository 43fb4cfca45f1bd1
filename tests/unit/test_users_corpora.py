"""Users' folders and file names: each corpus is found as its owner means it, or refused with a remedy that works."""

import gzip
import json
import random
import shutil

import pytest

from fairseq_cmpt.support.errors import UserError
from helpers import lines_of, write
from reading import ANIMALS, EN, READING, STORY, TABBED, ZH, read


def folder_of(folder, files):
    for name, lines in files.items():
        write(folder / name, lines)
    return folder


@pytest.mark.parametrize(
    ("name", "stray"), [("stray_html", "test_results.html"), ("readme", "training_notes.txt"), ("sidecar", ".ids")]
)
@pytest.mark.parametrize("pair", [None, "en-de"])
def test_a_stray_file_is_passed_over_by_name(name, stray, pair, tmp_path, caplog):
    assert read(shutil.copytree(READING / name, tmp_path / name), pair=pair) == {"train.en-de": ANIMALS}
    assert stray in caplog.text


@pytest.mark.parametrize("pair", [None, "en-zh"])
def test_folders_as_they_come(pair, tmp_path, caplog):
    assert read(READING / "flores_layout", pair=pair) == {"test.en-zh": STORY}
    assert read(shutil.copytree(READING / "blind_test", tmp_path / "blind"), pair=pair) == {"train.en-zh": STORY}
    assert "test.en has no zh side" in caplog.text
    assert read(READING / "txt_sides", pair=pair) == {"train.de-en": [row[::-1] for row in ANIMALS]}
    assert read(READING / "devname", pair=pair) == {"train.en-de": ANIMALS[20:] + ANIMALS[:20]}


def test_two_kinds_of_chinese_are_not_chosen_between(tmp_path):
    with pytest.raises(UserError, match=r"both zh_TW and zh_CN.*--columns 'en,zh_CN'"):
        read(READING / "zh_tw")
    assert read(READING / "zh_tw", columns=("en", "zh_CN"))["train.en-zh"][1][1] == "狗在睡觉。"
    renamed = shutil.copy(READING / "zh_tw/train.en-zh.tsv", tmp_path / "train.en-zh-TW.tsv")
    assert read(renamed)["train.en-zh_tw"][1][1] == "狗在睡覺。"
    with pytest.raises(UserError, match=r"no zh column \(zh-TW is zh_tw\)"):
        read(write(tmp_path / "train.en-zh.tsv", ["en\tzh-TW", *TABBED]))
    with pytest.raises(UserError, match="says that it is en-zh_cn, not en-zh_tw"):
        read(READING / "messages.ts", pair="en-zh_tw")


def test_codes_of_one_language_become_one(tmp_path):
    files = {"train.en-zh.tsv": TABBED, "valid.en_US-zh-CN.tsv": TABBED, "test.en-zh_TW.tsv": TABBED}
    folder_of(tmp_path, files | {"eng_Latn.devtest": EN, "zho_Hans.devtest": ZH})
    assert read(tmp_path).keys() == {"train.en-zh", "valid.en-zh", "test.en-zh", "test.en-zh_tw"}
    assert "valid.en-zh_cn" in read(tmp_path, directions="en-zh_cn")


def sides(name, first="en", second="zh", form=str):
    return {name.format(first): list(map(form, EN)), name.format(second): list(map(form, ZH))}


PAIR, DIRECTION = {"pair": "en-zh"}, {"directions": "en-zh"}
LAYOUTS = {
    "FLORES-200": (
        sides("dev/{}.dev", "eng_Latn", "zho_Hans")
        | sides("dev/{}.dev", "bzd_Latn", "zho_Hant")
        | sides("devtest/{}.devtest", "eng_Latn", "zho_Hans")
        | {"metadata_dev.tsv": ["URL\tdomain"], "README": ["a"]},
        DIRECTION,
        "valid.en-zh test.en-zh",
    ),
    "FLORES+": (
        sides("dev/{}.jsonl", "eng_Latn", "cmn_Hans", lambda line: json.dumps({"id": 1, "text": line})),
        PAIR,
        "valid.en-zh",
    ),
    "OPUS": (
        sides("Tatoeba.en-zh_CN.{}", "en", "zh_CN")
        | {"Tatoeba.en-zh_CN.ids": ["1"], "Tatoeba.en-zh_CN.xml": ["<cesAlign/>"], "LICENSE": ["a"]},
        {},
        "train.en-zh_cn",
    ),
    "OPUS-100": (
        sides("supervised/en-zh/opus.en-zh-train.{}") | sides("supervised/en-zh/opus.en-zh-dev.{}"),
        {},
        "valid.en-zh train.en-zh",
    ),
    "WMT": (
        {"news-commentary-v18.en-zh.tsv": TABBED, "wmttest2022.en-zh.ref.B.zh": ZH[::-1]}
        | sides("newsdev2017-enzh-{}.sgm", "src.en", "ref.zh", '<seg id="1"> {} </seg>'.format)
        | sides("wmttest2022.en-zh.{}", "src.en", "ref.A.zh"),
        {},
        "train.en-zh valid.en-zh test.en-zh",
    ),
    "AmericasNLP": (
        sides("data/bribri-spanish/train.{}", "bzd", "es")
        | sides("data/bribri-spanish/dev.{}", "bzd", "es")
        | {"data/bribri-spanish/test.es": ZH},
        {},
        "valid.bzd-es train.bzd-es",
    ),
    "roles": (sides("train.{}", "src", "tgt"), PAIR, "train.en-zh"),
    "names": (sides("{}.txt", "English", "chinese"), PAIR, "train.en-zh"),
    "prefixes": (sides("{}_train.txt", "en", "zh-CN"), PAIR, "train.en-zh"),
    "sidecars": (
        sides("train.{}") | {"train.id": list("1234"), "train.dat": EN, "train.tok.en": EN},
        {},
        "train.en-zh",
    ),
    "unnamed tables": (
        {"test_cases.csv": list(map(",".join, ANIMALS))}
        | {"train.en-zh.tsv": TABBED, "test.csv": list(map(",".join, STORY)), "train_sizes.csv": ["a,1"] * 4},
        {},
        "test.en-zh train.en-zh",
    ),
    "leftovers": (
        {"train.en-zh.tsv": TABBED, "~$train.en-zh.xlsx": ["lock"], "train.en-zh.zip": ["PK"], "test.hyp.zh": ZH},
        {},
        "train.en-zh",
    ),
    "catalogues": (
        {"zh_CN.po": lines_of("reading/messages.po"), "de.po": ['msgid "a"', 'msgstr "b"'], "all.pot": []},
        PAIR,
        "train.en-zh",
    ),
    "settings": ({"train.tsv": TABBED, "test_args.json": ['{"name": "My run", "mode": "fast"}']}, PAIR, "train.en-zh"),
    "traditional": ({"train.en-zh_tw.tsv": ["English\tChinese", *TABBED]}, {}, "train.en-zh_tw"),
    "Chinese names": (
        sides("训练集_{}.txt", "英文", "汉文") | {"英汉测试集.csv": ["英文\t汉文", *TABBED], "开发集.tsv": TABBED},
        DIRECTION,
        "train.en-zh valid.en-zh test.en-zh",
    ),
    "joined words": (
        {f"{name}.en-zh.tsv": TABBED for name in ("TrainData", "eval", "testA")},
        {},
        "train.en-zh valid.en-zh test.en-zh",
    ),
    "words that are codes": (
        {"mt_en_to_zh_train.tsv": TABBED, "my_en_zh_war_dev.tsv": TABBED, "en2zh_test.tsv": TABBED},
        {},
        "train.en-zh valid.en-zh test.en-zh",
    ),
    "notes that start with codes": ({"a.en-zh.tsv": TABBED, "to_do.txt": EN, "my_ideas.txt": EN}, {}, "train.en-zh"),
    "a stray that comes first": (
        {"a.tsv": list(map("\t".join, ANIMALS)), "b.tsv": ["en\tzh", *TABBED]},
        {},
        "train.en-zh",
    ),
    "a table named like a side": ({"pairs_zh.txt": ["My pairs", "en\tzh", *TABBED]}, {}, "train.en-zh"),
    "three in the name": ({"train.bo-en-zh.tsv": ["bo\ten\tzh", *map("ཀ\t{}".format, TABBED)]}, PAIR, "train.en-zh"),
    "pandas": ({"train.json": [json.dumps({"en": dict(enumerate(EN)), "zh": dict(enumerate(ZH))})]}, {}, "train.en-zh"),
    "records by id": (
        {"train.json": [json.dumps({f"s{n}": {"en": en, "zh": zh} for n, (en, zh) in enumerate(STORY)})]},
        {},
        "train.en-zh",
    ),
    "own codes": ({"train.l1-zh_old.tsv": ["zh_old\tl1", *(f"{zh}\t{en}" for en, zh in STORY)]}, {}, "train.l1-zh_old"),
    "three languages": (
        {"train.tsv": ["zh-Hans\tEnglish\tbo", *(f"{zh}\t{en}\tཀ" for en, zh in STORY)]},
        DIRECTION,
        "train.en-zh",
    ),
}


@pytest.mark.parametrize(("files", "flags", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_published_layouts_and_home_made_ones(tmp_path, files, flags, expected):
    assert read(folder_of(tmp_path, files), **flags) == dict.fromkeys(expected.split(), STORY)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.en": EN, "train.zh": ZH[:3]}, "train.en has 4 lines but .*train.zh has 3"),
        ({"train.en": EN, "train.zh": ZH, "train.bo": ZH}, "--lang-pairs bo-en"),
        ({"train.en": EN, "train.bzd": ZH}, "if bzd is a language, pass --pair bzd-en"),
        ({"train.src": EN, "train.tgt": ZH}, "--pair"),
        (sides("train.{}") | {"train.en-zh.tsv": TABBED}, "do not show a pair"),
        ({"corpus.xls": EN}, "save it as .xlsx"),
        ({"train.dat": EN}, ".dat is no format or language"),
        ({"train.en-zh.tsv": TABBED, "test.en-zh.parquet": ["a"]}, "save it as JSON lines"),
        ({"train_test.en-zh.tsv": TABBED}, "named for both train and test"),
        (sides("train.{}.txt", form="7\t{}".format), "starts with an id and a tab"),
        ({"deu.txt": list(map("\t".join, ANIMALS))}, "deu.txt: cannot tell its languages"),
        ({"train.tsv": ["甲方\t乙方", *TABBED]}, "cannot tell its languages; pass the two"),
        ({"train.bo-zh.csv": ["藏文,汉文", *map("????,{}".format, ZH)]}, "only question marks.*CSV UTF-8"),
        ({"train.en-zh.jsonl": ['{"messages": [{"content": "Hi"}]}']}, "text in lists"),
        ({"bo.po": ['msgid "水"', 'msgstr "ཆུ"']}, "not English.*--pair zh-bo"),
        (
            {"all.en-zh.tsv": ["set\ten\tzh", *[f"train\t{TABBED[0]}"] * 300, f"Test\t{TABBED[1]}"]},
            "line 302: column 1 marks both train and test",
        ),
        ({"train.en-zh.txt": EN}, "line 1: no tab"),
        ({"train.en-zh.xml": ["<html/>"]}, "starts with <html>"),
        ({"train.en-zh.xlsx": TABBED}, "no workbook"),
        ({"train.en-zh.tsv": ["zh\ten", *TABBED]}, "contradict their headings.*--columns 'zh,en'"),
        ({"train.en-zh.tsv": [*TABBED, "a\tb\t乙"]}, "line 5: 3 columns"),
        ({"train.en-zh.tsv": ["en\tzh", *TABBED, "broken"]}, "line 6: 1 columns"),
        ({"train.en-zh.csv": ["en,zh", '"open,甲', "shut,乙"]}, "line 2: broken quotation marks"),
        ({"train.en-zh.tsv": ["en\tzh", *(f"{number}\t{zh}" for number, zh in enumerate(ZH))]}, "no column of en text"),
        ({"train.en-zh.jsonl": ['{"en": "a", "zh": "\\ud800"}']}, "line 1: .*half a character"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read(folder_of(tmp_path, files))


def test_files_of_equal_length_are_a_pair_if_their_lines_match(tmp_path):
    rng = random.Random(0)
    lengths = [rng.randint(2, 30) for _ in range(200)]
    folder_of(tmp_path, {"train.bo": ["ཀ་" * n for n in lengths], "train.zh": ["甲" * n for n in lengths]})
    assert read(tmp_path).keys() == {"train.bo-zh"}
    write(tmp_path / "train.zh", ["甲" * n for n in lengths[:150]])
    with pytest.raises(UserError, match="has 200 lines but"):
        read(tmp_path)
    write(tmp_path / "train.zh", ["甲" * n for n in lengths[::-1]])
    with pytest.raises(UserError, match=r"lengths do not show a pair.*--pair bo-zh"):
        read(tmp_path)
    assert read(tmp_path, pair="bo-zh").keys() == {"train.bo-zh"}
    write(tmp_path / "train.bo-zh.tsv", ["ཀ\t甲"])
    assert read(tmp_path).keys() == {"train.bo-zh", "train.bo", "train.zh"}


def test_a_broken_link_is_refused_and_gzip_needs_no_ending(tmp_path):
    (tmp_path / "train.en-zh.tsv").write_bytes(gzip.compress("\n".join(TABBED).encode()))
    assert read(tmp_path) == {"train.en-zh": STORY}
    (tmp_path / "test.en-zh.tsv").symlink_to("gone")
    with pytest.raises(UserError, match=r"test\.en-zh\.tsv is a link to gone"):
        read(tmp_path)


def test_a_named_file_takes_the_split_of_its_folder_unless_all_are_there(tmp_path):
    train, test = (write(tmp_path / split / "news.en-zh.tsv", TABBED) for split in ("train", "test"))
    assert read(train, test) == {"train.en-zh": STORY, "test.en-zh": STORY}
    assert read(test) == {"train.en-zh": STORY}
