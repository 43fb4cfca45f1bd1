#!/usr/bin/env bash
# German and French, which meet only through English: retrieval, translation and mining, with the contrastive loss and
# without it. Run it from the clone.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 MULTI30K" >&2; exit 2; }
work=runs/zero_shot
[[ -e $work/halves ]] || python -m benchmarks.zero_shot split "$1" $work/halves

for weight in ${WEIGHTS:-0.1 0}; do
    result=benchmarks/results/zero_shot_contrastive_$weight.json
    [[ -e $result ]] && continue
    cmpt train $work/halves --preset quick --shares 0,1,0 --updates 2000 --score-on valid --out "$work/$weight" \
        -- --contrastive-weight "$weight" --short-first 0
    python -m benchmarks.zero_shot record "$1" "$work/$weight" "$result"
done
