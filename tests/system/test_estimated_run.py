"""A run whose valid set is large enough for an estimate: its exports, and its report on a phone."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import fairseq_cmpt
from fairseq_cmpt.saved.interop.export import export
from forking import PATIENCE
from helpers import lines_of, run, write
from storing import STORED

SMALL = "--encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32 --max-tokens 256"


@pytest.fixture(scope="module")
def trained(once, corpus):
    def train(folder):
        for language in ("bo", "zh"):
            lines = lines_of(corpus / f"train.bo-zh.{language}")
            for split, part in {"test": lines[:10], "valid": lines[10:70], "train": lines[70:]}.items():
                write(folder / f"text/{split}.bo-zh.{language}", part)
        letters = STORED / "format2/data/sentencepiece.model"
        run(f"cmpt train text --out run --lang-pairs bo-zh --vocab {letters} --updates 60 -- {SMALL}", cwd=folder)

    return once("estimated", train) / "run"


@pytest.mark.parametrize("format", ["cmpt", "ctranslate2"])
def test_an_export_keeps_the_estimate(trained, tmp_path, format):
    export(trained / "model", tmp_path / "export", format)
    sources = lines_of(trained / "test/bo-zh.src")
    ours, exported = (
        [best.estimate for (best,) in fairseq_cmpt.load(model).results(sources, "zh")]
        for model in (trained / "model", tmp_path / "export")
    )
    assert len(set(ours)) > 1 and exported == pytest.approx(ours, abs=0.11)


def test_a_phone_shows_every_figure_of_the_report_and_its_charts_at_nearly_their_size(trained):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"], timeout=1000 * PATIENCE)
        page = browser.new_page(viewport={"width": 360, "height": 640}, is_mobile=True)
        page.goto((trained / "report.html").as_uri(), timeout=1000 * PATIENCE)
        edges = page.locator("td").evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")
        scales = page.locator("img").evaluate_all("charts => charts.map(chart => chart.width / chart.naturalWidth)")
        text = page.locator("body").inner_text()
        browser.close()
    assert max(edges) <= 360 and min(scales) > 0.8
    assert "The best 30%" in text
