import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

from fairseq_cmpt.cli.arguments import add_encoding, add_overwrite, metric_names, warn_of_unused
from fairseq_cmpt.formats.lines import STANDARD_INPUT, hold_aligned, name_of, read_lines
from fairseq_cmpt.metrics.names import TRANSLATION_METRICS, checked_metrics, decimals, heading
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import check_outputs, text_output
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.support.text_tables import TextTable
from fairseq_cmpt.text.languages import is_wrong_script, parse_language, scripts_of

logger = logging.getLogger(__name__)

_BOOTSTRAP = "± {interval:.2f}   baseline {baseline:.2f} ± {baseline_interval:.2f}   p = {p_value:.3f}"
_UNMEASURED = (
    "Seed noise is unmeasured: the intervals and p cover only the choice of sentences, and two seeds of one\n"
    "setting often differ by more. To compare settings, use cmpt train --seeds 1,2,3 and cmpt compare."
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--lang", required=True, help="the translations' language, which decides what a word is")
    add("--ref", type=Path, required=True, action="append", metavar="FILE", help="the references; repeat it for more")
    add("--hyp", type=Path, default=STANDARD_INPUT, metavar="FILE", help="(standard input)")
    add("--baseline", type=Path, metavar="FILE", help="another system, for a paired bootstrap")
    add("--metrics", type=metric_names, metavar="LIST", help=f"any of {','.join(TRANSLATION_METRICS)} (all)")
    add("--per-line", action="store_true", help="print each line's scores, tab-separated, or add them to the JSON")
    add("--json", action="store_true", help="print one JSON object")
    add_encoding(parser)

    add = parser.add_argument_group("reading the errors").add_argument
    add("--html", type=Path, metavar="FILE", help="also write a page with the faults and the worst lines")
    add("--src", type=Path, metavar="FILE", help="the sources, to show there")
    add("--train", type=Path, metavar="FILE", help="training text in --lang, for rare words and close lines")
    add_overwrite(parser)


def run(args: Namespace) -> dict[str, Any]:
    language = parse_language(args.lang)
    chosen = checked_metrics(args.metrics or (), TRANSLATION_METRICS)
    check_outputs(args.html, overwrite=args.overwrite)
    if not args.html:
        warn_of_unused(args, "without --html", "src", "train")
    if args.per_line and not (args.json or args.html):
        warn_of_unused(args, "on the lines of --per-line; score that file by itself", "baseline")
    files = {"hyp": args.hyp} | {name: path for name in ("baseline", "src") if (path := getattr(args, name))}
    if [*args.ref, *files.values(), args.train].count(STANDARD_INPUT) > 1:
        raise UserError("only one file can be standard input; name the translations with --hyp")
    sides = hold_aligned([*args.ref, *files.values()], args.encoding)
    references, texts = sides[: len(args.ref)], dict(zip(files, sides[len(args.ref) :], strict=True))
    for lines, path in zip(references, args.ref, strict=True):
        _check_references(lines, language, path)

    from fairseq_cmpt.metrics.significance import paired_bootstrap
    from fairseq_cmpt.metrics.translation import count_all, summary, usual_metrics

    metrics = chosen or usual_metrics([texts["hyp"], *references], language)
    compared = ["bleu", "chrf"] if args.baseline else []
    with progress_bar("scoring", len(texts["hyp"]) * (1 + bool(compared)), "lines") as bar:
        counted = list(dict.fromkeys(metrics + compared))
        ours = count_all(
            counted, texts["hyp"], references, language, counted if args.per_line else compared, bar.update
        )
        theirs = compared and count_all(compared, texts["baseline"], references, language, compared, bar.update)
    counts = {metric: ours[metric] for metric in metrics}
    scores = summary(counts, texts["hyp"], references, language)
    if theirs:
        scores |= {"bootstrap": paired_bootstrap(ours, theirs), "seed_noise": "unmeasured"}
    if args.html:
        shown = {name: list(lines) for name, lines in texts.items()}
        _write_page(args, scores, shown, list(map(list, references)))
    if args.per_line:
        scores["per_line"] = {metric: one.by_line() for metric, one in counts.items()}
    return scores


def show(scores: dict[str, Any], args: Namespace) -> None:
    if args.json:
        print(json.dumps(scores, indent=2))
    elif args.per_line:
        metrics = list(scores["per_line"])
        print("line", *metrics, sep="\t")
        for line, row in enumerate(zip(*scores["per_line"].values(), strict=True), start=1):
            print(line, *(f"{value:.{decimals(name)}f}" for name, value in zip(metrics, row, strict=True)), sep="\t")
    else:
        _print_scores(scores)


def _check_references(references: Collection[str], language: str, path: Path) -> None:
    if not any(map(str.strip, references)):
        raise UserError(f"{name_of(path)} has no text to score against")
    if not scripts_of(language):
        logger.warning("%s names no script, so words end at spaces; use a code like zh, bo or bod_tibt", language)
    elif sum(is_wrong_script(line, language) for line in references) > len(references) / 2:
        logger.warning("most of %s is not in the script of %s; is --lang right?", name_of(path), language)


def _rows(scores: dict[str, Any]) -> list[list[str]]:
    """Each metric's heading and score, and what the bootstrap found."""
    rows = []
    for metric in TRANSLATION_METRICS:
        if found := scores.get("bootstrap", {}).get(metric):
            rows.append([heading(metric), f"{found['score']:.{decimals(metric)}f}", _BOOTSTRAP.format(**found)])
        elif metric in scores:
            rows.append([heading(metric), f"{scores[metric]:.{decimals(metric)}f}", ""])
    return rows


def _print_scores(scores: dict[str, Any]) -> None:
    for label, score, comparison in _rows(scores):
        print(f"{label:<28}{score:>{5 + len(score.partition('.')[2])}} {comparison}".rstrip())
    print(f"{'wrong script':<28}{scores['wrong_script']:>7.2f}% of {scores['lines']:,} lines")
    print(*scores["signature"].split(), sep="\n")
    if "bootstrap" in scores:
        print(_UNMEASURED)


def _write_page(
    args: Namespace, scores: dict[str, Any], texts: dict[str, list[str]], references: list[list[str]]
) -> None:
    from fairseq_cmpt.metrics.error_analysis import MOST_TRAINING_LINES, ErrorAnalysis
    from fairseq_cmpt.metrics.pages import language_of, render

    systems = {label: [texts[name]] for label, name in (("A", "hyp"), ("B", "baseline")) if name in texts}
    training = args.train and list(islice(read_lines(args.train, args.encoding), MOST_TRAINING_LINES))
    languages = language_of(texts.get("src", [])), parse_language(args.lang)
    errors = ErrorAnalysis("Errors", languages, texts.get("src"), references, systems, training)
    rows, notes = [["", "A", "95% intervals, and the baseline B"], *_rows(scores)], [f"A is {name_of(args.hyp)}."]
    if args.baseline:
        notes = [f"{notes[0]} B is {name_of(args.baseline)}.", _UNMEASURED]
    table, signatures = TextTable(rows if args.baseline else [row[:2] for row in rows], 1), scores["signature"].split()
    values = {"tables": [table], "notes": notes, "signatures": signatures, "curves": None, "tests": [errors]}
    with text_output(args.html, args.overwrite) as page:
        page.write(render("errors.html", title=Path(name_of(args.hyp)).name, **values))
    logger.info("wrote %s", args.html)
