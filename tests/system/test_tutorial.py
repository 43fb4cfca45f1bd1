"""The tutorial's own commands, which train the default recipe from scratch."""

import csv
import re

from helpers import ROOT, lines_of, shell

TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_tutorial_leads_from_documents_to_a_corrected_translation(tmp_path):
    _, _, trained, draft, _, _ = (shell(block, cwd=tmp_path).stdout for block in blocks("sh"))
    assert len(lines_of(tmp_path / "pairs.tsv")) == 1 + 2000 and (tmp_path / "pairs.html").is_file()

    ((heading, *_, verdict),) = map(str.splitlines, blocks("text"))
    assert heading in trained and verdict in trained
    assert verdict in (tmp_path / "run/report.html").read_text(encoding="utf-8")

    (right,) = blocks("markdown")
    assert [line for line in right.splitlines() if line not in draft.splitlines()] == ["# 扎西德勒！", "谢谢。"]
    listed = csv.DictReader((tmp_path / "check.csv").read_text(encoding="utf-8-sig").splitlines())
    assert {row["line"] for row in listed} == {"1", "6"}
    assert (tmp_path / "notice.zh.md").read_text(encoding="utf-8") == right
