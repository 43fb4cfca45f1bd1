#!/usr/bin/env bash
# The second paper's table, from BERT's first LAYERS layers. Run it from the clone.
# With 12 layers it runs none and pos,synset, then none again in transformers.
# With fewer it runs all eight, and three seeds of those two.
# JOBS=2 OMP_NUM_THREADS=1 makes two runs at once.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 SNLI LAYERS [flags of cmpt nli train]" >&2; exit 2; }
train=("$1"/snli_1.0_train*.jsonl*) dev=("$1"/snli_1.0_dev.jsonl*) test=("$1"/snli_1.0_test.jsonl*)
layers=$2 flags=("${@:3}") valid=runs/snli_$2_layers_valid.jsonl annotation=runs/snli_train.conllu

# Checkpoints are chosen on 1,000 pairs, so scoring the rest of the dev set would only cost time.
mkdir -p runs
gzip -cdf "${dev[0]}" | sed -n 1,1000p > "$valid"
if [[ ! -e $annotation ]]; then
    python -m benchmarks.snli sentences "${train[0]}" > runs/snli_train.en
    cmpt annotate runs/snli_train.en --out "$annotation"
fi

measure() {
    local pretraining=(--objectives "$2" --tagging-epochs 0.5)
    [[ $2 == none ]] || pretraining+=(--annotation "$annotation")
    cmpt nli train --train "${train[0]}" --valid "$valid" --test "${test[0]}" --out "runs/$1" \
        --encoder google-bert/bert-base-cased "${pretraining[@]}" --seed "$3" --epochs 1 --lr 5e-5 "${flags[@]}" \
        -- --encoder-layers "$layers"
    python -m benchmarks.snli record "runs/$1" "benchmarks/results/$1.json"
}

runs=(none:1 pos,synset:1)
((layers < 12)) && runs+=({pos\,parent\,synset,pos\,parent,parent\,synset,pos,parent,synset}:1 {pos\,synset,none}:{2,3})
running=0
for run in "${runs[@]}"; do
    name=snli_${layers}_layers_${run//[,:]/_}
    [[ -e benchmarks/results/$name.json ]] && continue
    measure "$name" "${run%:*}" "${run#*:}" &
    ((++running < ${JOBS:-1})) || { wait -n; running=$((running - 1)); }
done
while ((running--)); do wait -n; done
baseline=snli_12_layers_transformers_1
if ((layers == 12)) && [[ ! -e benchmarks/results/$baseline.json ]]; then
    python -m benchmarks.snli_baseline benchmarks/results/snli_12_layers_none_1.json "${train[0]}" "$valid" "${test[0]}" runs/$baseline
    python -m benchmarks.snli record runs/$baseline benchmarks/results/$baseline.json
fi
cmpt compare benchmarks/results/snli_"$layers"_layers_{none_1,*}.json --markdown
