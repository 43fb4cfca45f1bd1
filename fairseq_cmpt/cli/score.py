import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from fairseq_cmpt.cli.arguments import add_encoding
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_wrong_script, parse_language, scripts_of
from fairseq_cmpt.text.lines import STANDARD_INPUT, name_of, read_aligned

logger = logging.getLogger(__name__)

_TABLE_2 = {
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
    "meteor": "METEOR (NLTK, no synonyms)",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--lang", required=True, help="the translations' language, which decides what a word is")
    parser.add_argument("--ref", type=Path, required=True, action="append", metavar="FILE", help="the references")
    parser.add_argument("--hyp", type=Path, default=STANDARD_INPUT, metavar="FILE", help="(standard input)")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="another system, for a paired bootstrap")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_encoding(parser)


def run(args: Namespace) -> None:
    language = parse_language(args.lang)
    if len(args.ref) > 1:
        raise UserError("--ref was given twice, and these scores take one reference a line")
    paths = [*args.ref, args.hyp, *filter(None, [args.baseline])]
    references, hypotheses, *baseline = read_aligned(paths, args.encoding)
    _check_references(references, language, paths[0])

    from fairseq_cmpt.metrics.translation import paired_bootstrap, score_in_full

    scores = score_in_full(hypotheses, references, language)
    if baseline:
        scores["bootstrap"] = paired_bootstrap(hypotheses, baseline[0], references, language)
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        _print_table(scores)


def _check_references(references: list[str], language: str, path: Path) -> None:
    if not any(map(str.strip, references)):
        raise UserError(f"{name_of(path)} has no text to score against")
    if not scripts_of(language):
        logger.warning("%s names no script, so words end at spaces; use a code like zh, bo or bod_tibt", language)
    elif sum(is_wrong_script(line, language) for line in references) > len(references) / 2:
        logger.warning("most of %s is not in the script of %s; is --lang right?", name_of(path), language)


def _print_table(scores: dict[str, Any]) -> None:
    for key, label in (("bleu", "BLEU"), ("chrf", "chrF")):
        comparison = ""
        if "bootstrap" in scores:
            form = " ± {interval:.2f}   baseline {baseline:.2f} ± {baseline_interval:.2f}   p = {p_value:.3f}"
            comparison = form.format(**scores["bootstrap"][key])
        print(f"{label:<28}{scores[key]:>7.2f}{comparison}")
    for key, label in _TABLE_2.items():
        print(f"{label:<28}{scores[key]:>8.3f}")
    print(f"{'wrong script':<28}{scores['wrong_script']:>7.2f}% of {scores['lines']:,} lines")
    print(*scores["signature"].split(), sep="\n")
