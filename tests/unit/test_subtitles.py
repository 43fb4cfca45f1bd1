import random
import re

import pysubs2
import pytest
import srt
import webvtt

from documents import DOCUMENTS, answered, scrambled, through, translated
from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.support.errors import UserError
from scripted import babbling, scripted

EVENTS = "[Script Info]\nScriptType: v4.00+\n\n[V4+ Styles]\n\n[Events]\n"
EVENTS += "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
NAMES = ["a.srt", "a.vtt", "a.ass"]


def subtitles(name, *texts, pause=0):
    """A file in which each text is a cue of one second."""
    cues = [(number + 1, number * (1 + pause), number * (1 + pause) + 1, text) for number, text in enumerate(texts)]
    if name == "a.ass":
        event = "Dialogue: 0,0:00:{1:02}.00,0:00:{2:02}.00,Default,,0,0,0,,{3}"
        return EVENTS + "".join(event.format(*cue).replace("\n", "\\N") + "\n" for cue in cues)
    cue = "{}\n00:00:{:02},000 --> 00:00:{:02},000\n{}\n\n"
    header, cue = ("WEBVTT\n\n", cue.replace(",", ".")) if name == "a.vtt" else ("", cue)
    return header + "".join(cue.format(*one) for one in cues)


@pytest.mark.parametrize("name", ["captions.vtt", "styled.ass"])
def test_headers_ids_times_settings_speakers_and_tags_stay(name):
    text = (DOCUMENTS / name).read_text()
    sources, filled = translated(text, name)
    assert sources == ["Open the file.", "Close the window."]
    assert filled == re.sub("Open the file|Close the window", lambda words: words[0].upper(), text)


def test_webvtts_other_blocks_stay_and_its_language_is_set():
    expected = (
        "WEBVTT - a film\r\nLanguage: zh\r\n\r\nSTYLE\r\n::cue { color: red }\r\n\r\n00:01.000 --> 00:02.000\r\n \r\n"
        "<v.loud mira><c.red>TEA &amp; CAKE</c></v>\r\n<v bob>ONE <00:01.500>TWO\r\n\r\nNOTE a note\r\n\r\nlast\r\n"
        "00:03.000 --> 00:04.000\r\n&gt;&gt; THREE"
    )
    source = re.sub("TEA|CAKE|ONE|TWO|THREE", lambda word: word[0].lower(), expected).replace("zh", "en-GB")
    assert translated(source, "a.vtt")[1] == expected


def test_only_the_words_of_dialogue_change_in_ass():
    texts = r"{\an8\fad(1,2)}one, {\i1}two{\i0}\hthree{a note}", r"{\p1}m 0 0 l 9 9{\p0}", r"{\k10}Four {\k20}five"
    comment = "Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,six\n"
    sources, filled = translated("\ufeff" + subtitles("a.ass", *texts) + comment, "a.ass")
    assert [re.sub(r"\d", "", one) for one in sources] == ["one, <g>two</g>\xa0three", "Four <x/>five"]
    expected = r"{\an8\fad(1,2)}ONE, {\i1}TWO{\i0}\hTHREE{a note}", texts[1], r"{\k10}FOUR {\k20}FIVE"
    assert filled == "\ufeff" + subtitles("a.ass", *expected) + comment


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("texts", "sentences"),
    [
        (["Are you sure", "you want to\ndelete it?", "Yes."], ["Are you sure you want to delete it?", "Yes."]),
        (["Ask Dr.", "Lin first.", "I saw", "Lin go."], ["Ask Dr.", "Lin first.", "I saw", "Lin go."]),
        (["We asked Lin.", "I saw", "Lin go."], ["We asked Lin.", "I saw Lin go."]),
        (["你确定要", "删除文件吗？", "是的。"], ["你确定要删除文件吗？", "是的。"]),
        (["ཡིག་ཆ་འདི་", "བསུབ་རོགས།", "ཡིན།"], ["ཡིག་ཆ་འདི་བསུབ་རོགས།", "ཡིན།"]),
        (["بۇ ھۆججەتنى", "ئېچىڭ."], ["بۇ ھۆججەتنى ئېچىڭ."]),
        (["你好", "走吧", "是吗？"], ["你好", "走吧", "是吗？"]),
        (["Chapter one", "It was dark."], ["Chapter one", "It was dark."]),
        (["I think", "- no.", "[rain]", "so wet."], ["I think", "no.", "[rain]", "so wet."]),
        (["la"] * 8, ["la la la la la la", "la la"]),
    ],
)
def test_a_sentence_is_whole_across_cues(name, texts, sentences):
    assert translated(subtitles(name, *texts), name)[0] == sentences


def test_a_pause_or_another_speaker_ends_a_sentence():
    assert translated(subtitles("a.srt", "I think", "so.", pause=3), "a.srt")[0] == ["I think", "so."]
    assert translated(subtitles("a.vtt", "<v A>I think", "<v B>so", "<v B>too."), "a.vtt")[0] == ["I think", "so too."]
    two_styles = subtitles("a.ass", "I think", "so.").replace("Default", "Sign", 1)
    assert translated(two_styles, "a.ass")[0] == ["I think", "so."]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("translation", "shares"),
    [
        ("one two six ten red old", ["one two", "six ten red old"]),
        ("如果你愿意，就把文件删除吧。", ["如果你愿意，", "就把文件删除吧。"]),
        ("ཡིག་ཆ་འདི་བསུབ་རོགས།", ["ཡིག་ཆ་", "འདི་བསུབ་རོགས།"]),
        ("Gone.", ["Gone.", "Gone."]),
    ],
)
def test_a_translation_is_shared_out_by_the_sources_lengths(name, translation, shares):
    assert answered(subtitles(name, "If you like", "then delete that file."), name, translation).text == subtitles(
        name, *shares
    )


def test_each_cue_keeps_its_own_tags_and_no_element_is_cut():
    text = subtitles("a.srt", "<i>Press the</i>", "{\\an8}<b>big red</b> key.")
    (source,), _ = translated(text, "a.srt")
    assert open_document(text.encode(), "a.srt", "zh").paragraphs() == [(3, "Press the big red key.")]
    opening, closing = re.findall("<.*?>", source)
    expected = subtitles("a.srt", "<i><b>one two six</b></i>", "{\\an8}ten")
    assert answered(text, "a.srt", f"{opening}one two six{closing} ten").text == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.srt", subtitles("a.srt", "a", "b").replace("02,000", "xx"), "line 6: not SubRip"),
        ("a.vtt", "Some words", "line 1: not SubRip or WebVTT"),
        ("a.ass", "Some words", r"has no \[Events\]"),
        ("a.ass", EVENTS + "Dialogue: 0,words", "line 8: the event lacks a field"),
    ],
)
def test_refusals(name, text, message):
    with pytest.raises(UserError, match=message):
        translated(text, name)


def structure(text, name):
    """Each cue's times and tags, as another parser finds them."""
    if name == "a.srt":
        return [(cue.index, cue.start, cue.end, bool(cue.content)) for cue in srt.parse(text)]
    if name == "a.vtt":
        cues = webvtt.from_string(text)
        return [(cue.identifier, cue.start, cue.end) for cue in cues], {*re.findall("<.*?>", text)}
    events = pysubs2.SSAFile.from_string(text, "ass")
    return [(event.start, event.end, event.style) for event in events], {*re.findall(r"\{.*?\}|[{}]", text)}


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_is_equal_and_any_translation_keeps_the_structure(name):
    rng, copying, junk = random.Random(1), scripted(str, targets=("en",)), babbling()
    italic = r"{\i1}file{\i0}" if name == "a.ass" else "<i>file</i>"
    words = ["open", "open the", italic, "Cancel.", "files,", "open\n- May"]
    for seed in range(150):
        text = subtitles(name, *(" ".join(rng.choices(words, k=rng.randint(1, 5))) for _ in range(5)))
        filled = scrambled(text, name, seed, rng.choice(["zh", "ug"]))
        assert structure(filled.text, name) == structure(text, name), filled.text
        if seed < 10:
            assert through(copying, text, name, "en").text == text
            assert structure(through(junk, text, name).text, name) == structure(text, name)
