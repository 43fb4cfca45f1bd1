"""Run folders with given translations or labels, made without training."""

from dataclasses import replace

from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.nli.pairs import LABELS
from fairseq_cmpt.runs.nli.run import NLIConfig, NLIRun
from fairseq_cmpt.runs.state import Choice, Plan, Recipe, StageRecipe, State
from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.saved.progress import Budget, Progress, Trace, Validation
from fairseq_cmpt.support.flags import options_of
from fairseq_cmpt.support.ragged import RaggedBuilder
from fairseq_cmpt.support.storage import write_json
from helpers import write


def write_run(folder, texts, seed=1, flags="", corpora=None, data="0" * 16, **config):
    """`texts` has the sources, translations and references of each direction."""
    (folder / "model").mkdir(parents=True)
    budget, options = Budget(seconds=60), {"dropout": 0.3, "seed": seed} | options_of(flags.split())
    validations = [Validation(updates, 9 - updates / 20, updates / 5 + seed) for updates in (50, 100)]
    state = State(
        data=data,
        recipe=Recipe([StageRecipe("finetune", 1, options)], [tuple(name.split("-")) for name in texts], 100, 10),
        choice=Choice((100 + seed, 60), Plan(budget, {"finetune": Trace(100 + seed)})),
        progress={"finetune": Progress(budget, 100 + seed, 60, validations=validations)},
    )
    TranslationRun(folder, TranslationConfig(**{"preset": "quick"} | config), budget, state=state).save()
    scores = {}
    for name, sides in texts.items():
        for ending, lines in zip(("src", "hyp", "ref"), sides, strict=True):
            write(folder / "test" / f"{name}.{ending}", lines)
        parts = [{"corpus": corpus, "lines": size} for corpus, size in (corpora or {"all": len(lines)}).items()]
        scores[name] = {"lines": len(lines), "by_corpus": parts}
    write_json(folder / "test/scores.json", scores)
    return folder


def write_nli_run(folder, predicted, gold, seed=1, objectives=(), sets=None):
    (folder / "data").mkdir(parents=True)
    pairs = RaggedBuilder(1)
    for label in gold:
        pairs.append([[LABELS.index(label), 1, 5, 6]])
    pairs.save(folder / "data/test.nli")
    write(folder / "test.labels", predicted)
    config = NLIConfig(encoder="bert", seed=seed)
    config = replace(config, data=replace(config.data, objectives=objectives))
    state = State({"corpus": "0" * 16, "encoder": "bert"}, sets=sets or {}, choice=Choice((1, 1), Plan(Budget(), {})))
    NLIRun(folder, config, state=state).save()
    write_json(folder / "scores.json", {})
    return folder
