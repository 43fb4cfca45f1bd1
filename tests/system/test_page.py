"""The server's page in Chromium. A memory holds the translations, so that the model need know none of the scripts."""

import shutil
import socket
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.server.api import create_app
from fairseq_cmpt.server.service import Service
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.engines import fastest_engine
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator
from forking import PATIENCE
from helpers import small_network

TEXTS = {"zh": "蒙古文字", "bo": "སོག་ཡིག", "ug": "موڭغۇل يېزىقى", "mn-Mong": "ᠮᠣᠩᠭᠣᠯ ᠪᠢᠴᠢᠭ"}
NEXT = {"zh": "bo", "bo": "ug", "ug": "mn-Mong", "mn-Mong": "zh"}
MARKUP = '<img src=x onerror="document.title=1"><b>字</b>'
# Which way the text runs, from its first letter to its last.
FLOW = """box => {
    const text = document.createTreeWalker(box, NodeFilter.SHOW_TEXT), nodes = [];
    while (text.nextNode()) if (text.currentNode.length) nodes.push(text.currentNode);
    const [first, last] = [0, nodes[0].length - 1].map(place => {
        const range = new Range();
        range.setStart(nodes[0], place);
        range.setEnd(nodes[0], place + 1);
        return range.getBoundingClientRect();
    });
    return last.y > first.y + 20 ? "down" : last.x > first.x ? "right" : "left";
}"""
expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def address(tokenizer):
    network = small_network(vocabulary_size=len(tokenizer))
    card = ModelCard(network.config, tokenizer, tuple(code.removesuffix("-Mong") for code in TEXTS))
    translator = Translator(card, fastest_engine(card, network.state_dict(), "cpu"))
    memory = {TEXTS[source]: TEXTS[target] for source, target in NEXT.items()} | {"字": MARKUP}
    app = create_app(Service(translator, card.targets, SearchOptions(), Handling(memory=memory)), "key", False)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := Thread(target=server.run, args=[[listener]])).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


@pytest.fixture
def phone(address):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "run scripts/install_test_programs.sh"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"], timeout=1000 * PATIENCE)
        page, asked, errors = browser.new_page(viewport={"width": 360, "height": 640}, is_mobile=True), [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        yield page
        browser.close()
    assert not errors and all(url.startswith(address) for url in asked)


def test_the_page_on_a_phone(phone):
    """One test, as a browser is slow to start."""
    source, output = phone.locator("#input"), phone.locator("#output")
    source.fill(TEXTS["zh"])
    expect(phone.get_by_role("alert")).to_contain_text("API key")
    phone.get_by_label("API key").fill("key")

    for language, to in NEXT.items():
        phone.select_option("#target", to)
        source.fill(TEXTS[language])
        expect(output).to_have_text(TEXTS[to])
        expect(source).to_have_attribute("lang", language)
        expect(source).to_have_css("direction", "rtl" if language == "ug" else "ltr")
        expect(source).to_have_css("writing-mode", "vertical-lr" if language == "mn-Mong" else "horizontal-tb")
        assert output.evaluate(FLOW) == {"ug": "left", "mn-Mong": "down"}.get(to, "right")
        assert phone.evaluate("document.documentElement.scrollWidth") == 360

    phone.get_by_label("Swap the languages").click()
    expect(source).to_have_value(TEXTS["zh"])
    expect(phone.locator("#target")).to_have_value("mn-Mong")

    source.fill("字\nПривет")
    expect(output).to_have_text(f"{MARKUP}\nПривет")
    expect(output.locator("*")).to_have_text(["Привет"])
    expect(phone.locator("#doubts")).to_contain_text("Line 2 is in a script that the model never learnt")

    catalogue = f'msgid "{TEXTS["ug"]}"\nmsgstr ""\n'.encode()
    phone.select_option("#source", "ug")
    phone.set_input_files("#file", {"name": "<b>.po", "mimeType": "text/plain", "buffer": catalogue})
    expect(phone.locator("#file-state")).to_have_text("<b>.po: 1 segment translated into Mongolian.")
    with phone.expect_download() as download:
        phone.get_by_text("Download").click()
    assert f'msgstr "{TEXTS["mn-Mong"]}"' in download.value.path().read_text()
