#!/usr/bin/env bash
# How far do runs of one setting differ? Six seeds, compared three against three, where no difference should show; then
# the spread of all six. Run it from the clone. Give a length in updates, so that the machine's speed adds no noise.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 CORPUS --updates N [flags of cmpt train]" >&2; exit 2; }
name=noise_$(basename "$1")
work=runs/$name results=benchmarks/results/$name

for seed in 1 2 3 4 5 6; do
    half=first && ((seed > 3)) && half=second
    [[ -e $results/$half/seed$seed.json ]] && continue
    cmpt train "$1" --out "$work" --seeds $seed "${@:2}" > /dev/null
    python -m benchmarks.quality "$work/seed$seed" "$results/$half/seed$seed.json"
done
cmpt compare "$results"/{first,second}
cmpt compare "$results"/*/*.json
