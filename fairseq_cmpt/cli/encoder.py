"""`cmpt embed`, `cmpt mine` and `cmpt fill-mask`, which use the encoder without the decoder."""

import logging
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from fairseq_cmpt import load
from fairseq_cmpt.cli.arguments import Subcommand, add_encoding, add_input, add_model, add_overwrite, positive
from fairseq_cmpt.formats.lines import count_aligned_lines, name_of, read_blocks, read_lines
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import check_outputs, output_file
from fairseq_cmpt.support.storage import temporary_folder
from fairseq_cmpt.text.masks import filled
from fairseq_cmpt.text.tokenizer import MASK

logger = logging.getLogger(__name__)


def _add_embed_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_input(parser)
    parser.add_argument("--output", type=Path, metavar="FILE.npy", help="write a NumPy file, in place of text")
    add_overwrite(parser)


def _embed(args: Namespace) -> None:
    check_outputs(args.output, overwrite=args.overwrite)
    if args.output and not args.input.is_file():
        raise UserError(f"--output needs --input to be a file, and {name_of(args.input)} is none")
    model = load(args.model, args.device)
    if args.output:
        from fairseq_cmpt.translation.mining import embed_file

        with output_file(args.output, args.overwrite) as store:
            embed_file(model.embed, args.input, args.encoding, store)
        logger.info("wrote %s", args.output)
        return
    for block in read_blocks(args.input, args.encoding):
        print(*(" ".join(f"{x:.6f}" for x in vector) for vector in model.embed(block)), sep="\n", flush=True)


def _add_mine_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("files", type=Path, nargs=2, metavar="FILE", help="a sentence a line, in two languages")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--aligned", action="store_true", help="the files are aligned: print only each pair's margin")
    either("--threshold", type=float, default=1.1, metavar="X", help="the least margin (%(default)s)")
    parser.add_argument(
        "--neighbours",
        type=positive(int),
        default=4,
        metavar="K",
        help="the nearest neighbours that a margin averages (4)",
    )
    add_encoding(parser)
    parser.epilog = "Prints the margin, both line numbers and both sentences, tab-separated, best first."


def _mine(args: Namespace) -> None:
    if unreadable := [path for path in args.files if not path.is_file()]:
        raise UserError(f"{unreadable[0]} is no file")
    lines = count_aligned_lines(args.files, args.encoding) if args.aligned else None
    model = load(args.model, args.device)

    from fairseq_cmpt.nn.hardware import chosen_device
    from fairseq_cmpt.translation.mining import Margins, StoredVectors, embed_file, repeats_in

    with temporary_folder() as scratch:
        stores = [scratch / name for name in "ab"]
        rows = [embed_file(model.embed, path, args.encoding, stores[side]) for side, path in enumerate(args.files)]
        first, second = (StoredVectors(store, lines or count) for store, count in zip(stores, rows, strict=True))
        repeats = [repeats_in(islice(read_lines(path, args.encoding), lines)) for path in args.files]
        margins = Margins(first, second, repeats, args.neighbours, chosen_device(args.device))
        if args.aligned:
            print(*(f"{margin:.4f}\n" for margin in margins.of_aligned()), sep="", end="")
            return
        found = margins.mutual_best(args.threshold)
    logger.info("pairs with a margin of at least %g: %s", args.threshold, f"{len(found):,}")
    wanted = {match.first for match in found}, {match.second for match in found}
    texts = [
        {index: line.replace("\t", " ") for index, line in enumerate(read_lines(path, args.encoding)) if index in kept}
        for path, kept in zip(args.files, wanted, strict=True)
    ]
    for margin, ours, theirs in found:
        print(f"{margin:.4f}", ours + 1, theirs + 1, texts[0][ours], texts[1][theirs], sep="\t")


def _add_fill_mask_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_input(parser)
    parser.add_argument("--mask", default=MASK, metavar="TEXT", help="what marks a gap of one piece (%(default)s)")
    parser.add_argument(
        "--top", type=positive(int), metavar="N", help="print N rows a gap: line, gap, probability and piece"
    )


def _fill_mask(args: Namespace) -> None:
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


EMBED = Subcommand(_add_embed_arguments, _embed)
MINE = Subcommand(_add_mine_arguments, _mine)
FILL_MASK = Subcommand(_add_fill_mask_arguments, _fill_mask)
