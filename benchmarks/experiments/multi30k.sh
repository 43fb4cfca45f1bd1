#!/usr/bin/env bash
# Multi30k English-German with Transformer-Tiny's shape and size, 2.6 million parameters. Run it from the clone.
set -euo pipefail
(($#)) || { echo "usage: $0 MULTI30K [--minutes 90 | --updates N]" >&2; exit 2; }
run=runs/multi30k result=benchmarks/results/multi30k.json
[[ -e $result ]] && { echo "$result exists; remove it to run again"; exit; }

length=("${@:2}")
((${#length[@]})) || length=(--minutes 90)
cmpt train "$1" --lang-pairs en-de --preset tiny --vocab-size 10000 --shares 0,0,1 --out $run "${length[@]}"
python -m benchmarks.multi30k $run $result
