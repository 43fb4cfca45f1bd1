import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.arguments import add_overwrite, metric_names
from fairseq_cmpt.metrics.names import TRANSLATION_METRICS
from fairseq_cmpt.support.outputs import check_outputs, text_output

logger = logging.getLogger(__name__)

_FORMATS = {
    "json": "one JSON object, which cmpt compare also takes as input",
    "csv": "a row for each test set, group and metric",
    "latex": "a table for a paper",
    "markdown": "a table in Markdown",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="a run, or a folder of runs; the first is the baseline")
    add(
        "--metrics",
        type=metric_names,
        default=(),
        metavar="LIST",
        help=f"any of {','.join(TRANSLATION_METRICS)} (chrf,bleu); for NLI, accuracy and f1_LABEL (all)",
    )
    add("--score-on", choices=("test", "valid"), help="the split to compare on (the one last scored)")
    add("--html", type=Path, metavar="FILE", help="also write a page with the curves and the errors")
    add_overwrite(parser)
    either = parser.add_mutually_exclusive_group().add_argument
    for name, summary in _FORMATS.items():
        either(f"--{name}", dest="format", action="store_const", const=name, default="text", help=f"print {summary}")


def run(args: Namespace) -> None:
    from fairseq_cmpt.runs.comparison import presenting
    from fairseq_cmpt.runs.comparison.groups import compare

    check_outputs(args.html, overwrite=args.overwrite)
    comparison = compare(args.runs, args.score_on, args.metrics)
    if args.html:
        page = presenting.as_html(comparison)  # first, because it reads more of the runs
        with text_output(args.html, args.overwrite) as file:
            file.write(page)
        logger.info("wrote %s", args.html)
    sys.stdout.write(getattr(presenting, f"as_{args.format}")(comparison))
    for note in comparison.notes if args.format == "csv" else ():
        logger.warning("%s", note)
