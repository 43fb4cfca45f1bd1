#!/usr/bin/env bash
# Stage 1: masked LM and denoising, on monolingual text and each side of the parallel text.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 DATA RUN [flags of fairseq-train]" >&2; exit 2; }
source "$(dirname "$0")/settings.sh"

fairseq-train "$1" --task cmpt_denoising "${shared[@]}" "${pretraining[@]}" --save-dir "$2/stage1" "${@:3}"
