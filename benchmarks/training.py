"""Training speed and memory through the real `fairseq-train`, on the same batches, in interleaved rounds."""

import argparse
import json
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from benchmarks.measuring import busy_process, measure
from benchmarks.recording import write_result
from benchmarks.setting import BASELINES, OURS, SHAPES, Shape, data_folder
from fairseq_cmpt.kernels.product import product
from fairseq_cmpt.nn.hardware import default_device, has_fast_bf16
from fairseq_cmpt.nn.precision import chosen_precision
from fairseq_cmpt.support.fairseq_log import read_records

WARM_UP_UPDATES = 10 if torch.cuda.is_available() else 2  # on a CPU, memory still grows in the second
DEFAULTS = {  # pairs in a batch, timed updates, systems
    "tiny": (128, 20, "stock,ours,ours_sampled,ours_crowded"),
    "small": (128, 8, "stock,bart_eager,ours,ours_fp32,ours_sampled"),
    "base": (32, 5, "stock,ours,ours_sampled"),
}


def systems(shape: Shape) -> dict[str, str]:
    """Each one's flags. Stock fairseq has only fp32 on a CPU, and BART gets bf16 where the hardware has it."""
    model = f"--arch cmpt_base {shape.flags()} --criterion cmpt_joint --optimizer cmpt_adamw"
    ours = f"{OURS} {model} --mlm-weight 0 --contrastive-weight 0"
    bart = f"{BASELINES} --arch baseline_bart {shape.flags()} --criterion baseline_bart_loss --optimizer cmpt_adamw"
    bart += f" --precision {'bf16' if has_fast_bf16(default_device().type) else 'fp32'}"
    stock = f"{BASELINES} {shape.stock_flags()} --criterion label_smoothed_cross_entropy --optimizer adam"
    return {
        "stock": f"{stock} --precision fp32" + " --fp16" * torch.cuda.is_available(),
        "bart_sdpa": f"{bart} --attention sdpa",
        "bart_eager": f"{bart} --attention eager",
        "ours": ours,
        "ours_fp32": f"{ours} --precision fp32",
        "ours_sampled": f"{ours} --sampled-softmax 512",
        "ours_crowded": ours,  # beside one busy process
        "ours_checkpointed": f"{ours} --checkpoint-activations",
        "ours_compiled": f"{ours} --compile-layers",
        "stage1": f"--user-dir fairseq_cmpt --task cmpt_denoising --langs en,de {model}",
        "stage2": f"{OURS} {model} --both-directions",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="a corpus folder with en-de")
    parser.add_argument("--shape", choices=SHAPES, default="small")
    parser.add_argument("--pairs", type=int, help="in a batch")
    parser.add_argument("--updates", type=int, help="timed, in each round")
    parser.add_argument("--systems", help=f"of {','.join(systems(SHAPES['tiny']))}")
    parser.add_argument("--rounds", type=int, default=2, help="the best of them counts")
    parser.add_argument("--out", type=Path, help="a result file to write")
    args = parser.parse_args()
    usual_pairs, usual_updates, usual_systems = DEFAULTS[args.shape]
    pairs, updates, names = args.pairs or usual_pairs, args.updates or usual_updates, args.systems or usual_systems
    shape, chosen = SHAPES[args.shape], names.split(",")

    data = data_folder(args.multi30k, shape.pieces)
    rounds: dict[str, list[dict[str, float]]] = {name: [] for name in chosen}
    limit = 0.0
    for _ in range(args.rounds):
        limit = max(limit, matrix_product_limit(shape))
        for name in chosen:
            # Stage 2 puts each pair in its batch twice.
            size = pairs // 2 if name == "stage2" else pairs
            with busy_process() if name == "ours_crowded" else nullcontext():
                flags = f"{data} {systems(shape)[name]} --label-smoothing 0.1 --batch-size {size}"
                rounds[name].append(train(flags, updates))
    figures = summarize(rounds, shape, limit, data)
    for name, row in figures.items():
        print(f"{name:<18}", ", ".join(f"{label} {value:.2f}" for label, value in row.items() if label != "rounds"))
    if args.out:
        settings = {"shape": vars(shape), "pairs": pairs, "updates": updates, "limit_gflops": limit / 1e9}
        settings["precision"] = chosen_precision("auto", default_device().type)
        write_result(args.out, {**settings, "systems": figures})


def train(flags: str, updates: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        _, peak_gb, output, _ = measure(
            f"fairseq-train {flags} --dropout 0.1 --clip-norm 1 --lr 1e-4 --no-save "
            f"--disable-validation --max-update {WARM_UP_UPDATES + updates} --num-workers 0 --log-format json "
            f"--log-interval 1 --distributed-world-size 1 --save-dir {scratch}"
        )
    timed = [record for record in read_records(output.splitlines()) if "wps" in record][WARM_UP_UPDATES:]
    seconds = sum(float(record["wpb"]) / float(record["wps"]) for record in timed)
    if torch.cuda.is_available():
        peak_gb = (torch.cuda.mem_get_info()[1] - 2**30 * min(float(record["gb_free"]) for record in timed)) / 1e9
    tokens = sum(float(record["wpb"]) for record in timed)
    return {"tokens_per_second": tokens / seconds, "seconds_per_update": seconds / updates, "peak_gb": peak_gb}


def matrix_product_limit(shape: Shape) -> float:
    """The best FLOP/s of the feed-forward product, in the precision that our training uses."""
    device = default_device()
    precision = chosen_precision("auto", device.type)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    multiply: Any = product if precision == "int16" else torch.mm
    rows = 2048 if device.type == "cpu" else 1 << 18
    x, weight = (torch.randn(size, shape.width, device=device, dtype=dtype) for size in (rows, shape.feed_forward))
    out, times = x @ weight.T, []
    for _ in range(200):
        start = time.perf_counter()
        multiply(x, weight.T, out=out)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * rows * shape.width * shape.feed_forward / min(times)


def summarize(rounds: dict[str, list[dict[str, float]]], shape: Shape, limit: float, data: Path) -> dict[str, Any]:
    languages = json.loads((data / "report.json").read_bytes())["languages"]
    source_per_target = (languages["en"]["pieces_per_sentence"] + 2) / (languages["de"]["pieces_per_sentence"] + 1)
    best: dict[str, Any] = {
        name: dict(max(runs, key=lambda run: run["tokens_per_second"])) for name, runs in rounds.items()
    }
    bart = max((row["tokens_per_second"] for name, row in best.items() if name.startswith("bart")), default=None)
    for name, row in best.items():
        if "stock" in best:
            row["times_stock"] = row["tokens_per_second"] / best["stock"]["tokens_per_second"]
        if bart:
            row["times_best_bart"] = row["tokens_per_second"] / bart
        if not name.startswith(("stage", "ours_sampled")):
            row["share_of_limit"] = row["tokens_per_second"] * shape.flops(source_per_target, 1) / limit
        row["rounds"] = [round(run["tokens_per_second"]) for run in rounds[name]]
    return best


if __name__ == "__main__":
    main()
