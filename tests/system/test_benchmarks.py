"""The scoreboard, with each kind of experiment at toy size, and the docs' tables."""

import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from fairseq import options

from benchmarks import bench, scoreboard
from benchmarks.aligning import AligningSpeed, FromDocuments, Mismatched, PeopleAligned, RunningText
from benchmarks.domains import OtherDomain
from benchmarks.estimates import Estimates
from benchmarks.experiments import EXPERIMENTS, Experiment
from benchmarks.formats import Formats
from benchmarks.pages import pages, result_file
from benchmarks.quality import NLI, Ablation, Training, ZeroShot
from benchmarks.references import References
from benchmarks.repairs import Repairs
from benchmarks.results import Result
from benchmarks.scale import Scale
from benchmarks.spellings import Spellings, SpellingsOnMoreLines
from benchmarks.tables import TABLES
from benchmarks.tags import Tags
from benchmarks.training_speed import ALL_LOSSES, BART, TrainingSpeed, environment_and_flags
from benchmarks.translating_speed import FasterModel, TranslatingSpeed
from benchmarks.updating import LargeMemory, Selecting, Updating
from fairseq_cmpt.corpus.builtin import write_builtin_corpus
from foreign import ENGLISH, write_bert
from helpers import ROOT, lines_of, run, write
from stories import story

SMALL = {"corpora": ("dates",), "cores": 1, "device": "cpu"}
MODEL = Training(**SMALL, directions="en-zh", length="--updates 8", flags="--shares 0,0,1", tokenised_bleu=True)


@pytest.fixture(scope="module")
def corpora(once):
    def make(folder):
        (dates := folder / "dates").mkdir(parents=True)
        write_builtin_corpus(dates)
        for path in list(dates.iterdir()):
            if "en-zh" not in path.name and "ug-zh" not in path.name:
                path.unlink()
        for text in ("en-zh.en", "en-zh.zh", "ug-zh.ug", "ug-zh.zh"):
            train, valid, test = (dates / f"{split}.{text}" for split in ("train", "valid", "test"))
            write(train, lines_of(train)[:120])
            write(valid, lines_of(valid) + lines_of(test)[10:25])  # enough to fit an estimate
            write(test, lines_of(test)[:10])
        for place, split in enumerate(("train", "dev", "test")):
            words = [(ENGLISH[place], first, second) for first in ENGLISH[:3] for second in ENGLISH[:3]]
            rows = [{"gold_label": "neutral", "sentence1": " ".join(one), "sentence2": one[0]} for one in words]
            write(folder / f"snli/snli_1.0_{split}.jsonl", map(json.dumps, rows))
        write_bert(folder / "bert")
        write(folder / "words.tsv", ["en\tzh", *(f"{year}\t{year}" for year in range(1000, 3000))])

    return once("benchmark_corpora", make)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """Has one page with every table, and runs the product's commands in forks."""
    monkeypatch.setattr(bench, "PROGRAMS", Path(os.environ["PATH"].split(os.pathsep)[0]))
    write(
        tmp_path / "README.md", [f"<!-- table: {name} -->\nold\n<!-- end of table -->" for name in [*TABLES, "origins"]]
    )
    return tmp_path


@pytest.fixture
def measure(clone, corpora):
    """Measures a row of the real table with some settings changed, and returns its result."""

    def measure(name, **changes):
        toy = replace(EXPERIMENTS[name], measurement=replace(EXPERIMENTS[name].measurement, **changes))
        assert scoreboard.main(["--data", str(corpora)], {name: toy}, clone) == 0
        assert "Not measured" not in (clone / "README.md").read_text()
        assert str(clone.parent) not in result_file(clone, name).read_text()
        return Result.read(result_file(clone, name))

    return measure


def test_the_docs_tables_are_those_of_the_result_files():
    wanted = pages(EXPERIMENTS, ROOT)
    for path, text in wanted.items():
        assert path.read_text(encoding="utf-8") == text, "run python -m benchmarks.scoreboard --tables"
    assert {*re.findall(r"<!-- table: (\S+) -->", "".join(wanted.values()))} == {*TABLES, "origins"}


def test_each_kind_of_experiment_is_tried_below():
    kinds = {
        Training,
        TranslatingSpeed,
        FasterModel,
        Ablation,
        ZeroShot,
        NLI,
        TrainingSpeed,
        Scale,
        Repairs,
        Estimates,
        References,
        Spellings,
        SpellingsOnMoreLines,
        Tags,
    }
    kinds |= {Formats, OtherDomain, Updating, Selecting, LargeMemory}
    kinds |= {AligningSpeed, FromDocuments, Mismatched, PeopleAligned, RunningText}
    assert {type(one.measurement) for one in EXPERIMENTS.values()} == kinds


def test_every_flag_in_the_table_exists():
    """The toy runs take only some rows and variants."""
    of_cmpt, of_fairseq = [], set()
    for settings in (one.measurement.settings() for one in EXPERIMENTS.values()):
        of_fairseq.update(environment_and_flags(system)[1] for system in settings.get("systems", {}).values())
        for flags in (settings.get("flags", ""), *settings.get("variants", {}).values()):
            ours, _, passed_on = flags.partition("-- ")
            of_cmpt += re.findall(r"--[\w-]+", ours)
            of_fairseq.add(f"{ALL_LOSSES} {passed_on}")
    helps = "".join(run(f"cmpt {command} --help").stdout for command in ("train", "nli train"))
    assert {*of_cmpt} <= {*re.findall(r"--[\w-]+", helps)}
    for flags in of_fairseq - {BART}:  # which a toy run takes
        options.parse_args_and_arch(options.get_training_parser(), ["data", *shlex.split(flags)])


def test_a_model_is_scored_and_then_serves_other_experiments(measure, clone):
    quality = measure("multi30k", **vars(MODEL))
    (scores,) = clone.glob("runs/scoreboard/*/run/test/scores.json")
    assert quality.figures["test"]["en-zh"]["chrf"] == pytest.approx(
        json.loads(scores.read_bytes())["en-zh"]["chrf"], 1e-4
    )
    assert quality.figures["updates"] == 8
    assert quality.defaults["preset"] == "quick"
    assert quality.commands[0].startswith("cmpt train --out WORK/run DATA/dates --lang-pairs en-zh --updates 8")

    speed = measure("translating-prose", model=MODEL, cores=1, rounds=1).figures
    assert len(list(clone.glob("runs/scoreboard/*"))) == 1
    # The stock systems do the same work only if they have the same weights.
    assert speed["Stock `fairseq-generate`"]["chrf"] == pytest.approx(speed["Our model folder, `--raw`"]["chrf"], abs=2)
    assert speed["Stock CTranslate2, float32"]["chrf"] == pytest.approx(
        speed["Our model folder, `--raw`"]["chrf"], abs=2
    )
    assert speed["Our model folder, `--raw`"]["chrf"] > 20

    faster = measure("translating-faster", model=MODEL, flags="", beam=5, cores=1, rounds=1).figures
    stock, usual, in_int8 = (system["chrf"] for system in faster.values())
    assert (stock, usual) == (speed["Stock CTranslate2, int8"]["chrf"], speed["Our model folder"]["chrf"])
    assert in_int8 == pytest.approx(usual, abs=5)

    (repairs,) = measure("repairs-cherokee", **SMALL, model=MODEL, rounds=1).figures.values()
    assert repairs["repaired"]["chrf"] == pytest.approx(quality.figures["test"]["en-zh"]["chrf"], abs=0.01)
    assert repairs["repaired"]["numbers"].endswith("/20")  # a day and a year in each line

    estimates = measure("estimates-cherokee", **SMALL, model=MODEL).figures
    assert estimates["lines"] == 10 and estimates["mean_estimate"] == pytest.approx(estimates["mean_chrf"], abs=10)

    formats = measure("formats", **SMALL, model=MODEL, paragraphs=(3,)).figures
    assert all(size["translating"] > 0 for (size,) in formats.values()) and ".docx" in formats

    tags = measure("tags-kangyur", **SMALL, model=MODEL, dictionaries=("words.tsv",)).figures["en-zh"]
    assert tags["exact"] > tags["sentences"] / 2 and tags["chrf"] == tags["chrf_without"]


def test_a_model_is_scored_on_one_of_its_corpora_and_on_new_words(measure, corpora):
    for split, days in (("train", range(1, 9)), ("valid", (9, 10)), ("test", (11, 12))):
        rows = [(f"the fair opens on day {day}", f"集市在第{day}天开幕") for day in days]
        bench.write_pairs(corpora / "fairs", split, "en-zh", rows)
    write(corpora / "fairs.tsv", ["en\tzh", "fair\t集市", "market\t市场"])
    changes = {"direction": "en-zh", "scored": "fairs", "dictionaries": ("fairs.tsv",), "length": "--updates 8"}
    figures = measure("news-uyghur", **changes, corpora=("dates", "fairs")).figures
    assert figures["updates"] == 8 and figures["test"]["words"]["chrf"] > 0
    assert {figures["words_alone"], figures["words_in_a_sentence"]} <= {0, 100}  # only one word is new


def test_the_stages_stand_beside_a_plain_transformer(measure, clone):
    variants = dict(list(EXPERIMENTS["stages"].measurement.variants.items())[:2])
    result = measure("stages", **SMALL, direction="en-zh", pairs=30, length="--updates 3", variants=variants, seeds="1")
    plain, cmpt = result.figures.values()
    assert cmpt["chrf_gain"] == pytest.approx(cmpt["chrf"][0] - plain["chrf"][0], abs=1e-3)
    assert [list(stages) for stages in result.defaults.values()] == [["finetune"], ["stage1", "stage2", "finetune"]]
    (corpus,) = clone.glob("runs/scoreboard/*/corpus")
    assert [len(lines_of(corpus / f"train.{name}")) for name in ("en-zh.en", "half0.en", "half1.zh")] == [30, 45, 45]


def test_zero_shot_trains_no_sentence_beside_both_languages(measure, clone):
    figures = measure("zero-shot", **SMALL, pairs=("ug-zh", "en-zh"), pivot="zh", length="--updates 2").figures
    (corpus,) = clone.glob("runs/scoreboard/*/corpus")
    first, second = ({*lines_of(corpus / f"train.{pair}.zh")} for pair in ("ug-zh", "en-zh"))
    assert first.isdisjoint(second) and len(first | second) == 120
    assert 0 < figures["retrieval"] <= 100


def test_nli(measure, corpora, monkeypatch):
    monkeypatch.chdir(corpora)
    result = measure("snli", encoder="bert", cores=1, flags="--epochs 1")
    assert (result.figures["pairs"], result.figures["updates"]) == (9, 1)


@pytest.mark.parametrize("name", ["training-tiny", "training-tools", "gpu-longest"])
def test_every_system_is_timed_on_the_same_tokens(measure, name):
    real = EXPERIMENTS[name].measurement
    text = SMALL | {"direction": "en-zh"} if real.corpora else {"device": "cpu", "cores": 1}
    shape = {"layers": 1, "width": 32, "feed_forward": 32, "heads": 2, "pieces": 600}
    systems = dict(list(real.systems.items())[: 3 if name == "training-tiny" else 2])
    figures = measure(name, **text, **shape, batch_pairs=8, updates=2, rounds=1, systems=systems).figures
    ((tokens,),) = {tuple(system["tokens"]) for system in figures.values()}
    assert tokens >= 16 * (real.lengths or [2])[0]


def test_the_repairs_leave_right_translations_alone(measure):
    counts = measure("references", **SMALL, lines=20).figures
    assert counts["judged"] + counts.get("skipped", 0) == 80 and "changed" not in counts


def test_other_spellings_score_as_the_usual_one(measure):
    model = replace(MODEL, directions="ug-zh")
    usual, *others = measure("spellings-messages", **SMALL, model=model).figures["ug-zh"].values()
    assert {one["repaired"] for one in others} == {usual["repaired"]}
    assert min(one["raw"] for one in others) < usual["raw"]


def test_spellings_are_scored_on_a_test_set_drawn_anew(measure, clone):
    settings = {"direction": "ug-zh", "test_lines": 30, "flags": f"{MODEL.length} {MODEL.flags}"}
    usual, *others = measure("spellings-mongolian", **SMALL, **settings).figures["ug-zh"].values()
    assert {one["repaired"] for one in others} == {usual["repaired"]}
    assert any(one["raw"] != usual["raw"] for one in others)
    (sources,) = clone.glob("runs/scoreboard/spellings*/corpus/test.ug-zh.ug")
    assert len(sources.read_bytes().splitlines()) == 30


def test_updates_selection_and_a_memory(measure, corpora, clone):
    (other := corpora / "other").mkdir(exist_ok=True)
    for language, words in {"en": ENGLISH, "zh": "甲乙丙丁戊己"}.items():
        write(other / f"train.en-zh.{language}", [f"{a} {b} {a}" for a in words[:4] for b in words[:6]])
    given = SMALL | {"corpora": ("other",), "model": MODEL}
    weeks = measure("update", **given, direction="en-zh", weeks=1, pairs=5).figures
    assert list(weeks) == ["The first run", "Week 1", "Trained anew"]
    assert weeks["Week 1"]["own"] == weeks["Week 1"]["first_week"]

    added = measure("select", **given, sentences=3, test_lines=4, seeds=(1,)).figures
    assert added["selected"][0]["words"] == added["random"][0]["words"] == 9

    memory = measure("memory", **SMALL, model=MODEL, pairs=150).figures
    assert (memory["pairs"], memory["lines"]) == (150, 10) and memory["near_matches"] > 0


def test_aligning(measure, corpora):
    for seed, (split, count) in enumerate({"train": 120, "valid": 10, "test": 10}.items()):
        bench.write_pairs(corpora / "stories", split, "bo-zh", story(count, seed))
    documents = {"corpora": ("stories",), "units": 120, "per_document": 40, "start": 0}
    figures = measure("aligning-bible-bo", **documents).figures
    assert figures["ours"]["right"] > 95 > figures["gale_church"]["right"] > 0
    assert measure("aligning-speed", **documents).figures["pairs"] > 80
    assert min(measure("aligning-training", **documents, length="--updates 8").figures.values()) > 0


def test_aligning_an_article(measure, corpora):
    lines = {language: lines_of(corpora / f"dates/train.en-zh.{language}")[:30] for language in ("en", "zh")}
    write(corpora / "article/dev.en", lines["en"])
    write(corpora / "article/dev.zh", lines["zh"][1:])
    write(corpora / "article/dev.enzh", ["[0]:[]", *(f"[{line + 1}]:[{line}]" for line in range(29))])
    assert measure("aligning-article", corpora=("article",), direction="en-zh").figures["ours"] == 1


def test_mismatches(measure, corpora):
    (corpora / "all_dates").mkdir(exist_ok=True)
    write_builtin_corpus(corpora / "all_dates")
    figures = measure("mismatches", corpora=("all_dates",), most_rows=300).figures["all_dates en-zh"]
    assert figures["clean"] == 0 and figures["found"] > 50 > figures["good"]


def test_scale(measure):
    figures = measure("scale", **SMALL, direction="en-zh", prepared_pairs=(200,), scored_lines=(20,)).figures
    assert {command: size["lines"] for command, (size,) in figures.items()} == {"cmpt prepare": 200, "cmpt score": 20}


@dataclass(frozen=True, kw_only=True)
class Counted(bench.Measurement):
    """Counts its starts in the folder that would hold its training."""

    command: str = "cmpt --help"

    def measure(self, bench):
        with (bench.folder(self) / "starts").open("a") as starts:
            starts.write("x")
        if (bench.data / "stop").exists():
            raise KeyboardInterrupt
        bench.run(self.command)
        return {"starts": len((bench.folder(self) / "starts").read_text()), "cores": os.environ["OMP_NUM_THREADS"]}


def test_the_scoreboard_measures_only_what_changed_and_goes_on_after_a_stop(clone, monkeypatch):
    monkeypatch.setattr(bench, "ROOT", clone)
    source, text = write(clone / "fairseq_cmpt/defaults.py", ["rate = 1"]), write(clone / "data/one/train.en", ["a"])
    table = {"first": Experiment("", Counted(corpora=("one",))), "second": Experiment("", Counted(cores=3))}

    def starts(arguments=""):
        """For each result, how often its work was started, and in how many folders all work lies."""
        assert scoreboard.main(["--data", str(clone / "data"), *shlex.split(arguments)], table, clone) == 0
        results = (Result.read(result_file(clone, name)) for name in table)
        return [result and result.figures["starts"] for result in results], len(list(clone.glob("runs/scoreboard/*")))

    assert starts("--list") == ([None, None], 0)
    assert starts("f*") == ([1, None], 1)
    stop = write(clone / "data/stop", [])
    with pytest.raises(KeyboardInterrupt):
        starts()
    stop.unlink()
    assert starts() == starts() == ([1, 2], 2)
    assert Result.read(result_file(clone, "second")).figures["cores"] == "3"
    assert starts("first --again") == ([2, 2], 2)
    write(text, ["b"])
    assert starts() == ([1, 2], 3)
    table["second"] = Experiment("", Counted(cores=4))
    assert starts() == ([1, 1], 4)
    write(source, ["rate = 2"])
    assert starts() == ([1, 1], 6)


def test_a_failed_experiment_keeps_its_old_result_and_stops_no_other(clone, capsys):
    table = {
        "lacking": Experiment("", Counted(corpora=("absent",))),
        "broken": Experiment("", Counted(command="cmpt nonsense")),
        "gpu": Experiment("", Counted(device="cuda")),
        "sound": Experiment("", Counted()),
    }
    result_file(clone, "broken").parent.mkdir(parents=True)
    old = Path(shutil.copy(result_file(ROOT, "snli"), result_file(clone, "broken")))
    assert scoreboard.main(["--data", str(clone)], table, clone) == 1
    printed = capsys.readouterr().err
    assert f"lacking: it needs {clone}/absent" in printed and "nonsense" in printed
    assert printed.endswith("not measured: lacking broken\n")
    assert old.read_bytes() == result_file(ROOT, "snli").read_bytes()
    assert {path.stem for path in old.parent.iterdir()} == {"broken", "sound"}
    assert scoreboard.main(["gpu"], table, clone) == 1
