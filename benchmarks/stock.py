"""Stock fairseq's task, Transformer, criterion, Adam and search, on the pairs and pieces of a run of `cmpt train`.

Each candidate trains for a tenth of the time that the run really took. The one with the lowest loss on valid
software messages, on which our preset was chosen too, then gets all of it.
"""

import argparse
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq.data.indexed_dataset import MMapIndexedDataset, MMapIndexedDatasetBuilder

from benchmarks.measuring import measure
from benchmarks.quality import faulty_lines
from benchmarks.recording import run_summary, write_runs
from benchmarks.setting import Shape
from fairseq_cmpt.comparison.reading import read_result, scored_texts
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.support.fairseq_log import read_records
from fairseq_cmpt.support.storage import read_json

_SHARED = (
    "--task translation -s src -t tgt --arch transformer --share-all-embeddings "
    "--encoder-normalize-before --decoder-normalize-before --dropout 0.1 --criterion label_smoothed_cross_entropy "
    "--label-smoothing 0.1 --optimizer adam --adam-betas (0.9,0.98) --weight-decay 0.01 --clip-norm 1 "
    "--required-batch-size-multiple 1 --validate-interval 1000 --save-interval 1000 --no-epoch-checkpoints "
    "--upsample-primary 1 --num-workers 0 --log-format json"
)
_CANDIDATES = [
    f"{Shape(layers, 128, 256, 4, pieces=0).flags()} --lr {rate} --max-tokens {tokens}"
    for layers, rate, tokens in ((4, 3e-3, 2048), (2, 3e-3, 1024), (2, 6e-3, 2048))
]
_SEARCH_SHARE = 0.1
_SOFTWARE = "l10n"
_ENDED = re.compile(rb"done training in ([\d.]+) seconds")
_HYPOTHESIS = re.compile(r"^H-(\d+)\t\S+\t(.*)$", re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="of cmpt train, with one target language, scored on test")
    parser.add_argument("result", type=Path, help="a result file to write")
    args = parser.parse_args()
    minutes = run_summary(args.run)["minutes"]
    data, work = DataFolder(args.run / "data"), args.run.with_name(f"{args.run.name}_stock")
    shutil.rmtree(work, ignore_errors=True)
    link_as_one_pair(data, work / "data")

    limit = f"--lr-scheduler inverse_sqrt --warmup-updates 100 --stop-time-hours {minutes * _SEARCH_SHARE / 60}"
    search = {flags: train(work, f"try{number}", f"{flags} {limit}") for number, flags in enumerate(_CANDIDATES)}
    best = min(search, key=lambda flags: search[flags]["valid_nll_loss"])
    updates = round(search[best]["updates"] * minutes / search[best]["minutes"])
    decay = f"--lr-scheduler polynomial_decay --warmup-updates {updates // 8} --total-num-update {updates}"
    final = train(work, "final", flags := f"{best} {decay} --max-update {updates}")

    translate_test(data, work, shutil.copytree(args.run / "test", work / "test"))
    ours = read_result(args.run, "test")
    theirs = replace(ours, name=str(work), settings=ours.settings | {"system": "stock fairseq"}, flags={})
    theirs = replace(theirs, updates=final["updates"], minutes=final["minutes"], texts=scored_texts(work, "test"))
    figures = {"search": search, "flags": f"{_SHARED} {flags}", **final, "faulty_lines": faulty_lines(work, "test")}
    write_runs(args.result, [theirs], figures)


def link_as_one_pair(data: DataFolder, out: Path) -> None:
    """fairseq reads train, train1 and so on as one split."""
    out.mkdir(parents=True)
    for side, name in enumerate(("src", "tgt")):
        shutil.copy(data.path / "dict.txt", out / f"dict.{name}.txt")
        write_valid_software(data, side, out / f"valid.src-tgt.{name}")
        for split in ("train", "test"):
            for number, pair in enumerate(data.pairs(split)):
                for ending in ("bin", "idx"):
                    ours = data.path.absolute() / f"{split}.{'-'.join(pair)}.{pair[side]}.{ending}"
                    (out / f"{split}{number or ''}.src-tgt.{name}.{ending}").symlink_to(ours)


def write_valid_software(data: DataFolder, side: int, out: Path) -> None:
    builder = MMapIndexedDatasetBuilder(f"{out}.bin")
    for pair in data.pairs("valid"):
        lines = MMapIndexedDataset(f"{data.path}/valid.{'-'.join(pair)}.{pair[side]}")
        parts = read_json(data.path / REPORT_FILE)["texts"]["-".join(pair)]["splits"]["valid"]
        for number, corpus in enumerate(corpus for corpus, size in parts for _ in range(size)):
            if corpus.startswith(_SOFTWARE):
                builder.add_item(lines[number])
    builder.finalize(f"{out}.idx")


def train(work: Path, name: str, flags: str) -> dict[str, Any]:
    log = work / f"{name}.log"
    log.write_bytes(output := measure(f"fairseq-train {work}/data {_SHARED} {flags} --save-dir {work / name}").output)
    valid = [record for record in read_records(output.splitlines()) if "valid_nll_loss" in record][-1]
    outcome = {
        "updates": int(valid["valid_num_updates"]),
        "minutes": float(_ENDED.findall(output)[-1]) / 60,
        "valid_nll_loss": float(valid["valid_nll_loss"]),
    }
    print(flags, outcome, flush=True)
    return outcome


def translate_test(data: DataFolder, work: Path, out: Path) -> None:
    for number, pair in enumerate(data.pairs("test")):
        output = measure(
            f"fairseq-generate {work}/data -s src -t tgt --gen-subset test{number or ''} --beam 5 --max-len-a 3 "
            f"--max-len-b 10 --batch-size 64 --required-batch-size-multiple 1 --path {work}/final/checkpoint_last.pt"
        ).output.decode()
        found = sorted((int(line), pieces.split(" ")) for line, pieces in _HYPOTHESIS.findall(output))
        lines = (data.tokenizer.decode(data.tokenizer.ids[piece] for piece in row if piece) for _, row in found)
        (out / f"{'-'.join(pair)}.hyp").write_text("".join(line + "\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main()
