"""Run folders with given translations or labels, made without training."""

from dataclasses import asdict

from fairseq_cmpt.nli.pairs import LABELS
from fairseq_cmpt.pipeline.recipe import Recipe, StageRecipe
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.schedule.progress import Progress, Status, Validation
from fairseq_cmpt.support.ragged import RaggedBuilder
from fairseq_cmpt.support.storage import write_json
from helpers import write


def write_run(folder, texts, seed=1, flags="", corpora=None, **stored):
    """`texts` has the sources, translations and references of each direction."""
    for name in ("model", "finetune", "test"):
        (folder / name).mkdir(parents=True)
    budget, settings = Budget(seconds=60), Settings(dropout=0.3, seed=seed).extended(Settings.parse(flags.split()))
    usual = {"preset": "quick", "processes": 1, "init_from": None, "data": "0" * 16, "scored_split": "test"}
    write_json(folder / "settings.json", usual | {"budget": asdict(budget)} | stored)
    Recipe([tuple(name.split("-")) for name in texts], [StageRecipe("finetune", 1, settings)], 100, 10).save(folder)
    validations = [Validation(updates, 9 - updates / 20, updates / 5 + seed) for updates in (50, 100)]
    Status(Progress(budget, 100 + seed, 60, validations=validations)).write(folder / "finetune")
    scores = {}
    for name, sides in texts.items():
        for ending, lines in zip(("src", "hyp", "ref"), sides, strict=True):
            write(folder / "test" / f"{name}.{ending}", lines)
        parts = [{"corpus": corpus, "lines": size} for corpus, size in (corpora or {"all": len(lines)}).items()]
        scores[name] = {"lines": len(lines), "by_corpus": parts}
    write_json(folder / "test/scores.json", scores)
    return folder


def write_nli_run(folder, predicted, gold, seed=1, **stored):
    (folder / "data").mkdir(parents=True)
    pairs = RaggedBuilder(1)
    for label in gold:
        pairs.append([[LABELS.index(label), 1, 5, 6]])
    pairs.save(folder / "data/test.nli")
    write(folder / "test.labels", predicted)
    usual = {"corpus": "0" * 16, "encoder": "bert", "labels": LABELS, "annotation": [], "objectives": [], "flags": {}}
    write_json(folder / "settings.json", usual | {"seed": seed} | stored)
    write_json(folder / "scores.json", {})
    return folder
