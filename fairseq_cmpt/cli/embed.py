import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt import load
from fairseq_cmpt.cli.arguments import add_input, add_model, add_overwrite
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import check_outputs, output_file
from fairseq_cmpt.text.lines import name_of, read_blocks

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_input(parser)
    parser.add_argument("--output", type=Path, metavar="FILE.npy", help="for NumPy, in place of rows of numbers")
    add_overwrite(parser)


def run(args: Namespace) -> None:
    check_outputs(args.output, overwrite=args.overwrite)
    if args.output and not args.input.is_file():
        raise UserError(f"--output needs --input to be a file, and {name_of(args.input)} is none")
    model = load(args.model, args.device)
    if args.output:
        from fairseq_cmpt.encoder_uses.mining import embed_file

        with output_file(args.output, args.overwrite) as store:
            embed_file(model.embed, args.input, args.encoding, store)
        logger.info("wrote %s", args.output)
        return
    for block in read_blocks(args.input, args.encoding):
        print(*(" ".join(f"{x:.6f}" for x in vector) for vector in model.embed(block)), sep="\n", flush=True)
