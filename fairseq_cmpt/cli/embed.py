import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt import load
from fairseq_cmpt.cli.arguments import add_input, add_model
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import array_output
from fairseq_cmpt.text.lines import name_of, read_blocks

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_input(parser)
    parser.add_argument("--output", type=Path, metavar="FILE.npy", help="for NumPy, in place of rows of numbers")


def run(args: Namespace) -> None:
    if args.output:
        if not args.input.is_file():
            raise UserError(f"--output needs --input to be a file, and {name_of(args.input)} is none")
        with array_output(args.output) as scratch:
            from fairseq_cmpt.encoder_uses.mining import embed_file

            embed_file(load(args.model, args.device).embed, args.input, args.encoding, scratch)
        logger.info("wrote %s", args.output)
        return
    model = load(args.model, args.device)
    for block in read_blocks(args.input, args.encoding):
        print(*(" ".join(f"{x:.6f}" for x in vector) for vector in model.embed(block)), sep="\n", flush=True)
