"""`cmpt compare`, and the pages about errors."""

import csv
import json
import random
import re
import shutil
from pathlib import Path
from statistics import fmean, stdev

import lxml.html
import pytest
import sacrebleu

from fairseq_cmpt.metrics.classification import score_labels
from fairseq_cmpt.runs.comparison import presenting
from fairseq_cmpt.runs.comparison.groups import compare
from fairseq_cmpt.runs.nli.pairs import LABELS
from fairseq_cmpt.support.errors import UserError
from fake_runs import write_nli_run, write_run
from helpers import WORDS, run, sentence, write

MEANINGS = [random.Random(line).choices(range(8), k=3 + line % 9) for line in range(30)]
MARKUP = '<script>alert(1)</script> & <img src="x">'


def texts(seed, noise, direction="bo-zh"):
    rng, (source, target) = random.Random(f"{seed} {noise}"), direction.split("-")
    noisy = [[rng.randrange(8) if rng.random() < noise else word for word in line] for line in MEANINGS]
    sides = (MEANINGS, source), (noisy, target), (MEANINGS, target)
    return {direction: [[sentence(line, language) for line in lines] for lines, language in sides]}


def seeded(folder, noise, seeds=(1, 2, 3), **options):
    for seed in seeds:
        write_run(folder / f"seed{seed}", texts(seed, noise), seed, **options)
    return folder


def test_runs_are_grouped_by_the_one_setting_that_differs(tmp_path):
    seeded(tmp_path / "a", 0.5), seeded(tmp_path / "b", 0.1, flags="--dropout 0.2")
    printed = run("cmpt compare a b --json", cwd=tmp_path).stdout
    found = json.loads(printed)
    assert [(group["settings"], group["seeds"]) for group in found["groups"]] == [
        ({"dropout": value}, [1, 2, 3]) for value in ("0.3", "0.2")
    ]
    outputs = [texts(seed, 0.1)["bo-zh"] for seed in (1, 2, 3)]
    scores = [sacrebleu.corpus_chrf(ours, [theirs]).score for _, ours, theirs in outputs]
    assert found["groups"][1]["scores"]["bo-zh"]["chrf"] == {
        "mean": pytest.approx(fmean(scores)),
        "spread": pytest.approx(stdev(scores)),
        "by_seed": scores,
    }
    assert found["notes"][:2] == ["B differs from A in dropout alone.", "Better than A in chrF, beyond the noise: B."]
    kept = write(tmp_path / "results/kept.json", [printed])
    assert [json.loads(presenting.as_json(compare([path]))) for path in (kept, kept.parent)] == [found] * 2


def test_one_seed_a_side_is_never_a_clear_difference(tmp_path):
    runs = [
        write_run(tmp_path / name, texts(1, noise), flags=f"--lr {noise}") for name, noise in (("a", 0.9), ("b", 0))
    ]
    comparison = compare(runs)
    for printed in (presenting.as_text, presenting.as_csv, presenting.as_latex, presenting.as_markdown):
        assert "seed noise is unmeasured" in printed(comparison)
    assert not any(one["clear"] for one in json.loads(presenting.as_json(comparison))["differences"])


def test_every_format_names_its_split_and_a_fall_back_to_valid_is_announced(tmp_path, caplog):
    first, second = (write_run(tmp_path / str(seed), texts(1, 0.3), seed=seed) for seed in (1, 2))
    shutil.copytree(first / "test", first / "valid")
    (second / "test").rename(second / "valid")
    comparison = compare([first, second])
    assert f"comparing on valid, because {second} was not scored on test" in caplog.text
    for printed in (presenting.as_text, presenting.as_csv, presenting.as_latex, presenting.as_markdown):
        assert "valid" in printed(comparison).replace(str(tmp_path), "")


def test_folders_of_one_setting_are_compared_and_a_repeated_seed_counts_once(tmp_path):
    first, second = seeded(tmp_path / "a", 0.3), seeded(tmp_path / "b", 0.3, seeds=(4, 5, 6))
    assert "No clear difference from A in chrF: B." in presenting.as_text(compare([first, second]))
    comparison = compare([first, write_run(tmp_path / "again", texts(1, 0.3))])
    assert len(comparison.runs) == 3
    assert "again has the settings and the seed of" in comparison.notes[0]


def test_other_data_shows_though_no_setting_explains_it(tmp_path):
    runs = [write_run(tmp_path / data, texts(1, 0.3), data=data) for data in ("1" * 16, "2" * 16)]
    assert compare(runs).settings == {"data": ["1" * 8, "2" * 8]}


def test_directions_and_corpora_get_rows_of_their_own(tmp_path):
    both, corpora = texts(1, 0.3) | texts(1, 0.6, "zh-bo"), {"news": 10, "labels": 20}
    wider = write_run(tmp_path / "b", both | texts(1, 0, "ug-zh"), flags="--lr 1", corpora=corpora)
    comparison = compare([write_run(tmp_path / "a", both, corpora=corpora), wider])
    score = {text: comparison.figures[text, "A", "chrf"].mean for text in comparison.lines}
    _, ours, theirs = both["zh-bo"]
    assert score["zh-bo labels"] == sacrebleu.corpus_chrf(ours[10:], [theirs[10:]]).score
    assert score["mean"] == pytest.approx((score["bo-zh"] + score["zh-bo"]) / 2)
    assert comparison.notes[0].endswith(": ug-zh.")


def test_what_does_not_compare_is_refused(tmp_path):
    ours, other = write_run(tmp_path / "a", texts(1, 0)), texts(2, 0)
    other["bo-zh"][2][-1] += "甲"
    for path, message in (
        (write_run(tmp_path / "b", other, 2), "different test sets"),
        (write_run(tmp_path / "c", other, 1), "different test sets"),
        (write_run(tmp_path / "d", texts(1, 0, "ug-zh"), 2), "no test set in common"),
        (write_nli_run(tmp_path / "e", LABELS, LABELS), "no test set in common"),
        (ours / "model", "is no run"),
        (ours / "state.json", "neither a run's folder nor"),
    ):
        with pytest.raises(UserError, match=message):
            compare([ours, path])
    with pytest.raises(UserError, match="--score-on valid"):
        compare([ours], "valid")


def test_nli_runs_compare_too(tmp_path):
    rng = random.Random(0)
    gold = rng.choices(LABELS, k=200)
    for name, noise in (("none", 0.6), ("pos", 0.1)):
        for seed in (1, 2, 3):
            predicted = [rng.choice(LABELS) if rng.random() < noise else label for label in gold]
            write_nli_run(tmp_path / name / f"seed{seed}", predicted, gold, seed, objectives=[name] * (name == "pos"))
    comparison, expected = compare([tmp_path / "none", tmp_path / "pos"]), score_labels(predicted, gold, LABELS)
    assert comparison.settings == {"objectives": ["none", "pos"]}
    found = {metric: comparison.figures["pairs", "B", metric] for metric in ("accuracy", "f1_neutral")}
    assert [one.scores[-1] for one in found.values()] == [expected["accuracy"], expected["f1"]["neutral"]]
    assert found["accuracy"].differences["A"].is_clear
    with pytest.raises(UserError, match="different test sets"):
        compare([tmp_path / "pos", write_nli_run(tmp_path / "other", gold, gold[::-1], 4)])


def test_users_text_stays_text_in_csv_and_latex(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seeded(tmp_path / "a", 0.1), seeded(tmp_path / "=1+1", 0.5, flags=r"--note @A_1&\input{x}%$#~^")
    comparison = compare([Path(name) for name in ("a", "=1+1")])
    row = list(csv.DictReader(presenting.as_csv(comparison).splitlines()))[-1]
    assert (row["runs"], row["note"][:3]) == ("'=1+1", "'@A")
    assert float(row["low"]) < float(row["difference"]) < 0
    escaped = r"@A\_1\&\textbackslash{}input\{x\}\%\$\#\textasciitilde{}\textasciicircum{}"
    assert re.search(rf"^B & {re.escape(escaped)} & 3 & .* & \$-\$\d", presenting.as_latex(comparison), re.MULTILINE)


def test_the_page_shows_curves_faults_and_lines_as_text(tmp_path):
    good, bad = texts(1, 0, "ug-bo"), texts(1, 0, "ug-bo")
    bad["ug-bo"][1][:2] = [MARKUP, f"{WORDS['bo'][0]} " * 9]
    write_run(tmp_path / "a", good), write_run(tmp_path / "<b>", bad, flags="--lr 1")
    notes = write(tmp_path / "notes.html", ["mine"])
    assert "pass --overwrite" in run("cmpt compare a --html notes.html", cwd=tmp_path, status=1).stderr
    assert notes.read_text() == "mine\n"

    run("cmpt compare a '<b>' --html page.html", cwd=tmp_path)
    page = lxml.html.parse(tmp_path / "page.html")
    assert not page.xpath("//script")
    assert [image.get("alt")[:16] for image in page.xpath("//img")] == ["Each run's valid"]
    assert page.xpath("string(//h1)") == "a, <b>"
    shown = page.xpath('//details[summary="Where A beats B most"]//tr[normalize-space(td)="1"]//div')
    assert [(cell.get("lang"), cell.get("dir"), cell.text) for cell in shown[::3]] == [
        ("ug", "rtl", good["ug-bo"][0][0]),
        ("bo", "ltr", MARKUP),
    ]
    assert [cell.text.strip() for cell in page.xpath('//tr[td="Loops"]/td')] == ["Loops", "0", "1"]


def test_score_writes_the_page_too(tmp_path):
    files = {"src": ["ᠠᠪ 12", "ᠪᠠ"], "hyp": ["甲乙13", MARKUP], "ref": ["甲乙12", "丙丁"], "train": ["甲乙12", "甲"]}
    flags = " ".join(f"--{name} {write(tmp_path / name, lines)}" for name, lines in files.items())
    run(f"cmpt score --lang zh {flags} --metrics chrf --html {tmp_path}/page.html")
    page = lxml.html.parse(tmp_path / "page.html")
    assert page.xpath('//div[@class="vertical"]')[0].text == "ᠪᠠ"
    assert page.xpath('//tr[td="Altered numbers"]/td')[1].text.strip() == "2"
    closeness = page.xpath('//h3[.="By closeness to the training text"]/following::table[1]//tr/td[position()<3]')
    assert [cell.text for cell in closeness] == ["0–19", "1", "80 or more", "1"]
