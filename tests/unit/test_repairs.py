"""Nothing that was hidden is lost, and nothing right is changed, whatever the model writes."""

import csv
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from lxml import etree

import fairseq_cmpt
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.text.spans import Kind, find_spans
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS
from fairseq_cmpt.translation.search import SearchOptions
from helpers import STORED, needs_torch
from scripted import babbling, kinds, result_of, scripted

SPANS = [
    *"%s %d %5.2f %lu %% %2$s %(path)s %1 %L2 %n %[1]q %PRODUCTNAME %name% {} {0} {count}".split(),  # noqa: SIM905
    *"$HOME ${dir} $(ARG1) $file$ $1 &amp; &#32; <br/> help@example.org example.org /usr/bin/env --force".split(),  # noqa: SIM905
    *[
        "https://example.org/a_(b)?c=d&e=%20#f",
        "{{ user | name }}",
        "`ls -l`",
        '<img src="a.png"/>',
        "<code>a b</code>",
    ],
    *["{0:>5.2f}", "{{network}}", "🎉", "👩🏽‍💻", "🇫🇷", "1️⃣", "→"],
]


@pytest.fixture(scope="module")
def release_1():
    return fairseq_cmpt.load(STORED / "format1/model")


def random_line(rng, words):
    """Also gives its spans and its numbers."""
    parts, spans, numbers = [], [], []
    for _ in range(rng.randint(1, 12)):
        if (kind := rng.random()) < 0.3:
            spans.append(rng.choice(SPANS))
            parts.append(spans[-1])
        elif kind < 0.4:
            numbers.append(str(rng.randrange(13, 10000)))
            parts.append(f"{rng.choice(words)} {numbers[-1]} {rng.choice(words)}")
        elif kind < 0.5:
            inner, of_inner, in_inner = random_line(rng, words) if rng.random() < 0.3 else (rng.choice(words), [], [])
            name = rng.choice("bip")
            parts.append(f"<{name}>{inner}</{name}>")
            spans, numbers = [*spans, f"<{name}>", *of_inner, f"</{name}>"], numbers + in_inner
        else:
            parts.append(rng.choice(words) + rng.choice(["", "", "", ",", ".", "\n", "\t"]))
    return " ".join(parts), spans, numbers


def assert_nothing_is_lost(translator, words, lines, seed):
    rng = random.Random(seed)
    cases = [random_line(rng, words) for _ in range(lines)]
    sources = [rng.choice(["", "  ", "\t"]) + line + rng.choice(["", " ", "\n"]) for line, _, _ in cases]
    results = translator.results(sources, "zh")
    for source, (_, spans, numbers), result in zip(sources, cases, results, strict=True):
        text = result.text
        found = [text[start:end] for start, end, kind in find_spans(text) if kind is not Kind.BREAK]
        found = [span for span in found if span in spans or span[0] in "%${<" or not span.isascii()]
        found = [
            one for span in found for one in ([span] if span.isascii() else re.findall("|".join(SPANS[-5:]), span))
        ]
        found = [span for span in found if span.isascii() or span in spans]  # a model may add an emoji
        assert all(text.count(span) >= times for span, times in Counter(spans).items()), (source, text)
        if not {"made_up", "span"} & {*kinds(result)}:
            assert Counter(found) == Counter(spans), (source, text)
        if "made_up" not in kinds(result):
            assert not Counter(spans) - Counter(found), (source, text)
            in_order = ("%s", "%d", "%5.2f", "%lu", "{}")
            assert [one for one in found if one in in_order] == [one for one in spans if one in in_order], source
            etree.fromstring(f"<all>{''.join(one for one in found if one.startswith('<'))}</all>")
        assert "number" in kinds(result) or not Counter(numbers) - Counter(re.findall(r"\d+", text)), (source, text)
        for layout in (r"\A\s*", r"\s*\Z", r"[\n\t]"):
            assert re.findall(layout, text) == re.findall(layout, source), (source, text)
        assert "\ufffd" not in text
        assert text.encode().decode() == text
    assert results[:5] == [
        translator.results([source], "zh")[0]._replace(
            score=pytest.approx(one.score, abs=1e-3), mean=pytest.approx(one.mean, abs=1e-3)
        )
        for source, one in zip(sources[:5], results, strict=False)
    ]


@pytest.mark.parametrize("settings", [{}, {"transforms": USUAL_TRANSFORMS}, {"positions": 24}])
def test_spans_numbers_and_layout_survive_a_model_that_babbles(settings):
    assert_nothing_is_lost(babbling(**settings), ["Delete", "the", "files", "ཡིག་ཆ", "ھۆججەتنى"], 120, seed=1)


def test_they_survive_release_1s_model(release_1):
    assert_nothing_is_lost(release_1.translator, ["ཀ", "ཁ", "ཆ"], 60, seed=2)


@needs_torch
def test_they_survive_random_weights(tokenizer, tmp_path):
    from fairseq_cmpt.saved.card import ModelCard
    from fairseq_cmpt.saved.stored_model import StoredModel
    from helpers import small_network

    network = small_network(vocabulary_size=len(tokenizer))
    StoredModel(ModelCard(network.config, tokenizer, ("zh",)), network.state_dict()).save(tmp_path / "model")
    assert_nothing_is_lost(fairseq_cmpt.load(tmp_path / "model").translator, ["བོད་ཡིག", "ئۇيغۇر"], 30, seed=3)


@pytest.mark.parametrize(
    ("source", "answers", "expected", "doubts"),
    [
        ("Delete {count} files", {"Delete %1 files": ["删除文件", "删除%1个文件"]}, "删除{count}个文件", []),
        ("Open {a}", {"Open %1": "打开%1 %2 <b>"}, "打开{a} %2 <b>", ["made_up", "number"]),
        ("Open {a}", {"Open %1": ["打开%1 %s", "打开%1"]}, "打开{a}", []),
        ("Open %(a)s", {"Open %1": "打开%1 100%"}, "打开%(a)s 100%", ["made_up", "number"]),
        ("Copy {a} to {b}", {"Copy %1 to %2": "向%2复制%1"}, "向{b}复制{a}", []),
        ("Copy {} to {:d}", {"Copy %1 to %2": ["向%2复制%1", "复制%1到%2"]}, "复制{}到{:d}", []),
        ("Copy {a} to {b}", {"Copy %1 to %2": "复制 到"}, "复制{a} 到{b}", ["span", "span"]),
        ("{a}་{b}་ཡིག་ཆ", {"%1་%2་ཡིག་ཆ": "文件"}, "{a} {b}文件", ["span", "span"]),
        ("Open $HOME now", {"Open %1 now": "打开%1now"}, "打开$HOME now", ["span"]),
        ("Open a.org/b now", {"Open %1 now": "打开%1吧"}, "打开a.org/b吧", []),
        ("🔒 Wrong password 🎉", {"Wrong password": "密码错误"}, "🔒 密码错误 🎉", []),
        (
            "{n, plural, one {# file} other {# files}}",
            {"%1 file": "%1个文件", "%1 files": "%1些文件"},
            "{n, plural, one {#个文件} other {#些文件}}",
            [],
        ),
        ("Save &As...", {"Save As": "另存为"}, "另存为(&A)...", []),
        ("Call +86 10 5555 0142 or use -a", {"Call %1 or use %2": "用%2或%1"}, "用-a或+86 10 5555 0142", []),
        ("  - Cancel\tDelete ", {"Cancel": "取消", "Delete": "删除"}, "  - 取消\t删除 ", []),
        ("Open 图书馆 now", {"Open %1 now": "打开%1"}, "打开图书馆", ["mixed_scripts"]),
        (
            "Cancel. Delete it! Open",
            {"Cancel.": "取消", "Delete it!": "删除！", "Open": "打开"},
            "取消。删除！打开",
            [],
        ),
        ("Add R$5k", {"Add %1": "加%1"}, "加R$5k", []),
        ("Add 5‰ or 50¢", {"Add %1 or %2": "加%1或%2"}, "加5‰或50¢", []),
        ("Add $5k or $-20", {"Add %1 or %2": "加%1或%2"}, "加$5k或$-20", []),
        ("Delete %d %d files", {"Delete %1 %2 files": "删除%1%2个"}, "删除%d%d个", []),
        ("Delete {a} at 1%", {"Delete %2 at 1%": "以1%删除%2"}, "以1%删除{a}", []),
        ("Open {a}", {"Open %1": "%1：打开%1"}, "{a}：打开{a}", ["span"]),
        ("Open %s", {"Open %1": "%1：打开%1"}, "%s：打开", ["span"]),
        ("[X0X] of [X6X]", {"%1 of %2": "%2的%1"}, "[X6X]的[X0X]", []),
        ("<no name>", {"no name": "无名"}, "<无名>", []),
        ("Open <no name>", {"Open <no name>": "打开无名"}, "打开无名", ["span"]),
        ("Open a.org", {"Open %1": "打开%1 %"}, "打开a.org %", ["made_up"]),
        ("and", {"and": "&"}, "&", ["empty"]),
        ("Open", {"Open": ["。", "打开"]}, "打开", []),
        ("It takes ~an hour.", {"It takes ~an hour.": "一小时。"}, "一小时。", []),
        ("Open a b&b", {"Open a b&b": "打开"}, "打开", []),
        ("3、4 ཡིག་ཆ", {"3、4 ཡིག་ཆ": "3、4文件"}, "3、4文件", []),
        ("In March", {"In March": "8月"}, "8月", ["number"]),
        ("Very, very good", {"Very, very good": "非常非常非常好"}, "非常非常非常好", []),
        ("Open {a}", {"Open %1": "打开 '%1'"}, "打开 '{a}'", ["span"]),
        ("{g, select, other {Open}}", {"Open": "打开}"}, "{g, select, other {打开}}}", ["made_up"]),
        ("Open─now", {"Open─now": "打开"}, "打开", []),
        ("%s། ཡིག་ཆ་བསུབ།", {"%1། ཡིག་ཆ་བསུབ།": "%1", "ཡིག་ཆ་བསུབ།": "删除"}, "%s 删除", []),
        ("%s།", {}, "%s།", []),
        ("Open a.org 1.1", {"Open %1 1.1": ["打开%1.1", "打开%1 1.1"]}, "打开a.org 1.1", []),
        ("[Wrong password]", {"Wrong password": "密码错误"}, "[密码错误]", []),
        ("- [x] *Cancel*", {"Cancel": "取消"}, "- [x] *取消*", []),
        ("| Cancel | Delete |", {"Cancel": "取消", "Delete": "删除"}, "| 取消 | 删除 |", []),
        ("XVIII. ཡིག་ཆ", {"ཡིག་ཆ": "文件"}, "XVIII. 文件", []),
        ("༡༽ ཡིག་ཆ", {"ཡིག་ཆ": "文件"}, "༡༽ 文件", []),
        ("Delete the file(s)", {"Delete the files": "删除文件"}, "删除文件", []),
        ("Delete x_y", {"Delete x_y": "删除x_y"}, "删除x_y", []),
        ("De_lete", {"Delete": "删除"}, "删除(_L)", []),
        ("Monday", {"Monday": [[4 + 0xE4, 4 + 0xB8] * 3]}, "Monday", ["empty"]),
    ],
)
def test_a_translation_is_repaired(source, answers, expected, doubts):
    result = result_of(scripted(answers, transforms=USUAL_TRANSFORMS), source)
    assert (result.text, kinds(result)) == (expected, doubts)


def test_a_stop_that_the_model_never_saw_becomes_the_targets_own():
    translator = scripted({"Cancel": "ཡིག་ཆ", "Delete": "ཡིག་ཆ།", "open": "ھۆججەتنى"}, targets=("bo", "ug"))
    assert result_of(translator, "Cancel۔ Delete۔", "bo").text == "ཡིག་ཆ། ཡིག་ཆ།"
    assert result_of(translator, "open؟", "ug").text == "ھۆججەتنى؟"
    assert result_of(translator, "<b>open</b>۔", "ug").text == "<b>ھۆججەتنى</b>."
    assert result_of(translator, "<p>open</p>。", "ug").text == "<p>ھۆججەتنى</p>."


def right_translations():
    with (Path(__file__).parents[1] / "inputs/right_translations.tsv").open(encoding="utf-8", newline="") as file:
        return [tuple(row.values()) for row in csv.DictReader(file, delimiter="\t")]


@pytest.mark.parametrize(("language", "to", "source", "translation"), right_translations())
@pytest.mark.parametrize("transforms", [(), USUAL_TRANSFORMS])
def test_a_right_translation_comes_through_unchanged(language, to, source, translation, transforms):
    translator = scripted(lambda _: translation, transforms=transforms, languages=(language, to), targets=(to,))
    assert result_of(translator, source, to, source=language).text == translation
    assert translator.engine.seen


def test_a_per_cent_sign_is_not_moved_to_another_number():
    assert result_of(scripted(lambda _: "ext4分区的百分之四"), "ext4 ھۆججەتنى 4%").text == "ext4分区的百分之四"


@pytest.mark.parametrize(
    ("source", "to", "wrong", "right"),
    [
        ("Delete 4817 files", "zh", "删除428个文件", "删除4817个文件"),
        ("Version 12.6.3", "zh", "版本1.2", "版本12.6.3"),
        ("Down to -5", "zh", "降到5", "降到零下5"),
        ("10 000 files", "zh", "10个", "10000个"),
        ("三万人", "en", "Three people", "Thirty thousand people"),
        ("有3万分钟", "en", "3 minutes", "30,000 minutes"),
        ("5 degrees", "zh", "-5度", "5度"),
        ("5 people", "zh", "5%的人", "5个人"),
        ("-15 degrees", "zh", "十五度", "零下十五度"),
        ("up 20%", "zh", "二十人", "百分之二十"),
        ("有1.250克", "en", "1,250 grams", "1.250 grams"),
        ("有1250克", "de", "1,250 Gramm", "1.250 Gramm"),
        ("Add $50", "zh", "加50港元", "加50美元"),
        ("他3月来", "en", "To market in June", "He comes in March"),
        ("Open MP3", "zh", "打开", "打开MP3"),
        ("21 files", "zh", "三个文件", "二十一个文件"),
        ("6 on Saturday", "zh", "周六", "周六6个"),
        ("30,000 files", "zh", "三千个文件", "三万个文件"),
        ("March 14, 2021", "zh", "2021年3月15日", "2021年3月14日"),
        ("At 12:45", "zh", "12点", "12点45分"),
        ("At 7.55", "zh", "在7:05", "在7:55"),
        ("20.4 million, 1,127", "zh", "20.4万，1127", "2040万，1127"),
        ("2 billion 800 million", "zh", "2亿", "28亿"),
        ("230 million", "zh", "2亿300万", "2亿3000万"),
        ("Delete 20%", "zh", "删除20", "删除百分之20"),
        ("Add €20", "zh", "加$20", "加20欧元"),
        ("Add R$30", "zh", "加30", "加R$30"),
        ("ཡིག་ཆ་ཁྲི་₮5", "zh", "文件₮5", "文件₮5万"),
        ("རྐུབ་ཁྲི་2", "zh", "2万个", "2个"),
        ("%85 ھۆججەتنى", "zh", "85文件", "85%文件"),
        ("删除3万个文件", "en", "Delete 3 files", "Delete 30,000 files"),
        ("共有5万个用户", "bo", "ཡིག་ཆ་5", "ཡིག་ཆ་ཁྲི་5"),
        ("下载了8亿个文件", "en", "8 million files", "800 million files"),
        ("下载了8亿个文件", "ug", "8 ھۆججەت", "800 مىليون ھۆججەت"),
        ("有300万居民", "de", "300 Einwohner", "3 Millionen Einwohner"),
        ("20亿比索", "es", "2 millones de pesos", "2 mil millones de pesos"),
        ("价格是5美元", "en", "It is $6", "It is $5"),
        ("2021年3月14日", "en", "May 14, 2021", "March 14, 2021"),
        ("4月4日", "en", "April", "April 4"),
        ("3个文件", "en", "March", "3 files"),
    ],
)
def test_a_changed_number_loses_to_a_right_hypothesis_or_is_left_and_listed(source, to, wrong, right):
    chosen = result_of(scripted(lambda _: [wrong, right], languages=(to,), targets=(to,)), source, to)
    assert (chosen.text, kinds(chosen)) == (right, ["second_choice"])
    assert chosen.doubts[0].reason.endswith(wrong)
    alone = result_of(scripted(lambda _: wrong, languages=(to,), targets=(to,)), source, to)
    assert (alone.text, [(one.kind, one.severity.name) for one in alone.doubts]) == (wrong, [("number", "CHECK")])


def test_a_number_in_one_chinese_numeral_is_not_outranked_but_noted_as_it_may_be_part_of_a_word():
    result = result_of(scripted(lambda _: ["四川的城市", "四川的4座城市"]), "4 cities in Sichuan")
    assert (result.text, [(one.kind, one.severity.name) for one in result.doubts]) == (
        "四川的城市",
        [("number", "NOTE")],
    )


def test_a_far_less_likely_hypothesis_does_not_win_by_its_digits():
    result = result_of(scripted(lambda _: ["打八折"] * 5 + ["打20%折"]), "20% off", options=SearchOptions(beam=6))
    assert (result.text, kinds(result)) == ("打八折", ["number"])


@pytest.mark.parametrize(
    ("source", "looping"),
    [
        ("Spanish", "西西西西西西西语"),
        ("Spanish", "文件，文件，文件"),
        ("Spanish", "the file the file the file"),
        ("Holy, holy, holy", "圣哉，圣哉，圣哉，圣哉，圣哉"),
    ],
)
def test_a_loop_loses_to_another_hypothesis_or_is_left_and_listed(source, looping):
    chosen = result_of(scripted({source: [looping, "文件"]}), source)
    assert (chosen.text, kinds(chosen)) == ("文件", ["second_choice"])
    alone = result_of(scripted({source: looping}), source)
    assert (alone.text, kinds(alone)) == (looping, ["loop"])


def test_a_beam_full_of_loops_is_searched_again_with_repeats_blocked():
    translator = scripted(lambda _: "文件" if translator.engine.options.no_repeat_ngram else "文件，文件，文件")
    assert result_of(translator, "Spanish").text == "文件"


def test_repetition_that_the_source_has_is_no_loop():
    assert not result_of(scripted(lambda _: "圣哉，圣哉，圣哉，"), "Holy, holy, holy").doubts


@pytest.mark.parametrize(
    ("source", "to", "answers", "expected"),
    [
        ("Open {item}", "fr", {"Open %1": "Ouvrir l'%1"}, "Ouvrir l’{item}"),
        ("Open '{item}'", "fr", {"Open '%1'": "Ouvrir '%1'"}, "Ouvrir '{item}'"),
        ("Open %s", "fr", {"Open %1": "Ouvrir l'%1"}, "Ouvrir l'%s"),
        (
            "{g, select, other {Open {item}}}",
            "fr",
            {"Open %1": "Ouvrir l'%1"},
            "{g, select, other {Ouvrir l''{item}}}",
        ),
        ("{g, select, other {Open '{'a'}'}}", "de", {"Open %1a%2": "%1a%2 auf"}, "{g, select, other {'{'a'}' auf}}"),
        (
            "{n, plural, other {{g, select, other {Open #}}}}",
            "zh",
            {"Open %1": "打开%1个"},
            "{n, plural, other {{g, select, other {打开#个}}}}",
        ),
        ("{g, select, other {a bit}}", "it", {"a bit": "un po'"}, "{g, select, other {un po''}}"),
        (
            "{n, plural, =0 {None} one {One file} other {# files}}",
            "ru",
            {"None": "Нет", "1 files": "1 файл", "2 files": "2 файла", "5 files": "5 файлов", "%1 files": "%1 файла"},
            "{n, plural, =0 {Нет} one {# файл} few {# файла} many {# файлов} other {# файла}}",
        ),
        (
            "{n,plural,other{{n} files}}",
            "de",
            {"1 files": "eine Datei", "2 files": "2 Dateien", "%1 files": "%1 Datei"},
            "{n,plural,one {{n} Datei} other {{n} Dateien}}",
        ),
    ],
)
def test_an_icu_message_keeps_its_variables_and_gets_the_targets_plurals(source, to, answers, expected):
    translator = scripted(answers, transforms=USUAL_TRANSFORMS, languages=(to,), targets=(to,))
    assert result_of(translator, source, to, source="en").text == expected


def test_a_sentence_wrapped_over_two_lines_is_translated_whole_and_wrapped_again():
    translator = scripted({"Delete the network settings and all the files": "删除网络设置，删除全部文件"})
    first, second = result_of(translator, "Delete the network settings and\nall the files").text.split("\n")
    assert first + second == "删除网络设置，删除全部文件"
    assert first and second


def test_a_long_sentence_is_not_cut_at_an_abbreviation():
    translator = scripted(lambda source: "文件5", positions=32)
    result_of(translator, "Ask Dr. Lin to open it, e.g. with the editor, and to save it under No. 5 in the U.S. office")
    assert len(translator.engine.seen) > 2
    assert not [part for part in translator.engine.seen if part.endswith(".")]


def test_a_latin_name_amid_another_script_ranks_the_beam():
    assert result_of(scripted(lambda _: ["打开文件", "打开usb文件"]), "USB ھۆججەتنى ئېچىڭ").text == "打开usb文件"
    assert result_of(scripted(lambda _: ["打开文件", "打开usb文件"]), "open the USB file").text == "打开文件"
    translator = scripted(lambda _: ["打开文件", "删除文件"])
    without_it = result_of(translator, "USB ھۆججەتنى ئېچىڭ")
    assert (without_it.text, without_it.doubts, len(translator.engine.seen)) == ("打开文件", (), 1)


def test_release_1s_model_translates_every_sentence_and_copies_what_it_cannot_read(release_1):
    assert release_1.translate(["ཀ ཁ། ག ཉ ང།", "  ཀ\u00ad ཁ 🎉", "\u200b"], "zh") == ["甲乙，丙辛丁", "  甲乙 🎉", ""]
    wordless = ["|", "...", "→", "3.14159", "555-0142", "(7)", "།", "༢༠༢༤", "🙏", "https://example.org", "." * 99_000]
    foreign = {"明天 USB 见面": "in_target", "Добрый вечер": "unseen_script", "ᠮᠣᠩᠭᠣᠯ": "unseen_script"}
    foreign |= {"ھۆججەتنى ئېچىڭ": "unseen_script", "Open it": "unseen_script"}
    found = [(one.text, kinds(one)) for (one,) in release_1.results([*wordless, *foreign], "zh")]
    assert found == [*((line, []) for line in wordless), *((line, [kind]) for line, kind in foreign.items())]


def test_a_target_that_the_model_never_wrote_is_refused_unless_raw(release_1):
    with pytest.raises(UserError, match="into zh, not bo"):
        release_1.translate("甲乙", "bo")
    assert release_1.translate("甲乙", "bo", raw=True)
    assert release_1.translate("2048", "zh", raw=True) != "2048"


def test_each_of_the_nbest_is_checked():
    translator = scripted({"Delete 4817 %1": ["删除487 %1", "删除4817 %1", "删除4817"]})
    (ranks,) = translator.translate(["Delete 4817 {a}"], "zh", SearchOptions(nbest=3), Handling())
    assert [(one.text, kinds(one)) for one in ranks] == [
        ("删除4817 {a}", ["second_choice"]),
        ("删除487 {a}", ["number"]),
        ("删除4817 {a}", ["span"]),
    ]


def test_a_changed_number_is_named():
    (doubt,) = result_of(scripted({"20 million files": "20个文件"}), "20 million files").doubts
    assert doubt.reason == "has 20 million, but its translation has 20"
