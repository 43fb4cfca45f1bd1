#!/usr/bin/env bash
# Makes sources for monolingual text in the target language, and trains on with them. Leaves OUT/run/model.
set -euo pipefail
(($# >= 5)) || { echo "usage: $0 MODEL TARGET_TEXT SOURCE-TARGET OUT CORPUS... [flags of cmpt train]" >&2; exit 2; }
model=$1 text=$2 pair=$3 out=$4
prefix=$out/synthetic/train.$pair source=${pair%-*} target=${pair#*-}

if [[ ! -e $prefix.$source ]]; then
    mkdir -p "$out/synthetic"
    gzip -dcf "$text" > "$prefix.$target"
    # Samples teach more than the beam's best, which are all alike.
    cmpt translate "$model" --to "$source" --sampling --top-k 10 --input "$prefix.$target" --output "$prefix.$source"
fi
cmpt train --init-from "$model" --lang-pairs "$pair" --shares 0,0,1 --out "$out/run" "$out/synthetic" "${@:5}"
