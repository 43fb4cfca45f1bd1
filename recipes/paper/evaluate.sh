#!/usr/bin/env bash
# Translates the test set with a fine-tuned model, and prints the columns of the paper's Table 2 as JSON.
set -euo pipefail
(($# >= 4)) || { echo "usage: $0 DATA RUN DIRECTION SEED [flags of fairseq-generate]" >&2; exit 2; }
model=$2/$3.seed$4

fairseq-generate "$1" --user-dir fairseq_cmpt --task cmpt_translation -s "${3%-*}" -t "${3#*-}" \
    --path "$model/checkpoint_best.pt" --beam 5 "${@:5}" >"$model/generate.log"

# fairseq prints in order of length, so the rows are sorted back by their number.
grep -a '^T-' "$model/generate.log" | sort -s -t- -k2,2n | cut -f2- >"$model/test.ref"
grep -a '^D-' "$model/generate.log" | sort -s -t- -k2,2n | cut -f3- >"$model/test.hyp"
cmpt score --lang "${3#*-}" --ref "$model/test.ref" --hyp "$model/test.hyp" --json
