#!/usr/bin/env bash
# What the paper's method gives on this text: an ablation at equal time, then the paper's Table 2. Run it from the
# clone, on one machine that does nothing else. Each of its 11 runs takes MINUTES, and each of 10 fine-tunings a tenth.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 MINUTES TREEBANKS CORPUS..." >&2; exit 2; }
minutes=$1 treebanks=$2 work=runs/method
corpora=("${@:3}") directions=(zh-en en-zh mn-zh bo-zh ug-zh)
mkdir -p $work/annotation
cp -f "$treebanks"/ug_udt-ud-{train,dev}.conllu* $work/annotation

train() { cmpt train --preset quick --out "$work/$1" "${corpora[@]}" "${@:2}"; }
measure() {
    [[ -e results/method_$1.json ]] && return
    train "$@"
    python -m benchmarks.method record "$work/$1" "results/method_$1.json"
}

# The fitted dropout would differ between variants, which make unequal numbers of updates.
ablation=(--lang-pairs bo-zh,ug-zh,mn-zh --minutes "$minutes" -- --dropout 0.1)
for seed in 1 2 3; do
    measure "1_translation_$seed" --seed $seed --shares 0,0,100 "${ablation[@]}"
    measure "5_tagging_$seed" $work/annotation --seed $seed --shares 10,25,65 --objectives pos,parent "${ablation[@]}"
done
measure 2_stage1_1 --shares 10,0,90 "${ablation[@]}"
measure 3_mlm_1 --shares 10,25,65 "${ablation[@]}" --contrastive-weight 0
measure 4_contrastive_1 --shares 10,25,65 "${ablation[@]}"
python -m benchmarks.method ablation results/method_[1-5]_*.json

pretraining=(--lang-pairs "$(IFS=,; echo "${directions[*]}")" --minutes "$minutes" --score-on valid)
fine_tuning=(--shares 0,0,1 --minutes "$(python -c "print($minutes / 10)")")
for direction in "${directions[@]}"; do
    for model in cmpt plain; do
        [[ -e results/method_${model}_$direction.json ]] && continue
        if [[ $model == cmpt ]]; then
            train cmpt "${pretraining[@]}" --shares 10,90,0
        else
            train plain "${pretraining[@]}" --shares 0,100,0 -- --no-deepnorm --mlm-weight 0 --contrastive-weight 0
        fi
        measure "${model}_$direction" --lang-pairs "$direction" --init-from $work/$model/model "${fine_tuning[@]}"
    done
done
python -m benchmarks.method table2 results/method_{cmpt,plain}_*.json
