#!/usr/bin/env bash
# The paper's claim in its own setting: 5,000 pairs, and the corpus's other sentences as monolingual text. Every run has
# the same text, pieces and minutes, and none back-translates. Run it from the clone, on cores that do nothing else.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 CORPUS PAIR MINUTES [VARIANT:SEED...]" >&2; exit 2; }
pair=$2 minutes=$3 work=runs/method results=benchmarks/results/method/$2_$3x$(nproc) runs=("${@:4}")
((${#runs[@]})) || runs=({plain,cmpt}:{1,2,3} no_{switching,stage1,stages,mlm,contrastive}:1)
[[ -e $work/$pair ]] || python -m benchmarks.scarce "$1" "$pair" "$work/$pair"
[[ -e $work/$pair.data ]] || cmpt prepare "$work/$pair" --vocab-size 8000 --out "$work/$pair.data"

for run in "${runs[@]}"; do
    # cmpt is the default, and a variant named no_X lacks X.
    case ${run%:*} in
        cmpt) flags= ;;
        plain) flags="--shares 0,0,1 -- --denoising-share 0 --no-deepnorm" ;;
        no_switching) flags="-- --denoising-share 0" ;;
        no_stage1) flags="--shares 0,12,88" ;;
        no_stages) flags="--shares 0,0,1" ;;
        no_mlm) flags="-- --mlm-weight 0" ;;
        no_contrastive) flags="-- --contrastive-weight 0" ;;
        *) echo "there is no variant ${run%:*}" >&2; exit 2 ;;
    esac
    name=${run/:/_} out=$work/${results##*/}/${run/:/_}
    [[ -e $results/$name.json ]] && continue
    cmpt train "$work/$pair.data" --lang-pairs "$pair" --minutes "$minutes" --seed "${run#*:}" --score-on valid \
        --out "$out" $flags
    python -m benchmarks.quality "$out" "$results/$name.json"
done
cmpt compare "$results"/{plain_1,*}.json --markdown
