#!/usr/bin/env bash
# The second paper's table, from BERT's first LAYERS layers. Run it from the clone.
# With 12 layers it runs only none and pos,synset. With fewer it runs all eight, and three seeds of those two.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 SNLI LAYERS [flags of cmpt nli train]" >&2; exit 2; }
train=("$1"/snli_1.0_train*.jsonl*) valid=("$1"/snli_1.0_dev.jsonl*) test=("$1"/snli_1.0_test.jsonl*)

runs=(none:1 pos,synset:1)
(($2 < 12)) && runs+=({none,pos\,synset}:{2,3} {pos,parent,synset,pos\,parent,parent\,synset,pos\,parent\,synset}:1)
for run in "${runs[@]}"; do
    name=snli_$2_layers_${run//[,:]/_}
    [[ -e results/$name.json ]] && continue
    cmpt nli train --train "${train[0]}" --valid "${valid[0]}" --test "${test[0]}" --out "runs/$name" \
        --encoder google-bert/bert-base-cased --objectives "${run%:*}" --seed "${run#*:}" --epochs 2 --lr 5e-5 "${@:3}" \
        -- --encoder-layers "$2"
    python -m benchmarks.snli record "runs/$name" "${test[0]}" "results/$name.json"
done
python -m benchmarks.snli table results/snli_"$2"_layers_*.json
