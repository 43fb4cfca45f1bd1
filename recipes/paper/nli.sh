#!/usr/bin/env bash
# Linguistic pre-training, then NLI, with the paper's rates and its binary cross-entropy.
# WORK comes from preprocess/snli.sh, and OBJECTIVES is a list like pos,synset, or none. The paper compares:
#
#   preprocess/snli.sh snli_1.0 google-bert/bert-base-cased bert && recipes/paper/nli.sh bert pos,synset runs/bert
#   preprocess/snli.sh snli_1.0 FacebookAI/xlm-roberta-large xlmr && recipes/paper/nli.sh xlmr pos,synset runs/xlmr
#
# Neither has been run on the whole of SNLI, and XLM-R large never at all.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 WORK OBJECTIVES RUN [flags of fairseq-train]" >&2; exit 2; }

# The paper gives neither the batch size nor the epochs; those are ours.
shared=(
    "$1/data" --user-dir fairseq_cmpt --arch cmpt_encoder --label-loss binary --batch-size 32 --max-epoch 3
    --optimizer cmpt_adamw --adam-betas '(0.9, 0.999)' --weight-decay 0.01 --clip-norm 1 --no-epoch-checkpoints
)
start=$1/encoder
if [[ $2 != none ]]; then
    fairseq-train "${shared[@]}" --task cmpt_tagging --criterion cmpt_tagging --objectives "$2" --parent-head pieces --lr 6e-5 \
        --init-from "$start" --save-dir "$3/tagging" "${@:4}"
    start=$3/tagging/checkpoint_last.pt
fi
fairseq-train "${shared[@]}" --task cmpt_nli --criterion cmpt_classification --lr 5e-6 \
    --best-checkpoint-metric accuracy --maximize-best-checkpoint-metric \
    --init-from "$start" --save-dir "$3/nli" "${@:4}"
echo "Score it with: cmpt nli evaluate $3/nli/checkpoint_best.pt snli_1.0_test.jsonl"
