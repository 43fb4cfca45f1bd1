import random
from collections import Counter
from math import hypot, log
from pathlib import Path

import pytest

from fairseq_cmpt.metrics import nearest
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.state import Choice, Plan, Recipe, StageRecipe, State
from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.runs.verdict import Command, judge
from fairseq_cmpt.saved.progress import Budget, Progress, Trace, Validation

TYPED = "cmpt train 'my text' --out {} --lang-pairs bo-zh"


def verdict(
    chrf,
    training_chrf,
    ended_by="clock",
    pairs=50_000,
    epoch=30,
    copy=1,
    nearest=2,
    flags=(),
    earlier=None,
    losses=(),
    ramp=None,
    lines=1000,
    start=None,
    corpora=(),
):
    baselines = {"copy": {"chrf": copy, "interval": 0.5}, "nearest": {"chrf": nearest, "interval": 0.5}}
    scores = {"bo-zh": {"chrf": chrf, "training_chrf": training_chrf, "lines": lines, "baselines": baselines}}
    scores["bo-zh"]["by_corpus"] = [{"lines": 200, "baselines": baselines, **corpus} for corpus in corpora]
    recipe = Recipe([StageRecipe("finetune", 1, {"dropout": 0.3, "dropout_ramp": ramp})], [("bo", "zh")])
    validations = [Validation(number, loss, number) for number, loss in enumerate(losses)]
    progress = {"finetune": Progress(updates=900, epoch=epoch, ended_by=ended_by, validations=validations)}
    plan = Plan(Budget(), {"finetune": Trace(earlier or 900)})
    state = State(recipe=recipe, progress=progress, choice=Choice((900, 0), plan, is_earlier=bool(earlier)))
    run = TranslationRun(Path("run"), TranslationConfig(), state=state, scores=scores if chrf else {})
    budget = Budget(seconds=180) if ended_by == "clock" else Budget()
    command = Command("cmpt", [Path("my text")], Path("run"), budget, ["--lang-pairs", "bo-zh"], flags)
    found = judge(run, pairs, start or {}, command)
    return " ".join(found.findings), found.command


@pytest.mark.parametrize(
    ("figures", "diagnoses", "command"),
    [
        ((20, 25), {"undertrained"}, TYPED.format("run") + " --minutes 9"),
        ((40, 95, "clock", 900, 1), {"undertrained"}, TYPED.format("run") + " --minutes 9"),
        ((40, 95), {"by heart"}, TYPED.format("run-2") + " --minutes 3 -- --dropout 0.4"),
        (
            (30, 95, "flat", 900),
            {"by heart", "too little data"},
            "cmpt train 'my text' MORE_TEXT --out run-2 --lang-pairs bo-zh",
        ),
        ((30, 60, "flat"), {"too little data"}, "cmpt train 'my text' MORE_TEXT --out run-2 --lang-pairs bo-zh"),
        ((95, 99), set(), "cmpt translate run/model --to zh < FILE"),
    ],
)
def test_the_diagnosis_and_the_next_command(figures, diagnoses, command):
    findings, advised = verdict(*figures)
    assert {name for name in ("undertrained", "by heart", "too little data") if name in findings} == diagnoses
    assert advised == command


def test_more_dropout_keeps_a_ramp_so_that_it_still_eases_off():
    assert verdict(40, 95, ramp=60)[1] == TYPED.format("run-2") + " --minutes 3 -- --dropout 0.2 --dropout-ramp 30"


def test_a_run_whose_valid_loss_has_risen_is_not_sent_further():
    assert "undertrained" in verdict(15, 64, losses=[6.9, 6.8, 6.85])[0]
    assert "too little data" in verdict(15, 64, losses=[6.9, 6.8, 7.1])[0]
    assert "too little data" in verdict(15, 64, losses=[6.9, 6.8, 6.82, 6.9, 6.95, 6.9])[0]
    assert "undertrained" in verdict(15, 64, losses=[7.2, 7.0, 6.9, 6.8, 6.85, 6.9])[0]


def test_a_model_that_loses_to_a_baseline_is_called_so():
    assert "beats every baseline in bo-zh" in verdict(20, 25)[0]
    findings, _ = verdict(20, 25, nearest=21)
    assert "In bo-zh it loses to the nearest training sentence" in findings
    assert "beats" not in findings and "copying" not in findings
    assert "loses to copying the source" in verdict(20, 25, copy=21)[0]
    assert "nothing says how good it is" in verdict(None, None)[0]


def test_a_large_corpus_does_not_hide_a_loss_on_a_small_one():
    corpora = [{"corpus": "scripture", "chrf": 40}, {"corpus": "news", "chrf": 18}]
    findings, _ = verdict(35, 45, nearest=21, corpora=corpora)
    assert "In news's bo-zh it loses to the nearest training sentence" in findings and "scripture" not in findings
    assert "news" not in verdict(18, 45, nearest=21, lines=200, corpora=corpora[1:])[0]


def test_a_win_or_a_loss_needs_an_interval_and_enough_lines():
    for nearest_chrf in (19.6, 20.4):
        findings, _ = verdict(20, 25, nearest=nearest_chrf)
        assert "In bo-zh it is not clearly better than the nearest training sentence," in findings
        assert "beats" not in findings and "loses" not in findings
    findings, _ = verdict(60, 65, lines=6)
    assert "6 lines are too few" in findings and "beats" not in findings


@pytest.mark.parametrize(
    ("lines", "after", "said"),
    [(500, 32, "worse"), (500, 39, "no clear change"), (500, 48, "better"), (6, 10, "too few lines to tell")],
)
def test_a_warm_start_is_compared_with_its_start(lines, after, said):
    own = {"bo-zh": {"lines": lines, "before": 40, "after": after, "interval": 2}}
    findings, command = verdict(95, 99, start={"new": {}, "own": own, "directions": {}, "knows_history": True})
    assert f"own test lines, training took chrF: bo-zh from 40.0 to {after}.0 on {lines} lines ({said})" in findings
    assert ("EARLIER_TEXT" in command) == (said == "worse")


def test_the_nearest_line_is_that_of_the_formula(monkeypatch):
    monkeypatch.setattr(nearest, "_BLOCK_LINES", 16)
    rng = random.Random(0)
    lines, queries = (
        ["".join(rng.choices("aBcཀ😀 ", k=rng.randint(6, 20))) for _ in range(count)] for count in (50, 20)
    )

    def ngrams(line):
        return Counter(line.lower()[at : at + n] for n in range(2, 6) for at in range(len(line) - n + 1))

    spread = Counter(gram for line in lines for gram in ngrams(line))

    def cosine(query, line):
        ours, theirs = (
            {g: n * (1 + log(51 / (1 + spread[g]))) for g, n in ngrams(text).items()} for text in (query, line)
        )
        return sum(weight * theirs.get(gram, 0) for gram, weight in ours.items()) / hypot(*theirs.values())

    expected = [max(range(50), key=lambda row: cosine(query, lines[row])) for query in queries]
    assert nearest.nearest_lines([*queries, "", "?"], lines) == [*expected, 0, 0]


def test_more_text_cannot_join_a_prepared_folder(data):
    command = Command("cmpt", [data], Path("run"), Budget(50))
    assert command.with_more_text() == "cmpt train YOUR_TEXT MORE_TEXT --out run-2 --updates 50"


def test_the_next_command_lacks_a_limit_that_would_stop_it_again():
    advised = verdict(20, 25, flags=["--max-update", "3", "--lr", "1", "--stop-time-hours=2"])[1]
    assert advised == TYPED.format("run-2") + " --minutes 9 -- --lr 1"


def test_scores_of_an_earlier_model_are_called_so():
    assert "the earlier one stays" in verdict(20, 25, earlier=300)[0]
    assert "earlier" not in verdict(20, 25)[0]


def test_a_run_that_went_much_further_in_vain_is_not_sent_further_again():
    findings, advised = verdict(20, 25, earlier=300)
    assert "undertrained" not in findings and "MORE_TEXT" in advised
    assert "undertrained" in verdict(20, 25, earlier=850)[0]
