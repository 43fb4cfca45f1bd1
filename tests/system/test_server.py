import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

import psutil
import pytest
import requests
from libretranslatepy import LibreTranslateAPI

import fairseq_cmpt
from fairseq_cmpt.server.gate import FILES
from helpers import run, sentence, write
from office_files import translated, xlsx
from serving import call, served

BO, UG, ZH = (sentence([0, 1, 2], language) for language in ("bo", "ug", "zh"))
TO_ZH = {"source": "bo", "target": "zh"}


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    with served(model, tmp_path_factory.mktemp("server") / "log") as server:
        yield server
    assert len(server.log.read_text().splitlines()) == 1  # no request's text, and no traceback


def test_libretranslatepy_works_unchanged(server):
    client = LibreTranslateAPI(server.url)
    assert client.translate(f"{BO}\n\n  {BO}", "bo", "zh") == f"{ZH}\n\n  {ZH}"
    assert client.translate(ZH, "zh-Hans", "ug") == UG
    assert client.detect(UG) == [{"confidence": 100, "language": "ug"}]
    assert {"code": "zh", "name": "Chinese", "targets": ["bo", "ug"]} in client.languages()
    with pytest.raises(HTTPError, match="400"):
        client.translate(BO, "bo", "es")


def test_lists_html_alternatives_and_doubts(server):
    assert call(server, "/translate", q=BO, **TO_ZH) == (200, {"translatedText": ZH})
    _, answer = call(server, "/translate", q=[BO, "", UG], source="auto", target="zh", alternatives=2)
    assert answer["translatedText"] == [ZH, "", ZH]
    assert [found["language"] for found in answer["detectedLanguage"][::2]] == ["bo", "ug"]
    assert [len({ZH, *others}) - len(others) for others in answer["alternatives"]] == [1, 1, 1]
    assert answer["alternatives"][0]
    page = '<p class="a">{0}</p><script>"ཀ"</script><li><a href="?a>b">{0}</a></li>'
    assert call(server, "/translate", q=page.format(BO), format="html", **TO_ZH)[1]["translatedText"] == page.format(ZH)
    (doubt,) = call(server, "/translate", q=f"{BO}\nПривет", doubts=True, **TO_ZH)[1]["doubts"]
    assert (doubt["line"], doubt["severity"]) == (2, "fault")


def test_parameters_may_be_in_the_address_or_a_form(server):
    assert call(server, f"/translate?{urlencode(TO_ZH | {'q': BO})}", b"")[1] == {"translatedText": ZH}
    form = urlencode(TO_ZH | {"q": [BO, BO]}, doseq=True)
    assert call(server, "/translate", form)[1] == {"translatedText": [ZH, ZH]}
    assert ".po" in call(server, "/frontend/settings")[1]["supportedFilesFormat"]


def test_errors_are_libretranslates(server):
    for changes, message in [
        ({"q": ""}, "Invalid request: missing q parameter"),
        ({"target": None}, "Invalid request: missing target parameter"),
        ({"source": "xx"}, "xx is not supported"),
        ({"format": "pdf"}, "pdf format is not supported"),
        ({"alternatives": "many"}, "Invalid request: alternatives parameter is not a number"),
        ({"alternatives": 11}, "Invalid request: alternatives parameter must be <= 10"),
        ({"q": "ཀ" * 50_001}, "Invalid request: request (50001) exceeds text limit (50000)"),
        ({"q": ["ཀ"] * 1001}, "Invalid request: request (1001) exceeds text limit (1000)"),
        ({"q": [1]}, "Invalid request: q parameter is not a text, or a list of texts"),
        ({"q": "\ud800"}, "Invalid request: q parameter is not a text, or a list of texts"),
    ]:
        assert call(server, "/translate", **({"q": BO} | TO_ZH | changes)) == (400, {"error": message})
    for body in ("[]", "{", "[" * 100_000):
        assert call(server, "/detect", body, {"Content-Type": "application/json"})[1]["error"] == "Invalid JSON format"
    assert call(server, "/nothing") == (404, {"error": "Not Found"})


def test_a_file_comes_back_under_its_name(server):
    def send(name, content):
        return requests.post(f"{server.url}/translate_file", TO_ZH, files={"file": (name, content)})

    fetched = requests.get(send("../ཡིག 1#.pot", f'msgid "{BO}"\nmsgstr ""\n').json()["translatedFileUrl"])
    assert fetched.content.decode().endswith(f'#, fuzzy\nmsgid "{BO}"\nmsgstr "{ZH}"\n')
    assert fetched.headers["Content-Disposition"] == "attachment; filename*=UTF-8''" + quote("ཡིག 1#_zh.po")
    assert "file format not supported" in send("a.pdf", "x").json()["error"]
    assert send("a.po", "x").json()["error"].startswith("a.po, line 1: not valid PO")
    assert call(server, "/download_file/0.a.po")[0] == 404


def test_a_workbook_comes_back_with_its_columns_translated(server):
    files = {"file": ("a.xlsx", xlsx([["key", "text"], [BO, BO]]))}
    answer = requests.post(f"{server.url}/translate_file", TO_ZH | {"columns": "text"}, files=files).json()
    assert translated(requests.get(answer["translatedFileUrl"]).content, "a.xlsx")[0] == ["key", "text", BO, ZH]


def test_32_callers_get_their_own_answers(server, model):
    lines = [sentence(numbers, "bo") for numbers in product(range(4), repeat=3)]
    client = LibreTranslateAPI(server.url)
    with ThreadPoolExecutor(32) as callers:
        answers = list(callers.map(lambda line: client.translate(line, "bo", "zh"), lines))
    assert answers == fairseq_cmpt.load(model).translate(lines, "zh")
    assert len(set(answers)) > 50


def test_a_request_past_a_limit_is_refused_under_a_memory_cap(server):
    assert call(server, "/translate", q=BO, **TO_ZH)[0] == 200
    process = psutil.Process(server.pid)
    usual = process.rlimit(resource.RLIMIT_AS)
    process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + 100_000_000, usual[1]))
    try:
        assert call(server, "/translate", b"", {"Content-Length": str(10**12), "Expect": "100-continue"})[0] == 413
        assert call(server, "/translate_file", (bytes(10**6) for _ in range(130))) == (
            413,
            {"error": "Invalid request: it is larger than 50 MB; send it in parts"},
        )
        assert call(server, "/translate", q=BO, **TO_ZH) == (200, {"translatedText": ZH})
    finally:
        process.rlimit(resource.RLIMIT_AS, usual)


def test_stalled_uploads_take_no_places(server):
    with ExitStack() as waiting:
        for _ in range(FILES.at_once + 1):
            caller = waiting.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            head = "POST /translate_file HTTP/1.1\nHost: localhost\nContent-Length: 9\nExpect: 100-continue\n\n"
            caller.sendall(head.replace("\n", "\r\n").encode())
            assert b"100 Continue" in caller.recv(100)
        assert requests.post(f"{server.url}/translate_file", TO_ZH, files={"file": ("a.txt", BO)}).ok


def test_web_sites_cannot_call_a_server_without_a_key(server):
    for headers, status in [
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "site.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 200),
        ({"Origin": "moz-extension://1"}, 200),
    ]:
        assert call(server, "/detect", headers=headers, q=BO)[0] == status


def test_an_api_key_and_a_memory(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CMPT_API_KEY", "ལྡེ")
    memory = write(tmp_path / "approved.tsv", ["bo\tzh", "ཀ ཀ\t批准"])
    assert "with --to" in run(f"cmpt serve {model} --port 0 --memory {memory}", status=1).stderr
    with served(model, tmp_path / "log", "--to", "zh", "--memory", memory) as server:
        assert LibreTranslateAPI(server.url, "ལྡེ").translate(f"{BO}\nཀ ཀ", "bo", "zh") == f"{ZH}\n批准"
        refusal = call(server, "/translate", q=ZH, source="zh", target="bo", api_key="ལྡེ")[1]["error"]
        assert refusal == "Tibetan (bo) is not available as a target language; choose from zh"
        assert call(server, "/detect", q=BO, api_key="other") == (403, {"error": "Invalid API key"})
        for path in ("/translate", "/translate_file", "/detect"):
            assert "get an API key" in call(server, path, q=BO, **TO_ZH)[1]["error"]
        answer = requests.get(f"{server.url}/languages", headers={"Origin": "https://site.example"})
        assert answer.ok and answer.headers["Access-Control-Allow-Origin"] == "*"
        assert "choose another --port" in run(f"cmpt serve {model} --port {server.port}", status=1).stderr
