#!/usr/bin/env bash
# Fine-tuning: one model for a direction. The paper has zh-en, en-zh, mn-zh, bo-zh and ug-zh, with three seeds each.
set -euo pipefail
(($# >= 4)) || { echo "usage: $0 DATA RUN DIRECTION SEED [flags of fairseq-train]" >&2; exit 2; }
source "$(dirname "$0")/settings.sh"

fairseq-train "$1" --task cmpt_translation --lang-pairs "$3" --mlm-weight 0 --contrastive-weight 0 "${shared[@]}" \
    --lr 1e-5 --lr-scheduler fixed --max-epoch 10 --seed "$4" \
    --score-valid --best-checkpoint-metric chrf --maximize-best-checkpoint-metric \
    --init-from "$2/stage2/checkpoint_last.pt" --save-dir "$2/$3.seed$4" "${@:5}"
