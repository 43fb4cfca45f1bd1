#!/usr/bin/env bash
# Does int8 cost quality? A small English-German model, exported both ways. Run it from the clone.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 MULTI30K" >&2; exit 2; }
run=runs/quantising result=benchmarks/results/quantising.json

[[ -e $result ]] && { echo "$result exists; remove it to run again"; exit; }
cmpt train "$1" --lang-pairs en-de --preset demo --vocab-size 4000 --updates 2000 --shares 0,0,100 --out $run
python -m benchmarks.quantising $run en-de $result
