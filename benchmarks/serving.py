"""Speed and chrF at beam 5 on a run's valid set, with the same trained weights in every system, in interleaved rounds.

Speeds leave out start-up. Stock's is its own figure, for the search alone; ours is from file to file.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import ctranslate2

from benchmarks.as_stock import write_stock_model, write_stock_sources
from benchmarks.measuring import measure
from benchmarks.recording import write_result
from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.interop.export import export
from fairseq_cmpt.kernels.building import OFF_VARIABLE
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.text.lines import read_lines
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.translation.compiled_operations import compiled_operations
from fairseq_cmpt.translation.translator import usual_length_limit

_STOCK_SEARCH = "--beam 5 --max-len-a 3 --max-len-b 12 --required-batch-size-multiple 1"  # about our length limit
_NUMPY_ALONE = (
    f"import os, sys; os.environ['{OFF_VARIABLE}'] = '1'; sys.modules['ctranslate2'] = None; "
    "from fairseq_cmpt.cli.main import main; sys.exit(main())"
)
_PEER_BATCH_SIZE = 32  # the fastest of 32, 64, 128 and 256
_HYPOTHESIS = re.compile(r"^H-(\d+)\t\S+\t(.*)$", re.MULTILINE)


class Outcome(NamedTuple):
    seconds: float
    translations: list[str]
    first_answer: float | None = None  # the seconds from launch to exit, for one line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished run of cmpt train")
    parser.add_argument("language", help="every direction into it is translated")
    parser.add_argument("--copies", type=int, default=1, help="of the valid set, where it is too small to time")
    parser.add_argument("--batch-size", type=int, default=128, help="of fairseq-generate, in sentences")
    parser.add_argument("--rounds", type=int, default=3, help="their median counts")
    parser.add_argument("--out", type=Path, help="a result file to write")
    args = parser.parse_args()
    data, language = DataFolder(args.run / "data"), args.language
    trained = StoredModel.load(args.run / "model")
    stored = with_shortlist(trained, data, language)
    directions = [pair for pair in data.pairs("valid") + [p[::-1] for p in data.pairs("valid")] if pair[1] == language]
    texts = [data.held_out_text("valid", pair) for pair in directions] * args.copies
    lines, references = ([line for text in texts for line in text[side]] for side in (0, 1))

    if compiled_operations() is None:  # which also builds them before anything is timed
        raise SystemExit("the kernels are off here, so the model folder's row would be another engine's")
    with tempfile.TemporaryDirectory() as scratch:
        systems = stock_systems(trained, lines, language, args.batch_size, Path(scratch))
        systems |= our_systems(stored, lines, language, Path(scratch))
        rounds = [{name: run() for name, run in systems.items()} for _ in range(args.rounds)]

    figures: dict[str, dict[str, Any]] = {}
    speeds = {name: [len(lines) / outcomes[name].seconds for outcomes in rounds] for name in systems}
    for name, outcome in rounds[0].items():
        pairs = zip(outcome.translations, rounds[0]["model folder"].translations, strict=True)
        figures[name] = {
            "sentences_per_second": median(speeds[name]),
            "times_stock": median(speeds[name]) / median(speeds["stock fairseq-generate"]),
            "chrf": score_translations(outcome.translations, references, language)["chrf"],
            "lines_unlike_the_model_folders": sum(ours != theirs for ours, theirs in pairs),
            "first_answer_seconds": outcome.first_answer and median(one[name].first_answer or 0 for one in rounds),
            "by_round": speeds[name],
        }
        print(f"{name:<34}", *(f"{value or 0:9.2f}" for value in list(figures[name].values())[:5]))
    if args.out:
        card, tokenizer = stored.card, data.tokenizer
        setting = {
            "directions": ["-".join(pair) for pair in directions],
            "copies": args.copies,
            "width": card.config.width,
            "stacks": {name: vars(stack) for name, stack in card.config.stacks.items()},
            "pieces": len(tokenizer),
            "shortlist": len(card.writable_ids(language)),
            "sentences": len(lines),
            "mean_reference_pieces": fmean(map(len, tokenizer.encode_batch(references))),
            "stock_batch_size": args.batch_size,
        }
        write_result(args.out, {**setting, "systems": figures})


def with_shortlist(stored: StoredModel, data: DataFolder, language: str) -> StoredModel:
    """A model that was trained without one gets the pieces of the language's training text."""
    if language in stored.card.shortlists:
        return stored
    seen = tuple(sorted(data.pieces_by_language("train")[language]))
    return replace(stored, card=replace(stored.card, shortlists={language: seen}))


def stock_systems(
    stored: StoredModel, lines: list[str], language: str, batch_size: int, folder: Path
) -> dict[str, Callable[[], Outcome]]:
    tokenizer, checkpoint = stored.card.translating_tokenizer(), write_stock_model(stored, language, folder)
    room = stored.card.config.encoder.max_positions - tokenizer.framing_size
    sources = [tokenizer.source_frame(language).around(ids[:room]) for ids in tokenizer.encode_batch(lines)]
    write_stock_sources(sources, folder, "test")
    write_stock_sources(sources[:1], folder, "one")
    command = (
        f"fairseq-generate {folder} -s src -t tgt --path {checkpoint} {_STOCK_SEARCH} --batch-size {batch_size} --cpu"
    )
    systems: dict[str, Callable[[], Outcome]] = {"stock fairseq-generate": partial(generate, command, tokenizer)}
    for kind in ("float32", "int8"):
        ctranslate2.converters.FairseqConverter(str(checkpoint), str(folder), unsafe_deserialization=True).convert(
            str(folder / f"stock_{kind}"), quantization=kind
        )
        systems[f"stock in CTranslate2, {kind}"] = partial(peer, folder / f"stock_{kind}", sources, stored.card)
    return systems


def our_systems(stored: StoredModel, lines: list[str], language: str, folder: Path) -> dict[str, Callable[[], Outcome]]:
    for name, chosen in (("all", lines), ("one", lines[:1])):
        (folder / name).write_text("".join(line + "\n" for line in chosen), encoding="utf-8")
    stored.save(folder / "model")
    commands = {
        "model folder": f"cmpt translate {folder}/model",
        "model folder, NumPy alone": f'python -c "{_NUMPY_ALONE}" translate {folder}/model',
    }
    for kind in ("float32", "int8"):
        export(folder / "model", folder / kind, "ctranslate2", kind)
        commands[f"export, {kind}"] = f"cmpt translate {folder / kind}"
    return {name: partial(translate, f"{command} --to {language} --raw", folder) for name, command in commands.items()}


def generate(command: str, tokenizer: Tokenizer) -> Outcome:
    output = measure(command).output.decode()
    rows = sorted((int(line), pieces.split()) for line, pieces in _HYPOTHESIS.findall(output))
    (speed,) = re.findall(r"([\d.]+) sentences/s", output)
    first_answer = measure(f"{command} --gen-subset one").seconds
    return Outcome(len(rows) / float(speed), [_text(pieces, tokenizer) for _, pieces in rows], first_answer)


def peer(model: Path, sources: list[list[int]], card: ModelCard) -> Outcome:
    """CTranslate2 at its fastest, with a batch on each core, from pieces to pieces."""
    tokenizer = card.translating_tokenizer()
    translator = ctranslate2.Translator(str(model), inter_threads=usable_cores(), intra_threads=1)
    order, start, futures = sorted(range(len(sources)), key=lambda row: -len(sources[row])), time.perf_counter(), []
    for first in range(0, len(order), _PEER_BATCH_SIZE):
        batch = [tokenizer.spell(sources[row][:-1]).split() for row in order[first : first + _PEER_BATCH_SIZE]]
        limit = min(usual_length_limit(len(batch[0])), card.config.decoder.max_positions)
        futures += translator.translate_batch(batch, beam_size=5, max_decoding_length=limit, asynchronous=True)
    found = sorted(zip(order, (future.result().hypotheses[0] for future in futures), strict=True))
    return Outcome(time.perf_counter() - start, [_text(pieces, tokenizer) for _, pieces in found])


def translate(command: str, folder: Path) -> Outcome:
    """The time for all lines, less the time for one."""
    command += f" --device cpu --overwrite --output {folder}/out --input {folder}"
    one, everything = (measure(f"{command}/{name}").seconds for name in ("one", "all"))
    return Outcome(everything - one, list(read_lines(folder / "out")), one)


def _text(pieces: list[str], tokenizer: Tokenizer) -> str:
    return tokenizer.decode(tokenizer.ids.get(piece, tokenizer.pad) for piece in pieces)


if __name__ == "__main__":
    main()
