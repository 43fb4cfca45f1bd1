#!/usr/bin/env bash
# The paper's whole model for a few updates: both stages, a resume, an export and a translation. Run it from the clone.
# It needs 15 GB of disk.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 MULTI30K" >&2; exit 2; }
run=runs/full_size
data=$(python -m benchmarks.setting "$1" base)
short=(--batch-size 16 --warmup-updates 2 --valid-lines 16 --num-workers 0 --log-format simple --log-interval 1)

recipes/paper/stage1.sh "$data" $run "${short[@]}" --langs en,de --max-update 3
recipes/paper/stage2.sh "$data" $run "${short[@]}" --lang-pairs en-de --max-update 2
recipes/paper/stage2.sh "$data" $run "${short[@]}" --lang-pairs en-de --max-update 4
cmpt export $run/stage2/checkpoint_last.pt --format ctranslate2 --out $run/export
for model in stage2/checkpoint_last.pt export; do
    head -2 "$1/valid.en-de.en" | cmpt translate $run/$model --to de --beam 1
done
