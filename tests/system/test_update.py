"""`cmpt update`: what it reads, learns, keeps and refuses."""

import csv
import json
import shutil
import signal

import pytest

import fairseq_cmpt
from fairseq_cmpt.corpus.data_folder import EARLIER_CORRECTIONS, NEW_CORRECTIONS, DataFolder
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.runs.updating.corrections import read_corrections
from fairseq_cmpt.runs.updating.data import source_key
from fairseq_cmpt.runs.updating.run import finished_translator, is_worse
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.weighting import WeightingConfig, piece_speedups
from fairseq_cmpt.text.results import Doubt, Result, Severity
from fairseq_cmpt.translation.review import Review
from helpers import STORED, contents, lines_of, run, started, write

BO_ZH, ZH_BO, UG_ZH = ("bo", "zh"), ("zh", "bo"), ("ug", "zh")
NEW_WORDS = {"ཏ ཐ": "狗猫", "ཐ ཀ ཏ": "猫甲狗"}  # the toy corpus has neither ཏ nor ཐ


def table(path, pairs):
    return write(path, ["bo\tzh", *map("\t".join, pairs.items())])


def read(*paths, directions=(BO_ZH, ZH_BO, UG_ZH), **options):
    found = read_corrections(paths, ReadOptions(**options), directions, lambda *_: "机器")
    return [("-".join(one.direction), *one.row) for one in found]


def parts(folder):
    data = DataFolder(folder / "data")
    texts = data.training_parts(BO_ZH).items()
    return {
        name: dict(zip(*(map(data.tokenizer.decode, side) for side in sides), strict=True)) for name, sides in texts
    }


@pytest.fixture(scope="module")
def old(once, corpus, model):
    flags = "--lang-pairs bo-zh,ug-zh --shares 0,0,1 --updates 60 -- --max-tokens 512 --piece-families"
    return once("to_update", lambda folder: run(f"cmpt train {corpus} --init-from {model} --out {folder} {flags}"))


@pytest.fixture(scope="module")
def corrections(corpus):
    """New words, and one pair that contradicts the corpus."""
    return NEW_WORDS | {lines_of(corpus / "train.bo-zh.bo")[0]: "甲狗"}


@pytest.fixture(scope="module")
def updated(once, old, corrections, corpus):
    def update(folder):
        held_out = {lines_of(corpus / "test.bo-zh.bo")[0]: "猫猫"}
        before, path = contents(old), table(folder.with_suffix(".tsv"), corrections | held_out)
        done = run(f"cmpt update {old} {path} --out {folder} --updates 150")
        folder.with_suffix(".log").write_text(done.stderr + " ".join(done.stdout.split()), encoding="utf-8")
        assert contents(old) == before

    return once("updated", update)


def test_corrections_are_learnt_and_the_rest_is_kept(old, updated, corrections):
    model = fairseq_cmpt.load(updated / "model")
    assert model.translate(list(corrections), to="zh", raw=True) == list(corrections.values())
    assert len(model.translator.tokenizer) > len(DataFolder(old / "data").tokenizer)
    assert contents(updated / "data/held_out") == contents(old / "data/held_out")
    scores = json.loads((updated / "forgetting.json").read_bytes())["own"]["bo-zh"]
    assert scores["before"] == json.loads((old / "test/scores.json").read_bytes())["bo-zh"]["chrf"]
    assert scores["after"] > 80
    assert f"bo-zh from {scores['before']:.1f} to {scores['after']:.1f}" in updated.with_suffix(".log").read_text(
        "utf-8"
    )


def test_an_update_inherits_the_old_options_but_trains_each_piece_alone(old, updated):
    before, after = (finished_translator(folder).state.recipe.stages[-1].options for folder in (old, updated))
    assert before["max_tokens"] == after["max_tokens"] == 512
    assert before["piece_families"] and "piece_families" not in after


def test_the_pieces_that_only_corrections_have_learn_fastest(updated):
    data, weights = DataFolder(updated / "data"), WeightingConfig(correction_weight=3, correction_speedup=41)
    speedups, ids = piece_speedups(data, [BO_ZH], weights), data.tokenizer.pieces_by_id.items()
    by_text = {piece: speedups[index] for index, piece in ids}
    assert by_text["猫"] == pytest.approx(41) and 1 < by_text["甲"] < 3 and speedups[data.tokenizer.pad] == 1


def test_a_correction_replaces_its_pair_and_never_a_held_out_one(old, updated, corrections):
    before, after = parts(old)[""], parts(updated)
    assert after == {"": {one: before[one] for one in before if one not in corrections}, NEW_CORRECTIONS: corrections}
    assert "1 of the corrections are not learnt" in updated.with_suffix(".log").read_text("utf-8")


def test_updates_chain_and_resume_after_a_kill(updated, corrections, tmp_path):
    later, new = {"ཏ ཐ": "猫狗", "ད ཁ": "人乙"}, tmp_path / "new"
    command = f"cmpt update {updated} {table(tmp_path / 'later.tsv', later)} --out {new} --updates 150"
    with started(command, tmp_path / "log", (new / "finetune/progress.json").exists) as (process, family):
        for member in (process, *family):
            member.send_signal(signal.SIGKILL)
    assert "is not finished" in run(f"cmpt update {new} {tmp_path}/later.tsv --out {tmp_path}/other", status=1).stderr
    run(command)
    wanted = corrections | later
    assert parts(new)[EARLIER_CORRECTIONS] == {one: wanted[one] for one in wanted if one not in later}
    assert fairseq_cmpt.load(new / "model").translate(list(wanted), to="zh", raw=True) == list(wanted.values())
    assert "$ fairseq-train" not in run(command).stderr
    table(tmp_path / "later.tsv", NEW_WORDS)
    assert "their text changed" in run(command, status=1).stderr


def test_the_old_model_stays_if_the_new_one_is_worse(old, tmp_path):
    command = f"cmpt update {old} {table(tmp_path / 'new.tsv', NEW_WORDS)} --out {tmp_path}/new --updates 8 -- --lr 1"
    for _ in range(2):
        assert "The new model is worse" in run(command).stdout
        assert contents(tmp_path / "new/model") == contents(old / "model")


def test_a_loss_counts_only_beyond_chance():
    def rows(*losses):
        return [
            {"lines": lines, "before": 30, "after": 30 - loss, "interval": 30 / lines**0.5} for lines, loss in losses
        ]

    assert not is_worse(rows((400, 1), (400, 0), (25, 7)))
    assert not is_worse(rows((40_000, 0.4)))
    assert is_worse(rows((400, 1.6)))
    assert is_worse(rows((400, 1.3), (400, 1.3)))
    assert is_worse(rows((400, -1), (25, 10)))


@pytest.mark.parametrize("release", [1, 2])
def test_runs_of_earlier_releases_are_updated_without_being_written_to(release, tmp_path):
    old = shutil.copytree(STORED / ("format1/run", "format2/finished")[release - 1], tmp_path / "old")
    if release == 1:  # as it would have ended
        shutil.copytree(STORED / "format1/model", old / "model")
        for stage in ("stage2", "finetune"):
            write(old / stage / "finished", [])
    before = contents(old)
    run(f"cmpt update {old} {table(tmp_path / 'new.tsv', NEW_WORDS)} --out {tmp_path}/new --updates 3")
    assert parts(tmp_path / "new")[NEW_CORRECTIONS] == NEW_WORDS
    assert fairseq_cmpt.load(tmp_path / "new/model").translate("ཀ ཁ", to="zh")
    assert contents(old) == before


def test_mistakes_are_refused_before_anything_is_written(old, tmp_path):
    good, other = table(tmp_path / "good.tsv", NEW_WORDS), write(tmp_path / "other.tsv", ["en\tde", "a dog\tein Hund"])
    for arguments, message in {
        f"{old} {good} --out {old}/inside": "an update never changes",
        f"{old}/model {good} --out {tmp_path}/new": f"is no run of cmpt train; name {old}\n",
        f"{old} {other} --out {tmp_path}/new": "holds no correction for bo-zh, ug-zh",
    }.items():
        assert message in run(f"cmpt update {arguments}", status=1).stderr
    assert not (tmp_path / "new").exists() and not (old / "inside").exists()


@pytest.mark.parametrize("layout", ["as written", "without machine", "with correction"])
def test_only_the_changed_rows_of_a_review_list_are_read(layout, tmp_path):
    with Review(path := tmp_path / "review.csv") as review:
        for line, source in enumerate(["ཀ ཁ", "=ག ང", "ب ت"]):
            review.add(line, source, Result("机器", -1, (Doubt("odd", "is odd", Severity.CHECK),)))
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    for row, correction in zip(rows, ["", "丙丁", "甲乙"], strict=True):
        if layout == "with correction":
            row["Correction"] = correction
        elif correction:
            row["translation"] = correction
        if layout == "without machine":
            del row["machine (do not edit)"]
    write(path, [";".join(rows[0]), *(";".join(row.values()) for row in rows)])
    assert read(path) == [("bo-zh", "=ག ང", "丙丁"), ("ug-zh", "ب ت", "甲乙")]


def test_a_filled_correction_approves_a_row_and_a_tick_is_no_translation(tmp_path):
    rows = ["ཀ,甲,甲,甲", "ཁ,乙,乙,✓", "ག ང ཅ ཆ ཇ ཉ ཏ,丙,丙,ok", "ང,丁,丁,OK"]
    path = write(tmp_path / "review.csv", ["source,translation,machine (do not edit),correction", *rows])
    assert read(path) == [("bo-zh", "ཀ", "甲"), ("bo-zh", "ང", "OK")]


def test_a_question_does_not_replace_the_statement_with_its_words():
    assert source_key("Save") == source_key("save.") != source_key("Save?") == source_key("save？ ")


def test_a_review_list_is_refused_if_its_direction_is_unclear(tmp_path):
    path = write(tmp_path / "review.csv", ["source,translation,machine (do not edit)", "a dog,狗,猫"])
    directions = [("en", "zh"), ("de", "zh")]
    with pytest.raises(UserError, match="may be en-zh or de-zh; say which"):
        read(path, directions=directions)
    assert read(path, directions=directions, pair=("de", "zh")) == [("de-zh", "a dog", "狗")]


def test_the_pages_corrections_name_each_rows_direction(tmp_path):
    rows = ["bo,zh,ཀ,'=甲", "zh-Hans,bo,乙,ཁ", "en,de,dog,Hund", "auto,zh,ب,甲"]
    path = write(tmp_path / "corrections.csv", ["\ufeffsource_lang,target_lang,source,translation", *rows])
    assert read(path) == [("bo-zh", "ཀ", "=甲"), ("zh-bo", "乙", "ཁ"), ("ug-zh", "ب", "甲")]


def test_a_catalogue_gives_only_its_reviewed_messages_and_files_keep_their_order(tmp_path):
    header = ['msgid ""', r'msgstr "Language: zh_CN\nContent-Type: text/plain; charset=UTF-8\n"', ""]
    entries = ['msgid "Open"', 'msgstr "打开"', "", "#, fuzzy", 'msgid "Close"', 'msgstr "打开"']
    catalogue, backwards = write(tmp_path / "b.po", header + entries), write(tmp_path / "a.tsv", ["zh\ten", "开\tOpen"])
    assert read(catalogue, backwards, directions=[("en", "zh")]) == [("en-zh", "Open", "打开"), ("en-zh", "Open", "开")]
