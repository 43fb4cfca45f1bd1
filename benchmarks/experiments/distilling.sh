#!/usr/bin/env bash
# Does a small model gain from a teacher that knows more text than the corpus holds, as a pre-trained one does?
# TEACHER was trained on all of CHREN. The students get 3,000 of its pairs, and other lines without a translation.
set -euo pipefail
(($# >= 4)) || { echo "usage: $0 TEACHER CHREN --updates N [flags of cmpt train]" >&2; exit 2; }
teacher=$1 work=runs/distilling results=benchmarks/results/distilling
[[ -e $work/corpus ]] || python -m benchmarks.scarce "$2" chr-en $work/corpus --pairs 3000

student() {
    local name=$1 && shift
    [[ -e $results/$name.json ]] && return
    cmpt train $work/corpus --lang-pairs chr-en --preset quick --shares 0,0,1 --out "$work/$name" "$@" \
        -- --decoder-layers 1 --encoder-embed-dim 64
    python -m benchmarks.quality "$work/$name" "$results/$name.json"
}
student alone "${@:3}"
student taught --teacher "$teacher" "${@:3}"
cmpt compare $results/{alone,taught}.json
[[ -e $results/speed.json ]] || python -m benchmarks.two_models "$teacher" $work/taught/model "$2/test.chr-en.chr" en $results/speed.json
