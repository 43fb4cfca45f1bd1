#!/usr/bin/env bash
# What the paper's method gives on this text: an ablation at equal time, then the paper's Table 2. Run it from the
# clone, on one machine that does nothing else. It trains for about 16 times MINUTES, a whole number.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 MINUTES TREEBANKS CORPUS..." >&2; exit 2; }
minutes=$1 treebanks=$2 work=runs/method results=benchmarks/results/method
corpora=("${@:3}") directions=(zh-en en-zh mn-zh bo-zh ug-zh)
mkdir -p $work/annotation
cp -f "$treebanks"/ug_udt-ud-{train,dev}.conllu* $work/annotation

train() { cmpt train --preset quick --out "$work/$1" "${corpora[@]}" "${@:2}"; }
measure() {
    [[ -e $results/$1.json ]] && return
    train "$@"
    python -m benchmarks.quality "$work/$1" "$results/$1.json" $metrics
}

# Each variant adds one thing to the one before.
pairs=bo-zh,ug-zh,mn-zh metrics=chrf
[[ -e $work/pieces ]] || cmpt prepare "${corpora[@]}" --lang-pairs $pairs --out $work/pieces
ablation=(--lang-pairs $pairs --vocab $work/pieces --minutes "$minutes" -- --dropout 0)
for seed in 1 2 3; do
    measure "1_translation_$seed" --seed $seed --shares 0,0,100 "${ablation[@]}"
    measure "6_tagging_$seed" $work/annotation --seed $seed --shares 10,25,65 --objectives pos,parent "${ablation[@]}"
done
measure 2_reverse_1 --shares 0,25,75 "${ablation[@]}" --mlm-weight 0 --contrastive-weight 0
measure 3_stage1_1 --shares 10,25,65 "${ablation[@]}" --mlm-weight 0 --contrastive-weight 0
measure 4_mlm_1 --shares 10,25,65 "${ablation[@]}" --contrastive-weight 0
measure 5_contrastive_1 --shares 10,25,65 "${ablation[@]}"
cmpt compare $results/[1-6]_*.json --markdown

pairs=$(IFS=,; echo "${directions[*]}") metrics=bleu_1,bleu_2,bleu_3,bleu_4,meteor,rouge_l,cider
[[ -e $work/all_pieces ]] || cmpt prepare "${corpora[@]}" --lang-pairs "$pairs" --out $work/all_pieces
pretraining=(--lang-pairs "$pairs" --vocab $work/all_pieces --minutes $((2 * minutes)) --score-on valid)
for direction in "${directions[@]}"; do
    for model in cmpt plain; do
        [[ -e $results/${model}_$direction.json ]] && continue
        case $model in
            cmpt) shares=10,90,0 flags=(--dropout 0) ;;
            plain) shares=0,100,0 flags=(--dropout 0 --no-deepnorm --mlm-weight 0 --contrastive-weight 0) ;;
        esac
        train $model "${pretraining[@]}" --shares $shares -- "${flags[@]}"
        measure "${model}_$direction" --lang-pairs "$direction" --init-from $work/$model/model --shares 0,0,1 \
            --updates $((50 * minutes)) -- "${flags[@]}"
    done
    cmpt compare $results/{plain,cmpt}_"$direction".json --markdown
done
