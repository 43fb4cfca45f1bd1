"""Requests as Weblate's and Mastodon's sources write them. `scripts/check_weblate.sh` runs Weblate's own class."""

import asyncio
import json

import pytest

from fairseq_cmpt.server.api import create_app
from fairseq_cmpt.server.service import Service
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.search import SearchOptions
from scripted import scripted

TRIAL = {"api_key": "key", "q": ["test"], "source": "en", "target": "de"}
ADDRESS = (
    '<a href="https://example.org/network/settings/of/the/files" target="_blank" rel="nofollow noopener"{}>'
    '<span class="invisible">https://</span><span class="ellipsis">example.org/network/settings/o</span>'
    '<span class="invisible">f/the/files</span></a>'
)
MENTION = '<span class="h-card"{}><a href="https://example.org/@May" class="u-url mention">@<span>May</span></a></span>'


def model(answer=str, targets=("zh",)):
    return scripted(answer, languages=targets, sources=("en",), targets=targets)


def ask(translator, path, **fields):
    """The status, and the answer's JSON."""
    app = create_app(Service(translator, translator.card.targets, SearchOptions(), Handling()), "key", False)
    scope = {"type": "http", "method": "POST" if fields else "GET", "path": path, "query_string": b"", "headers": []}
    sent = []

    async def receive():
        return {"type": "http.request", "body": json.dumps(fields).encode()}

    async def send(message):
        sent.append(message)

    asyncio.run(app(scope, receive, send))
    return sent[0]["status"], json.loads(sent[1]["body"])


def targets_of(translator, path="/languages"):
    return {one["code"]: one["targets"] for one in ask(translator, path)[1]}


@pytest.mark.parametrize("text", [["test"], "test"])
def test_weblates_trial_is_answered_without_german(text):
    assert ask(model(), "/translate", **TRIAL | {"q": text}) == (200, {"translatedText": text})


def test_weblates_trial_needs_the_key_and_opens_no_other_way_into_german():
    assert ask(model(), "/translate", **TRIAL | {"api_key": "wrong"})[0] == 403
    assert ask(model(), "/translate", **TRIAL | {"q": ["test", "Cancel"]}) == (400, {"error": "de is not supported"})
    assert ask(model({"test": "Probe"}, ("de",)), "/translate", **TRIAL) == (200, {"translatedText": ["Probe"]})


def test_weblates_placeholders_come_back_where_the_model_put_them():
    translator = model({"Delete %1 files %2": "%2删除%1文件"})
    request = TRIAL | {"q": ["Delete [X7X] files [X16X]"], "target": "zh"}
    assert ask(translator, "/translate", **request)[1] == {"translatedText": ["[X16X]删除[X7X]文件"]}


@pytest.mark.parametrize(
    ("targets", "listed"), [(("mn",), ["mn-Mong"]), (("mn_cyrl",), ["mn"]), (("mn", "mn_cyrl"), ["mn", "mn-Mong"])]
)
def test_only_cyrillic_is_listed_as_mn(targets, listed):
    found = targets_of(model(targets=targets))
    assert (found["en"], sorted(found)) == (listed, ["en", *listed])


def test_cyrillic_is_detected_under_its_listed_code():
    assert ask(model(targets=("mn", "mn_cyrl")), "/detect", q="Файл", api_key="key")[1][0]["language"] == "mn"


def test_traditional_chinese_is_listed_so_that_weblate_does_not_fall_back_on_simplified():
    translator = model({"Network": "网络"})
    assert targets_of(translator) == {"zh": [], "zh-Hant": [], "en": ["zh", "zh-Hant"]}
    assert ask(translator, "/translate", **TRIAL | {"q": "Network", "target": "zh-Hant"})[1]["translatedText"] == "網絡"


@pytest.mark.parametrize("mark", ["", ' translate="no"'])
def test_a_post_from_a_mastodon_whose_address_ends_in_a_slash(mark):
    translator, kept = model({"%1 open %2": "%1打开%2"}), (MENTION.format(mark), ADDRESS.format(mark))
    assert "zh" in targets_of(translator, "//languages")["en"]
    post = {"q": ["<p>{} open {}</p>".format(*kept), ""], "source": "auto", "target": "zh", "format": "html"}
    answer = ask(translator, "//translate", **post, api_key="key")[1]
    assert [text.replace("> ", ">").replace(" <", "<") for text in answer["translatedText"]] == [
        "<p>{}打开{}</p>".format(*kept),
        "",
    ]
    assert translator.engine.seen == ["%1 open %2"]
    assert answer["detectedLanguage"][0]["language"] == "en"
