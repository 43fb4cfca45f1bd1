import logging
from argparse import ArgumentParser, Namespace

from fairseq_cmpt import load
from fairseq_cmpt.cli.arguments import add_input, add_model, positive
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import name_of, read_lines
from fairseq_cmpt.text.masks import filled
from fairseq_cmpt.text.tokenizer import MASK

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_input(parser)
    parser.add_argument("--mask", default=MASK, metavar="TEXT", help="what marks a gap of one piece (%(default)s)")
    parser.add_argument(
        "--top", type=positive(int), metavar="N", help="print N rows a gap: line, gap, probability and piece"
    )


def run(args: Namespace) -> None:
    model, any_gap = load(args.model, args.device), False
    for number, line in enumerate(read_lines(args.input, args.encoding), start=1):
        try:
            gaps = model.fill_mask(line, args.top or 1, args.mask)
        except UserError as error:
            raise UserError(f"{name_of(args.input)}, line {number}: {error}") from None
        any_gap |= bool(gaps)
        if args.top:
            for gap, guesses in enumerate(gaps, start=1):
                for text, probability in guesses:
                    print(number, gap, f"{probability:.4f}", text, sep="\t", flush=True)
        else:
            print(filled(line, [guesses[0].text for guesses in gaps], args.mask), flush=True)
    if not any_gap:
        logger.warning("no line holds %s; name your own mark with --mask", args.mask)
