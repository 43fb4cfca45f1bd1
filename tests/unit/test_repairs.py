"""Nothing is lost, whatever the model writes."""

import random
import re
import unicodedata
from collections import Counter
from itertools import count

import pytest
from lxml import etree

import fairseq_cmpt
from fairseq_cmpt.metrics.faults import has_loop
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.spans import Kind, find_spans
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS, transform_for_training, transform_source
from fairseq_cmpt.translation.results import Handling
from fairseq_cmpt.translation.search import SearchOptions
from scripted import babbling, result_of, scripted
from storing import STORED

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


def kinds(result):
    return [doubt.kind for doubt in result.doubts]


def shown(text, **handling):
    """What the model gets to read."""
    numbers = count()
    translator = scripted(lambda source: f"文{chr(0x4E00 + next(numbers))} " + " ".join(re.findall(r"%?\d+", source)))
    result_of(translator, text, **handling)
    return sorted(translator.engine.seen)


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
    for source, (_, spans, numbers), (text, *_) in zip(sources, cases, results, strict=True):
        found = [text[start:end] for start, end, kind in find_spans(text) if kind is not Kind.BREAK]
        found = [span for span in found if span in spans or not re.match(r"\w*://|[/@]|[\w.]+\.[a-z]", span)]  # junk
        found = [
            one for span in found for one in ([span] if span.isascii() else re.findall("|".join(SPANS[-5:]), span))
        ]
        assert Counter(found) == Counter(spans), (source, text)
        in_order = ("%s", "%d", "%5.2f", "%lu", "{}")
        assert [one for one in found if one in in_order] == [one for one in spans if one in in_order], (source, text)
        etree.fromstring(f"<all>{''.join(one for one in found if one.startswith('<'))}</all>")
        assert not Counter(numbers) - Counter(re.findall(r"\d+", text)), (source, text)
        for layout in (r"\A\s*", r"\s*\Z", r"[\n\t]"):
            assert re.findall(layout, text) == re.findall(layout, source), (source, text)
        assert "\ufffd" not in text
        assert text.encode().decode() == text
    assert results[:5] == [
        translator.results([source], "zh")[0]._replace(
            score=pytest.approx(one.score, abs=1e-3), piece_scores=one.piece_scores
        )
        for source, one in zip(sources[:5], results, strict=False)
    ]


@pytest.mark.parametrize("settings", [{}, {"transforms": USUAL_TRANSFORMS}, {"positions": 24}])
def test_spans_numbers_and_layout_survive_a_model_that_babbles(settings):
    assert_nothing_is_lost(babbling(**settings), ["Delete", "the", "files", "ཡིག་ཆ", "ھۆججەتنى"], 120, seed=1)


def test_they_survive_release_1s_model(release_1):
    assert_nothing_is_lost(release_1.translator, ["ཀ", "ཁ", "ཆ"], 60, seed=2)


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
        ("Open {a}", {"Open %1": "打开%1 %2 <b>"}, "打开{a}", []),
        ("Open %(a)s", {"Open %1": "打开%1 100%"}, "打开%(a)s 100", ["number"]),
        ("Copy {a} to {b}", {"Copy %1 to %2": "向%2复制%1"}, "向{b}复制{a}", []),
        ("Copy {} to {:d}", {"Copy %1 to %2": ["向%2复制%1", "复制%1到%2"]}, "复制{}到{:d}", []),
        ("Copy {a} to {b}", {"Copy %1 to %2": "复制", "Copy": "复制", "to": "到"}, "复制 {a} 到 {b}", ["pieces"]),
        ("{a}་{b}་ཡིག་ཆ", {"%1་%2་ཡིག་ཆ": "文件", "་ཡིག་ཆ": "文件"}, "{a} {b}文件", ["pieces"]),
        ("{a}، {b} ئېچىڭ", {"%1، %2 ئېچىڭ": "打开", "ئېچىڭ": "打开"}, "{a}， {b} 打开", ["pieces"]),
        ("Open $HOME now", {"Open %1 now": "打开%1now"}, "打开$HOME now", []),
        ("Open a.org/b now", {"Open %1 now": "打开%1吧"}, "打开 a.org/b 吧", []),
        ("🔒 Wrong password 🎉", {"Wrong password": "密码错误"}, "🔒 密码错误 🎉", []),
        ("Delete <b>all</b> files", {"all": "全部", "Delete all files": "删除全部文件"}, "删除<b>全部</b>文件", []),
        ("Delete <b>all</b>", {"all": "全部", "Delete all": "清空", "Delete %1": "删除%1"}, "删除<b>全部</b>", []),
        (
            "{n, plural, one {# file} other {# files}}",
            {"%1 file": "%1个文件", "%1 files": "%1些文件"},
            "{n, plural, one {#个文件} other {#些文件}}",
            [],
        ),
        ("Save &As...", {"Save As": "另存为"}, "另存为(&A)...", []),
        (
            "Open **all** of ${a}/b.txt",
            {"all": "全部", "Open all of %1": "打开%1的全部"},
            "打开${a}/b.txt的**全部**",
            [],
        ),
        ("Call +86 10 5555 0142 or use -a", {"Call %1 or use %2": "用%2或%1"}, "用-a或 +86 10 5555 0142", []),
        ("  - Cancel\tDelete ", {"Cancel": "取消", "Delete": "删除"}, "  - 取消\t删除 ", []),
        ("Open 图书馆 now", {"Open %1 now": "打开%1"}, "打开图书馆", ["mixed_scripts"]),
        (
            "Cancel. Delete it! Open",
            {"Cancel.": "取消", "Delete it!": "删除！", "Open": "打开"},
            "取消。删除！打开",
            [],
        ),
        ("Delete 4817 files", {"Delete 4817 files": "删除428个文件"}, "删除4817个文件", ["number"]),
        ("8 to 64", {"8 to 64": "8到46"}, "8到64", ["number"]),
        ("Version 12.6.3", {"Version 12.6.3": "版本1.2"}, "版本12.6.3", ["number"]),
        ("Down to -5", {"Down to -5": "降到5"}, "降到-5", ["number"]),
        ("In 45 minutes", {"In 45 minutes": "稍后", "In %1 minutes": "%1分钟后"}, "45分钟后", []),
        ("Open MP3", {"Open MP3": "打开", "Open %1": "打开"}, "打开MP3", ["number"]),
        ("2 files", {"2 files": "两个文件"}, "2个文件", []),
        ("March 14, 2021", {"March 14, 2021": "2021年3月15日"}, "2021年3月14日", ["number"]),
        ("March 14, 2021", {"March 14, 2021": "2021年3月14日"}, "2021年3月14日", []),
        ("20.4 million, 1,127", {"20.4 million, 1,127": "2040万，1127"}, "2040万，1127", []),
        ("20 million files", {"20 million files": "20万个文件"}, "2000万个文件", ["number"]),
        ("2 billion 800 million", {"2 billion 800 million": "28亿"}, "28亿", []),
        ("2 billion 800 million", {"2 billion 800 million": "5个"}, "28亿个", ["number"]),
        ("230 million", {"230 million": "2亿3000万"}, "2亿3000万", []),
        ("1.5 billion files", {"1.5 billion files": "7个文件"}, "15亿个文件", ["number"]),
        ("Delete 20%", {"Delete 20%": "删除%20"}, "删除20%", []),
        ("Delete 20%", {"Delete 20%": "删除%20%"}, "删除20%", []),
        ("Delete 20%", {"Delete 20%": "删除百分之20"}, "删除百分之20", []),
        ("Delete 20%", {"Delete 20%": "删除21"}, "删除20%", ["number"]),
        ("Delete 20%", {"Delete 20%": "删除百分之21"}, "删除百分之20", ["number"]),
        ("8 at 15%, 64", {"8 at 15%, 64": "8，%46.50，15"}, "8，64，15%", ["number"]),
        ("Add €20 or £15", {"Add €20 or £15": "加−20或15"}, "加€20或£15", []),
        ("Add 20 €", {"Add 20 €": "加20"}, "加€20", []),
        ("Add €20", {"Add €20": "加$20"}, "加€20", []),
        ("Add €20", {"Add €20": "加20欧元"}, "加20欧元", []),
        ("Add ¥300", {"Add ¥300": "加300元"}, "加300元", []),
        ("Add ₹2 million", {"Add ₹2 million": "加2"}, "加₹200万", ["number"]),
        ("ཡིག་ཆ་ཁྲི་₮5", {"ཡིག་ཆ་ཁྲི་₮5": "文件5万"}, "文件₮5万", []),
        ("ཡིག་ཆ་ཁྲི་₮5", {"ཡིག་ཆ་ཁྲི་₮5": "文件₮5"}, "文件₮5万", ["number"]),
        ("ཁྲི₮5", {"ཁྲི₮5": "加5"}, "加₮5万", ["number"]),
        ("རྐུབ་ཁྲི་2", {"རྐུབ་ཁྲི་2": "2个"}, "2个", []),
        ("Save 10% on $50", {"Save 10% on $50": "50%省10"}, "$50省10%", []),
        ("Save 20% on $100", {"Save 20% on $100": "省$10%，100"}, "省20%，$100", ["number"]),
        ("Add 10% or 20%", {"Add 10% or 20%": "加10%或20"}, "加10%或20%", []),
        ("Add 5 million $", {"Add 5 million $": "加5 $吧"}, "加$500万吧", ["number"]),
        ("Add R$30", {"Add R$30": "加$30"}, "加R$30", []),
        ("Add R$30", {"Add R$30": "加31"}, "加R$30", ["number"]),
        ("Add US$30", {"Add US$30": "加30 Dollar"}, "加30 Dollar", []),
        ("Add A$30", {"Add A$30": "加30澳元"}, "加30澳元", []),
        ("Add ₹30", {"Add ₹30": "加30卢比"}, "加30卢比", []),
        ("Add C$30", {"Add C$30": "加元素30"}, "加元素C$30", []),
        ("Add R$5k", {"Add %1": "加%1"}, "加R$5k", []),
        ("Add HK$30", {"Add HK$30": "加30港元"}, "加30港元", []),
        ("Add 5‰ or 50¢", {"Add %1 or %2": "加%1或%2"}, "加5‰或50¢", []),
        ("Add ¢50", {"Add ¢50": "加50分"}, "加50分", []),
        ("Add ฿50", {"Add ฿50": "加50"}, "加฿50", []),
        ("Add $5k or $-20", {"Add %1 or %2": "加%1或%2"}, "加$5k或$-20", []),
        ("Delete %d %d files", {"Delete %1 %2 files": "删除%1%2个"}, "删除%d %d个", []),
        ("%s། ཡིག་ཆ་བསུབ།", {"%1། ཡིག་ཆ་བསུབ།": "%1", "ཡིག་ཆ་བསུབ།": "删除"}, "%s 删除", []),
        ("<b>ཡིག་ཆ</b>་<i>ཡིག་ཆ</i>།", {"ཡིག་ཆ": "文件"}, "<b>文件</b> <i>文件</i>", []),
        ("<b>مارت</b>، <i>مارت</i>؟", {"مارت": "三月"}, "<b>三月</b>， <i>三月</i>？", []),
        ("%s།", {}, "%s།", []),
        ("༄༅། །<b>ཡིག་ཆ</b>", {"ཡིག་ཆ": "文件"}, "<b>文件</b>", []),
        ("Add €5 in May", {"Add €5 in May": "加5于5月"}, "加€5于5月", []),
        ("%85 ھۆججەتنى", {"%85 ھۆججەتنى": "85文件"}, "85%文件", []),
        ("Open a.org 1.1", {"Open %1 1.1": ["打开%1.1", "打开%1 1.1"]}, "打开 a.org 1.1", []),
        ("In 5 files", {"In 5 files": "%5个文件"}, "5个文件", []),
        ("[Wrong password]", {"Wrong password": "密码错误"}, "[密码错误]", []),
        ("- [x] *Cancel*", {"Cancel": "取消"}, "- [x] *取消*", []),
        ("| Cancel | Delete |", {"Cancel": "取消", "Delete": "删除"}, "| 取消 | 删除 |", []),
        ("XVIII. ཡིག་ཆ", {"ཡིག་ཆ": "文件"}, "XVIII. 文件", []),
        ("༡༽ ཡིག་ཆ", {"ཡིག་ཆ": "文件"}, "༡༽ 文件", []),
        ("Delete the file(s)", {"Delete the files": "删除文件"}, "删除文件", []),
        ("Delete x_y", {"Delete x_y": "删除x_y"}, "删除x_y", []),
        ("De_lete", {"Delete": "删除"}, "删除(_L)", []),
        ("At 7.55", {"At 7.55": "在7:55"}, "在7:55", []),
        ("At 12:45", {"At 12:45": "12点45分"}, "12点45分", []),
        ("Spanish", {"Spanish": "西西西西西西西语"}, "西语", ["loop"]),
        ("Spanish", {"Spanish": ["文件，文件，文件，文件", "文件"]}, "文件", []),
        ("Holy, holy, holy", {"Holy, holy, holy": "圣哉，圣哉，圣哉，圣哉，圣哉"}, "圣哉，圣哉，圣哉", ["loop"]),
        ("Holy, holy, holy", {"Holy, holy, holy": "圣哉，圣哉，圣哉，"}, "圣哉，圣哉，圣哉，", []),
        ("Saul, Saul, why", {"Saul, Saul, why": "扫罗，扫罗，扫罗，为何"}, "扫罗，扫罗，为何", ["loop"]),
        ("Add 1000000", {"Add 1000000": "加1000000"}, "加1000000", []),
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
    assert result_of(translator, "<b>open</b>。", "ug").text == "<b>ھۆججەتنى</b>."


def test_a_month_may_become_its_name():
    translator = scripted({"2021年3月14日": "March 14, 2021", "3个文件": "March", "%1个文件": "%1 files"})
    assert [result_of(translator, text, "en").text for text in ("2021年3月14日", "3个文件")] == [
        "March 14, 2021",
        "3 files",
    ]


def test_a_month_and_a_day_of_one_number_are_told_apart():
    assert result_of(scripted({"4月4日": "April 4"}), "4月4日", "en") == ("April 4", -0.1, (), (), -0.1)


def test_a_sentence_wrapped_over_two_lines_is_translated_whole_and_wrapped_again():
    translator = scripted({"Delete the network settings and all the files": "删除网络设置，删除全部文件"})
    first, second = result_of(translator, "Delete the network settings and\nall the files").text.split("\n")
    assert first + second == "删除网络设置，删除全部文件"
    assert first and second


def test_html_is_read_and_written_as_html():
    translator = scripted({"Don't open": "别开 a<b & c"})
    assert result_of(translator, "<p>Don&#39;t\n open</p>", html=True).text == "<p>别开 ab &amp; c</p>"


@pytest.mark.parametrize(
    ("variant", "usual"),
    [
        ("\u200eNet\u00adwork\u200b\u00a0 settings", "Network settings"),
        ("Ｄｅｌｅｔｅ the ﬁle", "Delete the file"),
        ("DELETE THE USB FILE", "Delete the USB file"),
        ("Don’t", "Don't"),
        (unicodedata.normalize("NFD", "Open café"), "Open café"),
        ("སྤྱི༌ལོ༌༢༠༢༡ ཟླ༌བ", "སྤྱི་ལོ་2021 ཟླ་བ"),
        ("ཡིག་ཆ་ བསུབ་པ །", "ཡིག་ཆ་བསུབ་པ།"),
        ("ཟླ་བ གསུམ་པ འི་ ཚེས", "ཟླ་བ་གསུམ་པའི་ཚེས"),
        ("١٤-ﻣﺎﺭﺕ", "14-مارت"),
    ],
)
def test_other_spellings_are_read_as_the_usual_one(variant, usual):
    assert shown(variant) == shown(usual) == [usual]


def test_wylie_and_latin_uyghur_are_read_in_their_own_scripts():
    assert shown("yig cha {n} bsub pa/", source="bo-Latn") == ["ཡིག་ཆ %1 བསུབ་པ།"]
    assert shown("spyi lo 2021 zla ba", source="bo-Latn") == ["སྤྱི་ལོ་2021 ཟླ་བ"]
    assert shown("Höjjetni ëching USB 1,000", source="ug_latn") == ["ھۆججەتنى ئېچىڭ USB 1,000"]


def test_a_long_sentence_is_not_cut_at_an_abbreviation():
    translator = scripted(lambda source: "文件5", positions=32)
    result_of(translator, "Ask Dr. Lin to open it, e.g. with the editor, and to save it under No. 5 in the U.S. office")
    assert len(translator.engine.seen) > 2
    assert not [part for part in translator.engine.seen if part.endswith(".")]


def test_tibetan_clauses_stay_together_only_if_the_translation_has_them_all():
    clauses = {"ཡིག་ཆ།": "文件", "བསུབ་པ།": "删除"}
    for whole, expected in {"文件：删除": "文件：删除", "文件、删除": "文件、删除", "删除": "文件，删除"}.items():
        assert result_of(scripted(clauses | {"ཡིག་ཆ། བསུབ་པ།": whole}), "ཡིག་ཆ། བསུབ་པ།").text == expected


@pytest.mark.parametrize("tail", ["2", " 45", " %1", " [%1] %2"])
def test_what_follows_a_shad_is_no_clause_without_words(tail):
    assert result_of(scripted(lambda _: f"文件{tail}"), f"ཡིག་ཆ།{tail}").text == f"文件{tail}"


def test_a_latin_name_amid_another_script_ranks_the_beam():
    assert result_of(scripted(lambda _: ["打开文件", "打开usb文件"]), "USB ھۆججەتنى ئېچىڭ").text == "打开usb文件"
    assert result_of(scripted(lambda _: ["打开文件", "打开usb文件"]), "open the USB file").text == "打开文件"
    translator = scripted(lambda _: ["打开文件", "删除文件"])
    without_it = result_of(translator, "USB ھۆججەتنى ئېچىڭ")
    assert (without_it.text, without_it.doubts, len(translator.engine.seen)) == ("打开文件", (), 1)


def test_a_shad_after_a_final_verb_becomes_a_full_stop():
    assert result_of(scripted({"ཡིག་ཆ་ཡིན།": "文件", "བསུབ་པ།": "删除"}), "ཡིག་ཆ་ཡིན། བསུབ་པ།").text == "文件。删除"


def test_a_sentence_that_lacks_a_clause_is_redone_before_anything_else_is_tried():
    translator = scripted({"ཡིག་ཆ། བསུབ་པ་45": "删除", "ཡིག་ཆ།": "文件", "བསུབ་པ་45": "删除45"})
    assert result_of(translator, "ཡིག་ཆ། བསུབ་པ་45").text == "文件，删除45"
    assert len(translator.engine.seen) == 3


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


def test_each_of_the_nbest_is_repaired():
    translator = scripted({"Delete 4817 files": ["删除487", "删除4817", "删除"]})
    (ranks,) = translator.translate(["Delete 4817 files"], "zh", SearchOptions(nbest=3), Handling())
    assert len(ranks) == 3
    assert all("4817" in one.text for one in ranks)
    assert not ranks[0].doubts


def test_no_sentence_of_a_babbling_model_loops():
    lines = [f"Delete the file {chr(ord('a') + a)}{chr(ord('a') + b)}" for a in range(20) for b in range(20)]
    translator = babbling()
    assert any(has_loop(one.text) for one in translator.results(lines, "zh", handling=Handling(raw=True)))
    assert not [one.text for one in translator.results(lines, "zh") if has_loop(one.text)]


def test_training_gives_both_sides_the_same_stand_ins_and_the_usual_spelling():
    pair = ["Copy %s to {b}, %s5 or a\u00ad.org/x $ONLY", "向{b}复制%s，%s5 ཀ༌ %1"]
    assert transform_for_training(pair, USUAL_TRANSFORMS) == [
        "Copy %2 to %3, %4 5 or a.org/x $ONLY",
        "向%3复制%2，%4 5 ཀ་ %1",
    ]
    text, restore = transform_source("Copy {a} to %1", USUAL_TRANSFORMS)
    assert (text, restore("%2 %1")) == ("Copy %1 to %2", "%1 {a}")


def test_a_mended_power_of_ten_is_named_and_is_to_be_checked():
    (doubt,) = result_of(scripted({"20 million files": "20个文件"}), "20 million files").doubts
    assert (doubt.reason, doubt.severity.name) == ("had 20 for 2000万, now mended", "CHECK")
