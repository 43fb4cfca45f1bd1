#!/usr/bin/env bash
# Stage 2: masked LM, translation and the contrastive loss, with both directions of a pair in one batch.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 DATA RUN [flags of fairseq-train]" >&2; exit 2; }
source "$(dirname "$0")/settings.sh"

fairseq-train "$1" --task cmpt_translation --both-directions "${shared[@]}" "${pretraining[@]}" \
    --init-from "$2/stage1/checkpoint_last.pt" --save-dir "$2/stage2" "${@:3}"
