"""The tutorial's own commands, which train the default recipe from scratch."""

import re

from helpers import ROOT, shell

TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


def test_the_tutorial_leads_from_raw_text_to_a_translation_and_a_score(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)
    _, short, longer, date, greeting, scored = (shell(block, cwd=tmp_path).stdout for block in blocks)
    assert "It is undertrained" in short and float(re.search(r"`--raw`, chrF is (\S+)", short)[1]) < 40
    assert "it loses to the nearest training sentence" in short
    assert "It beats every baseline" in longer and "It has learnt this kind of text" in longer
    assert f"That gives `{date.strip()}`" in TUTORIAL
    assert "年" in greeting
    chrf = float(re.search(r"^chrF +(\S+)", scored, re.MULTILINE)[1])
    assert chrf > 90
    assert abs(chrf - float(re.search(r"^bo-zh +60 +(\S+)", longer, re.MULTILINE)[1])) < 0.06
    assert "It beats every baseline" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
