"""Paired tags go around the translation of their words, and change none of them."""

import random
import re

import pytest
from lxml import etree

import fairseq_cmpt
import foreign
from fairseq_cmpt.saved.interop.importing import import_model
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS
from fairseq_cmpt.translation.engines import fastest_engine
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.search import Batch
from fairseq_cmpt.translation.translator import Translator
from scripted import babbling, kinds, result_of, scripted
from storing import STORED

GLOSSES = {
    **{"Delete": "删除", "Open": "打开", "all": "全部", "files": "文件", "network": "网络", "settings": "设置"},
    **{"wrong": "错误", "password": "密码", "ཡིག་ཆ": "文件", "مارت": "三月", ".": "。", ",": "，", ":": "："},
}
TAG = re.compile(r"</?[a-z]>")


def word_by_word(source):
    """Puts a verb last, so that no tag is right by its place alone."""
    words = [GLOSSES.get(word, word) for word in re.findall(rf"{'|'.join(map(re.escape, GLOSSES))}|%\d|H2O", source)]
    stop = [words.pop()] if words[-1:] == ["。"] else []
    return "".join([*sorted(words, key=lambda word: word in ("删除", "打开")), *stop]) or "无"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<b>Delete</b> all files", "全部文件<b>删除</b>"),
        ("Delete <b>all the files</b>.", "<b>全部文件</b>删除。"),
        ("Delete the <b>network </b>settings", "<b>网络</b>设置删除"),
        ("<b>Delete</b> <i>all</i> <u>files</u>", "<i>全部</i><u>文件</u><b>删除</b>"),
        ("Open <a>all <b>network</b> settings</a>", "<a>全部<b>网络</b>设置</a>打开"),
        ("Open <b><i>all</i></b> files", "<b><i>全部</i></b>文件打开"),
        ("<b>Open all files.</b>", "<b>全部文件打开。</b>"),
        ("<b>Open all files</b>.", "<b>全部文件打开</b>。"),
        ("<b>wrong password:</b> Open settings", "<b>错误密码：</b>设置打开"),
        ("Open all files<b>.</b>", "全部文件打开<b>。</b>"),
        ("files<i>,</i> settings", "文件<i>，</i>设置"),
        ("Delete <b>all files. </b>Open settings.", "<b>全部文件</b>删除。设置打开。"),
        ("The wrong <b>password. Open</b> settings.", "错误<b>密码。设置打开</b>。"),
        ("<b>O</b>pen all files", "全部文件<b>打开</b>"),
        ("Delete <b>{n}</b> files", "<b>{n}</b>文件删除"),
        ("Delete <b>{n} files</b>, {m} settings", "<b>{n}文件</b>，{m}设置删除"),
        ("Open H<i>2</i>O files", "H<i>2</i>O文件打开"),
        ("Open files<sup>1</sup>", "文件<sup>1</sup>打开"),
        ("Open <a></a> files", "<a></a>文件打开"),
        ("<a>Open</a> <a>files</a>", "<a>打开</a> <a>文件</a>"),
        ("<b>1.</b> Open <i>files</i>", "<b>1.</b> <i>文件</i>打开"),
        ("Open **all** [files](a.org/b)", "**全部**[文件](a.org/b)打开"),
        ("<b>Open files<br>Delete all</b>", "<b>文件打开<br>全部删除</b>"),
        ("<b>ཡིག་ཆ</b>་<i>settings</i>", "<b>文件</b><i>设置</i>"),
        ("Open files.<b> Delete all.</b>", "文件打开。<b>全部删除。</b>"),
        ("{g, select, other {<b>Open</b> files}}", "{g, select, other {文件<b>打开</b>}}"),
        ("<v Bob>Open the files", "<v Bob>文件打开"),
        ("<v.loud Bob Lin>Open</v>", "<v.loud Bob Lin>打开</v>"),
    ],
)
def test_tags_follow_their_words(source, expected):
    result = result_of(scripted(word_by_word, transforms=USUAL_TRANSFORMS), source)
    assert (result.text, kinds(result)) == (expected, [])


def test_a_lost_placeholder_goes_where_the_model_likes_it_best():
    translator = scripted({"%1 Delete": "删除文件"}, transforms=USUAL_TRANSFORMS)
    decode = translator.tokenizer.decode
    translator.engine.score = lambda _, targets: [[-float(decode(ids) != "删除%1文件")] for ids in targets]
    result = result_of(translator, "{a} Delete")
    assert (result.text, kinds(result)) == ("删除{a}文件", ["span"])


def test_what_a_long_sentence_lost_goes_by_its_words():
    words, others = "Open all files " * 5, "文件 全部 " * 14
    whole = f"{others}设置 {others}".strip()
    answers = {f"{words}settings": whole, f"{words}%1": [""], "settings": "选项"}
    translator = scripted(lambda source: answers.get(source, others), positions=512)
    result = result_of(translator, f"{words}settings", glossary={"settings": "档案"})
    assert "档案设置" in result.text and "term" in kinds(result)


def test_tags_whose_words_the_model_dropped_are_kept_and_listed():
    result = result_of(scripted(word_by_word), "Open <a>something</a>")
    assert (TAG.sub("", result.text), TAG.findall(result.text), kinds(result)) == ("打开", ["<a>", "</a>"], ["tag"])


def test_tags_go_around_a_term_and_into_an_approved_translation():
    translator = scripted(word_by_word)
    assert result_of(translator, "Open <b>files</b>", glossary={"files": "档案"}).text == "<b>档案</b>打开"
    assert (
        result_of(translator, "Open <b>files</b>", memory={"Open files": "请把文件打开"}).text == "请把<b>文件</b>打开"
    )
    memory = {"Open <b>files</b>.": "<b>请</b>打开。"}
    assert result_of(translator, "Open <b>files</b>. <i>Delete</i> all.", memory=memory).text.startswith(
        "<b>请</b>打开。"
    )


def tagged_lines(seed, words, count):
    """Random text, with well-formed tags at any place but inside an entity."""
    rng = random.Random(seed)

    def tagged(units, depth):
        if len(units) < 2 or depth == 4:
            return "".join(units)
        start, end = sorted(rng.sample(range(len(units) + 1), 2))
        name = rng.choice("biu")
        before, inner, after = (
            tagged(part, depth + rng.randint(1, 4 - depth)) for part in (units[:start], units[start:end], units[end:])
        )
        return f"{before}<{name}>{inner}</{name}>{after}"

    texts = (
        " ".join(rng.choice(words) + rng.choice(["", "", "", ",", "."]) for _ in range(rng.randint(1, 9)))
        for _ in range(count)
    )
    return [tagged(re.findall(r"&\w+;|\{\w\}|.", text), 0) for text in texts]


def assert_tags_change_no_word(translator, lines):
    for line in lines:
        text = result_of(translator, line, html=True).text
        assert TAG.sub("", text) == result_of(translator, TAG.sub("", line), html=True).text, line
        assert parents(text) == parents(line), (line, text)


def parents(text):
    return sorted(
        [one.tag, *(above.tag for above in one.iterancestors())] for one in etree.XML(f"<r>{text}</r>").iter()
    )


def test_whatever_the_model_writes_the_words_are_those_without_tags_and_the_nesting_stays():
    lines = tagged_lines(1, ["Delete", "the", "files", "ཡིག་ཆ", "{a}", "&amp;", "12"], 60)
    assert_tags_change_no_word(babbling(transforms=USUAL_TRANSFORMS), lines)


def test_a_model_that_copies_leaves_every_tag_in_its_place():
    translator = scripted(str, transforms=USUAL_TRANSFORMS, languages=("de",), targets=("de",))
    for line in tagged_lines(2, ["Delete", "the", "files", "{a}", "&amp;", "amp", "12"], 150):
        assert result_of(translator, line, "de", html=True, source="en").text == line


@pytest.mark.parametrize("format", ["format1", "format2"])
def test_a_stored_model_places_tags_alike_with_both_engines(format):
    translator = fairseq_cmpt.load(STORED / format / "model", "cpu").translator
    other = translator.with_engine(FairseqEngine.of(StoredModel.load(STORED / format / "model"), "cpu"))
    tokenizer = translator.tokenizer
    sources = [tokenizer.source_frame("zh").around(tokenizer.encode(text)) for text in ("ཀ ཁ ག", "ཁ")]
    batch, targets = (
        Batch(sources, "zh", tokenizer.target_frame("zh").before, 9),
        tokenizer.encode_batch(["甲", "乙丙甲"]),
    )
    for ours, theirs, ids in zip(
        *(one.engine.score(batch, targets) for one in (translator, other)), targets, strict=True
    ):
        assert ours == pytest.approx(theirs, abs=1e-3) and len(ours) == len(ids) + 1
    for one in (translator, other):
        assert result_of(one, "ཉ ཀ <b>ཆ ཁ</b> ང").text == "辛甲<b>己乙</b>丁"


@pytest.mark.parametrize("write", [foreign.write_bart, foreign.write_marian, foreign.write_nllb])
def test_an_import_places_tags_alike_with_both_engines(write, tmp_path):
    write(tmp_path)
    stored = import_model(str(tmp_path))
    to = "fr" if stored.card.tokenizer.needs_source_language else (*stored.card.targets, "fr")[0]
    texts = []
    for engine in (fastest_engine(stored.card, stored.weights, "cpu"), FairseqEngine.of(stored, "cpu")):
        translator = Translator(stored.card, engine)
        texts.append(result_of(translator, "the <b>dog</b> runs", to, source="en").text)
        assert TAG.sub("", texts[-1]) == result_of(translator, "the dog runs", to, source="en").text != "the dog runs"
    assert texts[0] == texts[1] and TAG.findall(texts[0]) == ["<b>", "</b>"]


def test_html_is_read_and_written_as_html():
    translator = scripted({"Don't open": "别开 a<b & c"})
    assert result_of(translator, "<p>Don&#39;t\n open</p>", html=True).text == "<p>别开 a&lt;b &amp; c</p>"
