import logging
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from fairseq_cmpt import load
from fairseq_cmpt.cli.arguments import add_encoding, add_model, positive
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import temporary_folder
from fairseq_cmpt.text.lines import count_aligned_lines, read_lines

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("files", type=Path, nargs=2, metavar="FILE", help="a sentence a line, in two languages")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--aligned", action="store_true", help="they are a corpus: print each line's own margin, and no more")
    either("--threshold", type=float, default=1.1, metavar="X", help="the least margin (%(default)s)")
    parser.add_argument(
        "--neighbours", type=positive(int), default=4, metavar="K", help="rivals that a pair is set against (4)"
    )
    add_encoding(parser)
    parser.epilog = "Prints the margin, both line numbers and both sentences, tab-separated, best first."


def run(args: Namespace) -> None:
    if unreadable := [path for path in args.files if not path.is_file()]:
        raise UserError(f"{unreadable[0]} is no file")
    lines = count_aligned_lines(args.files, args.encoding) if args.aligned else None
    model = load(args.model, args.device)

    from fairseq_cmpt.encoder_uses.mining import Margins, StoredVectors, embed_file, repeats_in
    from fairseq_cmpt.nn.hardware import chosen_device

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
