"""NLI fine-tuning beside `transformers`, through the real `fairseq-train`, on the same random batches.

Both use fused AdamW, and bf16 where the hardware has it. `transformers` pads each batch to its longest pair.
"""

import argparse
from pathlib import Path

from benchmarks.recording import write_result
from benchmarks.setting import BASELINE_FOLDER, WORK
from benchmarks.training import train
from fairseq_cmpt.nli.prepare import NLIDataOptions, prepare_nli
from fairseq_cmpt.nli.run import encoder_folder
from fairseq_cmpt.saved.card import ModelCard

ENCODER = "google-bert/bert-base-cased"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="SNLI's training file")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--updates", type=int, default=4, help="timed, in each round")
    parser.add_argument("--rounds", type=int, default=2, help="the best of them counts")
    parser.add_argument("--out", type=Path, help="a result file to write")
    args = parser.parse_args()
    encoder, data = encoder_folder(ENCODER, WORK / "bert"), WORK / "snli"
    if not data.exists():
        prepare_nli({"train": args.pairs}, ModelCard.load(encoder).tokenizer, data, NLIDataOptions())

    shared = f"{data} --criterion cmpt_classification --optimizer cmpt_adamw --batch-size {args.batch_size}"
    theirs = f"--user-dir {BASELINE_FOLDER} --task baseline_nli --arch baseline_bert --pretrained {ENCODER}"
    systems = {
        "transformers_sdpa": f"{theirs} --attention sdpa",
        "transformers_eager": f"{theirs} --attention eager",
        "ours": f"--user-dir fairseq_cmpt --task cmpt_nli --arch cmpt_encoder --init-from {encoder}",
    }
    rounds = [
        {name: train(f"{shared} {own}", args.updates) for name, own in systems.items()} for _ in range(args.rounds)
    ]
    best = {name: min((of[name] for of in rounds), key=lambda run: run["seconds_per_update"]) for name in systems}
    to_beat = min(run["seconds_per_update"] for name, run in best.items() if name != "ours")
    for name, row in best.items():
        row["times_best_transformers"] = to_beat / row["seconds_per_update"]
        print(f"{name:<20}", ", ".join(f"{label} {value:.2f}" for label, value in row.items()))
    if args.out:
        write_result(args.out, {"encoder": ENCODER, "pairs": args.batch_size, "updates": args.updates, "systems": best})


if __name__ == "__main__":
    main()
