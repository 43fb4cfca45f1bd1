import logging
import shlex
import shutil
import sys
import sysconfig
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_cmpt.cli.arguments import (
    add_license,
    add_processes,
    numbers,
    positive,
    training_device,
    typed_command,
    typed_flags,
    warn_of_unused,
)
from fairseq_cmpt.cli.prepare import CORPUS_HELP, add_corpus_arguments, prepare_options, warn_of_unused_sizes
from fairseq_cmpt.cli.seeds import add_seeds, runs_by_seed
from fairseq_cmpt.corpus.labels import parse_objectives
from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.metrics.names import ABOUT_BASELINES, BASELINES
from fairseq_cmpt.model import Model
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.options import parse_flags
from fairseq_cmpt.runs.presets import PRESETS
from fairseq_cmpt.runs.repeating import Repeat
from fairseq_cmpt.runs.run_data import prepared_folder
from fairseq_cmpt.runs.settings import flattened, runs_inside
from fairseq_cmpt.runs.stages import Launch
from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.runs.verdict import Command
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.progress import Budget
from fairseq_cmpt.saved.readme import kind_of_output
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import parse_directions

logger = logging.getLogger(__name__)

_FLAGS_WITH_A_PATH = "--vocab", "--dictionary", "--init-from", "--teacher", "--recipe"

_SCREEN_WIDTH = 100


class FinishedRun:
    """What `fairseq_cmpt.train` returns. Printed, it is the command's last screen."""

    def __init__(self, run: TranslationRun) -> None:
        self._run = run
        self.folder, self.report = run.folder, run.folder / "report.html"
        self.scores = run.scores  # by direction
        self.verdict, self._model = run.verdict(), run.folder.absolute() / "model"

    @cached_property
    def model(self) -> Model:
        return Model(self._model, self._run.launch.device)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        verdict = self.verdict
        findings = (textwrap.fill(finding, _SCREEN_WIDTH, break_on_hyphens=False) for finding in verdict.findings)
        lines = [*score_table(self.scores, self._run.config.score_on), "", *findings]
        lines += ["", verdict.advice, f"  {verdict.command}", "", f"The run's report: {self.report}"]
        if (translating := self._run.translating_command()) != verdict.command:
            lines.append(f"Translate with: {translating}")
        return "\n".join(lines)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, nargs="*", metavar="CORPUS", help=f"{CORPUS_HELP}, or a data folder")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
    parser.add_argument(
        "--recipe",
        type=Path,
        metavar="RUN",
        help="repeat a run's data, settings and updates, changing only what you name",
    )
    add_seeds(parser)
    presets = "; ".join(f"{name}: {preset().summary}" for name, preset in PRESETS.items())
    parser.add_argument("--preset", choices=PRESETS, help=f"{presets} (whichever fits the text and the time)")
    add_length_arguments(parser, default="when valid stops improving")
    parser.add_argument(
        "--shares",
        type=numbers,
        metavar="A,B,C",
        help="the budget's shares for stage 1, stage 2 and fine-tuning; 0 skips (the preset's)",
    )
    parser.add_argument(
        "--fine-tune", metavar="A-B,...", help="pre-train on all the text, then fine-tune and score only these"
    )
    add_score_on(parser)
    parser.add_argument("--tensorboard", action="store_true", help="also log to RUN/tensorboard")
    add_license(parser)
    add_processes(parser)
    parser.add_argument("--init-from", type=Path, metavar="MODEL", help="fine-tune a model folder, ours or imported")
    parser.add_argument(
        "--lora", type=positive(int), metavar="RANK", help="with --init-from: train only adapters, then merge them"
    )
    parser.add_argument("--teacher", type=Path, metavar="MODEL", help="also learn from its translations of the text")
    parser.add_argument(
        "--back-translate", type=int, metavar="N", help="back-translate up to N monolingual lines per target language"
    )
    parser.add_argument("--objectives", metavar="LIST", help="also tag the corpus's CoNLL-U: any of pos,parent,synset")
    add_corpus_arguments(parser, vocab_size_default="the preset's", seed_flags=["--split-seed"])
    parser.epilog = "Flags after -- go to fairseq-train in every stage, as in: -- --dropout 0.3"


def run(args: Namespace) -> list[FinishedRun]:
    """Returns a run for each seed."""
    folders, budget = runs_by_seed(args), budget_of(args)
    config, repeat = _config(args, folders)
    sources = repeat.sources(config) if repeat else config.corpus
    _check_flags_apply(args, sources, config)
    device = training_device(Namespace(**vars(args) | {"processes": config.processes}))
    launch = Launch(device, args.tensorboard, typed_command(args, "train"))
    length = repeat.plan.budget if repeat and budget.is_open else budget
    command = Command(program_name(), sources, args.out, length, other_options(args, args.corpus), args.fairseq_flags)
    finished = []
    for number, folder in folders.items():
        run = TranslationRun(folder, config, budget, launch, repeat=repeat, command=command)
        if args.seeds:
            logger.info("\nseed %d, in %s", number, folder)
            run.config, run.siblings = replace(config, seed=number), runs_inside(args.out)
        run.train()
        finished.append(FinishedRun(run))
    return finished


def show(runs: list[FinishedRun], args: Namespace) -> None:
    if args.seeds:
        _print_seeds([run for run in runs if run.scores], args)
    else:
        print(*runs)


def _config(args: Namespace, folders: dict[int, Path]) -> tuple[TranslationConfig, Repeat | None]:
    given = {one.name: getattr(args, one.name) for one in fields(TranslationConfig) if one.name in args}
    given |= {"objectives": parse_objectives(args.objectives), "seed": next(iter(folders))}
    given["fine_tune"] = parse_directions(args.fine_tune) if args.fine_tune is not None else ()
    flags = ({"lora": args.lora} if args.lora else {}) | parse_flags(args.fairseq_flags)
    config = TranslationConfig(**given, preparing=prepare_options(args, PrepareOptions.vocab_size), flags=flags)
    if not args.recipe:
        if not args.corpus:
            raise UserError("name a corpus, or a run to repeat with --recipe")
        return config, None
    if args.recipe.resolve() in map(Path.resolve, folders.values()):
        raise UserError(f"--recipe {args.recipe} is the run that --out would write; choose another --out")
    named = {{"lang_pairs": "directions", "seeds": "seed"}.get(name, name) for name in typed_flags(args)}
    repeat = Repeat(TranslationRun.finished(args.recipe), named | ({"corpus"} if args.corpus else set()), config.flags)
    return repeat.config(config), repeat


def _check_flags_apply(args: Namespace, sources: Sequence[Path], config: TranslationConfig) -> None:
    is_originals = not args.corpus and sources == [args.recipe / "data"]
    if (folder := prepared_folder(sources)) and not is_originals:
        of_preparing = {*flattened(asdict(config.preparing)), "vocab", "dictionary", "split_seed"} - {"seed"}
        if flags := [flag for name, flag in typed_flags(args).items() if name in of_preparing]:
            raise UserError(f"{folder} is already prepared, so {flags[0]} comes too late; drop it, or name the text")
    if config.vocabulary:
        warn_of_unused_sizes(args)
    if config.shares and not any(config.shares[:2]):
        warn_of_unused(args, "where --shares leaves only fine-tuning", "objectives")
    if {"max_update", "max_seconds"} & config.flags.keys():
        warn_of_unused(args, "beside a length after --, which each stage gets", "updates", "minutes")


def _print_seeds(runs: list[FinishedRun], args: Namespace) -> None:
    from fairseq_cmpt.runs.comparison.groups import compare
    from fairseq_cmpt.runs.comparison.presenting import as_text

    if runs:
        print(f"\n{as_text(compare([run.folder for run in runs]))}", end="")
    # An imported model may fit into memory only once.
    if len(runs) > 1 and not ModelCard.load(runs[0].folder / "model").imported:
        _print_ensemble(runs[0]._run, [run.folder for run in runs])
    print(f"\nEach seed's folder in {args.out} has its model, and its verdict in report.html.")
    print(f"Compare with: {shlex.join([program_name(), 'compare', str(args.out)])} OTHER_RUNS")


def _print_ensemble(first: TranslationRun, folders: list[Path]) -> None:
    from fairseq_cmpt.runs.ensembles import score_ensemble

    asked = list(first.scores), first.config.score_on, first.launch.device
    print("\nAll seeds together, as an ensemble, which is slower:")
    for name, scores in first.call_on_device(score_ensemble, folders, *asked).items():
        print(f"  {name}: chrF {scores['chrf']:.2f}, BLEU {scores['bleu']:.2f}")
    print(f"  {first.translating_command(folders)}")


def add_length_arguments(parser: ArgumentParser, default: str) -> None:
    length = parser.add_mutually_exclusive_group()
    length.add_argument(
        "--minutes", type=positive(float), metavar="N", help=f"end training after N minutes ({default})"
    )
    length.add_argument(
        "--updates", type=positive(int), metavar="N", help="end training after this many updates in all"
    )


def add_score_on(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--score-on", choices=("test", "valid"), default="test", help="use valid while you try settings (%(default)s)"
    )


def budget_of(args: Namespace) -> Budget:
    return Budget(args.updates, args.minutes and 60 * args.minutes)


def program_name() -> str:
    """How the user can start `cmpt`. `make demo` activates no environment, and a notebook need not."""
    if shutil.which("cmpt"):
        return "cmpt"
    return sys.argv[0] if Path(sys.argv[0]).stem == "cmpt" else str(Path(sysconfig.get_path("scripts"), "cmpt"))


def score_table(scores: dict[str, Any], split: str = "test") -> Iterator[str]:
    if not scores:
        return
    headings = "".join(f"{name:>8}" for name in BASELINES)
    yield f"\n{split + ' set':<28}{'lines':>7}{'chrF':>7}{headings}{'BLEU':>7}{'wrong script':>14}"
    for direction, whole in scores.items():
        parts = whole["by_corpus"] if len(whole["by_corpus"]) > 1 else []
        for label, row in [(direction, whole), *((f"  {part['corpus']}", part) for part in parts)]:
            baselines = "".join(f"{row['baselines'][name]['chrf']:>8.1f}" for name in BASELINES)
            figures = f"{row['chrf']:>7.1f}{baselines}{row['bleu']:>7.1f}{row['wrong_script']:>13.1f}%"
            yield f"{label:<28}{row['lines']:>7,}{figures}"
    yield textwrap.fill(ABOUT_BASELINES, _SCREEN_WIDTH)
    yield kind_of_output(scores)


def other_options(args: Namespace, paths: list[Path]) -> list[str]:
    """Returns the arguments before --, without the `paths`, --out, --minutes and --updates."""
    parser = ArgumentParser(add_help=False)
    for flag in ("--out", "--minutes", "--updates"):
        parser.add_argument(flag)
    words = parser.parse_known_args(args.typed)[1]
    for path in paths:
        places = (place for place, word in enumerate(words) if Path(word) == path)
        del words[next(place for place in places if place == 0 or words[place - 1] not in _FLAGS_WITH_A_PATH)]
    return words
