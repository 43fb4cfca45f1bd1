"""The routes behind the page, and LibreTranslate's /suggest."""

import asyncio
import csv
import json
import re
from types import SimpleNamespace

import polib
import pytest
import requests

from fairseq_cmpt.formats.endings import CATALOGUES, open_document
from fairseq_cmpt.server import corrections, desk
from fairseq_cmpt.server.api import create_app
from fairseq_cmpt.server.corrections import CorrectionsFile
from fairseq_cmpt.server.sentences import as_markup, as_shown, breakage, cut
from fairseq_cmpt.server.service import Service
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Handling, Result
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator
from office_files import docx, epub, paragraph, run, xlsx
from scripted import scripted

TO_ZH = {"source": "en", "target": "zh"}
BOLD = docx(paragraph(run("Delete the "), run("file", "<w:b/>"), run(". Network settings.")))
FILES = {
    "a.docx": BOLD,
    "a.xlsx": xlsx([["Delete the file. Network settings."]]),
    "a.epub": epub("<p>Delete the <b>file</b>. Network settings.</p>"),
    "a.html": '<p>Delete the <a href="x?a&amp;b">file</a>. Network&nbsp;settings.</p>',
    "a.md": "# Delete the **file**. Network settings.\n",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nDelete the <i>file</i>. Network settings.\n",
    "a.json": '{"a": "Delete {n} files. Network settings."}',
    "a.yml": "a: Delete %{n} files. Network settings.\n",
    "a.xml": '<resources><string name="a">Delete %1$s. Network settings.</string></resources>',
    "a.csv": "Delete the file. Network settings.\n",
    "a.txt": "  Delete the file. Network settings.\r\n",
}


def app_of(kept=None, key=None, memory=()):
    translator = scripted(lambda source: "删除文件" + "%1" * ("%1" in source))
    service = Service(translator, translator.card.targets, SearchOptions(), Handling(memory=dict(memory)))
    return create_app(service, key, False, kept and CorrectionsFile(kept))


def post(app, path, file=None, form=None, **fields):
    """Fields go as JSON, unless there is a file."""
    parts = {"data": fields, "files": {"file": file}} if file else {"data": form} if form else {"json": fields}
    request, sent = requests.Request("POST", "http://localhost", **parts).prepare(), []
    headers = [(name.lower().encode(), value.encode()) for name, value in request.headers.items()]
    unread = [{"type": "http.request", "body": request.body.encode() if form else request.body}]

    async def receive():
        return unread.pop() if unread else await asyncio.Future()

    async def send(message):
        sent.append(message)

    asyncio.run(
        app({"type": "http", "method": "POST", "path": path, "headers": headers, "query_string": b""}, receive, send)
    )
    body, is_json = sent[1]["body"], (b"content-type", b"application/json") in sent[0]["headers"]
    return SimpleNamespace(status=sent[0]["status"], body=json.loads(body) if is_json else body)


def saved(name, content, edit, is_reviewed=True, **fields):
    """Opens a file as the page does, types `edit` of each source as its translation, and saves it."""
    app, file = app_of(), (name, content)
    found = post(app, "/desk/open_file", file, **TO_ZH).body["sentences"]
    rows = [
        [one["segment"], one["source"], one["before"], edit(one["shown"]), one["after"] or "", is_reviewed]
        for one in found
    ]
    return post(app, "/desk/save", file, sentences=json.dumps(rows), **TO_ZH, **fields)


def rows_of(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    "parts",
    [
        ["One file.", " Two files!", " Three"],
        ["删除文件。", "确定吗？"],
        ["A <g1>file. Or</g1> two.", " <g2>Three</g2>."],
        ["A [link. Or](x) two. Three."],
        ["He said “Go. Now.” to us.", " We went."],
        ["{n, plural, one {A file. Go} other {Files. Go}} now.", " Dr. Li came."],
        ["1. Open it. 2"],
    ],
)
def test_a_segment_is_cut_only_where_its_parts_can_stand_alone(parts):
    assert cut("".join(parts), ["en"]) == parts


@pytest.mark.parametrize(
    ("source", "translation", "reason"),
    [
        ("Delete %1 of %2", "%2中的%1", None),
        ("Hi {name}", "{name}，{name}", None),
        ("<g1>a</g1> <g2>b</g2>", "<g2>乙</g2><g1>甲</g1> 1 < 2", None),
        ("{n, plural, one {# {x}} other {# {x}s}}", "{n, plural, other {#个{x}}}", None),
        ("{n, plural, other {# {x}s}}", "{n, plural, other {#个}}", "lacks {x}"),
        ("{n, plural, other {# files}}", "{n, plural, other {#个}}}", "has a { or a } without its partner"),
        ("Delete %1", "删除%15", "has %15, which its source lacks"),
        ("%s has %d", "%d个%s", "must have %s %d in this order, as a program fills them so"),
        ("<g1>a</g1>", "<g1>甲", "lacks </g1>"),
        ("<g1>a</g1>", "<g1>甲</g1><g1>乙</g1>", "must have <g1> </g1> as often as its source does"),
        ("<g1>a</g1>", "</g1>甲<g1>", "has tags that cross, or that close before they open"),
        ("a", " ", "is empty"),
    ],
)
def test_an_edit_is_checked(source, translation, reason):
    assert getattr(breakage(source, translation), "reason", None) == reason


def test_entities_are_typed_as_characters():
    markup = "<b>R&amp;D</b> &lt;b&gt; &lt;i&gt; &amp;amp;"
    assert as_shown(markup, markup) == "<b>R&D</b> ‹b> <i> &amp;"
    assert as_markup(as_shown(markup, markup), markup) == markup


@pytest.mark.parametrize("name", FILES)
def test_an_edited_file_keeps_its_formatting(name):
    def edit(text):
        return text.replace("Delete", "删除").replace("settings", "\"甲\" & '乙' < 丙")

    def sentences(content):
        document = open_document(content.encode() if isinstance(content, str) else content, name, "zh")
        texts = [as_shown(text, text) if document.is_html else text for _, text in document.segments]
        return [re.sub(r"\s", "", text) for text in texts]

    answer = saved(name, FILES[name], edit)
    assert answer.status == 200
    assert sentences(answer.body) == [re.sub(r"\s", "", edit(text)) for text in sentences(FILES[name])]


@pytest.mark.parametrize("name", ["a.docx", "a.html", "a.md"])
def test_text_with_broken_tags_is_refused_or_left_untranslated(name):
    def edit(text):
        return re.sub("</.*?>", "", text).replace("Delete", "删除")

    refusal = saved(name, FILES[name], edit)
    assert refusal.status == 409 and re.fullmatch("lacks </(g1|a)>", *refusal.body["faults"].values())
    assert open_document(saved(name, FILES[name], edit, force=True).body, name, "zh").segments[0].text.startswith("Del")


@pytest.mark.parametrize(
    ("ending", "content"),
    [
        (".po", '#, fuzzy\nmsgid "Cancel"\nmsgstr ""\n'),
        (".po", '#, fuzzy, c-format\nmsgid "Cancel"\nmsgstr ""\n'),
        (
            ".ts",
            '<TS><context><message><source>Cancel</source><translation type="unfinished"/></message></context></TS>',
        ),
        (
            ".xlf",
            '<xliff version="1.2"><file><body><trans-unit id="1"><source>Cancel</source></trans-unit>'
            "</body></file></xliff>",
        ),
        (
            ".xlf",
            '<xliff version="2.0"><file><unit id="1"><segment><source>Cancel</source></segment></unit></file></xliff>',
        ),
    ],
)
def test_only_a_reviewed_message_is_finished(ending, content):
    for is_reviewed in (False, True):
        written = saved(f"a{ending}", content, lambda _: "取消", is_reviewed).body
        (entry,) = CATALOGUES[ending](written, "a").entries
        assert (entry.target, entry.finished) == ("取消", is_reviewed)
        assert (b"c-format" in written) == ("c-format" in content)


def test_a_made_up_placeholder_never_enters_a_catalogue():
    assert b"%s" not in saved("a.po", 'msgid "Cancel"\nmsgstr ""\n', lambda _: "取消%s", force=True).body


def test_a_blank_paragraph_does_not_stop_the_download():
    answer = saved("a.html", "<p>&nbsp;</p><p>Cancel</p>", lambda text: text.replace("Cancel", "取消"))
    assert answer.body == "<p>\xa0</p><p>取消</p>".encode()


def test_a_message_starts_and_ends_with_its_sources_line_breaks():
    content = 'msgid "Cancel"\nmsgstr ""\n\nmsgid "\\nClose\\n"\nmsgstr ""\n'
    written = saved("a.po", content, lambda _: "\n取\n消\n").body
    assert [entry.msgstr for entry in polib.pofile(written.decode())] == ["取\n消", "\n取\n消\n"]


def test_sentences_join_as_the_translator_joins_them():
    app, text = app_of(), "Delete the file. Open it"
    sources = [one["source"] for one in post(app, "/desk/open_text", q=text, **TO_ZH).body["sentences"]]
    first, last = post(app, "/desk/translate", q=sources, **TO_ZH).body
    whole = post(app, "/translate", q=text, **TO_ZH).body["translatedText"]
    assert first["machine"] + first["gap"] + last["machine"] == whole
    assert len(post(app_of(memory={text: "好"}), "/desk/open_text", q=text, **TO_ZH).body["sentences"]) == 1


def test_bad_requests_are_refused(monkeypatch):
    app, file = app_of(), ("a.txt", "One\nTwo")
    for rows in (
        "",
        "7",
        "[7]",
        '[[0, "a"]]',
        '[["0", "a", "", "b", "", true]]',
        '[[0, "a", "", "\\ud800", "", true]]',
    ):
        assert "not a list" in post(app, "/desk/save", file, sentences=rows, **TO_ZH).body["error"]
    assert (
        "has changed" in post(app, "/desk/save", file, sentences='[[0, "a", "", "b", "", true]]', **TO_ZH).body["error"]
    )
    monkeypatch.setattr(desk, "MAX_SEGMENTS", 1)
    assert "use cmpt translate" in post(app, "/desk/open_file", file, **TO_ZH).body["error"]
    for route in ("open_text", "open_file", "translate", "check", "save", "corrections"):
        assert post(app_of(key="key"), f"/desk/{route}", api_key="other").status == 403


def test_the_api_gives_each_lines_estimate(monkeypatch):
    monkeypatch.setattr(Translator, "results", lambda _, texts, *__: [Result(t, 0.0, estimate=len(t)) for t in texts])
    app, expected = app_of(), [{"line": 1, "estimate": 3}, {"line": 3, "estimate": 5}]
    assert post(app, "/translate", q="One\n\nThree", estimates=True, **TO_ZH).body["estimates"] == expected


def test_a_forms_line_break_counts_once():
    assert post(app_of(), "/detect", form={"q": "a\r\n" * 25_000}).status == 200


def test_corrections_have_no_tags_of_their_file():
    rows = [["en", "zh", "<g1>R&amp;D</g1> %1", "<g1>研&发</g1>\n%1", True], ["zh", "zh", "好", "好", False]]
    table = post(app_of(), "/desk/corrections", corrections=json.dumps(rows)).body
    assert table.decode() == "\ufeffsource_lang,target_lang,source,translation\r\nen,zh,R&D %1,研&发 %1\r\n"


def test_nothing_is_kept_without_a_file():
    app, refusal = app_of(), {"error": "Suggestions are disabled on this server."}
    for answer in (post(app, "/suggest"), post(app, "/desk/corrections", corrections="[]", keep=True)):
        assert (answer.status, answer.body) == (403, refusal)
    assert post(app, "/frontend/settings").body["suggestions"] is False


def test_suggestions_are_added_to_the_file(tmp_path):
    app, fields = app_of(kept := tmp_path / "kept.csv"), {"q": "Cancel", "s": "@取消", **TO_ZH}
    assert post(app, "/frontend/settings").body["suggestions"] is True
    for name in fields:
        answer = post(app, "/suggest", **fields | {name: ""})
        assert (answer.status, answer.body) == (400, {"error": f"Invalid request: missing {name} parameter"})
    assert post(app, "/suggest", **fields).body == {"success": True}
    kept.write_bytes(kept.read_bytes().rstrip())
    post(app_of(kept), "/suggest", form={"q": "yig cha", "s": "檔案", "source": "bo-Latn", "target": "zh-Hant"})
    assert rows_of(kept)[1:] == [["en", "zh", "Cancel", "'@取消"], ["bo", "zh", "ཡིག་ཆ", "档案"]]
    kept.unlink()
    post(app, "/suggest", **fields | {"source": "auto"})
    assert [row[0] for row in rows_of(kept)] == ["source_lang", "en"]


def test_the_file_of_corrections_harms_no_other(tmp_path, monkeypatch):
    (other := tmp_path / "corpus.csv").write_text("en,zh\n")
    for path in (other, tmp_path / "a.xlsx", tmp_path / "none/a.csv"):
        with pytest.raises(UserError, match="; name"):
            CorrectionsFile(path)
    assert other.read_text() == "en,zh\n"
    app = app_of(tmp_path / "kept.csv")
    monkeypatch.setattr(corrections, "MAX_MEGABYTES", 0)
    assert post(app, "/suggest", q="Cancel", s="取消", **TO_ZH).status == 507
