"""The server's page in Chromium. All tests share one browser, and one server whose model is scripted."""

import csv
import shutil
import socket
from threading import Thread
from types import SimpleNamespace

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.runs.updating.corrections import read_corrections
from fairseq_cmpt.server.api import create_app
from fairseq_cmpt.server.corrections import CorrectionsFile
from fairseq_cmpt.server.service import Service
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.search import SearchOptions
from forking import PATIENCE
from office_files import docx, paragraph, run, translated
from scripted import scripted

TEXTS = {"zh": "蒙古文字", "bo": "སོག་ཡིག", "ug": "موڭغۇل يېزىقى", "mn-Mong": "ᠮᠣᠩᠭᠣᠯ ᠪᠢᠴᠢᠭ"}
NEXT = {"zh": "bo", "bo": "ug", "ug": "mn-Mong", "mn-Mong": "zh"}
MARKUP = '<img src=x onerror="document.title=1"><b>字</b>'
LONG_MONGOLIAN = " ".join([TEXTS["mn-Mong"]] * 80)
MEMORY = {TEXTS[source]: TEXTS[target] for source, target in NEXT.items()} | {
    "长文": LONG_MONGOLIAN,
    MARKUP: MARKUP * 2,
}
MEMORY["Delete all the old files"] = "<b>删除所有旧文件"
ANSWERS = {"Cancel": "全部", "Network settings": "网络设置", "Wrong password": "密码错误", "全部": "Cancel"}
PHONE, DESKTOP = {"width": 360, "height": 640}, {"width": 1280, "height": 800}
IS_ALL_SHOWN = "box => box.scrollWidth <= box.clientWidth + 1 && box.scrollHeight <= box.clientHeight + 1"
expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    translator = scripted(
        lambda source: ANSWERS.get(source, "删除文件。"), languages=["mn"], targets=("zh", "en", "bo", "ug", "mn")
    )
    service = Service(translator, translator.card.targets, SearchOptions(), Handling(memory=MEMORY))
    kept = tmp_path_factory.mktemp("page") / "kept.csv"
    app = create_app(service, "key", False, CorrectionsFile(kept))
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := Thread(target=server.run, args=[[listener]])).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}/", kept=kept)
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "run scripts/install_test_programs.sh"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"], timeout=1000 * PATIENCE)
        tab = browser.new_page(permissions=["clipboard-read"])
        tab.set_default_timeout(1000 * PATIENCE)
        tab.asked, tab.errors = [], []
        tab.on("request", lambda request: tab.asked.append(request.url))
        tab.on("pageerror", lambda error: tab.errors.append(error))
        tab.on("dialog", lambda dialog: dialog.accept())
        yield tab
        browser.close()


@pytest.fixture
def page(tab, server):
    tab.set_viewport_size(DESKTOP)
    tab.goto(server.url)
    tab.fill("#key", "key")
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    tab.evaluate("localStorage.clear()")
    errors, tab.errors = tab.errors, []
    assert not errors and all(url.removeprefix("blob:").startswith(server.url) for url in tab.asked)


def box(page, number=1):
    return page.get_by_role("textbox", name=f"Translation {number}", exact=True)


def type_in(page, text, first_translation):
    page.fill("#input", text)
    expect(box(page)).to_have_value(first_translation)
    expect(page.locator("#download")).to_be_enabled()


def open_file(page, name, content):
    content = content.encode() if isinstance(content, str) else content
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def downloaded(page, button="#download"):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def rows_of(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def hold(page, after=0):
    """Leaves requests to translate unanswered, from the one after the first `after`."""
    answered = iter(range(after))
    page.route("**/desk/translate", lambda route: next(answered, None) is not None and route.continue_())


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_a_file_in_each_script_is_translated_corrected_and_downloaded(page, size, tmp_path):
    page.set_viewport_size(size)
    expected = {}
    for language, to in NEXT.items():
        page.get_by_role("button", name="Text", exact=True).click()
        page.select_option("#target", to)
        open_file(page, f"{language}.docx", docx(paragraph(run(TEXTS[language]))))
        expect(box(page)).to_have_value(TEXTS[to])
        for side, code in ((page.locator(".source"), language), (box(page), to)):
            expect(side).to_have_attribute("lang", code)
            expect(side).to_have_css("direction", "rtl" if code == "ug" else "ltr")
            expect(side).to_have_css("writing-mode", "vertical-lr" if code == "mn-Mong" else "horizontal-tb")
        box(page).fill(correction := f"={TEXTS[to]} & 1 < 2")
        assert translated(downloaded(page).read_bytes(), "a.docx")[0] == [f"={TEXTS[to]} &amp; 1 &lt; 2"]
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
        expected[language[:2], to[:2]] = TEXTS[language], correction
    table = shutil.copy(downloaded(page, "#export"), tmp_path / "corrections.csv")
    learnt = read_corrections([table], ReadOptions(), list(expected), translate=None)
    assert {one.direction: one.row for one in learnt} == expected


def test_sentences_are_corrected_by_keyboard_and_keep_their_edits(page, server):
    type_in(page, "Delete the file. Network settings\n\n  Cancel", "删除文件。")
    box(page).focus()
    page.keyboard.press("Enter")
    expect(box(page, 2)).to_be_focused()
    page.keyboard.press("Control+a")
    page.keyboard.type("=1+1")
    type_in(page, "Wrong password\nDelete the file. Network settings\n\n  Cancel", "密码错误")
    assert downloaded(page).read_text() == "密码错误\n删除文件。=1+1\n\n  全部"
    assert len(rows_of(server.kept)) == 1
    page.click("#send")
    expect(page.locator("#send")).to_be_disabled()
    pairs = [["en", "zh", "Delete the file.", "删除文件。"], ["en", "zh", "Network settings", "'=1+1"]]
    assert rows_of(server.kept)[1:] == rows_of(downloaded(page, "#export"))[1:] == pairs
    page.get_by_role("button", name="Restore").click()
    expect(box(page, 3)).to_have_value("网络设置")
    expect(page.locator("#corrected")).to_have_text("1 correction")


def test_an_edit_that_breaks_a_placeholder_is_named(page):
    open_file(page, "a.po", 'msgid "Cancel"\nmsgstr ""\n\nmsgid "Delete %(name)s"\nmsgstr ""\n')
    box(page, 2).fill("删除")
    box(page, 2).blur()
    expect(page.locator(".row").nth(1)).to_contain_text("The translation lacks %(name)s.")
    page.click("#download")
    expect(page.get_by_role("alert")).to_contain_text("1 sentence would break")
    expect(box(page, 2)).to_be_focused()
    assert 'msgstr "删除"' in downloaded(page, "#remedy").read_text()
    box(page, 2).press("End")
    page.locator(".source code").click()
    expect(page.locator(".row.fault")).to_have_count(0)
    assert 'msgstr "删除%(name)s"' in downloaded(page).read_text()


def test_an_edit_while_corrections_are_sent_is_still_to_be_sent(page):
    type_in(page, "Cancel", "全部")
    box(page).fill("取")
    held = []
    page.route("**/desk/corrections", lambda route: held.append(route))
    page.click("#send")
    box(page).fill("取消")
    while not held:
        page.title()  # Playwright runs handlers only during its calls
    held[0].fulfill(json={"success": True})
    expect(page.locator("#send")).to_have_attribute("aria-busy", "false")
    assert page.locator("#send").is_enabled()


def test_a_correction_is_offered_for_the_same_sentence_elsewhere(page):
    open_file(page, "a.txt", "Cancel\nCancel\nWrong password\n" + "Cancel\n" * 100)
    box(page, 2).fill("关闭")
    box(page).fill("取消")
    page.locator(".row").first.get_by_role("button", name="Use in 100 repeats").click()
    expect(box(page, 4)).to_have_value("取消")
    assert downloaded(page).read_text() == "取消\n关闭\n密码错误\n" + "取消\n" * 100


def test_users_text_stays_text(page):
    type_in(page, MARKUP, MARKUP * 2)
    expect(page.locator(".source")).to_have_text(MARKUP)
    open_file(page, "<img src=x>.pdf", "x")
    expect(page.locator(".tab").last).to_have_text("<img src=x>.pdf")
    expect(page.get_by_role("alert")).to_contain_text("not supported")
    expect(page.locator("img, b")).to_have_count(0)


def test_a_near_match_is_shown_and_can_be_used(page):
    type_in(page, "Delete all the new files", "删除文件。")
    expect(page.locator(".match > *")).to_have_text(
        ["88% match in the memoryUse", "Delete all the old files", "<b>删除所有旧文件"]
    )
    page.get_by_role("button", name="Use").click()
    expect(box(page)).to_have_value("<b>删除所有旧文件")


def test_estimates_are_shown_and_order_the_sentences(page, monkeypatch):
    estimates = {"全部": 71.4, "网络设置": 12.0, "密码错误": 40.0}
    best = Service.best

    async def estimated(*arguments):
        return [one._replace(estimate=estimates[one.text]) for one in await best(*arguments)]

    monkeypatch.setattr(Service, "best", estimated)
    type_in(page, "Cancel\nNetwork settings\nWrong password", "全部")
    page.get_by_label("Worst first").check()
    expect(page.locator(".estimate")).to_have_text(["12", "40", "71"])
    expect(page.locator(".number")).to_have_text(["2", "3", "1"])


def test_traditional_chinese_is_a_target(page):
    page.select_option("#target", "zh-Hant")
    type_in(page, "Wrong password", "密碼錯誤")
    page.get_by_label("Approve translation 1").click()
    assert rows_of(downloaded(page, "#export"))[1] == ["en", "zh", "Wrong password", "密码错误"]


def test_swap_and_copy_never_use_an_old_translation(page):
    type_in(page, "Cancel", "全部")
    page.click("#copy")
    assert page.evaluate("navigator.clipboard.readText()") == "全部"
    page.click("#swap")
    expect(page.locator("#input")).to_have_value("全部")
    expect(box(page)).to_have_value("Cancel")
    hold(page)
    page.fill("#input", "网络")
    expect(page.locator("#copy")).to_be_disabled()
    page.click("#swap")
    expect(page.locator("#target")).to_have_value("zh")
    expect(page.locator("#input")).to_have_value("网络")


def test_clear_can_be_undone(page):
    type_in(page, "Cancel", "全部")
    box(page).fill("取消")
    for undo in (lambda: page.click("#undo"), lambda: page.keyboard.press("Control+z")):
        page.click("#clear")
        expect(page.locator("#desk")).to_be_hidden()
        undo()
        expect(page.locator("#input")).to_have_value("Cancel")
        expect(box(page)).to_have_value("取消")


def test_a_reload_keeps_the_languages(page):
    page.select_option("#source", "ug")
    page.select_option("#target", "bo")
    page.reload()
    expect(page.locator("#source")).to_have_value("ug")
    expect(page.locator("#target")).to_have_value("bo")


def test_the_page_waits_for_a_server_that_is_down(page, server):
    open_file(page, "a.txt", "Cancel")
    box(page).fill("取消")
    page.route("**/*", lambda route: route.abort())
    page.click("#download")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    assert page.url == server.url
    page.get_by_role("button", name="Text", exact=True).click()
    page.fill("#input", "Wrong password")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute_all()
    expect(box(page)).to_have_value("密码错误")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_role("button", name="a.txt", exact=True).click()
    assert downloaded(page).read_text() == "取消"


def test_a_failure_stays_when_the_same_key_is_typed(page):
    open_file(page, "a.txt", "Cancel")
    expect(box(page)).to_have_value("全部")
    page.route("**/*", lambda route: route.abort())
    page.click("#download")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.fill("#key", "key")
    page.evaluate("new Promise((wake) => setTimeout(wake, 500))")  # the page's shorter timer fires first
    assert page.get_by_role("alert").is_visible()


def test_every_doubt_stands_beside_its_entry_and_the_worst_come_first(page):
    sources = ["Cancel", *(f"Привет {number}" for number in range(25)), "Wrong password"]
    page.select_option("#source", "en")
    open_file(page, "a.po", "".join(f'# a\n# comment\nmsgid "{source}"\nmsgstr ""\n\n' for source in sources))
    doubted = page.locator(".row", has_text="a script that the model never learnt")
    expect(doubted.locator(".source")).to_have_text(sources[1:-1])
    expect(doubted.locator(".number")).to_have_text(list(map(str, range(2, 27))))
    page.get_by_label("Worst first").check()
    expect(page.locator(".source")).to_have_text([*sources[1:-1], sources[0], sources[-1]])


def test_long_mongolian_is_all_shown(page):
    page.select_option("#target", "mn-Mong")
    type_in(page, "长文", LONG_MONGOLIAN)
    assert box(page).evaluate(IS_ALL_SHOWN)
    page.click("#swap")
    expect(page.locator(".source")).to_have_text(LONG_MONGOLIAN)
    assert page.locator("#input").evaluate(IS_ALL_SHOWN) and page.locator(".source").evaluate(IS_ALL_SHOWN)


def test_an_error_is_on_screen_under_long_text(page):
    page.set_viewport_size(PHONE)
    page.fill("#input", ("Cancel " * 150 + "\n") * 50)
    expect(page.get_by_role("alert")).to_contain_text("over 50,000 characters")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    type_in(page, "Cancel\n" * 20, "全部")
    box(page).fill("取消")
    page.route("**/*", lambda route: route.abort())
    page.click("#export")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(box(page)).to_be_in_viewport()


def test_a_line_break_counts_once(page):
    type_in(page, "Cancel\n" + (" " * 999 + "\n") * 49 + " " * 993, "全部")
    expect(page.locator("#count")).to_have_text("50,000 characters")


def test_copied_sentences_do_not_count_as_translated(page):
    open_file(page, "a.txt", "Cancel\n12345\nПривет")
    expect(page.locator("#state")).to_have_text("1 translated · 2 copied · 1 to check")


def test_every_dropped_file_is_translated(page):
    drop = """names => {
        const dataTransfer = new DataTransfer();
        for (const name of names) dataTransfer.items.add(new File([name], `${name}.txt`));
        document.dispatchEvent(new DragEvent("drop", {dataTransfer}));
    }"""
    page.evaluate(drop, ["Cancel", "Wrong password"])
    page.evaluate(drop, ["Network settings"])
    for name in ("Cancel", "Wrong password", "Network settings"):
        page.get_by_role("button", name=f"{name}.txt", exact=True).click()
        expect(box(page)).to_have_value(ANSWERS[name])


def test_a_long_file_shows_progress_and_can_be_cancelled(page):
    hold(page, after=1)
    with page.expect_request(lambda request: request.url.endswith("/translate") and "Wrong" in request.post_data):
        open_file(page, "a.txt", "Cancel\n" * 50 + "Wrong password\n" * 10)
    expect(page.locator("#state")).to_have_text("50 of 60 sentences")
    expect(page.get_by_role("progressbar")).to_have_js_property("value", 50)
    with page.expect_event("requestfailed"):
        page.click("#cancel")
    expect(page.locator("#download")).to_be_disabled()
    page.unroute_all(behavior="ignoreErrors")
    page.click("#resume")
    assert downloaded(page).read_text() == "全部\n" * 50 + "密码错误\n" * 10
    box(page, 50).press("Enter")
    expect(box(page, 51)).to_be_focused()


def test_the_right_key_ends_the_keys_errors(page):
    page.fill("#key", "wrong")
    page.fill("#input", "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("API key")
    open_file(page, "a.txt", "Wrong password")
    expect(page.locator(".tab.fault")).to_have_count(2)
    page.fill("#key", "key")
    expect(box(page)).to_have_value("密码错误")
    expect(page.locator(".tab.fault")).to_have_count(0)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_key_that_is_mended_during_a_request_is_tried(page):
    held = []
    page.route("**/desk/open_file", lambda route: route.continue_() if held else held.append(route))
    page.fill("#key", "ke")
    open_file(page, "a.txt", "Cancel")
    while not held:
        page.title()  # Playwright runs handlers only during its calls
    page.fill("#key", "key")
    held[0].continue_()
    expect(box(page)).to_have_value("全部")


def test_the_translation_has_a_focus_ring(page):
    type_in(page, "Cancel", "全部")
    page.locator("#download").press("Tab")
    expect(box(page)).to_be_focused()
    expect(box(page)).to_have_css("outline-style", "solid")
