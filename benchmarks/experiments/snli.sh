#!/usr/bin/env bash
# All twelve layers of BERT on SNLI's test set. Run it from the clone. The runs are:
#   default       cmpt nli train as it comes
#   none          one epoch
#   pos_synset    the same, after linguistic pre-training in the paper's way
#   transformers  none again, with that library's classifier
set -euo pipefail
(($#)) || { echo "usage: $0 SNLI [RUN...]" >&2; exit 2; }
train=("$1"/snli_1.0_train*.jsonl*) dev=("$1"/snli_1.0_dev.jsonl*) test=("$1"/snli_1.0_test.jsonl*)
runs=("${@:2}") valid=runs/snli/valid.jsonl results=benchmarks/results/snli
((${#runs[@]})) || runs=(default none pos_synset transformers)

# Checkpoints are chosen on 1,000 pairs, so scoring the rest of the dev set would only cost time.
mkdir -p runs/snli
gzip -cdf "${dev[0]}" | sed -n 1,1000p > $valid

measure() {
    cmpt nli train --train "${train[0]}" --valid $valid --test "${test[0]}" --out "runs/snli/$run" \
        --encoder google-bert/bert-base-cased "$@"
}
for run in "${runs[@]}"; do
    [[ -e $results/$run.json ]] && continue
    case $run in
        default) measure ;;
        none) measure --epochs 1 ;;
        pos_synset) measure --epochs 1 --objectives pos,synset --tagging-epochs 0.5 --tagging-lr 6e-5 --heads-lr 6e-5 ;;
        transformers) python -m benchmarks.snli_baseline $results/none.json "${train[0]}" $valid "${test[0]}" runs/snli/transformers ;;
        *) echo "there is no run $run" >&2; exit 2 ;;
    esac
    python -m benchmarks.snli "runs/snli/$run" "$results/$run.json"
done
cmpt compare $results/{none,*}.json --markdown
