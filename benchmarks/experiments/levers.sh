#!/usr/bin/env bash
# What each way of using scarce prose gives, on valid, at equal updates and with one seed. Run it from the clone.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 PROSE" >&2; exit 2; }
prose=$1 work=runs/levers results=benchmarks/results/levers

try() {
    local name=$1 corpus=$2 direction=$3 updates=$4 options=$5 flags=${6:-}
    [[ -e $results/$direction/$name.json ]] && return
    cmpt train "$prose/$corpus" --lang-pairs "$direction" --updates "$updates" --shares 0,0,1 --score-on valid \
        --out "$work/$direction/$name" $options -- --joining 0 --copying 0 $flags
    python -m benchmarks.quality "$work/$direction/$name" "$results/$direction/$name.json"
}
try plain americas es-bzd 1000 ""
try joined_copied americas es-bzd 1000 "" "--joining 0.5 --copying 0.2"

try plain americas es-gn 1200 ""
try copied americas es-gn 1200 "" "--copying 0.3"
try fewer_pieces americas es-gn 1200 "--vocab-size 3000"

split="--source-splitting 0.15 --joining 0.2 --dropout 0.1 --dropout-ramp 12"
try plain chren chr-en 2500 ""
try split chren chr-en 2500 "" "$split"
try deeper chren chr-en 2500 "--preset tiny" "$split --copying 0.1 --max-tokens 2048 --sampled-softmax 512"
try noisier chren chr-en 7000 "--preset quick" "--source-splitting 0.2 --target-splitting 0.05 --joining 0.3 --dropout 0.2 --dropout-ramp 20"

for direction in es-bzd es-gn chr-en; do cmpt compare "$results/$direction"/*.json; done
