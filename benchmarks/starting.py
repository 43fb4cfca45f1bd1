"""The time and memory from the start of `fairseq-train` to the end of stage 2's first update, by corpus size."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from fairseq.data.indexed_dataset import MMapIndexedDataset

from benchmarks.measuring import measure
from benchmarks.recording import write_result
from benchmarks.setting import OURS, SHAPES, data_folder
from fairseq_cmpt.text.tokenizer import Tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="a corpus folder with en-de, which is repeated")
    parser.add_argument("--pairs", type=int, nargs="+", default=[15_000, 1_500_000, 15_000_000])
    parser.add_argument("--out", type=Path, help="a result file to write")
    args = parser.parse_args()
    data, figures = data_folder(args.multi30k, SHAPES["tiny"].pieces), {}
    for pairs in args.pairs:
        with tempfile.TemporaryDirectory() as scratch:
            repeat(data, Path(scratch), pairs)
            seconds, peak_gb, *_ = measure(
                f"fairseq-train {scratch} {OURS} --arch cmpt_tiny --criterion cmpt_joint --both-directions "
                "--optimizer cmpt_adamw --lr 1e-4 --max-tokens 2048 --max-update 1 --num-workers 0 --no-save "
                f"--disable-validation --distributed-world-size 1 --save-dir {scratch}"
            )
        figures[pairs] = {"seconds": seconds, "peak_gb": peak_gb}
        print(f"{pairs:>12,} pairs{seconds:7.1f} s{peak_gb:7.2f} GB")
    if args.out:
        write_result(args.out, {"pairs": figures})


def repeat(data: Path, folder: Path, pairs: int) -> None:
    Tokenizer.load(data).save(folder)
    for name in ("train.en-de.en", "train.en-de.de"):
        index, ids = MMapIndexedDataset.Index(f"{data / name}.idx"), (data / f"{name}.bin").read_bytes()
        with MMapIndexedDataset.Index.writer(f"{folder / name}.idx", index.dtype) as writer:
            writer.write(np.resize(index.sizes, pairs).tolist())
        with (folder / f"{name}.bin").open("wb") as file:
            file.writelines([ids] * -(-pairs // len(index)))


if __name__ == "__main__":
    main()
